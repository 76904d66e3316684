//! Emits `DBG_PHI`s: for the PHIs that LLVM lowered, and for the numbers that it dropped.

use super::Emitter;
use crate::places::Place;
use crate::saved::Definition;
use mirpipe_analysis::SlotIndex;
use mirpipe_plugin_api::Result;
use mirpipe_plugin_api::ir::{
    DebugOperand, DebugPhi, InstKind, InstrRef, Loc, SubReg, Substitution,
};
use rustc_hash::FxHashMap;

impl Emitter<'_> {
    pub(super) fn phi(&mut self, phi: DebugPhi, index: SlotIndex) -> Result<()> {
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
        self.push(index, InstKind::Phi(DebugPhi { place, ..phi }), Loc::NONE);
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
        self.push(index, InstKind::Phi(phi), Loc::NONE);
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
    pub(super) fn rehouse(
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
}
