//! The results that reach the object and the report.

use crate::ir::{Constant, Fragment, Inst, Label, Reg, Sym, Var};
use crate::{Fact, Formula, Stage};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// An address in final code, in terms of the instructions that emit code, counted from 0 in
/// layout order. Debug edits therefore never move it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Point(pub u32);

impl Point {
    /// The start of instruction `ordinal`; for the number of instructions, the function's end.
    pub const fn before(ordinal: u32) -> Self {
        Self(ordinal * 2)
    }

    /// The return address of the call `ordinal` less one, where a debugger looks up the
    /// variables of an outer frame.
    pub const fn in_call(ordinal: u32) -> Self {
        Self(ordinal * 2 + 1)
    }

    /// The instruction that it lies at or in.
    pub const fn ordinal(self) -> u32 {
        self.0 / 2
    }

    /// Whether [`Self::in_call`] made it.
    pub const fn is_in_call(self) -> bool {
        self.0 % 2 == 1
    }
}

/// The code from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The first address.
    pub start: Point,
    /// The address after the last.
    pub end: Point,
}

/// Says that a debug value lasts through the layout until the next one or a clobber, instead of
/// ending with its block. Its publisher has restated every value that changes at a block's start.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LayoutOrder;

impl Fact for LayoutOrder {
    const NAME: &'static str = "layout-order";
}

/// Says that the pipeline describes variables by entry values.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EntryValues;

impl Fact for EntryValues {
    const NAME: &'static str = "entry-values";
}

/// The instructions at which variables have the values of another point of the same block, from
/// which LLVM has moved them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moves(pub Vec<Move>);

impl Fact for Moves {
    const NAME: &'static str = "moves";
}

/// One of the [`Moves`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    /// The instruction.
    pub inst: Inst,
    /// The furthest assignment to `part` that it has passed. It belongs just on the other side of that.
    pub passed: Inst,
    /// The variable or fragment that has the value of that point.
    pub part: (Var, Option<Fragment>),
}

/// Where each variable and label is, throughout the final code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Every variable whose scope has code, in [`Var`] order, even those without a range.
    pub variables: Vec<VariableHistory>,
    /// The address of each label that has one.
    pub labels: Vec<(Label, Point)>,
}

impl Fact for History {
    const NAME: &'static str = "history";
}

/// Where one variable is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VariableHistory {
    /// The variable.
    pub var: Var,
    /// The code of its scope, in order.
    pub scope: Vec<Span>,
    /// Its ranges, by start. Two overlap only if their fragments do not.
    pub ranges: Vec<Range>,
}

/// One place of a variable, and the code for which it holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// The code.
    pub span: Span,
    /// The part of the variable, or `None` for all of it.
    pub fragment: Option<Fragment>,
    /// The place.
    pub place: Place,
}

/// How a debugger finds a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    /// In a register or sub-register.
    Register(Reg),
    /// In memory, at this address.
    Memory(Formula),
    /// It is the low bits of this value.
    Value(Formula),
    /// It is these bits.
    Constant(Constant),
}

/// What each call passes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallSites(pub Vec<CallSite>);

impl Fact for CallSites {
    const NAME: &'static str = "call-sites";
}

/// One call. Its formulas hold in the caller's frame for as long as the callee runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallSite {
    /// The call's ordinal, as in [`Point`].
    pub ordinal: u32,
    /// The function that a direct call names, or [`Sym::NONE`].
    pub callee: Sym,
    /// The address that an indirect call goes to, if it can be described.
    pub target: Option<Formula>,
    /// Whether it is a tail call.
    pub tail: bool,
    /// Every argument passed in a register.
    pub arguments: Vec<Argument>,
}

/// An argument passed in a register.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    /// Its position, from 0.
    pub position: u32,
    /// Its register.
    pub reg: Reg,
    /// A value whose low bits the register holds, or why there is none.
    pub value: Result<Formula, Loss>,
}

/// Why variables lack locations. A pass adds to the list that it finds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Losses(pub Vec<(Var, Loss)>);

impl Fact for Losses {
    const NAME: &'static str = "losses";
}

/// Why a value is unavailable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    /// The stage that lost it.
    pub stage: Stage,
    /// The kind of cause, as a short fixed phrase that losses can be totalled by.
    pub cause: Cow<'static, str>,
    /// In final code, where the gap starts; it lasts until the variable's next loss or range.
    pub from: Option<Point>,
    /// The instruction of that stage that is to blame, or [`Inst::NONE`].
    pub inst: Inst,
    /// The source line that is to blame, or 0.
    pub line: u32,
}
