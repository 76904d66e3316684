//! The ranges and call-site values under judgement, and the verdict on each.

use crate::machine::Machine;
use crate::moves::{Moved, Source};
use crate::reading::Reading;
use crate::terms::Comparison;
use crate::variables::{Meaning, Variables};
use mirpipe_plugin_api::facts::{CallSite, CallSites, History, Moves, Place, Point, Range, Span};
use mirpipe_plugin_api::ir::{Block, Function, Inst, Var};
use mirpipe_plugin_api::value::Value;
use mirpipe_plugin_api::{Effect, Formula, Output, RegisterFile};
use rustc_hash::FxHashMap;

#[derive(Clone, Default)]
enum Verdict {
    /// No path gave it anything to be compared with.
    #[default]
    Undecided,
    Right,
    /// On some path it was neither proved nor refuted.
    Unproved,
    Wrong(Inst, String),
}

impl Verdict {
    fn note(&mut self, holds: Option<Comparison>, inst: Inst, message: impl FnOnce() -> String) {
        match (&self, holds) {
            (Self::Wrong(..), _) | (_, None) => {}
            (_, Some(Comparison::Different)) => *self = Self::Wrong(inst, message()),
            (Self::Undecided, Some(Comparison::Equal)) => *self = Self::Right,
            (_, Some(Comparison::Equal)) => {}
            (_, Some(Comparison::Unproved)) => *self = Self::Unproved,
        }
    }
}

/// Where on a path the claims are being read.
#[derive(Clone, Copy)]
pub struct Visit {
    pub inst: Inst,
    pub point: Point,
    /// The block before this one on the path.
    pub from: Option<Block>,
}

/// The ranges over one block, swept in order.
pub struct Sweep {
    block: Block,
    started: usize,
    open: Vec<(Span, usize)>,
}

pub struct Claims<'a> {
    function: &'a Function,
    ranges: Vec<(Var, &'a Range, Verdict)>,
    /// By block, its first ordinal; then the function's end.
    starts: Vec<u32>,
    /// By block, the parts of `ranges` that are in scope and touch it, by start.
    by_block: Vec<Vec<(Span, usize)>>,
    pub moved: Moved<'a>,
    sites: &'a [CallSite],
    site_at: FxHashMap<u32, usize>,
    /// By site, for each argument and then for the target.
    values: Vec<Vec<Verdict>>,
}

impl<'a> Claims<'a> {
    pub fn new(
        function: &'a Function,
        history: &'a History,
        CallSites(sites): &'a CallSites,
        moves: &'a Moves,
    ) -> Self {
        let mut starts = vec![0];
        for block in function.block_ids() {
            let size = function
                .block_insts(block)
                .filter(|(_, instruction)| instruction.emits_code())
                .count();
            starts.push(starts[block.index()] + size as u32);
        }
        let mut claims = Self {
            function,
            ranges: Vec::new(),
            starts,
            by_block: vec![Vec::new(); function.blocks.len()],
            moved: Moved::new(moves),
            sites,
            site_at: sites.iter().enumerate().map(|(index, site)| (site.ordinal, index)).collect(),
            values: sites
                .iter()
                .map(|site| vec![Verdict::Undecided; site.arguments.len() + 1])
                .collect(),
        };
        for variable in &history.variables {
            for range in &variable.ranges {
                claims.add(variable.var, range, &variable.scope);
            }
        }
        claims.by_block.iter_mut().for_each(|parts| parts.sort_by_key(|(span, _)| span.start));
        claims
    }

    fn add(&mut self, var: Var, range: &'a Range, scope: &[Span]) {
        let first = scope.partition_point(|part| part.end <= range.span.start);
        for part in scope[first..].iter().take_while(|part| part.start < range.span.end) {
            let span =
                Span { start: part.start.max(range.span.start), end: part.end.min(range.span.end) };
            let first = self.starts[1..].partition_point(|&end| Point::before(end) <= span.start);
            let blocks = self.by_block.iter_mut().zip(&self.starts).skip(first);
            for (parts, _) in blocks.take_while(|&(_, &start)| Point::before(start) < span.end) {
                parts.push((span, self.ranges.len()));
            }
        }
        self.ranges.push((var, range, Verdict::Undecided));
    }

    /// The block's first ordinal, and a sweep from there.
    pub fn start(&mut self, block: Block) -> (u32, Sweep) {
        self.moved.start_block();
        (self.starts[block.index()], Sweep { block, started: 0, open: Vec::new() })
    }

    pub fn read_ranges(
        &mut self,
        sweep: &mut Sweep,
        visit: Visit,
        machine: &mut Machine<'_>,
        variables: &Variables<'_>,
    ) {
        let waiting = &self.by_block[sweep.block.index()][sweep.started..];
        let starting = waiting.partition_point(|(span, _)| span.start <= visit.point);
        sweep.open.extend(&waiting[..starting]);
        sweep.started += starting;
        sweep.open.retain(|(span, _)| visit.point < span.end);
        for &(_, index) in &sweep.open {
            let (var, range, _) = self.ranges[index];
            let size = range.fragment.map_or(self.function.metadata[var].bits, |part| part.bits);
            let mut read = || Reading::new(index, visit, (&range.place, size), machine);
            let meaning = match self.moved.source(visit.inst, (var, range.fragment)) {
                Source::Here => variables.meaning(var, range.fragment),
                Source::Earlier(meaning) => meaning,
                Source::Later(assignment) => {
                    self.moved.waiting.entry(assignment).or_default().push(read());
                    continue;
                }
            };
            self.judge(&read(), meaning, false, machine);
        }
    }

    /// Judges what was read ahead of `assignment`, which has just been followed.
    pub fn catch_up(&mut self, assignment: Inst, machine: &mut Machine<'_>, now: &Variables<'_>) {
        for reading in self.moved.waiting.remove(&assignment).unwrap_or_default() {
            let (var, range, _) = self.ranges[reading.range];
            self.judge(&reading, now.meaning(var, range.fragment), true, machine);
        }
    }

    /// Ends a block. A move that names no assignment in it excuses nothing.
    pub fn finish(&mut self) {
        for reading in self.moved.waiting.values().flatten() {
            let message = || "a range here rests on an assignment in another block".into();
            let verdict = &mut self.ranges[reading.range].2;
            verdict.note(Some(Comparison::Different), reading.visit.inst, message);
        }
    }

    fn judge(&mut self, read: &Reading, meaning: Meaning, is_old: bool, machine: &mut Machine<'_>) {
        let (var, range, verdict) = &mut self.ranges[read.range];
        verdict.note(read.compare(meaning, is_old, machine), read.visit.inst, || {
            let name = &self.function.metadata[self.function.metadata[*var].name];
            let fault = describe_fault(range, meaning, machine.registers);
            format!("`{name}`{fault}{}", read.visit.describe(self.function))
        });
    }

    /// What the call at `visit` passes, read before it: each argument, and then the target.
    pub fn passed(&self, visit: Visit, machine: &mut Machine<'_>) -> Vec<Option<Value>> {
        let Some(&index) = self.site_at.get(&visit.point.ordinal()) else { return Vec::new() };
        let target =
            machine.effects(&self.function[visit.inst]).0.iter().find_map(|effect| match effect {
                Effect::Call { target } => Some(machine.evaluate(target)),
                _ => None,
            });
        let arguments = self.sites[index].arguments.iter();
        arguments
            .map(|argument| argument.reg.is_physical().then(|| machine.register(argument.reg)))
            .chain([target])
            .collect()
    }

    pub fn read_call_site(
        &mut self,
        visit: Visit,
        passed: &[Option<Value>],
        machine: &mut Machine<'_>,
    ) {
        let Some(&index) = self.site_at.get(&visit.point.ordinal()) else { return };
        let site = &self.sites[index];
        for (position, formula) in formulas(site).enumerate() {
            let (Some(formula), Some(passed)) = (formula, passed[position]) else { continue };
            let register =
                site.arguments.get(position).map(|argument| &machine.registers[argument.reg]);
            let bits = register.map_or(64, |register| register.bits.min(64));
            let value = machine.evaluate(formula);
            let holds = machine.terms.compare(value, passed, bits);
            self.values[index][position].note(holds, visit.inst, || {
                let what = register.map_or("the call's target".into(), |register| {
                    format!("the argument in ${}", register.name)
                });
                format!("the call-site value is not {what}{}", visit.describe(self.function))
            });
        }
    }

    pub fn report(&self, output: &mut Output) {
        let ranges = self.ranges.iter().map(|(.., verdict)| ("ranges", verdict));
        let values = self
            .sites
            .iter()
            .zip(&self.values)
            .flat_map(|(site, verdicts)| formulas(site).zip(verdicts));
        let values =
            values.filter_map(|(formula, verdict)| formula.map(|_| ("call-site values", verdict)));
        for (what, verdict) in ranges.chain(values) {
            let outcome = match verdict {
                Verdict::Undecided | Verdict::Unproved => "undecided",
                Verdict::Right => "right",
                Verdict::Wrong(inst, message) => {
                    output.finding(*inst, message);
                    "wrong"
                }
            };
            output.count(&format!("{what} {outcome}"), 1);
        }
    }
}

impl Visit {
    fn describe(self, function: &Function) -> String {
        let when = if self.point.is_in_call() { " while the callee runs" } else { " here" };
        let from =
            self.from.map(|block| format!(", on a path through bb.{}", function[block].number));
        format!("{when}{}", from.unwrap_or_default())
    }
}

/// What is wrong with `range`, to follow its variable's name.
fn describe_fault(range: &Range, meaning: Meaning, registers: &RegisterFile) -> String {
    let part = range
        .fragment
        .map(|part| format!(" (bits {}..{})", part.offset, part.offset.saturating_add(part.bits)));
    let fault = match (meaning, &range.place) {
        (Meaning::Ended, _) => "has a location after its value was lost".into(),
        (_, Place::Register(reg)) => format!("is not in ${}", registers[*reg].name),
        (_, Place::Memory(_)) => "is not in the memory that its range names".into(),
        (_, Place::Value(_) | Place::Constant(_)) => {
            "does not have the value that its range gives".into()
        }
    };
    format!("{} {fault}", part.unwrap_or_default())
}

fn formulas(site: &CallSite) -> impl Iterator<Item = Option<&Formula>> {
    site.arguments.iter().map(|argument| argument.value.as_ref().ok()).chain([site.target.as_ref()])
}
