//! The YAML keys around a function's body.

use super::Reader;
use crate::error::{Parsed, fail};
use crate::llvm::constant;
use crate::text::{Cursor, count_lines, start_of};
use crate::yaml::Node;
use mirpipe_plugin_api::List;
use mirpipe_plugin_api::ir::{
    CallArgument, CallInfo, Flags, FrameObject, Inst, InstrRef, Loc, PoolEntry, Reg, Slot,
    SlotKind, StackVariable, SubReg, Substitution,
};

impl<'a> Reader<'a, '_> {
    pub(super) fn registers(&mut self) -> Parsed<()> {
        for entry in self.document.keys.list("registers")? {
            let id = entry.require("id")?;
            let reg = self.virtual_register(id.number()?, id.text)?;
            self.set_class(reg, entry.field("class"));
        }
        Ok(())
    }

    pub(super) fn live_ins(&mut self) -> Parsed<()> {
        for entry in self.document.keys.list("liveins")? {
            let reg = self.physical_register(&mut Cursor::new(entry.require("reg")?.scalar()))?;
            self.function.live_ins.push(reg);
        }
        Ok(())
    }

    /// The physical register under `key`, if there is one.
    pub(super) fn optional_register(&self, entry: &Node<'a>, key: &str) -> Parsed<Reg> {
        match entry.field(key) {
            "" => Ok(Reg::NONE),
            name => self.physical_register(&mut Cursor::new(name)),
        }
    }

    pub(super) fn frame(&mut self) -> Parsed<()> {
        let keys = &self.document.keys;
        if let Some(info) = keys.get("frameInfo") {
            self.function.frame.stack_size = info.number_or_zero("stackSize")?;
        }
        for (key, fixed) in [("fixedStack", true), ("stack", false)] {
            for entry in keys.list(key)? {
                let kind = match (entry.field("type"), entry.field("stack-id")) {
                    ("variable-sized", _) => SlotKind::Unplaced,
                    (_, stack) if !matches!(stack, "" | "default" | "0") => SlotKind::Unplaced,
                    ("spill-slot", _) => SlotKind::Spill,
                    _ if !entry.field("callee-saved-register").is_empty() => SlotKind::Spill,
                    _ if fixed && entry.flag("isAliased")? != Some(true) => SlotKind::Argument,
                    _ => SlotKind::Object,
                };
                let slot = self.stack_object(entry, kind, fixed)?;
                self.stack_variables(entry, slot)?;
            }
        }
        Ok(())
    }

    pub(super) fn stack_object(
        &mut self,
        entry: &Node<'a>,
        kind: SlotKind,
        fixed: bool,
    ) -> Parsed<Slot> {
        let id = entry.require("id")?.number()?;
        let slot = Slot::new(self.function.frame.objects.len());
        let name = entry.get("name").map(Node::string).unwrap_or_default();
        if self.slots.insert((fixed, id), (slot, name)).is_some() {
            return fail(entry.field("id"), format!("stack object {id} is defined twice"));
        }
        self.function.frame.objects.push(FrameObject {
            kind,
            fixed,
            id,
            offset: entry.number_or_zero("offset")?,
            size: entry.number_or_zero("size")?,
            saves: self.optional_register(entry, "callee-saved-register")?,
            base: self.optional_register(entry, "base")?,
            base_offset: entry.number_or_zero("base-offset")?,
        });
        Ok(slot)
    }

    /// LLVM prints the variables that share an object one after the other, as `'!20!27'`.
    fn stack_variables(&mut self, entry: &Node<'a>, slot: Slot) -> Parsed<()> {
        let keys = ["debug-info-variable", "debug-info-expression", "debug-info-location"];
        let [mut variables, mut expressions, mut locations] =
            keys.map(|key| Cursor::new(entry.field(key)));
        while !variables.rest.is_empty() {
            let location = match locations.rest {
                "" => Loc::NONE,
                _ => self.location(&mut locations)?,
            };
            let var = self.variable(variables.metadata()?, location)?;
            let expression = self.tables.expression(expressions.metadata()?)?;
            self.function.frame.variables.push(StackVariable { var, slot, expression, location });
        }
        Ok(())
    }

    pub(super) fn constant_pool(&mut self) -> Parsed<()> {
        for entry in self.document.keys.list("constants")? {
            let id = entry.require("id")?.number()?;
            if self.pool.insert(id, self.function.pool.len() as u32).is_some() {
                return fail(entry.field("id"), format!("constant {id} is defined twice"));
            }
            let bytes = entry.get("value").and_then(|value| constant::bytes(&value.string()));
            self.function.pool.push(PoolEntry { bytes: bytes.unwrap_or_default().into() });
        }
        Ok(())
    }

    /// LLVM prints a call site's block by its number, though it reads it by position.
    pub(super) fn call_sites(&mut self) -> Parsed<()> {
        let counted = |inst: &Inst| !self.places.instructions[inst.index()].is_hidden();
        let blocks = self.function.blocks.iter();
        let blocks: Vec<Vec<_>> =
            blocks.map(|block| block.insts.iter().copied().filter(counted).collect()).collect();
        for entry in self.document.keys.list("callSites")? {
            let block = self.block(&mut Cursor::new(entry.require("bb")?.scalar()))?;
            let offset = entry.require("offset")?;
            let inst = blocks[block.index()].get(offset.number::<usize>()?).copied();
            let may_call = Flags::CALL | Flags::UNKNOWN;
            let Some(inst) = inst.filter(|&inst| self.function[inst].is(may_call)) else {
                let message = format!("`bb.{}` has no call at this offset", entry.field("bb"));
                return fail(offset.text, message);
            };
            let arguments = self.call_arguments(entry)?;
            self.function.calls.push(CallInfo { inst, arguments });
            self.places.call_offsets.push(offset.scalar());
        }
        Ok(())
    }

    pub(super) fn call_arguments(&self, entry: &Node<'a>) -> Parsed<List<CallArgument>> {
        let arguments = entry.list("fwdArgRegs")?.iter().map(|argument| {
            let reg =
                self.physical_register(&mut Cursor::new(argument.require("reg")?.scalar()))?;
            Ok(CallArgument { position: argument.require("arg")?.number()?, reg })
        });
        arguments.collect()
    }

    /// Reads the table as it stands, faults included: judging it is a pass's work.
    pub(super) fn substitutions(&mut self) -> Parsed<()> {
        let section = self.document.section;
        let (mut counted, mut line) = (0, section.line);
        for entry in self.document.keys.list("debugValueSubstitutions")? {
            let start = start_of(entry.text, section.text);
            (line, counted) = (line + count_lines(&section.text[counted..start]), start);
            let number = |key| entry.require(key)?.number();
            self.function.substitutions.push(Substitution {
                source: InstrRef { number: number("srcinst")?, operand: number("srcop")? },
                destination: InstrRef { number: number("dstinst")?, operand: number("dstop")? },
                sub: SubReg::from_llvm(entry.number_or_zero("subreg")?),
                line,
            });
        }
        Ok(())
    }
}
