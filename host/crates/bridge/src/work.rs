//! What is done with each function of a session, on whichever thread gets it.

use crate::decode::{self, Carried, Decoded, Layout, Placed, Registers};
use crate::edits::{Baseline, Editor};
use crate::records::Received;
use crate::wire::Writer;
use crate::{Client, Compiled, Error, Request, Result};
use mirpipe_plugin_api::ir::{Function, Sym, Var};
use mirpipe_plugin_api::{Stage, Target};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError, mpsc};
use std::thread;

/// A final-stage function on its way to a thread.
pub struct Job<State> {
    pub order: usize,
    pub bytes: Vec<u8>,
    pub carried: Carried,
    pub state: State,
}

/// What the threads of one compile share.
pub struct Work<'a, C: Client> {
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

impl<'a, C: Client> Work<'a, C> {
    pub fn new(request: &'a Request, target: &'a dyn Target, client: &'a C) -> Self {
        let (registers, done, failed) = Default::default();
        Self { request, target, client, registers, done, failed }
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Takes the message that names LLVM's registers.
    pub fn learn_registers(&self, bytes: &[u8]) -> Result<()> {
        let registers = decode::read_registers(bytes, self.target)?;
        self.registers.get_or_init(|| registers);
        Ok(())
    }

    /// The finished functions with their addresses. The first function's error is the same for any
    /// number of threads, so it goes ahead of that in `placed`.
    pub fn compiled(self, placed: Result<Vec<Placed>, C::Error>) -> Result<Compiled<C>, C::Error> {
        let mut done = self.done.into_inner().unwrap_or_else(PoisonError::into_inner);
        done.sort_by_key(|each| each.0);
        let done = done.into_iter().map(|each| each.1.unwrap_or_else(|panic| resume_unwind(panic)));
        let done = done.collect::<Result<Vec<_>, _>>()?;
        Ok(join(done, placed?)?)
    }

    fn registers(&self) -> &Registers {
        // The stages before selection come before LLVM has named any.
        static NONE: LazyLock<Registers> = LazyLock::new(Registers::default);
        self.registers.get().unwrap_or(&NONE)
    }

    fn decode(&self, bytes: &[u8], carried: Carried) -> Result<Decoded> {
        Ok(decode::read_function(bytes, carried, self.registers(), self.target)?)
    }

    /// The function after an early stage's passes, and the answer if LLVM waits for one.
    pub fn edit(
        &self,
        bytes: &[u8],
        carried: Carried,
        state: &mut C::State,
    ) -> Result<(Function, Option<Writer>), C::Error> {
        let mut function = self.decode(bytes, carried)?.function;
        if function.stage.is_ir() {
            let received = Received::of(&function.fact().unwrap_or_default(), &function);
            self.client.edit(&mut function, state)?;
            let answer = received.answer(&function)?;
            return Ok((function, Some(answer)));
        }
        let baseline = &Baseline::of(&function);
        self.client.edit(&mut function, state)?;
        let keeps_symbols = self.request.replaces("livedebugvalues");
        let registers = self.registers();
        let editor = Editor { function: &function, baseline, registers, keeps_symbols };
        let answer = if self.request.collects && function.stage == Stage::PreRegalloc {
            editor.check_collected().map(|()| None)?
        } else {
            Some(editor.encode()?)
        };
        Ok((function, answer))
    }

    /// Runs the final stage on the jobs in `queue`, until it closes.
    pub fn finish_all(&self, queue: &Mutex<mpsc::Receiver<Job<C::State>>>) {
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
