//! From a [`Formula`] to operators on DWARF's generic stack.
//!
//! Readers disagree about that stack. gdb's values are signed and 64 bits wide. lldb's have a
//! type: mostly unsigned, 32 bits after a comparison, 128 from a vector register, and its
//! `DW_OP_shra`, `DW_OP_mod` and comparisons follow that type. The operators chosen here mean the
//! same to both, and never leave the generic type.
//!
//! A backward pass finds how many low bits of each step's result are ever read. The forward pass
//! leaves out the masks and extensions that could only change other bits.

use super::expression::{Expression, Hole};
use crate::append::Append;
use gimli::DwOp;
use gimli::constants::*;
use mirpipe_plugin_api::ir::{FrameObject, Reg};
use mirpipe_plugin_api::{BinaryOp, Op, Register, RegisterFile};
use smallvec::SmallVec;

/// What a formula's registers and stack objects are.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    pub registers: &'a RegisterFile,
    pub frame: &'a [FrameObject],
}

/// A value on the stack. The first two are not written yet, so that an addend can join them.
enum Item {
    Constant(i64),
    RegisterPlus(u16, i64),
    Computed(Computed),
}

struct Computed {
    code: Expression,
    /// The bits from here up are zero.
    width: u32,
}

impl<'a> Machine<'a> {
    /// A register that a debugger can read.
    pub fn register(self, reg: Reg) -> Option<&'a Register> {
        self.registers.registers.get(reg.index()).filter(|it| it.dwarf != Register::NO_DWARF)
    }

    /// An expression whose result has the same low `bits` as the formula `ops`. `None` if the
    /// formula is malformed or names something that a debugger cannot read.
    pub fn value(self, ops: &[Op], bits: u32) -> Option<Expression> {
        let mut stack = SmallVec::<[Item; 4]>::new();
        for (at, (&op, read)) in ops.iter().zip(bits_read(ops, bits)?).enumerate() {
            let is_last = at + 1 == ops.len();
            let item = match op {
                Op::Const(value) => Item::Constant(shortest_constant(value, read)),
                Op::Reg(reg) => self.contents(reg, false, read, is_last)?,
                Op::Entry(reg) if reg == self.registers.stack_pointer => {
                    let frame = Computed::new().with(64, |code| code.op(DW_OP_call_frame_cfa));
                    let pushed = Item::Constant(-i64::from(self.registers.return_address_bytes));
                    frame.binary(BinaryOp::Add, pushed, false)?
                }
                Op::Entry(reg) => self.contents(reg, true, read, is_last)?,
                Op::Symbol(symbol) => {
                    Computed::new().with(64, |code| code.hole(Hole::Address(symbol)))
                }
                Op::Slot(slot) => {
                    let object = self.frame.get(slot.index())?;
                    Item::RegisterPlus(self.register(object.base)?.dwarf, object.base_offset)
                }
                Op::Load(0) | Op::SignExtend(0) | Op::Compare(_) | Op::Test(_) => return None,
                Op::Wide(_) | Op::Float(..) | Op::Convert(..) => return None,
                Op::Load(bytes) => stack.pop()?.load(bytes),
                Op::ZeroExtend(bits) | Op::SignExtend(bits) if read <= bits.into() => {
                    stack.pop()?
                }
                Op::ZeroExtend(bits) => stack.pop()?.zero_extend(bits.into()),
                Op::SignExtend(bits) => stack.pop()?.sign_extend(bits.into()),
                Op::Binary(op) => {
                    let right = stack.pop()?;
                    stack.pop()?.binary(op, right, is_last)?
                }
            };
            stack.push(item);
        }
        Some(stack.pop()?.written().code)
    }

    /// What `reg` holds, now or on entry, of which the low `read` bits matter.
    fn contents(self, reg: Reg, on_entry: bool, read: u32, is_last: bool) -> Option<Item> {
        let register = self.register(reg)?;
        let (offset, bits) = (u32::from(register.offset), u32::from(register.bits).min(64));
        if offset + bits > 64 {
            return None;
        }
        let mut item = Item::RegisterPlus(register.dwarf, 0);
        if on_entry {
            let mut name = Expression::default();
            name.register(register.dwarf);
            item = Computed::new().with(64, |code| {
                code.hole(Hole::EntryValue).uleb(name.bytes.len() as u64).append(&name)
            });
        }
        let root = self.registers.registers.get(register.root.index()).unwrap_or(register);
        if root.bits > 64 && !is_last {
            item = item.written().with(64, |code| code.op(DW_OP_convert).uleb(0));
        }
        if offset > 0 {
            item = item.binary(BinaryOp::LShr, Item::Constant(offset.into()), false)?;
        }
        Some(if read > bits { item.zero_extend(bits) } else { item })
    }
}

/// How many low bits of each step's result can reach the low `bits` of the formula's.
fn bits_read(ops: &[Op], bits: u32) -> Option<SmallVec<[u32; 16]>> {
    use BinaryOp::*;
    let mut result = SmallVec::from_elem(0, ops.len());
    let mut wanted = SmallVec::<[u32; 8]>::from_slice(&[bits.clamp(1, 64)]);
    for (at, &op) in ops.iter().enumerate().rev() {
        let read = wanted.pop()?;
        result[at] = read;
        match (op, ops[..at].last()) {
            (Op::Load(_), _) => wanted.push(64),
            (Op::ZeroExtend(bits) | Op::SignExtend(bits), _) => {
                wanted.push(read.min(bits.max(1).into()));
            }
            (Op::Binary(Add | Sub | Mul | And | Or | Xor), _) => wanted.extend([read, read]),
            (Op::Binary(Shl), _) => wanted.extend([read, 64]),
            (Op::Binary(LShr | AShr), Some(&Op::Const(by @ 0..64))) => {
                wanted.extend([(read + by as u32).min(64), 64]);
            }
            (Op::Binary(_), _) => wanted.extend([64, 64]),
            _ => {}
        }
    }
    wanted.is_empty().then_some(result)
}

/// The number nearest zero that has the low `bits` of `value`.
fn shortest_constant(value: i64, bits: u32) -> i64 {
    let (signed, unsigned) = (sign_extended(value, bits), value & mask(bits));
    if (0..0x100).contains(&unsigned) { unsigned } else { signed }
}

fn sign_extended(value: i64, bits: u32) -> i64 {
    value << (64 - bits) >> (64 - bits)
}

fn mask(bits: u32) -> i64 {
    u64::MAX.checked_shr(64 - bits).unwrap_or(0) as i64
}

impl Computed {
    fn new() -> Self {
        Self { code: Expression::default(), width: 64 }
    }

    /// Appends the operators that `write` writes, whose result is at most `width` bits wide.
    fn with(mut self, width: u32, write: impl FnOnce(&mut Expression) -> &mut Expression) -> Item {
        write(&mut self.code);
        Item::Computed(Self { code: self.code, width })
    }
}

impl Item {
    fn width(&self) -> u32 {
        match self {
            Self::Constant(value) => 64 - value.leading_zeros(),
            Self::RegisterPlus(..) => 64,
            Self::Computed(computed) => computed.width,
        }
    }

    fn written(self) -> Computed {
        let (mut code, width) = (Expression::default(), self.width());
        match self {
            Self::Constant(value) => code.constant(value),
            Self::RegisterPlus(number, offset) => code.register_plus(number, offset),
            Self::Computed(computed) => return computed,
        };
        Computed { code, width }
    }

    /// The same value with a type that lldb takes as signed, which a quotient has.
    fn signed(self) -> Computed {
        match self {
            Self::Constant(value) => Computed::new().with(64, |c| c.op(DW_OP_consts).sleb(value)),
            _ => self.written().with(64, |code| code.op(DW_OP_lit1).op(DW_OP_div)),
        }
        .written()
    }

    fn load(self, bytes: u8) -> Self {
        match bytes {
            8.. => self.written().with(64, |code| code.op(DW_OP_deref)),
            _ => {
                self.written().with(u32::from(bytes) * 8, |c| c.op(DW_OP_deref_size).raw(&[bytes]))
            }
        }
    }

    fn zero_extend(self, bits: u32) -> Self {
        match self {
            _ if self.width() <= bits => self,
            Self::Constant(value) => Self::Constant(value & mask(bits)),
            _ => self.written().with(bits, |code| code.constant(mask(bits)).op(DW_OP_and)),
        }
    }

    fn sign_extend(self, bits: u32) -> Self {
        let by = i64::from(64 - bits);
        match self {
            _ if self.width() < bits => self,
            Self::Constant(value) => Self::Constant(sign_extended(value, bits)),
            _ => {
                let raised = self.written().with(64, |code| code.constant(by).op(DW_OP_shl));
                raised.signed().with(64, |code| code.constant(by).op(DW_OP_shra))
            }
        }
    }

    fn plus(self, addend: i64) -> Self {
        match (self, addend) {
            (item, 0) => item,
            (Self::Constant(value), _) => Self::Constant(value.wrapping_add(addend)),
            (Self::RegisterPlus(number, offset), _) => {
                Self::RegisterPlus(number, offset.wrapping_add(addend))
            }
            (item, 1..) => item.written().with(64, |c| c.op(DW_OP_plus_uconst).uleb(addend as u64)),
            (item, _) => {
                item.written().with(64, |code| code.constant(addend.wrapping_neg()).op(DW_OP_minus))
            }
        }
    }

    fn binary(self, op: BinaryOp, right: Self, is_last: bool) -> Option<Self> {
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
            out.append(&right.code).op(code);
            if is_comparison(code) && !is_last { widen(out) } else { out }
        }))
    }
}

/// The operands of `op`, each prepared so that every reader takes it with the right sign.
fn operands(op: BinaryOp, left: Item, right: Item) -> Option<(Computed, Computed)> {
    use BinaryOp::*;
    let may_be_negative = left.width() == 64 || right.width() == 64;
    Some(match op {
        AShr if left.width() == 64 => (left.signed(), right.written()),
        Slt | Sle | Sgt | Sge if may_be_negative => (left.signed(), right.signed()),
        Ult | Ule | Ugt | Uge if may_be_negative => {
            let flip = |item: Item| item.binary(Xor, Item::Constant(i64::MIN), false);
            (flip(left)?.signed(), flip(right)?.signed())
        }
        URem if may_be_negative && !matches!(right, Item::Constant(0..)) => {
            (left.written(), right.written().with(64, widen).written())
        }
        _ => (left.written(), right.written()),
    })
}

fn is_comparison(op: DwOp) -> bool {
    (DW_OP_eq..=DW_OP_ne).contains(&op)
}

/// Gives the top value the type that lldb gives a literal: unsigned, and 64 bits wide.
fn widen(code: &mut Expression) -> &mut Expression {
    code.op(DW_OP_lit0).op(DW_OP_or)
}
