//! A value written out flat.

use super::{BinaryOp, FloatOp, Format};
use crate::ShortList;
use crate::ir::{Reg, Slot, Sym};
use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};

/// A postfix program that leaves one value.
///
/// Rust's operators on formulas work on wrapping 64-bit words. Narrower arithmetic is spelled out
/// with [`Formula::zero_extend`] and [`Formula::sign_extend`], so no width is ever implied.
///
/// ```
/// use mirpipe_plugin_api::{Formula, ir::Reg};
/// let address = Formula::reg(Reg(3)) + Formula::reg(Reg(4)) * Formula::constant(8);
/// assert_eq!(address.ops().len(), 5);
/// ```
#[repr(transparent)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
pub struct Formula(pub ShortList<Op, 5>);

/// One step of a [`Formula`].
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
pub enum Op {
    /// Pushes a constant of 64 bits.
    Const(i64),
    /// Pushes what a register or sub-register holds, zero-extended. Of a register wider than
    /// 64 bits, only [`Op::Wide`] sees more than the low 64.
    Reg(Reg),
    /// Pushes what [`Op::Reg`] would have pushed on entry to the function.
    Entry(Reg),
    /// Pushes a symbol's address.
    Symbol(Sym),
    /// Pushes a stack object's address.
    Slot(Slot),
    /// Replaces an address by this many bytes read from it, zero-extended.
    Load(u8),
    /// Keeps this many low bits.
    ZeroExtend(u8),
    /// Extends the sign of this many low bits to 64.
    SignExtend(u8),
    /// Replaces the top two values, of which the top one is the right operand.
    Binary(BinaryOp),
    /// For describers only: replaces two values by the flags that comparing this many of their
    /// low bits sets.
    Compare(u8),
    /// For describers only: replaces the flags of an [`Op::Compare`] by 1 if its operands are so
    /// related, else by 0.
    Test(BinaryOp),
    /// Like [`Op::Binary`], on 128 bits. [`Formula::words`] spells it out.
    Wide(BinaryOp),
    /// Replaces the bits of two numbers by those of their sum, difference, product or quotient.
    Float(FloatOp, Format),
    /// Replaces the bits of a number in the first format by its bits in the second.
    Convert(Format, Format),
}

impl Op {
    /// How many values it takes from the stack. It always leaves one.
    pub fn arity(self) -> usize {
        match self {
            Self::Const(_) | Self::Reg(_) | Self::Entry(_) | Self::Symbol(_) | Self::Slot(_) => 0,
            Self::Load(_) | Self::ZeroExtend(_) | Self::SignExtend(_) => 1,
            Self::Test(_) | Self::Convert(..) => 1,
            Self::Binary(_) | Self::Compare(_) | Self::Wide(_) | Self::Float(..) => 2,
        }
    }
}

impl Formula {
    /// A constant.
    #[inline]
    pub fn constant(value: i64) -> Self {
        Op::Const(value).into()
    }

    /// What a register holds.
    #[inline]
    pub fn reg(reg: Reg) -> Self {
        Op::Reg(reg).into()
    }

    /// Its steps.
    #[inline]
    pub fn ops(&self) -> &[Op] {
        &self.0
    }

    /// Whether it gives a value of 128 bits.
    pub fn is_wide(&self) -> bool {
        matches!(self.ops(), [.., Op::Wide(_)])
    }

    /// Appends a step.
    #[inline]
    pub fn then(mut self, op: Op) -> Self {
        self.0.push(op);
        self
    }

    /// Appends the formula of the right operand, then the step that joins the two.
    #[inline]
    pub fn join(mut self, right: Self, op: Op) -> Self {
        self.0.extend(right.ops().iter().copied());
        self.then(op)
    }

    /// `self op right`.
    #[inline]
    pub fn binary(self, op: BinaryOp, right: Self) -> Self {
        self.join(right, Op::Binary(op))
    }

    /// Its low `bits`, as an unsigned number.
    #[inline]
    pub fn zero_extend(self, bits: u8) -> Self {
        if bits < 64 { self.then(Op::ZeroExtend(bits)) } else { self }
    }

    /// Its low `bits`, as a signed number.
    #[inline]
    pub fn sign_extend(self, bits: u8) -> Self {
        if bits < 64 { self.then(Op::SignExtend(bits)) } else { self }
    }

    /// The value of 128 bits that has `self`, which is no wider than a word, as its low word.
    pub fn below(self, high: Self) -> Self {
        let high = high.join(Self::constant(64), Op::Wide(BinaryOp::Shl));
        self.join(high, Op::Wide(BinaryOp::Or))
    }

    /// The `bytes` at this address.
    #[inline]
    pub fn load(self, bytes: u8) -> Self {
        self.then(Op::Load(bytes))
    }
}

impl From<Op> for Formula {
    #[inline]
    fn from(op: Op) -> Self {
        Self::default().then(op)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident,)*) => {$(
        impl std::ops::$operator for Formula {
            type Output = Self;
            #[inline]
            fn $method(self, right: Self) -> Self {
                self.binary(BinaryOp::$op, right)
            }
        }
    )*};
}

operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor,
    Shl shl Shl, Shr shr LShr,
}
