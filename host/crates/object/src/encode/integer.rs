//! Integer operators on DWARF's generic stack.
//!
//! Readers disagree about that stack. gdb's values are signed and 64 bits wide. lldb's have a
//! type: signed for a literal or a quotient, 32 bits after a comparison, and mostly unsigned
//! otherwise. Its `DW_OP_shra`, `DW_OP_mod` and comparisons follow that type. The operators chosen
//! here mean the same to both.

use super::expression::Expression;
use crate::append::Append;
use gimli::DwOp;
use gimli::constants::*;
use mirpipe_plugin_api::BinaryOp;

/// A value on the stack. The first two are not written yet, so that an addend can join them.
pub(super) enum Item {
    Constant(i64),
    RegisterPlus(u16, i64),
    /// The bits from `width` up are zero.
    Computed {
        code: Expression,
        width: u32,
    },
}

fn sign_extended(value: i64, bits: u32) -> i64 {
    value << (64 - bits) >> (64 - bits)
}

fn mask(bits: u32) -> i64 {
    u64::MAX.checked_shr(64 - bits).unwrap_or(0) as i64
}

impl Item {
    /// The number nearest zero that has the low `bits` of `value`.
    pub fn constant(value: i64, bits: u32) -> Self {
        let (signed, unsigned) = (sign_extended(value, bits), value & mask(bits));
        Self::Constant(if (0..0x100).contains(&unsigned) { unsigned } else { signed })
    }

    /// What the operators that `write` writes push.
    pub fn computed(write: impl FnOnce(&mut Expression) -> &mut Expression) -> Self {
        Self::Computed { code: Expression::default(), width: 64 }.with(64, write)
    }

    /// Appends the operators that `write` writes, whose result is at most `width` bits wide.
    pub fn with(self, width: u32, write: impl FnOnce(&mut Expression) -> &mut Expression) -> Self {
        let mut code = self.written();
        write(&mut code);
        Self::Computed { code, width }
    }

    fn width(&self) -> u32 {
        match self {
            Self::Constant(value) => 64 - value.leading_zeros(),
            Self::RegisterPlus(..) => 64,
            Self::Computed { width, .. } => *width,
        }
    }

    pub fn written(self) -> Expression {
        let mut code = Expression::default();
        match self {
            Self::Constant(value) => code.constant(value),
            Self::RegisterPlus(number, offset) => code.register_plus(number, offset),
            Self::Computed { code, .. } => return code,
        };
        code
    }

    /// The same value with a type that lldb takes as signed.
    fn signed(self) -> Self {
        match self {
            Self::Constant(value) => Self::computed(|code| code.op(DW_OP_consts).sleb(value)),
            _ => self.with(64, |code| code.op(DW_OP_lit1).op(DW_OP_div)),
        }
    }

    /// The same value with a type that lldb takes as unsigned.
    fn unsigned(self) -> Self {
        match self {
            Self::Constant(value) => {
                Self::computed(|code| code.op(DW_OP_constu).uleb(value as u64))
            }
            _ => self.with(64, |code| code.op(DW_OP_convert).uleb(0)),
        }
    }

    pub fn load(self, bytes: u8) -> Self {
        match bytes {
            8.. => self.with(64, |code| code.op(DW_OP_deref)),
            _ => self.with(u32::from(bytes) * 8, |c| c.op(DW_OP_deref_size).raw(&[bytes])),
        }
    }

    pub fn zero_extend(self, bits: u32) -> Self {
        match self {
            _ if self.width() <= bits => self,
            Self::Constant(value) => Self::Constant(value & mask(bits)),
            _ => self.with(bits, |code| code.constant(mask(bits)).op(DW_OP_and)),
        }
    }

    pub fn sign_extend(self, bits: u32) -> Self {
        let by = i64::from(64 - bits);
        match self {
            _ if self.width() < bits => self,
            Self::Constant(value) => Self::Constant(sign_extended(value, bits)),
            _ => {
                let raised = self.with(64, |code| code.constant(by).op(DW_OP_shl));
                raised.signed().with(64, |code| code.constant(by).op(DW_OP_shra))
            }
        }
    }

    pub fn plus(self, addend: i64) -> Self {
        match (self, addend) {
            (item, 0) => item,
            (Self::Constant(value), _) => Self::Constant(value.wrapping_add(addend)),
            (Self::RegisterPlus(number, offset), _) => {
                Self::RegisterPlus(number, offset.wrapping_add(addend))
            }
            (item, 1..) => item.with(64, |c| c.op(DW_OP_plus_uconst).uleb(addend as u64)),
            (item, _) => item.with(64, |code| code.constant(addend.wrapping_neg()).op(DW_OP_minus)),
        }
    }

    /// `may_be_narrow` says that lldb's 32 bits are enough for a comparison's result.
    pub fn binary(self, op: BinaryOp, right: Self, may_be_narrow: bool) -> Option<Self> {
        use BinaryOp::*;
        let (a, b) = (self.width(), right.width());
        let (code, width) = match (op, &self, &right) {
            (_, &Self::Constant(x), &Self::Constant(y)) => {
                return op.apply(x, y).map(Self::Constant);
            }
            (Add, _, &Self::Constant(addend)) => return Some(self.plus(addend)),
            (Add, &Self::Constant(addend), _) => return Some(right.plus(addend)),
            (Sub, _, &Self::Constant(value)) => return Some(self.plus(value.wrapping_neg())),
            (Mul, _, Self::Constant(1)) | (Shl | LShr | AShr | Or | Xor, _, Self::Constant(0)) => {
                return Some(self);
            }
            (SDiv | URem, _, Self::Constant(0))
            | (Shl | LShr | AShr, _, Self::Constant(..0 | 64..)) => return None,
            (LShr, _, &Self::Constant(by)) => (DW_OP_shr, a.saturating_sub(by as u32)),
            (Add, ..) => (DW_OP_plus, 64),
            (Sub, ..) => (DW_OP_minus, 64),
            (Mul, ..) => (DW_OP_mul, 64),
            (SDiv, ..) => (DW_OP_div, 64),
            (URem, ..) => (DW_OP_mod, a.min(b)),
            (And, ..) => (DW_OP_and, a.min(b)),
            (Or, ..) => (DW_OP_or, a.max(b)),
            (Xor, ..) => (DW_OP_xor, a.max(b)),
            (Shl, ..) => (DW_OP_shl, 64),
            (LShr, ..) => (DW_OP_shr, a),
            (AShr, ..) => (DW_OP_shra, a),
            (Eq, ..) => (DW_OP_eq, 1),
            (Ne, ..) => (DW_OP_ne, 1),
            (Slt | Ult, ..) => (DW_OP_lt, 1),
            (Sle | Ule, ..) => (DW_OP_le, 1),
            (Sgt | Ugt, ..) => (DW_OP_gt, 1),
            (Sge | Uge, ..) => (DW_OP_ge, 1),
        };
        let (left, right) = operands(op, self, right)?;
        Some(left.with(width, |out| {
            out.append(&right.written()).op(code);
            if is_comparison(code) && !may_be_narrow { widen(out) } else { out }
        }))
    }
}

/// The operands of `op`, each prepared so that every reader takes it with the right sign.
fn operands(op: BinaryOp, left: Item, right: Item) -> Option<(Item, Item)> {
    use BinaryOp::*;
    let may_be_negative = left.width() == 64 || right.width() == 64;
    Some(match op {
        AShr if left.width() == 64 => (left.signed(), right),
        Slt | Sle | Sgt | Sge if may_be_negative => (left.signed(), right.signed()),
        Ult | Ule | Ugt | Uge if may_be_negative => {
            let flip = |item: Item| item.binary(Xor, Item::Constant(i64::MIN), false);
            (flip(left)?.signed(), flip(right)?.signed())
        }
        URem if may_be_negative => (left, right.unsigned()),
        _ => (left, right),
    })
}

fn is_comparison(op: DwOp) -> bool {
    (DW_OP_eq..=DW_OP_ne).contains(&op)
}

/// Gives the top value the type that lldb gives a literal: 64 bits wide.
fn widen(code: &mut Expression) -> &mut Expression {
    code.op(DW_OP_lit0).op(DW_OP_or)
}
