//! The markers in the final code.

use super::Outline;
use mirpipe_plugin_api::ir::{Block, Function, Inst, InstKind};

/// How many markers of one block are put back in order.
const MAX_SORTED: usize = 16;

/// The start or end of a block of the [`Outline`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Marker {
    pub block: Block,
    pub is_end: bool,
}

/// A debug instruction that matters to mending.
#[derive(Clone, Copy)]
pub enum Item {
    Marker(Marker),
    Assignment,
}

/// The markers and assignments of each final block, in order.
pub fn items(function: &Function, outline: &Outline) -> Vec<Vec<(Inst, Item)>> {
    let item = |kind: &InstKind| match kind {
        InstKind::Value(_) => Some(Item::Assignment),
        InstKind::Phi(phi) => {
            let ordinal = phi.number.checked_sub(outline.first_marker)?;
            let marker = Marker { block: Block(ordinal / 2), is_end: ordinal % 2 == 1 };
            (marker.block.index() < outline.blocks.len()).then_some(Item::Marker(marker))
        }
        _ => None,
    };
    let of_block = |block| {
        let all =
            function.block_insts(block).filter_map(|(inst, it)| Some((inst, item(&it.kind)?)));
        let mut items: Vec<_> = all.collect();
        restore_order(&mut items, outline);
        items
    };
    function.block_ids().map(of_block).collect()
}

/// The scheduler moves a `DBG_PHI` with the instruction before it, which shuffles the markers of
/// blocks that were joined into one. Puts after each marker one that may follow it, if any does.
fn restore_order(items: &mut [(Inst, Item)], outline: &Outline) {
    let mut markers: smallvec::SmallVec<[&mut Marker; 4]> = (items.iter_mut())
        .filter_map(|(_, item)| if let Item::Marker(marker) = item { Some(marker) } else { None })
        .take(MAX_SORTED)
        .collect();
    for next in 1..markers.len() {
        let last = *markers[next - 1];
        let follows = |marker: &Marker| match (last.is_end, marker.is_end) {
            (false, true) => marker.block == last.block,
            (true, false) => outline.blocks[last.block.index()].successors.contains(&marker.block),
            _ => false,
        };
        // A deleted block may lie between an end and a start, so those stay as they are.
        let plausible = follows(markers[next]) || (last.is_end && !markers[next].is_end);
        let found = (next..markers.len()).find(|&at| follows(markers[at]));
        for at in found.filter(|_| !plausible).into_iter().flat_map(|at| (next..at).rev()) {
            (*markers[at], *markers[at + 1]) = (*markers[at + 1], *markers[at]);
        }
    }
}
