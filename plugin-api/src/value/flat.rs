//! From a [`Formula`] to its value, and back.

use super::{BinaryOp, Formula, Graph, Node, Op, Value};
use crate::ir::Reg;
use smallvec::SmallVec;

/// The longest formula that is written out. A value that shares its parts can need exponentially
/// many steps.
const MAX_STEPS: usize = 256;

impl Graph {
    /// The value of `formula`. `read` gives meaning to the steps that touch the machine: it gets
    /// each register, entry value and stack object, and each load with its address.
    pub fn evaluate(
        &mut self,
        formula: &[Op],
        mut read: impl FnMut(&mut Self, Op, Value) -> Value,
    ) -> Value {
        let mut stack = SmallVec::<[Value; 8]>::new();
        for &op in formula {
            let mut operands = [Value::NOTHING; 2];
            for operand in operands[..op.arity()].iter_mut().rev() {
                *operand = stack.pop().unwrap_or(Value::NOTHING);
            }
            stack.push(match op {
                Op::Reg(_) | Op::Entry(_) | Op::Slot(_) | Op::Load(_) => {
                    read(self, op, operands[0])
                }
                _ => self.step(op, operands),
            });
        }
        stack.pop().unwrap_or(Value::NOTHING)
    }

    #[inline]
    fn step(&mut self, op: Op, [a, b]: [Value; 2]) -> Value {
        match op {
            Op::Const(constant) => self.constant(constant),
            Op::Symbol(name) => self.symbol(name),
            Op::Load(bytes) => self.load(a, bytes),
            Op::ZeroExtend(bits @ 1..) => self.low(a, bits.into()),
            Op::SignExtend(bits @ 1..) => self.sign_extend(a, bits),
            Op::Binary(op) => self.binary(op, a, b),
            Op::Wide(op) => self.wide(op, a, b),
            Op::Float(op, format) => self.float(op, format, a, b),
            Op::Convert(from, to) => self.convert(from, to, a),
            Op::Test(relation) => self.test(relation, a),
            Op::Compare(bits) if a != Value::NOTHING && b != Value::NOTHING => {
                self.intern(Node::Compare(bits, a, b), 1, None)
            }
            _ => Value::NOTHING,
        }
    }

    /// What the operation of `node` makes of other `operands`.
    pub fn remake(&mut self, node: Node, operands: [Value; 2]) -> Value {
        match node {
            Node::Low(_, bits) => self.low(operands[0], bits),
            Node::Pair(..) => self.pair(operands[0], operands[1]),
            Node::High(_) => self.high(operands[0]),
            _ => last_step(node).map_or(Value::NOTHING, |op| self.step(op, operands)),
        }
    }

    /// `value` written out. `name` is asked for each part first, and may give a formula that is
    /// exactly that part. `None` if it names no opaque part, or if the result is too long.
    pub fn flatten(
        &self,
        value: Value,
        name: &mut impl FnMut(Value) -> Option<Formula>,
    ) -> Option<Formula> {
        self.flatten_within(value, name, &mut MAX_STEPS.clone())
    }

    fn flatten_within(
        &self,
        value: Value,
        name: &mut impl FnMut(Value) -> Option<Formula>,
        steps: &mut usize,
    ) -> Option<Formula> {
        *steps = steps.checked_sub(1)?;
        if let Some(named) = name(value) {
            return Some(named);
        }
        let node = self.node(value);
        let word = |operand| match self.node(operand) {
            Node::Pair(low, _) => low,
            _ => operand,
        };
        let mut operands = node.operands().map(|each| self.flatten_within(word(each), name, steps));
        match node {
            Node::Pair(..) => Some(operands.next()??.below(operands.next()??)),
            Node::High(_) => {
                Some(operands.next()??.join(Formula::constant(64), Op::Wide(BinaryOp::LShr)))
            }
            _ => {
                let mut formula = Formula::default();
                for operand in operands {
                    formula.0.extend(operand?.ops().iter().copied());
                }
                Some(formula.then(last_step(node)?))
            }
        }
    }
}

/// The step that makes `node` of its operands, if there is a single one.
fn last_step(node: Node) -> Option<Op> {
    Some(match node {
        Node::Const(constant) => Op::Const(constant),
        Node::Symbol(name) => Op::Symbol(name),
        Node::Entry(reg) => Op::Entry(reg),
        Node::Low(_, bits) => Op::ZeroExtend(bits.try_into().ok()?),
        Node::SignExtend(_, bits) => Op::SignExtend(bits),
        Node::Binary(op, ..) => Op::Binary(op),
        Node::Compare(bits, ..) => Op::Compare(bits),
        Node::Load(_, bytes) => Op::Load(bytes),
        Node::Float(op, format, ..) => Op::Float(op, format),
        Node::Convert(from, to, _) => Op::Convert(from, to),
        Node::Opaque | Node::Pair(..) | Node::High(_) => return None,
    })
}

impl Formula {
    /// Its normal form, for a reader that goes by its steps: a move that is encoded as an addition
    /// of zero becomes a move.
    pub fn simplified(&self) -> Self {
        let simplified = self.respell(|_| 64, |_, value| [value]).filter(|_| !self.is_wide());
        simplified.map_or_else(|| self.clone(), |[formula]| formula)
    }

    /// Its low word and its high word, simplified, given the `width` of each register. They have
    /// no [`Op::Wide`], except to shift the high word out of a register or load that is that wide.
    pub fn words(&self, width: impl Fn(Reg) -> u16) -> Option<[Self; 2]> {
        self.respell(width, Graph::words)
    }

    /// The `parts` of its value, written out over the same inputs.
    fn respell<const N: usize>(
        &self,
        width: impl Fn(Reg) -> u16,
        parts: impl FnOnce(&mut Graph, Value) -> [Value; N],
    ) -> Option<[Self; N]> {
        let (mut graph, mut inputs) = (Graph::default(), SmallVec::<[(Op, Value); 4]>::new());
        let value = graph.evaluate(self.ops(), |graph, op, address| {
            let bits = match op {
                Op::Load(bytes) => return graph.load(address, bytes),
                Op::Reg(reg) | Op::Entry(reg) => width(reg),
                _ => 64,
            };
            inputs.iter().find(|input| input.0 == op).map(|input| input.1).unwrap_or_else(|| {
                inputs.push((op, graph.opaque(bits, None)));
                inputs[inputs.len() - 1].1
            })
        });
        let mut name = |value| inputs.iter().find(|input| input.1 == value).map(|it| it.0.into());
        let parts = parts(&mut graph, value).map(|part| graph.flatten(part, &mut name));
        parts.iter().all(Option::is_some).then(|| parts.map(Option::unwrap_or_default))
    }
}
