//! One IR instruction: its opcode, the width of its result, and its operands.

use super::Builder;
use super::value::more_operands;
use crate::error::Parsed;
use crate::llvm::types::{next_type, token, width};
use crate::text::Cursor;
use mirpipe_plugin_api::facts::{SourceInstruction, SourceValue};
use mirpipe_plugin_api::ir::Constant;

/// The width of a result, and the operands.
type Shape = (u32, Vec<SourceValue>);

impl<'a> Builder<'a, '_, '_> {
    pub(super) fn instruction(&mut self, text: &'a str) -> Parsed<SourceInstruction> {
        let mut cursor = Cursor::new(text);
        let mut opcode = cursor.word();
        if matches!(opcode, "tail" | "musttail" | "notail") {
            opcode = cursor.word();
        }
        let mut instruction = SourceInstruction {
            opcode: self.tables.intern(opcode),
            ordered: matches!(opcode, "atomicrmw" | "cmpxchg" | "fence")
                || matches!(cursor.peek_word(), "volatile" | "atomic"),
            ..SourceInstruction::default()
        };
        let operands;
        if opcode == "getelementptr" {
            (instruction.bits, operands, instruction.offset, instruction.strides) =
                self.element_pointer(&mut cursor)?;
        } else {
            if opcode == "icmp" {
                let mut words = cursor;
                words.eat("samesign");
                instruction.opcode = self.tables.intern(format!("icmp {}", words.word()));
            }
            (instruction.bits, operands) = self.shape(opcode, &mut cursor)?;
        }
        instruction.operands = operands.into();
        instruction.ordered |= self.is_volatile_copy(&instruction);
        instruction.location = self.attached_location(cursor)?;
        Ok(instruction)
    }

    /// Whether it calls `llvm.memcpy` or the like with the last argument, `volatile`, set.
    fn is_volatile_copy(&self, instruction: &SourceInstruction) -> bool {
        let [_, _, _, SourceValue::Constant(flag), SourceValue::Global(callee, 0)] =
            instruction.operands[..]
        else {
            return false;
        };
        flag.bits == 1 && flag.words[0] == 1 && self.tables.metadata[callee].starts_with("llvm.mem")
    }

    fn shape(&mut self, opcode: &str, cursor: &mut Cursor<'a>) -> Parsed<Shape> {
        Ok(match opcode {
            "add" | "sub" | "mul" | "udiv" | "sdiv" | "urem" | "srem" | "shl" | "lshr" | "ashr"
            | "and" | "or" | "xor" | "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "icmp"
            | "fcmp" => {
                let (of, left) = self.typed_value(cursor)?;
                cursor.expect(",")?;
                let bits = if opcode.ends_with("cmp") { width(of).min(1) } else { width(of) };
                (bits, vec![left, self.value(of, cursor)?])
            }
            "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp"
            | "sitofp" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "addrspacecast"
            | "va_arg" => {
                let (_, operand) = self.typed_value(cursor)?;
                (width(next_type(cursor)?), vec![operand])
            }
            "load" => (width(next_type(cursor)?), vec![self.typed_value(cursor)?.1]),
            "alloca" => {
                next_type(cursor)?;
                let one = SourceValue::Constant(Constant { words: [1, 0], bits: 32, float: false });
                (64, vec![if more_operands(cursor) { self.typed_value(cursor)?.1 } else { one }])
            }
            "phi" => self.phi(cursor)?,
            "call" | "invoke" | "callbr" => self.call(cursor)?,
            "landingpad" => {
                next_type(cursor)?;
                cursor.eat("cleanup");
                let mut clauses = Vec::new();
                while cursor.eat("catch") || cursor.eat("filter") {
                    clauses.push(self.typed_value(cursor)?.1);
                }
                (0, clauses)
            }
            "br" | "ret"
                if matches!(cursor.peek_word(), "label" | "void") && !cursor.rest.contains('*') =>
            {
                (0, Vec::new())
            }
            "br" | "ret" | "switch" | "indirectbr" | "resume" => {
                (0, vec![self.typed_value(cursor)?.1])
            }
            "store" | "cmpxchg" | "insertelement" | "insertvalue" | "shufflevector" | "select"
            | "atomicrmw" | "freeze" | "fneg" | "extractelement" | "extractvalue" => {
                self.listed(opcode, cursor)?
            }
            _ => (0, Vec::new()),
        })
    }

    /// An instruction whose operands each have their type.
    fn listed(&mut self, opcode: &str, cursor: &mut Cursor<'a>) -> Parsed<Shape> {
        let (kinds, mut operands) = self.operand_list(cursor)?;
        let mut member = |of, index| self.layouts.member(of, index).map_or("", |member| member.1);
        let result = match opcode {
            "select" | "atomicrmw" | "freeze" | "fneg" => kinds[kinds.len() - 1],
            "extractelement" => member(kinds[0], 0),
            "extractvalue" => {
                let mut of = kinds[0];
                while cursor.eat(",") && cursor.peek().is_ascii_digit() {
                    of = member(of, cursor.number()?);
                }
                of
            }
            _ => "",
        };
        if opcode == "shufflevector" {
            operands.truncate(2);
        }
        Ok((width(result), operands))
    }

    fn phi(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Shape> {
        let of = next_type(cursor)?;
        let mut operands = Vec::new();
        while cursor.peek() == b'[' {
            operands.push(self.value(of, &mut Cursor::new(cursor.group()?))?);
            cursor.eat(",");
        }
        Ok((width(of), operands))
    }

    /// The operands are the arguments, those of any bundles, and the callee.
    fn call(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Shape> {
        let result = next_type(cursor)?;
        let callee = self.value("ptr", cursor)?;
        let mut operands = self.arguments(cursor.group()?)?;
        while !matches!(cursor.peek(), 0 | b'[' | b',') && cursor.peek_word() != "to" {
            token(cursor)?;
        }
        if cursor.peek() == b'[' {
            let mut bundles = Cursor::new(cursor.group()?);
            while let Some(bundle) = bundles.element()? {
                let mut bundle = Cursor::new(bundle);
                bundle.name()?;
                operands.extend(self.arguments(bundle.group()?)?);
            }
        }
        operands.push(callee);
        Ok((width(result), operands))
    }

    fn arguments(&mut self, list: &'a str) -> Parsed<Vec<SourceValue>> {
        let mut list = Cursor::new(list);
        let mut arguments = Vec::new();
        while let Some(argument) = list.element()?.filter(|&argument| argument != "...") {
            arguments.push(self.typed_value(&mut Cursor::new(argument))?.1);
        }
        Ok(arguments)
    }
}
