//! Running other programs, and keeping what they make.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Target {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
}

impl Target {
    pub const ALL: [Target; 2] = [Target::X86_64, Target::Aarch64];

    pub fn name(self) -> &'static str {
        match self {
            Target::X86_64 => "x86_64",
            Target::Aarch64 => "aarch64",
        }
    }
}

/// A command that is ended if it hangs.
pub(crate) fn tool(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=5", "300"]).arg(program).stdin(Stdio::null());
    command
}

/// Runs a command to its end, and returns what it printed.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let last: Vec<_> = errors.lines().rev().take(8).collect();
        let last: Vec<_> = last.into_iter().rev().collect();
        return Err(format!("{command:?}: {}\n{}", output.status, last.join("\n")).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Returns `path`, after `make` has written it if it did not exist. It appears whole or not at all.
pub(crate) fn cached(path: PathBuf, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if !path.exists() {
        let folder = path.parent().ok_or("a cached file needs a folder")?;
        fs::create_dir_all(folder)?;
        let scratch = tempfile::tempdir_in(folder)?;
        let partial = scratch.path().join("partial");
        make(&partial)?;
        fs::rename(partial, &path)?;
    }
    Ok(path)
}

/// A program held at its first instruction under qemu, with a gdb stub on a private socket.
pub(crate) struct Emulator {
    child: Child,
    pub(crate) socket: PathBuf,
    _folder: tempfile::TempDir,
}

impl Emulator {
    pub(crate) fn start(target: Target, executable: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let socket = folder.path().join("socket");
        let qemu = format!("qemu-{}", target.name());
        let mut command = Command::new(&qemu);
        if target == Target::Aarch64 {
            // Without scalable vectors, each stop moves far fewer bytes.
            command.args(["-cpu", "cortex-a72"]);
        }
        command.arg("-g").arg(&socket).arg(executable).stdout(Stdio::null()).stderr(Stdio::null());
        let child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => format!("{qemu} is not installed"),
            _ => format!("{qemu}: {error}"),
        })?;
        let mut emulator = Emulator { child, socket, _folder: folder };
        let deadline = Instant::now() + Duration::from_secs(60);
        while !emulator.socket.exists() {
            if emulator.child.try_wait()?.is_some() || Instant::now() > deadline {
                return Err(format!("{qemu} did not start {}", executable.display()).into());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(emulator)
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
