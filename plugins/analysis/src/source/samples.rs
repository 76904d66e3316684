//! Evaluates terms for some arbitrary leaves. Those that differ here are not worth a proof, and
//! those that agree may still differ.

use mirpipe_plugin_api::value::{Graph, Node, Value, mask};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// The first run has leaves of all bits. In the others they are small, so that tests come out both ways.
const RUNS: usize = 6;

#[derive(Default)]
pub struct Samples {
    /// By run and value, its low word. They are filled on demand.
    runs: [Vec<i64>; RUNS],
    scratch: Graph,
}

impl Samples {
    /// The low word of `value` in the first run.
    pub fn first(&mut self, graph: &Graph, value: Value) -> i64 {
        self.of(graph, value, 0)
    }

    /// Whether the low `bits` of two values are the same in every run.
    pub fn agree(&mut self, graph: &Graph, [a, b]: [Value; 2], bits: u16) -> bool {
        (0..RUNS).all(|run| (self.of(graph, a, run) ^ self.of(graph, b, run)) & mask(bits) == 0)
    }

    fn of(&mut self, graph: &Graph, value: Value, run: usize) -> i64 {
        for next in graph.values(self.runs[run].len()..value.index() + 1) {
            let (node, mut operands) = (graph.node(next), [0; 2]);
            for (own, operand) in operands.iter_mut().zip(node.operands()) {
                *own = self.runs[run][operand.index()];
            }
            let is_leaf = node.operands().next().is_none();
            let seed = if is_leaf { [next.index() as i64, 1] } else { operands };
            let sample = self.computed(node, operands).unwrap_or_else(|| arbitrary(seed, run));
            self.runs[run].push(sample & mask(graph.width(next)));
        }
        self.runs[run][value.index()]
    }

    fn computed(&mut self, node: Node, operands: [i64; 2]) -> Option<i64> {
        match node {
            Node::Const(constant) => Some(constant),
            Node::Low(..) | Node::Pair(..) => Some(operands[0]),
            Node::Binary(op, ..) => op.apply(operands[0], operands[1]),
            Node::High(_) | Node::Opaque => None,
            _ => {
                let constants = operands.map(|operand| self.scratch.constant(operand));
                let result = self.scratch.remake(node, constants);
                self.scratch.as_constant(result)
            }
        }
    }
}

fn arbitrary(seed: [i64; 2], run: usize) -> i64 {
    let word = FxBuildHasher.hash_one(FxBuildHasher.hash_one((seed, run))) as i64;
    if run == 0 { word } else { [0, 0, 0, 1, 2, -1, word >> 56, word][(word >> 20 & 7) as usize] }
}
