//! Floating point and SIMD: moves, constants and signs. Formulas have no floating-point or
//! lane-wise arithmetic.

use super::operands::{condition, float, ones, replicate};
use mirpipe_plugin_api::Formula;
use mirpipe_plugin_api::describe::{Describer, constant, select};

/// The opcodes that start with `F`.
pub fn describe_scalar(d: &mut Describer, stem: &str, form: &str) -> Option<()> {
    let width = || match stem.as_bytes().last()? {
        b'H' => Some(16),
        b'S' => Some(32),
        b'D' => Some(64),
        _ => None,
    };
    let value = match (stem, form) {
        ("FMOVH0" | "FMOVS0" | "FMOVD0", "") => constant(0),
        ("FMOVH" | "FMOVS" | "FMOVD", "i") => constant(float(d.imm(1)?, width()?)),
        ("FMOVH" | "FMOVS" | "FMOVD" | "FMOVWS" | "FMOVSW" | "FMOVXD" | "FMOVDX", "r")
        | ("FMOVWH" | "FMOVHW" | "FMOVXH" | "FMOVHX", "r") => d.value(1)?,
        ("FNEGH" | "FNEGS" | "FNEGD", "r") => d.value(1)? ^ constant(1 << (width()? - 1)),
        ("FABSH" | "FABSS" | "FABSD", "r") => d.value(1)? & constant(ones(width()? - 1)),
        ("FCSELS" | "FCSELD", "rrr") => select(condition(d.imm(3)?)?, d.value(1)?, d.value(2)?),
        ("FMOV", "v2f32_ns") => return splat(d, float(d.imm(1)?, 32), 32, 2),
        ("FMOV", "v4f32_ns") => return splat(d, float(d.imm(1)?, 32), 32, 4),
        ("FMOV", "v2f64_ns") => return splat(d, float(d.imm(1)?, 64), 64, 2),
        _ => return None,
    };
    d.write(0, value)
}

pub fn describe(d: &mut Describer, stem: &str, form: &str) -> Option<()> {
    match (stem, form) {
        ("ORR", "v16i8" | "v8i8") if d.same(1, 2) => d.write(0, d.value(1)?),
        ("MOVID", "") => splat(d, byte_mask(d.imm(1)?), 64, 1),
        ("MOVI", "v2d_ns") => splat(d, byte_mask(d.imm(1)?), 64, 2),
        ("MOVI", "v8b_ns") => splat(d, d.imm(1)?, 8, 8),
        ("MOVI", "v16b_ns") => splat(d, d.imm(1)?, 8, 16),
        ("MOVI" | "MVNI", _) => shifted_splat(d, form, if stem == "MVNI" { -1 } else { 0 }),
        ("DUP", "i8" | "i16" | "i32" | "i64") => d.write(0, lane(d, &form[1..], false)?),
        ("UMOV", _) => d.write(0, lane(d, form.strip_prefix("vi")?, false)?),
        ("SMOV", _) => d.write(0, lane(d, form.strip_prefix("vi")?.split("to").next()?, true)?),
        _ => None,
    }
}

/// Every one of the destination's `lanes`, of `bits` each, gets `element`.
fn splat(d: &mut Describer, element: i64, bits: u8, lanes: u8) -> Option<()> {
    let half = replicate(element, bits).to_le_bytes();
    d.write_bytes(0, [half, half].as_flattened().get(..usize::from(bits / 8 * lanes))?)
}

/// Each bit of the immediate fills a byte.
fn byte_mask(encoding: i64) -> i64 {
    i64::from_le_bytes(std::array::from_fn(|bit| if encoding >> bit & 1 == 1 { 0xff } else { 0 }))
}

fn shifted_splat(d: &mut Describer, form: &str, invert: i64) -> Option<()> {
    let (bits, lanes) = match form {
        "v4i16" => (16, 4),
        "v8i16" => (16, 8),
        "v2i32" | "v2s_msl" => (32, 2),
        "v4i32" | "v4s_msl" => (32, 4),
        _ => return None,
    };
    let count = d.imm(2)? & 31;
    let shifted_in = if form.ends_with("msl") { (1 << count) - 1 } else { 0 };
    splat(d, ((d.imm(1)? & 0xff) << count | shifted_in) ^ invert, bits, lanes)
}

/// A lane of operand 1, if it is in the low 64 bits, which are all that an operator sees.
fn lane(d: &Describer, width: &str, signed: bool) -> Option<Formula> {
    let bits: u8 = width.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?;
    let offset = d.imm(2)?.checked_mul(bits.into()).filter(|offset| (0..64).contains(offset))?;
    let low = d.value(1)? >> constant(offset);
    Some(if signed { low.sign_extend(bits) } else { low.zero_extend(bits) })
}
