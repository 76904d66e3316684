//! Which of the assignments to one thing reaches each step, as in SSA construction.

use super::{Body, Step, Terms};
use crate::dataflow::{self, Analysis};
use mirpipe_plugin_api::ir::Block;
use mirpipe_plugin_api::value::Value;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::ops::Range;

/// How often a join may change its value before it gives up.
const MAX_CHANGES: u8 = 8;

/// What holds from each step on, in order. Nothing holds before the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timeline<T>(pub Vec<(Step, Option<T>)>);

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Timeline<T> {
    /// What holds at `step`, and the steps around it at which the same does.
    pub fn at(&self, step: Step) -> (Option<T>, Range<Step>) {
        let (before, after) = self.0.split_at(self.0.partition_point(|change| change.0 <= step));
        let (start, held) = before.last().copied().unwrap_or((0, None));
        (held, start..after.first().map_or(Step::MAX, |change| change.0))
    }

    /// Lets other things hold for parts of the time. `others` gets each thing and its steps, and
    /// gives such parts of those, in order.
    pub fn overlay<I: IntoIterator<Item = (Range<Step>, T)>>(
        &mut self,
        mut others: impl FnMut(T, Range<Step>) -> I,
    ) {
        let mut changes = Vec::with_capacity(self.0.len());
        for (at, &(start, held)) in self.0.iter().enumerate() {
            let end = self.0.get(at + 1).map_or(Step::MAX, |next| next.0);
            changes.push((start, held));
            for (steps, other) in held.map(|it| others(it, start..end)).into_iter().flatten() {
                changes.pop_if(|it| it.0 == steps.start);
                changes.push((steps.start, Some(other)));
                changes.extend((steps.end < end).then_some((steps.end, held)));
            }
        }
        self.0 = changes;
    }

    /// The timeline of what `convert` makes of each thing.
    pub fn map<U: PartialEq>(&self, mut convert: impl FnMut(T) -> Option<U>) -> Timeline<U> {
        let mut changes: Vec<_> =
            self.0.iter().map(|&(step, held)| (step, held.and_then(&mut convert))).collect();
        changes.dedup_by(|later, earlier| later.1 == earlier.1);
        Timeline(changes)
    }
}

/// The value of one thing at each step.
pub type Reaching = Timeline<Value>;

impl Reaching {
    /// From `assignments` of `bits` each, as in [`Self::solve`].
    pub fn of_values(terms: &mut Terms, assignments: &[(Step, Value)], bits: u16) -> Self {
        let body = terms.body;
        let merge = |join, edges: &[_]| terms.merged(join, edges, bits);
        Self::solve(body, assignments, Value::NOTHING, merge)
    }
}

impl<T: Copy + PartialEq> Timeline<T> {
    /// From `assignments`, which are in order. One holds from the step after its own, and `merge`
    /// says what holds at a join. Nothing holds where that is `unknown`.
    ///
    /// A loop header first assumes what enters the loop. The result stands only once each join is
    /// what its edges merge to, which makes it right by induction.
    pub fn solve(
        body: &Body,
        assignments: &[(Step, T)],
        unknown: T,
        merge: impl FnMut(Block, &[(Block, T)]) -> T,
    ) -> Self {
        let mut joins = body.joins(assignments.iter().map(|each| each.0));
        joins.sort_unstable_by_key(|&join| body.cfg.rank(join));
        let starts = joins.iter().map(|&join| body.start(join));
        let nearest =
            Timeline::nearest(body, starts.chain(assignments.iter().map(|each| each.0 + 1)));
        let mut values = vec![None; joins.len()];
        values.extend(assignments.iter().map(|each| Some(each.1)));
        let changes = vec![0; joins.len()];
        let mut analysis = Joins { body, joins: &joins, nearest, values, changes, unknown, merge };
        dataflow::settle(&body.cfg, &joins, &mut analysis);
        analysis.nearest.map(|at| analysis.values[at].filter(|&value| value != unknown))
    }
}

/// The joins of one timeline, as the engine runs them.
struct Joins<'a, T, M> {
    body: &'a Body<'a>,
    /// In reverse post-order.
    joins: &'a [Block],
    nearest: Timeline<usize>,
    /// For each join, once it has been visited, and then for each assignment.
    values: Vec<Option<T>>,
    changes: Vec<u8>,
    unknown: T,
    merge: M,
}

impl<T, M> Joins<'_, T, M> {
    fn index(&self, join: Block) -> usize {
        self.joins.partition_point(|&each| self.body.cfg.rank(each) < self.body.cfg.rank(join))
    }
}

impl<T: Copy + PartialEq, M: FnMut(Block, &[(Block, T)]) -> T> Analysis for Joins<'_, T, M> {
    const MAX_RUNS: u32 = 256;

    fn visit(&mut self, join: Block) {
        self.revise(join);
    }

    /// Merges the edges that have a value so far.
    fn revise(&mut self, join: Block) -> bool {
        let (body, index, unknown) = (self.body, self.index(join), self.unknown);
        let leaving =
            |from| self.nearest.at(body.end(from)).0.map_or(Some(unknown), |at| self.values[at]);
        let from = body.cfg.predecessors(join).iter();
        let edges: SmallVec<[_; 4]> =
            from.filter_map(|&from| Some((from, leaving(from)?))).collect();
        let gives_up = self.changes[index] >= MAX_CHANGES || edges.is_empty();
        let merged = if gives_up { unknown } else { (self.merge)(join, &edges) };
        let is_changed = self.values[index].replace(merged) != Some(merged);
        self.changes[index] += u8::from(is_changed);
        is_changed
    }

    fn give_up(&mut self, header: Block) {
        let index = self.index(header);
        self.changes[index] = MAX_CHANGES;
    }
}

impl Timeline<usize> {
    /// At each step, the position among `events` of the nearest one that dominates it.
    pub fn nearest(body: &Body, events: impl Iterator<Item = Step>) -> Self {
        let mut events: Vec<(Step, usize)> = events.zip(0..).collect();
        events.sort_unstable();
        let (mut changes, mut open) = (Vec::new(), Vec::<(Step, usize)>::new());
        let mut change = |step: Step, to: Option<usize>| {
            changes.pop_if(|last: &mut (Step, _)| last.0 == step);
            changes.push((step, to));
        };
        for (step, event) in
            events.into_iter().map(|(step, at)| (step, Some(at))).chain([(Step::MAX, None)])
        {
            while let Some((end, _)) = open.pop_if(|last| last.0 <= step) {
                change(end, open.last().map(|last| last.1));
            }
            if let Some(event) = event {
                open.push((body.dominated(step).end, event));
                change(step, Some(event));
            }
        }
        Self(changes)
    }
}
