//! Runs a program under a debugger.

use crate::{Result, Target, run, tool};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum Debugger {
    Gdb,
    Lldb,
}

/// What gdb prints when it runs a static `program` to `breakpoint` and then obeys `commands`.
pub fn gdb(target: Target, program: &Path, breakpoint: &str, commands: &[&str]) -> Result<String> {
    gdb_on(Emulator::if_foreign(target, program, true)?, program, breakpoint, commands)
}

/// Likewise for a program of a `machine` that only qemu knows.
pub fn emulated_gdb(
    machine: &str,
    program: &Path,
    breakpoint: &str,
    commands: &[&str],
) -> Result<String> {
    gdb_on(Some(Emulator::of(machine, &[], program)?), program, breakpoint, commands)
}

fn gdb_on(
    emulator: Option<Emulator>,
    program: &Path,
    breakpoint: &str,
    commands: &[&str],
) -> Result<String> {
    let mut gdb = Debugger::Gdb.command(program, emulator.as_ref());
    let start = if emulator.is_some() { "continue" } else { "run" };
    gdb.args(["-ex", &format!("break {breakpoint}"), "-ex", start]);
    run(gdb.args(commands.iter().flat_map(|command| ["-ex", command])))
}

/// Likewise with lldb, for a program of this machine.
pub fn lldb(program: &Path, breakpoint: &str, commands: &[&str]) -> Result<String> {
    let mut lldb = Debugger::Lldb.command(program, None);
    lldb.args(["-o", &format!("b {breakpoint}"), "-o", "run"]);
    run(lldb.args(commands.iter().flat_map(|command| ["-o", command])))
}

impl Debugger {
    /// A batch run that has loaded `program`, and is connected to its `emulator` if it has one.
    pub(crate) fn command(self, program: &Path, emulator: Option<&Emulator>) -> Command {
        let (name, options, [obey, connect]): (_, &[_], _) = match self {
            Self::Gdb => (
                "gdb-multiarch",
                &["-q", "-nx", "-batch", "-iex", "set debuginfod enabled off"],
                ["-ex", "target remote "],
            ),
            Self::Lldb => (
                "lldb-22",
                &["--no-lldbinit", "--batch"],
                ["-o", "process connect unix-connect://"],
            ),
        };
        let mut command = tool(name);
        command.args(options).arg(program).env_remove("DEBUGINFOD_URLS");
        if let Some(emulator) = emulator {
            command.arg(obey).arg(format!("{connect}{}", emulator.socket.display()));
        }
        command
    }
}

/// A program that qemu holds at its first instruction, with a gdb stub on a private socket.
pub(crate) struct Emulator {
    child: Child,
    pub(crate) socket: PathBuf,
    _folder: tempfile::TempDir,
}

impl Emulator {
    pub(crate) fn if_foreign(
        target: Target,
        program: &Path,
        has_sve: bool,
    ) -> Result<Option<Self>> {
        let is_foreign = target != Target::native();
        is_foreign.then(|| Self::start(target, program, has_sve)).transpose()
    }

    pub(crate) fn start(target: Target, program: &Path, has_sve: bool) -> Result<Self> {
        // Without scalable vectors, each stop moves far fewer bytes.
        let is_plain = target == Target::Aarch64 && !has_sve;
        Self::of(target.name(), if is_plain { &["-cpu", "neoverse-n1"] } else { &[] }, program)
    }

    fn of(machine: &str, options: &[&str], program: &Path) -> Result<Self> {
        let (name, folder) = (format!("qemu-{machine}"), tempfile::tempdir()?);
        let (mut qemu, socket) = (Command::new(&name), folder.path().join("socket"));
        qemu.args(options);
        qemu.arg("-g").arg(&socket).arg(program).stdout(Stdio::null()).stderr(Stdio::null());
        let child = qemu.spawn().map_err(|error| format!("{name}: {error}"))?;
        let mut emulator = Self { child, socket, _folder: folder };
        let deadline = Instant::now() + Duration::from_secs(60);
        while !emulator.socket.exists() {
            if emulator.child.try_wait()?.is_some() || Instant::now() > deadline {
                return Err(format!("{name} did not start {}", program.display()).into());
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
