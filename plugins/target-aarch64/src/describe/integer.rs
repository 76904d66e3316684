//! Instructions on general-purpose registers. Operand 0 is the destination.

use super::operands::{Shift, bitmask, condition, extended, ones, shifted};
use crate::IMPLIED;
use mirpipe_plugin_api::describe::{Describer, constant, reverse_bytes, select};
use mirpipe_plugin_api::{BinaryOp, Formula};

pub fn describe(d: &mut Describer, stem: &str, form: &str) -> Option<()> {
    let (mnemonic, bits) = match stem.split_at_checked(stem.len().checked_sub(1)?)? {
        (mnemonic, "W") => (mnemonic, 32),
        (mnemonic, "X") => (mnemonic, 64),
        (mnemonic, "L") => return d.write(0, multiply_long(d, mnemonic, form)?),
        _ => return None,
    };
    if matches!(mnemonic, "ADDS" | "SUBS") {
        compare(d, mnemonic, form, bits);
    }
    d.write(0, result(d, mnemonic, form, bits)?)
}

fn result(d: &Describer, mnemonic: &str, form: &str, bits: u8) -> Option<Formula> {
    let (a, b) = (|| d.value(1), || d.value(2));
    let addend = || arithmetic_operand(d, form, bits);
    let mask = || logical_operand(d, form, bits);
    let count = || Some(b()? & constant(i64::from(bits) - 1));
    let choose = |other| Some(select(condition(d.imm(3)?)?, a()?, other));
    Some(match (mnemonic, form) {
        ("MOVZ", "i") => halfword(d, 1)?,
        ("MOVN", "i") => not(halfword(d, 1)?).zero_extend(bits),
        ("MOVK", "i") => {
            (a()? & not(shifted(constant(0xffff), d.imm(3)?, bits)?)) | halfword(d, 2)?
        }
        ("ADD" | "ADDS", _) => a()? + addend()?,
        ("SUB" | "SUBS", _) => a()? - addend()?,
        ("AND" | "ANDS", _) => a()? & mask()?,
        ("BIC" | "BICS", _) => a()? & not(mask()?),
        ("ORR", _) => a()? | mask()?,
        ("ORN", _) => a()? | not(mask()?),
        ("EOR", _) => a()? ^ mask()?,
        ("EON", _) => a()? ^ not(mask()?),
        ("LSLV", "r") => Shift::Left.apply(a()?, count()?, bits),
        ("LSRV", "r") => Shift::Right.apply(a()?, count()?, bits),
        ("ASRV", "r") => Shift::Signed.apply(a()?, count()?, bits),
        ("RORV", "r") => Shift::Rotate.apply(a()?, b()?, bits),
        ("UBFM", "ri") => Bitfield::new(d, 2, bits)?.unsigned(a()?),
        ("SBFM", "ri") => Bitfield::new(d, 2, bits)?.signed(a()?),
        ("BFM", "ri") => Bitfield::new(d, 3, bits)?.insert(b()?, a()?),
        ("EXTR", "rri") => match position(d, 3, bits)? {
            0 => b()?,
            low => (a()? << constant((bits - low).into())) | (b()? >> constant(low.into())),
        },
        ("MADD", "rrr") => a()? * b()? + d.value(3)?,
        ("MSUB", "rrr") => d.value(3)? - a()? * b()?,
        ("SDIV", "r") => a()?.sign_extend(bits).binary(BinaryOp::SDiv, b()?.sign_extend(bits)),
        // Formulas divide only signed numbers, which a narrower unsigned one also is.
        ("UDIV", "r") if bits == 32 => a()?.binary(BinaryOp::SDiv, b()?),
        // `cset`, which takes the opposite condition.
        ("CSINC", "r") if a()? == constant(0) && b()? == constant(0) => condition(d.imm(3)? ^ 1)?,
        ("CSEL", "r") => choose(b()?)?,
        ("CSINC", "r") => choose(b()? + constant(1))?,
        ("CSINV", "r") => choose(not(b()?))?,
        ("CSNEG", "r") => choose(constant(0) - b()?)?,
        ("REV", "r") => reverse_bytes(&a()?, bits / 8),
        ("REV16", "r") => {
            let low_bytes = || constant(0x00ff_00ff_00ff_00ff & ones(bits));
            ((a()? & low_bytes()) << constant(8)) | ((a()? >> constant(8)) & low_bytes())
        }
        _ => return None,
    })
}

fn not(value: Formula) -> Formula {
    value ^ constant(-1)
}

/// An immediate of 16 bits, and its shift.
fn halfword(d: &Describer, index: usize) -> Option<Formula> {
    shifted(constant(d.imm(index)? & 0xffff), d.imm(index + 1)?, 64)
}

/// An immediate that numbers one of `bits`.
fn position(d: &Describer, index: usize, bits: u8) -> Option<u8> {
    u8::try_from(d.imm(index)?).ok().filter(|&position| position < bits)
}

fn arithmetic_operand(d: &Describer, form: &str, bits: u8) -> Option<Formula> {
    match form {
        "rr" => d.value(2),
        "ri" | "rs" => shifted(d.value(2)?, d.imm(3)?, bits),
        "rx" | "rx64" => Some(extended(d.value(2)?, d.imm(3)?)),
        _ => None,
    }
}

fn logical_operand(d: &Describer, form: &str, bits: u8) -> Option<Formula> {
    match form {
        "rr" => d.value(2),
        "ri" => bitmask(d.imm(2)?, bits).map(constant),
        "rs" => shifted(d.value(2)?, d.imm(3)?, bits),
        _ => None,
    }
}

fn compare(d: &mut Describer, mnemonic: &str, form: &str, bits: u8) -> Option<()> {
    let operand = arithmetic_operand(d, form, bits)?;
    let right = match mnemonic {
        "SUBS" => operand,
        // Adding a small number other than zero sets the flags as subtracting its negation does.
        _ if form == "ri" && d.imm(2)? > 0 => constant(0) - operand,
        _ => return None,
    };
    d.compare(IMPLIED.nzcv, bits, &d.value(1)?, &right)
}

fn multiply_long(d: &Describer, mnemonic: &str, form: &str) -> Option<Formula> {
    let signed = |index| Some(d.value(index)?.sign_extend(32));
    Some(match (mnemonic, form) {
        ("SMADD", "rrr") => signed(1)? * signed(2)? + d.value(3)?,
        ("UMADD", "rrr") => d.value(1)? * d.value(2)? + d.value(3)?,
        ("SMSUB", "rrr") => d.value(3)? - signed(1)? * signed(2)?,
        ("UMSUB", "rrr") => d.value(3)? - d.value(1)? * d.value(2)?,
        _ => return None,
    })
}

/// A move of `width` bits, which is also how constant shifts and extensions are encoded.
struct Bitfield {
    from: u8,
    to: u8,
    width: u8,
    /// The width of the registers.
    bits: u8,
}

impl Bitfield {
    /// Decodes `immr` and `imms`, which start at operand `index`.
    fn new(d: &Describer, index: usize, bits: u8) -> Option<Self> {
        let (rotation, last) = (position(d, index, bits)?, position(d, index + 1, bits)?);
        Some(match last.checked_sub(rotation) {
            Some(span) => Self { from: rotation, to: 0, width: span + 1, bits },
            None => Self { from: 0, to: bits - rotation, width: last + 1, bits },
        })
    }

    fn unsigned(&self, source: Formula) -> Formula {
        let field = source >> constant(self.from.into());
        // A plain shift leaves nothing to mask.
        let is_shift = self.from + self.to + self.width == self.bits;
        (if is_shift { field } else { field.zero_extend(self.width) }) << constant(self.to.into())
    }

    fn signed(&self, source: Formula) -> Formula {
        let field = Shift::Signed.apply(source, constant(self.from.into()), self.from + self.width);
        field << constant(self.to.into())
    }

    fn insert(&self, source: Formula, into: Formula) -> Formula {
        (into & constant(!(ones(self.width) << self.to))) | self.unsigned(source)
    }
}
