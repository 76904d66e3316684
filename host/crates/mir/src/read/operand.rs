//! The operands of code instructions.

use super::Reader;
use super::instruction::ends_operand;
use super::register::is_register;
use crate::error::{Parsed, expected, fail};
use crate::llvm::constant;
use crate::text::{Cursor, is_name_byte};
use mirpipe_plugin_api::ir::{Operand, RegMask, Slot, Sym, SymbolOperand};

/// What may stand among the operands without being one.
const ATTRIBUTES: [&str; 7] = [
    "pre-instr-symbol",
    "post-instr-symbol",
    "heap-alloc-marker",
    "pcsections",
    "mmra",
    "cfi-type",
    "deactivation-symbol",
];

/// The words that start an operand which passes need not understand.
const OPAQUE: [&str; 10] = [
    "blockaddress",
    "intrinsic",
    "target-index",
    "liveout",
    "floatpred",
    "intpred",
    "shufflemask",
    "lanemask",
    "dbg-instr-ref",
    "distinct",
];

impl<'a> Reader<'a, '_> {
    /// Reads an operand, or passes over an attribute.
    pub(super) fn operand(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Option<Operand>> {
        let start = *cursor;
        let mut flags = Sym::NONE;
        if cursor.eat("target-flags") {
            flags = self.tables.intern(cursor.group()?);
        }
        if is_register(cursor) {
            return Ok(Some(Operand::Reg(self.register_operand(cursor, 0)?)));
        }
        let operand = match cursor.peek() {
            b'-' | b'0'..=b'9' => Operand::Imm(cursor.integer()?),
            b'@' | b'&' => {
                let (global, name) = (cursor.take(1) == "@", cursor.name()?);
                let name = if global && !self.recording {
                    self.tables.global(name)
                } else {
                    self.tables.intern(name)
                };
                Operand::Symbol(SymbolOperand { name, flags, offset: cursor.offset()? })
            }
            b'"' if self.recording => Operand::Other(self.tables.intern(cursor.name()?)),
            b'%' if cursor.eat("%bb.") => Operand::Block(self.block(cursor)?),
            b'%' if cursor.eat("%subreg.") => {
                Operand::Imm(self.sub_index(cursor)?.to_llvm().into())
            }
            b'%' if cursor.eat("%const.") => {
                Operand::Pool { index: self.pool_index(cursor)?, flags, offset: cursor.offset()? }
            }
            b'%' => match self.slot(cursor)? {
                Some(slot) => Operand::Slot(slot),
                None => self.opaque(start, cursor)?,
            },
            b'!' | b'<' => self.opaque(start, cursor)?,
            _ => match cursor.peek_word() {
                word if ATTRIBUTES.contains(&word) => {
                    return cursor.until(ends_operand).map(|_| None);
                }
                word if OPAQUE.contains(&word) || constant::scalar_type(word).is_some() => {
                    self.opaque(start, cursor)?
                }
                "none" if self.recording && cursor.eat("none") => Operand::Other(Sym::NONE),
                _ => Operand::Mask(self.mask(cursor)?),
            },
        };
        Ok(Some(operand))
    }

    fn opaque(&mut self, start: Cursor<'a>, cursor: &mut Cursor<'a>) -> Parsed<Operand> {
        cursor.until(ends_operand)?;
        Ok(Operand::Other(self.tables.intern(cursor.since(start))))
    }

    fn pool_index(&self, cursor: &mut Cursor<'a>) -> Parsed<u32> {
        let start = *cursor;
        let id = cursor.number()?;
        match self.pool.get(&id) {
            Some(&index) => Ok(index),
            None => fail(cursor.since(start), format!("`constants` has no entry {id}")),
        }
    }

    /// Reads a stack object, if one comes next.
    pub(super) fn slot(&self, cursor: &mut Cursor<'a>) -> Parsed<Option<Slot>> {
        let start = *cursor;
        let fixed = cursor.eat("%fixed-stack.");
        if !fixed && !cursor.eat("%stack.") {
            return Ok(None);
        }
        let id = cursor.number()?;
        let Some((slot, name)) = self.slots.get(&(fixed, id)) else {
            let list = if fixed { "fixedStack" } else { "stack" };
            return fail(cursor.since(start), format!("`{list}` has no object {id}"));
        };
        if let Some(after) = cursor.rest.strip_prefix('.') {
            // LLVM prints the object's name unquoted, whatever it holds.
            let rest = after.strip_prefix(&**name).filter(|_| !name.is_empty());
            match rest.filter(|rest| !rest.bytes().next().is_some_and(is_name_byte)) {
                Some(rest) => *cursor = Cursor::new(rest),
                None => _ = (cursor.take(1), cursor.name()?),
            }
        }
        Ok(Some(*slot))
    }

    fn mask(&mut self, cursor: &mut Cursor<'a>) -> Parsed<u32> {
        let start = *cursor;
        let name = cursor.word();
        let listed = if cursor.peek() == b'(' { Some(cursor.group()?) } else { None };
        let text = cursor.since(start);
        if self.recording {
            return self.recorded_mask(name, listed, text);
        }
        if let Some(&index) = self.masks.get(text) {
            return Ok(index);
        }
        let masks = &self.names.target.registers().masks;
        let mask = match (masks.iter().find(|mask| mask.name.eq_ignore_ascii_case(name)), listed) {
            (Some(known), None) => known.clone(),
            // A calling convention that the target does not know preserves nothing.
            (None, None) if name.starts_with("csr_") => {
                RegMask { name: name.into(), ..RegMask::default() }
            }
            (_, Some(listed)) if name == "CustomRegMask" => self.custom_mask(listed)?,
            _ => return expected("an operand", start.rest),
        };
        let index = self.function.masks.len() as u32;
        self.function.masks.push(mask);
        self.masks.insert(text, index);
        Ok(index)
    }

    /// A recording lists its masks, and names one by its name or as `mask(INDEX)`.
    fn recorded_mask(&self, name: &str, index: Option<&str>, text: &str) -> Parsed<u32> {
        let found = match index {
            Some(index) => index.parse().ok().filter(|&i| (i as usize) < self.function.masks.len()),
            None => self.masks.get(name).copied(),
        };
        found.map_or_else(|| expected("an operand", text), Ok)
    }

    pub(super) fn custom_mask(&self, listed: &'a str) -> Parsed<RegMask> {
        let mut cursor = Cursor::new(listed);
        let mut preserved = Vec::new();
        while !cursor.rest.is_empty() {
            preserved.push(self.physical_register(&mut cursor)?);
            cursor.eat(",");
        }
        preserved.sort_unstable();
        preserved.dedup();
        Ok(RegMask { preserved: preserved.into(), ..RegMask::default() })
    }
}
