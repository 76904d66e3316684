//! Walks the dominator tree, and describes a variable anew wherever its value or its home changes.

use crate::copies::{CopyId, is_merged_call};
use crate::helpers::{self, Companion};
use crate::homes::Homes;
use crate::losses;
use crate::memory::{Content, Lagging};
use crate::position::Position;
use crate::promoted::Promoted;
use crate::resolve::{Resolver, shared};
use crate::tails;
use crate::track::{Description, Track, absent};
use mirpipe_analysis::source::{Body, Cell, Step, Stores, TermId, Unit, is_call, unit_bits};
use mirpipe_plugin_api::Stage;
use mirpipe_plugin_api::facts::{
    Culprits, Helpers, Loss, Losses, RecordKind, SourceRecord, SourceValue,
};
use mirpipe_plugin_api::ir::{Block, Fragment, Inst, Loc, Scope, Var};
use mirpipe_plugin_api::value::Value;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Range;

/// What a track follows.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Unit(CopyId, &'a Unit),
    Promoted(&'a Promoted<'a>),
    /// By its position among the lagging variables.
    Memory(usize),
}

struct Followed<'a> {
    subject: Subject<'a>,
    track: Track,
    companion: Companion,
    serves: Served,
}

/// A description serves these steps of the captured function, up to this step of ours.
type Served = (Range<Step>, Step);

struct Emitter<'a> {
    resolver: Resolver<'a>,
    body: &'a Body<'a>,
    homes: Homes,
    lagging: Vec<Lagging<'a>>,
    displaced: &'a [Vec<u32>],
    sunk: FxHashSet<u32>,
    followed: Vec<Followed<'a>>,
    /// By scope, the positions in `followed` of its variables.
    by_scope: Vec<Vec<usize>>,
    /// By scope, what all its variables' descriptions serve.
    served: Vec<Served>,
    /// Losses are noted only with these.
    culprits: Option<&'a Culprits>,
    losses: Losses,
}

/// What the pass has to say.
#[derive(Default)]
pub struct Written {
    /// Each with the instruction that it goes before.
    pub records: Vec<(u32, SourceRecord)>,
    pub helpers: Helpers,
    pub losses: Losses,
}

pub fn records<'a>(
    mut resolver: Resolver<'a>,
    lagging: Vec<Lagging<'a>>,
    promoted: &'a [Promoted<'a>],
    displaced: &'a [Vec<u32>],
    culprits: Option<&'a Culprits>,
) -> Written {
    let (body, homes) = (resolver.terms.body, Homes::new(&mut resolver.terms));
    let by_scope = vec![Vec::new(); body.metadata.scopes.len()];
    let sunk = tails::sunk(&resolver);
    let (followed, served) = (Vec::new(), vec![(0..0, 0); by_scope.len()]);
    let mut emitter = Emitter {
        resolver,
        body,
        homes,
        lagging,
        displaced,
        sunk,
        followed,
        by_scope,
        served,
        culprits,
        losses: Losses::default(),
    };
    emitter.follow_all(promoted);
    emitter.enter_function();
    body.instructions().for_each(|index| emitter.visit(index));
    let helpers = Helpers(helpers::arguments(&mut emitter.resolver, &mut emitter.homes));
    let mut written = Written { helpers, losses: emitter.losses, ..Written::default() };
    for Followed { track, companion, .. } in emitter.followed {
        written.records.extend(track.records(body));
        written.helpers.0.extend(companion.finish(body));
    }
    written
}

impl<'a> Emitter<'a> {
    fn follow_all(&mut self, promoted: &'a [Promoted<'a>]) {
        let units = self.resolver.copies.all.iter().enumerate().flat_map(|(id, copy)| {
            let units = copy.assignments.units.iter();
            units.map(move |unit| (Subject::Unit(id, unit), copy.variable(unit.var), unit.fragment))
        });
        let lagging = self.lagging.iter().enumerate();
        let lagging =
            lagging.map(|(at, it)| (Subject::Memory(at), it.resident.var, it.resident.fragment));
        let promoted = promoted.iter().map(|it| (Subject::Promoted(it), it.var, it.fragment));
        for (subject, var, fragment) in
            units.chain(lagging).chain(promoted).filter(|each| each.1 != Var::NONE)
        {
            self.by_scope[self.body.metadata[var].scope.index()].push(self.followed.len());
            self.followed.push(Followed {
                subject,
                track: Track::new(var, fragment),
                companion: Companion::new(var, fragment),
                serves: (0..0, 0),
            });
        }
    }

    /// The parameters have their first values from the prologue on.
    fn enter_function(&mut self) -> Option<()> {
        let mut copies = self.resolver.copies.all.iter();
        let own = copies.find(|copy| self.body.metadata[copy.scope].parent == Scope::NONE)?;
        let entry = Position::between(own.assignments.entry?, own.assignments.entry?);
        // Memory holds a parameter only after the stores that lead the block.
        let in_memory = |followed: &Followed| matches!(followed.subject, Subject::Memory(_));
        for at in self.by_scope[own.scope.index()].clone() {
            if !in_memory(&self.followed[at]) {
                self.describe(at, &entry, self.body.first_place(Block(0))?);
            }
        }
        self.update(own.scope, &entry, self.body.first_position(Block(0))?);
        Some(())
    }

    fn visit(&mut self, index: u32) {
        let copies = self.resolver.copies;
        let mut latest = (Loc::NONE, Position::default());
        for (scope, location) in copies.stops(index) {
            let Some(copy) = copies.of(scope).filter(|_| !self.by_scope[scope.index()].is_empty())
            else {
                continue;
            };
            if latest.0 != location {
                latest = match self.sunk.contains(&index) {
                    true => (location, copies.anywhere(copy)),
                    false => (location, copies.position(copy, index, location)),
                };
            }
            if !latest.1.is_empty() {
                self.update(scope, &latest.1, index);
            }
        }
    }

    /// Gives the variables of `scope` their values at `position`, from the instruction `index` on.
    fn update(&mut self, scope: Scope, position: &Position, index: u32) {
        let (steps, until) = &self.served[scope.index()];
        if self.body.step(index) < *until
            && position.is_within(steps)
            && !is_merged_call(self.body, index)
        {
            return;
        }
        let mut all = (0..Step::MAX, Step::MAX);
        for at in 0..self.by_scope[scope.index()].len() {
            let at = self.by_scope[scope.index()][at];
            self.describe(at, position, index);
            let Followed { subject, serves: (steps, until), .. } = &self.followed[at];
            // The others depend on whether the instruction is in a call, so their scope is never skipped.
            let until = if matches!(subject, Subject::Unit(..)) { *until } else { 0 };
            all = (shared(&all.0, steps), until.min(all.1));
        }
        self.served[scope.index()] = all;
    }

    fn describe(&mut self, at: usize, position: &Position, index: u32) {
        let (step, is_merged) = (self.body.step(index), is_merged_call(self.body, index));
        let Followed { subject, track: Track { var, .. }, ref serves, .. } = self.followed[at];
        let during = (!matches!(subject, Subject::Unit(..)) && self.is_in_call(index, var))
            .then(|| position.during_call());
        if step < serves.1 && during.as_ref().unwrap_or(position).is_within(&serves.0) && !is_merged
        {
            return;
        }
        self.homes.until = if is_merged { step + 1 } else { self.body.dominated(step).end };
        let (description, served) = match subject {
            Subject::Unit(copy, unit) => {
                let (term, served) = position.at(&unit.values);
                let term = term.filter(|&it| !is_merged || !self.resolver.is_unrolled(copy, it));
                let value = self.value(copy, term, step);
                let record = self.record_or_ghost(at, value, index);
                self.note_loss(&record, term.map(|it| (copy, it)), index);
                ([record].into(), served)
            }
            Subject::Promoted(promoted) => {
                let (value, served) = self.promoted(promoted, position, during.as_ref(), index);
                ([self.record_or_ghost(at, value, index)].into(), served)
            }
            Subject::Memory(lagging) => {
                (self.in_memory(lagging, during.as_ref().unwrap_or(position), index), 0..0)
            }
        };
        self.followed[at].serves = (served, self.homes.until);
        self.followed[at].track.describe(self.body, index, description);
    }

    fn note_loss(
        &mut self,
        record: &SourceRecord,
        term: Option<(CopyId, TermId)>,
        index: u32,
    ) -> Option<()> {
        let culprits = self.culprits.filter(|_| record.operands[..] == [SourceValue::Undef])?;
        let cause =
            losses::cause(&mut self.resolver, culprits, term?, self.body.step(index)).into();
        let line = self.body.metadata[self.body.instruction(index).location.get()?].line;
        let loss = Loss { stage: Stage::Optimised, cause, from: None, inst: Inst::NONE, line };
        self.losses.0.push((record.kind.var()?, loss));
        Some(())
    }

    /// Whether the instruction is a call of the function that has `var`, or is inlined there.
    fn is_in_call(&self, index: u32, var: Var) -> bool {
        let metadata = self.body.metadata;
        let inlined_at = |scope: Scope| metadata[scope].inlined_at;
        let own = self.body.instruction(index).location.get();
        is_call(self.body, index)
            || own
                .is_some_and(|it| inlined_at(metadata[it].scope) != inlined_at(metadata[var].scope))
    }

    fn is_displaced(&self, copy: CopyId, index: u32) -> bool {
        self.displaced[copy].binary_search(&index).is_ok() || self.sunk.contains(&index)
    }

    fn value(&mut self, copy: CopyId, term: Option<TermId>, step: Step) -> Value {
        let Some(term) = term else { return Value::NOTHING };
        let (value, steps) = self.resolver.resolve(copy, term, step);
        self.homes.until = self.homes.until.min(steps.end);
        value
    }

    /// The value of a promoted piece, and the steps of the source that it serves.
    fn promoted(
        &mut self,
        promoted: &Promoted,
        position: &Position,
        during: Option<&Position>,
        index: u32,
    ) -> (Value, Range<Step>) {
        let step = self.body.step(index);
        let at = |position: &Position| {
            promoted.cell.map_or((None, 0..Step::MAX), |(cell, _)| position.at(&cell.values))
        };
        let (term, served) = match during.map(at) {
            Some((_, served)) if served.is_empty() => Some(at(&position.after_call()))
                .filter(|it| it.0.is_none())
                .unwrap_or((None, served)),
            agreed => agreed.unwrap_or_else(|| at(position)),
        };
        if let Some((_, offset)) = promoted.cell.filter(|_| term.is_some() || served.is_empty()) {
            let bits = unit_bits(&self.body.metadata[promoted.var], promoted.fragment);
            let cell = self.value(promoted.copy, term, step);
            return (self.resolver.terms.graph.field(cell, offset as u16, bits), served);
        }
        let is_unwritten =
            |(cell, _): (&Cell, u64)| position.at(&cell.stores).0 == Some(Stores::FIRST);
        let is_recorded = promoted.is_tracked || promoted.cell.is_none_or(is_unwritten);
        if !is_recorded || self.is_displaced(promoted.copy, index) {
            return (Value::NOTHING, 0..0);
        }
        let (value, steps) = promoted.recorded.at(step);
        self.homes.until = self.homes.until.min(steps.end);
        let is_in_turn = promoted.is_tracked && self.displaced[promoted.copy].is_empty();
        let value =
            promoted.trusted(&mut self.resolver, value.unwrap_or(Value::NOTHING), (position, step));
        (value, if is_in_turn { served } else { 0..0 })
    }

    /// Where a lagging variable's memory is at `step`, or nothing.
    fn address(&mut self, lagging: usize, step: Step) -> Value {
        let Lagging { copy, resident, framed, .. } = self.lagging[lagging];
        let framed = framed.map(|leaf| self.resolver.value(copy, Some(leaf), step));
        let Resolver { terms, frame, ghosts, .. } = &mut self.resolver;
        let address = framed.unwrap_or_else(|| terms.of(resident.object).0);
        let is_there = match framed {
            Some(_) => {
                let bits = resident.bits(self.body);
                !ghosts.are_in(&terms.graph, address)
                    && frame.is_at_rest(terms, address, (bits.end - bits.start).div_ceil(8), step)
            }
            // A variable-length array has no address until it is allocated.
            None => !resident.is_unsized(self.body) || terms.is_ready(address, step - 1),
        };
        if is_there { address } else { Value::NOTHING }
    }

    /// A variable's memory where that is up to date, and elsewhere the values that were stored.
    fn in_memory(&mut self, lagging: usize, position: &Position, index: u32) -> Description {
        let object = self.address(lagging, self.body.step(index));
        let is_lost = object == Value::NOTHING && self.lagging[lagging].framed.is_some();
        let is_displaced = is_lost || self.is_displaced(self.lagging[lagging].copy, index);
        let (lagging, step) = (&mut self.lagging[lagging], self.body.step(index));
        let contents = lagging.contents(self.body, position, (index, is_displaced));
        let (resident, whole) = (lagging.resident, lagging.resident.bits(self.body));
        let mut parts = SmallVec::<[(Range<u64>, Option<Value>); 4]>::new();
        for (piece, content) in lagging.pieces.iter().zip(contents) {
            let value = match content {
                Content::Memory => None,
                Content::Term(term) => {
                    let cell = self.resolver.value(lagging.copy, term, step);
                    let (offset, bits) = (
                        piece.bits.start - piece.cell.bits.start,
                        piece.bits.end - piece.bits.start,
                    );
                    Some(self.resolver.terms.graph.field(cell, offset as u16, bits as u16))
                }
            };
            match parts.last_mut() {
                Some(last) if last.1 == value && value.is_none_or(|it| it == Value::NOTHING) => {
                    last.0.end = piece.bits.end
                }
                _ => parts.push((piece.bits.clone(), value)),
            }
        }
        let record = |(bits, value): (Range<u64>, Option<Value>)| {
            let part = Fragment { offset: bits.start, bits: bits.end - bits.start };
            let value = value.unwrap_or_else(|| {
                let terms = &mut self.resolver.terms;
                let address = terms.graph.offset(object, ((bits.start - whole.start) / 8) as i64);
                terms.graph.load(address, part.bits.div_ceil(8).min(u8::MAX.into()) as u8)
            });
            self.record(
                resident.var,
                if bits == whole { resident.fragment } else { Some(part) },
                value,
                step,
            )
        };
        parts.into_iter().map(record).collect()
    }

    fn record(
        &mut self,
        var: Var,
        fragment: Option<Fragment>,
        value: Value,
        step: Step,
    ) -> SourceRecord {
        let metadata = self.body.metadata;
        let unit = (var, fragment, unit_bits(&metadata[var], fragment));
        let Resolver { terms, frame, .. } = &mut self.resolver;
        let value = frame.rehome(terms, value, step, &mut self.homes.until);
        let Some((operands, expression)) = self.homes.spell(terms, unit, value, step) else {
            return absent(metadata, var, fragment);
        };
        SourceRecord::new(RecordKind::Value(var), operands, expression, metadata[var].location)
    }

    /// The record of the track `at`. If `value` has no place, its companion may say more.
    fn record_or_ghost(&mut self, at: usize, value: Value, index: u32) -> SourceRecord {
        let Track { var, fragment, .. } = self.followed[at].track;
        let record = self.record(var, fragment, value, self.body.step(index));
        let Resolver { ghosts, terms, .. } = &mut self.resolver;
        let unit = (var, unit_bits(&self.body.metadata[var], fragment));
        let is_unplaced = value != Value::NOTHING && record.operands[..] == [SourceValue::Undef];
        let indirect = is_unplaced.then(|| ghosts.describe(terms, unit, value)).flatten();
        self.followed[at].companion.describe(self.body, index, indirect);
        record
    }
}
