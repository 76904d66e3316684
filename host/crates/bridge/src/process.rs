//! A child process that leaves nothing behind. It ends when it is dropped or this process dies.
//!
//! It writes to pipes. If they were files, a compiler whose output is a link to one of them, as
//! `/dev/stdout` is, would rename its temporary file over that link.

use crate::host::join;
use crate::{Error, Result};
use std::fs::File;
use std::io::{self, PipeReader, Read, Seek};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;

/// A running child.
pub struct Process {
    child: Child,
}

/// How a child ended.
#[derive(Debug)]
pub struct Exit {
    /// Its status.
    pub status: ExitStatus,
    /// What it wrote to standard output.
    pub output: Vec<u8>,
    /// What it wrote to standard error.
    pub messages: Vec<u8>,
}

impl Process {
    /// Starts `command`, whose standard output and error are kept for [`Self::wait`]. The thread
    /// that calls this must outlive the child.
    pub fn start(command: Command) -> Result<Self> {
        Self::start_sharing(command, None)
    }

    /// A file for a child's standard input, which holds `bytes` and has no name.
    pub fn input(bytes: &[u8]) -> Result<File> {
        let filled = unnamed_file().and_then(|mut file| {
            io::Write::write_all(&mut file, bytes)?;
            file.rewind().map(|()| file)
        });
        filled.map_err(Error::io("hold the input"))
    }

    /// Likewise, and this child alone inherits the descriptor `shared`.
    pub(crate) fn start_sharing(mut command: Command, shared: Option<RawFd>) -> Result<Self> {
        let parent = std::process::id();
        let prepare = move || {
            // SIGTERM is what ends the child, which must not inherit it as ignored.
            // SAFETY: these calls take no pointer, and may be made between fork and exec.
            let ready = unsafe {
                libc::signal(libc::SIGTERM, libc::SIG_DFL) != libc::SIG_ERR
                    && libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM) == 0
                    && libc::getppid() as u32 == parent
                    && shared.is_none_or(|fd| libc::fcntl(fd, libc::F_SETFD, 0) == 0)
            };
            if ready { Ok(()) } else { Err(io::Error::last_os_error()) }
        };
        // SAFETY: `prepare` neither allocates nor takes a lock.
        unsafe { command.pre_exec(prepare) };
        tracing::debug!("running {command:?}");
        let failed = Error::io(format!("run {}", command.get_program().display()));
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.map(|child| Self { child }).map_err(failed)
    }

    /// Waits for it to end. Until this is called, a child that writes much is held up.
    pub fn wait(mut self) -> Result<Exit> {
        let pipes = self.child.stdout.take().zip(self.child.stderr.take());
        let (output, messages) = pipes.expect("both are piped");
        let wait = || {
            let (ended, running) = io::pipe()?;
            thread::scope(|scope| {
                // A read end whose write end is closed tells both threads that the child is gone.
                let running = running;
                let output =
                    thread::Builder::new().spawn_scoped(scope, || drain(output, &ended))?;
                let messages =
                    thread::Builder::new().spawn_scoped(scope, || drain(messages, &ended))?;
                let status = self.child.wait()?;
                drop(running);
                Ok(Exit { status, output: join(output)?, messages: join(messages)? })
            })
        };
        wait().map_err(Error::io("wait for the compiler"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // Unlike `Child::kill`, this lets a compiler remove its own temporary files.
            // SAFETY: the call takes no pointer, and the id is the child's until it is waited for.
            unsafe { libc::kill(self.child.id() as libc::pid_t, libc::SIGTERM) };
            let _ = self.child.wait();
        }
    }
}

fn unnamed_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(c"mirpipe".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => tempfile::tempfile(),
        // SAFETY: the descriptor is new, so nothing else owns it.
        fd => Ok(unsafe { File::from_raw_fd(fd) }),
    }
}

/// What comes through `pipe` until `ended` closes. The pipe's own end may never come, since a
/// descendant that lives on keeps it open.
fn drain(mut pipe: impl Read + AsFd, ended: &PipeReader) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let mut watched = [pipe.as_fd(), ended.as_fd()].map(|fd| libc::pollfd {
            fd: fd.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        });
        // SAFETY: the array has two elements.
        if unsafe { libc::poll(watched.as_mut_ptr(), 2, -1) } < 0 {
            match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => continue,
                error => return Err(error),
            }
        }
        let waiting = rustix::io::ioctl_fionread(&pipe)?;
        pipe.by_ref().take(waiting).read_to_end(&mut bytes)?;
        if waiting == 0 || watched[1].revents != 0 {
            return Ok(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_output_is_kept_and_no_descendant_is_waited_for() {
        // The descendant holds both pipes for as long as this test holds its input.
        let (input, _held) = io::pipe().unwrap();
        let script = "exec 3<&0; cat <&3 & printf %300000s >&2; printf %200000s; printf . >&2";
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).stdin(input);
        let exit = Process::start(shell).unwrap().wait().unwrap();
        assert_eq!((exit.output.len(), exit.messages.len()), (200_000, 300_001));
    }
}
