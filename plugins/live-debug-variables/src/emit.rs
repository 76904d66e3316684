//! Puts the saved debug instructions back after allocation, in their original order.

use crate::numbers::{self, Homeless};
use crate::places::{Place, Places};
use crate::rewrite::{Operands, Rewritten, rewrite};
use crate::saved::{Definition, Mark, Marks, Piece, Record, RecordKind, Saved};
use crate::user_values::virtual_register;
use mirpipe_analysis::{Cfg, SlotIndex, SlotIndexes};
use mirpipe_plugin_api::facts::{Allocation, Loss, Losses, Positions};
use mirpipe_plugin_api::ir::{
    DebugOperand, DebugPhi, DebugValue, Function, Inst, InstrRef, Loc, Reg, Slot, SubReg,
    Substitution, Var,
};
use mirpipe_plugin_api::{Anchor, Output, RegisterFile, Result, Stage};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

mod physical;

const DEAD: &str = "assigned after its register's last use";
const UNPLACED: &str = "in no register or slot after allocation";
const TOO_WIDE: &str = "computed from a wide spilled value";

/// Emits everything in `saved`.
pub fn emit(
    function: &Function,
    registers: &RegisterFile,
    mut saved: Saved,
    positions: &Positions,
    allocation: &Allocation,
    output: &mut Output,
) -> Result<()> {
    let (cfg, indexes) = (Cfg::new(function), SlotIndexes::new(function));
    numbers::retain_dropped(&mut saved.definitions, function);
    let places = Places::new(function, registers, &cfg, &indexes, allocation, origins(&saved));
    let objects = function.frame.objects.iter().enumerate();
    let slots: FxHashMap<_, _> =
        objects.map(|(at, it)| ((it.fixed, it.id), Slot::new(at))).collect();
    let mut emitter = Emitter {
        function,
        indexes: &indexes,
        marks: Marks::new(function, &indexes, positions),
        moved: &allocation.moved,
        physical: physical::Contents::new(function, registers, &indexes, &places),
        places: &places,
        slots: saved.slots.iter().map(|name| slots.get(name).copied()).collect(),
        losses: BTreeSet::new(),
        output,
    };
    let homeless = Homeless::new(function, registers, emitter.rehouse(&saved.definitions)?);
    for record in saved.records {
        emitter.record(record, &homeless)?;
    }
    emitter.publish_losses();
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
    named.filter_map(virtual_register).chain(saved.definitions.iter().map(|it| it.reg))
}

struct Emitter<'a> {
    function: &'a Function,
    indexes: &'a SlotIndexes,
    marks: Marks<'a>,
    moved: &'a [(u32, u32)],
    places: &'a Places<'a>,
    physical: physical::Contents<'a>,
    /// By slot before allocation, the slot now.
    slots: Vec<Option<Slot>>,
    /// Each variable that lost a value, with the cause and the line of the assignment.
    losses: BTreeSet<(Var, &'static str, u32)>,
    output: &'a mut Output,
}

impl Emitter<'_> {
    fn find(&self, mark: Mark) -> SlotIndex {
        self.marks.find(mark, self.moved)
    }

    fn anchor(&self, index: SlotIndex) -> Anchor {
        let end = || Anchor::End(self.indexes.block(index));
        self.indexes.following(index).map_or_else(end, Anchor::Before)
    }

    fn record(&mut self, record: Record, homeless: &Homeless<'_>) -> Result<()> {
        let Record { at, location, kind } = record;
        let index = self.find(at).min(self.indexes.exit(at.block));
        match kind {
            RecordKind::Label(label) => {
                self.output.insert_label(self.anchor(index), label, location)
            }
            RecordKind::Phi(phi) => self.phi(phi, index)?,
            RecordKind::Value(value, pieces) if pieces.is_empty() => {
                self.unchanged(value, index, location, homeless);
            }
            RecordKind::Value(value, pieces) => self.allocated(&value, &pieces, index, location),
        }
        Ok(())
    }

    /// An assignment that names no live virtual register.
    fn unchanged(
        &mut self,
        mut value: DebugValue,
        index: SlotIndex,
        location: Loc,
        homeless: &Homeless<'_>,
    ) {
        for position in 0..value.operands.len() {
            let operand = value.operands[position];
            let Some(kept) = self.keep(operand, index) else {
                let cause = if virtual_register(&operand).is_some() { DEAD } else { UNPLACED };
                return self.undef(&value, index, location, cause);
            };
            value.operands[position] = kept;
        }
        if homeless.replace(&mut value) {
            self.lose(value.var, UNPLACED, location);
        }
        self.insert(value, index, location);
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

    /// An assignment from virtual registers: where it stood, at the start of each further block,
    /// and wherever one of its places changes.
    fn allocated(&mut self, value: &DebugValue, pieces: &[Piece<Mark>], own: SlotIndex, at: Loc) {
        let mut current = self.locate(&pieces[0].operands, own).0;
        match current.as_ref().map(|operands| rewrite(value, operands)) {
            Some(Some(rewritten)) => self.insert(rewritten, own, at),
            Some(None) => self.undef(value, own, at, TOO_WIDE),
            None => self.undef(value, own, at, UNPLACED),
        }
        let mut block = pieces[0].start.block;
        for piece in pieces {
            if std::mem::replace(&mut block, piece.start.block) != block {
                current = None;
            }
            let limit = self.indexes.exit(block) + 1;
            let end = piece.end.map_or(limit, |end| self.find(end).min(limit));
            let mut index = self.find(piece.start);
            while index < end {
                let (operands, next) = self.locate(&piece.operands, index);
                let changed = operands.as_ref().filter(|_| operands != current);
                if let Some(rewritten) = changed.and_then(|operands| rewrite(value, operands)) {
                    self.insert(rewritten, index, at);
                }
                (current, index) = (operands, next);
            }
        }
    }

    /// The places of all `operands` at `index`, and the next index at which they may differ.
    fn locate(&self, operands: &[DebugOperand], index: SlotIndex) -> (Option<Operands>, SlotIndex) {
        let (mut located, mut next) = (Operands::new(), SlotIndex::MAX);
        for &operand in operands {
            match operand {
                DebugOperand::Reg(reg, sub) if reg.is_virtual() => {
                    let Some((place, end)) = self.places.find(reg, sub, index) else {
                        return (
                            None,
                            self.places.next_start(reg, index).unwrap_or(SlotIndex::MAX),
                        );
                    };
                    located.push(Rewritten::Placed(place));
                    next = next.min(end);
                }
                // Nothing says how long a physical register keeps its value.
                DebugOperand::Reg(..) => return (None, SlotIndex::MAX),
                _ => match self.keep(operand, index) {
                    Some(kept) => located.push(Rewritten::Kept(kept)),
                    None => return (None, SlotIndex::MAX),
                },
            }
        }
        (Some(located), next)
    }

    fn insert(&mut self, value: DebugValue, index: SlotIndex, location: Loc) {
        self.output.insert_value(self.anchor(self.past_labels(index)), value, location);
        self.output.count("assignments emitted", 1);
    }

    /// A landing pad must begin with its label.
    fn past_labels(&self, index: SlotIndex) -> SlotIndex {
        let is_label = |inst: Inst| self.function.opcode(&self.function[inst]) == "EH_LABEL";
        let starts = self.indexes.preceding(index).is_none();
        let is_pad = || self.function[self.indexes.block(index)].abnormal_entry;
        index
            + SlotIndex::from(
                starts && self.indexes.following(index).is_some_and(is_label) && is_pad(),
            )
    }

    fn undef(&mut self, value: &DebugValue, index: SlotIndex, location: Loc, cause: &'static str) {
        self.lose(value.var, cause, location);
        self.insert(value.to_undef(), index, location);
    }

    fn lose(&mut self, var: Var, cause: &'static str, location: Loc) {
        let line = location.get().map_or(0, |location| self.function.metadata[location].line);
        self.losses.extend(var.get().map(|var| (var, cause, line)));
        self.output.count(&format!("values {cause}"), 1);
    }

    fn phi(&mut self, phi: DebugPhi, index: SlotIndex) -> Result<()> {
        let (place, index) = match phi.place {
            DebugOperand::Reg(reg, sub) if reg.is_virtual() => {
                match self.places.find(reg, sub, index) {
                    Some((place, _)) => return self.number_place(phi.number, place, index),
                    None => (DebugOperand::Undef, index),
                }
            }
            // The register held the same value until the allocator reused it.
            DebugOperand::Reg(reg, _) => {
                (phi.place, self.physical.lost_at(reg, index).unwrap_or(index))
            }
            place => (self.keep(place, index).unwrap_or(DebugOperand::Undef), index),
        };
        self.output.count("PHIs without a place", usize::from(place == DebugOperand::Undef));
        self.output.insert_phi(self.anchor(index), DebugPhi { place, ..phi });
        Ok(())
    }

    /// Gives `number` to what `place` holds at `index`.
    fn number_place(&mut self, number: u32, place: Place, index: SlotIndex) -> Result<()> {
        let phi = match place {
            Place::Register(reg) => {
                DebugPhi { place: DebugOperand::Reg(reg, SubReg::NONE), number, bits: 0 }
            }
            Place::Spilled { slot, offset: 0, bits, .. } => {
                DebugPhi { place: DebugOperand::Slot(slot), number, bits }
            }
            // A `DBG_PHI` has no offset, so the number becomes part of the whole slot's.
            Place::Spilled { slot, sub, .. } => {
                let number = self.redirect(InstrRef { number, operand: 0 }, sub)?;
                let bits = self.function[slot].size as u32 * 8;
                DebugPhi { place: DebugOperand::Slot(slot), number, bits }
            }
        };
        self.output.insert_phi(self.anchor(index), phi);
        self.output.count("PHIs placed", 1);
        Ok(())
    }

    /// Makes `source` mean the part `sub` of a fresh number, which it returns.
    fn redirect(&mut self, source: InstrRef, sub: SubReg) -> Result<u32> {
        let destination = InstrRef { number: self.output.fresh_number()?, operand: 0 };
        self.output.substitute(Substitution { source, destination, sub, line: 0 });
        Ok(destination.number)
    }

    /// Numbers the dropped definitions that are still in a place, and returns the others.
    fn rehouse(
        &mut self,
        dropped: &[Definition],
    ) -> Result<FxHashMap<InstrRef, Option<DebugOperand>>> {
        let mut homeless = FxHashMap::default();
        for definition in dropped {
            let index = self.find(definition.at);
            let found = self.places.find(definition.reg, definition.sub, index);
            if let Some((place, _)) =
                found.filter(|_| index <= self.indexes.exit(definition.at.block))
            {
                let number = self.redirect(definition.name, SubReg::NONE)?;
                self.number_place(number, place, index)?;
                self.output.count("dropped numbers given a place", 1);
            } else {
                let constant = definition.constant.and_then(|it| self.keep(it, index));
                homeless.insert(definition.name, constant);
                self.output.count("dropped numbers given a constant", constant.iter().len());
            }
        }
        Ok(homeless)
    }

    fn publish_losses(self) {
        if self.losses.is_empty() {
            return;
        }
        let mut all = self.function.fact::<Losses>().unwrap_or_default();
        all.0.extend(self.losses.into_iter().map(|(var, cause, line)| {
            let stage = if cause == DEAD { Stage::PreRegalloc } else { Stage::PostRegalloc };
            (var, Loss { stage, cause: cause.into(), from: None, inst: Inst::NONE, line })
        }));
        self.output.publish(&all);
    }
}
