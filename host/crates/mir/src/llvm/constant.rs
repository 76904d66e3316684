//! IR constants, read and printed.

use crate::limits::MAX_CONSTANT_BYTES;
use crate::text::{Cursor, quoted_length, unescape_bytes};
use mirpipe_plugin_api::ir::Constant;

/// The width of the scalar type called `name`, and whether it is floating-point.
pub fn scalar_type(name: &str) -> Option<(u32, bool)> {
    Some(match name {
        "half" | "bfloat" => (16, true),
        "float" => (32, true),
        "double" => (64, true),
        "x86_fp80" => (80, true),
        "fp128" | "ppc_fp128" => (128, true),
        _ => (name.strip_prefix('i')?.parse().ok()?, false),
    })
}

/// The constant that `literal` spells, if it is a number of at most 128 bits.
pub fn scalar((bits, float): (u32, bool), literal: &str) -> Option<Constant> {
    if !(1..=128).contains(&bits) {
        return None;
    }
    let value = match literal {
        "true" => 1,
        "false" | "null" | "zeroinitializer" => 0,
        _ if float => float_bits(bits, literal)?,
        _ if literal.starts_with('-') => literal.parse::<i128>().ok()? as u128,
        _ => literal.parse().ok()?,
    } & (u128::MAX >> (128 - bits));
    Some(Constant { words: [value as u64, (value >> 64) as u64], bits: bits as u16, float })
}

fn float_bits(bits: u32, literal: &str) -> Option<u128> {
    let hex = |digits| u128::from_str_radix(digits, 16).ok();
    let double = match literal.split_at_checked(3) {
        Some(("0xH" | "0xR" | "0xK", digits)) => return hex(digits),
        Some(("0xL" | "0xM", digits)) => return Some(hex(digits)?.rotate_left(64)),
        _ => match literal.strip_prefix("0x") {
            Some(digits) => f64::from_bits(hex(digits)?.try_into().ok()?),
            None => literal.parse().ok()?,
        },
    };
    // IR spells a float as the double of the same value. A cast may change the payload of a NaN.
    let wide = double.to_bits();
    match bits {
        64 => Some(wide.into()),
        32 if double.is_nan() => Some((wide >> 63 << 31 | (wide >> 29) & 0x7fff_ffff).into()),
        32 => Some((double as f32).to_bits().into()),
        _ => None,
    }
}

fn value(constant: Constant) -> u128 {
    u128::from(constant.words[1]) << 64 | u128::from(constant.words[0])
}

/// A constant with its type, as LLVM reads it.
pub fn spell(constant: Constant) -> String {
    let value = value(constant);
    match (constant.float, constant.bits) {
        (true, 16) => format!("half 0xH{value:04X}"),
        (true, 32) => {
            let (bits, float) = (value as u64, f32::from_bits(value as u32));
            let nan = bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29;
            format!(
                "float 0x{:016X}",
                if float.is_nan() { nan } else { f64::from(float).to_bits() }
            )
        }
        (true, 64) => format!("double 0x{value:016X}"),
        (true, 80) => format!("x86_fp80 0xK{value:020X}"),
        (true, 128) => format!("fp128 0xL{:032X}", value.rotate_left(64)),
        (_, bits) => {
            let spare = 128 - u32::from(bits.clamp(1, 128));
            format!("i{bits} {}", (value << spare) as i128 >> spare)
        }
    }
}

/// The little-endian bytes of a typed constant: a number, or a vector or array of numbers.
pub fn bytes(text: &str) -> Option<Vec<u8>> {
    let mut cursor = Cursor::new(text);
    if !matches!(cursor.peek(), b'<' | b'[') {
        return scalar_bytes(scalar_type(cursor.word())?, cursor.rest);
    }
    let mut shape = Cursor::new(cursor.group().ok()?);
    let count: usize = shape.number().ok()?;
    shape.expect("x").ok()?;
    let element = scalar_type(shape.rest).filter(|element| element.0.is_power_of_two())?;
    let size = count.checked_mul(element.0 as usize / 8).filter(|&n| n <= MAX_CONSTANT_BYTES)?;
    let typed = |text| {
        let mut cursor = Cursor::new(text);
        cursor.word();
        scalar_bytes(element, cursor.rest)
    };
    let mut bytes = Vec::new();
    match cursor.word() {
        "zeroinitializer" => bytes.resize(size, 0),
        "splat" => bytes = typed(cursor.group().ok()?)?.repeat(count),
        "c" if cursor.peek() == b'"' => {
            bytes = unescape_bytes(&cursor.rest[1..quoted_length(cursor.rest).ok()? - 1]);
        }
        _ => {
            let mut elements = Cursor::new(cursor.group().ok()?);
            while let Some(text) = elements.element().ok()? {
                bytes.extend(typed(text)?);
            }
        }
    }
    (bytes.len() == size).then_some(bytes)
}

fn scalar_bytes(kind: (u32, bool), literal: &str) -> Option<Vec<u8>> {
    let constant = scalar(kind, literal).filter(|constant| constant.bits % 8 == 0)?;
    Some(value(constant).to_le_bytes()[..usize::from(constant.bits / 8)].to_vec())
}
