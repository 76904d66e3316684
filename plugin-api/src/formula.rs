//! Values computed from registers, constants and memory.

use crate::ShortList;
use crate::ir::{Reg, Slot, Sym};
use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};

/// A postfix program over wrapping 64-bit integers that leaves one value.
///
/// Describers, variable ranges and call-site values all use it. Narrower arithmetic is spelled
/// out with [`Formula::zero_extend`] and [`Formula::sign_extend`], so no width is ever implied.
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
    /// Pushes a constant.
    Const(i64),
    /// Pushes what a register or sub-register holds, zero-extended. Of a register wider than
    /// 64 bits, an operator sees the low 64.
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
    /// Extends the sign of this many low bits.
    SignExtend(u8),
    /// Replaces the top two values, of which the top one is the right operand.
    Binary(BinaryOp),
    /// For describers only: replaces two values by the flags that comparing this many of their
    /// low bits sets.
    Compare(u8),
    /// For describers only: replaces the flags of an [`Op::Compare`] by 1 if its operands are so
    /// related, else by 0.
    Test(BinaryOp),
}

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
