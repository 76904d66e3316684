//! Where an instruction is in a captured function.

use mirpipe_analysis::source::{Step, Timeline};
use smallvec::SmallVec;
use std::ops::{Range, RangeInclusive};

/// More steps than this are taken together with all that lies between them.
const MAX_APART: usize = 8;

/// The steps that an instruction may stand for, in order. Merged code has several.
#[derive(Default)]
pub struct Position(SmallVec<[RangeInclusive<Step>; 2]>);

impl Position {
    /// Any of these steps.
    pub fn of(steps: impl Iterator<Item = Step>) -> Self {
        let mut steps: SmallVec<[Step; 4]> = steps.collect();
        steps.sort_unstable();
        match steps[..] {
            [first, .., last] if steps.len() > MAX_APART => Self::between(first, last),
            _ => Self(steps.into_iter().map(|step| step..=step).collect()),
        }
    }

    pub fn between(first: Step, last: Step) -> Self {
        Self([first..=last].into_iter().collect())
    }

    /// The same, from before a call until after it. The callee may have done any part of its writes.
    pub fn during_call(&self) -> Self {
        Self(
            self.0
                .iter()
                .map(|it| *it.start()..=it.end().saturating_add(1).min(Step::MAX - 1))
                .collect(),
        )
    }

    /// The same, once a call has done all its writes.
    pub fn after_call(&self) -> Self {
        Self::of(self.during_call().0.iter().map(|it| *it.end()))
    }

    /// Its earliest step.
    pub fn first(&self) -> Step {
        *self.0[0].start()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_within(&self, steps: &Range<Step>) -> bool {
        self.0.iter().all(|own| steps.contains(own.start()) && steps.contains(own.end()))
    }

    /// What `timeline` has at all its steps, and the steps around the first that have the same.
    pub fn at<T: Copy + PartialEq>(&self, timeline: &Timeline<T>) -> (Option<T>, Range<Step>) {
        let first = timeline.at(self.first());
        let agrees = |steps: &RangeInclusive<Step>| {
            let (own, lasts) = timeline.at(*steps.start());
            own == first.0 && lasts.contains(steps.end())
        };
        if self.0.iter().all(agrees) { first } else { (None, 0..0) }
    }
}
