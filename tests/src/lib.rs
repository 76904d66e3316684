//! The harness that the end-to-end tests, the campaigns and the measurements share.
//!
//! ```no_run
//! use mirpipe_tests::{Target, assert_same_code, compile, gdb, stock};
//! # fn main() -> mirpipe_tests::Result<()> {
//! let folder = tempfile::tempdir()?;
//! let at = |name: &str| folder.path().join(name);
//! Target::Aarch64.emit_ir("program.c".as_ref(), &[], &at("a.ll"))?;
//! stock(&at("a.ll"), &[], &at("stock.o"))?;
//! compile("o2-debug", &at("a.ll"), &[], &at("a.o"))?;
//! assert_same_code(&at("stock.o"), &at("a.o"))?;
//! Target::Aarch64.link(&[&at("a.o")], &at("a"))?;
//! let shown = gdb(Target::Aarch64, &at("a"), "stop", &["up", "info locals"])?;
//! # Ok(()) }
//! ```

mod code;
pub mod corpus;
mod debugger;
pub mod dwarf;
pub mod judge;
mod known;
mod statistics;
mod target;
mod tools;

pub use code::assert_same_code;
pub use debugger::{Debugger, emulated_gdb, gdb, lldb};
pub use known::known;
pub use statistics::{Statistics, verify_dwarf};
pub use target::Target;
pub use tools::{
    Result, STOCK_ARGUMENTS, cached, compile, configure, fingerprint, keep, mirpipe, mirpipe_path,
    root, run, stock, tool,
};
