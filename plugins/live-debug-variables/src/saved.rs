//! What the pass remembers while the allocator runs, and how places in the code are named there.

use mirpipe_analysis::{SlotIndex, SlotIndexes};
use mirpipe_plugin_api::Fact;
use mirpipe_plugin_api::facts::Positions;
use mirpipe_plugin_api::ir::{
    Block, DebugOperand, DebugPhi, DebugValue, Function, InstrRef, Label, Loc, Reg, SubReg,
};
use serde::{Deserialize, Serialize};

/// A function's debug instructions, out of the allocator's way.
#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    /// How many blocks there were.
    pub blocks: usize,
    /// The lowered PHIs, then the debug instructions in layout order.
    pub records: Vec<Record>,
    /// The numbered definitions of virtual registers.
    pub definitions: Vec<Definition>,
    /// By the slots that the records name: whether the object is fixed, and its number in MIR.
    pub slots: Vec<(bool, u32)>,
}

impl Fact for Saved {
    const NAME: &'static str = "live-debug-variables.saved";
}

/// One debug instruction.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub at: Mark,
    pub location: Loc,
    pub kind: RecordKind,
}

#[derive(Serialize, Deserialize)]
pub enum RecordKind {
    /// An assignment. If it names live virtual registers, its first piece starts where it stands.
    Value(DebugValue, Vec<Piece<Mark>>),
    Label(Label),
    Phi(DebugPhi),
}

/// Part of one block in which an assignment holds and its operands stay in the same registers.
#[derive(Serialize, Deserialize)]
pub struct Piece<At> {
    pub start: At,
    /// Where it no longer holds, unless it lasts to the end of the block.
    pub end: Option<At>,
    pub operands: Vec<DebugOperand>,
}

/// A numbered instruction's write of a virtual register.
#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub name: InstrRef,
    /// Just after the instruction.
    pub at: Mark,
    pub reg: Reg,
    pub sub: SubReg,
    /// The value, if it needs no register.
    pub constant: Option<DebugOperand>,
}

/// A place between instructions, by a name that outlasts allocation.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Mark {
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
