//! The report on what LLVM alone makes of an input, read from its object's DWARF.

use crate::input::Input;
use crate::program::Program;
use crate::runner::Runner;
use crate::{Error, Result};
use mirpipe_bridge::{Process, Toolchain};
use mirpipe_report::InputReport;
use std::process::Command;

/// Compiles `input` with llc and the arguments of `runner`'s pipeline, and runs no pass.
pub fn report(runner: &Runner, input: &Input) -> Result<InputReport> {
    let bytes =
        compile(&runner.pipeline.llc_args, input).map_err(|error| error.context(&input.name))?;
    let program = Program::read(&bytes, "llc's object".as_ref(), &runner.registry);
    Ok(program.map_err(|error| error.context(&input.name))?.report(&input.name))
}

fn compile(arguments: &[String], input: &Input) -> Result<Vec<u8>> {
    let mut command = Command::new(Toolchain::find().map_err(Error::new)?.program());
    command.args(arguments).args(["-filetype=obj", "-o", "-"]);
    command.stdin(Process::input(&input.whole()?).map_err(Error::new)?);
    let exit = Process::start(command).and_then(Process::wait).map_err(Error::new)?;
    if !exit.status.success() {
        return Err(Error::new(format!(
            "llc failed ({}): {}",
            exit.status,
            String::from_utf8_lossy(&exit.messages).trim()
        )));
    }
    Ok(exit.output)
}
