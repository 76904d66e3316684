//! Walks the dominator tree, and describes a variable anew wherever its value or its home changes.

mod stored;

use crate::copies::{CopyId, is_merged_call};
use crate::displaced::Displaced;
use crate::helpers::{self, Companion};
use crate::homes::Homes;
use crate::losses;
use crate::memory::Lagging;
use crate::position::Position;
use crate::promoted::Promoted;
use crate::resolve::{Resolver, shared};
use crate::tails;
use crate::track::{Track, absent};
use mirpipe_analysis::source::{Body, Selector, Step, TermId, Unit, unit_bits};
use mirpipe_plugin_api::Stage;
use mirpipe_plugin_api::facts::{
    Culprits, Helpers, Loss, Losses, RecordKind, SourceRecord, SourceValue,
};
use mirpipe_plugin_api::ir::{Block, Fragment, Inst, Loc, Scope, Var};
use mirpipe_plugin_api::value::Value;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// What a track follows.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Unit(CopyId, &'a Unit),
    Selector(&'a Selector),
    Promoted(&'a Promoted<'a>),
    /// By its position among the lagging variables.
    Memory(usize),
}

impl Subject<'_> {
    fn was_in_memory(self) -> bool {
        matches!(self, Self::Promoted(_) | Self::Memory(_))
    }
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
    displaced: &'a [Displaced],
    sunk: FxHashSet<u32>,
    followed: Vec<Followed<'a>>,
    /// By scope, the positions in `followed` of its variables.
    by_scope: Vec<Vec<usize>>,
    /// By scope, what all its variables' descriptions serve.
    served: Vec<Served>,
    /// Losses are noted only with these.
    culprits: Option<&'a Culprits>,
    losses: Losses,
    /// The variable, the line and any given cause of each loss.
    noted: FxHashSet<(Var, u32, Option<&'static str>)>,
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
    displaced: &'a [Displaced],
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
        noted: FxHashSet::default(),
    };
    emitter.follow_all(promoted);
    emitter.enter_function();
    body.instructions().for_each(|index| emitter.visit(index));
    let helpers = Helpers(helpers::arguments(&mut emitter.resolver, &mut emitter.homes));
    let mut written = Written { helpers, losses: emitter.losses, ..Written::default() };
    for Followed { subject, track, companion, .. } in emitter.followed {
        match subject {
            Subject::Selector(it) => {
                written.helpers.0.push(helpers::selector(body, it.purpose.clone(), track))
            }
            _ => written.records.extend(track.records(body)),
        }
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
        let selectors = self.resolver.copies.all.iter().flat_map(|copy| {
            let selectors = copy.assignments.selectors.iter();
            selectors.map(|it| (Subject::Selector(it), copy.variable(it.beside), None))
        });
        let lagging = self.lagging.iter().enumerate();
        let lagging =
            lagging.map(|(at, it)| (Subject::Memory(at), it.resident.var, it.resident.fragment));
        let promoted = promoted.iter().map(|it| (Subject::Promoted(it), it.var, it.fragment));
        for (subject, var, fragment) in
            units.chain(selectors).chain(lagging).chain(promoted).filter(|each| each.1 != Var::NONE)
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
            // These depend on whether the instruction is in a call, so their scope is never skipped.
            let until = if subject.was_in_memory() { 0 } else { *until };
            all = (shared(&all.0, steps), until.min(all.1));
        }
        self.served[scope.index()] = all;
    }

    fn describe(&mut self, at: usize, position: &Position, index: u32) {
        let (step, is_merged) = (self.body.step(index), is_merged_call(self.body, index));
        let Followed { subject, track: Track { var, .. }, ref serves, .. } = self.followed[at];
        let during = (subject.was_in_memory() && self.is_in_call(index, var))
            .then(|| position.during_call());
        if step < serves.1 && during.as_ref().unwrap_or(position).is_within(&serves.0) && !is_merged
        {
            return;
        }
        self.homes.until = if is_merged { step + 1 } else { self.body.dominated(step).end };
        let (description, served) = match subject {
            Subject::Unit(copy, unit) => {
                let (term, served) = position.at(&unit.values);
                let unknown = if served.is_empty() { losses::MERGED } else { losses::UNCHOSEN };
                let term = term.filter(|&it| !is_merged || !self.resolver.is_unrolled(copy, it));
                let value = self.value(copy, term, step);
                let record = self.record_or_ghost(at, value, index);
                self.note_loss(&record, term.map(|it| (copy, it)).ok_or(unknown), index);
                ([record].into(), served)
            }
            Subject::Selector(selector) => {
                let (number, served) = position.at(&selector.numbers);
                ([helpers::numbered(self.body, var, number)].into(), served)
            }
            Subject::Promoted(promoted) => {
                let (value, served) = self.promoted(promoted, position, during.as_ref(), index);
                let record = self.record_or_ghost(at, value, index);
                self.note_loss(&record, Err(losses::PROMOTED), index);
                ([record].into(), served)
            }
            Subject::Memory(lagging) => {
                let parts = self.in_memory(lagging, during.as_ref().unwrap_or(position), index);
                parts.iter().find_map(|it| self.note_loss(it, Err(losses::LAGGING), index));
                (parts, 0..0)
            }
        };
        self.followed[at].serves = (served, self.homes.until);
        self.followed[at].track.describe(self.body, index, description);
    }

    /// Notes why `record` has no value, if so. Without a `term`, the cause is given.
    fn note_loss(
        &mut self,
        record: &SourceRecord,
        term: Result<(CopyId, TermId), &'static str>,
        index: u32,
    ) -> Option<()> {
        let culprits = self.culprits.filter(|_| record.operands[..] == [SourceValue::Undef])?;
        let (var, metadata) = (record.kind.var()?, self.body.metadata);
        let (_, own) = self.resolver.copies.stops(index).find(|it| it.0 == metadata[var].scope)?;
        let line = metadata[own].line;
        self.noted.insert((var, line, term.err())).then_some(())?;
        let cause = match term {
            Ok(term) => {
                losses::cause(&mut self.resolver, culprits, term, self.body.step(index)).into()
            }
            Err(cause) => cause.into(),
        };
        let loss = Loss { stage: Stage::Optimised, cause, from: None, inst: Inst::NONE, line };
        self.losses.0.push((var, loss));
        Some(())
    }

    fn value(&mut self, copy: CopyId, term: Option<TermId>, step: Step) -> Value {
        let Some(term) = term else { return Value::NOTHING };
        let (value, steps) = self.resolver.resolve(copy, term, step);
        self.homes.until = self.homes.until.min(steps.end);
        value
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
