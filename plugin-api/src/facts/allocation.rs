//! What LLVM knows around register allocation that the instructions do not show.

use crate::Fact;
use crate::ir::{Block, Inst, Reg, Slot, SubReg};
use serde::{Deserialize, Serialize};

/// LLVM's slot indexes at this stage: numbers that rise through the layout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions {
    /// The position of each instruction that is neither debug information nor inside a bundle.
    pub instructions: Vec<(Inst, u32)>,
    /// By [`Block`], the position that starts it; then one that ends the function.
    pub blocks: Vec<u32>,
}

impl Fact for Positions {
    const NAME: &'static str = "positions";
}

/// The numbered PHIs that LLVM has lowered, which have no instruction until it emits `DBG_PHI`s.
/// A pass that replaces `livedebugvars` takes them over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PhiTable(pub Vec<PhiPosition>);

/// Where a lowered PHI's value is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhiPosition {
    /// The PHI's debug instruction number.
    pub number: u32,
    /// The block at whose start the register holds the value.
    pub block: Block,
    /// The virtual register.
    pub reg: Reg,
    /// The part of it.
    pub sub: SubReg,
}

impl Fact for PhiTable {
    const NAME: &'static str = "phi-table";
}

/// The decisions of LLVM's register allocator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    /// One for each virtual register.
    pub registers: Vec<Assignment>,
    /// Each `pre-regalloc` position with its number now, in order. The position of an instruction
    /// that the allocator deleted or replaced is still there.
    pub moved: Vec<(u32, u32)>,
}

/// Where one virtual register went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// The virtual register.
    pub reg: Reg,
    /// The `pre-regalloc` register that it was split from, or itself.
    pub origin: Reg,
    /// Its physical register, or [`Reg::NONE`].
    pub physical: Reg,
    /// Its spill slot, or [`Slot::NONE`].
    pub slot: Slot,
}

impl Fact for Allocation {
    const NAME: &'static str = "allocation";
}
