//! Tells which entry values a debugger can get.
//!
//! It gets `entry($rdi)` from the description of the call that is running, so such a place is of
//! use only if some call to the function describes `$rdi`. That description may in turn need an
//! entry value of the caller. This works on the report's notation, so that it treats a compile, a
//! saved report and a program's DWARF alike.

use crate::{Blame, FunctionReport, Report};
use mirpipe_plugin_api::Stage;
use std::collections::{HashMap, HashSet};

pub(crate) const UNSUPPLIED: &str = "only an entry value is left, and no caller supplies it";

/// Given a target and a register such as `$edi`, one name for all that overlap it.
pub type Canonical<'a> = &'a dyn Fn(&str, &str) -> String;

/// A function, by its input and its place there.
type Id = (usize, usize);

/// What the direct calls of a report pass to each function.
pub struct Callers<'a> {
    canonical: Canonical<'a>,
    targets: Vec<String>,
    calls: HashMap<Id, usize>,
    /// How many of a function's calls supply each register.
    supplied: HashMap<(Id, String), usize>,
}

/// The registers whose entry values `text` needs.
fn needed(text: &str) -> impl Iterator<Item = &str> {
    let inner = text.match_indices("entry(").map(|(at, word)| &text[at + word.len()..]);
    inner.filter_map(|rest| Some(rest.split_once(')')?.0))
}

fn functions(report: &Report) -> impl Iterator<Item = (Id, &FunctionReport)> {
    report.inputs.iter().enumerate().flat_map(|(input, each)| {
        each.functions.iter().enumerate().map(move |(index, function)| ((input, index), function))
    })
}

impl<'a> Callers<'a> {
    fn new(report: &Report, canonical: Canonical<'a>) -> Self {
        let targets = report.inputs.iter().map(|input| input.target.clone()).collect();
        let mut this = Self { canonical, targets, calls: HashMap::new(), supplied: HashMap::new() };
        let (mut local, mut global) = (HashMap::new(), HashMap::<_, Vec<Id>>::new());
        for (id, function) in functions(report) {
            local.insert((id.0, function.compilation_unit, &function.name), id);
            global.entry(&function.name).or_default().push(id);
        }

        // Each argument is what it supplies, and the entry values that it still waits for.
        let (mut arguments, mut waiting) = (Vec::new(), HashMap::<_, Vec<usize>>::new());
        for (caller, function) in functions(report) {
            for call in &function.calls {
                let Some(name) = &call.callee else { continue };
                let own = local.get(&(caller.0, function.compilation_unit, name));
                let callees = own.map(std::slice::from_ref).or(global.get(name).map(Vec::as_slice));
                for &callee in callees.unwrap_or_default() {
                    *this.calls.entry(callee).or_default() += 1;
                    for argument in &call.arguments {
                        let Some(value) = &argument.value else { continue };
                        let needs: HashSet<_> =
                            needed(value).map(|it| this.key(caller, it)).collect();
                        arguments.push((this.key(callee, &argument.register), needs.len()));
                        for need in needs {
                            waiting.entry(need).or_default().push(arguments.len() - 1);
                        }
                    }
                }
            }
        }
        let mut ready: Vec<_> = (0..arguments.len()).filter(|&it| arguments[it].1 == 0).collect();
        while let Some(index) = ready.pop() {
            let key = arguments[index].0.clone();
            for next in waiting.remove(&key).unwrap_or_default() {
                arguments[next].1 -= 1;
                ready.extend((arguments[next].1 == 0).then_some(next));
            }
            *this.supplied.entry(key).or_default() += 1;
        }
        this
    }

    fn key(&self, function: Id, register: &str) -> (Id, String) {
        (function, (self.canonical)(&self.targets[function.0], register))
    }

    /// If `place` needs an entry value: at most how many calls to the function supply it, and how
    /// many there are.
    pub(crate) fn supplying(&self, function: Id, place: &str) -> Option<(usize, usize)> {
        let count = |register| self.supplied.get(&self.key(function, register)).map_or(0, |&it| it);
        Some((needed(place).map(count).min()?, self.calls.get(&function).map_or(0, |&it| it)))
    }
}

impl Report {
    /// Turns each range that needs an entry value which no call in the report supplies into a gap.
    pub fn discount_entry_values<'a>(&mut self, canonical: Canonical<'a>) -> Callers<'a> {
        let callers = Callers::new(self, canonical);
        let blame = Blame { stage: Stage::Final, cause: UNSUPPLIED.into(), ..Blame::default() };
        for (input, report) in self.inputs.iter_mut().enumerate() {
            for (index, function) in report.functions.iter_mut().enumerate() {
                function.discount(&blame, |place| {
                    matches!(callers.supplying((input, index), place), Some((0, _)))
                });
            }
            report.totals = report.functions.iter().map(|function| function.totals).sum();
        }
        callers
    }
}

impl FunctionReport {
    fn discount(&mut self, blame: &Blame, is_unsupplied: impl Fn(&str) -> bool) {
        for variable in &mut self.variables {
            let (ranges, covered) = (variable.ranges.len(), variable.covered);
            variable.ranges.retain(|range| !is_unsupplied(&range.place));
            if variable.ranges.len() == ranges {
                continue;
            }
            variable.measure(blame);
            for gap in variable.gaps.iter_mut().filter(|gap| gap.blame == *blame) {
                gap.lines = self.listing.lines(gap.extent, &variable.file, variable.inlined.len());
            }
            let lost = covered.saturating_sub(variable.covered);
            self.unsupplied = self.unsupplied.saturating_add(lost);
            self.totals.covered = self.totals.covered.saturating_sub(lost);
            let is_gone = lost > 0 && variable.covered == 0;
            self.totals.located = self.totals.located.saturating_sub(is_gone.into());
        }
    }
}
