//! Finds the instructions that LLVM has moved past assignments.
//!
//! A debugger that stops at such an instruction names its line, so the variables must have the values
//! of that line there, and not those of the debug instructions around it. A call is never moved.

use crate::assignments::Assignments;
use crate::claim::Position;
use crate::splits::{Split, splits};
use mirpipe_analysis::Dominators;
use mirpipe_analysis::source::{SourceOrder, Step};
use mirpipe_plugin_api::ir::{Block, Flags, Function, Inst, Instruction, Loc, Sym, Var};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// An assignment in the present block.
#[derive(Clone, Copy)]
struct Placed {
    unit: u32,
    inst: Inst,
    /// Its position in the block.
    index: u32,
    step: Step,
    /// Of the assignments next to it that share its IR block: the last step of those up to it, and
    /// the first of those from it on. LLVM does not keep them all in turn.
    latest: Step,
    earliest: Step,
}

/// An assignment that an instruction has changed places with.
pub struct Passed {
    pub unit: u32,
    pub inst: Inst,
    /// The position on its other side.
    pub home: Position,
}

/// The position of a store to a variable in memory, its first and last step, and the variable.
type Store = (u32, (Step, Step), Var);

/// Where an instruction belongs.
pub enum Home {
    Here,
    /// In its block, on the other side of any of these. The furthest come first.
    Across(Vec<Passed>),
    /// At the first step, in another block. The code around it is at the second.
    Elsewhere(Step, Step),
}

pub struct Moved {
    order: SourceOrder,
    /// By name, the first step of each IR block.
    starts: FxHashMap<Sym, Step>,
    splits: Vec<Split>,
    block: Block,
    start: Option<Step>,
    placed: Vec<Placed>,
    /// The units whose own assignments are out of turn there, as where LLVM has merged blocks.
    shuffled: Vec<u32>,
    /// The stores of the present block.
    stores: Vec<Store>,
    /// The position of each of its calls, with their first and last step.
    calls: Vec<(u32, (Step, Step))>,
}

impl Moved {
    pub fn new(function: &Function, dominators: &Dominators) -> Self {
        let order: SourceOrder = function.fact().unwrap_or_default();
        let starts: FxHashMap<_, _> =
            order.blocks.iter().map(|&(start, name)| (name, start)).collect();
        Self {
            splits: splits(function, dominators, &order, &starts),
            order,
            starts,
            block: Block::NONE,
            start: None,
            placed: Vec::new(),
            shuffled: Vec::new(),
            stores: Vec::new(),
            calls: Vec::new(),
        }
    }

    pub fn enter(&mut self, function: &Function, assignments: &Assignments, block: Block) {
        self.block = block;
        self.start = function[block].name.get().and_then(|name| self.starts.get(&name)).copied();
        self.placed.clear();
        self.placed.extend(function.block_insts(block).zip(1..).filter_map(
            |((inst, instruction), index)| {
                let (unit, _) = assignments.by_inst[inst.index()]?;
                let step = self.order.record(instruction.location)?;
                Some(Placed { unit, inst, index, step, latest: step, earliest: step })
            },
        ));
        let calls = function.block_insts(block).zip(1..).filter(|it| it.0.1.is(Flags::CALL));
        self.calls = calls
            .filter_map(|((_, call), index)| Some((index, self.steps(call.location)?)))
            .collect();
        self.stores = self.stores_of(function, block);
        // A record may be said again once its value exists, which is out of its turn.
        let mut seen = FxHashSet::default();
        self.placed.retain(|placed| seen.insert((placed.step, placed.unit)));
        self.shuffled = self.find_shuffled();
        for run in self.placed.chunk_by_mut(|a, b| self.order.share_block(a.step, b.step)) {
            (1..run.len()).for_each(|at| run[at].latest = run[at].step.max(run[at - 1].latest));
            for at in (1..run.len()).rev() {
                run[at - 1].earliest = run[at - 1].step.min(run[at].earliest);
            }
        }
    }

    fn find_shuffled(&self) -> Vec<u32> {
        let mut previous = FxHashMap::default();
        let is_late = |it: &&Placed| {
            let earlier = previous.insert(it.unit, it.step);
            earlier.is_some_and(|step| step > it.step && self.order.share_block(step, it.step))
        };
        let units: BTreeSet<_> = self.placed.iter().filter(is_late).map(|it| it.unit).collect();
        units.into_iter().collect()
    }

    /// The units for which no position of the present block has the value that `instruction` needs.
    pub fn shuffled(&self, instruction: &Instruction) -> &[u32] {
        self.steps_if_movable(instruction).map_or(&[], |_| &self.shuffled)
    }

    fn stores_of(&self, function: &Function, block: Block) -> Vec<Store> {
        let (mut all, mut seen, mut merged) = (Vec::new(), FxHashSet::default(), Vec::new());
        for ((_, store), index) in
            function.block_insts(block).zip(1..).filter(|it| it.0.1.is(Flags::MAY_STORE))
        {
            let (steps, own) =
                (self.steps(store.location), entries(&self.order.stores, store.location));
            all.extend(own.iter().map(|it| (index, steps.unwrap_or((0, 0)), it.1)));
            seen.extend(store.location.get());
            let is_merged = steps.is_none() || store.memory.len() > 1 || !own.is_empty();
            merged.extend(
                (is_merged && !store.is(Flags::CALL | Flags::FRAME_SETUP)).then_some(index),
            );
        }
        // A store that is not there any more, or has no location, may be part of any other, from the
        // first to the last.
        let start = self.start.unwrap_or(Step::MAX);
        let in_turn = &self.order.stores_in_turn;
        let own = in_turn[in_turn.partition_point(|it| it.0 < start)..].iter();
        for &(step, location, var) in own.take_while(|it| self.order.share_block(start, it.0)) {
            let (earlier, later) =
                self.calls.split_at(self.calls.partition_point(|it| it.1.1 < step));
            let calls = (earlier.last(), later.iter().find(|it| it.1.0 > step));
            let after = merged.partition_point(|&it| it < calls.0.map_or(0, |call| call.0));
            let before = merged.partition_point(|&it| it < calls.1.map_or(u32::MAX, |call| call.0));
            let between = merged.get(after..before).filter(|_| !seen.contains(&location));
            let ends = between.into_iter().flat_map(|it| it.first().into_iter().chain(it.last()));
            all.extend(ends.map(|&index| (index, (step, step), var)));
        }
        all
    }

    /// Where the `instruction` at position `index` of the present block belongs.
    pub fn home(&self, instruction: &Instruction, index: u32) -> Home {
        let own = entries(&self.order.instructions, instruction.location);
        if own.is_empty() || instruction.is(Flags::CALL | Flags::FRAME_SETUP) {
            return Home::Here;
        }
        let (before, after) =
            self.placed.split_at(self.placed.partition_point(|it| it.index < index));
        let (previous, next) =
            (before.last().map(|it| it.step + 1), after.first().map(|it| it.step));
        let Split { above, below } = self.splits[self.block.index()];
        let Some(present) = previous.or(above.map(|it| it + 1)).or(self.start).or(next) else {
            return Home::Here;
        };
        // Of the copies that unrolling has made, it is taken for the nearest.
        let split = own.partition_point(|it| it.1 < present);
        let (earlier, later) = (own[..split].last().map(|it| it.1), own.get(split).map(|it| it.1));
        let is_near = |&step: &Step| {
            [Some(present), next].into_iter().flatten().any(|it| self.order.share_block(step, it))
        };
        let distance = |step: Step| {
            next.map_or(0, |next| step.saturating_sub(next)) + present.saturating_sub(step)
        };
        let near =
            earlier.into_iter().chain(later).filter(is_near).min_by_key(|&step| distance(step));
        let Some(step) = near else {
            return earlier.or(later).map_or(Home::Here, |step| Home::Elsewhere(step, present));
        };
        let is_split_off = above.is_some_and(|it| it > step && self.order.share_block(it, step))
            || below.is_some_and(|it| it < step && self.order.share_block(it, step));
        match is_split_off {
            true => Home::Elsewhere(step, present),
            false => Home::Across(self.passed(step, before, after)),
        }
    }

    /// Those of the assignments `before` and `after` an instruction that belong on the other side of `step`.
    fn passed(&self, step: Step, before: &[Placed], after: &[Placed]) -> Vec<Passed> {
        let is_near = |it: &Placed| self.order.share_block(it.step, step);
        let early = before.iter().rev().take_while(|it| it.latest > step && is_near(it)).count();
        let late = after.iter().take_while(|it| it.earliest < step && is_near(it)).count();
        let early = before[before.len() - early..].iter().filter(|it| it.step > step);
        let late = after[..late].iter().rev().filter(|it| it.step < step);
        let passed = |it: &Placed, index| Passed {
            unit: it.unit,
            inst: it.inst,
            home: Position { block: self.block, index },
        };
        early
            .map(|it| passed(it, it.index))
            .chain(late.map(|it| passed(it, it.index + 1)))
            .collect()
    }

    /// The variables whose memory is early or late at the `instruction` at position `index`, since a
    /// store has changed places with it.
    pub fn out_of_step(&self, instruction: &Instruction, index: u32) -> impl Iterator<Item = Var> {
        let own = self.steps_if_movable(instruction);
        let is_swapped = move |&&(at, store, _): &&Store| {
            own.is_some_and(|own| if at < index { own.1 < store.0 } else { store.1 < own.0 })
        };
        self.stores.iter().filter(is_swapped).map(|store| store.2)
    }

    /// Whether the `instruction` at position `index` may have changed places with a call,
    /// which may write any variable in memory.
    pub fn has_passed_a_call(&self, instruction: &Instruction, index: u32) -> bool {
        let Some(own) = self.steps_if_movable(instruction) else { return false };
        let (before, after) = self.calls.split_at(self.calls.partition_point(|it| it.0 < index));
        let precedes =
            |first: Step, second: Step| first < second && self.order.share_block(first, second);
        self.order.displaced.binary_search(&instruction.location).is_ok()
            || before.last().is_some_and(|call| precedes(own.1, call.1.0))
            || after.first().is_some_and(|call| precedes(call.1.1, own.0))
    }

    fn steps_if_movable(&self, instruction: &Instruction) -> Option<(Step, Step)> {
        let may_move = !instruction.is(Flags::CALL | Flags::FRAME_SETUP);
        self.steps(instruction.location).filter(|_| may_move)
    }

    /// The first and last step of the IR's instructions at `location`, and only of those in the
    /// present block if it has any. The store that puts a parameter into its object has neither.
    fn steps(&self, location: Loc) -> Option<(Step, Step)> {
        let all = entries(&self.order.instructions, location);
        let rest = &all[all.partition_point(|it| Some(it.1) < self.start)..];
        let is_near =
            |it: &(Loc, Step)| self.start.is_some_and(|at| self.order.share_block(at, it.1));
        let own = Some(&rest[..rest.partition_point(is_near)]).filter(|it| !it.is_empty());
        Some((own.unwrap_or(all).first()?.1, own.unwrap_or(all).last()?.1))
    }

    /// Whether `var` may have been assigned between two steps.
    pub fn differs(&self, var: Var, a: Step, b: Step) -> bool {
        self.order.assignments.get(var.index()).is_some_and(|own| own.at(a).0 != own.at(b).0)
    }
}

/// The entries of a sorted `table` that have `location`.
fn entries<T>(table: &[(Loc, T)], location: Loc) -> &[(Loc, T)] {
    let rest = &table[table.partition_point(|it| it.0 < location)..];
    &rest[..rest.partition_point(|it| it.0 == location)]
}
