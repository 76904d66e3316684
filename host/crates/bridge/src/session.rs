//! One module's conversation with the bridge, from its greeting to its object.
//!
//! LLVM may wait for the answer at an early stage, so those run on the calling thread. The final
//! stage needs no answer, and runs on other threads while LLVM goes on.

use crate::decode::{self, Carried, Kind, Layout, Placed};
use crate::wire::{self, Writer};
use crate::work::{Job, Work};
use crate::{Error, Request, Result};
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Stage, Target};
use rustc_hash::FxHashMap;
use std::io::BufReader;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, mpsc};
use std::thread;

/// How many final-stage functions may wait, still encoded, before LLVM has to.
const BACKLOG: usize = 256;

/// What the bridge says when it first meets a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Greeting {
    /// The module's source file, or the name that a linker or rustc has made up for it.
    pub name: String,
    /// The target triple.
    pub triple: String,
    /// Whether it has a unit that is optimised and describes variables.
    pub is_optimised: bool,
}

/// What LLVM writes for a module.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object {
    /// The object file.
    pub elf: Vec<u8>,
    /// The `.dwo` file, with split DWARF.
    pub dwo: Option<Vec<u8>>,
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

/// A module whose code is generated. LLVM waits for [`Session::deliver`].
pub struct Generated<C: Client> {
    /// Its functions.
    pub functions: Compiled<C>,
    /// What LLVM would write.
    pub object: Object,
}

/// The channel of one module. If it is dropped while LLVM waits for an answer, the process ends
/// with status 1 and writes no object.
pub struct Session<'a> {
    /// Which module it is.
    pub greeting: Greeting,
    request: &'a Request,
    channel: BufReader<UnixStream>,
    /// A copy of what the bridge has sent, if [`Self::keep_stream`] asked for one.
    stream: Option<Vec<u8>>,
    is_generating: bool,
}

impl<'a> Session<'a> {
    /// Waits for the greeting.
    pub(crate) fn open(socket: UnixStream, request: &'a Request) -> Result<Self> {
        let mut channel = BufReader::with_capacity(1 << 16, socket);
        let greeting = decode::read_greeting(&wire::receive(&mut channel).ok_or(Error::Closed)?)?;
        Ok(Self { greeting, request, channel, stream: None, is_generating: false })
    }

    /// From now on, keeps what the bridge sends for [`Self::stream`].
    pub fn keep_stream(&mut self) {
        self.stream.get_or_insert_default();
    }

    /// What has been kept, as [`decode_stream`](crate::decode_stream) reads it.
    pub fn stream(&self) -> &[u8] {
        self.stream.as_deref().unwrap_or_default()
    }

    /// Answers the greeting by leaving the module to LLVM.
    pub fn decline(mut self) -> Result<()> {
        self.answer(false)
    }

    /// Answers the greeting, and works until LLVM has made the object. Gives `None` if the compile
    /// ends before the code generator starts, as one does that writes bitcode.
    pub fn serve<C: Client>(
        &mut self,
        target: &dyn Target,
        client: &C,
    ) -> Result<Option<Generated<C>>, C::Error> {
        self.answer(true)?;
        let work = Work::new(self.request, target, client);
        let (jobs, queue) = mpsc::sync_channel(BACKLOG);
        let queue = Mutex::new(queue);
        let placed = thread::scope(|scope| {
            for _ in 0..self.request.threads.max(1) {
                scope.spawn(|| work.finish_all(&queue));
            }
            self.dispatch(&work, jobs)
        });
        let Some(placed) = placed.transpose() else { return Ok(None) };
        let functions = work.compiled(placed)?;
        let object = decode::read_object(&self.receive()?).map_err(Error::from)?;
        Ok(Some(Generated { functions, object }))
    }

    /// Has LLVM write `object` in place of its own.
    pub fn deliver(mut self, object: &Object) -> Result<()> {
        let mut out = Writer::new();
        out.bytes(&object.elf);
        out.bytes(object.dwo.as_deref().unwrap_or_default());
        out.send(self.channel.get_mut())
    }

    fn answer(&mut self, serves: bool) -> Result<()> {
        let mut out = Writer::new();
        out.number(serves);
        out.send(self.channel.get_mut())
    }

    fn receive(&mut self) -> Result<Vec<u8>> {
        let bytes = wire::receive(&mut self.channel).ok_or(Error::Closed)?;
        if let Some(stream) = &mut self.stream {
            stream.extend((bytes.len() as u32).to_le_bytes().iter().chain(&bytes));
        }
        Ok(bytes)
    }

    /// Handles each message until the addresses.
    fn dispatch<C: Client>(
        &mut self,
        work: &Work<C>,
        jobs: mpsc::SyncSender<Job<C::State>>,
    ) -> Result<Option<Vec<Placed>>, C::Error> {
        let mut waiting = FxHashMap::<u32, (Carried, C::State)>::default();
        let mut order = 0;
        while !work.has_failed() {
            let bytes = match self.receive() {
                Err(_) if !self.is_generating => return Ok(None),
                received => received?,
            };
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
                Kind::Generating => match decode::read_obstacle(&bytes).map_err(Error::from)? {
                    Some(why) => Err(Error::Obstacle(why))?,
                    None => self.is_generating = true,
                },
                Kind::Layout => return Ok(Some(decode::read_layout(&bytes).map_err(Error::from)?)),
                Kind::Hello | Kind::Object => {
                    Err(Error::Malformed { offset: 0, what: "a message is out of place" })?
                }
            }
        }
        Err(Error::Closed.into())
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        // Closing is not enough while another thread's child is between fork and exec.
        let _ = self.channel.get_ref().shutdown(Shutdown::Both);
    }
}
