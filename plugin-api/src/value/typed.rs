//! Integers of any width up to 128, and vectors, in terms of 64-bit words.
//!
//! Machines and debuggers both compute on words, so a value in this form can be found in the one
//! and written for the other.

use super::BinaryOp::{self, *};
use super::{Graph, Value};

impl Graph {
    /// A constant of up to 128 bits.
    pub fn wide_constant(&mut self, constant: u128) -> Value {
        let (low, high) = (self.constant(constant as i64), self.constant((constant >> 64) as i64));
        self.pair(low, high)
    }

    /// The value as a number, if it is a constant of up to 128 bits.
    pub fn as_wide_constant(&mut self, value: Value) -> Option<u128> {
        let [low, high] = self.words(value).map(|word| self.as_constant(word));
        Some(u128::from(high? as u64) << 64 | u128::from(low? as u64))
    }

    /// The low word and the high word of `value`.
    pub fn words(&mut self, value: Value) -> [Value; 2] {
        [self.low(value, 64), self.high(value)]
    }

    /// The integer in the low `from` bits of `value`, as one of `to` bits.
    pub fn resize(&mut self, value: Value, from: u16, to: u16, signed: bool) -> Value {
        let extended = match from {
            _ if !signed || to <= from => return self.low(value, from.min(to)),
            0 | 129.. => return Value::NOTHING,
            ..=64 if to <= 64 => self.sign_extend(value, from as u8),
            ..=64 => {
                let low = self.sign_extend(value, from as u8);
                let high = self.with_constant(AShr, low, 63);
                self.pair(low, high)
            }
            _ => {
                let [low, high] = self.words(value);
                let high = self.sign_extend(high, from as u8 - 64);
                self.pair(low, high)
            }
        };
        if to > 128 { Value::NOTHING } else { self.low(extended, to) }
    }

    /// `left op right` on integers of `bits`. Of those above 64 bits, only a shift by a constant and
    /// a division of small numbers have a value.
    pub fn integer(&mut self, op: BinaryOp, bits: u16, left: Value, right: Value) -> Value {
        let full = if bits > 64 { 128 } else { 64 };
        let sees_upper_bits = !matches!(op, Add | Sub | Mul | And | Or | Xor | Shl);
        let left =
            if sees_upper_bits { self.resize(left, bits, full, op.is_signed()) } else { left };
        let right = match op {
            Shl | LShr | AShr => self.low(right, bits),
            _ if sees_upper_bits => self.resize(right, bits, full, op.is_signed()),
            _ => right,
        };
        let result = match bits {
            1..=64 => self.binary(op, left, right),
            65..=128 => self.wide(op, left, right),
            _ => Value::NOTHING,
        };
        self.low(result, bits)
    }

    /// The quotient of unsigned integers of `bits`, unless the divisor may have 64 bits or more.
    pub fn unsigned_quotient(&mut self, bits: u16, left: Value, right: Value) -> Value {
        let (left, right) = (self.low(left, bits), self.low(right, bits));
        match self.as_constant(right) {
            Some(divisor) if divisor.count_ones() == 1 => {
                let count = self.constant(divisor.trailing_zeros().into());
                self.integer(LShr, bits, left, count)
            }
            _ if self.width(right) >= 64 || self.width(left) > 64 => Value::NOTHING,
            _ if self.width(left) < 64 => self.binary(SDiv, left, right),
            // Dividing half the number is a signed division, and at most one too small.
            _ => {
                let half = self.with_constant(LShr, left, 1);
                let half = self.binary(SDiv, half, right);
                let even = self.with_constant(Shl, half, 1);
                let rest = self.less_product(left, even, right);
                let odd = self.binary(Uge, rest, right);
                self.binary(Add, even, odd)
            }
        }
    }

    /// The remainder of signed integers of up to 64 `bits`.
    pub fn signed_remainder(&mut self, bits: u16, left: Value, right: Value) -> Value {
        let quotient = self.integer(SDiv, bits, left, right);
        let rest = self.less_product(left, quotient, right);
        if bits <= 64 { self.low(rest, bits) } else { Value::NOTHING }
    }

    /// `yes` if the lowest bit of `condition` is set, and `no` if not.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let condition = self.low(condition, 1);
        match self.as_constant(condition) {
            _ if yes == no => yes,
            Some(0) => no,
            Some(_) => yes,
            None => {
                let bits = self.width(yes).max(self.width(no));
                let (yes, no) = (self.words(yes), self.words(no));
                let [low, high] = [0, 1].map(|word| {
                    let change = self.binary(Sub, yes[word], no[word]);
                    let change = self.binary(Mul, change, condition);
                    self.binary(Add, no[word], change)
                });
                let chosen = self.pair(low, high);
                if bits <= 128 { self.low(chosen, bits) } else { Value::NOTHING }
            }
        }
    }

    /// The vector of up to 128 bits that has these `lanes` of `bits` each, the first one lowest.
    /// [`Self::field`] takes a lane out again.
    pub fn vector(&mut self, bits: u16, lanes: &[Value]) -> Value {
        if usize::from(bits) * lanes.len() > 128 {
            return Value::NOTHING;
        }
        lanes.iter().zip(0..).fold(Value::ZERO, |vector, (&lane, index)| {
            let (lane, offset) = (self.low(lane, bits), self.constant(index * i64::from(bits)));
            let placed = self.wide(Shl, lane, offset);
            self.wide(Or, vector, placed)
        })
    }

    /// `left op constant`, on words.
    pub fn with_constant(&mut self, op: BinaryOp, left: Value, constant: i64) -> Value {
        let right = self.constant(constant);
        self.binary(op, left, right)
    }

    /// `from - a * b`, on words.
    fn less_product(&mut self, from: Value, a: Value, b: Value) -> Value {
        let product = self.binary(Mul, a, b);
        self.binary(Sub, from, product)
    }

    /// `left op right` on 128 bits.
    pub(super) fn wide(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let ([a, a_high], [b, b_high]) = (self.words(left), self.words(right));
        let (low, high) = match op {
            And | Or | Xor => (self.binary(op, a, b), self.binary(op, a_high, b_high)),
            Add | Sub => {
                let (low, high) = (self.binary(op, a, b), self.binary(op, a_high, b_high));
                let carry =
                    if op == Add { self.binary(Ult, low, b) } else { self.binary(Ult, a, b) };
                (low, self.binary(op, high, carry))
            }
            Mul => {
                let (one, other) = (self.binary(Mul, a, b_high), self.binary(Mul, a_high, b));
                let (across, carry) = (self.binary(Add, one, other), self.high_product(a, b));
                (self.binary(Mul, a, b), self.binary(Add, across, carry))
            }
            Shl | LShr | AShr => match self.as_constant(right) {
                Some(count @ 0..128) => self.wide_shift(op, [a, a_high], count),
                _ => return Value::NOTHING,
            },
            SDiv | URem if self.width(left).max(self.width(right)) < 64 => {
                return self.binary(op, left, right);
            }
            SDiv | URem => return Value::NOTHING,
            _ => return self.wide_comparison(op, [a, a_high], [b, b_high]),
        };
        self.pair(low, high)
    }

    fn wide_shift(&mut self, op: BinaryOp, [low, high]: [Value; 2], count: i64) -> (Value, Value) {
        let mut shift = |op, word, count| self.with_constant(op, word, count);
        match (op, count) {
            (_, 0) => (low, high),
            (Shl, 64..) => (Value::ZERO, shift(Shl, low, count - 64)),
            (LShr, 64..) => (shift(LShr, high, count - 64), Value::ZERO),
            (_, 64..) => (shift(AShr, high, count - 64), shift(AShr, high, 63)),
            (Shl, _) => {
                let (kept, moved) = (shift(Shl, high, count), shift(LShr, low, 64 - count));
                (shift(Shl, low, count), self.binary(Or, kept, moved))
            }
            _ => {
                let (kept, moved) = (shift(LShr, low, count), shift(Shl, high, 64 - count));
                let high = shift(op, high, count);
                (self.binary(Or, kept, moved), high)
            }
        }
    }

    fn wide_comparison(&mut self, op: BinaryOp, left: [Value; 2], right: [Value; 2]) -> Value {
        let (basic, swapped, negated) = op.basic();
        let ([a, a_high], [b, b_high]) = if swapped { (right, left) } else { (left, right) };
        let tied = self.binary(Eq, a_high, b_high);
        let by_low = self.binary(if basic == Eq { Eq } else { Ult }, a, b);
        let mut holds = self.binary(And, tied, by_low);
        if basic != Eq {
            let by_high = self.binary(basic, a_high, b_high);
            holds = self.binary(Or, holds, by_high);
        }
        self.with_constant(Xor, holds, negated.into())
    }

    /// The high word of the product of two unsigned words, by long multiplication of their halves.
    fn high_product(&mut self, a: Value, b: Value) -> Value {
        let [[a0, a1], [b0, b1]] = [a, b].map(|word| [0, 32].map(|at| self.field(word, at, 32)));
        let mut plus = |x, y, (addend, from)| {
            let (product, addend) = (self.binary(Mul, x, y), self.field(addend, from, 32));
            self.binary(Add, product, addend)
        };
        let lowest = plus(a0, b0, (Value::ZERO, 0));
        let middle = plus(a1, b0, (lowest, 32));
        let other = plus(a0, b1, (middle, 0));
        let highest = plus(a1, b1, (middle, 32));
        let carry = self.field(other, 32, 32);
        self.binary(Add, highest, carry)
    }
}
