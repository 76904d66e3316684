//! The execution check: what a debugger shows, against what a program really holds.
//!
//! [`Program`] writes, compiles and links a seeded program. [`Build::judge`] then compares each
//! variable that gdb shows with the reference run, and each call-site value with its argument.

mod arguments;
pub mod generate;
mod program;
mod tools;
pub mod variables;
mod verdict;

pub use program::{Build, Compiler, Mode, Program};
pub use tools::{Result, Target};
pub use verdict::{Miss, Outcome, Tally, Verdict};
