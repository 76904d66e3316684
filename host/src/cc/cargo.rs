//! `mirpipe cargo`: runs Cargo with this program as its `RUSTC_WRAPPER`, which in turn runs each
//! rustc with the bridge loaded.

use super::launch::{self, Compiler, Launch, Variant};
use super::{Options, become_command, preload};
use crate::{Error, Result, logging, output};
use mirpipe_bridge::{LLVM_VERSION, Process, Toolchain};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Holds a [`Setup`] for the wrapper.
const VARIABLE: &str = "MIRPIPE_CARGO";

/// Holds the pipeline's fingerprint. Each crate that mirpipe compiles depends on it.
const FINGERPRINT: &str = "MIRPIPE_FINGERPRINT";

/// The command line of `mirpipe cargo`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Cargo's arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

/// What `mirpipe cargo` was given.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Setup {
    options: Options,
    plugins: Vec<PathBuf>,
    /// Where it ran, which its paths are relative to.
    folder: PathBuf,
}

/// Becomes Cargo, or returns the status with which `--strict` refuses to.
pub fn run(args: Args, plugins: &[PathBuf]) -> Result<u8> {
    let Args { options, arguments } = args;
    let (_, fingerprint) = options.runner(plugins)?;
    let mut cargo = Command::new("cargo");
    cargo.args(&arguments);
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(arguments.first().filter(|it| it.as_encoded_bytes().starts_with(b"+")));
    if let Err(error) = bridge_for(rustc) {
        return options.pass_through(cargo, "this build", &error.to_string());
    }
    let folder = env::current_dir().map_err(Error::new)?;
    let setup = Setup { options, plugins: plugins.into(), folder };
    cargo.env(FINGERPRINT, fingerprint);
    cargo.env(VARIABLE, serde_json::to_string(&setup).map_err(Error::new)?);
    cargo.env("RUSTC_WRAPPER", env::current_exe().map_err(Error::new)?);
    Err(become_command(cargo))
}

/// The sysroot of `rustc`, and the bridge for the copy of LLVM there.
fn bridge_for(mut rustc: Command) -> Result<(PathBuf, PathBuf)> {
    rustc.args(["--print", "sysroot"]);
    let sysroot = Process::start(rustc)?.wait()?.output;
    let sysroot = PathBuf::from(String::from_utf8_lossy(&sysroot).trim_end());
    let folder = sysroot.join("lib");
    let prefix = format!("libLLVM.so.{LLVM_VERSION}.");
    let mut files = folder.read_dir().into_iter().flatten().flatten();
    let library = files.find(|file| file.file_name().to_string_lossy().starts_with(&prefix));
    let library = library.ok_or_else(|| {
        Error::new(format!("rustc has no LLVM {LLVM_VERSION} in {}", folder.display()))
    })?;
    Ok((sysroot, Toolchain::find()?.with_library(library.path()).bridge()?))
}

impl Setup {
    /// That of the `mirpipe cargo` from which this process descends.
    pub fn inherited() -> Option<Self> {
        serde_json::from_str(&env::var(VARIABLE).ok()?).ok()
    }

    /// Runs one of Cargo's rustc commands, and returns its exit status.
    pub fn wrap(&self, program: &OsStr, given: &[OsString]) -> Result<u8> {
        let mut alone = Command::new(program);
        alone.args(given);
        if given.last().is_some_and(|flag| flag == "-vV") {
            return report_version(alone);
        } else if !may_gain(given) {
            return Err(become_command(alone));
        }
        logging::start(0, true)?;
        let subject = value(given, "--crate-name").unwrap_or("the crate");
        let folder = env::current_dir().map_err(Error::new)?;
        let mut query = Command::new(program);
        query.current_dir(&folder);
        alone.current_dir(&folder);
        env::set_current_dir(&self.folder).map_err(|it| Error::io("enter", &self.folder, it))?;
        let (sysroot, bridge) = match bridge_for(query) {
            Ok(found) => found,
            Err(error) => return self.options.pass_through(alone, subject, &error.to_string()),
        };
        let (runner, fingerprint) = self.options.runner(&self.plugins)?;
        let rustc = Rustc { program, given, subject, folder, sysroot, bridge, fingerprint };
        let launch =
            Launch { options: &self.options, runner: &runner, compiler: &rustc, messages: None };
        let status = launch.finish(launch.build(&|_, _| true)?)?;
        rustc.depend_on_pipeline().map(|()| status)
    }
}

/// Keeps Cargo from using what it built without mirpipe, and the other way round.
///
/// Cargo builds everything again when the text of rustc's version changes. It also mixes that
/// text's lines into symbol names, and so into the code. So only the last line's end may differ.
fn report_version(rustc: Command) -> Result<u8> {
    let mut exit = Process::start(rustc)?.wait()?;
    exit.output.pop_if(|last| *last == b'\n');
    launch::show(&exit)
}

/// The argument after `flag`.
fn value<'a>(given: &'a [OsString], flag: &str) -> Option<&'a str> {
    given.iter().skip_while(|each| *each != flag).nth(1)?.to_str()
}

/// The value of an option that Cargo passes as `-C NAME=VALUE`.
fn codegen_option<'a>(given: &'a [OsString], name: &str) -> Option<&'a str> {
    given.iter().rev().find_map(|each| each.to_str()?.strip_prefix(name)?.strip_prefix('='))
}

/// Whether the flags ask for optimised code with variables, from a source that is a file.
fn may_gain(given: &[OsString]) -> bool {
    let words: Vec<_> = given.iter().filter_map(|each| each.to_str()).collect();
    let has = |flag, option| words.iter().any(|word| *word == flag || word.contains(option));
    let has_variables = has("-g", "debuginfo=2") || has("-g", "debuginfo=full");
    let hides_flags = words.iter().any(|word| word.starts_with('@'));
    !words.contains(&"-") && (hides_flags || (has_variables && has("-O", "opt-level=")))
}

struct Rustc<'a> {
    program: &'a OsStr,
    given: &'a [OsString],
    subject: &'a str,
    folder: PathBuf,
    sysroot: PathBuf,
    bridge: PathBuf,
    fingerprint: String,
}

impl Rustc<'_> {
    /// Adds to the crate's dependency file what rustc would if the source read the variable.
    fn depend_on_pipeline(&self) -> Result<()> {
        let suffix = codegen_option(self.given, "extra-filename").unwrap_or_default();
        let folder = self.folder.join(value(self.given, "--out-dir").unwrap_or_default());
        let path = folder.join(format!("{}{suffix}.d", self.subject));
        let Ok(mut text) = std::fs::read(&path) else { return Ok(()) };
        text.extend(format!("# env-dep:{FINGERPRINT}={}\n", self.fingerprint).bytes());
        output::write(&path, text)
    }
}

impl Compiler for Rustc<'_> {
    fn subject(&self) -> &str {
        self.subject
    }

    fn bridge(&self) -> &Path {
        &self.bridge
    }

    fn alone(&self) -> Result<Command> {
        let mut command = Command::new(self.program);
        command.args(self.given).current_dir(&self.folder);
        Ok(command)
    }

    fn loaded(&self, variant: Variant) -> Result<Command> {
        let mut command = self.alone()?;
        preload(&mut command, &self.bridge);
        // The program may be a proxy, so the bridge itself ends the preloading in the real rustc.
        command.env("MIRPIPE_RUSTC_FOLDER", self.sysroot.join("bin"));
        // The incremental cache holds objects, so each pipeline gets one of its own.
        if let Some(cache) = codegen_option(self.given, "incremental") {
            let mut own = self.folder.join(cache).join(&self.fingerprint);
            if !variant.may_cache {
                // Without any cache rustc would divide the crate otherwise.
                own.push(self.subject);
                let _ = std::fs::remove_dir_all(&own);
            }
            command.arg(OsString::from_iter(["-Cincremental=".as_ref(), own.as_os_str()]));
        }
        Ok(command)
    }
}
