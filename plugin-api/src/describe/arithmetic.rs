//! Operations that processors have and formulas spell out, and the folding that keeps them short.

use crate::{BinaryOp, Formula, Op};

/// Short for [`Formula::constant`].
#[inline]
pub fn constant(value: i64) -> Formula {
    Formula::constant(value)
}

/// The constant that the first eight little-endian `bytes` spell.
pub fn from_bytes(bytes: &[u8]) -> Formula {
    constant(bytes.iter().rev().fold(0, |word, &byte| word << 8 | i64::from(byte)))
}

/// `yes` if `condition` is 1, and `no` if it is 0.
pub fn select(condition: Formula, yes: Formula, no: Formula) -> Formula {
    no.clone() + (yes - no) * condition
}

/// A zero-extended `value` of `bits`, a power of two, rotated. Higher bits are left over.
pub fn rotate_right(value: Formula, count: Formula, bits: u8) -> Formula {
    let modulo = |count| count & constant(i64::from(bits) - 1);
    (value.clone() >> modulo(count.clone())) | (value << modulo(constant(0) - count))
}

/// The low `bytes` of `value` in the other order.
pub fn reverse_bytes(value: &Formula, bytes: u8) -> Formula {
    let position = |byte: u8| constant(8 * i64::from(byte));
    (0..bytes).fold(constant(0), |result, byte| {
        result | ((value.clone() >> position(byte)).zero_extend(8) << position(bytes - 1 - byte))
    })
}

/// Folds constants and drops operations that do nothing, so that a move which is encoded as an
/// addition of zero is described as a move.
pub(super) fn simplify(mut formula: Formula) -> Formula {
    let ops = &mut *formula.0;
    let mut length = ops.len().min(1);
    for next in 1..ops.len() {
        ops[length] = ops[next];
        length = reduce(&mut ops[..=length]);
    }
    formula.0.truncate(length);
    formula
}

/// Simplifies the last operation, and gives the new length.
#[inline]
fn reduce(ops: &mut [Op]) -> usize {
    let length = ops.len();
    match ops {
        [.., Op::Const(value), Op::ZeroExtend(bits @ 1..64)] => {
            *value &= (u64::MAX >> (64 - *bits)) as i64;
            length - 1
        }
        [.., Op::Const(value), Op::SignExtend(bits @ 1..64)] => {
            *value = *value << (64 - *bits) >> (64 - *bits);
            length - 1
        }
        [.., Op::Const(left), Op::Const(right), Op::Binary(op)] => match op.apply(*left, *right) {
            Some(value) => {
                *left = value;
                length - 2
            }
            None => length,
        },
        [.., Op::Const(right), Op::Binary(op)] if is_identity(*op, *right) => length - 2,
        [operands @ .., Op::Binary(BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor)] => {
            match last_operand(operands).and_then(|right| right.checked_sub(1)) {
                Some(left) if operands[left] == Op::Const(0) => {
                    operands.copy_within(left + 1.., left);
                    length - 2
                }
                _ => length,
            }
        }
        _ => length,
    }
}

fn is_identity(op: BinaryOp, right: i64) -> bool {
    use BinaryOp::{AShr, Add, And, LShr, Mul, Or, Shl, Sub, Xor};
    matches!((op, right), (Add | Sub | Or | Xor | Shl | LShr | AShr, 0) | (Mul, 1) | (And, -1))
}

/// Where the steps start that compute the top value.
fn last_operand(ops: &[Op]) -> Option<usize> {
    let mut needed = 1;
    ops.iter().rposition(|op| {
        needed = needed + op.arity() - 1;
        needed == 0
    })
}
