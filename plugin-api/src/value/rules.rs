//! The simplifier: it makes values in a normal form, so that equal bits get equal ids as often as is
//! cheap. Each rule has a line in `tests/values/rules.txt`, which a solver proves.

use super::graph::{Link, mask, wrap};
use super::{BinaryOp, FloatOp, Format, Graph, Node, Value};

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
            _ if bits == 0 => Value::ZERO,
            _ => self.truncated(value, bits),
        }
    }

    fn truncated(&mut self, value: Value, bits: u16) -> Value {
        let source = self.narrowed(value, bits);
        match self.node(source) {
            _ if source == Value::NOTHING || self.width(source) <= bits => source,
            Node::Const(constant) => self.constant(constant & mask(bits)),
            Node::Pair(low, high) => {
                let high = self.low(high, bits - 64);
                self.pair(low, high)
            }
            _ => self.intern(Node::Low(source, bits), bits, Link::low(source, bits)),
        }
    }

    /// The `bits` of `value` from `offset` on.
    #[inline]
    pub fn field(&mut self, value: Value, offset: u16, bits: u16) -> Value {
        let shifted = match offset {
            0 => value,
            _ if offset.saturating_add(bits) > 128 => Value::NOTHING,
            _ => {
                let count = self.constant(offset.into());
                self.integer(
                    BinaryOp::LShr,
                    if offset + bits > 64 { 128 } else { 64 },
                    value,
                    count,
                )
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
            (_, Some(a), Some(b)) => self.number(op.apply(a, b)),
            (_, Some(_), None) if commutes => self.binary(op, right, left),
            (_, None, None) if commutes && left > right => self.binary(op, right, left),
            (Add, _, Some(c)) => self.offset(left, c),
            (Sub, _, Some(c)) => self.offset(left, c.wrapping_neg()),
            (Mul | And | Ult, _, Some(0)) | (Shl | LShr | AShr, Some(0), _) => Value::ZERO,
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
            (LShr, _, Some(c)) if c >= self.width(left).into() => Value::ZERO,
            (AShr, ..) if self.width(left) < 64 => self.binary(LShr, left, right),
            (URem, _, Some(c)) if c.count_ones() == 1 => self.low(left, c.trailing_zeros() as u16),
            (Ne, _, Some(0)) | (Eq, _, Some(1)) if self.width(left) <= 1 => left,
            (Sub | Xor, ..) if left == right => Value::ZERO,
            _ if op.is_comparison() && left == right => self.number(op.apply(0, 0)),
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
    pub(super) fn test(&mut self, relation: BinaryOp, flags: Value) -> Value {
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

    /// A floating-point operator.
    pub fn float(&mut self, op: FloatOp, format: Format, left: Value, right: Value) -> Value {
        let [left, right] = [left, right].map(|operand| self.low(operand, format.bits()));
        match (self.as_constant(left), self.as_constant(right)) {
            _ if left == Value::NOTHING || right == Value::NOTHING => Value::NOTHING,
            (Some(a), Some(b)) => self.number(op.apply(format, a, b)),
            (None, Some(b))
                if op == FloatOp::Div
                    && let Some(inverse) = format.exact_inverse(b) =>
            {
                let inverse = self.constant(inverse);
                self.float(FloatOp::Mul, format, left, inverse)
            }
            (None, Some(b)) if op == FloatOp::Sub => {
                let negated = self.constant(b ^ 1 << (format.bits() - 1));
                self.float(FloatOp::Add, format, left, negated)
            }
            _ if op.commutes() && left > right => self.float(op, format, right, left),
            _ => self.intern(Node::Float(op, format, left, right), format.bits(), None),
        }
    }

    /// A number in the format `from`, converted to the format `to`.
    pub fn convert(&mut self, from: Format, to: Format, value: Value) -> Value {
        let value = self.low(value, from.bits());
        match self.as_constant(value) {
            _ if value == Value::NOTHING || from == to => value,
            Some(constant) => self.number(from.convert(to, constant)),
            None => self.intern(Node::Convert(from, to, value), to.bits(), None),
        }
    }

    /// The value of 128 bits that has these words.
    pub fn pair(&mut self, low: Value, high: Value) -> Value {
        let (low, high) = (self.low(low, 64), self.low(high, 64));
        match self.node(high) {
            _ if low == Value::NOTHING || high == Value::NOTHING => Value::NOTHING,
            Node::Const(0) => low,
            Node::High(whole) if self.agree(low, whole, 64) => self.low(whole, 128),
            _ => self.intern(Node::Pair(low, high), 64 + self.width(high), Link::low(low, 64)),
        }
    }

    /// The second word of `value`.
    pub fn high(&mut self, value: Value) -> Value {
        let whole = self.low(value, 128);
        match self.node(whole) {
            _ if whole == Value::NOTHING => whole,
            _ if self.width(whole) <= 64 => Value::ZERO,
            Node::Pair(_, high) => high,
            _ => self.intern(Node::High(whole), self.width(whole) - 64, None),
        }
    }

    fn number(&mut self, constant: Option<i64>) -> Value {
        constant.map_or(Value::NOTHING, |constant| self.constant(constant))
    }
}
