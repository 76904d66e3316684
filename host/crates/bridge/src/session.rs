//! One LLVM process with the bridge loaded, from its greeting to its exit.
//!
//! LLVM waits for the answer at each early stage, so those run on the calling thread. The final
//! stage needs no answer, and runs on other threads while LLVM goes on.

use crate::decode::{self, Carried, Decoded, Layout, Placed, Registers};
use crate::edits::{Baseline, Editor};
use crate::wire::{self, Reader, Writer, message};
use crate::{Error, Exit, Process, Result};
use mirpipe_plugin_api::ir::{Function, Sym, Var};
use mirpipe_plugin_api::{Stage, Target};
use rustc_hash::FxHashMap;
use std::io::BufReader;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, mpsc};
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

impl Greeting {
    pub(crate) fn read(input: &mut Reader) -> Result<Self> {
        if input.number()? != wire::VERSION {
            return input.malformed("another version of the protocol");
        }
        let triple = input.text()?;
        Ok(Self { triple, obstacle: Some(input.text()?).filter(|why| !why.is_empty()) })
    }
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
    /// How many threads run the final stage.
    pub threads: usize,
}

impl Request {
    fn replaces(&self, pass: &str) -> bool {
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

/// A final-stage function on its way to a thread.
struct Job<State> {
    order: usize,
    bytes: Vec<u8>,
    carried: Carried,
    state: State,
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
        let bytes = self.receive()?;
        let mut input = Reader::new(&bytes);
        match input.number()? {
            message::HELLO => Greeting::read(&mut input),
            _ => input.malformed("no greeting"),
        }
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
        let work = Work {
            request,
            target,
            client,
            registers: OnceLock::new(),
            done: Mutex::default(),
            failed: AtomicBool::new(false),
        };
        let (jobs, queue) = mpsc::sync_channel(BACKLOG);
        let queue = Mutex::new(queue);
        let placed = thread::scope(|scope| {
            for _ in 0..request.threads.max(1) {
                scope.spawn(|| work.finish_all(&queue));
            }
            self.dispatch(&work, jobs)
        });
        let mut done = work.done.into_inner().unwrap_or_else(|poison| poison.into_inner());
        // The first function's error is the same for any number of threads.
        done.sort_by_key(|each| each.0);
        let done = done.into_iter().map(|each| each.1.unwrap_or_else(|panic| resume_unwind(panic)));
        let done = done.collect::<Result<Vec<_>, _>>()?;
        Ok(join(done, placed?)?)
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
        while !work.failed.load(Ordering::Relaxed) {
            let bytes = self.receive()?;
            let mut input = Reader::new(&bytes);
            match input.number()? {
                message::REGISTERS => {
                    let registers = Registers::read(&mut input, work.target.registers())?;
                    work.registers.get_or_init(|| registers);
                }
                message::FUNCTION => {
                    let (number, stage) = decode::read_head(&mut input)?;
                    let (carried, mut state) = waiting.remove(&number).unwrap_or_default();
                    if stage == Stage::Final {
                        jobs.send(Job { order, bytes, carried, state }).or(Err(Error::Closed))?;
                        order += 1;
                    } else {
                        let (function, answer) = work.edit(&bytes, carried, &mut state)?;
                        answer.send(self.channel.get_mut())?;
                        waiting.insert(number, (function.into(), state));
                    }
                }
                message::LAYOUT => return Ok(decode::read_layout(&mut input)?),
                _ => input.malformed("an unknown message")?,
            }
        }
        Err(Error::Closed.into())
    }
}

/// What the threads of one compile share.
struct Work<'a, C: Client> {
    request: &'a Request,
    target: &'a dyn Target,
    client: &'a C,
    registers: OnceLock<Registers>,
    done: Mutex<Vec<(usize, thread::Result<Outcome<C>>)>>,
    failed: AtomicBool,
}

type Outcome<C> = Result<Unplaced<<C as Client>::Done>, <C as Client>::Error>;

/// A finished function that waits for its addresses.
struct Unplaced<Done> {
    done: Done,
    instructions: usize,
    symbols: Vec<Sym>,
    markers: Vec<(u64, Var)>,
}

impl<C: Client> Work<'_, C> {
    fn registers(&self) -> &Registers {
        self.registers.get_or_init(Registers::default)
    }

    fn decode(&self, bytes: &[u8], carried: Carried) -> Result<Decoded> {
        decode::read_function(bytes, carried, self.registers(), self.target)
    }

    fn edit(
        &self,
        bytes: &[u8],
        carried: Carried,
        state: &mut C::State,
    ) -> Result<(Function, Writer), C::Error> {
        let mut function = self.decode(bytes, carried)?.function;
        let baseline = &Baseline::of(&function);
        self.client.edit(&mut function, state)?;
        let keeps_symbols = self.request.replaces("livedebugvalues");
        let registers = self.registers();
        let answer = Editor { function: &function, baseline, registers, keeps_symbols }.encode()?;
        Ok((function, answer))
    }

    fn finish_all(&self, queue: &Mutex<mpsc::Receiver<Job<C::State>>>) {
        let next = || queue.lock().ok()?.recv().ok();
        while let Some(job) = next() {
            let order = job.order;
            // A thread that died would leave the sender waiting for room.
            let outcome = catch_unwind(AssertUnwindSafe(|| self.finish(job)));
            self.failed.fetch_or(!matches!(outcome, Ok(Ok(_))), Ordering::Relaxed);
            if let Ok(mut done) = self.done.lock() {
                done.push((order, outcome));
            }
        }
    }

    fn finish(&self, job: Job<C::State>) -> Outcome<C> {
        let Decoded { function, first_marker } = self.decode(&job.bytes, job.carried)?;
        let variables = (0..function.metadata.variables.len()).map(Var::new);
        Ok(Unplaced {
            instructions: function.instructions.iter().filter(|each| each.emits_code()).count(),
            symbols: function.metadata.symbols.iter().map(|symbol| symbol.name).collect(),
            markers: variables.map(|var| (first_marker.wrapping_add(var.0.into()), var)).collect(),
            done: self.client.finish(function, job.state)?,
        })
    }
}

/// Gives each function its addresses.
fn join<Done>(done: Vec<Unplaced<Done>>, placed: Vec<Placed>) -> Result<Vec<(Done, Layout)>> {
    let fits = |(function, placed): (&Unplaced<Done>, &Placed)| {
        function.instructions == placed.code.len() && function.symbols.len() == placed.symbols.len()
    };
    if done.len() != placed.len() || !done.iter().zip(&placed).all(fits) {
        return Err(Error::Malformed { offset: 0, what: "the addresses do not fit the functions" });
    }
    let laid_out = |(function, placed): (Unplaced<Done>, Placed)| {
        let symbols = function.symbols.into_iter().zip(placed.symbols).collect();
        (function.done, Layout { code: placed.code, symbols, markers: function.markers })
    };
    Ok(done.into_iter().zip(placed).map(laid_out).collect())
}
