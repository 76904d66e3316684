//! Gives the gaps of a built function the causes that a repeat of its compile has found.

use crate::{Blame, Extent, FunctionReport, Gap, Listing};
use mirpipe_plugin_api::Stage;
use std::collections::{BTreeMap, HashMap};
use std::mem::take;

pub(crate) const LEFT_OUT: &str = "the compiler's own debug info leaves it out";
pub(crate) const NOT_WRITTEN: &str = "the program lacks a place that the passes find";

/// How the causes start that say no more than that a value did not reach instruction selection.
const IN_THE_IR: &str = "optimised out in the IR";

/// A value that the optimiser lost.
#[derive(Clone, Debug, PartialEq)]
pub struct EarlyLoss {
    /// The variable's name.
    pub name: String,
    /// The line that declares it.
    pub line: u32,
    /// What lost it, and from which line on.
    pub blame: Blame,
}

impl FunctionReport {
    /// Explains the gaps that have no cause, from the same code `repeated` at
    /// [`crate::Detail::Listing`]. `is_ours` says whether mirpipe made the first compile too.
    pub fn adopt_causes(&mut self, repeated: &Self, is_ours: bool) {
        let mut known = HashMap::<_, Vec<(Extent, Blame)>>::new();
        for twin in &repeated.variables {
            let lacks = if is_ours { NOT_WRITTEN } else { LEFT_OUT };
            let found = twin.ranges.iter().map(|range| {
                let cause = format!("{lacks}; mirpipe has it as `{}`", range.place);
                (range.extent, Blame { stage: Stage::Final, cause, ..Blame::default() })
            });
            let lost = twin.gaps.iter().map(|gap| (gap.extent, gap.blame.clone()));
            known
                .entry((&twin.name, twin.line, &twin.inlined))
                .or_default()
                .extend(lost.chain(found));
        }
        let cause = format!("{IN_THE_IR}, where no record of it is left");
        let gone = Blame { stage: Stage::Optimised, cause, ..Blame::default() };
        let mut early = HashMap::<_, BTreeMap<u32, &Blame>>::new();
        for EarlyLoss { name, line, blame } in &repeated.early_losses {
            early.entry((name, *line)).or_default().insert(blame.line, blame);
        }
        for variable in &mut self.variables {
            let causes = known.get(&(&variable.name, variable.line, &variable.inlined));
            let mut gaps = Vec::new();
            for Gap { extent, .. } in variable.gaps.iter().filter(|gap| gap.blame.cause.is_empty())
            {
                let clip = |(other, blame): &(Extent, Blame)| {
                    let (start, end) = (extent.start.max(other.start), extent.end.min(other.end));
                    let extent = Extent { start, end };
                    (start < end).then(|| Gap { extent, lines: Vec::new(), blame: blame.clone() })
                };
                gaps.extend(causes.into_iter().flatten().filter_map(clip));
            }
            variable.gaps.retain(|gap| !gap.blame.cause.is_empty());
            variable.gaps.append(&mut gaps);
            variable.measure(&gone);
            if let Some(losses) = early.get(&(&variable.name, variable.line)) {
                let refined = |gap| {
                    refine(gap, losses, &repeated.listing, (&variable.file, variable.inlined.len()))
                };
                variable.gaps = take(&mut variable.gaps).into_iter().flat_map(refined).collect();
            }
            for gap in &mut variable.gaps {
                gap.lines =
                    repeated.listing.lines(gap.extent, &variable.file, variable.inlined.len());
            }
        }
    }
}

/// Gives a gap from the IR the optimiser's `losses`, which are by line. It is cut where the cause changes.
fn refine(
    gap: Gap,
    losses: &BTreeMap<u32, &Blame>,
    listing: &Listing,
    (file, depth): (&str, usize),
) -> Vec<Gap> {
    let line = gap.blame.line;
    let near = losses.range(..line).next_back().into_iter().chain(losses.range(line..).next());
    let nearest = near.min_by_key(|it| it.0.abs_diff(line));
    let Some((_, first)) = nearest.filter(|_| gap.blame.cause.starts_with(IN_THE_IR)) else {
        return vec![gap];
    };
    let later = listing
        .places(gap.extent, file, depth)
        .filter_map(|(at, line)| Some((at, losses.get(&line)?)));
    let mut changes: Vec<_> = [(gap.extent.start, first)].into_iter().chain(later).collect();
    changes.dedup_by(|later, earlier| later.1.cause == earlier.1.cause);
    let ends = changes.iter().skip(1).map(|it| it.0).chain([gap.extent.end]);
    let part = |(&(start, &blame), end): (&(u64, &&Blame), u64)| {
        let extent = Extent { start: start.max(gap.extent.start), end };
        let blame = Blame { file: file.into(), ..blame.clone() };
        (extent.start < end).then(|| Gap { extent, lines: Vec::new(), blame })
    };
    changes.iter().zip(ends).filter_map(part).collect()
}
