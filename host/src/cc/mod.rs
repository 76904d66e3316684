//! The launchers `mirpipe cc` and `mirpipe cargo`.
//!
//! Each runs the user's own command with the bridge loaded. Whenever mirpipe has nothing to add,
//! or anything goes wrong, the outcome is that of the command alone.

mod arguments;
pub mod cargo;
mod check;
mod clang;
mod code;
pub(crate) mod database;
mod launch;
pub(crate) mod repeat;

use crate::pipeline::Spec;
use crate::runner::{Runner, Settings};
use crate::{Error, Result, terminal};
use rustc_hash::FxHasher;
use std::ffi::OsString;
use std::hash::{Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Threads for the final stage. A parallel build already has a process for each core.
const THREADS: usize = 2;

/// The status of a launcher that refuses what the compiler alone would accept.
const REFUSED: u8 = 1;

/// The command line of `mirpipe cc`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Also compile without mirpipe, and fail if the code differs
    #[arg(long)]
    check_code: bool,
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER")]
    command: Vec<OsString>,
}

/// What both launchers accept.
#[derive(clap::Args, Clone, serde::Serialize, serde::Deserialize)]
struct Options {
    /// A pipeline's file, or a name from `mirpipe pipelines`
    #[arg(long, value_name = "PIPELINE", default_value = "o2-debug", env = "MIRPIPE_PIPELINE")]
    pipeline: PathBuf,
    /// Do not say why a compile keeps LLVM's own debug info
    #[arg(short, long)]
    quiet: bool,
    /// Fail where a compile would keep LLVM's own debug info
    #[arg(long)]
    strict: bool,
}

/// Runs the compiler's command, and returns its exit status. If mirpipe has no part in it, this
/// process becomes the compiler.
pub fn run(args: &Args, plugins: &[PathBuf]) -> Result<u8> {
    clang::run(args, plugins)
}

impl Options {
    /// The pipeline, and a name for it that changes with anything that could change its results.
    fn runner(&self, plugins: &[PathBuf]) -> Result<(Runner, String)> {
        let threads = std::thread::available_parallelism().map_or(1, |n| n.get().min(THREADS));
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().map_err(Error::new)?;
        let spec = Spec::load(&self.pipeline)?;
        let registry = spec.registry(plugins)?;
        let pipeline = spec.check(&registry)?;
        pipeline.check_for_object(&registry)?;

        let mut hasher = FxHasher::default();
        (format!("{spec:?}"), self.strict).hash(&mut hasher);
        let passes = pipeline.steps.iter().map(|step| &step.origin);
        let origins = passes.chain(registry.targets.iter().map(|target| &target.1));
        for file in origins.filter_map(|it| it.path.clone()).chain(std::env::current_exe()) {
            let about = file.metadata().map_err(|error| Error::io("read", &file, error))?;
            (about.len(), about.modified().ok()).hash(&mut hasher);
        }
        let fingerprint = format!("mirpipe-{:016x}", hasher.finish());
        Ok((Runner::new(registry, pipeline, Settings::default())?, fingerprint))
    }

    /// Says why `subject` gains nothing.
    fn notice(&self, subject: &str, why: &str) {
        let why = why.lines().next().unwrap_or_default();
        // Autoconf takes any message during a probe for a refusal of the flag that it tries.
        let is_probe = Path::new(subject).file_stem().is_some_and(|stem| stem == "conftest");
        if self.strict {
            let line = format!("{subject} would keep the compiler's debug info: {why}");
            terminal::note(&format!("mirpipe: error: {line}\n"));
        } else if !self.quiet && !is_probe {
            terminal::note(&format!("mirpipe: {subject} keeps the compiler's debug info: {why}\n"));
        }
    }

    /// Leaves everything to `command`, and says why.
    fn pass_through(&self, command: Command, subject: &str, why: &str) -> Result<u8> {
        self.notice(subject, why);
        if self.strict { Ok(REFUSED) } else { Err(become_command(command)) }
    }
}

/// Returns only if `command` cannot be run.
fn become_command(mut command: Command) -> Error {
    let error = command.exec();
    Error::io("run", command.get_program().as_ref(), error)
}

/// Has the dynamic loader put `bridge` into a program that has no option to load it.
fn preload(command: &mut Command, bridge: &Path) {
    let mut prepend = |variable, first: Option<&Path>| {
        let mut list = OsString::from(first.unwrap_or(bridge));
        if let Some(rest) = std::env::var_os(variable).filter(|rest| !rest.is_empty()) {
            list.extend([":".as_ref(), &*rest]);
        }
        command.env(variable, list);
    };
    // Only the second of these lists may hold a path with spaces.
    prepend("LD_PRELOAD", bridge.file_name().map(Path::new));
    prepend("LD_LIBRARY_PATH", bridge.parent());
}
