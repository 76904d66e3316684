//! Each IR value as a term over the function's leaves.
//!
//! A *leaf* is a parameter, a `phi`, or the result of any other instruction that the language cannot
//! express, such as a load or a call. In a term it means the latest run of that instruction.

use super::loads::Loads;
use super::samples::Samples;
use super::{Body, Equalities, Sized, Step, constant, operation};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::Block;
use mirpipe_plugin_api::value::{Graph, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::rc::Rc;

/// The width given to a vector or an aggregate, which only ever stands for itself.
pub const OPAQUE_BITS: u16 = 1 << 14;
/// The most edges whose values are chosen between by their conditions.
const MAX_GATED: usize = 4;

/// The terms of one function.
pub struct Terms<'a> {
    /// The function.
    pub body: &'a Body<'a>,
    /// The values.
    pub graph: Graph,
    /// By instruction, then by parameter.
    values: Vec<Sized>,
    leaves: FxHashMap<Value, SourceValue>,
    /// The `select`s, by their terms without a constant offset.
    choices: FxHashSet<Value>,
    /// By value, the step of the latest leaf in it. It is filled on demand.
    latest: Vec<Step>,
    /// What the branches tell, if that is to be used.
    pub equalities: Option<Rc<Equalities>>,
    samples: Samples,
    /// What the prover has said of two values and a width.
    proofs: FxHashMap<(Value, Value, u16), bool>,
}

impl AsMut<Graph> for Terms<'_> {
    fn as_mut(&mut self) -> &mut Graph {
        &mut self.graph
    }
}

impl<'a> Terms<'a> {
    /// The terms of `body`.
    pub fn new(body: &'a Body<'a>) -> Self {
        Self::build(body, None)
    }

    /// Likewise, for a function that has yet to be optimised. A load that repeats an earlier one has
    /// that one's term, and the branches tell what they have tested.
    pub fn of_source(body: &'a Body<'a>) -> Self {
        let mut terms = Self::build(body, Some(Loads::new(body)));
        terms.equalities = Some(Equalities::new(&mut terms).into());
        terms
    }

    fn build(body: &'a Body<'a>, mut loads: Option<Loads>) -> Self {
        let values = vec![(Value::NOTHING, 0); body.count() + body.source.parameters.len()];
        let (graph, leaves, choices, latest, equalities, samples, proofs) = Default::default();
        let mut terms =
            Self { body, graph, values, leaves, choices, latest, equalities, samples, proofs };
        for (parameter, index) in body.source.parameters.iter().zip(0..) {
            let leaf = terms.new_leaf(SourceValue::Parameter(index), parameter.bits);
            terms.values[body.count() + index as usize] = leaf;
        }
        for index in body.instructions() {
            let first = loads.as_mut().and_then(|loads| loads.repeated(&mut terms, index));
            terms.values[index as usize] = match first {
                Some(first) => terms.values[first as usize],
                None => terms.result(index),
            };
        }
        terms
    }

    fn result(&mut self, index: u32) -> Sized {
        let instruction = self.body.instruction(index);
        let is_pure = instruction.bits > 0 && !matches!(self.body.opcode(index), "phi" | "load");
        let computed = is_pure.then(|| {
            let operands: SmallVec<[_; 4]> =
                instruction.operands.iter().map(|&it| self.of(it)).collect();
            operation(&mut self.graph, self.body.metadata, instruction, &operands)
        });
        match computed.flatten() {
            Some(value) => {
                if self.body.opcode(index) == "select" {
                    self.choices.insert(self.graph.strip(value, self.graph.width(value)).0);
                }
                (value, instruction.bits as u16)
            }
            None => self.new_leaf(SourceValue::Instruction(index), instruction.bits),
        }
    }

    fn new_leaf(&mut self, source: SourceValue, bits: u32) -> Sized {
        let bits = if (1..=128).contains(&bits) { bits as u16 } else { OPAQUE_BITS };
        let value = self.graph.opaque(bits, None);
        self.leaves.insert(value, source);
        (value, bits)
    }

    /// The term of an operand.
    pub fn of(&mut self, operand: SourceValue) -> Sized {
        match operand {
            SourceValue::Instruction(index) => self.values[index as usize],
            SourceValue::Parameter(index) => self.values[self.body.count() + index as usize],
            _ => constant(&mut self.graph, operand),
        }
    }

    /// The parameter or instruction that `value` is, if it is a leaf.
    pub fn leaf(&self, value: Value) -> Option<SourceValue> {
        self.leaves.get(&value).copied()
    }

    /// Whether `value` is a constant away from a `phi` or a `select`.
    pub fn is_choice(&self, value: Value) -> bool {
        let (base, _) = self.graph.strip(value, self.graph.width(value));
        let is_phi =
            |leaf| matches!(leaf, SourceValue::Instruction(at) if self.body.opcode(at) == "phi");
        self.leaf(base).is_some_and(is_phi) || self.choices.contains(&base)
    }

    /// The step of the last leaf of `value` to run, or 0.
    pub fn latest(&mut self, value: Value) -> Step {
        for next in self.graph.values(self.latest.len()..value.index() + 1) {
            let operands = self.graph.node(next).operands();
            self.latest.push(match self.leaf(next) {
                Some(SourceValue::Instruction(index)) => self.body.step(index),
                _ => operands.map(|operand| self.latest[operand.index()]).max().unwrap_or(0),
            });
        }
        self.latest[value.index()]
    }

    /// Whether all leaves of `value`, which is valid somewhere, have run whenever `step` is reached.
    pub fn is_ready(&mut self, value: Value, step: Step) -> bool {
        value != Value::NOTHING && self.body.dominated(self.latest(value)).contains(&step)
    }

    /// The low word of `value` when each leaf has one arbitrary value. Values that differ in this are
    /// not worth a proof, and those that agree may still differ.
    pub fn sample(&mut self, value: Value) -> i64 {
        self.samples.first(&self.graph, value)
    }

    /// Whether the low `bits` of two values are shown to be equal.
    pub fn proves_equal(&mut self, a: Value, b: Value, bits: u16) -> bool {
        let Self { graph, samples, proofs, .. } = self;
        graph.agree(a, b, bits)
            || samples.agree(graph, [a, b], bits)
                && *proofs.entry((a, b, bits)).or_insert_with(|| graph.proves_equal(a, b, bits))
    }

    /// The term that has, at the start of `join`, the low `bits` of the value on each of `edges`.
    pub fn merged(&mut self, join: Block, edges: &[(Block, Value)], bits: u16) -> Value {
        let first = edges[0].1;
        if edges.iter().any(|edge| edge.1 == Value::NOTHING) {
            return Value::NOTHING;
        }
        if edges.iter().all(|edge| self.graph.agree(first, edge.1, bits)) {
            return first;
        }
        let body = self.body;
        let found = body.phis(join).find_map(|phi| self.through_phi(phi, edges, bits));
        let found = found.or_else(|| self.tested(join, edges));
        found.or_else(|| self.gated(join, edges)).unwrap_or(Value::NOTHING)
    }

    /// The constant that the branches tell each of the values on `edges` to be.
    fn tested(&mut self, join: Block, edges: &[(Block, Value)]) -> Option<Value> {
        let equalities = self.equalities.clone()?;
        let mut all =
            edges.iter().map(|&(from, value)| equalities.on_edge(self, (from, join), value));
        all.next()?.filter(|&first| all.all(|each| each == Some(first)))
    }

    /// `phi` plus a constant, if that is the value on each of `edges`.
    fn through_phi(&mut self, phi: u32, edges: &[(Block, Value)], bits: u16) -> Option<Value> {
        let mut distances = edges.iter().map(|&(from, value)| {
            let (incoming, _) = self.of(self.body.incoming(phi, from));
            self.graph.distance(incoming, value, bits)
        });
        let distance = distances.next()??;
        distances.all(|each| each == Some(distance)).then_some(())?;
        let (own, _) = self.values[phi as usize];
        let sum = if distance == 0 { own } else { self.graph.offset(own, distance) };
        (distance == 0 || bits <= 64).then(|| self.graph.low(sum, bits))
    }

    /// The inputs of a `phi`, by edge.
    pub fn edges(&mut self, phi: u32) -> SmallVec<[(Block, Value); 4]> {
        let body = self.body;
        let from = body.cfg.predecessors(body.block(phi)).iter();
        from.map(|&from| (from, self.of(body.incoming(phi, from)).0)).collect()
    }

    /// The first value of a `phi` in a loop's header, and the one that each iteration leaves in it.
    pub fn recurrence(&mut self, phi: u32) -> Option<(Value, Value)> {
        let (body, edges) = (self.body, self.edges(phi));
        let header = body.block(phi);
        let (entries, latches) = edges.split_at(body.cfg.forward_and_back(header).0.len());
        let only = |edges: &[(Block, Value)]| {
            Some(edges.first()?.1).filter(|&it| edges.iter().all(|edge| edge.1 == it))
        };
        latches.iter().all(|latch| body.dominators.dominates(header, latch.0)).then_some(())?;
        only(entries).zip(only(latches))
    }

    /// The values on all `edges` into `join`, chosen between by the conditions that led there.
    pub fn gated(&mut self, join: Block, edges: &[(Block, Value)]) -> Option<Value> {
        let Body { cfg, dominators, .. } = self.body;
        let start = self.body.start(join);
        (edges.len() <= MAX_GATED && cfg.forward_and_back(join).1.is_empty()).then_some(())?;
        let &(_, first) = edges.first()?;
        if edges.iter().all(|edge| edge.1 == first) {
            return self.is_ready(first, start).then_some(first);
        }
        let fork = edges.iter().map(|edge| edge.0).reduce(|a, b| dominators.common(a, b))?;
        let branch = self.body.instructions_of(fork).next_back()?;
        let instruction = self.body.instruction(branch);
        let ("br", &[condition], &[yes, no]) =
            (self.body.opcode(branch), &instruction.operands[..], &instruction.blocks[..])
        else {
            return None;
        };
        let [yes, no] = [yes, no].map(|arm| {
            let is_own = |&&(from, _): &&(Block, Value)| match arm == join {
                true => from == fork,
                false => cfg.predecessors(arm) == [fork] && dominators.dominates(arm, from),
            };
            edges.iter().filter(is_own).copied().collect::<SmallVec<[_; 4]>>()
        });
        let (condition, _) = self.of(condition);
        let splits = yes.len() + no.len() == edges.len() && !yes.is_empty() && !no.is_empty();
        (splits && self.is_ready(condition, start)).then_some(())?;
        if let Some(taken) = self.graph.as_constant(condition) {
            return self.gated(join, if taken == 0 { &no } else { &yes });
        }
        let (yes, no) = (self.gated(join, &yes)?, self.gated(join, &no)?);
        Some(self.graph.select(condition, yes, no)).filter(|&value| value != Value::NOTHING)
    }
}
