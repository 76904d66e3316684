//! Loads and stores: single, paired and indexed, and the write-back of vector lists.

use super::PAGE_OFFSET;
use crate::IMPLIED;
use mirpipe_plugin_api::Formula;
use mirpipe_plugin_api::describe::{Describer, constant, from_bytes};
use mirpipe_plugin_api::ir::RegOperand;

/// The `target-flags` of the low twelve bits of a GOT entry's address.
const GOT_OFFSET: &str = "aarch64-pageoff, aarch64-got, aarch64-nc";

/// What a stem such as `LDPSW` says.
struct Transfer {
    load: bool,
    /// One register, or a pair.
    count: usize,
    /// For each register.
    bytes: u8,
    signed: bool,
}

impl Transfer {
    fn parse(stem: &str) -> Option<Self> {
        let (direction, rest) = stem.split_at_checked(2)?;
        let mut kinds = [("R", 1), ("UR", 1), ("P", 2), ("NP", 2)].into_iter();
        let (size, count) = kinds.find_map(|(kind, n)| Some((rest.strip_prefix(kind)?, n)))?;
        let (bytes, signed) = match size {
            "B" | "BB" => (1, false),
            "H" | "HH" => (2, false),
            "W" | "S" => (4, false),
            "X" | "D" => (8, false),
            "Q" => (16, false),
            "SBW" | "SBX" => (1, true),
            "SHW" | "SHX" => (2, true),
            "SW" => (4, true),
            _ => return None,
        };
        Some(Self { load: direction == "LD", count, bytes, signed })
    }

    fn extend(&self, loaded: Formula) -> Formula {
        if self.signed { loaded.sign_extend(8 * self.bytes) } else { loaded }
    }
}

pub fn describe(d: &mut Describer, stem: &str, form: &str) -> Option<()> {
    if let Some(arrangement) = form.strip_suffix("_POST") {
        return advance_past_list(d, stem, arrangement);
    }
    let transfer = Transfer::parse(stem)?;
    if transfer.load && load_known(d, &transfer, form).is_some() {
        return Some(());
    }
    // The operands are the written-back base if there is one, the data, and then the address.
    let data = usize::from(matches!(form, "pre" | "post"));
    let address = address(d, &transfer, form, data + transfer.count)?;
    for position in 0..transfer.count {
        let address = address.clone() + constant(position as i64 * i64::from(transfer.bytes));
        if transfer.load {
            d.write(data + position, transfer.extend(d.load(address, transfer.bytes)?));
        } else {
            d.store(address, transfer.bytes, d.value(data + position));
        }
    }
    Some(())
}

/// The address that starts at operand `at`. Describes its write-back too.
fn address(d: &mut Describer, transfer: &Transfer, form: &str, at: usize) -> Option<Formula> {
    let bytes = i64::from(transfer.bytes);
    let scale = if form == "ui" || transfer.count == 2 { bytes } else { 1 };
    let displaced =
        |d: &Describer| Some(d.value(at)? + constant(d.imm(at + 1)?.checked_mul(scale)?));
    match form {
        "ui" | "i" => displaced(d).or_else(|| d.symbol(at + 1, PAGE_OFFSET)),
        "l" => d.symbol(at, ""),
        "pre" | "post" => {
            let updated = displaced(d)?;
            d.write(0, updated.clone());
            if form == "pre" { Some(updated) } else { d.value(at) }
        }
        "roW" | "roX" => {
            let signed = form == "roW" && d.imm(at + 2)? != 0;
            let index = d.value(at + 1)?.sign_extend(if signed { 32 } else { 64 });
            Some(d.value(at)? + index * constant(if d.imm(at + 3)? == 0 { 1 } else { bytes }))
        }
        _ => None,
    }
}

/// A load from the constant pool or the GOT, whose contents are known.
fn load_known(d: &mut Describer, transfer: &Transfer, form: &str) -> Option<()> {
    let (index, pool_flags, got_flags) = match form {
        "ui" => (2, PAGE_OFFSET, GOT_OFFSET),
        "l" => (1, "", "aarch64-got"),
        _ => return None,
    };
    match d.pool(index, pool_flags, transfer.bytes) {
        Some(bytes) if transfer.signed => d.write(0, transfer.extend(from_bytes(bytes))),
        Some(bytes) => d.write_bytes(0, bytes),
        None => d.write(0, d.symbol(index, got_flags).filter(|_| transfer.bytes == 8)?),
    }
}

/// The write-back of `LD1` to `ST4`, whose last two operands are the base and the step. The zero
/// register as the step stands for the bytes transferred.
fn advance_past_list(d: &mut Describer, stem: &str, arrangement: &str) -> Option<()> {
    let mut explicit = d.instruction.uses().filter(|(_, used)| !used.is(RegOperand::IMPLICIT));
    let (index, step) = explicit.by_ref().last()?;
    let bytes = list_bytes(stem, arrangement)?;
    let step = if IMPLIED.zeros.contains(&step.reg) { constant(bytes) } else { d.value(index)? };
    d.write(0, d.value(index.checked_sub(1)?)? + step)
}

fn list_bytes(stem: &str, arrangement: &str) -> Option<i64> {
    let (structure, kind) = stem.get(2..)?.split_at_checked(1)?;
    let structure = i64::from(structure.parse::<u8>().ok()?);
    if kind.is_empty() {
        return Some(structure * i64::from(arrangement.strip_prefix('i')?.parse::<u8>().ok()? / 8));
    }
    // The first letter of a count such as `Three` went with the stem.
    let (count, shape) = arrangement.split_once('v')?;
    let (vector, element) = match shape {
        "8b" => (8, 1),
        "4h" => (8, 2),
        "2s" => (8, 4),
        "1d" => (8, 8),
        "16b" => (16, 1),
        "8h" => (16, 2),
        "4s" => (16, 4),
        "2d" => (16, 8),
        _ => return None,
    };
    match (kind, count) {
        ("R", "") => Some(structure * element),
        ("O", "ne") => Some(vector),
        ("T", "wo") => Some(2 * vector),
        ("T", "hree") => Some(3 * vector),
        ("F", "our") => Some(4 * vector),
        _ => None,
    }
}
