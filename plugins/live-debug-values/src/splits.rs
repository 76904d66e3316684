//! Follows the assignments of one IR block through the machine blocks that it has become.

use mirpipe_analysis::Dominators;
use mirpipe_analysis::source::{SourceOrder, Step};
use mirpipe_plugin_api::ir::{Block, Function, Sym};
use rustc_hash::FxHashMap;

/// The assignments in the other parts of a machine block's IR block.
#[derive(Clone, Copy, Default)]
pub struct Split {
    /// The last step of those that run before it.
    pub above: Option<Step>,
    /// The first step of those that run after it.
    pub below: Option<Step>,
}

/// By block. `starts` has the first step of each IR block, by name.
pub fn splits(
    function: &Function,
    dominators: &Dominators,
    order: &SourceOrder,
    starts: &FxHashMap<Sym, Step>,
) -> Vec<Split> {
    let start = |block: Block| starts.get(&function[block].name).copied();
    let steps = |block: Block| {
        let records = function.block_insts(block).filter(|it| it.1.debug_value().is_some());
        let steps = records.filter_map(|it| order.record(it.1.location));
        steps.filter(move |&step| start(block).is_some_and(|it| order.share_block(it, step)))
    };
    let part = |block| {
        let parent = dominators.parent(block)?;
        (start(block)? == start(parent)?).then_some((parent, block))
    };
    let mut parts: Vec<_> = function.block_ids().filter_map(part).collect();
    parts.sort_unstable_by_key(|it| dominators.subtree(it.1).start);
    let mut all = vec![Split::default(); function.blocks.len()];
    for &(parent, block) in &parts {
        all[block.index()].above = steps(parent).chain(all[parent.index()].above).max();
    }
    for &(parent, block) in parts.iter().rev() {
        let known = [parent, block].map(|it| all[it.index()].below);
        all[parent.index()].below = steps(block).chain(known.into_iter().flatten()).min();
    }
    all
}
