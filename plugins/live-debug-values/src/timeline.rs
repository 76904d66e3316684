//! What happens along the layout: cells change, and scopes begin and end.

use crate::assignments::Unit;
use mirpipe_analysis::Scopes;
use mirpipe_analysis::values::{Trace, Value, Write};
use mirpipe_plugin_api::ir::Function;

/// A scope is followed through a gap of up to this many instructions, so that one range spans it.
const BRIDGED_GAP: u32 = 64;

/// Every write in layout order, each with the number of the next write to its cell.
pub struct Writes {
    all: Vec<(Write, u32)>,
    /// By block, how many writes turn the end of the block before it into its start.
    pub at_start: Vec<usize>,
}

impl Writes {
    pub fn new(trace: &Trace<'_>) -> Self {
        let (function, cells) = (trace.machine.function, &trace.machine.cells);
        let mut state = vec![Value::NOTHING; cells.count()];
        let mut all = Vec::with_capacity(2 * function.instructions.len());
        let mut at_start = Vec::with_capacity(function.blocks.len());
        for block in function.block_ids() {
            let first = all.len();
            let changed = cells
                .all()
                .zip(trace.at_start(block))
                .filter(|&(cell, &value)| state[cell.index()] != value);
            all.extend(changed.map(|(cell, &value)| (Write { cell, value }, u32::MAX)));
            at_start.push(all.len() - first);
            for &inst in function[block].insts.iter() {
                all.extend(trace.writes(inst).iter().map(|&write| (write, u32::MAX)));
            }
            all[first..].iter().for_each(|(write, _)| state[write.cell.index()] = write.value);
        }
        let mut next = vec![u32::MAX; cells.count()];
        for (number, (write, lasts)) in all.iter_mut().enumerate().rev() {
            *lasts = std::mem::replace(&mut next[write.cell.index()], number as u32);
        }
        Self { all, at_start }
    }

    pub fn all(&self) -> &[(Write, u32)] {
        &self.all
    }
}

/// How much attention a unit needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Its scope has the code here.
    InScope,
    /// Its scope resumes soon: its place is kept while it is right, but no new one is sought.
    Paused,
    Away,
}

/// The changes of presence, as (ordinal, unit, presence), in order.
pub fn presence_changes(
    function: &Function,
    scopes: &Scopes,
    units: &[Unit],
) -> Vec<(u32, u32, Presence)> {
    let mut changes = Vec::with_capacity(4 * units.len());
    for (unit, number) in units.iter().zip(0..) {
        let spans = scopes.spans(function.metadata[unit.var].scope);
        for (index, span) in spans.iter().enumerate() {
            let end = span.end.ordinal();
            let resumes =
                spans.get(index + 1).is_some_and(|next| next.start.ordinal() - end <= BRIDGED_GAP);
            changes.push((span.start.ordinal(), number, Presence::InScope));
            changes.push((end, number, if resumes { Presence::Paused } else { Presence::Away }));
        }
    }
    changes.sort_by_key(|&(ordinal, ..)| ordinal);
    changes
}
