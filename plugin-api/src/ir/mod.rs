//! A machine function and its debug metadata, the same for MIR text and a live compile.
//!
//! A [`Function`] is self-contained: every id indexes one of its own tables.

mod debug;
mod expression;
mod frame;
mod function;
mod ids;
mod instruction;
mod metadata;

pub use debug::{
    DebugForm, DebugLabel, DebugOperand, DebugPhi, DebugValue, InstrRef, Substitution,
};
pub use expression::{ExprOp, Expression, Fragment, dw};
pub use frame::{Frame, FrameObject, SlotKind, StackVariable};
pub use function::{BasicBlock, CallArgument, CallInfo, Function, PoolEntry, RegMask};
pub use ids::{Block, Inst, Label, Loc, Reg, Scope, Slot, SubReg, Sym, Var};
pub use instruction::{
    Constant, Flags, InstKind, Instruction, MemoryAccess, Operand, RegOperand, SymbolOperand,
};
pub use metadata::{LabelInfo, Location, Metadata, ScopeInfo, ScopeKind, SymbolInfo, Variable};
