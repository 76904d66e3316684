//! What AArch64 instructions compute.
//!
//! LLVM names an opcode by a stem in capitals and a form, as in `ADDX` `rs`. An integer stem ends
//! in `W` or `X` for its width.

mod integer;
mod memory;
mod operands;
mod vector;

use mirpipe_plugin_api::describe::Describer;

/// The `target-flags` of an address's low twelve bits. LLVM adds them only to the same address's
/// page, so the sum is the address.
const PAGE_OFFSET: &str = "aarch64-pageoff, aarch64-nc";

pub fn describe(d: &mut Describer) -> Option<()> {
    let name = d.opcode();
    let length = name.bytes().position(|byte| byte.is_ascii_lowercase());
    let (stem, form) = name.split_at(length.unwrap_or(name.len()));
    match (stem, form) {
        ("MOV", "i32imm" | "i64imm") => d.write(0, d.value(1)?),
        ("MOV", "addr" | "addrEXT") => d.write(0, d.symbol(2, PAGE_OFFSET)?),
        ("ADR", "") => d.write(0, d.symbol(1, "")?),
        ("LOAD", "got") => d.write(0, d.symbol(1, "aarch64-got")?),
        ("ADDX", "ri") if d.imm(2).is_none() => d.write(0, d.symbol(2, PAGE_OFFSET)?),
        ("BLR" | "BLRN", "" | "oIP") => d.call(d.value(0)?),
        ("TCRETURN", _) if form.starts_with("ri") => d.call(d.value(0)?),
        ("SUBREG_TO_REG" | "INSERT_SUBREG", "") => d.generic(),
        _ if stem.starts_with("LD") || stem.starts_with("ST") => memory::describe(d, stem, form),
        _ if stem.starts_with('F') => vector::describe_scalar(d, stem, form),
        _ => integer::describe(d, stem, form).or_else(|| vector::describe(d, stem, form)),
    }
}
