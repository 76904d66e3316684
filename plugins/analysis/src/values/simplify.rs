//! Makes values in a normal form, so that equal bits get equal ids as often as is cheap.

use super::graph::{Link, mask, wrap};
use super::{Graph, Node, Value};
use mirpipe_plugin_api::{BinaryOp, Op};
use smallvec::SmallVec;

impl Graph {
    /// A constant.
    pub fn constant(&mut self, constant: i64) -> Value {
        let link = Link { parent: Value::ZERO, offset: constant, bits: 64 };
        self.intern(Node::Const(constant), 64 - constant.leading_zeros() as u16, Some(link))
    }

    /// `value + offset`.
    pub fn offset(&mut self, value: Value, offset: i64) -> Value {
        let (base, before) = self.strip(value, 64);
        let offset = before.wrapping_add(offset);
        match base {
            Value::NOTHING => base,
            Value::ZERO => self.constant(offset),
            _ if offset == 0 => self.low(base, 64),
            _ => {
                let node = Node::Binary(BinaryOp::Add, base, self.constant(offset));
                self.intern(node, 64, Some(Link { parent: base, offset, bits: 64 }))
            }
        }
    }

    /// The low `bits` of `value`.
    #[inline]
    pub fn low(&mut self, value: Value, bits: u16) -> Value {
        match value {
            Value::NOTHING => value,
            _ if self.width(value) <= bits => value,
            _ => self.truncated(value, bits),
        }
    }

    fn truncated(&mut self, value: Value, bits: u16) -> Value {
        let source = self.narrowed(value, bits);
        match self.node(source) {
            _ if source == Value::NOTHING || self.width(source) <= bits => source,
            Node::Const(constant) => self.constant(constant & mask(bits)),
            _ => self.intern(Node::Low(source, bits), bits, Link::low(source, bits)),
        }
    }

    /// The `bits` of `value` from `offset` on.
    #[inline]
    pub fn field(&mut self, value: Value, offset: u16, bits: u16) -> Value {
        let shifted = match offset {
            0 => value,
            _ if offset.saturating_add(bits) > 64 => Value::NOTHING,
            _ => {
                let count = self.constant(offset.into());
                self.binary(BinaryOp::LShr, value, count)
            }
        };
        self.low(shifted, bits)
    }

    /// The low `bits` of `value`, sign-extended to 64.
    pub fn sign_extend(&mut self, value: Value, bits: u8) -> Value {
        let width = u16::from(bits);
        if bits >= 64 || self.width(value) < width {
            return self.low(value, 64);
        }
        let source = self.narrowed(value, width);
        match self.node(source) {
            _ if source == Value::NOTHING => source,
            Node::Const(constant) => self.constant(wrap(constant, width)),
            Node::SignExtend(_, inner) if inner <= bits => source,
            _ => self.intern(Node::SignExtend(source, bits), 64, Link::low(source, width)),
        }
    }

    /// The normal form of the values that have the low `bits` of `value`.
    fn narrowed(&mut self, value: Value, bits: u16) -> Value {
        match self.strip(value, bits) {
            (base, 0) => base,
            (base, offset) => self.offset(base, offset),
        }
    }

    /// `left op right`.
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        use BinaryOp::*;
        if left == Value::NOTHING || right == Value::NOTHING {
            return Value::NOTHING;
        }
        let commutes = matches!(op, Add | Mul | And | Or | Xor | Eq | Ne);
        match (op, self.as_constant(left), self.as_constant(right)) {
            (_, Some(a), Some(b)) => op.apply(a, b).map_or(Value::NOTHING, |c| self.constant(c)),
            (_, Some(_), None) if commutes => self.binary(op, right, left),
            (_, None, None) if commutes && left > right => self.binary(op, right, left),
            (Add, _, Some(c)) => self.offset(left, c),
            (Sub, _, Some(c)) => self.offset(left, c.wrapping_neg()),
            (Mul | And, _, Some(0)) => Value::ZERO,
            (Or | Xor | Shl | LShr | AShr, _, Some(0)) | (Mul | SDiv, _, Some(1)) => {
                self.low(left, 64)
            }
            (Mul, _, Some(c)) if c.count_ones() == 1 => {
                let count = self.constant(c.trailing_zeros().into());
                self.binary(Shl, left, count)
            }
            (And, _, Some(c)) if c & c.wrapping_add(1) == 0 => {
                self.low(left, c.count_ones() as u16)
            }
            (Shl | LShr | AShr, _, Some(..0 | 64..)) | (SDiv | URem, _, Some(0)) => Value::NOTHING,
            (Sub | Xor, ..) if left == right => Value::ZERO,
            (And | Or, ..) if left == right => self.low(left, 64),
            _ => self.irreducible(op, left, right),
        }
    }

    fn irreducible(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        use BinaryOp::*;
        let (a, b) = (self.width(left).min(64), self.width(right).min(64));
        let width = match (op, self.as_constant(right)) {
            (And, _) => a.min(b),
            (Or | Xor, _) => a.max(b),
            (Add, _) => a.max(b) + 1,
            (Mul, _) => a + b,
            (Shl, Some(count)) => a + count as u16,
            (LShr, Some(count)) => a.saturating_sub(count as u16),
            (LShr | URem, _) => a,
            (Sub | SDiv | Shl | AShr, _) => 64,
            _ => 1,
        };
        let known = self.count();
        let value = self.intern(Node::Binary(op, left, right), width.min(64), None);
        if self.count() > known && matches!(op, Add | Sub | Xor) {
            for operand in [left, right] {
                if self.as_constant(operand).is_none() {
                    self.note_invertible_use(operand, value);
                }
            }
        }
        value
    }

    /// The low bits of each operand on which the low `bits` of the result depend.
    pub fn demanded(&self, op: BinaryOp, bits: u16, right: Value) -> (u16, u16) {
        use BinaryOp::*;
        match (op, self.as_constant(right)) {
            (And, Some(mask)) => (bits.min(64 - mask.leading_zeros() as u16), bits),
            (Add | Sub | Mul | And | Or | Xor, _) => (bits, bits),
            (Shl, Some(count)) => (bits.saturating_sub(count as u16).max(1), 64),
            (Shl, None) => (bits, 64),
            (LShr | AShr, Some(count)) => ((bits + count as u16).min(64), 64),
            _ => (64, 64),
        }
    }

    /// Whether the operands behind the flags `flags` are related by `relation`.
    fn test(&mut self, relation: BinaryOp, flags: Value) -> Value {
        use BinaryOp::*;
        let Node::Compare(bits, left, right) = self.node(flags) else { return Value::NOTHING };
        let [left, right] = [left, right].map(|operand| match relation {
            Slt | Sle | Sgt | Sge => self.sign_extend(operand, bits),
            _ => self.low(operand, bits.into()),
        });
        self.binary(relation, left, right)
    }

    /// What is at `address` whenever the debugger looks.
    pub fn load(&mut self, address: Value, bytes: u8) -> Value {
        match address {
            Value::NOTHING => address,
            _ => self.intern(Node::Load(address, bytes), u16::from(bytes) * 8, None),
        }
    }

    /// The value of `formula`. `read` gives meaning to the steps that touch the machine: it gets
    /// each register, entry value and stack object, and each load with its address.
    pub fn evaluate(
        &mut self,
        formula: &[Op],
        mut read: impl FnMut(&mut Self, Op, Value) -> Value,
    ) -> Value {
        let mut stack = SmallVec::<[Value; 8]>::new();
        for &op in formula {
            let mut pop = || stack.pop().unwrap_or(Value::NOTHING);
            let value = match op {
                Op::Const(constant) => self.constant(constant),
                Op::Symbol(name) => self.intern(Node::Symbol(name), 64, None),
                Op::Reg(_) | Op::Entry(_) | Op::Slot(_) => read(self, op, Value::NOTHING),
                Op::Load(_) => read(self, op, pop()),
                Op::ZeroExtend(0) | Op::SignExtend(0) => Value::NOTHING,
                Op::ZeroExtend(bits) => self.low(pop(), bits.into()),
                Op::SignExtend(bits) => self.sign_extend(pop(), bits),
                Op::Test(relation) => self.test(relation, pop()),
                Op::Binary(op) => {
                    let right = pop();
                    self.binary(op, pop(), right)
                }
                Op::Compare(bits) => match (pop(), pop()) {
                    (Value::NOTHING, _) | (_, Value::NOTHING) => Value::NOTHING,
                    (right, left) => self.intern(Node::Compare(bits, left, right), 1, None),
                },
            };
            stack.push(value);
        }
        stack.pop().unwrap_or(Value::NOTHING)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{random_formula, run};

    fn meaning(graph: &Graph, value: Value, inputs: &[i64]) -> Option<i64> {
        let of = |value| meaning(graph, value, inputs);
        match graph.node(value) {
            Node::Const(constant) => Some(constant),
            Node::Entry(reg) => Some(inputs[reg.index()]),
            Node::Low(inner, bits) => Some(of(inner)? & mask(bits)),
            Node::SignExtend(inner, bits) => Some(wrap(of(inner)?, bits.into())),
            Node::Binary(op, left, right) => op.apply(of(left)?, of(right)?),
            _ => None,
        }
    }

    #[test]
    fn normal_forms_widths_and_links_keep_their_meaning() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut graph = Graph::default();
        let mut compared = 0;
        for _ in 0..20_000 {
            let formula = random_formula(&mut random, 4);
            let value = graph.evaluate(formula.ops(), |graph, op, _| match op {
                Op::Reg(reg) => graph.intern(Node::Entry(reg), 64, None),
                _ => unreachable!(),
            });
            let inputs = [random.i64(..), random.i64(-70..70)];
            let Some(expected) = run(&formula, &inputs) else { continue };
            compared += 1;
            assert_eq!(meaning(&graph, value, &inputs), Some(expected), "{formula:?}");
            assert_eq!(expected & !mask(graph.width(value)), 0, "{formula:?}");
            for bits in [8, 32, 64] {
                let (base, offset) = graph.strip(value, bits);
                let sum = meaning(&graph, base, &inputs).unwrap().wrapping_add(offset);
                assert_eq!(wrap(sum, bits), wrap(expected, bits), "{formula:?}");
            }
        }
        assert!(compared > 10_000);
    }
}
