//! Loads the bridge into clang, and into the linker that clang runs.

use super::arguments::Arguments;
use super::launch::{self, Compiler, Launch, Variant};
use super::{Args, become_command, check, preload};
use crate::runner::Runner;
use crate::{Error, Result, output, terminal};
use mirpipe_bridge::{Exit, LLVM_VERSION, Process, Toolchain};
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The pipeline's llc arguments that start with this also go to clang. The others choose the
/// code, which here is for clang's own arguments to do.
const DEBUG_OPTION: &str = "-experimental-debug-";

const SAVE_TEMPS: [&str; 2] = ["-save-temps", "--save-temps"];

pub fn run(args: &Args, plugins: &[PathBuf]) -> Result<u8> {
    let (program, given) = args.command.split_first().ok_or(Error::new("name a compiler"))?;
    let arguments = Arguments::read(given);
    let mut alone = Command::new(program);
    alone.args(given);
    if !arguments.may_gain() {
        return Err(become_command(alone));
    }
    let bridge = match (bridge_for(program, &arguments), arguments.subject()) {
        (Ok(bridge), _) => bridge,
        (Err(why), Some(subject)) => return args.options.pass_through(alone, subject, &why),
        (Err(_), None) => return Err(become_command(alone)),
    };
    let (runner, fingerprint) = args.options.runner(plugins)?;
    let stdin = arguments.reads_stdin().then(read_stdin).transpose()?;
    let llvm_options = llvm_options(&runner);
    let clang = Clang { program, given, arguments, stdin, bridge, fingerprint, llvm_options };

    // An object that is assembled from text has no addresses in flight, so the command itself
    // leaves the temporary files, and a second one without the flag replaces its output.
    let mut messages = None;
    if given.iter().any(|each| saves_temps(each)) {
        let links = clang.arguments.links();
        let mut exit = Process::start(clang.without_linker()?)?.wait()?;
        if !exit.status.success() {
            if links {
                exit = Process::start(clang.alone()?)?.wait()?;
            }
            return launch::show(&exit);
        }
        messages = (!links).then_some(exit.messages);
    }
    let launch = Launch { options: &args.options, runner: &runner, compiler: &clang, messages };
    match args.check_code {
        true => check::run(&launch, clang.arguments.may_link_bitcode()),
        false => launch.finish(launch.build(&|_, _| true)?),
    }
}

/// The command that the launcher would run for a compile that reads no standard input.
pub(super) fn with_bridge(program: &OsStr, given: &[String], runner: &Runner) -> Result<Command> {
    let given = &given.iter().map(Into::into).collect::<Vec<_>>();
    let arguments = Arguments::read(given);
    let bridge = bridge_for(program, &arguments).map_err(Error::new)?;
    let (fingerprint, llvm_options) = (String::new(), llvm_options(runner));
    let clang = Clang { program, given, arguments, stdin: None, bridge, fingerprint, llvm_options };
    clang.loaded(Variant::default())
}

fn llvm_options(runner: &Runner) -> Vec<String> {
    runner.pipeline.llc_args.iter().filter(|it| it.starts_with(DEBUG_OPTION)).cloned().collect()
}

/// The bridge, or why it cannot be used.
fn bridge_for(program: &OsStr, arguments: &Arguments) -> Result<PathBuf, String> {
    let Some(toolchain) = Toolchain::of_clang(program) else {
        // A wrapper such as ccache may have clang's name.
        let found = Toolchain::resolve(program).filter(|found| found.program() != program);
        let real = found.map(|found| format!(", but {}", found.program().display()));
        let real = real.unwrap_or_default();
        return Err(format!("{} is not clang {LLVM_VERSION}{real}", program.display()));
    };
    match arguments.obstacle() {
        Some(why) => Err(why.into()),
        None => toolchain.bridge().map_err(|error| error.to_string()),
    }
}

struct Clang<'a> {
    program: &'a OsStr,
    given: &'a [OsString],
    arguments: Arguments,
    /// Standard input, if it is a source.
    stdin: Option<Vec<u8>>,
    bridge: PathBuf,
    fingerprint: String,
    llvm_options: Vec<String>,
}

impl Compiler for Clang<'_> {
    fn subject(&self) -> &str {
        self.arguments.subject().unwrap_or("the output")
    }

    fn bridge(&self) -> &Path {
        &self.bridge
    }

    fn alone(&self) -> Result<Command> {
        let mut command = self.command()?;
        command.args(self.given);
        Ok(command)
    }

    fn loaded(&self, variant: Variant) -> Result<Command> {
        let mut command = self.command()?;
        let ours = self.own_flags(variant);
        command.arg("--start-no-unused-arguments").args(&ours).arg("--end-no-unused-arguments");
        // The bridge takes these out of a command line that clang records in the object.
        let recorded =
            |flag: &String| format!(" {}", flag.replace('\\', r"\\").replace(' ', r"\ "));
        command.env("MIRPIPE_ARGUMENTS", ours.iter().map(recorded).collect::<String>());

        let (flags, inputs) = self.flags_and_inputs();
        command.args(flags.iter().filter(|each| !saves_temps(each))).args(variant.flags);
        if flags.iter().any(|each| saves_temps(each)) && !self.arguments.asks_for_lto() {
            command.env("MIRPIPE_SAVES_TEMPS", "1");
        }
        if variant.is_reference && self.arguments.last(&["-fproc-stat-report="]).is_some() {
            command.arg("-fproc-stat-report=/dev/null");
        }
        if self.arguments.may_link_bitcode() {
            preload(&mut command, &self.bridge);
        }
        command.args(self.cache_flags(variant.may_cache)).args(inputs);
        Ok(command)
    }

    /// Only `-MJ` is left to do, whose entries may go to a file or to either stream.
    fn unrecord(&self, exit: Option<&mut Exit>) -> Result<()> {
        let Some(path) = self.arguments.value("-MJ").map(Path::new) else { return Ok(()) };
        if let Some(exit) = exit {
            exit.output = self.without_own_flags(&exit.output);
            exit.messages = self.without_own_flags(&exit.messages);
        }
        if output::is_standard_stream(path) || !path.is_file() {
            return Ok(());
        }
        let written = std::fs::read(path).map_err(|error| Error::io("read", path, error))?;
        let entries = self.without_own_flags(&written);
        if entries == written { Ok(()) } else { output::write(path, entries) }
    }
}

impl Clang<'_> {
    /// The arguments before `--`, and the rest.
    fn flags_and_inputs(&self) -> (&[OsString], &[OsString]) {
        let end = self.given.iter().position(|each| each == "--");
        self.given.split_at(end.unwrap_or(self.given.len()))
    }

    /// The command as the user gave it, but with a linker that does nothing.
    fn without_linker(&self) -> Result<Command> {
        let (flags, inputs) = self.flags_and_inputs();
        let mut command = self.command()?;
        command.args(flags).args(self.arguments.links().then_some("--ld-path=true")).args(inputs);
        Ok(command)
    }

    /// LLVM's cache key knows nothing of the bridge, so each pipeline gets a cache of its own.
    fn cache_flags(&self, may_cache: bool) -> Vec<String> {
        let cache = self.arguments.thinlto_cache().filter(|_| self.arguments.may_link_bitcode());
        let Some((option, folder)) = cache else { return Vec::new() };
        let own = may_cache.then(|| Path::new(folder).join(&self.fingerprint));
        vec!["-Xlinker".into(), format!("{option}{}", own.unwrap_or_default().display())]
    }

    fn own_flags(&self, variant: Variant) -> Vec<String> {
        let mut flags = vec![format!("-fpass-plugin={}", self.bridge.display())];
        // Messages are held back until it is known that the compile need not be repeated.
        flags.extend(terminal::stderr_has_color().then(|| "-fcolor-diagnostics".into()));
        let links_with_lto = self.arguments.may_link_bitcode() && self.arguments.asks_for_lto();
        for option in self.llvm_options.iter().filter(|_| !variant.is_reference) {
            flags.extend(["-mllvm".into(), option.clone()]);
            flags.extend(links_with_lto.then(|| format!("-Wl,-plugin-opt={option}")));
        }
        flags
    }

    /// `written` may hold an object beside the entries of a compilation database.
    fn without_own_flags(&self, written: &[u8]) -> Vec<u8> {
        let runs =
            [self.own_flags(Variant::default()), self.cache_flags(true), self.cache_flags(false)];
        let quoted = |flag: &String| format!(", {}", serde_json::json!(flag));
        let runs = runs.map(|flags| flags.iter().map(quoted).collect::<String>());
        let mut kept = Vec::with_capacity(written.len());
        for chunk in written.utf8_chunks() {
            let text = runs.iter().fold(chunk.valid().to_owned(), |it, run| it.replace(run, ""));
            kept.extend(text.bytes().chain(chunk.invalid().iter().copied()));
        }
        kept
    }

    fn command(&self) -> Result<Command> {
        let mut command = Command::new(self.program);
        if let Some(bytes) = &self.stdin {
            command.stdin(Process::input(bytes)?);
        }
        Ok(command)
    }
}

fn saves_temps(argument: &OsStr) -> bool {
    SAVE_TEMPS.iter().any(|flag| argument.as_encoded_bytes().starts_with(flag.as_bytes()))
}

fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| Error::io("read", "standard input".as_ref(), error))
}
