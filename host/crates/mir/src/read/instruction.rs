//! One instruction: `definitions = flags OPCODE operands, attributes :: memory`.

use super::register::is_register;
use super::{FOR_CALL, InstPlace, Reader};
use crate::error::{Parsed, expected};
use crate::text::Cursor;
use mirpipe_plugin_api::ir::{Flags, InstKind, Instruction, Operand, RegOperand, Sym};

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

/// Whether `byte` ends an operand.
pub fn ends_operand(byte: u8) -> bool {
    matches!(byte, 0 | b',' | b':' | b';' | b'{' | b'}')
}

impl<'a> Reader<'a, '_> {
    pub(super) fn instruction(
        &mut self,
        cursor: &mut Cursor<'a>,
        line: &'a str,
        number: u32,
        bundled: bool,
    ) -> Parsed<()> {
        let start = *cursor;
        let mut instruction = Instruction { line: number, ..Instruction::default() };
        let mut operands = self.definitions(cursor)?;
        let mut opcode = cursor.word();
        while let Some(flag) = instruction_flag(opcode) {
            instruction.flags |= flag;
            opcode = cursor.word();
        }
        if !opcode.starts_with(|first: char| first.is_ascii_alphabetic()) {
            return expected("an opcode", if opcode.is_empty() { cursor.rest } else { opcode });
        }
        if bundled {
            instruction.flags |= Flags::BUNDLED;
        }
        let is_debug = super::debug::OPCODES.contains(&opcode);
        let mut items = Vec::new();
        let (mut head, mut has_operands) = (cursor.since(start), false);
        let mut exact_flags = None;
        let mut more = !ends_operand(cursor.peek());
        while more {
            if cursor.eat("debug-location") {
                instruction.location = self.location(cursor)?;
            } else if cursor.eat("debug-instr-number") {
                instruction.number = cursor.number()?;
            } else if self.recording && cursor.eat("exact-flags") {
                exact_flags = Some(Flags(cursor.number()?));
            } else {
                if is_debug {
                    items.push(cursor.until(ends_operand)?);
                } else if opcode == "CFI_INSTRUCTION" && !self.recording {
                    operands.push(self.directive(cursor)?);
                } else {
                    operands.extend(self.operand(cursor)?);
                }
                (head, has_operands) = (cursor.since(start), true);
            }
            more = cursor.eat(",");
        }
        if cursor.eat("::") {
            instruction.memory = self.memory_operands(cursor)?;
        }
        if is_debug {
            instruction.kind = self.debug_instruction(opcode, &items, instruction.location)?;
            instruction.flags |= Flags::META;
            if let InstKind::Value(value) = &mut instruction.kind {
                value.for_call =
                    cursor.rest.trim_start_matches(['{', '}', ' ']).starts_with(FOR_CALL);
            }
        } else {
            if !self.recording && !opcode.starts_with("INLINEASM") {
                put_implicit_last(&mut operands);
            }
            instruction.opcode = self.tables.intern(opcode);
            instruction.flags |=
                opcode_flags(opcode, self.known_flags(instruction.opcode), &operands);
            instruction.operands = operands.into();
        }
        instruction.flags = exact_flags.unwrap_or(instruction.flags);
        self.function.instructions.push(instruction);
        self.places.instructions.push(InstPlace {
            line,
            text: cursor.since(start),
            head,
            has_operands,
        });
        Ok(())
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
