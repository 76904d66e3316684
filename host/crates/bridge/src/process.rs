//! A child process that leaves nothing behind. It writes to files that have no name, and it ends
//! when it is dropped or this process dies.

use crate::{Error, Result};
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

/// A running child.
pub struct Process {
    child: Child,
    output: File,
    messages: File,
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
        let mut spawn = || {
            let (output, messages) = (unnamed_file()?, unnamed_file()?);
            let child =
                command.stdout(output.try_clone()?).stderr(messages.try_clone()?).spawn()?;
            Ok(Self { child, output, messages })
        };
        spawn().map_err(failed)
    }

    /// Waits for it to end.
    pub fn wait(mut self) -> Result<Exit> {
        let mut wait = || {
            let status = self.child.wait()?;
            Ok(Exit { status, output: read(&self.output)?, messages: read(&self.messages)? })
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

/// Leaves the file's position alone, which the child shares.
fn read(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}
