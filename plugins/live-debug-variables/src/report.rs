//! The intervals of a function that no allocator follows, as text.

use crate::saved::Piece;
use crate::user_values::{UserValues, virtual_register};
use mirpipe_analysis::{Cfg, LiveIntervals, SlotIndex, SlotIndexes};
use mirpipe_plugin_api::RegisterFile;
use mirpipe_plugin_api::ir::{DebugOperand, DebugValue, Function, InstKind, Reg};
use std::collections::BTreeSet;

/// Each block's slot indexes, each debug instruction with the intervals in which it holds, and
/// the live intervals of the registers that those name.
pub fn intervals(function: &Function, registers: &RegisterFile) -> String {
    let (cfg, indexes) = (Cfg::new(function), SlotIndexes::new(function));
    let intervals = LiveIntervals::new(function, &cfg, &indexes, |_| true);
    let mut user_values = UserValues::new(function, registers, &cfg, &indexes, &intervals);
    let names = Names { function, registers, indexes: &indexes };
    let (mut lines, mut named) = (Vec::new(), BTreeSet::new());
    for block in function.block_ids() {
        let range = indexes.of_block(block);
        lines.push(format!("bb.{} [{},{})", function[block].number, range.start, range.end));
        for (inst, instruction) in function.block_insts(block) {
            let text = match &instruction.kind {
                InstKind::Code => continue,
                InstKind::Label(it) => {
                    format!("label {}", &function.metadata[function.metadata[it.label].name])
                }
                InstKind::Phi(phi) => format!("phi {} = {}", phi.number, names.operand(phi.place)),
                InstKind::Value(value) => {
                    let pieces = user_values.extend(inst);
                    named.extend(
                        pieces.iter().flat_map(|it| &it.operands).filter_map(virtual_register),
                    );
                    names.assignment(value, &pieces)
                }
            };
            lines.push(format!("  {}: {text}", indexes.before(inst)));
        }
    }
    for reg in named {
        let segments = intervals.of(reg).0.iter();
        let spelled: String =
            segments.map(|it| format!(" [{},{})@{}", it.start, it.end, it.value)).collect();
        lines.push(format!("{} live{spelled}", names.register(reg)));
    }
    lines.join("\n") + "\n"
}

struct Names<'a> {
    function: &'a Function,
    registers: &'a RegisterFile,
    indexes: &'a SlotIndexes,
}

impl Names<'_> {
    fn assignment(&self, value: &DebugValue, pieces: &[Piece<SlotIndex>]) -> String {
        let metadata = &self.function.metadata;
        let mut text = value.var.get().map_or("?", |var| &metadata[metadata[var].name]).to_owned();
        if let Some(fragment) = value.expression.fragment() {
            text += &format!("[{}+{}]", fragment.offset, fragment.bits);
        }
        text += " =";
        if pieces.is_empty() {
            let dead = value.operands.iter().any(|operand| virtual_register(operand).is_some());
            text +=
                &format!(" {}{}", self.operands(&value.operands), if dead { " dead" } else { "" });
        }
        for Piece { start, end, operands } in pieces {
            let end = end.unwrap_or_else(|| self.indexes.of_block(self.indexes.block(*start)).end);
            text += &format!(" [{start},{end}):{}", self.operands(operands));
        }
        text
    }

    fn operands(&self, operands: &[DebugOperand]) -> String {
        operands.iter().map(|&operand| self.operand(operand)).collect::<Vec<_>>().join(",")
    }

    fn operand(&self, operand: DebugOperand) -> String {
        match operand {
            DebugOperand::Undef => "undef".into(),
            DebugOperand::Reg(reg, sub) => match self.registers.sub_index(sub) {
                Some(sub) => format!("{}.{}", self.register(reg), sub.name),
                None => self.register(reg),
            },
            DebugOperand::Imm(value) => value.to_string(),
            DebugOperand::Constant(constant) => {
                format!(
                    "{:#x}",
                    u128::from(constant.words[1]) << 64 | u128::from(constant.words[0])
                )
            }
            DebugOperand::Slot(slot) => {
                let object = &self.function[slot];
                format!("%{}stack.{}", if object.fixed { "fixed-" } else { "" }, object.id)
            }
            DebugOperand::Symbol(name, offset) => {
                format!("@{}{offset:+}", &self.function.metadata[name])
            }
            DebugOperand::Ref(it) => format!("ref({}, {})", it.number, it.operand),
        }
    }

    fn register(&self, reg: Reg) -> String {
        match reg.virtual_number() {
            Some(number) => format!("%{number}"),
            None => format!("${}", self.registers[reg].name),
        }
    }
}
