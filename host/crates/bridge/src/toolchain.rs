//! Finds LLVM, and builds the bridge for it.

use crate::{Error, Process, Request, Result, Session, cache};
use rustc_hash::FxHasher;
use std::ffi::OsStr;
use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The major version of LLVM that the bridge is written for.
pub const LLVM_VERSION: u32 = 22;

macro_rules! sources {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../cpp/", $name)))),*] };
}

/// The bridge's files, each header before those that include it.
const SOURCES: &[(&str, &str)] = sources![
    "wire.h",
    "tables.h",
    "outlined.h",
    "bridge.h",
    "source.h",
    "session.h",
    "wire.cpp",
    "session.cpp",
    "courier.cpp",
    "plugin.cpp",
    "linker.cpp",
    "tables.cpp",
    "code.cpp",
    "function.cpp",
    "records.cpp",
    "bitcode.cpp",
    "captures.cpp",
    "shadows.h",
    "culprits.cpp",
    "dropped.cpp",
    "speculated.cpp",
    "twins.cpp",
    "combined.cpp",
    "bypassed.cpp",
    "sunk.cpp",
    "unrolled.cpp",
    "coroutines.cpp",
    "stages.cpp",
    "source.cpp",
    "allocation.cpp",
    "edits.cpp",
    "parked.h",
    "parked.cpp",
    "alignment.cpp",
    "agreement.cpp",
    "paths.cpp",
    "hiding.cpp",
    "hoisted.cpp",
    "markers.cpp",
    "layout.cpp",
    "outlined.cpp",
    "hooks.cpp"
];

const TARGET_TABLES: &str = include_str!("../cpp/target-tables.cpp");

/// One installation of LLVM. Finding it starts no process.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// The program that loads the bridge, with links resolved. LLVM's other tools are beside it.
    program: PathBuf,
    /// The copy of LLVM that the bridge is linked to, if it is not the installation's.
    foreign_library: Option<PathBuf>,
}

impl Toolchain {
    /// The installation of `$MIRPIPE_LLC`, or else of `llc-22` or `llc` on the path.
    pub fn find() -> Result<Self> {
        let versioned = format!("llc-{LLVM_VERSION}");
        let (name, found) = match env::var_os("MIRPIPE_LLC") {
            Some(chosen) => (chosen.display().to_string(), Self::resolve(&chosen)),
            None => {
                let plain = || Self::resolve("llc".as_ref()).filter(Self::has_library);
                (versioned.clone(), Self::resolve(versioned.as_ref()).or_else(plain))
            }
        };
        let packages = format!("llvm-{LLVM_VERSION} and llvm-{LLVM_VERSION}-dev");
        found.ok_or(Error::Missing { what: format!("LLVM {LLVM_VERSION}'s {name}"), packages })
    }

    /// The installation of `compiler`, if that is the clang of [`LLVM_VERSION`].
    pub fn of_clang(compiler: &OsStr) -> Option<Self> {
        let toolchain = Self::resolve(compiler)?;
        let named = toolchain.program.file_name()?.to_str()?.starts_with("clang");
        let headers = toolchain.beside(&format!("../lib/clang/{LLVM_VERSION}"));
        (named && headers.is_dir()).then_some(toolchain)
    }

    /// The same headers and tools, for a program that has its own `library` of this version.
    pub fn with_library(self, library: PathBuf) -> Self {
        Self { foreign_library: Some(library), ..self }
    }

    /// The llc or clang that it was found by.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Where the bridge is, or will be once it is built.
    pub fn bridge_path(&self) -> Result<PathBuf> {
        Ok(self.cached("bridge", SOURCES)?.with_extension("so"))
    }

    /// The tables of the target `triple`, without the opcodes that start with `omitted`.
    pub fn target_tables(&self, triple: &str, omitted: &str) -> Result<String> {
        let program = self.cached("target-tables", TARGET_TABLES)?;
        cache::ensure(&program, |scratch, output| self.build(TARGET_TABLES, &[], scratch, output))?;
        let mut command = Command::new(program);
        command.args([triple, omitted]);
        let exit = Process::start(command)?.wait()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if !exit.status.success() {
            return Err(Error::Tables(text(&exit.messages).trim().into()));
        }
        Ok(text(&exit.output))
    }

    /// The place in the cache of what is built from `sources`.
    fn cached(&self, name: &str, sources: impl Hash) -> Result<PathBuf> {
        // An upgrade of LLVM changes its library, and with it the name.
        let library = fs::canonicalize(self.library()).unwrap_or_else(|_| self.program.clone());
        let about = fs::metadata(&library).ok();
        let mut hasher = FxHasher::default();
        (sources, &library, about.map(|about| (about.len(), about.mtime()))).hash(&mut hasher);
        Ok(cache::folder()?.join(format!("{name}-{LLVM_VERSION}-{:016x}", hasher.finish())))
    }

    /// The bridge, which the first call builds.
    pub fn bridge(&self) -> Result<PathBuf> {
        let path = self.bridge_path()?;
        let build = |scratch: &Path, output: &Path| {
            tracing::info!("building the bridge for LLVM {LLVM_VERSION}; this happens once");
            // clang closes its plugins as it exits, while the bridge's own thread may still run.
            let options = ["-O2", "-fPIC", "-shared", "-fvisibility=hidden", "-Wl,-z,nodelete"];
            // A linker of another LLVM, whose settings differ, must not call `linker.cpp`.
            let script = scratch.join("versions");
            fs::write(&script, format!("LLVM_{LLVM_VERSION}.1 {{ global: _ZN4llvm3lto3LTOC*; }};"))
                .map_err(Error::io("write the bridge's source"))?;
            let versions = format!("--version-script={}", script.display());
            let options = [&options[..], &["-Xlinker", &versions]].concat();
            self.build(&amalgamation(), &options, scratch, output)
        };
        cache::ensure(&path, build).map(|()| path)
    }

    /// Like [`Self::bridge`], and checks that llc can load it.
    pub fn check_bridge(&self) -> Result<PathBuf> {
        let path = self.bridge()?;
        let mut command = Command::new(&self.program);
        command.arg("-load").arg(&path).stdin(Process::input(b"")?);
        let (exit, greeted) = crate::run(command, &Request::default(), |it: Session| it.decline())?;
        let messages = String::from_utf8_lossy(&exit.messages).into_owned();
        if greeted.is_empty() { Err(Error::Load { path, messages }) } else { Ok(path) }
    }

    /// The installation of the program that `name` runs, past any symbolic links.
    pub fn resolve(name: &OsStr) -> Option<Self> {
        let program = fs::canonicalize(search_path(name)?).ok()?;
        Some(Self { program, foreign_library: None })
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.program.with_file_name(name)
    }

    fn library(&self) -> PathBuf {
        let own = || self.beside(&format!("../lib/libLLVM-{LLVM_VERSION}.so"));
        self.foreign_library.clone().unwrap_or_else(own)
    }

    fn has_library(&self) -> bool {
        self.library().exists()
    }

    fn build(&self, text: &str, options: &[&str], scratch: &Path, output: &Path) -> Result<()> {
        let flags = self.flags()?;
        let own = Some(self.beside("clang++")).filter(|path| path.exists());
        let compiler = own.or_else(|| search_path("c++".as_ref()));
        let missing = Error::Missing { what: "a C++ compiler".into(), packages: "g++".into() };
        let source = scratch.join("bridge.cpp");
        fs::write(&source, text).map_err(Error::io("write the bridge's source"))?;
        let mut command = with_descendants(&compiler.ok_or(missing)?);
        command.args(flags.split_whitespace());
        command.args(options).args(["-DNDEBUG", "-w"]);
        command.args(["-fno-rtti", "-pthread", "-pipe"]).arg(source).arg("-o").arg(output);
        // GNU ld loads the bridge before it has any LLVM.
        if let Ok(library) = fs::canonicalize(self.library()) {
            command.args(["-Xlinker", "-rpath", "-Xlinker"]).args(library.parent()).arg(&library);
        }
        command.env("TMPDIR", scratch);
        run(command).map(drop)
    }

    /// The compiler flags that LLVM's headers need.
    fn flags(&self) -> Result<String> {
        let missing = |what: &str| Error::Missing {
            what: format!("LLVM {LLVM_VERSION}'s {what}, which the bridge is built with,"),
            packages: format!("llvm-{LLVM_VERSION} and llvm-{LLVM_VERSION}-dev"),
        };
        let config = self.beside("llvm-config");
        if !config.exists() {
            return Err(missing("llvm-config"));
        }
        let mut command = Command::new(config);
        command.args(["--version", "--includedir", "--cxxflags"]);
        let answer = run(command)?;
        let mut lines = answer.lines();
        let [version, headers, flags] = [(); 3].map(|()| lines.next().unwrap_or_default());
        if !version.starts_with(&format!("{LLVM_VERSION}.")) {
            return Err(Error::Build(format!("{} is of LLVM {version}", self.program.display())));
        }
        if !Path::new(headers).join("llvm/CodeGen/MachineFunction.h").exists() {
            return Err(missing("MachineFunction.h"));
        }
        Ok(flags.into())
    }
}

/// The bridge as one file: LLVM's headers take most of the time, and are then read once.
fn amalgamation() -> String {
    let mut text = String::new();
    for (name, source) in SOURCES {
        text += &format!("#line 1 \"{name}\"\n");
        for line in source.lines() {
            let joined = line.starts_with("#include \"") || line == "#pragma once";
            text += if joined { "" } else { line };
            text.push('\n');
        }
    }
    text
}

/// A command for `program` whose own children end with it, which a compiler's do not.
fn with_descendants(program: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"trap 'trap - TERM; kill 0' TERM; "$0" "$@" & wait $!"#]).arg(program);
    command.process_group(0);
    command
}

fn run(command: Command) -> Result<String> {
    let exit = Process::start(command)?.wait()?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if !exit.status.success() {
        return Err(Error::Build(format!("{}({})", text(&exit.messages), exit.status)));
    }
    Ok(text(&exit.output))
}

/// The file that a shell would run for `name`.
fn search_path(name: &OsStr) -> Option<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(name.into());
    }
    let runs = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|about| about.is_file() && about.mode() & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(runs)
}
