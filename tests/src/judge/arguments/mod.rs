//! Compares each call-site value with the argument really passed.
//!
//! The program runs under qemu, and stops at each function's entry, each call and each return.
//! A value is evaluated at the call and again once the callee has returned. Both times the caller's
//! frame lacks what a callee may destroy: scratch registers, writable globals, and the stack below
//! the stack pointer. No function may be recursive.

mod calls;
mod dwarf;
mod remote;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use super::{Outcome, Place, Tally};
use crate::{Result, Target};
use calls::{Call, Function};
use dwarf::{CallSites, Failure, Machine, Reading};
use remote::{Registers, Remote};

/// How often each call is judged. A hot one would otherwise take all the time.
const RUNS_PER_CALL: usize = 2;
/// How often a function is entered before its calls are no longer watched.
const ENTRIES_PER_FUNCTION: usize = 6;

/// What the run has shown of one function.
struct Watch<'a> {
    function: &'a Function,
    entries: usize,
    at_entry: Option<Registers>,
    /// The calls still to be judged, by address, with the runs left.
    calls: BTreeMap<u64, (&'a Call, usize)>,
    /// The call in progress, with its registers and the outcomes at that time.
    pending: Option<(&'a Call, Registers, Vec<Outcome>)>,
}

struct Judge<'a> {
    target: Target,
    remote: Remote,
    sites: CallSites<'a>,
    tally: Tally,
}

pub(crate) fn judge(target: Target, executable: &Path, ir: &str) -> Result<Tally> {
    let functions = calls::find(target, executable, ir)?;
    let bytes = std::fs::read(executable)?;
    let (remote, sites) = (Remote::start(target, executable)?, CallSites::read(&bytes)?);
    let mut judge = Judge { target, remote, sites, tally: Tally::default() };
    let mut watches: Vec<_> = functions.iter().map(Watch::new).collect();
    let (mut inserted, mut here) = (BTreeSet::new(), None);
    loop {
        let mut wanted: BTreeSet<_> = watches.iter().flat_map(Watch::breakpoints).collect();
        if wanted.is_empty() {
            return Ok(judge.tally);
        }
        let step_over = here.is_some_and(|pc| wanted.remove(&pc));
        for &address in wanted.symmetric_difference(&inserted) {
            judge.remote.set_breakpoint(address, wanted.contains(&address))?;
        }
        inserted = wanted;
        if !judge.remote.resume(step_over)? {
            return Ok(judge.tally);
        }
        here = None;
        if !step_over {
            let registers = judge.remote.registers()?;
            watches.iter_mut().for_each(|watch| judge.visit(watch, &registers));
            here = Some(registers.pc);
        }
    }
}

impl<'a> Watch<'a> {
    fn new(function: &'a Function) -> Self {
        let calls = function.calls.iter().filter(|call| !call.arguments.is_empty());
        let calls = calls.map(|call| (call.pc, (call, RUNS_PER_CALL))).collect();
        Watch { function, entries: 0, at_entry: None, calls, pending: None }
    }

    fn breakpoints(&self) -> impl Iterator<Item = u64> {
        let entry = (!self.calls.is_empty()).then_some(self.function.entry);
        self.calls
            .keys()
            .copied()
            .chain(entry)
            .chain(self.pending.as_ref().map(|(call, ..)| call.return_pc))
    }
}

impl Judge<'_> {
    fn visit(&mut self, watch: &mut Watch<'_>, now: &Registers) {
        if now.pc == watch.function.entry {
            watch.at_entry = Some(now.clone());
            watch.entries += 1;
            if watch.entries > ENTRIES_PER_FUNCTION {
                watch.calls.clear();
            }
        }
        if let Some((call, passed, before)) =
            watch.pending.take_if(|(call, ..)| call.return_pc == now.pc)
        {
            let after = self.outcomes(watch, call, &passed, now);
            let worst = before
                .into_iter()
                .zip(after)
                .map(|(first, last)| if first == Outcome::Right { last } else { first });
            self.count(watch.function, call, worst);
        }
        let Some((call, runs)) = watch.calls.remove(&now.pc) else { return };
        if runs > 1 {
            watch.calls.insert(call.pc, (call, runs - 1));
        }
        let outcomes = self.outcomes(watch, call, now, now);
        if call.is_tail {
            self.count(watch.function, call, outcomes.into_iter());
        } else {
            watch.pending = Some((call, now.clone(), outcomes));
        }
    }

    fn count(&mut self, function: &Function, call: &Call, outcomes: impl Iterator<Item = Outcome>) {
        for (argument, outcome) in call.arguments.iter().zip(outcomes) {
            let name =
                format!("{} to {}", register_name(self.target, argument.register), call.callee);
            let at = format!("+{:#x}", call.pc - function.entry);
            let place = Place { function: function.name.clone(), at, name };
            self.tally.count(place, call.return_pc, outcome);
        }
    }

    fn outcomes(
        &mut self,
        watch: &Watch<'_>,
        call: &Call,
        passed: &Registers,
        now: &Registers,
    ) -> Vec<Outcome> {
        let Judge { target, remote, sites, .. } = self;
        let mut frame = Caller {
            target: *target,
            remote,
            now,
            at_entry: watch.at_entry.as_ref(),
            writable: &sites.writable,
        };
        let outcome = |argument: &calls::Argument| {
            let (Some(value), Some(truth)) = (
                sites.value(call.pc, call.return_pc, argument.register),
                passed.get(argument.register),
            ) else {
                return Outcome::Absent;
            };
            let wrong = |shown| Outcome::Wrong { shown, truth: format!("{truth:#x}") };
            match sites.evaluate(value, &mut frame) {
                Ok(shown) if (shown ^ truth) << (64 - argument.bits) == 0 => Outcome::Right,
                Ok(shown) => wrong(format!("{shown:#x}")),
                Err(Failure::Destroyed(what)) => {
                    wrong(format!("whatever the callee leaves in {what}"))
                }
                Err(Failure::Unreadable(why)) => Outcome::Unreadable(why),
            }
        };
        call.arguments.iter().map(outcome).collect()
    }
}

/// A caller's frame, without what its callee may destroy.
struct Caller<'a> {
    target: Target,
    remote: &'a mut Remote,
    now: &'a Registers,
    at_entry: Option<&'a Registers>,
    writable: &'a [Range<u64>],
}

impl Caller<'_> {
    fn stack_pointer(&self) -> u16 {
        match self.target {
            Target::X86_64 => 7,
            Target::Aarch64 => 31,
        }
    }
}

impl Machine for Caller<'_> {
    fn register(&mut self, register: u16) -> Reading {
        let preserved = match self.target {
            Target::X86_64 => matches!(register, 3 | 6 | 7 | 12..=15),
            Target::Aarch64 => matches!(register, 19..=29 | 31 | 72..=79),
        };
        self.now
            .get(register)
            .filter(|_| preserved)
            .ok_or_else(|| Failure::Destroyed(register_name(self.target, register)))
    }

    fn entry_value(&mut self, register: u16) -> Reading {
        let value = self.at_entry.and_then(|registers| registers.get(register));
        value.ok_or_else(|| {
            Failure::Unreadable(format!(
                "no entry value for {}",
                register_name(self.target, register)
            ))
        })
    }

    fn memory(&mut self, address: u64, size: u8) -> Reading {
        const STACK_SIZE: u64 = 1 << 20;
        let top = self.register(self.stack_pointer())?;
        let is_free_stack = (top.saturating_sub(STACK_SIZE)..top).contains(&address);
        if is_free_stack || self.writable.iter().any(|section| section.contains(&address)) {
            return Err(Failure::Destroyed(format!("memory at {address:#x}")));
        }
        self.remote
            .memory(address, size)
            .ok_or_else(|| Failure::Destroyed(format!("unmapped memory at {address:#x}")))
    }

    fn canonical_frame_address(&mut self) -> Reading {
        let return_address = if self.target == Target::X86_64 { 8 } else { 0 };
        Ok(self.entry_value(self.stack_pointer())? + return_address)
    }
}

fn register_name(target: Target, register: u16) -> String {
    match (target, register) {
        (Target::X86_64, 0..8) => {
            ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"][usize::from(register)].into()
        }
        (Target::X86_64, 17..) => format!("xmm{}", register - 17),
        (Target::X86_64, _) => format!("r{register}"),
        (Target::Aarch64, 64..) => format!("v{}", register - 64),
        (Target::Aarch64, _) => format!("x{register}"),
    }
}
