//! Puts the saved debug instructions back after allocation, in their original order.

mod assignments;
mod phis;
mod physical;

use crate::losses::{self, Cause};
use crate::saved::{Record, RecordKind, Saved};
use crate::user_values::virtual_register;
use mirpipe_analysis::allocation::{Homes, Mark, Marks, Restored};
use mirpipe_analysis::{Cfg, SlotIndex, SlotIndexes};
use mirpipe_plugin_api::facts::{Allocation, Positions};
use mirpipe_plugin_api::ir::{
    DebugLabel, DebugOperand, Function, Inst, InstKind, Loc, Reg, Slot, Var,
};
use mirpipe_plugin_api::{Output, RegisterFile, Result};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// A debug instruction with its place.
struct Emitted {
    index: SlotIndex,
    kind: InstKind,
    location: Loc,
}

/// Emits everything in `saved`.
pub fn emit(
    function: &Function,
    registers: &RegisterFile,
    saved: Saved,
    (positions, allocation): (&Positions, &Allocation),
    output: &mut Output,
) -> Result<()> {
    let (cfg, indexes) = (Cfg::new(function), SlotIndexes::new(function));
    let homes = Homes::new(function, registers, &cfg, &indexes, allocation, origins(&saved));
    let objects = function.frame.objects.iter().enumerate();
    let slots: FxHashMap<_, _> =
        objects.map(|(at, it)| ((it.fixed, it.id), Slot::new(at))).collect();
    let mut emitter = Emitter {
        function,
        indexes: &indexes,
        marks: Marks::new(function, &indexes, positions),
        moved: &allocation.moved,
        physical: physical::Contents::new(function, registers, &indexes, &homes),
        homes: &homes,
        slots: saved.slots.iter().map(|name| slots.get(name).copied()).collect(),
        emitted: Vec::with_capacity(saved.records.len()),
        losses: BTreeSet::new(),
        output,
    };
    for record in saved.records {
        emitter.record(record)?;
    }

    let Emitter { mut emitted, losses, slots, .. } = emitter;
    output.publish(&Restored { slots });
    losses::publish(function, losses, output);
    output.count("debug instructions emitted", emitted.len());
    emitted.sort_by_cached_key(|it| it.index);
    for Emitted { index, kind, location } in emitted {
        let at = indexes.anchor(index);
        match kind {
            InstKind::Value(value) => output.insert_value(at, value, location),
            InstKind::Label(label) => output.insert_label(at, label.label, location),
            InstKind::Phi(phi) => output.insert_phi(at, phi),
            InstKind::Code => {}
        }
    }
    Ok(())
}

/// The virtual registers that emission asks about.
fn origins(saved: &Saved) -> impl Iterator<Item = Reg> + '_ {
    let named = saved.records.iter().flat_map(|record| {
        let (pieces, phi) = match &record.kind {
            RecordKind::Value(_, pieces) => (pieces.as_slice(), None),
            RecordKind::Phi(phi) => (&[][..], Some(&phi.place)),
            RecordKind::Label(_) => (&[][..], None),
        };
        pieces.iter().flat_map(|piece| &piece.operands).chain(phi)
    });
    named.filter_map(virtual_register)
}

struct Emitter<'a> {
    function: &'a Function,
    indexes: &'a SlotIndexes,
    marks: Marks<'a>,
    moved: &'a [(u32, u32)],
    homes: &'a Homes<'a>,
    physical: physical::Contents<'a>,
    /// By slot before allocation, the slot now.
    slots: Vec<Option<Slot>>,
    emitted: Vec<Emitted>,
    /// Each variable that lost a value, with the cause and the line of the assignment.
    losses: BTreeSet<(Var, Cause, u32)>,
    output: &'a mut Output,
}

impl Emitter<'_> {
    fn find(&self, mark: Mark) -> SlotIndex {
        self.marks.find(mark, self.moved)
    }

    fn record(&mut self, record: Record) -> Result<()> {
        let Record { at, location, kind } = record;
        let index = self.find(at).min(self.indexes.exit(at.block));
        match kind {
            RecordKind::Label(label) => {
                self.push(index, InstKind::Label(DebugLabel { label }), location);
            }
            RecordKind::Phi(phi) => self.phi(phi, index)?,
            RecordKind::Value(value, pieces) if pieces.is_empty() => {
                self.unchanged(value, index, location);
            }
            RecordKind::Value(value, pieces) => self.allocated(&value, &pieces, index, location),
        }
        Ok(())
    }

    /// What an operand that needs no allocation is at `index`.
    fn keep(&self, operand: DebugOperand, index: SlotIndex) -> Option<DebugOperand> {
        match operand {
            DebugOperand::Slot(slot) => self.slots.get(slot.index())?.map(DebugOperand::Slot),
            DebugOperand::Reg(reg, _) => (reg.is_physical()
                && self.physical.lost_at(reg, index).is_none())
            .then_some(operand),
            _ => Some(operand),
        }
    }

    fn push(&mut self, index: SlotIndex, kind: InstKind, location: Loc) {
        let index = if matches!(kind, InstKind::Phi(_)) { index } else { self.past_labels(index) };
        self.emitted.push(Emitted { index, kind, location });
    }

    /// A landing pad must begin with its label.
    fn past_labels(&self, mut index: SlotIndex) -> SlotIndex {
        let is_label = |inst: Inst| self.function.opcode(&self.function[inst]) == "EH_LABEL";
        if self.indexes.preceding(index).is_none() {
            while self.indexes.following(index).is_some_and(is_label) {
                index += 1;
            }
        }
        index
    }
}
