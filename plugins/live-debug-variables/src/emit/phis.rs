//! Emits `DBG_PHI`s, for those that were there and for the PHIs that LLVM lowered.

use super::Emitter;
use mirpipe_analysis::SlotIndex;
use mirpipe_plugin_api::Result;
use mirpipe_plugin_api::ir::{DebugOperand, DebugPhi, InstKind, Loc};

impl Emitter<'_> {
    pub(super) fn phi(&mut self, phi: DebugPhi, index: SlotIndex) -> Result<()> {
        let (place, index) = match phi.place {
            DebugOperand::Reg(reg, sub) if reg.is_virtual() => {
                match self.homes.find(reg, sub, index) {
                    Some((home, _)) => {
                        let placed = home.phi(phi.number, self.function, self.output)?;
                        self.push(index, InstKind::Phi(placed), Loc::NONE);
                        self.output.count("PHIs placed", 1);
                        return Ok(());
                    }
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
}
