//! What is known about a variable at one point.

use mirpipe_analysis::values::Value;
use mirpipe_plugin_api::ir::{Block, Inst};
use mirpipe_plugin_api::value::{Graph, Node};

/// What a variable, or a fragment of one, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// The low bits of this value.
    Value(Value),
    /// Whatever is in memory at this address.
    Memory(Value),
    /// The constant of more than 64 bits that this debug value has as its operand.
    Wide(Inst),
    /// Unknown.
    Lost(Cause),
}

impl Claim {
    /// The claim `make(value)`, unless nothing is known about `value`.
    pub fn of(make: fn(Value) -> Self, value: Value, cause: Cause) -> Self {
        if value == Value::NOTHING { Self::Lost(cause) } else { make(value) }
    }

    /// Whether a debugger gets it from a variable's memory. LLVM makes a load of such a place when
    /// it folds an offset into the record.
    pub fn reads_memory(self, graph: &Graph) -> bool {
        match self {
            Self::Value(value) => {
                matches!(graph.node(graph.strip(value, graph.width(value)).0), Node::Load(..))
            }
            other => matches!(other, Self::Memory(_)),
        }
    }
}

/// Why a variable has no location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Unassigned,
    Ended,
    Expression,
    EmptyPlace,
    Dropped,
    Duplicated,
    Join,
    NotYetComputed,
    Overwritten,
    Released,
    Moved,
}

impl Cause {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Unassigned => "not assigned on every path",
            Self::Ended => "an earlier stage ended the value",
            Self::Expression => "the expression is too wide or uncertain",
            Self::EmptyPlace => "the place named holds no known value",
            Self::Dropped => "LLVM dropped the defining instruction's number",
            Self::Duplicated => "LLVM moved or duplicated the defining instruction",
            Self::Join => "no place holds the value on every path to a join",
            Self::NotYetComputed => "no register or slot holds the value here",
            Self::Overwritten => "the last copy of the value was overwritten",
            Self::Moved => "LLVM moved this instruction past an assignment",
            Self::Released => "the stack frame does not exist here",
        }
    }
}

/// A place in the function's instruction order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub block: Block,
    /// 0 for the block's start, then 1 for its first instruction.
    pub index: u32,
}

/// A claim that holds from a position on.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub at: Position,
    pub claim: Claim,
}
