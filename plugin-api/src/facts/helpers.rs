//! Helper variables, and the values that have no place of their own.
//!
//! A helper is a variable that no debugger sees. It takes a statement about the IR through LLVM's
//! back end, and its ranges tell the final stage where that holds.

use super::{SourceValue, Span};
use crate::ir::{Expression, Fragment, Var};
use crate::{Fact, Formula};
use serde::{Deserialize, Serialize};

/// New records of helpers, from a pass before selection. At later stages each helper is an ordinary
/// variable of 64 bits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Helpers(pub Vec<Helper>);

impl Fact for Helpers {
    const NAME: &'static str = "helpers";
}

/// One of the [`Helpers`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Helper {
    /// What its name has after [`Self::PREFIX`]. No other in its scope may have the same.
    pub purpose: String,
    /// The variable whose scope it shares, or [`Var::NONE`] for the function's.
    pub beside: Var,
    /// Its values: the instruction that each comes before, the operands and the expression.
    pub records: Vec<(u32, Vec<SourceValue>, Expression)>,
}

impl Helper {
    /// How the name of each helper starts.
    pub const PREFIX: &'static str = "mirpipe.helper:";
}

/// What a debugger finds by way of another variable, or of the caller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Indirections {
    /// The ranges of such variables.
    pub ranges: Vec<IndirectRange>,
    /// What the calls would have passed.
    pub arguments: Vec<RemovedArgument>,
}

impl Fact for Indirections {
    const NAME: &'static str = "indirections";
}

/// One of a variable's [`Indirections`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndirectRange {
    /// The variable.
    pub var: Var,
    /// Its part, or `None` for all of it.
    pub fragment: Option<Fragment>,
    /// The code.
    pub span: Span,
    /// What it is there.
    pub value: Indirect<Var>,
}

/// A value that has no place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Indirect<Target> {
    /// It points this many bytes into a variable that has no address.
    Pointer(Target, i64),
    /// It is computed from arguments that the optimiser removed. The entry value of the virtual
    /// register `%i` stands for the one at position `i`.
    Removed(Formula),
}

/// An argument that the optimiser removed from a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemovedArgument {
    /// The call's ordinal, as in [`Point`](super::Point).
    pub ordinal: u32,
    /// Its position in the IR that the front end made.
    pub position: u8,
    /// Its value, in the caller's frame, for as long as the callee runs.
    pub value: Formula,
}
