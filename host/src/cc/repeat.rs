//! Repeats a compile of a build for the passes' reports, and changes none of the build's files.

use super::arguments::Arguments;
use super::clang;
use super::database::Entry;
use crate::live::module::{self, Stop};
use crate::runner::Runner;
use crate::{Error, Result};
use mirpipe_bridge::{LLVM_VERSION, Session, Toolchain};
use mirpipe_report::FunctionReport;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Flags that only say what to write, and where. Each takes a value, in the same word or the next.
const OUTPUTS: [&str; 12] = [
    "-o",
    "--output",
    "-MF",
    "-MJ",
    "-MT",
    "-MQ",
    "-dumpdir",
    "-dependency-file",
    "-dependency-dot",
    "-serialize-diagnostics",
    "--serialize-diagnostics",
    "-gen-cdb-fragment-path",
];

/// The starts of other flags that write files. Any left write beside the object.
const WRITERS: [&str; 16] = [
    "-MD",
    "-MMD",
    "-MP",
    "-Wp,-M",
    "--write-",
    "-save-temps",
    "--save-temps",
    "-save-stats",
    "--save-stats",
    "-ftime-trace",
    "-fproc-stat-report",
    "-foptimization-record-file",
    "-fmodule-output",
    "-fthin-link-bitcode",
    "-fdiagnostics-add-output",
    "-gsplit-dwarf",
];

/// A clang command of a build.
pub struct Compile {
    directory: PathBuf,
    compiler: PathBuf,
    arguments: Vec<String>,
    /// The pipeline that the build gave to `mirpipe cc`.
    pub pipeline: Option<PathBuf>,
}

/// What came of a compile.
pub struct Repeated {
    /// The object as LLVM made it.
    pub object: Vec<u8>,
    pub functions: Vec<FunctionReport>,
}

impl Compile {
    /// The command of `entry`, without the launchers before its compiler.
    pub fn of(entry: &Entry) -> Result<Self> {
        let (words, directory) = (entry.words()?, entry.directory.clone());
        let program =
            |word: &String| if word.contains('/') { directory.join(word) } else { word.into() };
        let first = words.iter().position(|it| Toolchain::of_clang(program(it).as_ref()).is_some());
        let first = first.ok_or_else(|| {
            let name = words.first().map_or("", String::as_str);
            Error::new(format!("`{name}` does not run clang {LLVM_VERSION}"))
        })?;
        let mut launcher = words[..first].iter().flat_map(|word| word.splitn(2, '='));
        let pipeline = launcher.find(|&word| word == "--pipeline").and(launcher.next());
        let pipeline = pipeline.map(|name| {
            Some(directory.join(name)).filter(|it| it.is_file()).unwrap_or(name.into())
        });

        let rooted = |word: &String| match word.strip_prefix('@') {
            Some(file) => OsString::from_iter(["@".as_ref(), directory.join(file).as_os_str()]),
            None => word.into(),
        };
        let arguments = Arguments::read(&words[first + 1..].iter().map(rooted).collect::<Vec<_>>());
        if arguments.asks_for_lto() {
            return Err(Error::new("with -flto it is the linker that generates the code"));
        }
        let arguments = without_outputs(arguments.words());
        Ok(Self { compiler: program(&words[first]), directory, arguments, pipeline })
    }

    /// Compiles into a temporary folder, and stops the compiler once it has the object.
    pub fn repeat(&self, runner: &Runner) -> Result<Repeated> {
        let scratch = tempfile::tempdir().map_err(Error::new)?;
        let inside =
            |flag: &str, name: &str| format!("{flag}{}", scratch.path().join(name).display());
        let mut own =
            vec!["-c".into(), "-Qunused-arguments".into(), "-fno-crash-diagnostics".into()];
        own.extend([inside("-o", "repeated.o"), inside("-fmodules-cache-path=", "modules")]);
        let mut arguments = self.arguments.clone();
        let end = arguments.iter().position(|it| it == "--").unwrap_or(arguments.len());
        arguments.splice(end..end, own);

        let mut command = clang::with_bridge(self.compiler.as_ref(), &arguments, runner)?;
        command.current_dir(&self.directory);
        let (exit, mut served) =
            mirpipe_bridge::run(command, &module::request(runner), |it| serve(it, runner))?;
        match served.pop() {
            Some(Ok(repeated)) => Ok(repeated),
            Some(Err(Stop::Failed(error))) => Err(error),
            Some(Err(Stop::Obstacle(why))) => Err(Error::new(why)),
            _ => {
                let messages = String::from_utf8_lossy(&exit.messages);
                let compiler = Path::new(&self.compiler).display();
                Err(Error::new(format!("{compiler} made no object\n{}", messages.trim())))
            }
        }
    }
}

fn serve(mut session: Session, runner: &Runner) -> Result<Repeated, Stop> {
    let target = module::target(runner, &session.greeting.triple).map_err(Stop::Failed)?;
    let (served, object) =
        module::serve(&mut session, runner, None, target)?.ok_or(Stop::Closed)?;
    let functions = served.split().1.report(runner, None).into_iter().map(|it| it.report).collect();
    Ok(Repeated { object: object.elf.to_vec(), functions })
}

fn without_outputs(words: &[String]) -> Vec<String> {
    let (mut kept, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let is_passed_on =
            ["-Xclang", "-Xpreprocessor", "-Xassembler", "-Xlinker", "-mllvm"].contains(&&**word);
        let passed = is_passed_on.then(|| words.next()).flatten();
        let flag = passed.unwrap_or(word);
        let is_joined =
            |start: &&str| passed.is_none() && flag.starts_with(start) && !flag.starts_with("-obj");
        if OUTPUTS.contains(&&**flag) {
            words.nth(usize::from(is_passed_on));
        } else if !OUTPUTS.iter().any(is_joined) && !WRITERS.iter().any(|it| flag.starts_with(it)) {
            kept.extend([word].into_iter().chain(passed).cloned());
        }
    }
    kept
}

#[test]
fn only_the_flags_that_write_files_are_dropped() {
    let line = "-O2 -MD -MF a.d -MTa -oa.o -o b.o -Wp,-MMD,c.d -Xclang -dependency-file -Xclang d.d \
                -mllvm -outline -Xclang -fno-pch-timestamp -save-temps=obj --output=e.o -c a.c";
    let words: Vec<_> = line.split(' ').map(String::from).collect();
    let kept = "-O2 -mllvm -outline -Xclang -fno-pch-timestamp -c a.c";
    assert_eq!(without_outputs(&words).join(" "), kept);
}
