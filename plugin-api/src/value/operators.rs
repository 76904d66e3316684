//! The operators, and what they do to numbers.

use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};

/// An operator on two 64-bit values. A comparison gives 0 or 1.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names are LLVM IR's")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    SDiv,
    URem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    Eq,
    Ne,
    Slt,
    Sle,
    Sgt,
    Sge,
    Ult,
    Ule,
    Ugt,
    Uge,
}

impl BinaryOp {
    /// Whether it gives 0 or 1.
    pub fn is_comparison(self) -> bool {
        self as u8 >= Self::Eq as u8
    }

    /// Whether it reads its operands as signed numbers.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::SDiv | Self::AShr | Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    /// A comparison as `a < b` or `a == b`: that operator, whether the operands change places, and
    /// whether the result is negated.
    pub(super) fn basic(self) -> (Self, bool, bool) {
        let less = if self.is_signed() { Self::Slt } else { Self::Ult };
        match self {
            Self::Slt | Self::Ult => (less, false, false),
            Self::Sgt | Self::Ugt => (less, true, false),
            Self::Sle | Self::Ule => (less, true, true),
            Self::Sge | Self::Uge => (less, false, true),
            _ => (Self::Eq, false, self == Self::Ne),
        }
    }

    /// The result, or `None` for a division by zero or a shift by 64 or more.
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        let (a, b) = (left as u64, right as u64);
        let shift = || u32::try_from(b).ok();
        Some(match self {
            Self::Add => left.wrapping_add(right),
            Self::Sub => left.wrapping_sub(right),
            Self::Mul => left.wrapping_mul(right),
            Self::SDiv => left.checked_div(right)?,
            Self::URem => a.checked_rem(b)? as i64,
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::Shl => left.checked_shl(shift()?)?,
            Self::LShr => a.checked_shr(shift()?)? as i64,
            Self::AShr => left.checked_shr(shift()?)?,
            Self::Eq => (a == b).into(),
            Self::Ne => (a != b).into(),
            Self::Slt => (left < right).into(),
            Self::Sle => (left <= right).into(),
            Self::Sgt => (left > right).into(),
            Self::Sge => (left >= right).into(),
            Self::Ult => (a < b).into(),
            Self::Ule => (a <= b).into(),
            Self::Ugt => (a > b).into(),
            Self::Uge => (a >= b).into(),
        })
    }
}

/// An IEEE 754 operator, rounding to nearest.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names are LLVM IR's")]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
}

impl FloatOp {
    pub(super) fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul)
    }

    /// The result's bits, or `None` unless `format` is a floating-point one.
    pub fn apply(self, format: Format, left: i64, right: i64) -> Option<i64> {
        let (a, b) = (format.float(left)?, format.float(right)?);
        // A double has over twice a float's digits, so rounding twice gives the same float.
        format.of_float(match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
        })
    }
}

/// How the low bits of a word are read as a number.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
pub enum Format {
    /// A signed integer of 64 bits.
    Signed,
    /// An IEEE 754 number of 32 bits.
    Float,
    /// An IEEE 754 number of 64 bits.
    Double,
}

impl Format {
    /// The floating-point format of this width.
    pub fn floating(bits: u32) -> Option<Self> {
        [Self::Float, Self::Double].into_iter().find(|format| u32::from(format.bits()) == bits)
    }

    /// Its width.
    pub fn bits(self) -> u16 {
        if self == Self::Float { 32 } else { 64 }
    }

    /// `word` in the format `to`, as C converts it. `None` if it is out of range.
    pub fn convert(self, to: Self, word: i64) -> Option<i64> {
        match (self, to) {
            (Self::Signed, Self::Signed) => Some(word),
            (Self::Signed, Self::Float) => Some((word as f32).to_bits().into()),
            (Self::Signed, Self::Double) => to.of_float(word as f64),
            (_, Self::Signed) => {
                self.float(word).filter(|it| it.abs() < i64::MAX as f64).map(|it| it as i64)
            }
            _ => to.of_float(self.float(word)?),
        }
    }

    /// The inverse of `word`, if it is a power of two whose inverse is a normal number too.
    pub(super) fn exact_inverse(self, word: i64) -> Option<i64> {
        let number = self.float(word).filter(|it| it.to_bits() << 12 == 0)?;
        self.of_float(number.recip()).filter(|_| (1e-30..1e30).contains(&number.abs()))
    }

    fn float(self, word: i64) -> Option<f64> {
        match self {
            Self::Signed => None,
            Self::Float => Some(f32::from_bits(word as u32).into()),
            Self::Double => Some(f64::from_bits(word as u64)),
        }
    }

    fn of_float(self, number: f64) -> Option<i64> {
        match self {
            Self::Signed => None,
            Self::Float => Some((number as f32).to_bits().into()),
            Self::Double => Some(number.to_bits() as i64),
        }
    }
}
