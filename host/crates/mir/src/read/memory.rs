//! Memory operands: `(volatile load (s32) from %stack.0 + 4, align 8)`.

use super::Reader;
use crate::error::{Parsed, expected};
use crate::text::Cursor;
use mirpipe_plugin_api::List;
use mirpipe_plugin_api::ir::MemoryAccess;

impl<'a> Reader<'a, '_> {
    pub(super) fn memory_operands(&self, cursor: &mut Cursor<'a>) -> Parsed<List<MemoryAccess>> {
        let mut accesses = List::with_capacity(1);
        loop {
            cursor.expect("(")?;
            let mut access = kind_and_size(cursor)?;
            if matches!(cursor.word(), "from" | "into" | "on") {
                match self.slot(cursor)? {
                    Some(slot) => (access.slot, access.offset) = (slot, cursor.offset()?),
                    None => {
                        cursor.until(|byte| matches!(byte, b' ' | b',' | b')'))?;
                        access.offset = cursor.offset()?;
                    }
                }
            }
            cursor.until(|byte| byte == b')')?;
            cursor.expect(")")?;
            accesses.push(access);
            if !cursor.eat(",") {
                return Ok(accesses);
            }
        }
    }
}

fn kind_and_size(cursor: &mut Cursor) -> Parsed<MemoryAccess> {
    let mut access = MemoryAccess::default();
    loop {
        access.size = match cursor.peek() {
            b'(' => type_bytes(cursor.group()?).unwrap_or(0),
            b'0'..=b'9' => cursor.number::<u64>()?.try_into().unwrap_or(0),
            b',' | b')' | 0 => return expected("the size of the access", cursor.rest),
            _ => {
                match &*cursor.name()? {
                    "unknown-size" => return Ok(access),
                    "load" => access.load = true,
                    "store" => access.store = true,
                    "syncscope" => _ = cursor.group()?,
                    "volatile" | "unordered" | "monotonic" | "acquire" | "release" | "acq_rel"
                    | "seq_cst" => access.ordered = true,
                    _ => {}
                }
                continue;
            }
        };
        return Ok(access);
    }
}

/// The size of `s32`, `p0` or `<4 x s16>`.
fn type_bytes(text: &str) -> Option<u32> {
    let (count, element) = match text.strip_prefix('<') {
        Some(vector) => vector.strip_suffix('>')?.split_once(" x ")?,
        None => ("1", text),
    };
    let bits: u64 = match element.split_at_checked(1)? {
        ("s" | "i" | "f", bits) => bits.parse().ok()?,
        ("p", _) => 64,
        _ => return None,
    };
    bits.checked_mul(count.parse().ok()?)?.div_ceil(8).try_into().ok()
}
