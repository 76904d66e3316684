//! Runs LLVM with hooks that hand each function to mirpipe.
//!
//! - A [`Toolchain`] finds LLVM, and builds the C++ library under `cpp/` into the user's cache.
//! - A [`Session`] is one LLVM process with that library loaded. It shows each function to a
//!   [`Client`] at each stage, sends the edits back, and ends with each function's [`Layout`].
//! - [`decode_stream`] reads what the library sends without any process, for fuzzing.

#![warn(missing_docs)]

mod cache;
mod decode;
mod edits;
mod error;
mod process;
mod session;
mod toolchain;
mod wire;
mod work;

pub use decode::{Extent, Layout, Symbol, decode_stream};
pub use error::{Error, Result};
pub use process::{Exit, Process};
pub use session::{Client, Compiled, Greeting, Request, Session};
pub use toolchain::{LLVM_VERSION, Toolchain};
