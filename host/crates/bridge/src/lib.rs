//! Runs LLVM with hooks that hand each function to mirpipe.
//!
//! - A [`Toolchain`] finds LLVM, and builds the C++ library under `cpp/` into the user's cache.
//! - [`run`] runs a compiler or linker that loads the library, and opens a [`Session`] for each
//!   of its modules, several at once.
//! - A session shows each function to a [`Client`] at each stage and sends the edits back. It
//!   ends with each function's [`Layout`] and the [`Object`], which the host returns rewritten.
//! - [`decode_stream`] reads what the library sends without any process, for fuzzing.

#![warn(missing_docs)]

mod cache;
mod decode;
mod edits;
mod error;
mod host;
mod process;
mod records;
mod session;
mod toolchain;
mod wire;
mod work;

pub use decode::{Extent, Layout, Symbol, decode_stream};
pub use error::{Error, Result};
pub use host::{Request, run};
pub use process::{Exit, Process};
pub use session::{Client, Compiled, Generated, Greeting, Object, Session};
pub use toolchain::{LLVM_VERSION, Toolchain};
