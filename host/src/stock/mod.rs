//! The report on what LLVM alone makes of an input, read from its object's DWARF.

mod dwarf;
mod elf;

use crate::input::Input;
use crate::runner::Runner;
use crate::{Error, Result};
use mirpipe_bridge::{Process, Toolchain};
use mirpipe_plugin_api::Target;
use mirpipe_report::{InputReport, Unit};
use object::Object;
use std::process::Command;

/// Compiles `input` with llc and the arguments of `runner`'s pipeline, and runs no pass.
pub fn report(runner: &Runner, input: &Input) -> Result<InputReport> {
    let bytes =
        compile(&runner.pipeline.llc_args, input).map_err(|error| error.context(&input.name))?;
    let unreadable = |error: &dyn std::fmt::Display| {
        Error::new(format!("cannot read llc's object: {error}")).context(&input.name)
    };
    let file = object::File::parse(bytes.as_slice()).map_err(|error| unreadable(&error))?;
    let architecture = format!("{:?}", file.architecture()).to_lowercase();
    let target = runner.target(Some(&architecture))?;
    let functions = dwarf::functions(&file).map_err(|error| unreadable(&error))?;
    Ok(InputReport::new(&input.name, target.name(), Unit::Bytes, functions))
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
