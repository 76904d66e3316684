//! Live compiles: LLVM generates the code, the pipeline runs inside it, and the object gets the
//! pipeline's results as its DWARF.

mod functions;
mod supervise;

pub(crate) use supervise::{Run, Verdict, supervise};

use crate::input::{BYTE_ORDER_MARK, Input, Outcome};
use crate::recording::Recorder;
use crate::runner::{Finished, Runner};
use crate::{Error, Result, terminal};
use functions::Served;
use mirpipe_bridge::{Exit, LLVM_VERSION, Process, Session, Toolchain};
use mirpipe_plugin_api::Target;
use mirpipe_report::Unit;
use std::fs::File;
use std::path::Path;
use std::process::Command;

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
        match supervise(self.runner, recorder, command)? {
            Run { session, verdict: Verdict::Served(served) } => {
                self.finish(session, served, recorder)
            }
            Run { session, verdict: Verdict::Declined { triple, why } } => {
                let object = object_of(session)?;
                self.left_to_llvm(&why);
                Ok(outcome(triple, Vec::new(), object))
            }
            Run { session, verdict: Verdict::NoTarget(error) } => {
                succeeded(session.wait()?).and(Err(error))
            }
            Run { session, verdict: Verdict::Unheard } => {
                let messages = succeeded(session.wait()?)?.messages;
                let messages = String::from_utf8_lossy(&messages);
                Err(Error::new(format!("llc did not run the bridge\n{}", messages.trim()))
                    .help("`mirpipe doctor` checks it"))
            }
        }
    }

    /// Makes the object and the report while llc, which has written its own, frees its memory.
    fn finish(
        &self,
        session: Session,
        served: Served,
        recorder: Option<&Recorder>,
    ) -> Result<Outcome> {
        let target = served.target.name().to_owned();
        let (rewriter, unreported) = served.split();
        let early = session.output()?;
        let (rewritten, functions) =
            rayon::join(|| rewriter.rewrite(&early), || unreported.report(self.runner, recorder));
        let whole = object_of(session)?;
        // Behind a wrapper, the object may not have arrived yet.
        let object = match if whole == early { rewritten } else { rewriter.rewrite(&whole) } {
            Ok(object) => object,
            Err(why @ mirpipe_object::Error::Unsupported(_)) => {
                self.left_to_llvm(&format!(
                    "{why}; the report shows results that the object lacks"
                ));
                succeeded(Process::start(self.command()?)?.wait()?)?.output
            }
            Err(error) => return Err(Error::new(error)),
        };
        Ok(outcome(target, functions, object))
    }

    fn left_to_llvm(&self, why: &str) {
        tracing::warn!("{}: the object keeps LLVM's own debug info: {why}", self.input.name);
    }

    /// llc alone, writing the object to standard output.
    fn command(&self) -> Result<Command> {
        let Input { path, bytes, .. } = self.input;
        let mut command = Command::new(self.toolchain.program());
        command.args(&self.runner.pipeline.llc_args).args(["-x=ir", "-filetype=obj", "-o", "-"]);
        if let Some(target) = &self.runner.settings.target
            && lacks_triple(self.input)?
        {
            let system = if target.contains('-') { "" } else { "-linux-gnu" };
            command.arg(format!("-mtriple={target}{system}"));
        }
        // llc reads a file itself if it can, because the file's name may reach the object.
        match path.as_ref().filter(|path| path.is_file() && !bytes.starts_with(BYTE_ORDER_MARK)) {
            Some(path) => {
                let is_option = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
                command.arg(Path::new(if is_option { "." } else { "" }).join(path));
                // The path may be `/dev/stdin`, which in llc means llc's own.
                command.stdin(File::open(path).map_err(|error| Error::io("read", path, error))?)
            }
            None => {
                command.stdin(Process::input(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))?)
            }
        };
        Ok(command)
    }
}

fn outcome(target: String, functions: Vec<Finished>, object: Vec<u8>) -> Outcome {
    Outcome { target, unit: Unit::Bytes, functions, output: Some(object) }
}

fn lacks_triple(ir: &Input) -> Result<bool> {
    let names_one = |line: &str| line.trim_start().starts_with("target triple");
    Ok(std::str::from_utf8(&ir.whole()?).is_ok_and(|text| !text.lines().any(names_one)))
}

/// Waits for llc, and passes on its warnings.
fn object_of(session: Session) -> Result<Vec<u8>> {
    let exit = succeeded(session.wait()?)?;
    terminal::note(&String::from_utf8_lossy(&exit.messages));
    Ok(exit.output)
}

fn succeeded(exit: Exit) -> Result<Exit> {
    if exit.status.success() {
        return Ok(exit);
    }
    let messages = String::from_utf8_lossy(&exit.messages);
    Err(Error::new(format!("llc failed ({})\n{messages}", exit.status).trim_end()))
}
