//! Loads the bridge into clang, and into the linker that clang runs.

use super::arguments::Arguments;
use super::launch::{self, Compiler, Launch, Variant};
use super::{Args, become_command, check, preload};
use crate::{Error, Result, output, terminal};
use mirpipe_bridge::{LLVM_VERSION, Process, Toolchain};
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The pipeline's llc arguments that start with this also go to clang. The others choose the
/// code, which here is for clang's own arguments to do.
const DEBUG_OPTION: &str = "-experimental-debug-";

/// The flags between which the launcher's own stand. `cpp/plugin.cpp` knows them too.
const OURS: [&str; 2] = ["--start-no-unused-arguments", "--end-no-unused-arguments"];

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
    let llvm_options = runner.pipeline.llc_args.iter().filter(|it| it.starts_with(DEBUG_OPTION));
    let llvm_options = llvm_options.cloned().collect();
    let clang = Clang { program, given, arguments, stdin, bridge, fingerprint, llvm_options };

    // An object that is assembled from text has no addresses in flight, so the command itself
    // leaves the temporary files, and a second one without the flag replaces its output.
    if given.iter().any(|each| saves_temps(each)) {
        let exit = Process::start(clang.alone()?)?.wait()?;
        if !exit.status.success() {
            return launch::show(&exit);
        }
    }
    let launch = Launch { options: &args.options, runner: &runner, compiler: &clang };
    let status = match args.check_code {
        true => check::run(&launch, clang.arguments.may_link_bitcode())?,
        false => launch.finish(launch.build(&|_, _| true)?)?,
    };
    clang.arguments.value("-MJ").map_or(Ok(()), |database| unrecord(database.as_ref()))?;
    Ok(status)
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
        command.arg(OURS[0]).arg(joined("-fpass-plugin=", &self.bridge));
        // Messages are held back until it is known that the compile need not be repeated.
        command.args(terminal::stderr_has_color().then_some("-fcolor-diagnostics"));
        let links_with_lto = self.arguments.may_link_bitcode() && self.arguments.asks_for_lto();
        for option in self.llvm_options.iter().filter(|_| !variant.is_reference) {
            command.args(["-mllvm", option]);
            command.args(links_with_lto.then(|| format!("-Wl,-plugin-opt={option}")));
        }
        command.arg(OURS[1]);

        let end = self.given.iter().position(|each| each == "--").unwrap_or(self.given.len());
        let (flags, inputs) = self.given.split_at(end);
        command.args(flags.iter().filter(|each| !saves_temps(each))).args(variant.flags);
        if variant.is_reference && self.arguments.last(&["-fproc-stat-report="]).is_some() {
            command.arg("-fproc-stat-report=/dev/null");
        }
        if self.arguments.may_link_bitcode() {
            preload(&mut command, &self.bridge);
            // LLVM's cache key knows nothing of the bridge, so each pipeline gets a cache of its own.
            if let Some((option, folder)) = self.arguments.thinlto_cache() {
                let own = variant.may_cache.then(|| Path::new(folder).join(&self.fingerprint));
                command.arg("-Xlinker").arg(joined(option, &own.unwrap_or_default()));
            }
        }
        command.args(inputs);
        Ok(command)
    }
}

impl Clang<'_> {
    fn command(&self) -> Result<Command> {
        let mut command = Command::new(self.program);
        if let Some(bytes) = &self.stdin {
            command.stdin(Process::input(bytes)?);
        }
        Ok(command)
    }
}

fn joined(option: &str, path: &Path) -> OsString {
    OsString::from_iter([option.as_ref(), path.as_os_str()])
}

fn saves_temps(argument: &OsStr) -> bool {
    SAVE_TEMPS.iter().any(|flag| argument.as_encoded_bytes().starts_with(flag.as_bytes()))
}

/// Takes the launcher's arguments out of the entries that `-MJ` wrote.
fn unrecord(database: &Path) -> Result<()> {
    let text = database.is_file().then(|| std::fs::read_to_string(database).ok());
    let Some(text) = text.flatten() else { return Ok(()) };
    let (first, last) =
        (format!(r#", "{}", "-fpass-plugin="#, OURS[0]), format!(r#""{}""#, OURS[1]));
    let mut parts = text.split(&first);
    let start = parts.next();
    let rest = parts.map(|part| part.split_once(&last).map_or(part, |(_, after)| after));
    output::write(database, start.into_iter().chain(rest).collect::<String>())
}

fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| Error::io("read", "standard input".as_ref(), error))
}
