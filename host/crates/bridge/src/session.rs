//! One LLVM process with the bridge loaded, from its greeting to its exit.
//!
//! LLVM may wait for the answer at an early stage, so those run on the calling thread. The final
//! stage needs no answer, and runs on other threads while LLVM goes on.

use crate::decode::{self, Carried, Kind, Layout, Placed};
use crate::wire::{self, Writer};
use crate::work::{Job, Work};
use crate::{Error, Exit, Process, Result};
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Stage, Target};
use rustc_hash::FxHashMap;
use std::io::BufReader;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::{Mutex, mpsc};
use std::thread;

/// How many final-stage functions may wait, still encoded, before LLVM has to.
const BACKLOG: usize = 256;

/// What the bridge says before LLVM builds its pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Greeting {
    /// The target triple.
    pub triple: String,
    /// Why this compile must be left to LLVM, if it must.
    pub obstacle: Option<String>,
}

/// What the host wants of a compile.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The stages at which to see each function. The final one is always among them.
    pub stages: Vec<Stage>,
    /// Whether the object gets markers in place of LLVM's locations and call arguments.
    pub markers: bool,
    /// The LLVM passes whose work the client does, as in `PassInfo::replaces`.
    pub replaces: Vec<String>,
    /// Whether the client's only edit at `pre-regalloc` is to remove every debug instruction. The
    /// bridge then does that itself, and does not wait.
    pub collects: bool,
    /// How many threads run the final stage.
    pub threads: usize,
}

impl Request {
    pub(crate) fn replaces(&self, pass: &str) -> bool {
        self.replaces.iter().any(|each| each == pass)
    }
}

/// Works on the functions of a compile.
pub trait Client: Sync {
    /// What it keeps about a function from stage to stage.
    type State: Default + Send;
    /// What it keeps of a function after the final stage.
    type Done: Send;
    /// Why it stops the compile.
    type Error: From<Error> + Send;

    /// Edits a function at a stage before the final one.
    fn edit(&self, function: &mut Function, state: &mut Self::State) -> Result<(), Self::Error>;

    /// Takes a function at the final stage.
    fn finish(&self, function: Function, state: Self::State) -> Result<Self::Done, Self::Error>;
}

/// Each function that has debug info, in the order in which LLVM emitted them.
pub type Compiled<C> = Vec<(<C as Client>::Done, Layout)>;

/// An LLVM process, and a channel to it that has no name. Dropping it ends the process.
pub struct Session {
    // First, so that a process which waits for an answer is ended rather than left to complain.
    process: Process,
    channel: BufReader<UnixStream>,
    /// A copy of all that the bridge has sent, if [`Self::keep_stream`] asked for one.
    stream: Option<Vec<u8>>,
}

impl Session {
    /// Starts `command`, which must load the bridge.
    pub fn start(mut command: Command) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair().map_err(Error::io("open a channel to LLVM"))?;
        command.env("MIRPIPE_BRIDGE_FD", theirs.as_raw_fd().to_string());
        let process = Process::start_sharing(command, Some(theirs.as_raw_fd()))?;
        Ok(Self { process, channel: BufReader::with_capacity(1 << 16, ours), stream: None })
    }

    /// From now on, keeps what the bridge sends for [`Self::stream`].
    pub fn keep_stream(&mut self) {
        self.stream.get_or_insert_default();
    }

    /// What has been kept, as [`decode_stream`](crate::decode_stream) reads it.
    pub fn stream(&self) -> &[u8] {
        self.stream.as_deref().unwrap_or_default()
    }

    /// Waits for the bridge to speak. It never does if it did not load, or if the process ends
    /// before it generates code.
    pub fn greeting(&mut self) -> Result<Greeting> {
        Ok(decode::read_greeting(&self.receive()?)?)
    }

    /// Answers the greeting by leaving the compile to LLVM.
    pub fn decline(&mut self) -> Result<()> {
        self.request(&Request::default(), 0)
    }

    /// Answers the greeting, and works until LLVM has laid out the object.
    pub fn serve<C: Client>(
        &mut self,
        request: &Request,
        target: &dyn Target,
        client: &C,
    ) -> Result<Compiled<C>, C::Error> {
        let stages = request.stages.iter().chain(&[Stage::Final]);
        self.request(request, stages.fold(0, |mask, &stage| mask | 1 << stage as u8))?;
        let work = Work::new(request, target, client);
        let (jobs, queue) = mpsc::sync_channel(BACKLOG);
        let queue = Mutex::new(queue);
        let placed = thread::scope(|scope| {
            for _ in 0..request.threads.max(1) {
                scope.spawn(|| work.finish_all(&queue));
            }
            self.dispatch(&work, jobs)
        });
        work.compiled(placed)
    }

    /// What the process has written to standard output so far. After [`Self::serve`], that is
    /// normally llc's whole object.
    pub fn output(&self) -> Result<Vec<u8>> {
        self.process.output()
    }

    /// Waits for the process to end.
    pub fn wait(self) -> Result<Exit> {
        drop(self.channel);
        self.process.wait()
    }

    fn request(&mut self, request: &Request, stages: u8) -> Result<()> {
        let mut out = Writer::new();
        out.number(stages);
        out.number(request.markers);
        out.number(request.collects);
        out.number(request.replaces("livedebugvars"));
        out.number(request.replaces("livedebugvalues"));
        out.send(self.channel.get_mut())
    }

    fn receive(&mut self) -> Result<Vec<u8>> {
        let bytes = wire::receive(&mut self.channel).ok_or(Error::Closed)?;
        if let Some(stream) = &mut self.stream {
            stream.extend((bytes.len() as u32).to_le_bytes().iter().chain(&bytes));
        }
        Ok(bytes)
    }

    /// Handles each message until the last.
    fn dispatch<C: Client>(
        &mut self,
        work: &Work<C>,
        jobs: mpsc::SyncSender<Job<C::State>>,
    ) -> Result<Vec<Placed>, C::Error> {
        let mut waiting = FxHashMap::<u32, (Carried, C::State)>::default();
        let mut order = 0;
        while !work.has_failed() {
            let bytes = self.receive()?;
            match decode::read_kind(&bytes).map_err(Error::from)? {
                Kind::Registers => work.learn_registers(&bytes)?,
                Kind::Function(number, Stage::Final) => {
                    let (carried, state) = waiting.remove(&number).unwrap_or_default();
                    jobs.send(Job { order, bytes, carried, state }).or(Err(Error::Closed))?;
                    order += 1;
                }
                Kind::Function(number, _) => {
                    let (carried, mut state) = waiting.remove(&number).unwrap_or_default();
                    let (function, answer) = work.edit(&bytes, carried, &mut state)?;
                    answer.map_or(Ok(()), |answer| answer.send(self.channel.get_mut()))?;
                    waiting.insert(number, (function.into(), state));
                }
                Kind::Layout => return Ok(decode::read_layout(&bytes).map_err(Error::from)?),
                Kind::Hello => Err(Error::Malformed { offset: 0, what: "a second greeting" })?,
            }
        }
        Err(Error::Closed.into())
    }
}
