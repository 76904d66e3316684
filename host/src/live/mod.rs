//! Live compiles: LLVM generates the code, the pipeline runs inside it, and the object gets the
//! pipeline's results as its DWARF.

mod functions;
mod supervise;

pub(crate) use supervise::{Run, Verdict, supervise};

use crate::input::{Input, Outcome};
use crate::recording::Recorder;
use crate::runner::Runner;
use crate::{Error, Result, terminal};
use mirpipe_bridge::{Exit, LLVM_VERSION, Process, Toolchain};
use mirpipe_plugin_api::Target;
use mirpipe_report::Unit;
use std::path::Path;
use std::process::{Command, Stdio};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

impl From<mirpipe_bridge::Error> for Error {
    fn from(error: mirpipe_bridge::Error) -> Self {
        Self::new(error)
    }
}

/// Compiles LLVM IR to an object with llc.
pub fn compile(runner: &Runner, input: &Input, recorder: Option<&Recorder>) -> Result<Outcome> {
    let llc = Toolchain::find().map(|toolchain| Llc { toolchain, runner, input });
    llc.map_err(Error::from)
        .and_then(|llc| llc.compile(recorder))
        .map_err(|error| error.context(&input.name))
}

/// One line each on LLVM and the bridge, which this builds and tries.
pub fn doctor() -> Vec<Result<String>> {
    let toolchain = match Toolchain::find() {
        Ok(toolchain) => toolchain,
        Err(error) => return vec![Err(error.into())],
    };
    let bridge = toolchain.check_bridge().map(|path| format!("bridge: {}", path.display()));
    let llvm = format!("LLVM {LLVM_VERSION}: {}", toolchain.program().display());
    vec![Ok(llvm), bridge.map_err(Error::from)]
}

struct Llc<'a> {
    toolchain: Toolchain,
    runner: &'a Runner,
    input: &'a Input,
}

impl Llc<'_> {
    fn compile(&self, recorder: Option<&Recorder>) -> Result<Outcome> {
        let mut command = self.command()?;
        command.arg("-load").arg(self.toolchain.bridge()?);
        let Run { exit, verdict } = supervise(self.runner, recorder, command)?;
        let object = succeeded(&exit).map(|()| exit.output)?;
        let messages = String::from_utf8_lossy(&exit.messages);
        let outcome = |target: &str, functions, object| Outcome {
            target: target.into(),
            unit: Unit::Bytes,
            functions,
            output: Some(object),
        };
        let served = match verdict {
            Verdict::Served(served) => served,
            Verdict::NoTarget(error) => return Err(error),
            Verdict::Unheard => {
                return Err(Error::new(format!("llc did not run the bridge\n{}", messages.trim()))
                    .help("`mirpipe doctor` checks it"));
            }
            Verdict::Declined { triple, why } => {
                terminal::note(&messages);
                self.left_to_llvm(&why);
                return Ok(outcome(&triple, Vec::new(), object));
            }
        };
        terminal::note(&messages);
        let target = served.target.name().to_owned();
        let (functions, rewritten) = served.report_and_rewrite(self.runner, recorder, object);
        let object = match rewritten {
            Ok(object) => object,
            Err(mirpipe_object::Error::Unsupported(what)) => {
                let why = mirpipe_object::Error::from(what);
                self.left_to_llvm(&format!(
                    "{why}; the report shows results that the object lacks"
                ));
                let exit = Process::start(self.command()?)?.wait()?;
                succeeded(&exit).map(|()| exit.output)?
            }
            Err(error) => return Err(Error::new(error)),
        };
        Ok(outcome(&target, functions, object))
    }

    fn left_to_llvm(&self, why: &str) {
        tracing::warn!("{}: the object keeps LLVM's own debug info: {why}", self.input.name);
    }

    /// llc alone, writing the object to standard output.
    fn command(&self) -> Result<Command> {
        let Input { path, bytes, .. } = self.input;
        let mut command = Command::new(self.toolchain.program());
        command.args(&self.runner.pipeline.llc_args).args(["-x=ir", "-filetype=obj", "-o", "-"]);
        if let Some(target) = self.runner.settings.target.as_ref().filter(|_| lacks_triple(bytes)) {
            let system = if target.contains('-') { "" } else { "-linux-gnu" };
            command.arg(format!("-mtriple={target}{system}"));
        }
        // llc reads a file itself if it can, because the file's name may reach the object.
        match path.as_ref().filter(|path| path.is_file() && !bytes.starts_with(BYTE_ORDER_MARK)) {
            Some(path) => {
                let is_option = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
                command.arg(Path::new(if is_option { "." } else { "" }).join(path));
                command.stdin(Stdio::null())
            }
            None => {
                command.stdin(Process::input(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))?)
            }
        };
        Ok(command)
    }
}

fn lacks_triple(ir: &[u8]) -> bool {
    let names_one = |line: &str| line.trim_start().starts_with("target triple");
    std::str::from_utf8(ir).is_ok_and(|text| !text.lines().any(names_one))
}

fn succeeded(exit: &Exit) -> Result<()> {
    if exit.status.success() {
        return Ok(());
    }
    let messages = String::from_utf8_lossy(&exit.messages);
    Err(Error::new(format!("llc failed ({})\n{messages}", exit.status).trim_end()))
}
