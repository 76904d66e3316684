//! Reads and writes LLVM's MIR text.
//!
//! - [`Module`] indexes a file, reads its functions for a target, and writes their edits back.
//! - [`print`] and [`print_instruction`] show a function that has no text.
//! - [`record`] saves a function with everything that it carries; [`Module`] reads that too.
//! - [`testing`] runs a pass on a snippet.
//!
//! Every id in a function that comes out of the reader is in range, except the sub-register of a
//! substitution, which is left for a pass to judge.

#![warn(missing_docs)]

mod document;
mod error;
mod expression;
mod input;
mod limits;
mod llvm;
mod module;
mod print;
mod read;
mod recording;
pub mod testing;
mod text;
mod write;
mod yaml;

pub use error::Error;
pub use input::decode;
pub use module::Module;
pub use print::{print, print_instruction};
pub use recording::record;
