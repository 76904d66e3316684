//! Operations that processors have and formulas spell out.

use crate::Formula;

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
