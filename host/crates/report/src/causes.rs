//! Gives the gaps of a built function the causes that a repeat of its compile has found.

use crate::{Blame, Extent, FunctionReport, Gap};
use mirpipe_plugin_api::Stage;
use std::collections::HashMap;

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
        let mut early = HashMap::<_, Vec<&Blame>>::new();
        for EarlyLoss { name, line, blame } in &repeated.early_losses {
            early.entry((name, *line)).or_default().push(blame);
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
            for gap in &mut variable.gaps {
                gap.lines =
                    repeated.listing.lines(gap.extent, &variable.file, variable.inlined.len());
                let own = early.get(&(&variable.name, variable.line)).into_iter().flatten();
                if gap.blame.cause.starts_with(IN_THE_IR)
                    && let Some(nearest) = own.min_by_key(|it| it.line.abs_diff(gap.blame.line))
                {
                    gap.blame = Blame { file: variable.file.clone(), ..(*nearest).clone() };
                }
            }
        }
    }
}
