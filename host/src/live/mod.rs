//! Compiles LLVM IR with the bridge.

use crate::input::{Input, Outcome};
use crate::recording::Recorder;
use crate::runner::Runner;
use crate::{Error, Result};

/// Compiles `input` to an object.
pub fn compile(_runner: &Runner, input: &Input, _recorder: Option<&Recorder>) -> Result<Outcome> {
    Err(Error::new("live compiles are not written yet").context(&input.name))
}

/// One line on each thing that a live compile needs.
pub fn doctor() -> Vec<Result<String>> {
    Vec::new()
}
