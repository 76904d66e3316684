//! Prints one instruction.

use super::{Printer, Style};
use crate::expression::Shown;
use crate::llvm::constant;
use crate::read::{FOR_CALL, opcode_flags};
use crate::text::{Cursor, is_name_byte, quote, spell_name};
use mirpipe_plugin_api::ir::{
    DebugForm, DebugOperand, DebugValue, Flags, InstKind, Instruction, MemoryAccess, Operand,
    RegOperand, Sym,
};
use std::fmt::Write;

const PREFIXES: [(Flags, &str); 2] =
    [(Flags::FRAME_SETUP, "frame-setup "), (Flags::FRAME_DESTROY, "frame-destroy ")];

impl Printer<'_> {
    /// An instruction without its comment. `bundled` says whether it stands inside braces.
    pub fn instruction(&self, instruction: &Instruction, bundled: bool) -> String {
        let is_result = |operand: &&Operand| {
            operand.reg().is_some_and(|r| r.is(RegOperand::DEF) && !r.is(RegOperand::IMPLICIT))
        };
        let count = instruction.operands.iter().take_while(is_result).count();
        let (results, inputs) = instruction.operands.split_at(count);
        let results = results.iter().filter_map(Operand::reg).map(|result| self.result(result));
        let mut text = results.collect::<Vec<_>>().join(", ") + if count > 0 { " = " } else { "" };
        let mut spelled = if bundled { Flags::BUNDLED } else { Flags::default() };
        for (flag, prefix) in PREFIXES.into_iter().filter(|prefix| instruction.is(prefix.0)) {
            text += prefix;
            spelled |= flag;
        }
        let (opcode, mut items) = match &instruction.kind {
            InstKind::Code => {
                let operands = inputs.iter().map(|operand| self.operand(operand));
                (self.function.opcode(instruction), operands.collect())
            }
            InstKind::Value(value) => self.debug_value(value),
            InstKind::Label(label) => ("DBG_LABEL", vec![self.label(label.label)]),
            InstKind::Phi(phi) => {
                let mut items = vec![self.debug_operand(phi.place), phi.number.to_string()];
                items.extend((phi.bits != 0).then(|| phi.bits.to_string()));
                ("DBG_PHI", items)
            }
        };
        if instruction.number != 0 {
            items.push(format!("debug-instr-number {}", instruction.number));
        }
        if let Some(location) = instruction.location.get() {
            items.push(format!("debug-location {}", self.location(location)));
        }
        if matches!(self.style, Style::Recording)
            && instruction.flags != spelled | self.implied_flags(instruction)
        {
            items.push(format!("exact-flags {}", instruction.flags.0));
        }
        text += opcode;
        for (index, item) in items.iter().enumerate() {
            _ = write!(text, "{}{item}", if index == 0 { " " } else { ", " });
        }
        for (index, access) in instruction.memory.iter().enumerate() {
            _ = write!(text, "{}{}", if index == 0 { " :: " } else { ", " }, self.access(access));
        }
        text
    }

    /// The comment that keeps what MIR cannot say about an instruction, with a space before it.
    pub fn marker(instruction: &Instruction) -> String {
        let for_call = instruction.debug_value().is_some_and(|value| value.for_call);
        if for_call { format!(" {FOR_CALL}") } else { String::new() }
    }

    fn implied_flags(&self, instruction: &Instruction) -> Flags {
        if instruction.is_debug() {
            return Flags::META;
        }
        let opcode = self.function.opcode(instruction);
        opcode_flags(opcode, self.target.opcode(opcode), &instruction.operands)
    }

    fn result(&self, operand: RegOperand) -> String {
        let text = self
            .register_operand(RegOperand { flags: operand.flags & !RegOperand::DEF, ..operand });
        let class =
            operand.reg.virtual_number().and_then(|n| self.function.classes.get(n as usize));
        match class.map_or("", |&class| &self.function.metadata[class]) {
            class if !class.is_empty() && Cursor::new(class).identifier() == class => {
                format!("{text}:{class}")
            }
            _ => text,
        }
    }

    fn register_operand(&self, operand: RegOperand) -> String {
        let mut text =
            String::from(match (operand.is(RegOperand::IMPLICIT), operand.is(RegOperand::DEF)) {
                (true, true) => "implicit-def ",
                (true, false) => "implicit ",
                (false, true) => "def ",
                (false, false) => "",
            });
        let words = [
            (RegOperand::DEAD, "dead "),
            (RegOperand::KILLED, "killed "),
            (RegOperand::UNDEF, "undef "),
            (RegOperand::EARLY_CLOBBER, "early-clobber "),
        ];
        text.extend(words.iter().filter(|word| operand.is(word.0)).map(|word| word.1));
        text + &self.part(operand.reg, operand.sub)
    }

    fn operand(&self, operand: &Operand) -> String {
        let metadata = &self.function.metadata;
        let flagged = |flags: Sym, text| match flags.get() {
            Some(flags) => format!("target-flags({}) {text}", &metadata[flags]),
            None => text,
        };
        match *operand {
            Operand::Reg(operand) => self.register_operand(operand),
            Operand::Imm(value) => value.to_string(),
            Operand::Block(block) => self.block(block),
            Operand::Slot(slot) => self.slot(slot),
            Operand::Symbol(symbol) => {
                flagged(symbol.flags, self.symbol(symbol.name, symbol.offset))
            }
            Operand::Pool { index, flags, offset } => {
                flagged(flags, format!("%const.{index}{}", signed_offset(offset)))
            }
            Operand::Mask(index) => self.mask(index),
            Operand::Other(Sym::NONE) => "none".into(),
            Operand::Other(text) if matches!(self.style, Style::Recording) => {
                quote(&metadata[text])
            }
            Operand::Other(text) => metadata[text].into(),
        }
    }

    fn mask(&self, index: u32) -> String {
        let masks = self.function.masks.as_slice();
        let name = masks.get(index as usize).map_or("", |mask| mask.name.as_str());
        let first = masks.iter().position(|mask| mask.name == name) == Some(index as usize);
        let usable = first && name.starts_with("csr_") && name.bytes().all(is_name_byte);
        if usable { name.into() } else { format!("mask({index})") }
    }

    pub fn symbol(&self, name: Sym, offset: i64) -> String {
        let sigil = if self.globals().contains(&name) { '@' } else { '&' };
        format!("{sigil}{}{}", spell_name(&self.function.metadata[name]), signed_offset(offset))
    }

    fn access(&self, access: &MemoryAccess) -> String {
        let words =
            [(access.ordered, "volatile "), (access.load, "load "), (access.store, "store ")];
        let kind: String = words.iter().filter(|word| word.0).map(|word| word.1).collect();
        let size = match access.size {
            0 => "unknown-size".into(),
            size => format!("(s{})", u64::from(size) * 8),
        };
        let place = match access.slot.get() {
            Some(slot) => self.slot(slot),
            None if access.offset != 0 => "unknown-address".into(),
            None => return format!("({kind}{size})"),
        };
        let direction = if access.store { "into" } else { "from" };
        format!("({kind}{size} {direction} {place}{})", signed_offset(access.offset))
    }

    fn debug_value(&self, value: &DebugValue) -> (&'static str, Vec<String>) {
        let operands = value.operands.iter().map(|&operand| self.debug_operand(operand));
        let variable = value.var.get().map(|var| self.variable(var));
        let nodes = variable.into_iter().chain([Shown(&value.expression).to_string()]);
        match value.form {
            DebugForm::Direct => {
                ("DBG_VALUE", operands.chain(["$noreg".into()]).chain(nodes).collect())
            }
            DebugForm::Indirect => {
                ("DBG_VALUE", operands.chain(["0".into()]).chain(nodes).collect())
            }
            DebugForm::List => ("DBG_VALUE_LIST", nodes.chain(operands).collect()),
            DebugForm::InstrRef => ("DBG_INSTR_REF", nodes.chain(operands).collect()),
        }
    }

    fn debug_operand(&self, operand: DebugOperand) -> String {
        match operand {
            DebugOperand::Undef => "$noreg".into(),
            DebugOperand::Reg(reg, sub) => self.part(reg, sub),
            DebugOperand::Imm(value) => value.to_string(),
            DebugOperand::Constant(value) => constant::spell(value),
            DebugOperand::Slot(slot) => self.slot(slot),
            DebugOperand::Symbol(name, offset) => self.symbol(name, offset),
            DebugOperand::Ref(to) => format!("dbg-instr-ref({}, {})", to.number, to.operand),
        }
    }
}

fn signed_offset(offset: i64) -> String {
    match offset {
        0 => String::new(),
        1.. => format!(" + {offset}"),
        _ => format!(" - {}", offset.unsigned_abs()),
    }
}
