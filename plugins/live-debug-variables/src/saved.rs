//! What the pass remembers while the allocator runs.

use mirpipe_analysis::allocation::Mark;
use mirpipe_plugin_api::Fact;
use mirpipe_plugin_api::ir::{DebugOperand, DebugPhi, DebugValue, Label, Loc};
use serde::{Deserialize, Serialize};

/// A function's debug instructions, out of the allocator's way.
#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    /// How many blocks there were.
    pub blocks: usize,
    /// The lowered PHIs, then the debug instructions in layout order.
    pub records: Vec<Record>,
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
