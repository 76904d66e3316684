//! Saves a function's debug instructions before allocation.

use crate::saved::{Piece, Record, RecordKind, Saved};
use crate::user_values::UserValues;
use mirpipe_analysis::allocation::{Mark, Marks};
use mirpipe_analysis::{Cfg, LiveIntervals, SlotIndex, SlotIndexes};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::{PhiTable, Positions};
use mirpipe_plugin_api::ir::{Block, DebugOperand, DebugPhi, Flags, Function, InstKind, Loc, Reg};

/// Whether the coalescer has moved a PHI's own copy from `reg` to the end of `block`. The register
/// may then be used for something else, and LLVM's table still names it. Only that copy has a location.
fn copies_out(function: &Function, block: Block, reg: Reg) -> bool {
    let last = function[block].insts.iter().rev().map(|&inst| &function[inst]);
    let code = last.filter(|it| !it.is_debug() && !it.is(Flags::TERMINATOR));
    code.take_while(|it| function.opcode(it) == "COPY")
        .any(|copy| copy.location != Loc::NONE && copy.reg(1).is_some_and(|it| it.reg == reg))
}

/// Everything that emission needs to know about `function`.
pub fn collect(function: &Function, target: &dyn Target, positions: &Positions) -> Saved {
    let (cfg, indexes) = (Cfg::new(function), SlotIndexes::new(function));
    let marks = Marks::new(function, &indexes, positions);
    let intervals = LiveIntervals::new(function, &cfg, &indexes, |_| true);
    let mut user_values = UserValues::new(function, target.registers(), &cfg, &indexes, &intervals);
    let phi_record = |phi: DebugPhi, index: SlotIndex| {
        // The pieces of a register mean nothing where it is dead.
        let place = match phi.place {
            DebugOperand::Reg(reg, _) if reg.is_virtual() => {
                intervals.of(reg).at(index).map_or(DebugOperand::Undef, |_| phi.place)
            }
            place => place,
        };
        let kind = RecordKind::Phi(DebugPhi { place, ..phi });
        Record { at: marks.mark(index), location: Loc::NONE, kind }
    };

    let mut records = Vec::with_capacity(
        function.instructions.len().saturating_sub(positions.instructions.len()),
    );
    let mut lowered = function.fact::<PhiTable>().unwrap_or_default().0;
    lowered.retain(|phi| phi.block.index() < function.blocks.len());
    lowered.sort_by_key(|phi| phi.number);
    for phi in lowered {
        let is_stale =
            cfg.predecessors(phi.block).iter().any(|&it| copies_out(function, it, phi.reg));
        let place =
            if is_stale { DebugOperand::Undef } else { DebugOperand::Reg(phi.reg, phi.sub) };
        let start = indexes.of_block(phi.block).start;
        records.push(phi_record(DebugPhi { place, number: phi.number, bits: 0 }, start));
    }
    for block in function.block_ids() {
        for (inst, instruction) in function.block_insts(block) {
            let index = indexes.before(inst).min(indexes.exit(block));
            let kind = match &instruction.kind {
                InstKind::Code => continue,
                InstKind::Phi(phi) => {
                    records.push(phi_record(*phi, index));
                    continue;
                }
                InstKind::Label(label) => RecordKind::Label(label.label),
                InstKind::Value(value) => {
                    let pieces = user_values.extend(inst).into_iter();
                    RecordKind::Value(value.clone(), pieces.map(|it| marked(it, &marks)).collect())
                }
            };
            records.push(Record { at: marks.mark(index), location: instruction.location, kind });
        }
    }
    Saved {
        blocks: function.blocks.len(),
        records,
        slots: function.frame.objects.iter().map(|object| (object.fixed, object.id)).collect(),
    }
}

fn marked(piece: Piece<SlotIndex>, marks: &Marks<'_>) -> Piece<Mark> {
    let Piece { start, end, operands } = piece;
    Piece { start: marks.mark(start), end: end.map(|end| marks.mark(end)), operands }
}
