//! Instructions on general-purpose registers.

use super::operands::{RegMemImm, carry, condition};
use crate::IMPLIED;
use mirpipe_plugin_api::describe::{Describer, constant, reverse_bytes, rotate_right, select};
use mirpipe_plugin_api::{BinaryOp, Formula};

const WIDTHS: [(&str, u8); 4] = [("64", 64), ("32", 32), ("16", 16), ("8", 8)];

/// The parts of a name such as `ADD64ri32`.
#[derive(Clone, Copy)]
pub struct Opcode<'a> {
    mnemonic: &'a str,
    bits: u8,
    /// Whether the first place is memory.
    memory: bool,
    /// The form after its first letter.
    rest: &'a str,
}

impl<'a> Opcode<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (mnemonic, tail) = name.split_at(name.bytes().position(|b| !b.is_ascii_uppercase())?);
        let (bits, form) = tail.split_at(tail.bytes().position(|b| !b.is_ascii_digit())?);
        let (_, bits) = WIDTHS.into_iter().find(|&(digits, _)| digits == bits)?;
        let (first, rest) = form.split_at_checked(1)?;
        matches!(first, "r" | "m").then_some(Self { mnemonic, bits, memory: first == "m", rest })
    }

    /// The place that the form's first letter names, if it starts at operand `index`.
    fn first(self, index: usize) -> RegMemImm {
        if self.memory { RegMemImm::Memory(index) } else { RegMemImm::Register(index) }
    }

    /// The place that the rest of the form names.
    fn after(self, first: RegMemImm) -> Option<RegMemImm> {
        RegMemImm::parse(self.rest, first.end(), self.bits)
    }

    /// The destination and first source of an instruction that updates its operand. MIR lists a
    /// register twice, and an address once.
    fn updated(self) -> (RegMemImm, RegMemImm) {
        (self.first(0), self.first(if self.memory { 0 } else { 1 }))
    }
}

pub fn describe(d: &mut Describer, op: Opcode) -> Option<()> {
    let bits = op.bits;
    match op.mnemonic {
        "MOV" => {
            let to = op.first(0);
            to.write(d, bits, op.after(to)?.read(d, bits))
        }
        "MOVZX" => extend(d, op, |value, _| value),
        "MOVSX" => extend(d, op, Formula::sign_extend),
        "XOR" | "SUB" if !op.memory && op.rest == "r" && d.same(1, 2) => d.write(0, constant(0)),
        "ADD" => binary(d, op, |a, b| a + b),
        "ADC" => binary(d, op, |a, b| a + b + carry()),
        "SBB" => binary(d, op, |a, b| a - b - carry()),
        "SUB" => {
            binary(d, op, |a, b| a - b);
            let (a, b) = sources(d, op, op.updated().1)?;
            d.compare(IMPLIED.eflags, bits, &a, &b)
        }
        "AND" => logic(d, op, BinaryOp::And),
        "OR" => logic(d, op, BinaryOp::Or),
        "XOR" => logic(d, op, BinaryOp::Xor),
        "ANDN" => binary(d, op, |a, b| (a ^ constant(-1)) & b),
        "CMP" => {
            let (a, b) = sources(d, op, op.first(0))?;
            d.compare(IMPLIED.eflags, bits, &a, &b)
        }
        "TEST" => {
            let (a, b) = sources(d, op, op.first(0))?;
            d.compare(IMPLIED.eflags, bits, &if a == b { a } else { a & b }, &constant(0))
        }
        "INC" => unary(d, op, |a| a + constant(1)),
        "DEC" => unary(d, op, |a| a - constant(1)),
        "NEG" => unary(d, op, |a| constant(0) - a),
        "NOT" => unary(d, op, |a| a ^ constant(-1)),
        "BSWAP" if bits >= 32 => unary(d, op, |a| reverse_bytes(&a, bits / 8)),
        "SHL" | "SHR" | "SAR" | "ROL" | "ROR" => shift(d, op),
        "SHLX" | "SHRX" | "SARX" | "RORX" => shift_into(d, op),
        "SHLD" | "SHRD" if !op.memory && op.rest == "ri8" && bits >= 32 => funnel(d, op),
        "CMOV" => {
            let source = op.after(RegMemImm::Register(1))?;
            let holds = condition(d.imm(source.end())?)?;
            d.write(0, select(holds, source.read(d, bits)?, d.value(1)?))
        }
        "MUL" if op.rest.is_empty() => widening_multiply(d, op, Formula::zero_extend),
        "IMUL" if op.rest.is_empty() => widening_multiply(d, op, Formula::sign_extend),
        "IMUL" if op.rest.len() == 1 => binary(d, op, |a, b| a * b),
        "IMUL" => {
            let (source, rest) = op.rest.split_at_checked(1)?;
            let (a, b) = sources(d, Opcode { rest, ..op }, RegMemImm::parse(source, 1, bits)?)?;
            d.write(0, a * b)
        }
        "DIV" | "IDIV" if op.rest.is_empty() && bits >= 16 => divide(d, op),
        _ => None,
    }
}

fn sources(d: &Describer, op: Opcode, first: RegMemImm) -> Option<(Formula, Formula)> {
    Some((first.read(d, op.bits)?, op.after(first)?.read(d, op.bits)?))
}

fn unary(d: &mut Describer, op: Opcode, compute: impl Fn(Formula) -> Formula) -> Option<()> {
    op.rest.is_empty().then_some(())?;
    let (to, from) = op.updated();
    to.write(d, op.bits, from.read(d, op.bits).map(compute))
}

fn binary(
    d: &mut Describer,
    op: Opcode,
    compute: impl Fn(Formula, Formula) -> Formula,
) -> Option<()> {
    let (to, from) = op.updated();
    op.after(from)?;
    to.write(d, op.bits, sources(d, op, from).map(|(a, b)| compute(a, b)))
}

/// Logic clears carry and overflow, as comparing its result with zero does.
fn logic(d: &mut Describer, op: Opcode, operator: BinaryOp) -> Option<()> {
    let (to, from) = op.updated();
    let source = op.after(from)?;
    // The shortest ways to set a place to 0 or -1 do not depend on what it held.
    let result = match (operator, source, d.imm(from.end())) {
        (BinaryOp::And, RegMemImm::Immediate(..), Some(0)) => Some(constant(0)),
        (BinaryOp::Or, RegMemImm::Immediate(..), Some(-1)) => Some(constant(-1)),
        _ => sources(d, op, from).map(|(a, b)| a.binary(operator, b)),
    };
    if let Some(result) = &result {
        d.compare(IMPLIED.eflags, op.bits, result, &constant(0));
    }
    to.write(d, op.bits, result)
}

fn extend(d: &mut Describer, op: Opcode, widen: fn(Formula, u8) -> Formula) -> Option<()> {
    let (source, bits) = op.rest.split_at_checked(1)?;
    let bits = bits.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32))?;
    d.write(0, widen(RegMemImm::parse(source, 1, bits)?.read(d, bits)?, bits))
}

pub fn shift_signed(value: Formula, count: Formula, bits: u8) -> Formula {
    value.sign_extend(bits).binary(BinaryOp::AShr, count)
}

fn shifted(op: Opcode, value: Formula, count: Formula) -> Formula {
    // Even an 8-bit shift takes five bits of its count.
    let masked = |count| count & constant(if op.bits == 64 { 63 } else { 31 });
    match op.mnemonic {
        "SHL" | "SHLX" => value << masked(count),
        "SHR" | "SHRX" => value >> masked(count),
        "SAR" | "SARX" => shift_signed(value, masked(count), op.bits),
        "ROL" => rotate_right(value, constant(0) - count, op.bits),
        _ => rotate_right(value, count, op.bits),
    }
}

fn shift(d: &mut Describer, op: Opcode) -> Option<()> {
    let (to, from) = op.updated();
    let count = match op.rest {
        "1" => constant(1),
        "i" => constant(d.imm(from.end())?),
        "CL" => Formula::reg(IMPLIED.cl),
        _ => return None,
    };
    to.write(d, op.bits, from.read(d, op.bits).map(|value| shifted(op, value, count)))
}

/// BMI2's shifts, whose destination is a register of its own.
fn shift_into(d: &mut Describer, op: Opcode) -> Option<()> {
    let source = match (op.mnemonic, op.rest) {
        ("RORX", "i") => op.first(1),
        (_, rest) => RegMemImm::parse(rest, 1, op.bits)?,
    };
    d.write(0, shifted(op, source.read(d, op.bits)?, d.value(source.end())?))
}

/// A shift that takes the new bits from a second register.
fn funnel(d: &mut Describer, op: Opcode) -> Option<()> {
    let bits = i64::from(op.bits);
    let count = d.imm(3).filter(|count| (1..bits).contains(count))?;
    let (high, low, right) = match op.mnemonic {
        "SHLD" => (d.value(1)?, d.value(2)?, bits - count),
        _ => (d.value(2)?, d.value(1)?, count),
    };
    d.write(0, (high << constant(bits - right)) | (low >> constant(right)))
}

fn widening_multiply(
    d: &mut Describer,
    op: Opcode,
    widen: fn(Formula, u8) -> Formula,
) -> Option<()> {
    let bits = op.bits;
    let (low, high) = IMPLIED.halves(bits);
    let product = widen(Formula::reg(low), bits) * widen(op.first(0).read(d, bits)?, bits);
    match bits {
        8 => return d.write_implied(IMPLIED.halves(16).0, product),
        16 | 32 => d.write_implied(high, product.clone() >> constant(bits.into())),
        _ => None,
    };
    d.write_implied(low, product)
}

/// LLVM has no division of a double-width number: it always extends the low half into the high.
fn divide(d: &mut Describer, op: Opcode) -> Option<()> {
    let bits = op.bits;
    let (low, high) = IMPLIED.halves(bits);
    let (a, b) = (Formula::reg(low), op.first(0).read(d, bits)?);
    if op.mnemonic == "IDIV" {
        let (a, b) = (a.sign_extend(bits), b.sign_extend(bits));
        let quotient = a.clone().binary(BinaryOp::SDiv, b.clone());
        d.write_implied(high, a - quotient.clone() * b);
        return d.write_implied(low, quotient);
    }
    // Formulas divide only signed numbers, which a narrower unsigned one also is.
    if bits < 64 {
        d.write_implied(low, a.clone().binary(BinaryOp::SDiv, b.clone()));
    }
    d.write_implied(high, a.binary(BinaryOp::URem, b))
}
