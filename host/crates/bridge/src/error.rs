//! What can go wrong between mirpipe and LLVM.

use crate::LLVM_VERSION;
use std::io;
use std::path::PathBuf;

/// Why LLVM could not be run or understood.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A part of the toolchain is not installed.
    #[error("{what} was not found; install Debian's {packages}")]
    Missing {
        /// The part.
        what: String,
        /// The packages that provide it.
        packages: String,
    },
    /// The C++ compiler rejected the bridge.
    #[error("cannot build the bridge for LLVM {LLVM_VERSION}:\n{0}")]
    Build(String),
    /// LLVM has no tables for a target.
    #[error("cannot generate the target's tables: {0}")]
    Tables(String),
    /// The built bridge does not run.
    #[error("llc cannot load {}\n{messages}", path.display())]
    Load {
        /// The bridge.
        path: PathBuf,
        /// What llc said.
        messages: String,
    },
    /// Code from the cache is loaded into the compiler, so nobody else may write there.
    #[error("the cache {} is not private to you; set MIRPIPE_CACHE to a folder that is", .0.display())]
    SharedCache(PathBuf),
    /// A system call failed.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// Why it failed.
        cause: io::Error,
    },
    /// The process closed the channel early. Its exit status and messages say why.
    #[error("LLVM stopped before it finished the object")]
    Closed,
    /// The code generator is set up in a way that rules out the host's part.
    #[error("{0}")]
    Obstacle(String),
    /// A message breaks the protocol.
    #[error("the bridge's message is malformed at byte {offset}: {what}")]
    Malformed {
        /// Where in the message.
        offset: usize,
        /// What was wrong.
        what: &'static str,
    },
    /// The code uses a register or sub-register index that the target plugin lacks.
    #[error("the target plugin does not know LLVM's `{0}`")]
    UnknownRegister(String),
    /// A pass broke the promise of `PassInfo::collects` for the function of this name.
    #[error(
        "function `{0}`: a pass that collects must remove every debug instruction at pre-regalloc, and edit nothing else"
    )]
    NotCollected(String),
    /// A pass made a debug instruction that LLVM cannot be given.
    #[error("function `{function}`: a pass inserted a debug instruction with {what}")]
    Edit {
        /// The function's name.
        function: String,
        /// What was wrong.
        what: &'static str,
    },
}

/// The result of work with LLVM.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Box<Self>> for Error {
    fn from(boxed: Box<Self>) -> Self {
        *boxed
    }
}

impl Error {
    /// For `map_err`: the failure of an attempt to do `action`.
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action: action.into(), cause }
    }
}
