//! Runs a process that loads the bridge, and gives each of its modules a thread.
//!
//! The process and its descendants inherit one end of a socket pair, the door. For each module the
//! bridge makes another pair and passes one end through the door. No socket has a name, so nothing
//! outside the build can reach one.

use crate::{Error, Exit, Process, Result, Session};
use mirpipe_plugin_api::Stage;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::panic::resume_unwind;
use std::process::Command;
use std::thread::{self, ScopedJoinHandle};

/// The passes get the stack that they would have on a main thread.
const STACK_BYTES: usize = 8 << 20;

/// What the host wants of every module that it serves. The default only takes the object.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The stages at which to see each function. Only the final one gives it a layout.
    pub stages: Vec<Stage>,
    /// Whether the object gets markers in place of LLVM's locations and call arguments.
    pub markers: bool,
    /// The LLVM passes whose work the client does, as in `PassInfo::replaces`.
    pub replaces: Vec<String>,
    /// Whether the client's only edit at `pre-regalloc` is to remove every debug instruction. The
    /// bridge then does that itself, and does not wait.
    pub collects: bool,
    /// Whether the passes that make code are kept from seeing debug instructions.
    pub hides: bool,
    /// Whether code is generated as if the module had no debug info.
    pub strips: bool,
    /// Whether to find which of the optimiser's passes lose each shadow, which takes time.
    pub culprits: bool,
    /// How many threads run the final stage of each module.
    pub threads: usize,
}

impl Request {
    pub(crate) fn replaces(&self, pass: &str) -> bool {
        self.replaces.iter().any(|each| each == pass)
    }

    /// The value of the variable that `cpp/session.cpp` reads.
    fn encode(&self, door: &UnixStream) -> std::io::Result<String> {
        let numbers = [
            door.as_raw_fd() as u64,
            rustix::fs::fstat(door)?.st_ino,
            self.stages.iter().fold(0, |mask, &stage| mask | 1 << stage as u8),
            self.markers.into(),
            self.collects.into(),
            self.replaces("livedebugvars").into(),
            self.replaces("livedebugvalues").into(),
            self.strips.into(),
            self.hides.into(),
            self.culprits.into(),
        ];
        Ok(numbers.map(|number| number.to_string()).join(" "))
    }
}

/// Runs `command`, which must load the bridge, and has `serve` handle each module's session.
/// Returns how the process ended, and the results in the order in which the sessions began.
pub fn run<T: Send>(
    mut command: Command,
    request: &Request,
    serve: impl Fn(Session) -> T + Sync,
) -> Result<(Exit, Vec<T>)> {
    let failed = || Error::io("open a channel to LLVM");
    let (door, theirs) = UnixStream::pair().map_err(failed())?;
    command.env("MIRPIPE_BRIDGE", request.encode(&theirs).map_err(failed())?);
    let process = Process::start_sharing(command, Some(theirs.as_raw_fd()))?;
    drop(theirs);
    let serve = |socket| Session::open(socket, request).ok().map(&serve);
    thread::scope(|scope| {
        let doorman = scope.spawn(|| {
            let start = |socket| {
                let builder = thread::Builder::new().stack_size(STACK_BYTES);
                builder.spawn_scoped(scope, || serve(socket)).ok()
            };
            let (mut running, mut results) = (std::collections::VecDeque::new(), Vec::new());
            while let Some(socket) = admit(&door) {
                running.extend(start(socket));
                // A link may have more modules than there is room for stacks.
                while let Some(done) = running.pop_front_if(|first| first.is_finished()) {
                    results.extend(join(done));
                }
            }
            results.extend(running.into_iter().filter_map(join));
            results
        });
        let exit = process.wait();
        // A descendant that lives on must not keep the door open.
        let _ = door.shutdown(Shutdown::Both);
        Ok((exit?, join(doorman)))
    })
}

pub(crate) fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

/// The next module's channel, or `None` once the door is shut.
fn admit(door: &UnixStream) -> Option<UnixStream> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    loop {
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut knock = [0];
        let mut data = [IoSliceMut::new(&mut knock)];
        let receive = || recvmsg(door, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC);
        rustix::io::retry_on_intr(receive).ok().filter(|message| message.bytes > 0)?;
        if let Some(RecvAncillaryMessage::ScmRights(mut sockets)) = control.drain().next() {
            return sockets.next().map(Into::into);
        }
    }
}
