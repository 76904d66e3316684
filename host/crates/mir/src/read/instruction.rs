//! One instruction: `definitions = flags OPCODE operands, attributes :: memory`.

use super::register::is_register;
use super::{FOR_CALL, InstText, Reader};
use crate::error::{Parsed, expected};
use crate::text::Cursor;
use mirpipe_plugin_api::ir::{Flags, InstKind, Instruction, Loc, Operand, RegOperand, Sym};

/// The flags of a code instruction, but for those that its line spells out. `known` is what the
/// target says of the opcode.
pub fn opcode_flags(opcode: &str, known: Option<Flags>, operands: &[Operand]) -> Flags {
    let has_mask = || operands.iter().any(|operand| matches!(operand, Operand::Mask(_)));
    let mut flags = known.unwrap_or_else(|| match has_mask() {
        true => Flags::CONSERVATIVE | Flags::CALL,
        false => Flags::CONSERVATIVE,
    });
    match (opcode, operands.get(1)) {
        ("BUNDLE", _) => flags |= Flags::META,
        ("INLINEASM" | "INLINEASM_BR", Some(Operand::Imm(extra))) => {
            let bits = [(1, Flags::SIDE_EFFECTS), (8, Flags::MAY_LOAD), (16, Flags::MAY_STORE)];
            bits.iter().filter(|bit| extra & bit.0 != 0).for_each(|bit| flags |= bit.1);
        }
        _ => {}
    }
    flags
}

/// The flag that `word` sets, if it is one that may stand before an opcode.
fn instruction_flag(word: &str) -> Option<Flags> {
    match word {
        "frame-setup" => Some(Flags::FRAME_SETUP),
        "frame-destroy" => Some(Flags::FRAME_DESTROY),
        "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc" | "nuw" | "nsw"
        | "exact" | "nofpexcept" | "nomerge" | "unpredictable" | "noconvergent" | "nneg"
        | "disjoint" | "nusw" | "samesign" | "inbounds" => Some(Flags::default()),
        _ => None,
    }
}

fn flags_and_opcode<'a>(cursor: &mut Cursor<'a>) -> Parsed<(Flags, &'a str)> {
    let (mut flags, mut word) = (Flags::default(), cursor.word());
    while let Some(flag) = instruction_flag(word) {
        flags |= flag;
        word = cursor.word();
    }
    if !word.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return expected("an opcode", if word.is_empty() { cursor.rest } else { word });
    }
    Ok((flags, word))
}

/// Whether `byte` ends an operand.
pub fn ends_operand(byte: u8) -> bool {
    matches!(byte, 0 | b',' | b':' | b';' | b'{' | b'}')
}

/// Takes one operand of a debug instruction. A single colon in it brings a register's class.
fn debug_operand_text<'a>(cursor: &mut Cursor<'a>) -> Parsed<&'a str> {
    let start = *cursor;
    let text = cursor.until(ends_operand)?;
    if cursor.rest.starts_with("::") || !cursor.eat(":") {
        return Ok(text);
    }
    cursor.until(ends_operand)?;
    Ok(cursor.since(start).trim_ascii_end())
}

/// What stands between an opcode and the memory operands.
#[derive(Default)]
struct Items<'a> {
    /// Those of a code instruction, after its definitions.
    operands: Vec<Operand>,
    /// Those of a debug instruction, unread because their meaning depends on its location.
    debug_operands: Vec<&'a str>,
    location: Loc,
    number: u32,
    exact_flags: Option<Flags>,
    /// The text after the last operand, if there is one.
    after_operands: Option<Cursor<'a>>,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn instruction(
        &mut self,
        cursor: &mut Cursor<'a>,
        line: &'a str,
        line_number: u32,
        bundled: bool,
    ) -> Parsed<()> {
        let start = *cursor;
        let definitions = self.definitions(cursor)?;
        let (mut flags, opcode) = flags_and_opcode(cursor)?;
        if bundled {
            flags |= Flags::BUNDLED;
        }
        let (after_opcode, is_debug) = (*cursor, super::debug::OPCODES.contains(&opcode));
        let mut items = Items { operands: definitions, ..Items::default() };
        self.items(cursor, opcode, is_debug, &mut items)?;
        let Items { location, number, .. } = items;
        let mut instruction =
            Instruction { line: line_number, flags, location, number, ..Instruction::default() };
        if cursor.eat("::") {
            instruction.memory = self.memory_operands(cursor)?;
        }
        if is_debug {
            instruction.kind = self.debug_instruction(opcode, &items.debug_operands, location)?;
            instruction.flags |= Flags::META;
            if let InstKind::Value(value) = &mut instruction.kind {
                value.for_call =
                    cursor.rest.trim_start_matches(['{', '}', ' ']).starts_with(FOR_CALL);
            }
        } else {
            self.set_code(&mut instruction, opcode, items.operands);
        }
        instruction.flags = items.exact_flags.unwrap_or(instruction.flags);
        self.function.instructions.push(instruction);
        self.places.instructions.push(InstText {
            line,
            text: cursor.since(start),
            head: items.after_operands.unwrap_or(after_opcode).since(start),
            has_operands: items.after_operands.is_some(),
        });
        Ok(())
    }

    fn items(
        &mut self,
        cursor: &mut Cursor<'a>,
        opcode: &str,
        is_debug: bool,
        items: &mut Items<'a>,
    ) -> Parsed<()> {
        let mut more = !ends_operand(cursor.peek());
        while more {
            if cursor.eat("debug-location") {
                items.location = self.location(cursor)?;
            } else if cursor.eat("debug-instr-number") {
                items.number = cursor.number()?;
            } else if self.recording && cursor.eat("exact-flags") {
                items.exact_flags = Some(Flags(cursor.number()?));
            } else {
                if is_debug {
                    items.debug_operands.push(debug_operand_text(cursor)?);
                } else if opcode == "CFI_INSTRUCTION" && !self.recording {
                    items.operands.push(self.directive(cursor)?);
                } else {
                    items.operands.extend(self.operand(cursor)?);
                }
                items.after_operands = Some(*cursor);
            }
            more = cursor.eat(",");
        }
        Ok(())
    }

    fn set_code(
        &mut self,
        instruction: &mut Instruction,
        opcode: &'a str,
        mut operands: Vec<Operand>,
    ) {
        if !self.recording && !opcode.starts_with("INLINEASM") {
            put_implicit_last(&mut operands);
        }
        instruction.opcode = self.tables.intern(opcode);
        instruction.flags |= opcode_flags(opcode, self.known_flags(instruction.opcode), &operands);
        instruction.operands = operands.into();
    }

    /// Reads the registers before the `=`, if there are any.
    fn definitions(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Vec<Operand>> {
        let mut operands = Vec::new();
        while is_register(cursor) {
            operands.push(Operand::Reg(self.register_operand(cursor, RegOperand::DEF)?));
            if !cursor.eat(",") {
                cursor.expect("=")?;
                break;
            }
        }
        Ok(operands)
    }

    /// Reads a CFI directive, which is one operand despite its commas.
    fn directive(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Operand> {
        let start = *cursor;
        loop {
            cursor.until(ends_operand)?;
            let mut next = *cursor;
            if !next.eat(",") || next.rest.starts_with("debug-") {
                return Ok(Operand::Other(self.tables.intern(cursor.since(start))));
            }
            *cursor = next;
        }
    }

    /// Asks the target about each opcode once.
    fn known_flags(&mut self, opcode: Sym) -> Option<Flags> {
        let ask = || self.names.target.opcode(&self.tables.metadata[opcode]);
        *self.opcodes.entry(opcode).or_insert_with(ask)
    }
}

/// LLVM moves implicit registers to the end wherever a person wrote them, and references count
/// operands in its order.
fn put_implicit_last(operands: &mut [Operand]) {
    let implicit = |operand: &Operand| operand.reg().is_some_and(|r| r.is(RegOperand::IMPLICIT));
    if !operands.is_sorted_by_key(implicit) {
        operands.sort_by_key(implicit);
    }
}
