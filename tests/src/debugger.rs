//! Runs a program under a debugger.

use crate::{Result, Target, run, tool};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// What gdb prints when it runs a static `program` to `breakpoint` and then obeys `commands`.
pub fn gdb(target: Target, program: &Path, breakpoint: &str, commands: &[&str]) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let mut gdb = tool("gdb-multiarch");
    gdb.args(["-q", "-nx", "-batch", "-ex", &format!("break {breakpoint}")]).arg(program);
    let _emulator = if target.name() == std::env::consts::ARCH {
        gdb.args(["-ex", "run"]);
        None
    } else {
        let socket = folder.path().join("socket");
        gdb.args(["-ex", &format!("target remote {}", socket.display()), "-ex", "continue"]);
        Some(Emulator::start(target, program, &socket)?)
    };
    run(gdb.args(commands.iter().flat_map(|command| ["-ex", command])))
}

/// Likewise with lldb, for a program of this machine.
pub fn lldb(program: &Path, breakpoint: &str, commands: &[&str]) -> Result<String> {
    let mut lldb = tool("lldb-22");
    lldb.args(["--no-lldbinit", "--batch", "-o", &format!("b {breakpoint}"), "-o", "run"]);
    run(lldb.args(commands.iter().flat_map(|command| ["-o", command])).arg(program))
}

/// A program that qemu holds at its first instruction until gdb connects.
struct Emulator(Child);

impl Emulator {
    fn start(target: Target, program: &Path, socket: &Path) -> Result<Self> {
        let name = format!("qemu-{target}");
        let mut qemu = Command::new(&name);
        qemu.arg("-g").arg(socket).arg(program).stdout(Stdio::null()).stderr(Stdio::null());
        let mut emulator = Self(qemu.spawn().map_err(|error| format!("{name}: {error}"))?);
        let deadline = Instant::now() + Duration::from_secs(60);
        while !socket.exists() {
            if emulator.0.try_wait()?.is_some() || Instant::now() > deadline {
                return Err(format!("{name} did not start {}", program.display()).into());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(emulator)
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
