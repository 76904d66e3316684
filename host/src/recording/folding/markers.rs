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

/// The marker that `kind` is.
pub fn marker(kind: &InstKind, outline: &Outline) -> Option<Marker> {
    let InstKind::Phi(phi) = kind else { return None };
    let ordinal = phi.number.checked_sub(outline.first_marker)?;
    let marker = Marker { block: Block(ordinal / 2), is_end: ordinal % 2 == 1 };
    (marker.block.index() < outline.blocks.len()).then_some(marker)
}

/// The markers and assignments of a final block, each with the instruction at which it stands.
///
/// The scheduler moves a `DBG_PHI` with the instruction before it, past assignments and other
/// markers. They are put back in order here.
pub fn items(function: &Function, block: Block, outline: &Outline) -> Vec<(Inst, Item)> {
    let item = |kind: &InstKind| match kind {
        InstKind::Value(_) => Some(Item::Assignment),
        _ => marker(kind, outline).map(Item::Marker),
    };
    let all = function.block_insts(block).filter_map(|(inst, it)| Some((inst, item(&it.kind)?)));
    let mut items: Vec<_> = all.collect();
    let found = items.iter().enumerate().filter_map(|(at, (_, item))| match item {
        Item::Marker(marker) => Some((at, *marker)),
        Item::Assignment => None,
    });
    let (places, mut markers): (Vec<usize>, Vec<Marker>) = found.unzip();
    if markers.len() <= MAX_SORTED {
        sort(&mut markers, outline);
    }
    for (&at, &marker) in places.iter().zip(&markers) {
        items[at].1 = Item::Marker(marker);
    }
    if markers.last().is_some_and(|last| last.is_end) {
        items[places[places.len() - 1]..].rotate_left(1);
    }
    if markers.first().is_some_and(|first| !first.is_end) {
        items[places[0]].0 = items[0].0;
        items[..=places[0]].rotate_right(1);
    }
    items
}

/// Keeps an end from coming ahead of its start, and puts after each marker one that may follow it.
/// Where there is none, they stay as they are.
fn sort(markers: &mut [Marker], outline: &Outline) {
    let follows = |last: Marker, next: Marker| match (last.is_end, next.is_end) {
        (false, true) => next.block == last.block,
        (true, false) => outline.blocks[last.block.index()].successors.contains(&next.block),
        _ => false,
    };
    let is_first = |&next: &Marker| !markers.iter().any(|&last| follows(last, next));

    // Copies of one block leave no way to tell which start belongs to which end.
    let has_copies = (1..markers.len()).any(|at| markers[..at].contains(&markers[at]));
    if let Some(first) =
        markers.iter().position(is_first).filter(|_| markers[0].is_end && !has_copies)
    {
        markers[..=first].rotate_right(1);
    }
    for next in 1..markers.len() {
        let last = markers[next - 1];
        // A deleted block may lie between an end and a start.
        let may_skip = last.is_end && !markers[next].is_end;
        let found = markers[next..].iter().position(|&marker| follows(last, marker));
        if let Some(distance) = found.filter(|_| !may_skip) {
            markers[next..=next + distance].rotate_right(1);
        }
    }
}
