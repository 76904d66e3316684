//! The function, which owns every table.

use super::{
    Block, Frame, FrameObject, Inst, Instruction, Metadata, Reg, Scope, Slot, Substitution, Sym,
};
use crate::facts::FactTable;
use crate::{Fact, List, Stage, Text};
use abi_stable::StableAbi;
use std::ops::Index;

/// A function at one stage. Index it with an [`Inst`], [`Block`] or [`Slot`]. It has no blocks
/// while [`Stage::is_ir`].
///
/// A clone keeps the instruction numbers, their counter and the substitutions.
#[repr(C)]
#[derive(Clone, Debug, Default, PartialEq, StableAbi)]
pub struct Function {
    /// Its name in the IR.
    pub name: Text,
    /// How far LLVM has compiled it.
    pub stage: Stage,
    /// Its own scope, or [`Scope::NONE`] if it has no debug info.
    pub scope: Scope,
    /// By [`Block`], in layout order.
    pub blocks: List<BasicBlock>,
    /// By [`Inst`]. Edits append here and remove nothing: `blocks` says what is in the function.
    pub instructions: List<Instruction>,
    /// Strings and debug metadata.
    pub metadata: Metadata,
    /// Stack objects.
    pub frame: Frame,
    /// The register class of each virtual register, by its number.
    pub classes: List<Sym>,
    /// The argument registers.
    pub live_ins: List<Reg>,
    /// MIR's `callSites`.
    pub calls: List<CallInfo>,
    /// The register masks that operands name.
    pub masks: List<RegMask>,
    /// The constant pool.
    pub pool: List<PoolEntry>,
    /// MIR's `debugInstrRef`.
    pub uses_instr_refs: bool,
    /// No instruction, `DBG_PHI`, reference or substitution has ever had a higher number.
    pub last_number: u32,
    /// MIR's `debugValueSubstitutions`.
    pub substitutions: List<Substitution>,
    /// What LLVM and the passes so far, at any stage, have published.
    pub facts: FactTable,
}

/// A basic block.
#[repr(C)]
#[derive(Clone, Debug, Default, PartialEq, StableAbi)]
pub struct BasicBlock {
    /// The `N` of `bb.N`.
    pub number: u32,
    /// The name or number of the IR block that it came from.
    pub name: Sym,
    /// Its instructions, in order.
    pub insts: List<Inst>,
    /// The blocks that control may pass to.
    pub successors: List<Block>,
    /// MIR's `liveins`.
    pub live_ins: List<Reg>,
    /// Whether control arrives from the middle of a predecessor: a landing pad or the target of
    /// an `asm goto`.
    pub abnormal_entry: bool,
}

/// The arguments that one call passes in registers.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, StableAbi)]
pub struct CallInfo {
    /// The call.
    pub inst: Inst,
    /// MIR's `fwdArgRegs`.
    pub arguments: List<CallArgument>,
}

/// An argument in a register.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct CallArgument {
    /// Its position, from 0.
    pub position: u32,
    /// Its register.
    pub reg: Reg,
}

/// The registers that survive a call.
#[repr(C)]
#[derive(Clone, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct RegMask {
    /// Its name in MIR, such as `csr_64`, or empty for a custom mask.
    pub name: Text,
    /// Every preserved register, sub-registers included, in ascending order.
    pub preserved: List<Reg>,
}

impl RegMask {
    /// Whether all of `reg` survives.
    #[inline]
    pub fn preserves(&self, reg: Reg) -> bool {
        self.preserved.binary_search(&reg).is_ok()
    }
}

/// A constant in memory.
#[repr(C)]
#[derive(Clone, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct PoolEntry {
    /// Its bytes, or none if they are unknown.
    pub bytes: List<u8>,
}

impl Function {
    /// The blocks, in layout order.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + use<> {
        (0..self.blocks.len()).map(Block::new)
    }

    /// The instructions of one block, in order.
    #[inline]
    pub fn block_insts(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = (Inst, &Instruction)> {
        self[block].insts.iter().map(|&inst| (inst, &self[inst]))
    }

    /// Every instruction, in layout order.
    #[inline]
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = (Inst, &Instruction)> {
        self.block_ids().flat_map(|block| self.block_insts(block))
    }

    /// LLVM's name for the opcode of a code instruction.
    #[inline]
    pub fn opcode(&self, instruction: &Instruction) -> &str {
        &self.metadata[instruction.opcode]
    }

    /// Decodes the fact of type `T`, if it has been published. The pass fails if it has not
    /// declared the fact in its [`PassInfo`](crate::PassInfo), or if the bytes are not a `T`.
    pub fn fact<T: Fact>(&self) -> Option<T> {
        self.facts.get()
    }
}

impl Index<Inst> for Function {
    type Output = Instruction;
    #[inline]
    fn index(&self, inst: Inst) -> &Instruction {
        &self.instructions.as_slice()[inst.index()]
    }
}

impl Index<Block> for Function {
    type Output = BasicBlock;
    #[inline]
    fn index(&self, block: Block) -> &BasicBlock {
        &self.blocks.as_slice()[block.index()]
    }
}

impl Index<Slot> for Function {
    type Output = FrameObject;
    #[inline]
    fn index(&self, slot: Slot) -> &FrameObject {
        &self.frame.objects.as_slice()[slot.index()]
    }
}
