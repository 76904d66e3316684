//! The records of one variable or fragment, as a walk of the dominator tree decides them.

use mirpipe_analysis::source::{Body, Step, Timeline};
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Block, Expression, Fragment, Metadata, Var};
use smallvec::SmallVec;

/// The records that describe it at one place.
pub type Description = SmallVec<[SourceRecord; 1]>;

pub struct Track {
    pub var: Var,
    pub fragment: Option<Fragment>,
    /// Each change, with the instruction that it comes before.
    changes: Vec<(u32, Description)>,
    /// Those of them that dominate the present step, with where that ends.
    open: Vec<(Step, usize)>,
}

/// The record that leaves a variable or fragment without a value.
pub fn absent(metadata: &Metadata, var: Var, fragment: Option<Fragment>) -> SourceRecord {
    let expression = Expression::default().with_fragment(fragment);
    SourceRecord::new(
        RecordKind::Value(var),
        [SourceValue::Undef],
        expression,
        metadata[var].location,
    )
}

impl Track {
    pub fn new(var: Var, fragment: Option<Fragment>) -> Self {
        Self { var, fragment, changes: Vec::new(), open: Vec::new() }
    }

    /// Has `description` hold from the instruction `index` on.
    pub fn describe(&mut self, body: &Body, index: u32, description: Description) {
        let step = body.step(index);
        while self.open.pop_if(|open| open.0 <= step).is_some() {}
        let is_new = match self.open.last() {
            Some(&(_, shown)) => self.changes[shown].1 != description,
            None => description.iter().any(|record| record.operands[..] != [SourceValue::Undef]),
        };
        if is_new {
            self.open.push((body.dominated(step).end, self.changes.len()));
            self.changes.push((index, description));
        }
    }

    /// Its records, each with the instruction that it goes before. Wherever paths with other values
    /// join, the dominator's value is said again.
    pub fn records(self, body: &Body) -> impl Iterator<Item = (u32, SourceRecord)> + use<> {
        let steps: Vec<Step> = self.changes.iter().map(|change| body.step(change.0)).collect();
        let nearest = Timeline::nearest(body, steps.iter().copied());
        let mut all = Vec::new();
        for join in body.joins(steps.iter().copied()) {
            if body
                .first_position(join)
                .is_some_and(|first| steps.binary_search(&body.step(first)).is_ok())
            {
                continue;
            }
            let description = match nearest.at(body.start(join)).0 {
                Some(dominating) => self.changes[dominating].1.clone(),
                None => [absent(body.metadata, self.var, self.fragment)].into(),
            };
            all.extend(body.first_place(join).map(|first| (first, description)));
        }
        if self.changes.is_empty() {
            // Without any record it would have no DIE, and a debugger would not list it.
            let nothing = [absent(body.metadata, self.var, self.fragment)].into();
            all.extend(body.first_place(Block(0)).map(|first| (first, nothing)));
        }
        all.extend(self.changes);
        all.into_iter().flat_map(|(index, records)| records.into_iter().map(move |it| (index, it)))
    }
}
