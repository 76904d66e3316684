//! Puts values in place of the parts of another.

use mirpipe_plugin_api::value::{Graph, Value};
use rustc_hash::FxHashMap;

/// How deep into a value its parts are replaced.
const MAX_DEPTH: u32 = 12;

/// `value` with some of its parts replaced as `known` says, unless it is too deep.
pub fn replaced(
    graph: &mut Graph,
    value: Value,
    known: &mut FxHashMap<Value, Value>,
) -> Option<Value> {
    within(graph, value, known, MAX_DEPTH)
}

fn within(
    graph: &mut Graph,
    value: Value,
    known: &mut FxHashMap<Value, Value>,
    depth: u32,
) -> Option<Value> {
    let node = graph.node(value);
    match known.get(&value) {
        Some(&other) => return Some(other),
        None if node.operands().next().is_none() => return Some(value),
        None if depth == 0 => return None,
        None => {}
    }
    let mut operands = [Value::NOTHING; 2];
    for (new, old) in operands.iter_mut().zip(node.operands()) {
        *new = within(graph, old, known, depth - 1)?;
    }
    let new = graph.remake(node, operands);
    known.insert(value, new);
    Some(new)
}
