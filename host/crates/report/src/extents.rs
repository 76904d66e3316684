//! Sets of addresses, as lists of extents.

use crate::{Blame, Extent, Gap, VariableReport};

impl Extent {
    /// Whether `address` lies in it.
    pub fn contains(self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

/// The parts of `whole`, which is in order, that none of `taken` touches.
pub(crate) fn without(whole: &[Extent], taken: impl Iterator<Item = Extent>) -> Vec<Extent> {
    let mut taken: Vec<_> = taken.filter(|extent| extent.size() > 0).collect();
    taken.sort();
    let (mut taken, mut left, mut reach) = (taken.into_iter().peekable(), Vec::new(), 0);
    for part in whole {
        reach = reach.max(part.start);
        while let Some(next) = taken.next_if(|next| next.start < part.end) {
            left.push(Extent { start: reach, end: next.start });
            reach = reach.max(next.end);
        }
        left.push(Extent { start: reach, end: part.end });
    }
    left.retain(|extent| extent.size() > 0);
    left
}

impl VariableReport {
    /// Works out `scope_size` and `covered` from `scope` and `ranges`, and puts what has neither a
    /// range nor a gap down to `blame`.
    pub fn measure(&mut self, blame: &Blame) {
        let size = |all: &[Extent]| all.iter().fold(0u64, |sum, it| sum.saturating_add(it.size()));
        let missing = without(&self.scope, self.ranges.iter().map(|range| range.extent));
        self.scope_size = size(&self.scope);
        self.covered = self.scope_size.saturating_sub(size(&missing));
        let new = without(&missing, self.gaps.iter().map(|gap| gap.extent));
        let gap = |extent| Gap { extent, lines: Vec::new(), blame: blame.clone() };
        self.gaps.extend(new.into_iter().map(gap));
        self.gaps.sort_by_key(|gap| gap.extent);
    }
}
