//! What the cells hold where paths meet.
//!
//! A loop header starts from the guess that no back edge changes anything. After each run over
//! the loop, every guess that a back edge contradicts is weakened, until none is.

use super::{Cells, Graph, Value};
use mirpipe_plugin_api::value::Link;
use smallvec::SmallVec;

/// The widths at which two values are worth comparing, widest first.
const WIDTHS: [u16; 5] = [128, 64, 32, 16, 8];

/// What is assumed of one cell along the back edges into a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Guess {
    /// Cells that change are equal only within one class.
    class: u32,
    /// The low bits that come back unchanged.
    kept_bits: u16,
}

impl Guess {
    pub const UNCHANGED: Self = Self { class: u32::MAX, kept_bits: u16::MAX };

    /// Assumes nothing, so no back edge can contradict it.
    pub fn weakest(cell: usize) -> Self {
        Self { class: cell as u32, kept_bits: 0 }
    }
}

/// Fills `state` from the states on the forward edges, and the guesses about any back edges.
pub(super) fn merge(
    graph: &mut Graph,
    cells: &Cells,
    edges: &[&[Value]],
    guesses: &[Guess],
    state: &mut [Value],
) {
    let Some((first, others)) = edges.split_first() else { return state.fill(Value::NOTHING) };
    state.copy_from_slice(first);
    if others.is_empty() && guesses.is_empty() {
        return;
    }
    let guess = |index: usize| guesses.get(index).copied().unwrap_or(Guess::UNCHANGED);
    let mut joined = SmallVec::<[usize; 32]>::new();
    for cell in cells.all() {
        let index = cell.index();
        if guess(index) == Guess::UNCHANGED && others.iter().all(|edge| edge[index] == first[index])
        {
            continue;
        }
        // Cells that are equal on every edge are equal here.
        let is_twin = |&other: &usize| {
            first[other] == first[index]
                && guess(other) == guess(index)
                && edges
                    .iter()
                    .all(|edge| edge[other] == edge[index] && edge[index] != Value::NOTHING)
        };
        state[index] = match joined.iter().copied().find(is_twin) {
            Some(twin) => state[twin],
            None => {
                joined.push(index);
                let inputs = others.iter().map(|edge| edge[index]);
                let kept = common_bits(
                    graph,
                    first[index],
                    inputs,
                    guess(index).kept_bits.min(cells.width(cell)),
                );
                graph.opaque(cells.width(cell), Link::low(first[index], kept).filter(|_| kept > 0))
            }
        };
    }
}

/// The most low bits, up to `limit`, on which all of `others` agree with `value`.
fn common_bits(
    graph: &Graph,
    value: Value,
    others: impl Iterator<Item = Value>,
    limit: u16,
) -> u16 {
    others.fold(limit, |limit, other| match graph.family(other) == graph.family(value) {
        true => WIDTHS
            .into_iter()
            .find(|&bits| bits <= limit && graph.agree(value, other, bits))
            .unwrap_or(0),
        false => 0,
    })
}

/// Weakens the guesses behind `state` that the back edges contradict. Returns whether any was.
pub(super) fn refine(
    graph: &Graph,
    state: &[Value],
    edges: &[&[Value]],
    guesses: &mut [Guess],
) -> bool {
    let mut changed = false;
    let mut leaders = SmallVec::<[usize; 32]>::new();
    for (index, &value) in state.iter().enumerate() {
        let old = guesses[index];
        let comes_back = value == Value::NOTHING || edges.iter().all(|edge| edge[index] == value);
        if old == Guess::UNCHANGED && comes_back {
            continue;
        }
        let is_twin = |&other: &usize| {
            state[other] == value
                && edges
                    .iter()
                    .all(|edge| edge[other] == edge[index] && edge[index] != Value::NOTHING)
        };
        let leader = leaders.iter().copied().find(is_twin).unwrap_or_else(|| {
            leaders.push(index);
            index
        });
        let kept_bits = common_bits(
            graph,
            value,
            edges.iter().map(|edge| edge[index]),
            old.kept_bits.min(WIDTHS[0]),
        );
        guesses[index] = Guess { class: leader as u32, kept_bits };
        changed |= guesses[index] != old;
    }
    changed
}
