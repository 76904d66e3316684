//! Walks the dominator tree, and writes a record wherever a variable's value or its home changes.

use crate::copies::{CopyId, Position};
use crate::homes::Homes;
use crate::resolve::Resolver;
use mirpipe_analysis::source::{Body, Step, Timeline, Unit, as_debug_value, spell, unit_bits};
use mirpipe_plugin_api::Output;
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Block, Constant, DebugOperand, Expression, Loc, Reg, Scope, Var};
use mirpipe_plugin_api::value::{Formula, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Range;

/// One unit of one copy.
struct Track<'a> {
    copy: CopyId,
    unit: &'a Unit,
    var: Var,
    /// Its records so far, each with the instruction that it stands before.
    records: Vec<(u32, SourceRecord)>,
    /// Those of them that dominate the present step, with where that ends.
    open: Vec<(Step, usize)>,
    /// The latest record serves these steps of the captured function, up to this step of ours.
    serves: (Range<Step>, Step),
}

struct Emitter<'a> {
    resolver: Resolver<'a>,
    body: &'a Body<'a>,
    homes: Homes,
    tracks: Vec<Track<'a>>,
    /// By scope, its tracks.
    by_scope: Vec<Vec<usize>>,
    lost: usize,
}

/// The new records, each with the instruction that it goes before.
pub fn records(
    mut resolver: Resolver,
    for_selection: bool,
    output: &mut Output,
) -> Vec<(u32, SourceRecord)> {
    let (body, homes) = (resolver.terms.body, Homes::new(&mut resolver.terms));
    let by_scope = vec![Vec::new(); body.metadata.scopes.len()];
    let mut emitter = Emitter { resolver, body, homes, tracks: Vec::new(), by_scope, lost: 0 };
    emitter.add_tracks();
    emitter.enter_function();
    body.instructions().for_each(|index| emitter.visit(index));
    output.count("assignments that LLVM's IR passes lost", emitter.lost);
    let mut all: Vec<_> =
        emitter.tracks.into_iter().flat_map(|track| restated(body, track.records)).collect();
    output.count("records written", all.len());
    if for_selection {
        all.extend(pointers(body, &all));
    }
    all
}

impl<'a> Emitter<'a> {
    fn add_tracks(&mut self) {
        for (copy, info) in self.resolver.copies.all.iter().enumerate() {
            for unit in &info.assignments.units {
                let Some(var) = info.variables.get(unit.var.index()).and_then(|var| var.get())
                else {
                    continue;
                };
                self.by_scope[self.body.metadata[var].scope.index()].push(self.tracks.len());
                self.tracks.push(Track {
                    copy,
                    unit,
                    var,
                    records: Vec::new(),
                    open: Vec::new(),
                    serves: (0..0, 0),
                });
            }
        }
    }

    /// The parameters have their first values from the prologue on.
    fn enter_function(&mut self) -> Option<()> {
        let copies = self.resolver.copies;
        let own =
            copies.all.iter().find(|copy| self.body.metadata[copy.scope].parent == Scope::NONE)?;
        let first = own.assignments.entry?;
        let index = self.body.first_position(Block(0))?;
        self.update(own.scope, &[first..=first].into_iter().collect(), index);
        Some(())
    }

    fn visit(&mut self, index: u32) {
        let copies = self.resolver.copies;
        let mut latest = (Loc::NONE, Position::new());
        for (scope, location) in copies.scopes(index) {
            let Some(copy) = copies.of(scope).filter(|_| !self.by_scope[scope.index()].is_empty())
            else {
                continue;
            };
            if latest.0 != location {
                latest = (location, copies.position(copy, index, location));
            }
            self.update(scope, &latest.1, index);
        }
    }

    /// Gives the variables of `scope` their values at `position`, from the instruction `index` on.
    fn update(&mut self, scope: Scope, position: &Position, index: u32) {
        let Some((first, last)) = position.first().zip(position.last()) else { return };
        let (first, last, step) = (*first.start(), *last.end(), self.body.step(index));
        for at in 0..self.by_scope[scope.index()].len() {
            let track = self.by_scope[scope.index()][at];
            let (served, until) = &self.tracks[track].serves;
            if step >= *until || first < served.start || last >= served.end {
                self.restate(track, position, index);
            }
        }
    }

    fn restate(&mut self, track: usize, position: &Position, index: u32) {
        let (Track { copy, unit, .. }, step) = (&self.tracks[track], self.body.step(index));
        let (term, served) = unit.values.at(*position[0].start());
        let agrees = |steps: &std::ops::RangeInclusive<Step>| {
            let (own, lasts) = unit.values.at(*steps.start());
            own == term && lasts.contains(steps.end())
        };
        let is_one = position.iter().all(agrees);
        let term = term.filter(|_| is_one);
        let (value, steps) = term.map_or((Value::NOTHING, 0..Step::MAX), |term| {
            self.resolver.resolve(*copy, term, step)
        });
        let dominated = self.body.dominated(step).end;
        self.homes.until = steps.end.min(dominated);
        let record = self.record(track, value, step);
        let track = &mut self.tracks[track];
        track.serves = (if is_one { served } else { 0..0 }, self.homes.until);
        while track.open.pop_if(|open| open.0 <= step).is_some() {}
        let is_new = match track.open.last() {
            Some(&(_, shown)) => track.records[shown].1 != record,
            None => record.operands[..] != [SourceValue::Undef],
        };
        if is_new {
            self.lost += usize::from(term.is_some() && record.operands[..] == [SourceValue::Undef]);
            track.open.push((dominated, track.records.len()));
            track.records.push((index, record));
        }
    }

    fn record(&mut self, track: usize, value: Value, step: Step) -> SourceRecord {
        let Self { resolver: Resolver { terms, .. }, homes, body, .. } = self;
        let (var, fragment) = (self.tracks[track].var, self.tracks[track].unit.fragment);
        let bits = unit_bits(&body.metadata[var], fragment);
        let mut operands = SmallVec::<[(SourceValue, u16); 4]>::new();
        let place = spell(terms, value, bits, &mut |terms, part, bits| {
            let home = homes.find(terms, part, bits, step)?;
            let width = terms.of(home).1;
            // An expression can read only a word of its operands.
            (width <= 64
                || (part == value && bits > 64)
                || terms.graph.agree(part, value, bits.max(64)))
            .then_some(())?;
            let known =
                operands.iter().position(|operand| operand.0 == home).unwrap_or(operands.len());
            operands.extend((known == operands.len()).then_some((home, width)));
            Some(Formula::reg(Reg::new(known)))
        });
        let (kind, location) = (RecordKind::Value(var), body.metadata[var].location);
        let Some(place) = place else {
            return SourceRecord::new(
                kind,
                [SourceValue::Undef],
                Expression::default().with_fragment(fragment),
                location,
            );
        };
        let raised = as_debug_value((var, fragment, bits), place, |reg| operands[reg.index()].1);
        let operands = raised.operands.iter().map(|operand| match *operand {
            DebugOperand::Reg(reg, _) => operands[reg.index()].0,
            DebugOperand::Imm(number) => SourceValue::Constant(Constant {
                words: [number as u64, 0],
                bits: 64,
                float: false,
            }),
            DebugOperand::Constant(constant) => SourceValue::Constant(constant),
            DebugOperand::Symbol(name, offset) => SourceValue::Global(name, offset),
            _ => SourceValue::Undef,
        });
        SourceRecord::new(kind, operands, raised.expression.clone(), location)
    }
}

/// One unit's `records`, which follow the dominator tree, with the dominator's value said again
/// wherever paths with other values join.
fn restated(body: &Body, mut records: Vec<(u32, SourceRecord)>) -> Vec<(u32, SourceRecord)> {
    let steps: Vec<Step> = records.iter().map(|record| body.step(record.0)).collect();
    let nearest = Timeline::nearest(body, steps.iter().copied());
    let mut again = Vec::new();
    for join in body.joins(steps.iter().copied()) {
        if body
            .first_position(join)
            .is_some_and(|first| steps.binary_search(&body.step(first)).is_ok())
        {
            continue;
        }
        let record = match nearest.at(body.start(join)).0 {
            Some(dominating) => records[dominating].1.clone(),
            None => {
                let SourceRecord { kind, expression, location, .. } = &records[0].1;
                SourceRecord::new(
                    *kind,
                    [SourceValue::Undef],
                    Expression::default().with_fragment(expression.fragment()),
                    *location,
                )
            }
        };
        again.extend(body.first_place(join).map(|first| (first, record)));
    }
    again.append(&mut records);
    again
}

/// A shadow just after each operand of `records`. Instruction selection finds a value's register
/// only for a record in the value's own block, and only for all of a record's operands or none.
fn pointers(body: &Body, records: &[(u32, SourceRecord)]) -> Vec<(u32, SourceRecord)> {
    let is_found = |(index, record): &(u32, SourceRecord)| match record.operands[..] {
        [SourceValue::Instruction(only)] => {
            (body.block(only) == body.block(*index)).then_some(SourceValue::Instruction(only))
        }
        _ => None,
    };
    let mut found: FxHashSet<SourceValue> = records.iter().filter_map(is_found).collect();
    let operands = records.iter().flat_map(|(_, record)| record.operands.iter().copied());
    let computed =
        operands.filter(|it| matches!(it, SourceValue::Instruction(_) | SourceValue::Parameter(_)));
    let shadow = |(operand, number)| {
        let record = SourceRecord::new(
            RecordKind::Shadow(number),
            [operand],
            Expression::default(),
            Loc::NONE,
        );
        Some((body.place_after(operand)?, record))
    };
    computed.filter(|&operand| found.insert(operand)).zip(0..).filter_map(shadow).collect()
}
