//! Encoded operands: shifts, extensions, immediates and condition codes.

use crate::IMPLIED;
use mirpipe_plugin_api::describe::{constant, rotate_right};
use mirpipe_plugin_api::{BinaryOp, Formula, Op};

#[derive(Clone, Copy)]
pub enum Shift {
    Left,
    Right,
    Signed,
    Rotate,
}

impl Shift {
    /// Shifts a register of `bits` by a `count` that is less.
    pub fn apply(self, value: Formula, count: Formula, bits: u8) -> Formula {
        match self {
            Self::Left => value << count,
            Self::Right => value >> count,
            Self::Signed => value.sign_extend(bits).binary(BinaryOp::AShr, count),
            Self::Rotate => rotate_right(value, count, bits),
        }
    }
}

/// `value` after a shift such as `asr #3`.
pub fn shifted(value: Formula, encoding: i64, bits: u8) -> Option<Formula> {
    let kinds = [Shift::Left, Shift::Right, Shift::Signed, Shift::Rotate];
    let kind = kinds.get(usize::try_from(encoding >> 6).ok()?)?;
    let count = encoding & 63;
    (count < bits.into()).then(|| kind.apply(value, constant(count), bits))
}

/// `value` after an extension such as `sxtw #2`.
pub fn extended(value: Formula, encoding: i64) -> Formula {
    let bits = 8 << ((encoding >> 3) & 3);
    let signed = encoding & 32 != 0;
    let wide = if signed { value.sign_extend(bits) } else { value.zero_extend(bits) };
    wide << constant(encoding & 7)
}

/// A number with the low `count` bits set, for a count from 1 to 64.
pub fn ones(count: u8) -> i64 {
    (u64::MAX >> (64 - count)) as i64
}

/// Fills 64 bits with the low `bits` of `element`.
pub fn replicate(element: i64, bits: u8) -> i64 {
    let step = u64::MAX / ones(bits) as u64;
    (element & ones(bits)).wrapping_mul(step as i64)
}

/// The logical immediate `N:immr:imms`: a rotated run of ones, repeated.
pub fn bitmask(encoding: i64, bits: u8) -> Option<i64> {
    let (n, rotation, run) = ((encoding >> 12) & 1, (encoding >> 6) & 63, encoding & 63);
    let size = 1u8 << (n << 6 | (!run & 63)).checked_ilog2()?;
    let pattern = replicate(ones((run as u8 & (size - 1)) + 1), size);
    Some(pattern.rotate_right(rotation as u32) & ones(bits))
}

/// The floating-point number of `bits` that the immediate `abcdefgh` stands for.
pub fn float(encoding: i64, bits: u8) -> i64 {
    let exponent_bits = match bits {
        16 => 5,
        32 => 8,
        _ => 11,
    };
    let high = if encoding & 64 == 0 { 1 << (exponent_bits - 3) } else { ones(exponent_bits - 3) };
    let sign = (encoding >> 7) & 1;
    sign << (bits - 1) | (high << 6 | (encoding & 63)) << (bits - exponent_bits - 5)
}

/// Whether a condition code holds. Overflow and sign say nothing of a comparison's order.
pub fn condition(code: i64) -> Option<Formula> {
    let relation = match code {
        0 => BinaryOp::Eq,
        1 => BinaryOp::Ne,
        2 => BinaryOp::Uge,
        3 => BinaryOp::Ult,
        8 => BinaryOp::Ugt,
        9 => BinaryOp::Ule,
        10 => BinaryOp::Sge,
        11 => BinaryOp::Slt,
        12 => BinaryOp::Sgt,
        13 => BinaryOp::Sle,
        _ => return None,
    };
    Some(Formula::reg(IMPLIED.nzcv).then(Op::Test(relation)))
}
