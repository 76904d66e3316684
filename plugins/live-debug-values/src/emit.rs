//! Walks the layout, and states a unit's place whenever its claim changes or its place is lost.

use crate::assignments::Assignments;
use crate::claim::{Cause, Claim, Position};
use crate::flow::{Flow, Solver};
use crate::locate::locate;
use crate::losses::Gaps;
use crate::moved::{Home, Moved, Passed};
use crate::states::States;
use crate::timeline::{Presence, Writes, presence_changes};
use crate::watch::Watch;
use mirpipe_analysis::values::{Cursor, Renderer, Sources, Trace, Value, Write};
use mirpipe_analysis::{Scopes, clobbers, is_inlined, raise, raise_undef, registers_read};
use mirpipe_plugin_api::facts::{Move, Moves, Place, Point};
use mirpipe_plugin_api::ir::{Block, DebugForm, DebugOperand, Flags, Inst};
use mirpipe_plugin_api::{Anchor, Output};
use std::collections::BTreeMap;

/// Where the debug values being stated go.
#[derive(Clone, Copy)]
struct Here {
    anchor: Anchor,
    point: Point,
}

struct Emitter<'a, 'f> {
    trace: &'a Trace<'f>,
    assignments: &'a Assignments,
    flows: &'a [Flow],
    solver: &'a Solver<'a>,
    output: &'a mut Output,
    cursor: Cursor,
    renderer: Renderer,
    states: States,
    /// The units that are not away, and some that have just left.
    present: Vec<u32>,
    by_cell: Watch,
    by_family: Watch,
    gaps: Gaps<'f>,
    moves: Moves,
    stated: usize,
}

pub fn emit(
    trace: &Trace<'_>,
    scopes: &Scopes,
    assignments: &Assignments,
    flows: &[Flow],
    solver: &Solver<'_>,
    sources: Sources,
    output: &mut Output,
) {
    let machine = &trace.machine;
    let count = assignments.units.len();
    let mut emitter = Emitter {
        trace,
        assignments,
        flows,
        solver,
        output,
        cursor: Cursor::new(&machine.graph, machine.cells.count()),
        renderer: Renderer::new(sources),
        states: States::new(count),
        present: Vec::new(),
        by_cell: Watch::new(machine.cells.count()),
        by_family: Watch::new(machine.graph.count()),
        gaps: Gaps::new(machine.function, count),
        moves: Moves::default(),
        stated: 0,
    };
    emitter.walk(scopes);
    emitter.output.count("places stated", emitter.stated);
    emitter.output.publish(&emitter.moves);
    emitter.gaps.publish(emitter.output);
}

impl Emitter<'_, '_> {
    fn walk(&mut self, scopes: &Scopes) {
        let function = self.trace.machine.function;
        let all_writes = Writes::new(self.trace);
        let mut writes = all_writes.all().iter().copied();
        let mut changes =
            presence_changes(function, scopes, &self.assignments.units).into_iter().peekable();
        let (mut moved, mut ordinal) = (Moved::new(function, &self.solver.dominators), 0);
        for block in function.block_ids() {
            self.write(writes.by_ref().take(all_writes.at_start[block.index()]), Inst::NONE);
            self.enter(block);
            moved.enter(function, self.assignments, block);
            let insts = function[block].insts.as_slice();
            for (index, &inst) in insts.iter().enumerate() {
                while let Some((_, unit, presence)) = changes.next_if(|change| change.0 <= ordinal)
                {
                    self.set_presence(unit, presence, block, Point::before(ordinal));
                }
                let after =
                    insts.get(index + 1).map_or(Anchor::End(block), |&next| Anchor::Before(next));
                let point = Point::before(ordinal);
                if let Some((unit, claim)) = self.assignments.by_inst[inst.index()] {
                    self.assign(unit, claim, inst, block, Here { anchor: after, point });
                } else if function[inst].emits_code() {
                    let claims = self.claims_at_home(&moved, inst, index as u32 + 1);
                    self.flush_with(claims, inst, Here { anchor: Anchor::Before(inst), point });
                    if function[inst].is(Flags::CALL) {
                        let clobbers = self.trace.call_clobbers(inst).len();
                        self.write(writes.by_ref().take(clobbers), inst);
                        let point = Point::in_call(ordinal);
                        self.during_call(inst, Here { anchor: after, point });
                    }
                    self.write(writes.by_ref().take(self.trace.results(inst).len()), inst);
                    ordinal += 1;
                }
            }
        }
        let units = 0..self.assignments.units.len() as u32;
        units.for_each(|unit| self.gaps.end(unit, Point::before(ordinal)));
    }

    /// The claims that differ at the place from which `inst` was moved to position `index`.
    fn claims_at_home(&mut self, moved: &Moved, inst: Inst, index: u32) -> Vec<(u32, Claim)> {
        let (units, machine) = (&self.assignments.units, &self.trace.machine);
        let instruction = &machine.function[inst];
        let home = moved.home(instruction, index);
        let mut claims = self.claims_at(moved, &home);
        let lost = (Claim::Lost(Cause::Moved), Inst::NONE);
        claims.extend(moved.shuffled(instruction).iter().map(|&unit| (unit, lost)));
        let stored = moved.out_of_step(instruction, index);
        let stored = stored.flat_map(|var| &self.assignments.by_var[var.index()]);
        let is_far =
            matches!(home, Home::Elsewhere(..)) || moved.has_passed_a_call(instruction, index);
        for &unit in stored.chain(self.present.iter().take_while(|_| is_far)) {
            if claims
                .get(&unit)
                .map_or(self.states[unit].claim, |it| it.0)
                .reads_memory(&machine.graph)
            {
                claims.insert(unit, lost);
            }
        }
        claims.retain(|&unit, (claim, _)| {
            self.states[unit].presence == Presence::InScope && self.states[unit].claim != *claim
        });
        let note = |(unit, (claim, passed)): (u32, (Claim, Inst))| {
            let part = (units[unit as usize].var, units[unit as usize].fragment);
            self.moves.0.extend(passed.get().map(|passed| Move { inst, passed, part }));
            (unit, claim)
        };
        claims.into_iter().map(note).collect()
    }

    /// The claims at `home` of the units that are assigned between there and here, each with the
    /// assignment that it is next to.
    fn claims_at(&self, moved: &Moved, home: &Home) -> BTreeMap<u32, (Claim, Inst)> {
        let units = &self.assignments.units;
        match *home {
            Home::Here => BTreeMap::new(),
            Home::Across(ref passed) => {
                let mut claims = BTreeMap::new();
                for &Passed { unit, inst, home } in passed {
                    for unit in units[unit as usize].overlaps.iter().copied().chain([unit]) {
                        let (flow, steps) =
                            (&self.flows[unit as usize], &units[unit as usize].steps);
                        let claim = || (flow.before(&self.solver.dominators, steps, home), inst);
                        claims.entry(unit).or_insert_with(claim);
                    }
                }
                claims
            }
            Home::Elsewhere(own, present) => {
                let differs = |&&unit: &&u32| moved.differs(units[unit as usize].var, own, present);
                let assigned = self.present.iter().filter(differs);
                assigned.map(|&unit| (unit, (Claim::Lost(Cause::Moved), Inst::NONE))).collect()
            }
        }
    }

    /// States the places for `inst`, with `claims` in force for that instruction alone.
    fn flush_with(&mut self, mut claims: Vec<(u32, Claim)>, inst: Inst, here: Here) {
        let mut exchange = |states: &mut States| {
            for (unit, claim) in &mut claims {
                std::mem::swap(&mut states[*unit].claim, claim);
                states[*unit].blame = inst;
                states.touch(*unit);
            }
        };
        exchange(&mut self.states);
        self.flush(here);
        exchange(&mut self.states);
    }

    fn during_call(&mut self, call: Inst, here: Here) {
        let machine = &self.trace.machine;
        let left_frame = machine.stack_pointer.filter(|_| machine.function[call].is(Flags::RETURN));
        let Some(cell) = left_frame else { return self.flush(here) };
        // A debugger shows a frame for a tail call too, but its stack is the callee's by then.
        let (value, lasts) = (self.cursor.contents()[cell.index()], self.cursor.lasts(cell));
        self.write([(Write { cell, value: Value::NOTHING }, 0)].into_iter(), call);
        self.flush(here);
        self.write([(Write { cell, value }, lasts)].into_iter(), Inst::NONE);
    }

    fn write(&mut self, writes: impl Iterator<Item = (Write, u32)>, by: Inst) {
        let machine = &self.trace.machine;
        for (write, lasts) in writes {
            self.cursor.write(&machine.graph, write, lasts);
            let waiting = self.by_family.take(machine.graph.family(write.value).index());
            for (unit, version) in self.by_cell.take(write.cell.index()).chain(waiting) {
                let state = &mut self.states[unit];
                if state.version != version {
                    continue;
                }
                let is_clobbered =
                    |reg| clobbers(machine.function, &machine.function[by], reg, machine.registers);
                if by != Inst::NONE
                    && state
                        .shown
                        .as_ref()
                        .is_some_and(|place| registers_read(place).any(is_clobbered))
                {
                    state.shown = None;
                }
                state.blame = by;
                self.states.touch(unit);
            }
        }
    }

    fn enter(&mut self, block: Block) {
        let mut present = std::mem::take(&mut self.present);
        present.retain(|&unit| {
            let stays = self.states[unit].presence != Presence::Away;
            self.states[unit].is_listed = stays;
            if stays {
                self.refresh(unit, block);
            }
            stays
        });
        self.present = present;
    }

    /// Gives `unit` its claim for the start of `block`, unless it has a later one.
    fn refresh(&mut self, unit: u32, block: Block) {
        let (dominators, state) = (&self.solver.dominators, &self.states[unit]);
        if state.block == block || state.steady.contains(&dominators.subtree(block).start) {
            return;
        }
        let (flow, steps) =
            (&self.flows[unit as usize], &self.assignments.units[unit as usize].steps);
        let claim = flow.before(dominators, steps, Position { block, index: 1 });
        self.states.set_claim(unit, claim, block, Inst::NONE);
        self.states[unit].steady = flow.steady(dominators, block);
    }

    fn set_presence(&mut self, unit: u32, presence: Presence, block: Block, at: Point) {
        let state = &mut self.states[unit];
        state.presence = presence;
        let shown = state.shown.is_some();
        match presence {
            Presence::InScope => {
                if !std::mem::replace(&mut state.is_listed, true) {
                    self.present.push(unit);
                }
                self.refresh(unit, block);
            }
            _ => self.gaps.end(unit, at),
        }
        if (presence, shown) == (Presence::InScope, false)
            || (presence, shown) == (Presence::Away, true)
        {
            self.states.touch(unit);
        }
    }

    fn assign(&mut self, unit: u32, claim: Claim, inst: Inst, block: Block, here: Here) {
        let machine = &self.trace.machine;
        for &other in &self.assignments.units[unit as usize].overlaps {
            self.states.set_claim(other, Claim::Lost(Cause::Ended), block, inst);
            self.update(other, here, false);
        }
        self.states.set_claim(unit, claim, block, inst);
        let state = &mut self.states[unit];
        if let Some(value) = machine.function[inst].debug_value() {
            state.as_list = matches!(value.form, DebugForm::List | DebugForm::InstrRef);
            state.named = match *value.operands.as_slice() {
                [DebugOperand::Reg(reg, _)] => machine.cells.of_register(reg, machine.registers),
                _ => None,
            };
        }
        self.update(unit, here, true);
    }

    fn flush(&mut self, here: Here) {
        if self.states.dirty.is_empty() {
            return;
        }
        let mut dirty = std::mem::take(&mut self.states.dirty);
        // Ending a unit would also end an overlapping one that had just begun.
        dirty.sort_unstable_by_key(|&unit| {
            (!matches!(self.states[unit].claim, Claim::Lost(_)), unit)
        });
        for unit in dirty.drain(..) {
            if self.states[unit].dirty {
                self.update(unit, here, false);
            }
        }
        self.states.dirty = dirty;
    }

    /// Finds the place of `unit` afresh, and states it if it is new or `assigned`.
    fn update(&mut self, unit: u32, here: Here, assigned: bool) {
        let state = &mut self.states[unit];
        state.dirty = false;
        state.version += 1;
        let place = if state.presence == Presence::InScope {
            self.find(unit, here, assigned)
        } else {
            None
        };
        let state = &mut self.states[unit];
        if place == state.shown && !(assigned && place.is_some()) {
            return;
        }
        let info = &self.assignments.units[unit as usize];
        let mut value = match &place {
            Some(place) => raise(info.var, info.fragment, place, state.as_list),
            None => raise_undef(info.var, info.fragment, state.as_list),
        };
        value.for_call = here.point.is_in_call();
        self.stated += usize::from(place.is_some());
        state.shown = place;
        self.output.insert_value(
            here.anchor,
            value,
            self.trace.machine.function.metadata[info.var].location,
        );
    }

    fn find(&mut self, unit: u32, here: Here, assigned: bool) -> Option<Place> {
        let (state, info) = (&mut self.states[unit], &self.assignments.units[unit as usize]);
        let function = self.trace.machine.function;
        self.renderer.is_inlined = is_inlined(function, function.metadata[info.var].scope);
        let named = (state.named.is_some(), state.named.filter(|_| assigned));
        let found = locate(
            &mut self.renderer,
            &self.trace.machine,
            &self.cursor,
            (state.claim, info.bits),
            named,
        );
        self.renderer
            .reads
            .iter()
            .for_each(|cell| self.by_cell.add(cell.index(), unit, state.version));
        if found.is_err() || self.renderer.uses_entry {
            self.renderer
                .missed
                .iter()
                .for_each(|family| self.by_family.add(family.index(), unit, state.version));
        }
        match found {
            Ok(_) => self.gaps.end(unit, here.point),
            Err(Cause::NotYetComputed) if state.had_place => {
                self.gaps.begin(unit, info.var, Cause::Overwritten, here.point, state.blame)
            }
            Err(cause) => self.gaps.begin(unit, info.var, cause, here.point, state.blame),
        }
        state.had_place |= found.is_ok();
        found.ok()
    }
}
