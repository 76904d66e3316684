//! The facts that come with a function: from a recording, or at `isel` from the embedded IR.

use super::Reader;
use super::debug::recorded_id;
use super::recording::{hex_bytes, is_set, required_id};
use crate::error::{Parsed, expected, fail};
use crate::llvm::{Definition, constant, source};
use crate::text::Cursor;
use crate::yaml::Node;
use mirpipe_plugin_api::Fact;
use mirpipe_plugin_api::facts::{
    Allocation, Assignment, LayoutOrder, MemoryUse, PhiPosition, PhiTable, Positions, RecordKind,
    SourceBlock, SourceFunction, SourceInstruction, SourceParameter, SourceRecord, SourceValue,
};
use mirpipe_plugin_api::ir::{Block, Expression, Inst, Label, Reg, Slot, SlotKind, Var};
use rustc_hash::FxHashMap;

impl<'a> Reader<'a, '_> {
    pub(super) fn source_function(&mut self, definition: &Definition<'a>) -> Parsed<()> {
        let objects = self.function.frame.objects.as_slice();
        let allocas =
            self.slots.values().filter(|(slot, _)| objects[slot.index()].kind != SlotKind::Spill);
        let named: FxHashMap<_, _> = allocas.map(|(slot, name)| (&**name, *slot)).collect();
        // Selection makes the objects of static allocas first, in order.
        let slot =
            |position, name: &str| match (named.get(name), self.slots.get(&(false, position))) {
                (Some(&slot), _) if !name.is_empty() => slot,
                (_, Some((slot, name)))
                    if name.is_empty() && objects[slot.index()].kind == SlotKind::Object =>
                {
                    *slot
                }
                _ => Slot::NONE,
            };
        let mut source = source::read(self.ir, &mut self.tables, definition, slot)?;
        let mut selected: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for block in self.function.block_ids() {
            selected.entry(self.function[block].name).or_default().push(block);
        }
        for block in &mut source.blocks {
            block.selected = selected.remove(&block.name).unwrap_or_default();
        }
        self.function.facts.set(&source);
        Ok(())
    }

    pub(super) fn recorded_fact(&mut self, fact: &Node<'a>) -> Parsed<()> {
        let mut facts = std::mem::take(&mut self.function.facts);
        match &*fact.require("name")?.string() {
            SourceFunction::NAME => facts.set(&self.recorded_source(fact)?),
            Positions::NAME => facts.set(&self.positions(fact)?),
            PhiTable::NAME => facts.set(&PhiTable(each(fact, "phis", |phi| self.phi(phi))?)),
            Allocation::NAME => facts.set(&Allocation {
                registers: each(fact, "registers", |entry| self.assignment(entry))?,
                moved: each(fact, "moved", |pair| {
                    let [from, to] = two(pair)?;
                    Ok((from.number()?, to.number()?))
                })?,
            }),
            name => facts.set_encoded(name, hex_bytes(fact.require("bytes")?.scalar())?),
        }
        // The printers ask for this one, and have nobody to tell.
        if let Err(error) = facts.decode::<LayoutOrder>() {
            return fail(fact.text, error.to_string());
        }
        self.function.facts = facts;
        Ok(())
    }

    fn positions(&self, fact: &Node<'a>) -> Parsed<Positions> {
        let blocks: Vec<u32> = each(fact, "blocks", Node::number)?;
        if blocks.len() != self.function.blocks.len() + 1 || !blocks.is_sorted() {
            return fail(
                fact.field("blocks"),
                "expected a rising position for each block, and the end",
            );
        }
        let instructions = each(fact, "instructions", |pair| {
            let [inst, position] = two(pair)?;
            let inst = recorded_id(inst.text, self.function.instructions.len(), "instruction")?;
            Ok((Inst(inst), position.number()?))
        })?;
        Ok(Positions { instructions, blocks })
    }

    fn recorded_block(&self, number: &Node<'a>) -> Parsed<Block> {
        self.block(&mut Cursor::new(number.text))
    }

    fn phi(&mut self, entry: &Node<'a>) -> Parsed<PhiPosition> {
        let operand = self.register_operand(&mut Cursor::new(entry.field("reg")), 0)?;
        let block = self.recorded_block(entry.require("bb")?)?;
        Ok(PhiPosition {
            number: entry.number_or_zero("number")?,
            block,
            reg: operand.reg,
            sub: operand.sub,
        })
    }

    fn optional_slot(&self, entry: &Node<'a>) -> Parsed<Slot> {
        entry.get("slot").map_or(Ok(Slot::NONE), |slot| self.recorded_slot(slot.scalar()))
    }

    fn assignment(&mut self, entry: &Node<'a>) -> Parsed<Assignment> {
        let mut virtual_register = |key| -> Parsed<Reg> {
            let text = entry.require(key)?.scalar();
            let reg = self.register(&mut Cursor::new(text))?;
            if reg.is_virtual() { Ok(reg) } else { expected("a virtual register", text) }
        };
        Ok(Assignment {
            reg: virtual_register("reg")?,
            origin: virtual_register("origin")?,
            physical: self.optional_register(entry, "physical")?,
            slot: self.optional_slot(entry)?,
        })
    }

    fn recorded_source(&mut self, fact: &Node<'a>) -> Parsed<SourceFunction> {
        let parameters = each(fact, "parameters", |entry| {
            Ok(SourceParameter {
                bits: entry.number_or_zero("bits")?,
                byval: is_set(entry, "byval")?,
                overwritten: (entry.number_or_zero("first")?, entry.number_or_zero("end")?),
                is_spare: false,
            })
        })?;
        let body = fact.list("body")?;
        let counts =
            (body.iter().filter(|entry| entry.get("id").is_some()).count(), parameters.len());
        let block_count = body.iter().filter(|entry| entry.get("selected").is_some()).count();
        let (mut blocks, mut records) = (Vec::<SourceBlock>::new(), Vec::new());
        for entry in body {
            let operands = each(entry, "operands", |value| self.source_value(value, counts))?;
            if entry.get("id").is_some() {
                let Some(block) = blocks.last_mut() else {
                    return fail(entry.text, "this instruction is in no block");
                };
                block.instructions.push(SourceInstruction {
                    records: std::mem::take(&mut records),
                    opcode: self.sym(entry, "opcode"),
                    bits: entry.number_or_zero("bits")?,
                    operands: operands.into(),
                    location: self.recorded_location(entry)?,
                    is_displaced: is_set(entry, "displaced")?,
                    ordered: is_set(entry, "ordered")?,
                    slot: self.optional_slot(entry)?,
                    offset: entry.get("offset").map(Node::number).transpose()?,
                    strides: each(entry, "strides", Node::number)?,
                    blocks: each(entry, "blocks", |it| {
                        recorded_id(it.text, block_count, "block").map(Block)
                    })?,
                    origin: entry.get("origin").map(Node::number).transpose()?,
                    memory: MemoryUse {
                        writes: is_set(entry, "writes")?,
                        stored: entry.number_or_zero("stored")?,
                        reads_escaped: is_set(entry, "readsEscaped")?,
                        reads: entry.number_or_zero("reads")?,
                        keeps: entry.number_or_zero("keeps")?,
                    },
                });
            } else if entry.get("dbg").is_some() {
                let address = entry.get("address").map(|it| self.source_value(it, counts));
                let address = address.transpose()?.unwrap_or(SourceValue::Undef);
                let is_detached = is_set(entry, "detached")?;
                records.push(SourceRecord {
                    address,
                    is_detached,
                    ..self.source_record(entry, operands)?
                });
            } else {
                let selected = each(entry, "selected", |number| self.recorded_block(number))?;
                blocks.push(SourceBlock {
                    name: self.sym(entry, "block"),
                    selected,
                    instructions: Vec::new(),
                });
            }
        }
        Ok(SourceFunction { parameters, blocks })
    }

    fn source_record(&self, entry: &Node<'a>, operands: Vec<SourceValue>) -> Parsed<SourceRecord> {
        let metadata = &self.tables.metadata;
        let var = || required_id(entry, "of", metadata.variables.len()).map(Var);
        let kind = match entry.field("dbg") {
            "value" => RecordKind::Value(var()?),
            "declare" => RecordKind::Declare(var()?),
            "assign" => RecordKind::Assign(var()?),
            "label" => RecordKind::Label(Label(required_id(entry, "of", metadata.labels.len())?)),
            "shadow" => RecordKind::Shadow(entry.number_or_zero("of")?),
            other => return expected("a kind of debug record", other),
        };
        let expression = match entry.field("expression") {
            "" => Expression::default(),
            text => self.tables.expression(text)?,
        };
        Ok(SourceRecord::new(kind, operands, expression, self.recorded_location(entry)?))
    }

    /// `counts` are those of the function's instructions and parameters.
    fn source_value(&mut self, value: &Node<'a>, counts: (usize, usize)) -> Parsed<SourceValue> {
        if value.get("global").is_some() {
            return Ok(SourceValue::Global(
                self.sym(value, "global"),
                value.number_or_zero("offset")?,
            ));
        }
        let mut cursor = Cursor::new(value.text);
        Ok(match cursor.word() {
            "inst" => {
                SourceValue::Instruction(recorded_id(cursor.rest, counts.0, "IR instruction")?)
            }
            "arg" => SourceValue::Parameter(recorded_id(cursor.rest, counts.1, "parameter")?),
            "undef" => SourceValue::Undef,
            "other" => SourceValue::Other,
            word => match constant::scalar_type(word)
                .and_then(|kind| constant::scalar(kind, cursor.rest))
            {
                Some(constant) => SourceValue::Constant(constant),
                None => return expected("an IR value", value.text),
            },
        })
    }
}

/// Reads each element of the list under `key`.
fn each<'a, T>(
    node: &Node<'a>,
    key: &str,
    read: impl FnMut(&Node<'a>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    node.list(key)?.iter().map(read).collect()
}

fn two<'n, 'a>(pair: &'n Node<'a>) -> Parsed<&'n [Node<'a>; 2]> {
    pair.elements()?.try_into().or_else(|_| expected("a pair", pair.text))
}
