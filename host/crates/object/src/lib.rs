//! Writes mirpipe's locations into the DWARF of an ELF object that LLVM made.
//!
//! There are two steps, so that a function can be dropped long before the object exists:
//!
//! 1. [`encode`] turns one function's final facts into DWARF expressions, on any thread.
//! 2. [`rewrite`] takes the object, and each encoded function with its [`Placement`].
//!
//! Each rewritten unit gets a [`Stamp`], which [`units`] reads back from a linked program.

#![warn(missing_docs)]
#![allow(non_upper_case_globals, reason = "DWARF's names appear in patterns")]

mod append;
mod data;
mod dwarf;
mod elf;
mod encode;
mod error;
mod placement;
mod stamp;

pub use dwarf::{Compiled, rewrite};
pub use encode::{Encoded, REMOVED_ARGUMENTS, encode};
pub use error::{Error, Unsupported};
pub use placement::{Address, Extent, Global, Placement};
pub use stamp::{LinkedUnit, Stamp, units};
