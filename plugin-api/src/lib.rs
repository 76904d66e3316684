//! The interface between mirpipe and its plugins, and the only crate that a plugin needs.
//!
//! - [`ir`] is a machine function with its debug metadata. Passes only ever see it by `&`.
//! - A [`Pass`] reads a function and records debug edits, facts and findings in an [`Output`].
//! - A [`Target`] knows one processor's registers and what its instructions compute.
//! - [`value`] is the language in which instructions, variables and arguments are described.
//! - [`facts`] are the results that passes exchange, and what LLVM knows beside the instructions.
//!
//! The interface grows through new [`Fact`]s, new edits in [`Output`], new trait methods with
//! defaults, and new kinds in the `non_exhaustive` enums. Each of those says what a reader must
//! do with a kind that it does not know, so a plugin's source stays right as they grow.

#![warn(missing_docs)]

pub mod abi;
pub mod describe;
pub mod facts;
pub mod ir;
mod output;
mod pass;
mod registers;
mod relocations;
mod short_list;
mod stage;
mod substitutions;
mod tables;
mod target;
pub mod value;

pub use facts::Fact;
pub use output::{Anchor, Artifact, Finding, Output};
pub use pass::{Error, OptionSpec, OptionValue, Options, Pass, PassInfo, Result};
pub use registers::{Register, RegisterFile, SubRegIndex, WriteKind};
pub use relocations::Relocations;
pub use short_list::ShortList;
pub use stage::Stage;
pub use substitutions::{Resolved, Substitutions};
pub use tables::TargetTables;
pub use target::{Effect, Effects, Target};
pub use value::{BinaryOp, Formula, Op};

/// A string that can cross the plugin boundary. Convert with `.into()` and `.as_str()`.
pub type Text = abi_stable::std_types::RString;
/// A vector that can cross the plugin boundary. It dereferences to a slice.
pub type List<T> = abi_stable::std_types::RVec<T>;
