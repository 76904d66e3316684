//! What `capture-assignments` hands to `prove-records`.

use super::{Loop, LoopTree, Step, Timeline};
use mirpipe_plugin_api::ir::{Fragment, Var};
use mirpipe_plugin_api::{Fact, Formula};
use serde::{Deserialize, Serialize};

/// A position in [`Assignments::terms`]. A leaf's is also the number of its shadow.
pub type TermId = u32;

/// What a function's variables held at each of its instructions, when its records were exact.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assignments {
    /// Whether each later instruction names the one that it stems from. If not, its source location
    /// must tell, and the function may have been inlined.
    pub has_origins: bool,
    /// The values.
    pub terms: Vec<Term>,
    /// The variables.
    pub units: Vec<Unit>,
    /// By instruction, where it stands, unless its location says nothing.
    pub sites: Vec<Option<Site>>,
    /// For each scope with calls: its first line, and the steps of its first and last call.
    pub scopes: Vec<(u32, Step, Step)>,
    /// How the loops nest.
    pub loops: LoopTree,
    /// The step at which the parameters have their first values.
    pub entry: Option<Step>,
    /// What the function returns.
    pub result: Option<TermId>,
}

impl Fact for Assignments {
    const NAME: &'static str = "assignments";
}

/// A value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Term {
    /// Register `i` stands for term `i`, and symbol `i` for the function's global `i`.
    Computed(Formula),
    /// A shadow record follows it through the optimiser.
    Leaf(Leaf),
}

/// A value that is not computed from others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaf {
    /// Its width.
    pub bits: u16,
    /// The innermost loop that makes it anew.
    pub inside: Option<Loop>,
    /// What else is known about it.
    pub kind: LeafKind,
}

/// Where a leaf comes from. An unknown value is `None`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LeafKind {
    /// The parameter at this position.
    Parameter(u32),
    /// The result of the call at this index of [`Assignments::sites`].
    Call(u32),
    /// The result of the load at this index.
    Load(u32),
    /// A `phi`.
    Phi {
        /// The values on its edges.
        inputs: Vec<Option<TermId>>,
        /// The same value, chosen by the conditions that lead to it.
        gated: Option<TermId>,
        /// How it follows from the number of iterations.
        counter: Option<Counter>,
    },
    /// Anything else.
    Opaque,
}

/// A value that each iteration of its loop changes by the same amount.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Counter {
    /// Its value in the first iteration.
    pub start: TermId,
    /// What each one adds.
    pub stride: TermId,
}

/// A variable, or a fragment of one that no record splits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    /// The variable, as the function numbered it at the capture.
    pub var: Var,
    /// The fragment.
    pub fragment: Option<Fragment>,
    /// Its value at each step.
    pub values: Timeline<TermId>,
}

/// An instruction's place in the function and in the source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    /// Its step.
    pub step: Step,
    /// Its line and column.
    pub place: (u32, u32),
    /// Its innermost loop.
    pub inside: Option<Loop>,
    /// For a call, its arguments if it may be inlined.
    pub call: Option<Vec<Option<TermId>>>,
}
