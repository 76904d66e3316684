//! Live compiles: LLVM generates the code, the pipeline runs inside it, and the object gets the
//! pipeline's results as its DWARF.

mod functions;
pub(crate) mod module;

use crate::input::{BYTE_ORDER_MARK, Input, Outcome};
use crate::recording::Recorder;
use crate::runner::{Finished, Runner};
use crate::{Error, Result, terminal};
use mirpipe_bridge::{Exit, LLVM_VERSION, Process, Session, Toolchain};
use mirpipe_plugin_api::Target;
use mirpipe_report::Unit;
use module::Stop;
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

/// What the pipeline made of llc's module.
struct Report {
    target: String,
    functions: Vec<Finished>,
    /// Why llc was stopped, and must make the object alone.
    obstacle: Option<String>,
}

impl Llc<'_> {
    fn compile(&self, recorder: Option<&Recorder>) -> Result<Outcome> {
        let mut command = self.command()?;
        command.arg("-load").arg(self.toolchain.bridge()?);
        let serve = |session: Session| self.serve(session, recorder);
        let (mut exit, mut served) =
            mirpipe_bridge::run(command, &module::request(self.runner), serve)?;
        let Report { target, functions, obstacle } = match served.pop() {
            Some(Ok(report)) => report,
            Some(Err(Stop::Failed(error))) => return Err(error),
            _ => {
                let messages = succeeded(exit)?.messages;
                let messages = String::from_utf8_lossy(&messages);
                return Err(Error::new(format!("llc did not run the bridge\n{}", messages.trim()))
                    .help("`mirpipe doctor` checks it"));
            }
        };
        if let Some(why) = obstacle {
            exit = succeeded(Process::start(self.command()?)?.wait()?)?;
            self.left_to_llvm(&why);
        }
        let exit = succeeded(exit)?;
        terminal::note(&String::from_utf8_lossy(&exit.messages));
        Ok(Outcome { target, unit: Unit::Bytes, functions, output: Some(exit.output) })
    }

    fn serve(&self, mut session: Session, recorder: Option<&Recorder>) -> Result<Report, Stop> {
        let plugin = module::target(self.runner, &session.greeting.triple).map_err(Stop::Failed)?;
        let target = plugin.name().to_owned();
        let (mut served, object) = match module::serve(&mut session, self.runner, recorder, plugin)
        {
            Err(Stop::Obstacle(why)) => {
                return Ok(Report { target, functions: Vec::new(), obstacle: Some(why) });
            }
            served => served?.ok_or(Stop::Closed)?,
        };
        // With line tables alone there is nothing to write, or to stamp as ours.
        served.has_markers &= session.greeting.is_optimised || !served.functions.is_empty();
        let (rewriter, unreported) = served.split();
        let obstacle = match rewriter.rewrite(object, &self.runner.pipeline.name) {
            Ok(object) => session.deliver(&object).map(|()| None)?,
            Err(why @ mirpipe_object::Error::Unsupported(_)) => {
                Some(format!("{why}; the report shows results that the object lacks"))
            }
            Err(error) => return Err(Stop::Failed(Error::new(error))),
        };
        Ok(Report { target, functions: unreported.report(self.runner, recorder), obstacle })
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

fn lacks_triple(ir: &Input) -> Result<bool> {
    let names_one = |line: &str| line.trim_start().starts_with("target triple");
    Ok(std::str::from_utf8(&ir.whole()?).is_ok_and(|text| !text.lines().any(names_one)))
}

fn succeeded(exit: Exit) -> Result<Exit> {
    if exit.status.success() {
        return Ok(exit);
    }
    let messages = String::from_utf8_lossy(&exit.messages);
    Err(Error::new(format!("llc failed ({})\n{messages}", exit.status).trim_end()))
}
