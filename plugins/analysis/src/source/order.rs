//! What `source-order` hands to `live-debug-values`.

use super::{Step, Timeline};
use mirpipe_plugin_api::Fact;
use mirpipe_plugin_api::ir::{Loc, Sym, Var};
use serde::{Deserialize, Serialize};

/// The order that a function's IR had at instruction selection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceOrder {
    /// The location and step of each instruction, sorted.
    pub instructions: Vec<(Loc, Step)>,
    /// The locations of the instructions that an IR pass has moved away from their lines, sorted.
    pub displaced: Vec<Loc>,
    /// The location and step of each value record, sorted. No two have the same location.
    pub records: Vec<(Loc, Step)>,
    /// The first step and the name of each block, in order.
    pub blocks: Vec<(Step, Sym)>,
    /// By variable, which assignment or join it was last changed by.
    pub assignments: Vec<Timeline<usize>>,
    /// The location of each store to a variable in memory, with the variable, sorted.
    pub stores: Vec<(Loc, Var)>,
    /// The same stores, in the order of their steps.
    pub stores_in_turn: Vec<(Step, Loc, Var)>,
}

impl SourceOrder {
    /// The step of the value record that has `location`.
    pub fn record(&self, location: Loc) -> Option<Step> {
        self.records.binary_search_by_key(&location, |it| it.0).ok().map(|at| self.records[at].1)
    }

    /// Whether two steps are in one block.
    pub fn share_block(&self, a: Step, b: Step) -> bool {
        let next = self.blocks.partition_point(|block| block.0 <= a.min(b));
        self.blocks.get(next).is_none_or(|block| a.max(b) < block.0)
    }
}

impl Fact for SourceOrder {
    const NAME: &'static str = "source-order";
}
