//! Addresses, immediates and condition codes.

use crate::IMPLIED;
use mirpipe_plugin_api::describe::{Describer, constant, from_bytes};
use mirpipe_plugin_api::ir::{Reg, RegOperand};
use mirpipe_plugin_api::{BinaryOp, Formula, Op};

// An address is five operands, in this order.
const BASE: usize = 0;
const SCALE: usize = 1;
const INDEX: usize = 2;
const DISPLACEMENT: usize = 3;
const SEGMENT: usize = 4;

/// A source or destination, by the index of its first operand.
#[derive(Clone, Copy)]
pub enum RegMemImm {
    Register(usize),
    Memory(usize),
    /// With the width of its encoding.
    Immediate(usize, u8),
}

impl RegMemImm {
    /// The operand at `index` that the end of an opcode's form names, in an operation of `bits`.
    pub fn parse(form: &str, index: usize, bits: u8) -> Option<Self> {
        Some(match form {
            "r" => Self::Register(index),
            "m" => Self::Memory(index),
            "i" => Self::Immediate(index, bits),
            "i8" => Self::Immediate(index, 8),
            "i32" => Self::Immediate(index, 32),
            _ => return None,
        })
    }

    /// The index of the operand after it.
    pub fn end(self) -> usize {
        match self {
            Self::Register(index) | Self::Immediate(index, _) => index + 1,
            Self::Memory(index) => index + SEGMENT + 1,
        }
    }

    /// Its value, which is zero-extended from `bits` unless it is an immediate.
    pub fn read(self, d: &Describer, bits: u8) -> Option<Formula> {
        match self {
            Self::Register(index) => d.value(index),
            Self::Memory(index) => load(d, index, bits / 8),
            Self::Immediate(index, encoded) => immediate(d, index, encoded),
        }
    }

    /// Gives it `value`. A store is worth describing even when the value is unknown.
    pub fn write(self, d: &mut Describer, bits: u8, value: Option<Formula>) -> Option<()> {
        match self {
            Self::Register(index) => d.write(index, value?),
            Self::Memory(index) => d.store(address(d, index)?, bits / 8, value),
            Self::Immediate(..) => None,
        }
    }
}

/// A number that is encoded in `bits` and sign-extended, or an absolute address.
pub fn immediate(d: &Describer, index: usize, bits: u8) -> Option<Formula> {
    d.imm(index).map(|value| constant(value).sign_extend(bits)).or_else(|| d.symbol(index, ""))
}

/// The address that starts at operand `at`.
pub fn address(d: &Describer, at: usize) -> Option<Formula> {
    // With 32-bit registers the sum wraps, which only the x32 ABI needs.
    let narrow = |part| {
        let register = d.instruction.reg(at + part).map(|operand| operand.reg.index());
        register.and_then(|index| d.registers.registers.get(index)).is_some_and(|r| r.bits != 64)
    };
    effective_address(d, at).filter(|_| !narrow(BASE) && !narrow(INDEX))
}

/// `base + index * scale + displacement`, outside any segment.
pub fn effective_address(d: &Describer, at: usize) -> Option<Formula> {
    is(d, at + SEGMENT, Reg::NONE).then_some(())?;
    if is(d, at + BASE, IMPLIED.rip) {
        return d.symbol(at + DISPLACEMENT, "");
    }
    let mut sum = if is(d, at + BASE, Reg::NONE) { constant(0) } else { d.value(at + BASE)? };
    if !is(d, at + INDEX, Reg::NONE) {
        sum = sum + d.value(at + INDEX)? * constant(d.imm(at + SCALE)?);
    }
    Some(sum + immediate(d, at + DISPLACEMENT, 32)?)
}

/// The `bytes` at the address that starts at operand `at`.
pub fn load(d: &Describer, at: usize, bytes: u8) -> Option<Formula> {
    if let Some(address) = address(d, at) {
        return d.load(address, bytes);
    }
    match pooled(d, at, bytes) {
        Some(constant) => (bytes <= 8).then(|| from_bytes(constant)),
        None if bytes == 8 && is(d, at + BASE, IMPLIED.rip) => {
            let mut forms = ["x86-gotpcrel", "x86-gotpcrel-norelax"].into_iter();
            forms.find_map(|flags| d.symbol(at + DISPLACEMENT, flags))
        }
        None => None,
    }
}

/// The `bytes` at an address that is an entry of the constant pool.
pub fn pooled<'a>(d: &Describer<'a>, at: usize, bytes: u8) -> Option<&'a [u8]> {
    let direct = (is(d, at + BASE, IMPLIED.rip) || is(d, at + BASE, Reg::NONE))
        && is(d, at + INDEX, Reg::NONE)
        && is(d, at + SEGMENT, Reg::NONE);
    d.pool(at + DISPLACEMENT, "", bytes).filter(|_| direct)
}

/// Whether a condition code holds. Overflow, sign and parity say nothing of a comparison's order.
pub fn condition(code: i64) -> Option<Formula> {
    Some(test(match code {
        2 => BinaryOp::Ult,
        3 => BinaryOp::Uge,
        4 => BinaryOp::Eq,
        5 => BinaryOp::Ne,
        6 => BinaryOp::Ule,
        7 => BinaryOp::Ugt,
        12 => BinaryOp::Slt,
        13 => BinaryOp::Sge,
        14 => BinaryOp::Sle,
        15 => BinaryOp::Sgt,
        _ => return None,
    }))
}

/// The carry flag.
pub fn carry() -> Formula {
    test(BinaryOp::Ult)
}

fn test(relation: BinaryOp) -> Formula {
    Formula::reg(IMPLIED.eflags).then(Op::Test(relation))
}

fn is(d: &Describer, index: usize, reg: Reg) -> bool {
    matches!(d.instruction.reg(index), Some(RegOperand { reg: found, .. }) if found == reg)
}
