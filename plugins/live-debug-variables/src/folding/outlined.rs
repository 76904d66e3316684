//! Finds the assignments that the machine outliner erased along with the code that it moved out.

use super::markers::{self, Marker};
use super::{Assignment, Outline, Unit};
use mirpipe_plugin_api::Anchor;
use mirpipe_plugin_api::ir::{Block, Flags, Function, Instruction, Operand};
use rustc_hash::{FxHashMap, FxHashSet};

/// The variables to end at each outlined call of the final `block`. Which call took an assignment
/// is unknown, so they all end it. `vanished` gives the blocks beyond one that have no marker left.
pub fn erased(
    function: &Function,
    block: Block,
    outline: &Outline,
    vanished: impl Fn(Block) -> Vec<Block>,
) -> Vec<(Anchor, Unit)> {
    let insts = || function.block_insts(block);
    let calls: Vec<_> = insts().filter(|(_, it)| is_outlined_call(function, it)).collect();
    if calls.is_empty() {
        return Vec::new();
    }
    let found: Vec<Marker> =
        insts().filter_map(|(_, it)| markers::marker(&it.kind, outline)).collect();
    let mut sources: Vec<Block> = found.iter().map(|marker| marker.block).collect();
    sources.dedup();
    // Markers are erased too, so the range may have run on from any of these into further blocks.
    let has_more = found.len() != 2 || found[0].block != found[1].block;
    let further: Vec<Block> =
        sources.iter().filter(|_| has_more).flat_map(|&it| vanished(it)).collect();
    sources.extend(further);
    if sources.is_empty() {
        sources.extend((0..outline.blocks.len()).map(Block::new));
    }

    let mut left = FxHashMap::<Assignment, usize>::default();
    for kept in insts().filter_map(|(_, it)| it.debug_value().map(Assignment::of)) {
        for spelling in [kept, Assignment { value: None, ..kept }] {
            *left.entry(spelling).or_default() += 1;
        }
    }
    let mut is_gone = |due: &&Assignment| {
        left.get_mut(due).and_then(|count| count.checked_sub(1).map(|less| *count = less)).is_none()
    };
    let due = sources.iter().flat_map(|source| &outline.blocks[source.index()].assignments);
    let mut seen = FxHashSet::default();
    let gone: Vec<Unit> =
        due.filter(&mut is_gone).map(Assignment::unit).filter(|&it| seen.insert(it)).collect();
    calls
        .iter()
        .flat_map(|&(call, _)| gone.iter().map(move |&unit| (Anchor::Before(call), unit)))
        .collect()
}

fn is_outlined_call(function: &Function, instruction: &Instruction) -> bool {
    let is_outlined = |operand: &Operand| match operand {
        Operand::Symbol(callee) => function.metadata[callee.name].starts_with("OUTLINED_FUNCTION_"),
        _ => false,
    };
    instruction.is(Flags::CALL) && instruction.operands.iter().any(is_outlined)
}
