//! Reads and writes LLVM's MIR text.
#![allow(dead_code, unused_variables)]

mod error;
mod text;

pub use error::Error;
use mirpipe_plugin_api::ir::{Function, Inst};
use mirpipe_plugin_api::{Stage, Target};

/// Checks that a file's bytes are text; the error names what else they are.
pub fn decode(bytes: &[u8]) -> Result<&str, Error> {
    std::str::from_utf8(bytes).map_err(|_| Error::whole("this is not text"))
}

/// A MIR file or a recording, indexed but not yet read.
pub struct Module<'a>(&'a str);

impl<'a> Module<'a> {
    /// Indexes `text`. This needs no target.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        Ok(Self(text))
    }

    /// The triple of the IR, of the recording, or of a RUN line's `-mtriple` or `-march`.
    pub fn triple(&self) -> Option<&str> {
        None
    }

    /// Whether [`record`] wrote it. Each function of a recording has its own stage.
    pub fn is_recording(&self) -> bool {
        false
    }

    /// Reads every function, in parallel, at `stage` or else the one that the content shows.
    pub fn functions(&self, target: &dyn Target, stage: Option<Stage>) -> Result<Vec<Function>, Error> {
        Err(Error::whole("the MIR reader is not written yet"))
    }

    /// The text with the edits of `functions`, which [`Self::functions`] read. Functions are
    /// matched by name; whatever is left out or unchanged comes out byte for byte.
    pub fn write(&self, functions: &[Function], target: &dyn Target) -> Result<String, Error> {
        Err(Error::whole("the MIR writer is not written yet"))
    }
}

/// A function as MIR for people to read. It needs no source text.
pub fn print(function: &Function, target: &dyn Target) -> String {
    String::new()
}

/// One instruction, as [`print`] shows it.
pub fn print_instruction(function: &Function, inst: Inst, target: &dyn Target) -> String {
    String::new()
}

/// A function with its tables and facts, as text that [`Module`] reads back with every id
/// unchanged. Several recordings may be joined into one file.
pub fn record(function: &Function, target: &dyn Target, triple: &str) -> String {
    String::new()
}
