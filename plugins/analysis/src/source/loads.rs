//! Finds the loads that repeat an earlier one, with no write in between.

use super::{Body, Step, Terms, Timeline};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::value::Value;
use rustc_hash::FxHashMap;

/// The loads of a function so far, in a walk of its dominator tree.
pub(super) struct Loads {
    /// At each step, the write or the join of writes that memory last changed by.
    versions: Timeline<usize>,
    /// By address, width and version, the latest load that repeats no other.
    first: FxHashMap<(Value, u32, Option<usize>), u32>,
    /// By instruction, whether the program needs it. The optimiser deletes any other load.
    is_live: Vec<bool>,
}

impl Loads {
    pub fn new(body: &Body) -> Self {
        let writes = body.instructions().filter(|&index| body.instruction(index).memory.writes);
        // The caller's writes come first.
        let writes: Vec<Step> =
            [0].into_iter().chain(writes.map(|index| body.step(index))).collect();
        let joins = body.joins(writes.iter().copied()).into_iter().map(|join| body.start(join));
        let versions = Timeline::nearest(body, joins.chain(writes));
        Self { versions, first: FxHashMap::default(), is_live: live(body) }
    }

    /// The load that the instruction `index` repeats. A volatile or ordered one counts as a write.
    pub fn repeated(&mut self, terms: &mut Terms, index: u32) -> Option<u32> {
        let (body, step) = (terms.body, terms.body.step(index));
        let own = body.instruction(index);
        (body.opcode(index) == "load" && own.bits > 0 && !own.memory.writes).then_some(())?;
        let (address, _) = terms.of(*own.operands.first()?);
        (address != Value::NOTHING).then_some(())?;
        let first =
            self.first.entry((address, own.bits, self.versions.at(step).0)).or_insert(index);
        if !self.is_live[*first as usize] || !body.dominated(body.step(*first)).contains(&step) {
            *first = index;
        }
        Some(*first).filter(|&first| first != index)
    }
}

fn live(body: &Body) -> Vec<bool> {
    let has_effect = |&index: &u32| {
        let own = body.instruction(index);
        own.memory.writes || body.instructions_of(body.block(index)).end == index + 1
    };
    let mut pending: Vec<u32> = body.instructions().filter(has_effect).collect();
    let mut is_live = vec![false; body.count()];
    while let Some(index) = pending.pop() {
        for operand in &body.instruction(index).operands {
            if let &SourceValue::Instruction(used) = operand
                && !std::mem::replace(&mut is_live[used as usize], true)
            {
                pending.push(used);
            }
        }
    }
    is_live
}
