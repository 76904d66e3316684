//! Names for the places between instructions that outlast allocation.

use crate::{SlotIndex, SlotIndexes};
use mirpipe_plugin_api::facts::Positions;
use mirpipe_plugin_api::ir::{Block, Function};
use serde::{Deserialize, Serialize};

/// A place between instructions, by a name that outlasts allocation.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Mark {
    /// The block that it is in.
    pub block: Block,
    /// The position of the instruction before it, unless it starts the block.
    pub after: Option<u32>,
}

/// Converts between marks and the slot indexes of one stage.
pub struct Marks<'a> {
    indexes: &'a SlotIndexes,
    /// By slot index, the position of the instruction before it.
    after: Vec<Option<u32>>,
}

impl<'a> Marks<'a> {
    /// Prepares for the stage that `function` is at.
    pub fn new(function: &Function, indexes: &'a SlotIndexes, positions: &Positions) -> Self {
        let mut by_inst = vec![None; function.instructions.len()];
        for &(inst, position) in &positions.instructions {
            if let Some(entry) = by_inst.get_mut(inst.index()) {
                *entry = Some(position);
            }
        }
        let mut after = Vec::with_capacity(positions.instructions.len() + function.blocks.len());
        for block in function.block_ids() {
            let mut last = None;
            for index in indexes.of_block(block) {
                last = indexes.preceding(index).and_then(|inst| by_inst[inst.index()]).or(last);
                after.push(last);
            }
        }
        Self { indexes, after }
    }

    /// The name of `index`.
    pub fn mark(&self, index: SlotIndex) -> Mark {
        Mark { block: self.indexes.block(index), after: self.after[index as usize] }
    }

    /// Where a mark from before allocation is now: after its instruction, or where that was, and
    /// ahead of the copies, spills and reloads that the allocator put there.
    pub fn find(&self, mark: Mark, moved: &[(u32, u32)]) -> SlotIndex {
        let range = self.indexes.of_block(mark.block);
        let now = mark.after.and_then(|old| {
            let passed = moved.partition_point(|&(position, _)| position <= old);
            Some(moved[passed.checked_sub(1)?].1)
        });
        let later = &self.after[range.start as usize + 1..range.end as usize];
        range.start + later.partition_point(|&after| after <= now) as SlotIndex
    }
}
