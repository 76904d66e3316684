//! One claim for a join, from the claims on its edges.

use crate::claim::{Cause, Claim};
use mirpipe_analysis::values::{Machine, Node, Trace, Value};
use mirpipe_plugin_api::ir::Block;
use smallvec::SmallVec;

/// How deep two computations are compared in search of operands that a cell joins.
const MAX_DEPTH: u32 = 4;

type Edges<T> = SmallVec<[(Block, T); 4]>;

/// The claim that holds at the start of `join` about the low `bits` of a variable, given its claim
/// at the end of each predecessor in `edges`.
pub fn merge(trace: &mut Trace<'_>, join: Block, edges: &[(Block, Claim)], bits: u16) -> Claim {
    let Some(&(_, first)) = edges.first() else { return Claim::Lost(Cause::Unassigned) };
    if edges.iter().all(|&(_, claim)| claim == first) {
        return first;
    }
    if let Some(&(_, lost)) = edges.iter().find(|(_, claim)| matches!(claim, Claim::Lost(_))) {
        return lost;
    }
    let (make, bits): (fn(Value) -> Claim, u16) = match first {
        Claim::Memory(_) => (Claim::Memory, 64),
        _ => (Claim::Value, bits),
    };
    let values = edges.iter().map(|&(from, claim)| match claim {
        Claim::Value(value) | Claim::Memory(value) if make(value) == claim => Some((from, value)),
        _ => None,
    });
    let merged = values
        .collect::<Option<Edges<Value>>>()
        .and_then(|edges| merge_values(trace, join, &edges, bits, 0));
    Claim::of(make, merged.unwrap_or(Value::NOTHING), Cause::Join)
}

fn merge_values(
    trace: &mut Trace<'_>,
    join: Block,
    edges: &[(Block, Value)],
    bits: u16,
    depth: u32,
) -> Option<Value> {
    let graph = &trace.machine.graph;
    let first = edges[0].1;
    if edges.iter().all(|&(_, value)| graph.agree(first, value, bits)) {
        return Some(first);
    }
    if let Some((value, offset)) = joining_cell(trace, join, edges, bits) {
        return Some(if offset == 0 { value } else { trace.machine.graph.offset(value, offset) });
    }
    // Values that are narrower than the variable need only be held as wide as they are.
    let width =
        edges.iter().map(|&(_, value)| graph.width(value)).max()?.next_power_of_two().max(8);
    if width < bits
        && let Some((value, offset)) = joining_cell(trace, join, edges, width)
    {
        let sum = trace.machine.graph.offset(value, offset);
        return Some(trace.machine.graph.low(sum, width));
    }
    (depth < MAX_DEPTH).then(|| merge_operands(trace, join, edges, bits, depth + 1))?
}

/// What a cell holds at the join, if on every edge it is the same distance from the edge's value.
fn joining_cell(
    trace: &Trace<'_>,
    join: Block,
    edges: &[(Block, Value)],
    bits: u16,
) -> Option<(Value, i64)> {
    let Machine { graph, cells, .. } = &trace.machine;
    let (&(first_block, first), others) = edges.split_first()?;
    let family = graph.family(first);
    let on_first_edge = cells.all().zip(trace.on_edge(first_block, join));
    let related = on_first_edge
        .filter(|&(cell, &held)| graph.family(held) == family && cells.width(cell) >= bits);
    let joining = related.filter_map(|(cell, &held)| {
        let offset = graph.distance(held, first, bits)?;
        let same = |&(from, value): &(Block, Value)| {
            graph.distance(trace.on_edge(from, join)[cell.index()], value, bits) == Some(offset)
        };
        let joined = trace.at_start(join)[cell.index()];
        (joined != Value::NOTHING && others.iter().all(same)).then_some((joined, offset))
    });
    joining.min_by_key(|&(_, offset)| offset != 0)
}

/// Joins values that one operation made from different operands.
fn merge_operands(
    trace: &mut Trace<'_>,
    join: Block,
    edges: &[(Block, Value)],
    bits: u16,
    depth: u32,
) -> Option<Value> {
    let graph = &trace.machine.graph;
    let (first, offset) = graph.strip(edges[0].1, bits);
    let shape = graph.node(first);
    let (mut lefts, mut rights) = (Edges::new(), Edges::new());
    for &(from, value) in edges {
        let (base, own_offset) = graph.strip(value, bits);
        let (left, right) = match (shape, graph.node(base)) {
            _ if own_offset != offset => return None,
            (Node::Binary(a, ..), Node::Binary(b, left, right)) if a == b => (left, right),
            (Node::Low(_, a), Node::Low(inner, b)) if a == b => (inner, inner),
            (Node::SignExtend(_, a), Node::SignExtend(inner, b)) if a == b => (inner, inner),
            _ => return None,
        };
        lefts.push((from, left));
        rights.push((from, right));
    }
    let merged = match shape {
        Node::Binary(op, _, right) => {
            let (left_bits, right_bits) = graph.demanded(op, bits.min(64), right);
            let left = merge_values(trace, join, &lefts, left_bits, depth)?;
            let right = merge_values(trace, join, &rights, right_bits, depth)?;
            trace.machine.graph.binary(op, left, right)
        }
        Node::Low(_, from) => {
            let inner = merge_values(trace, join, &lefts, from, depth)?;
            trace.machine.graph.low(inner, from)
        }
        Node::SignExtend(_, from) => {
            let inner = merge_values(trace, join, &lefts, from.into(), depth)?;
            trace.machine.graph.sign_extend(inner, from)
        }
        _ => return None,
    };
    Some(if offset == 0 { merged } else { trace.machine.graph.offset(merged, offset) })
}
