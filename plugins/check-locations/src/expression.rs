//! What a `DIExpression` means, given its operands' values.
//!
//! LLVM writes the same operator for IR operations of any width, so each number keeps its width.
//! Where the sign that was meant would change the result, there is no result.

use crate::machine::{Machine, low, signed};
use mirpipe_plugin_api::ir::{DebugForm, DebugValue, dw};

/// The low bits of a term.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub value: u128,
    /// [`Self::ANY_WIDTH`] for a literal, which takes the width of what it meets.
    pub width: u16,
}

impl Bits {
    const ANY_WIDTH: u16 = 0;

    pub fn literal(value: u64) -> Self {
        Self { value: value.into(), width: Self::ANY_WIDTH }
    }

    pub fn new(value: u128, width: u16) -> Self {
        Self { value: low(value, width), width: width.min(128) }
    }

    pub fn known(self) -> u16 {
        if self.width == Self::ANY_WIDTH { 64 } else { self.width }
    }
}

pub enum Evaluated {
    Value(Bits),
    Address(u64),
}

/// `None` if the expression is malformed, or its meaning is uncertain.
pub fn evaluate(value: &DebugValue, operands: &[Bits], machine: &Machine<'_>) -> Option<Evaluated> {
    let mut stack = Vec::new();
    if matches!(value.form, DebugForm::Direct | DebugForm::Indirect) {
        stack.push(*operands.first()?);
    }
    // Whether an operator has run, and the address that the last one read.
    let (mut computes, mut read) = (false, None);
    for op in value.expression.ops() {
        match (op.code, op.args) {
            (
                dw::LLVM_FRAGMENT | dw::LLVM_TAG_OFFSET | dw::STACK_VALUE | dw::LLVM_ENTRY_VALUE,
                _,
            ) => {}
            (dw::LLVM_ARG, &[index]) => stack.push(*operands.get(usize::try_from(index).ok()?)?),
            (code, arguments) => {
                computes = true;
                read = if code == dw::DEREF { pointer(*stack.last()?) } else { None };
                let result = apply(code, arguments, &mut stack, machine)?;
                stack.push(result);
            }
        }
    }
    let (result, has) = (stack.pop()?, |code| value.expression.has(code));
    Some(match (has(dw::STACK_VALUE), value.form, read) {
        (true, DebugForm::Indirect, _) => return None,
        (true, ..) => Evaluated::Value(result),
        (false, DebugForm::Indirect, _) => Evaluated::Address(pointer(result)?),
        (false, _, Some(address)) => Evaluated::Address(address),
        (false, ..) if !computes => Evaluated::Value(result),
        // LLVM means an address by some of the rest, and a value by others.
        (false, ..) if has(dw::LLVM_CONVERT) || has(dw::LLVM_ENTRY_VALUE) => return None,
        (false, ..) => Evaluated::Address(pointer(result)?),
    })
}

/// Takes an operator's inputs from `stack`, and returns what it pushes.
fn apply(
    code: u64,
    arguments: &[u64],
    stack: &mut Vec<Bits>,
    machine: &Machine<'_>,
) -> Option<Bits> {
    let load = |address, bytes| Some(Bits::new(machine.load(pointer(address)?, bytes), bytes * 8));
    match (code, arguments) {
        (dw::CONSTU | dw::CONSTS, &[number]) => Some(Bits::literal(number)),
        (dw::LIT0..=dw::LIT31, _) => Some(Bits::literal(code - dw::LIT0)),
        (dw::DUP, _) => stack.last().copied(),
        (dw::SWAP, _) => Some(stack.remove(stack.len().checked_sub(2)?)),
        (dw::PLUS_UCONST, &[number]) => binary(dw::PLUS, stack.pop()?, Bits::literal(number)),
        (dw::NOT, _) => binary(dw::XOR, stack.pop()?, Bits::literal(u64::MAX)),
        (dw::NEG, _) => binary(dw::MINUS, Bits::literal(0), stack.pop()?),
        (dw::DEREF, _) => load(stack.pop()?, 8),
        (dw::DEREF_SIZE, &[bytes @ 1..=8]) => load(stack.pop()?, bytes as u16),
        (dw::LLVM_CONVERT, &[width @ 1..=64, encoding]) => {
            let from = stack.pop()?;
            let extended = match encoding {
                dw::ATE_SIGNED => signed(from.value, from.known()) as u128,
                _ => from.value,
            };
            Some(Bits::new(extended, width as u16))
        }
        (_, []) => {
            let right = stack.pop()?;
            binary(code, stack.pop()?, right)
        }
        _ => None,
    }
}

fn pointer(bits: Bits) -> Option<u64> {
    (bits.known() == 64).then_some(bits.value as u64)
}

fn binary(code: u64, left: Bits, right: Bits) -> Option<Bits> {
    let width = left.known().min(right.known());
    let is_mixed = left.width != right.width && left.width.min(right.width) != Bits::ANY_WIDTH;
    if width > 64 || left.width.max(right.width) > 64 {
        return None;
    }
    let (a, b) = (low(left.value, width) as u64, low(right.value, width) as u64);
    let (signed_a, signed_b) = (signed(left.value, width), signed(right.value, width));
    let shift = || u32::try_from(right.value).ok().filter(|&shift| shift < width.into());
    let either_sign =
        |result: bool| (signed_a >= 0 && signed_b >= 0).then(|| Bits::literal(result.into()));
    let value = match code {
        dw::PLUS => a.wrapping_add(b),
        dw::MINUS => a.wrapping_sub(b),
        dw::MUL => a.wrapping_mul(b),
        dw::AND => a & b,
        dw::OR => a | b,
        dw::XOR => a ^ b,
        dw::SHL => a << shift()?,
        // The rest depend on bits that the narrower operand lacks.
        _ if is_mixed => return None,
        dw::SHR => a >> shift()?,
        dw::SHRA => (signed_a >> shift()?) as u64,
        dw::DIV => signed_a.checked_div(signed_b)? as u64,
        dw::MOD if signed_a >= 0 && signed_b > 0 => a % b,
        dw::EQ => return Some(Bits::literal((a == b).into())),
        dw::NE => return Some(Bits::literal((a != b).into())),
        dw::LT => return either_sign(a < b),
        dw::LE => return either_sign(a <= b),
        dw::GT => return either_sign(a > b),
        dw::GE => return either_sign(a >= b),
        _ => return None,
    };
    Some(if left.width.max(right.width) == Bits::ANY_WIDTH {
        Bits::literal(value)
    } else {
        Bits::new(value.into(), width)
    })
}
