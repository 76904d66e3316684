//! Registers, physical and virtual.

use super::Reader;
use crate::error::{Parsed, excerpt, fail};
use crate::text::{self, Cursor};
use mirpipe_plugin_api::ir::{Reg, RegOperand, SubReg, Sym};

/// The operand flags that `word` sets, if it is one that may stand before a register.
fn register_flags(word: &str) -> Option<u8> {
    Some(match word {
        "implicit" => RegOperand::IMPLICIT,
        "implicit-def" => RegOperand::IMPLICIT | RegOperand::DEF,
        "def" => RegOperand::DEF,
        "dead" => RegOperand::DEAD,
        "killed" => RegOperand::KILLED,
        "undef" => RegOperand::UNDEF,
        "early-clobber" => RegOperand::EARLY_CLOBBER,
        "renamable" | "internal" | "debug-use" => 0,
        _ => return None,
    })
}

/// Whether a register operand comes next.
pub fn is_register(cursor: &Cursor) -> bool {
    const OTHERS: [&str; 8] =
        ["bb.", "stack.", "fixed-stack.", "const.", "subreg.", "jump-table.", "ir.", "ir-block."];
    match cursor.rest.as_bytes() {
        [b'$', ..] | [b'%', b'0'..=b'9', ..] => true,
        [b'%', ..] => !OTHERS.iter().any(|prefix| cursor.rest[1..].starts_with(prefix)),
        [b'_', ..] => cursor.peek_word() == "_",
        [b'a'..=b'z', ..] => register_flags(cursor.peek_word()).is_some(),
        _ => false,
    }
}

impl<'a> Reader<'a, '_> {
    /// Reads `flags %reg.sub:class(type)`, adding to `flags`.
    pub(super) fn register_operand(
        &mut self,
        cursor: &mut Cursor<'a>,
        mut flags: u8,
    ) -> Parsed<RegOperand> {
        while cursor.peek().is_ascii_lowercase() {
            let word = cursor.peek_word();
            let Some(more) = register_flags(word) else { break };
            flags |= more;
            cursor.take(word.len());
        }
        let reg = self.register(cursor)?;
        let sub = if cursor.eat(".") { self.sub_index(cursor)? } else { SubReg::NONE };
        if !cursor.rest.starts_with("::") && cursor.eat(":") {
            self.set_class(reg, cursor.identifier());
        }
        while cursor.peek() == b'(' {
            cursor.group()?;
        }
        Ok(RegOperand { reg, sub, flags })
    }

    /// Reads any register, or `$noreg`.
    pub(super) fn register(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Reg> {
        if cursor.eat("%") {
            let name = cursor.identifier();
            return match name.starts_with(|first: char| !first.is_ascii_digit()) {
                true => self.named_register(name),
                false => self.virtual_register(text::number(name)?, name),
            };
        }
        if cursor.eat("$noreg") || cursor.eat("_") {
            return Ok(Reg::NONE);
        }
        self.physical_register(cursor)
    }

    pub(super) fn physical_register(&self, cursor: &mut Cursor<'a>) -> Parsed<Reg> {
        let start = *cursor;
        cursor.expect("$")?;
        match self.names.registers.get(cursor.identifier()) {
            Some(&reg) => Ok(reg),
            None => self.not_in_target("register", cursor.since(start)),
        }
    }

    pub(super) fn sub_index(&self, cursor: &mut Cursor<'a>) -> Parsed<SubReg> {
        let name = cursor.identifier();
        match self.names.sub_indices.get(name) {
            Some(&sub) => Ok(sub),
            None => self.not_in_target("sub-register index", name),
        }
    }

    fn not_in_target<T>(&self, what: &str, name: &str) -> Parsed<T> {
        fail(name, format!("{} has no {what} `{}`", self.names.target.name(), excerpt(name)))
    }

    /// The virtual register `number`, for which `classes` then has an entry.
    pub(super) fn virtual_register(&mut self, number: u32, at: &str) -> Parsed<Reg> {
        let classes = &mut self.function.classes;
        if number as usize >= classes.len() {
            if number as usize >= self.budget {
                return fail(at, format!("virtual register numbers stop at {}", self.budget - 1));
            }
            classes.resize(number as usize + 1, Sym::NONE);
        }
        Ok(Reg::new_virtual(number))
    }

    /// Registers with names get the numbers after those that the text uses.
    fn named_register(&mut self, name: &'a str) -> Parsed<Reg> {
        if let Some(&reg) = self.places.named_registers.get(name) {
            return Ok(reg);
        }
        let number = self.next_named.unwrap_or_else(|| {
            let code = self.document.body.lines().filter_map(|line| line.split([';', '#']).next());
            let after_sigils = code.flat_map(|line| line.split('%').skip(1));
            let numbers = after_sigils.filter_map(|rest| Cursor { rest }.number::<u32>().ok());
            let used = numbers.max().map_or(0, |highest| highest.saturating_add(1));
            used.max(self.function.classes.len() as u32)
        });
        let reg = self.virtual_register(number, name)?;
        self.next_named = Some(number + 1);
        self.places.named_registers.insert(name, reg);
        Ok(reg)
    }

    pub(super) fn set_class(&mut self, reg: Reg, class: &'a str) {
        let Some(number) = reg.virtual_number() else { return };
        let entry = &mut self.function.classes.as_mut_slice()[number as usize];
        if *entry == Sym::NONE && !matches!(class, "" | "_") {
            *entry = self.tables.intern(class);
        }
    }
}
