//! SSE and AVX: moves and zeroes. Formulas have no floating-point or lane-wise arithmetic.

use super::operands::{address, load, pooled};
use mirpipe_plugin_api::describe::{Describer, constant};
use mirpipe_plugin_api::{Formula, Op};

/// The endings of a stem that give a vector's length in bytes.
const LENGTHS: [(&str, u8); 4] = [("Z128", 16), ("Z256", 32), ("Y", 32), ("Z", 64)];

pub fn describe(d: &mut Describer, name: &str) -> Option<()> {
    if name == "VZEROUPPER" {
        return keep_low_halves(d);
    }
    // A masked form ends in `k` or `kz`, and so matches nothing here.
    let (stem, form) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let stem = stem.strip_prefix('V').unwrap_or(stem);
    let sized = LENGTHS.iter().find_map(|&(end, bytes)| Some((stem.strip_suffix(end)?, bytes)));
    let (stem, bytes) = sized.unwrap_or((stem, 16));
    match (stem, form) {
        ("XORPS" | "XORPD" | "PXOR" | "PXORD" | "PXORQ", "rr") if d.same(1, 2) => {
            d.write(0, constant(0))
        }
        // These merge into their first source.
        ("MOVSS", "rr") => d.write_low(0, 32, d.value(2)?.zero_extend(32)),
        ("MOVSD", "rr") => d.write_low(0, 64, d.value(2)?),
        ("MOVLPS" | "MOVLPD", "rm") => d.write_low(0, 64, load(d, 2, 8)?),
        ("MOVLPS" | "MOVLPD", "mr") => scalar(d, form, 8),
        ("MOVHPS" | "MOVHPD", "mr") => d.store(address(d, 0)?, 8, None),
        ("MOVSS" | "MOVDI2PDI" | "MOVDI2SS" | "MOVPDI2DI" | "MOVSS2DI", _) => scalar(d, form, 4),
        ("MOVSD" | "MOV64toPQI" | "MOV64toSD" | "MOVPQIto64" | "MOVSDto64", _) => {
            scalar(d, form, 8)
        }
        ("MOVQI2PQI" | "MOVPQI2QI" | "MOVZPQILo2PQI", _) => scalar(d, form, 8),
        ("MOVAPS" | "MOVAPD" | "MOVUPS" | "MOVUPD" | "MOVDQA" | "MOVDQU", _)
        | ("MOVDQA32" | "MOVDQA64" | "MOVDQU8" | "MOVDQU16" | "MOVDQU32" | "MOVDQU64", _)
        | ("MOVNTPS" | "MOVNTPD" | "MOVNTDQ", "mr") => whole(d, form, bytes),
        _ => None,
    }
}

/// Moves the low `bytes`, within or between the register banks and memory. The rest of an xmm
/// register becomes zero.
fn scalar(d: &mut Describer, form: &str, bytes: u8) -> Option<()> {
    let bits = 8 * bytes;
    match form {
        "rr" => d.write(0, low_bits(d.value(1)?, bits)),
        // Even a volatile load tells a number from a vector.
        "rm" => d.write(0, load(d, 1, bytes).or_else(|| Some(address(d, 1)?.load(bytes)))?),
        "mr" => d.store(address(d, 0)?, bytes, d.value(5)),
        _ => None,
    }
}

/// A lone register would stand for all its bits, even above the 64th.
fn low_bits(value: Formula, bits: u8) -> Formula {
    value.then(Op::ZeroExtend(bits))
}

fn whole(d: &mut Describer, form: &str, bytes: u8) -> Option<()> {
    match form {
        "rr" => d.write(0, d.value(1)?),
        "rm" => match pooled(d, 1, bytes) {
            Some(constant) => d.write_bytes(0, constant),
            None => d.write(0, load(d, 1, bytes)?),
        },
        "mr" => d.store(address(d, 0)?, bytes, d.value(5)),
        _ => None,
    }
}

/// `VZEROUPPER` defines every ymm register, though it leaves the xmm registers alone.
fn keep_low_halves(d: &mut Describer) -> Option<()> {
    for (index, def) in d.instruction.defs() {
        d.registers.registers.get(def.reg.index())?;
        d.write_low(index, 128, Formula::reg(d.registers.part(def.reg, 0, 128)?));
    }
    Some(())
}
