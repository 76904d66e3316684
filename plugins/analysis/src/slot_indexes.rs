//! Numbers for the places between instructions.

use mirpipe_plugin_api::Anchor;
use mirpipe_plugin_api::ir::{Block, Flags, Function, Inst, Instruction};
use std::ops::Range;

/// A place just before a code instruction, or at the end of a block. They rise by one through
/// the layout. Debug instructions have none of their own, and a bundle counts as one instruction.
pub type SlotIndex = u32;

/// The [`SlotIndex`]es of a function.
#[derive(Clone, Debug)]
pub struct SlotIndexes {
    /// By index, the instruction that follows it, or none at the end of a block.
    following: Vec<Inst>,
    /// By instruction, the index before it.
    before: Vec<SlotIndex>,
    /// By block, its first index; then the number of indexes.
    starts: Vec<SlotIndex>,
    /// By block, the index before its first terminator, or its last.
    exits: Vec<SlotIndex>,
}

impl SlotIndexes {
    /// Numbers `function`.
    pub fn new(function: &Function) -> Self {
        let mut following = Vec::with_capacity(function.instructions.len());
        let mut before = vec![0; function.instructions.len()];
        let (mut starts, mut exits) = (Vec::new(), Vec::new());
        for block in function.block_ids() {
            let start = following.len() as SlotIndex;
            let mut exit = None;
            for (inst, instruction) in function.block_insts(block) {
                let next = following.len() as SlotIndex;
                let joins = is_bundle_member(instruction) && next > start;
                before[inst.index()] = next - SlotIndex::from(joins);
                if !joins && !instruction.is_debug() {
                    following.push(inst);
                }
                if instruction.is(Flags::TERMINATOR) {
                    exit.get_or_insert(before[inst.index()]);
                }
            }
            starts.push(start);
            exits.push(exit.unwrap_or(following.len() as SlotIndex));
            following.push(Inst::NONE);
        }
        starts.push(following.len() as SlotIndex);
        Self { following, before, starts, exits }
    }

    /// The index before a code instruction, or at which a debug instruction stands.
    pub fn before(&self, inst: Inst) -> SlotIndex {
        self.before[inst.index()]
    }

    /// The code instruction after `index`; none at the end of a block.
    pub fn following(&self, index: SlotIndex) -> Option<Inst> {
        self.following.get(index as usize)?.get()
    }

    /// The code instruction before `index`; none at the start of a block.
    pub fn preceding(&self, index: SlotIndex) -> Option<Inst> {
        self.following(index.checked_sub(1)?)
    }

    /// Where to insert a debug instruction so that it stands at `index`.
    pub fn anchor(&self, index: SlotIndex) -> Anchor {
        self.following(index).map_or_else(|| Anchor::End(self.block(index)), Anchor::Before)
    }

    /// The indexes of `block`, of which there is at least one.
    pub fn of_block(&self, block: Block) -> Range<SlotIndex> {
        self.starts[block.index()]..self.starts[block.index() + 1]
    }

    /// The last index of `block` that is not after a terminator.
    pub fn exit(&self, block: Block) -> SlotIndex {
        self.exits[block.index()]
    }

    /// The block that `index` is in.
    pub fn block(&self, index: SlotIndex) -> Block {
        Block::new(self.starts.partition_point(|&start| start <= index) - 1)
    }
}

fn is_bundle_member(instruction: &Instruction) -> bool {
    instruction.is(Flags::BUNDLED) && !instruction.is_debug()
}
