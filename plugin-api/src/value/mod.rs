//! The one language of values: what an IR or machine instruction computes, what a variable holds,
//! and what a caller passed.
//!
//! A value is a string of bits that is zero beyond its width. Integers, floating-point numbers and
//! vectors differ only in the operators that are applied to them.
//!
//! | Part | Job |
//! |---|---|
//! | [`Graph`] | Interns each [`Value`] in a normal form, and knows its width. Equal ids mean equal bits. |
//! | `rules.rs` | The simplifier. The tests prove each rule with an SMT solver. |
//! | `typed.rs` | Integers of any width up to 128 and vectors, in terms of 64-bit words. |
//! | [`Formula`] | One value written out flat, to cross the plugin boundary or go into a fact. |
//! | [`Graph::evaluate`] | The evaluator. It gives a formula's value, which is a number if its inputs are. |
//! | [`Graph::proves_equal`] | Decides what the normal form misses. It never guesses. |

mod diagram;
mod flat;
mod formula;
mod graph;
mod operators;
mod prove;
mod rules;
mod typed;

pub use formula::{Formula, Op};
pub use graph::{Graph, Link, Mark, Node, Value, mask, wrap};
pub use operators::{BinaryOp, FloatOp, Format};
