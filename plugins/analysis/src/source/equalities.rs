//! What the branches tell: past a test for equality, the value is known even if nothing holds it.

use super::{Reaching, Step, Terms, replaced};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::Block;
use mirpipe_plugin_api::value::Value;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// How many instructions behind a condition are looked at, and how many parts of a value.
const MAX_PARTS: usize = 8;
/// How many edges are followed back to show that a `phi` is a constant.
const MAX_EDGES: u32 = 400;

/// A value, and the constant that it is.
type Equality = (Value, Value);

/// The equalities of one function.
#[derive(Default)]
pub struct Equalities {
    on_edges: FxHashMap<(Block, Block), SmallVec<[Equality; 2]>>,
    /// By value, the steps at which it is a constant. They are apart and in order.
    in_steps: FxHashMap<Value, Vec<(Range<Step>, Value)>>,
}

impl Equalities {
    /// Those of the function of `terms`.
    pub fn new(terms: &mut Terms) -> Self {
        let (body, mut all) = (terms.body, Self::default());
        for &from in body.blocks() {
            for (to, tested, constant) in cases(terms, from) {
                all.on_edges.insert((from, to), implied(terms, tested, constant));
            }
        }
        for &block in body.blocks() {
            let &[from] = body.cfg.predecessors(block) else { continue };
            for &(value, constant) in all.on_edges.get(&(from, block)).into_iter().flatten() {
                let (own, steps) =
                    (all.in_steps.entry(value).or_default(), body.dominated(body.start(block)));
                own.extend(
                    own.last()
                        .is_none_or(|it| it.0.end <= steps.start)
                        .then_some((steps, constant)),
                );
            }
        }
        for phi in body.instructions().filter(|&index| body.opcode(index) == "phi") {
            let (own, _) = terms.of(SourceValue::Instruction(phi));
            if let Some(constant) = all.of_phi(terms, phi) {
                all.in_steps.insert(own, vec![(0..Step::MAX, constant)]);
            }
        }
        all
    }

    /// The one constant that `phi` takes, directly or through other `phi`s.
    fn of_phi(&self, terms: &mut Terms, phi: u32) -> Option<Value> {
        let (body, mut edges, mut found) = (terms.body, MAX_EDGES, None);
        let mut phis = vec![phi];
        for at in 0.. {
            let Some(&phi) = phis.get(at) else { break };
            for (from, value) in terms.edges(phi) {
                edges = edges.checked_sub(1)?;
                match (self.on_edge(terms, (from, body.block(phi)), value), terms.leaf(value)) {
                    (Some(constant), _) => {
                        (*found.get_or_insert(constant) == constant).then_some(())?
                    }
                    (_, Some(SourceValue::Instruction(input))) if body.opcode(input) == "phi" => {
                        phis.extend((!phis.contains(&input)).then_some(input))
                    }
                    _ => return None,
                }
            }
        }
        found
    }

    /// The constant that `value` is at `step`.
    pub fn at(&self, terms: &mut Terms, value: Value, step: Step) -> Option<Value> {
        let mut spans = self.within(terms, value, step..step + 1).into_iter();
        spans.next().map(|it| it.1).or(terms.graph.as_constant(value).map(|_| value))
    }

    /// The constant that `value` is on an `edge`.
    pub fn on_edge(&self, terms: &mut Terms, edge: (Block, Block), value: Value) -> Option<Value> {
        let mut own = self.on_edges.get(&edge).into_iter().flatten();
        own.find_map(|&equality| assuming(terms, value, equality))
            .or_else(|| self.at(terms, value, terms.body.end(edge.0)))
    }

    /// Puts a constant in place of each of `values`, wherever a branch has told it.
    pub fn apply(&self, terms: &mut Terms, values: &mut Reaching) {
        values.overlay(|value, steps| self.within(terms, value, steps));
    }

    /// The parts of `steps` in which `value` is a constant, by the first part of it that tells.
    fn within(
        &self,
        terms: &mut Terms,
        value: Value,
        steps: Range<Step>,
    ) -> Vec<(Range<Step>, Value)> {
        let mut parts = SmallVec::<[Value; MAX_PARTS]>::from_elem(value, 1);
        for at in 0..MAX_PARTS {
            let Some(&part) = parts.get(at) else { break };
            parts.extend(terms.graph.node(part).operands());
            let all = self.in_steps.get(&part).map_or(&[][..], Vec::as_slice);
            let all = all[all.partition_point(|it| it.0.end <= steps.start)..].iter();
            let known =
                all.take_while(|it| it.0.start < steps.end).filter_map(|(own, constant)| {
                    let shared = own.start.max(steps.start)..own.end.min(steps.end);
                    Some((shared, assuming(terms, value, (part, *constant))?))
                });
            if let found @ [_, ..] = &known.collect::<Vec<_>>()[..] {
                return found.to_vec();
            }
        }
        Vec::new()
    }
}

/// The constant that `value` is, given an `equality`.
fn assuming(terms: &mut Terms, value: Value, equality: Equality) -> Option<Value> {
    let found = replaced(&mut terms.graph, value, &mut [equality].into_iter().collect())?;
    terms.graph.as_constant(found).map(|_| found)
}

/// Each block that `from` goes to for just one value of an operand, with the operand and that value.
fn cases(terms: &mut Terms, from: Block) -> Vec<(Block, SourceValue, Value)> {
    let body = terms.body;
    let Some(last) = body.instructions_of(from).next_back() else { return Vec::new() };
    let (operands, blocks) = (&body.instruction(last).operands[..], body.successors(from));
    let mut all: Vec<(Block, Option<Value>)> = match (body.opcode(last), operands) {
        ("br", [_]) => {
            blocks.iter().copied().zip([1, 0].map(|it| Some(terms.graph.constant(it)))).collect()
        }
        ("switch", [_, cases @ ..]) if cases.len() + 1 == blocks.len() => {
            let cases = cases.iter().map(|&case| Some(terms.of(case).0));
            blocks.iter().copied().zip([None].into_iter().chain(cases)).collect()
        }
        _ => Vec::new(),
    };
    all.sort_unstable();
    let only = |own: &[(Block, Option<Value>)]| match *own {
        [(to, Some(constant))] => Some((to, operands[0], constant)),
        _ => None,
    };
    all.chunk_by(|a, b| a.0 == b.0).filter_map(only).collect()
}

/// What follows if `tested` is `constant`.
fn implied(terms: &mut Terms, tested: SourceValue, constant: Value) -> SmallVec<[Equality; 2]> {
    let (mut pending, mut all) = (vec![(tested, constant)], SmallVec::new());
    while let Some((operand, constant)) = pending.pop().filter(|_| all.len() < MAX_PARTS) {
        let (value, bits) = terms.of(operand);
        let constant = terms.graph.low(constant, bits);
        let Some(number) = terms.graph.as_constant(constant).filter(|_| bits <= 64) else {
            continue;
        };
        if value == Value::NOTHING || terms.graph.as_constant(value).is_some() {
            continue;
        }
        all.push((value, constant));
        let SourceValue::Instruction(index) = operand else { continue };
        let (opcode, one) = (terms.body.opcode(index), terms.graph.constant(1));
        match (opcode, &terms.body.instruction(index).operands[..]) {
            ("zext" | "sext", &[inner]) => pending.push((inner, constant)),
            ("xor", &[inner, SourceValue::Constant(flipped)]) => {
                pending.push((inner, terms.graph.constant(number ^ flipped.words[0] as i64)))
            }
            ("icmp eq" | "icmp ne", &[left, right @ SourceValue::Constant(_)]) => {
                let ((own, _), (other, _)) = (terms.of(left), terms.of(right));
                if (opcode == "icmp eq") == (number != 0) {
                    pending.push((left, other));
                } else if other == Value::ZERO && terms.graph.width(own) == 1 {
                    pending.push((left, one));
                }
            }
            _ => {}
        }
    }
    all
}
