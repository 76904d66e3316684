//! Writes a function's facts. Those that the host supplies are spelled out; a pass's are bytes.

use super::{Entry, hex, sequence, string};
use crate::expression::Shown;
use crate::llvm::constant;
use crate::print::Printer;
use mirpipe_plugin_api::Fact;
use mirpipe_plugin_api::facts::{
    Allocation, MemoryUse, PhiTable, Positions, RecordKind, SourceFunction, SourceInstruction,
    SourceRecord, SourceValue,
};
use mirpipe_plugin_api::ir::Var;
use std::fmt::Write;

pub fn write(text: &mut String, printer: &Printer) {
    let function = printer.function;
    for (index, (name, bytes)) in function.facts.encoded().enumerate() {
        *text += if index == 0 { "facts:\n" } else { "" };
        _ = writeln!(text, "  - name: {}", string(name));
        let spelled = match name {
            SourceFunction::NAME => function.fact().map(|fact| source(text, printer, &fact)),
            Positions::NAME => function.fact().map(|fact| positions(text, &fact)),
            PhiTable::NAME => function.fact().map(|fact| phis(text, printer, &fact)),
            Allocation::NAME => function.fact().map(|fact| allocation(text, printer, &fact)),
            _ => None,
        };
        if spelled.is_none() {
            _ = writeln!(text, "    bytes: {}", hex(bytes));
        }
    }
}

fn list(text: &mut String, key: &str, elements: impl IntoIterator<Item = String>) {
    _ = writeln!(text, "    {key}:");
    elements.into_iter().for_each(|element| _ = writeln!(text, "      - {element}"));
}

/// Pairs of numbers, several to a line.
fn pairs(text: &mut String, key: &str, pairs: impl Iterator<Item = (u32, u32)>) {
    _ = write!(text, "    {key}: [");
    for (index, (first, second)) in pairs.enumerate() {
        _ = write!(text, "{}[{first}, {second}],", if index % 8 == 0 { "\n      " } else { " " });
    }
    *text += "]\n";
}

fn positions(text: &mut String, positions: &Positions) {
    _ = writeln!(text, "    blocks: {}", sequence(&positions.blocks));
    pairs(text, "instructions", positions.instructions.iter().map(|&(inst, at)| (inst.0, at)));
}

fn phis(text: &mut String, printer: &Printer, table: &PhiTable) {
    let entries = table.0.iter().map(|phi| {
        let entry = Entry::new(printer).field("number", phi.number);
        let entry = entry.field("bb", printer.function[phi.block].number);
        entry.field("reg", format!("'{}'", printer.part(phi.reg, phi.sub))).end()
    });
    list(text, "phis", entries);
}

fn allocation(text: &mut String, printer: &Printer, allocation: &Allocation) {
    let entries = allocation.registers.iter().map(|each| {
        let entry = Entry::new(printer).reg("reg", each.reg).reg("origin", each.origin);
        let slot = each.slot.get().map(|slot| format!("'{}'", printer.slot(slot)));
        entry.reg("physical", each.physical).optional("slot", slot).end()
    });
    list(text, "registers", entries);
    pairs(text, "moved", allocation.moved.iter().copied());
}

pub fn source(text: &mut String, printer: &Printer, source: &SourceFunction) {
    let parameters = source.parameters.iter().map(|each| {
        let entry = Entry::new(printer).field("bits", each.bits).nonzero("byval", each.byval);
        entry.nonzero("first", each.overwritten.0).nonzero("end", each.overwritten.1).end()
    });
    list(text, "parameters", parameters);
    let mut lines = Vec::new();
    let mut ids = 0..;
    for block in &source.blocks {
        let selected = sequence(block.selected.iter().map(|&each| printer.function[each].number));
        lines.push(Entry::new(printer).sym("block", block.name).field("selected", selected).end());
        for (each, id) in block.instructions.iter().zip(&mut ids) {
            lines.extend(each.records.iter().map(|each| record(printer, each)));
            lines.push(instruction(printer, each, id));
        }
    }
    list(text, "body", lines);
}

fn instruction(printer: &Printer, instruction: &SourceInstruction, id: u32) -> String {
    let slot = instruction.slot.get().map(|slot| format!("'{}'", printer.slot(slot)));
    let entry = Entry::new(printer).field("id", id).sym("opcode", instruction.opcode);
    let entry = entry
        .nonzero("bits", instruction.bits)
        .field("operands", values(printer, &instruction.operands));
    let entry = entry.location(instruction.location).nonzero("ordered", instruction.ordered);
    let entry = entry.nonzero("displaced", instruction.is_displaced);
    let strides = (!instruction.strides.is_empty()).then(|| sequence(instruction.strides.iter()));
    let entry = entry.optional("slot", slot).optional("offset", instruction.offset);
    let blocks = Some(&instruction.blocks).filter(|blocks| !blocks.is_empty());
    let entry = entry.optional("blocks", blocks.map(|all| sequence(all.iter().map(|it| it.0))));
    let entry = entry.optional("strides", strides).optional("origin", instruction.origin);
    let MemoryUse { writes, stored, reads_escaped, reads, keeps } = instruction.memory;
    let entry = entry.nonzero("writes", writes).nonzero("stored", stored);
    entry
        .nonzero("readsEscaped", reads_escaped)
        .nonzero("reads", reads)
        .nonzero("keeps", keeps)
        .end()
}

fn record(printer: &Printer, record: &SourceRecord) -> String {
    let (kind, of) = match record.kind {
        RecordKind::Value(var) => ("value", var.0),
        RecordKind::Declare(var) => ("declare", var.0),
        RecordKind::Assign(var) => ("assign", var.0),
        RecordKind::Label(label) => ("label", label.0),
        RecordKind::Shadow(number) => ("shadow", number),
    };
    let expression =
        (!record.expression.0.is_empty()).then(|| format!("'{}'", Shown(&record.expression)));
    let entry = Entry::new(printer).field("dbg", kind).node("of", of, || match record.kind {
        RecordKind::Label(label) => printer.label(label),
        RecordKind::Shadow(number) => number.to_string(),
        _ => printer.variable(Var(of)),
    });
    let entry = entry.field("operands", values(printer, &record.operands));
    let address = Some(record.address).filter(|&address| address != SourceValue::Undef);
    let entry = entry.optional("address", address.map(|address| value(printer, address)));
    let entry = entry.nonzero("detached", record.is_detached);
    entry.optional("expression", expression).location(record.location).end()
}

fn values(printer: &Printer, values: &[SourceValue]) -> String {
    sequence(values.iter().map(|&each| value(printer, each)))
}

fn value(printer: &Printer, value: SourceValue) -> String {
    match value {
        SourceValue::Instruction(index) => format!("inst {index}"),
        SourceValue::Parameter(index) => format!("arg {index}"),
        SourceValue::Constant(value) => constant::spell(value),
        SourceValue::Global(name, offset) => {
            Entry::new(printer).sym("global", name).nonzero("offset", offset).end()
        }
        SourceValue::Undef => "undef".into(),
        SourceValue::Other => "other".into(),
    }
}
