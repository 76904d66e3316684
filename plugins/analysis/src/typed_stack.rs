//! The stack on which a `DIExpression` is evaluated, where each item has a width.

use crate::{Doubtful, Input};
use mirpipe_plugin_api::ir::{ExprOp, dw};
use mirpipe_plugin_api::value::{BinaryOp, FloatOp, Format, Formula, Op};
use smallvec::SmallVec;

/// The longest formula kept. `DW_OP_dup` could otherwise double it again and again.
const MAX_OPS: usize = 512;

/// What lies above an item's width.
#[derive(Clone, Copy, PartialEq)]
enum Upper {
    Zero,
    Sign,
    /// Whatever 64-bit arithmetic left there.
    Carry,
    /// Bits that a conversion cut off; the flag is the sign of the type converted to.
    Cut(bool),
    /// Anything, and the next operator takes the item for a floating-point number.
    Float(Format),
}

#[derive(Clone)]
pub struct Item {
    value: Formula,
    bits: u16,
    upper: Upper,
    /// Whether a comparison with this on its right is signed, where the expression tells.
    signed: Option<bool>,
    /// Whether operands of two widths met in it with no conversion. Loop strength reduction writes
    /// such sums without their truncations, so only the narrower operand's bits can be trusted.
    mixed: bool,
}

impl Item {
    pub fn of(input: Input) -> Self {
        let upper = if input.bits == 0 { Upper::Carry } else { Upper::Zero };
        Self { value: input.value, bits: input.bits.min(64), upper, signed: None, mixed: false }
    }

    fn constant(value: u64, signed: Option<bool>) -> Self {
        Self {
            value: Formula::constant(value as i64),
            bits: 0,
            upper: Upper::Carry,
            signed,
            mixed: false,
        }
    }

    fn typed(value: Formula, bits: u16, upper: Upper) -> Self {
        Self { value, bits, upper, signed: None, mixed: false }
    }

    /// Its value as a 64-bit number, taking it to have `bits` if it has no width of its own.
    fn extended(self, bits: u16, signed: bool) -> Option<Formula> {
        let bits = match if self.bits == 0 { bits } else { self.bits } {
            0 | 64 => return Some(self.value),
            bits @ ..64 => bits as u8,
            128 => return Some(self.value),
            _ => return None,
        };
        Some(match (self.value.ops(), signed, self.upper) {
            (&[Op::Const(value)], true, _) => {
                Formula::constant(value << (64 - bits) >> (64 - bits))
            }
            (&[Op::Const(value)], false, _) => Formula::constant(value & !(-1 << bits)),
            (_, true, Upper::Sign) | (_, false, Upper::Zero) => self.value,
            (_, true, _) => self.value.sign_extend(bits),
            (_, false, _) => self.value.zero_extend(bits),
        })
    }

    /// Its value where something wider reads it without a conversion.
    pub fn settled(self) -> Formula {
        match self.upper {
            Upper::Cut(true) => self.value.sign_extend(self.bits as u8),
            Upper::Cut(false) => self.value.zero_extend(self.bits as u8),
            _ => self.value,
        }
    }

    fn convert(self, bits: u64, signed: bool) -> Option<Self> {
        let bits = u16::try_from(bits).ok().filter(|&bits| bits > 0)?;
        let from = if self.bits == 0 { 64 } else { self.bits };
        Some(if let Upper::Float(format) = self.upper {
            (bits == 64 && signed).then_some(())?;
            Self::typed(self.value.then(Op::Convert(format, Format::Signed)), 64, Upper::Sign)
        } else if bits == 64 && from == 64 {
            Self { bits, signed: Some(signed), ..self }
        } else if bits == from {
            Self { bits, signed: None, ..self }
        } else if bits < from {
            let value = if from > 64 { self.value.then(Op::ZeroExtend(64)) } else { self.value };
            let upper = if bits < 64 { Upper::Cut(signed) } else { Upper::Carry };
            (bits <= 64).then(|| Self::typed(value, bits, upper))?
        } else if bits > 64 {
            let low = self.extended(0, signed).filter(|_| bits == 128)?;
            let sign = low.clone().binary(BinaryOp::AShr, Formula::constant(63));
            let high = if signed { sign } else { Formula::constant(0) };
            Self::typed(low.then(Op::ZeroExtend(64)).below(high), bits, Upper::Zero)
        } else {
            let upper = if signed { Upper::Sign } else { Upper::Zero };
            Self::typed(self.extended(0, signed)?, bits, upper)
        })
    }

    /// It as a floating-point number of `bits`: with the same bits, or else of the same value.
    fn floating(self, bits: u64, same_bits: bool) -> Option<Self> {
        let to = Format::floating(bits.try_into().ok()?)?;
        let from = match self.upper {
            _ if same_bits => return Some(Self::typed(self.value, to.bits(), Upper::Float(to))),
            Upper::Float(from) => from,
            _ => (self.signed == Some(true)).then_some(Format::Signed)?,
        };
        Some(Self::word(self.value.then(Op::Convert(from, to))))
    }

    fn word(value: Formula) -> Self {
        Self::typed(value, 64, Upper::Zero)
    }
}

pub struct Stack(pub SmallVec<[Item; 3]>, pub Doubtful);

impl Stack {
    pub fn step(&mut self, op: ExprOp<'_>) -> Option<()> {
        let top = self.0.len().checked_sub(1);
        let item = match (op.code, op.args) {
            (dw::CONSTU, &[value]) => Item::constant(value, Some(false)),
            (dw::CONSTS, &[value]) => Item::constant(value, Some(true)),
            (dw::LIT0..=dw::LIT31, _) => Item::constant(op.code - dw::LIT0, None),
            (dw::DUP, _) => self.0[top?].clone(),
            (dw::OVER, _) => self.0[top?.checked_sub(1)?].clone(),
            (dw::SWAP, _) => self.0.remove(top?.checked_sub(1)?),
            (dw::DROP, _) => return self.0.pop().map(drop),
            (dw::PLUS_UCONST, &[value]) => {
                wrapping(BinaryOp::Add, self.0.pop()?, Item::constant(value, None))
            }
            (dw::NOT, _) => wrapping(BinaryOp::Xor, self.0.pop()?, Item::constant(u64::MAX, None)),
            (dw::NEG, _) => wrapping(BinaryOp::Sub, Item::constant(0, None), self.0.pop()?),
            (dw::DEREF, _) => self.load(8)?,
            (dw::DEREF_SIZE, &[bytes @ 1..=8]) => self.load(bytes as u8)?,
            (dw::LLVM_CONVERT, &[bits, encoding @ (dw::ATE_FLOAT | dw::ATE_FLOAT_BITS)]) => {
                self.0.pop()?.floating(bits, encoding == dw::ATE_FLOAT_BITS)?
            }
            (dw::LLVM_CONVERT, &[bits, encoding]) => {
                self.0.pop()?.convert(bits, encoding == dw::ATE_SIGNED)?
            }
            (
                dw::LLVM_EXTRACT_BITS_SEXT | dw::LLVM_EXTRACT_BITS_ZEXT,
                &[offset @ ..64, bits @ 1..=64],
            ) => {
                (offset + bits <= 64).then_some(())?;
                let field = self.0.pop()?.settled() >> Formula::constant(offset as i64);
                let signed = op.code == dw::LLVM_EXTRACT_BITS_SEXT;
                Item::typed(field, bits as u16, Upper::Carry).convert(64, signed)?
            }
            (dw::LLVM_ENTRY_VALUE, &[1]) => {
                let item = self.0.pop()?;
                let &[Op::Reg(reg)] = item.value.ops() else { return None };
                Item { value: Op::Entry(reg).into(), ..item }
            }
            (code, []) => {
                let right = self.0.pop()?;
                binary(code, self.0.pop()?, right, self.1)?
            }
            _ => return None,
        };
        (item.value.ops().len() <= MAX_OPS).then(|| self.0.push(item))
    }

    fn load(&mut self, bytes: u8) -> Option<Item> {
        Some(Item::typed(self.0.pop()?.settled().load(bytes), u16::from(bytes) * 8, Upper::Zero))
    }
}

fn binary(code: u64, left: Item, right: Item, doubtful: Doubtful) -> Option<Item> {
    use BinaryOp::*;
    let keep = doubtful == Doubtful::Keep;
    let bits = left.bits.max(right.bits);
    let ordered =
        |signed, unsigned| right.signed.map(|is| (if is { signed } else { unsigned }, is));
    if let Upper::Float(format) = right.upper {
        let op = match code {
            dw::PLUS => FloatOp::Add,
            dw::MINUS => FloatOp::Sub,
            dw::MUL => FloatOp::Mul,
            dw::DIV => FloatOp::Div,
            _ => return None,
        };
        return Some(Item::word(left.value.join(right.value, Op::Float(op, format))));
    }
    let (op, signed) = match code {
        dw::PLUS => return Some(wrapping(Add, left, right)),
        dw::MINUS => return Some(wrapping(Sub, left, right)),
        dw::MUL => return Some(wrapping(Mul, left, right)),
        dw::AND => return Some(wrapping(And, left, right)),
        dw::OR => return Some(wrapping(Or, left, right)),
        dw::XOR => return Some(wrapping(Xor, left, right)),
        dw::SHL => return Some(wrapping(Shl, left, right)),
        dw::SHR => (LShr, false),
        dw::SHRA => (AShr, true),
        // Loop strength reduction divides by a stride to count iterations, even if it is zero or
        // the product has wrapped. Only a constant, or a conversion that says so, is trusted.
        dw::DIV if keep || right.bits == 0 || right.signed == Some(true) => (SDiv, true),
        // LLVM writes this for `srem`, so it is unsigned only after a conversion that says so.
        dw::MOD => (URem, right.bits != 64 || right.signed != Some(false)),
        dw::EQ => (Eq, false),
        dw::NE => (Ne, false),
        dw::LT => ordered(Slt, Ult)?,
        dw::LE => ordered(Sle, Ule)?,
        dw::GT => ordered(Sgt, Ugt)?,
        dw::GE => ordered(Sge, Uge)?,
        _ => return None,
    };
    if !keep && (left.mixed || right.mixed) {
        return None;
    }
    let (left, right) = (left.extended(bits, signed)?, right.extended(bits, signed)?);
    let upper = if signed { Upper::Sign } else { Upper::Zero };
    Some(match op {
        URem if bits > 64 => return None,
        URem if signed => {
            let quotient = left.clone().binary(SDiv, right.clone());
            Item::typed(left - quotient * right, bits, upper)
        }
        LShr | AShr | SDiv | URem => Item::typed(left.join(right, sized(op, bits)), bits, upper),
        _ => Item::typed(left.join(right, sized(op, bits)), 0, Upper::Carry),
    })
}

/// An operator whose low bits depend only on its operands' low bits.
fn wrapping(op: BinaryOp, left: Item, right: Item) -> Item {
    let bits = left.bits.max(right.bits);
    let widened = |item: Item| if item.bits < bits { item.settled() } else { item.value };
    let mixed =
        left.mixed || right.mixed || (left.bits.min(right.bits) != 0 && left.bits != right.bits);
    let value = widened(left).join(widened(right), sized(op, bits));
    Item { mixed, ..Item::typed(value, bits, Upper::Carry) }
}

fn sized(op: BinaryOp, bits: u16) -> Op {
    if bits > 64 { Op::Wide(op) } else { Op::Binary(op) }
}
