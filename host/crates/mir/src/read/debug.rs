//! Debug instructions and locations.

use super::Reader;
use super::instruction::ends_operand;
use crate::error::{Parsed, expected, fail};
use crate::llvm::constant;
use crate::text::{self, Cursor};
use mirpipe_plugin_api::ir::{
    DebugForm, DebugLabel, DebugOperand, DebugPhi, DebugValue, Expression, InstKind, InstrRef,
    Label, Loc, Operand, Reg, SubReg, Var, dw,
};

pub const OPCODES: [&str; 5] =
    ["DBG_VALUE", "DBG_VALUE_LIST", "DBG_INSTR_REF", "DBG_PHI", "DBG_LABEL"];

/// Reads `id`, an index into a recording's table of `length` entries.
pub fn recorded_id(id: &str, length: usize, what: &str) -> Parsed<u32> {
    match text::number::<u32>(id.trim_start_matches('!'))? {
        index if (index as usize) < length => Ok(index),
        index => fail(id, format!("the recording has no {what} {index}")),
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn location(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Loc> {
        let reference = cursor.metadata()?;
        if self.recording {
            return recorded_id(reference, self.tables.metadata.locations.len(), "location")
                .map(Loc);
        }
        self.tables.location(reference)
    }

    pub(super) fn variable(&mut self, reference: &'a str, location: Loc) -> Parsed<Var> {
        if self.recording {
            return recorded_id(reference, self.tables.metadata.variables.len(), "variable")
                .map(Var);
        }
        self.tables.variable(reference, location)
    }

    fn label(&mut self, reference: &'a str, location: Loc) -> Parsed<Label> {
        if self.recording {
            return recorded_id(reference, self.tables.metadata.labels.len(), "label").map(Label);
        }
        self.tables.label(reference, location)
    }

    /// Makes sense of the operands in `items`. Which copy of a variable they mean depends on the
    /// location, which comes after them.
    pub(super) fn debug_instruction(
        &mut self,
        opcode: &'a str,
        items: &[&'a str],
        location: Loc,
    ) -> Parsed<InstKind> {
        Ok(match (opcode, items) {
            ("DBG_LABEL", [label]) => {
                InstKind::Label(DebugLabel { label: self.label(label, location)? })
            }
            ("DBG_LABEL", _) => return fail(opcode, "DBG_LABEL takes one label"),
            ("DBG_PHI", [place, number, bits @ ..]) if bits.len() <= 1 => InstKind::Phi(DebugPhi {
                place: match self.debug_operand(place)? {
                    place @ (DebugOperand::Reg(..) | DebugOperand::Slot(_)) => place,
                    _ => DebugOperand::Undef,
                },
                number: text::number(number)?,
                bits: bits.first().map_or(Ok(0), |bits| text::number(bits))?,
            }),
            ("DBG_PHI", _) => return fail(opcode, "DBG_PHI takes a place and a number"),
            _ => InstKind::Value(self.debug_value(opcode, items, location)?),
        })
    }

    fn debug_value(
        &mut self,
        opcode: &'a str,
        items: &[&'a str],
        location: Loc,
    ) -> Parsed<DebugValue> {
        let mut value = DebugValue::new(Var::NONE, DebugForm::List, Expression::default(), []);
        let mut nodes = 0;
        for &item in items {
            if item.starts_with("<0x") {
                Cursor::new(item).metadata()?;
            }
            match (item.starts_with('!'), nodes) {
                (false, _) => value.operands.push(self.debug_operand(item)?),
                (true, 0) if !item.starts_with("!DIExpression") => {
                    (value.var, nodes) = (self.variable(item, location)?, 1);
                }
                (true, 0 | 1) => (value.expression, nodes) = (self.tables.expression(item)?, 2),
                (true, _) => return expected("a register or a constant", item),
            }
        }
        settle_form(&mut value, opcode, items)?;
        check_arguments(&value, opcode)?;
        Ok(value)
    }

    fn debug_operand(&mut self, item: &'a str) -> Parsed<DebugOperand> {
        let mut cursor = Cursor::new(item);
        let operand = if cursor.eat("$noreg") {
            DebugOperand::Undef
        } else if cursor.eat("dbg-instr-ref(") {
            let number = cursor.number()?;
            cursor.expect(",")?;
            let operand = cursor.number()?;
            cursor.expect(")")?;
            DebugOperand::Ref(InstrRef { number, operand })
        } else if let Some(kind) = constant::scalar_type(cursor.peek_word()) {
            cursor.word();
            let constant = constant::scalar(kind, cursor.until(ends_operand)?);
            constant.map_or(DebugOperand::Undef, DebugOperand::Constant)
        } else {
            match self.operand(&mut cursor)? {
                Some(Operand::Reg(operand)) => self.debug_register(operand.reg, operand.sub),
                Some(Operand::Imm(value)) => DebugOperand::Imm(value),
                Some(Operand::Slot(slot)) => DebugOperand::Slot(slot),
                Some(Operand::Symbol(symbol)) => DebugOperand::Symbol(symbol.name, symbol.offset),
                _ => DebugOperand::Undef,
            }
        };
        cursor.finish()?;
        Ok(operand)
    }

    /// Only a virtual register keeps its sub-register index.
    fn debug_register(&self, reg: Reg, sub: SubReg) -> DebugOperand {
        if reg.is_virtual() || (self.recording && reg != Reg::NONE) {
            return DebugOperand::Reg(reg, sub);
        }
        let part = reg.get().and_then(|reg| self.names.target.registers().sub_register(reg, sub));
        part.map_or(DebugOperand::Undef, |part| DebugOperand::Reg(part, SubReg::NONE))
    }
}

/// Gives `value`, which has every operand among `items`, the form that `opcode` makes of them.
fn settle_form(value: &mut DebugValue, opcode: &str, items: &[&str]) -> Parsed<()> {
    match (opcode, value.operands.as_slice()) {
        ("DBG_VALUE", [_] | [_, DebugOperand::Undef]) => value.form = DebugForm::Direct,
        ("DBG_VALUE", [_, DebugOperand::Imm(_)]) => value.form = DebugForm::Indirect,
        ("DBG_VALUE", _) => {
            let message = "DBG_VALUE takes a value, `$noreg` or 0, a variable and an expression";
            return fail(opcode, message);
        }
        // Up to LLVM 15: `DBG_INSTR_REF 1, 0, !variable, !expression`.
        ("DBG_INSTR_REF", [DebugOperand::Imm(_), DebugOperand::Imm(_)])
            if !items[0].starts_with('!') && !items[1].starts_with('!') =>
        {
            let (number, operand) = (text::number(items[0])?, text::number(items[1])?);
            let old = value.expression.0.iter().copied();
            let expression = Expression::new([dw::LLVM_ARG, 0].into_iter().chain(old));
            let reference = [DebugOperand::Ref(InstrRef { number, operand })];
            *value = DebugValue::new(value.var, DebugForm::InstrRef, expression, reference);
        }
        ("DBG_INSTR_REF", _) => value.form = DebugForm::InstrRef,
        _ => {}
    }
    if opcode == "DBG_VALUE" {
        value.operands.truncate(1);
    }
    Ok(())
}

/// Refuses an expression that uses an operand which `value` lacks.
fn check_arguments(value: &DebugValue, opcode: &str) -> Parsed<()> {
    let count = value.operands.len() as u64;
    let beyond = value.expression.ops().find(|op| op.code == dw::LLVM_ARG && op.args[0] >= count);
    match beyond.map(|op| op.args[0]) {
        Some(index) if !value.is_undef() => {
            fail(opcode, format!("the expression uses operand {index}, but there are only {count}"))
        }
        _ => Ok(()),
    }
}
