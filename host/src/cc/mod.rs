//! `mirpipe cc`: a compiler launcher.
//!
//! It does not interpret clang's command line. It asks the driver for its jobs with `-###`, and
//! runs them itself, with the bridge loaded into each compile that can gain. Whenever it has
//! nothing to add, or anything goes wrong, the compiler runs as if the launcher were not there.

mod build;
mod job;
mod plan;

use crate::pipeline::Spec;
use crate::runner::{Runner, Settings};
use crate::{Error, Result, terminal};
use build::Build;
use job::{Job, Prospect};
use mirpipe_bridge::{LLVM_VERSION, Process, Toolchain};
use plan::Plan;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Threads for the final stage. A parallel build already has a process for each core.
const THREADS: usize = 2;

/// The launcher's command line.
#[derive(clap::Args)]
pub struct Args {
    /// A pipeline's file, or a name from `mirpipe pipelines`
    #[arg(long, value_name = "PIPELINE", default_value = "o2-debug", env = "MIRPIPE_PIPELINE")]
    pipeline: PathBuf,
    /// Do not say why a compile keeps LLVM's own debug info
    #[arg(short, long)]
    quiet: bool,
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER")]
    command: Vec<OsString>,
}

/// Runs the compiler's command, and returns whether the sources were free of errors. If mirpipe
/// has no part in it, this process becomes the compiler.
pub fn run(args: &Args, plugins: &[PathBuf]) -> Result<bool> {
    let Some((compiler, arguments)) = args.command.split_first() else {
        return Err(Error::new("name a compiler"));
    };
    let launcher = Launcher { args, compiler, arguments };
    let mut command = launcher.command();
    if let Some((toolchain, plan)) = launcher.plan() {
        let runner = launcher.runner(plugins)?;
        let stdin = plan.jobs.iter().any(Job::reads_stdin).then(read_stdin).transpose()?;
        let notice = |source: &OsStr, why: &str| launcher.notice(source, why);
        let build = Build { toolchain, runner, stdin: stdin.as_deref(), notice: &notice };
        if let Some(succeeded) = build.run(plan)? {
            return Ok(succeeded);
        }
        if let Some(bytes) = stdin {
            command.stdin(Process::input(&bytes)?);
        }
    }
    Err(Error::io("run", compiler.as_ref(), command.exec()))
}

struct Launcher<'a> {
    args: &'a Args,
    compiler: &'a OsStr,
    arguments: &'a [OsString],
}

impl Launcher<'_> {
    fn command(&self) -> Command {
        let mut command = Command::new(self.compiler);
        command.args(self.arguments);
        command
    }

    fn has(&self, prefixes: &[&str]) -> bool {
        let starts = |each: &OsString, prefix: &str| job::starts_with(each, prefix);
        self.arguments.iter().any(|each| prefixes.iter().any(|prefix| starts(each, prefix)))
    }

    /// The driver's jobs, if any of them can gain.
    fn plan(&self) -> Option<(Toolchain, Plan)> {
        let may_ask_for_debug_info = self.has(&["-g", "@", "--debug", "--config", "-Xclang"]);
        if !may_ask_for_debug_info || self.has(&["-###"]) {
            return None;
        }
        let Some(toolchain) = Toolchain::of_clang(self.compiler) else {
            self.explain(&self.other_compiler());
            return None;
        };
        // Asking for the jobs would drain a pipe.
        if self.arguments.iter().any(|each| is_special_response_file(each)) {
            self.explain("a response file is not a regular file");
            return None;
        }
        let mut plan = Plan::of(self.compiler, self.arguments)?;
        if terminal::stderr_has_color()
            && !self.has(&["-fno-color-d", "-fno-diagnostics-color", "-fdiagnostics-color"])
        {
            plan.jobs.iter_mut().for_each(Job::add_color);
        }
        self.any_gains(&plan.jobs).then_some((toolchain, plan))
    }

    /// Whether any of `jobs` can gain. Each that is kept from it gets a notice.
    fn any_gains(&self, jobs: &[Job]) -> bool {
        // The driver writes these itself, and not when it only lists its jobs.
        let database = self.has(&["-MJ", "-gen-cdb-fragment-path"]);
        let mut gains = false;
        for job in jobs {
            match job.prospect() {
                Prospect::Gain if database => {
                    self.notice(job.source(), "clang itself must write the compilation database");
                }
                Prospect::Gain => gains = true,
                Prospect::Obstacle(why) => self.notice(job.source(), why),
                Prospect::Nothing => {}
            }
        }
        gains
    }

    /// Names the program that really runs, since a wrapper such as ccache may have clang's name.
    fn other_compiler(&self) -> String {
        let why = format!("{} is not clang {LLVM_VERSION}", self.compiler.display());
        match Toolchain::resolve(self.compiler) {
            Some(found) if found.program() != self.compiler => {
                format!("{why}, but {}", found.program().display())
            }
            _ => why,
        }
    }

    /// A notice for when the jobs are unknown, if the arguments show that a gain is expected.
    fn explain(&self, why: &str) {
        let level = self.arguments.iter().rfind(|each| job::starts_with(each, "-O"));
        let optimises = level.is_some_and(|level| level != "-O0");
        let is_source = |each: &&OsString| {
            let extension = Path::new(each).extension().unwrap_or_default();
            ["c", "cc", "cpp", "cxx", "i", "ii"].iter().any(|known| extension == *known)
        };
        let stops_early = self.arguments.iter().any(|each| each == "-E" || each == "-S");
        if let Some(source) = self.arguments.iter().find(is_source)
            && optimises
            && self.has(&["-g"])
            && !stops_early
        {
            self.notice(source, why);
        }
    }

    fn runner(&self, plugins: &[PathBuf]) -> Result<Runner> {
        let threads = std::thread::available_parallelism().map_or(1, |n| n.get().min(THREADS));
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().map_err(Error::new)?;
        let spec = Spec::load(&self.args.pipeline)?;
        let registry = spec.registry(plugins)?;
        let pipeline = spec.check(&registry)?;
        pipeline.check_for_object(&registry)?;
        Runner::new(registry, pipeline, Settings::default())
    }

    fn notice(&self, source: &OsStr, why: &str) {
        // Autoconf takes any message during a probe for a refusal of the flag that it tries.
        let is_probe = Path::new(source).file_stem().is_some_and(|stem| stem == "conftest");
        if !self.args.quiet && !is_probe {
            let why = why.lines().next().unwrap_or_default();
            let source = source.display();
            terminal::note(&format!("mirpipe: {source} keeps the compiler's debug info: {why}\n"));
        }
    }
}

/// To clang, `@` and a name that no file has is an ordinary argument.
fn is_special_response_file(argument: &OsStr) -> bool {
    let name = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
    name.is_some_and(|name| std::fs::metadata(name).is_ok_and(|about| !about.is_file()))
}

fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| Error::io("read", "standard input".as_ref(), error))
}
