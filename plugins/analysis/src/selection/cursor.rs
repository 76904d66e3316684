//! From a record's source order to its place among the matched instructions.

use super::dag::Order;
use super::matching::Match;
use std::ops::Range;

/// Finds the place of each record of one block, asked in source order.
pub struct Cursor<'a> {
    matches: &'a [Match],
    block: Range<usize>,
    /// The first barrier that the records so far precede, or the block's end.
    barrier: usize,
    earliest: usize,
    at: usize,
}

/// Where a record belongs.
#[derive(Clone, Copy)]
pub struct Spot {
    /// Before the first instruction that follows it in the source.
    pub point: usize,
    /// The first point that is between the same calls and stores.
    pub earliest: usize,
}

impl<'a> Cursor<'a> {
    /// Starts at the first of the points `block`, where `matches` has an entry for each point.
    pub fn new(matches: &'a [Match], block: Range<usize>) -> Self {
        Self { matches, barrier: block.start, earliest: block.start, at: block.start, block }
    }

    /// The place of a record of `order`, or `None` if the code ends before it, in a tail call.
    pub fn place(&mut self, order: Order) -> Option<Spot> {
        let follows = |each: Match| each.order.is_some_and(|own| own >= order);
        while self.barrier < self.block.end {
            let next = self.matches[self.barrier];
            if next.barrier && follows(next) {
                break;
            }
            self.barrier += 1;
            if next.barrier {
                self.earliest = self.barrier;
            }
        }
        self.at = self.at.max(self.earliest);
        while self.at + 1 < self.block.end && !follows(self.matches[self.at]) {
            self.at += 1;
        }
        (self.at < self.block.end).then_some(Spot { point: self.at, earliest: self.earliest })
    }
}
