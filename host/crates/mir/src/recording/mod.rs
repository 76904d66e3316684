//! Writes recordings: a function with every table listed, so that reading it keeps each id.
//! `read/recording.rs` is the other half, and `docs/mir.md` describes the format.

pub mod facts;

use crate::expression::Shown;
use crate::print::{self, Printer, Style, list};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::ir::{Function, Inst, Loc, Metadata, Reg, ScopeKind, SlotKind, Sym};
use std::fmt::{Display, Write};

/// The version of the format. The reader takes every earlier one, and gives the keys that they
/// lack a default. That is why the facts which recordings keep are spelled out.
pub const VERSION: u32 = 2;

/// The `type` of each kind of stack object.
pub const SLOT_KINDS: [(SlotKind, &str); 4] = [
    (SlotKind::Object, "object"),
    (SlotKind::Spill, "spill"),
    (SlotKind::Argument, "argument"),
    (SlotKind::Unplaced, "unplaced"),
];

/// A function with its tables and facts, as text that [`Module`](crate::Module) reads back with
/// every id unchanged. Several recordings may be joined into one file.
pub fn record(function: &Function, target: &dyn Target, triple: &str) -> String {
    format!("---{}...\n", section(function, target, triple))
}

/// What stands between the markers.
pub fn section(function: &Function, target: &dyn Target, triple: &str) -> String {
    let printer = Printer::new(function, target, Style::Recording);
    let mut text = format!("\nrecording: {VERSION}\nname: {}\n", string(&function.name));
    _ = writeln!(text, "triple: {}\nstage: {}", string(triple), function.stage);
    if let Some(scope) = function.scope.get() {
        _ = writeln!(text, "scope: {}", scope.0);
    }
    _ = writeln!(text, "debugInstrRef: {}", function.uses_instr_refs);
    _ = writeln!(text, "lastNumber: {}", function.last_number);
    _ = writeln!(text, "stackSize: {}", function.frame.stack_size);
    text += if function.frame.no_red_zone { "noRedZone: true\n" } else { "" };
    tables(&mut text, &printer);
    frame(&mut text, &printer);
    registers_and_calls(&mut text, &printer);
    list(
        &mut text,
        "debugValueSubstitutions",
        function.substitutions.iter().map(print::substitution),
    );
    facts::write(&mut text, &printer);
    instructions(&mut text, &printer);
    text
}

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().map(|byte| format!("{byte:02x}"));
    format!("'{}'", digits.collect::<String>())
}

fn sequence(elements: impl IntoIterator<Item = impl Display>) -> String {
    let elements: Vec<_> = elements.into_iter().map(|element| element.to_string()).collect();
    format!("[{}]", elements.join(", "))
}

/// Builds a `{ key: value, … }` that leaves out what is absent, zero or false.
struct Entry<'p> {
    printer: &'p Printer<'p>,
    fields: Vec<String>,
}

impl<'p> Entry<'p> {
    fn new(printer: &'p Printer<'p>) -> Self {
        Self { printer, fields: Vec::new() }
    }

    fn field(self, key: &str, value: impl Display) -> Self {
        self.optional(key, Some(value))
    }

    fn optional(mut self, key: &str, value: Option<impl Display>) -> Self {
        self.fields.extend(value.map(|value| format!("{key}: {value}")));
        self
    }

    fn nonzero<T: Display + Default + PartialEq>(self, key: &str, value: T) -> Self {
        self.optional(key, (value != T::default()).then_some(value))
    }

    fn id(self, key: &str, id: u32) -> Self {
        self.optional(key, (id != u32::MAX).then_some(id))
    }

    /// Metadata, by its `id` in a recording and by its `name` for people.
    fn node(self, key: &str, id: u32, name: impl FnOnce() -> String) -> Self {
        if id != u32::MAX && self.printer.is_for_people() {
            self.field(key, name())
        } else {
            self.id(key, id)
        }
    }

    fn location(self, location: Loc) -> Self {
        let printer = self.printer;
        self.node("location", location.0, || printer.location(location))
    }

    fn sym(self, key: &str, sym: Sym) -> Self {
        let text = sym.get().map(|sym| string(&self.printer.function.metadata[sym]));
        self.optional(key, text)
    }

    fn reg(self, key: &str, reg: Reg) -> Self {
        let text = reg.get().map(|reg| format!("'{}'", self.printer.register(reg)));
        self.optional(key, text)
    }

    fn end(self) -> String {
        format!("{{ {} }}", self.fields.join(", "))
    }
}

/// Appends a table whose entries start with their id.
fn table<'p, T>(
    text: &mut String,
    printer: &'p Printer<'p>,
    key: &str,
    entries: &[T],
    fill: impl Fn(Entry<'p>, &T) -> Entry<'p>,
) {
    let entries = entries.iter().enumerate();
    list(
        text,
        key,
        entries.map(|(id, each)| fill(Entry::new(printer).field("id", id), each).end()),
    );
}

fn tables(text: &mut String, printer: &Printer) {
    let Metadata { strings, scopes, locations, variables, labels, symbols } =
        &printer.function.metadata;
    list(text, "strings", strings.iter().map(|each| string(each)));
    table(text, printer, "scopes", scopes, |entry, scope| {
        let entry = entry
            .field("kind", if scope.kind == ScopeKind::Block { "block" } else { "subprogram" });
        let entry = entry.sym("name", scope.name).id("parent", scope.parent.0);
        entry
            .id("inlinedAt", scope.inlined_at.0)
            .field("line", scope.line)
            .field("node", scope.node)
    });
    // A location gives its file by string id, as a path on every line would swamp the rest.
    table(text, printer, "locations", locations, |entry, at| {
        let entry = entry.field("line", at.line).field("column", at.column);
        entry.field("scope", at.scope.0).id("file", at.file.0)
    });
    table(text, printer, "variables", variables, |entry, var| {
        let entry =
            entry.sym("name", var.name).field("scope", var.scope.0).id("location", var.location.0);
        let entry =
            entry.field("line", var.line).nonzero("arg", var.argument).field("node", var.node);
        entry.nonzero("bits", var.bits).nonzero("signed", var.signed)
    });
    table(text, printer, "labels", labels, |entry, label| {
        let entry = entry.sym("name", label.name).field("scope", label.scope.0);
        entry.field("line", label.line).field("node", label.node)
    });
    table(text, printer, "symbols", symbols, |entry, symbol| {
        let entry = entry.sym("name", symbol.name).nonzero("defined", symbol.defined);
        entry.nonzero("fixedAddress", symbol.fixed_address)
    });
}

fn frame(text: &mut String, printer: &Printer) {
    let frame = &printer.function.frame;
    let objects = frame.objects.iter().map(|object| {
        let kind = SLOT_KINDS.iter().find(|kind| kind.0 == object.kind).map(|kind| kind.1);
        let entry = Entry::new(printer).field("id", object.id).nonzero("fixed", object.fixed);
        let entry =
            entry.optional("type", kind).field("offset", object.offset).field("size", object.size);
        let entry = entry.reg("callee-saved-register", object.saves).reg("base", object.base);
        entry.nonzero("base-offset", object.base_offset).end()
    });
    list(text, "stack", objects);
    let variables = frame.variables.iter().map(|each| {
        let entry = Entry::new(printer).field("slot", format!("'{}'", printer.slot(each.slot)));
        let entry = entry.field("variable", each.var.0).id("location", each.location.0);
        entry.field("expression", format!("'{}'", Shown(&each.expression))).end()
    });
    list(text, "stackVariables", variables);
    table(text, printer, "constants", &printer.function.pool, |entry, each| {
        entry.field("bytes", hex(&each.bytes))
    });
}

fn registers_and_calls(text: &mut String, printer: &Printer) {
    let function = printer.function;
    table(text, printer, "registers", &function.classes, |entry, &class| entry.sym("class", class));
    let live_ins = function.live_ins.iter().map(|&reg| Entry::new(printer).reg("reg", reg).end());
    list(text, "liveins", live_ins);
    table(text, printer, "masks", &function.masks, |entry, mask| {
        let as_the_targets = printer.target.registers().masks.contains(mask);
        let preserved =
            (!as_the_targets).then(|| format!("'{}'", printer.registers(&mask.preserved)));
        entry.field("name", string(&mask.name)).optional("preserved", preserved)
    });
    let calls = function.calls.iter().map(|call| {
        let arguments = call
            .arguments
            .iter()
            .map(|each| Entry::new(printer).field("arg", each.position).reg("reg", each.reg).end());
        Entry::new(printer)
            .field("inst", call.inst.0)
            .field("fwdArgRegs", sequence(arguments))
            .end()
    });
    list(text, "callSites", calls);
}

/// The body. Once a pass has edited the function, its ids no longer follow the layout.
fn instructions(text: &mut String, printer: &Printer) {
    let function = printer.function;
    let mut order: Vec<_> = function.insts().map(|(inst, _)| inst.index()).collect();
    let mut placed = vec![false; function.instructions.len()];
    order.iter().for_each(|&index| placed[index] = true);
    let removed: Vec<_> = (0..placed.len()).filter(|&index| !placed[index]).collect();
    order.extend(&removed);
    if !order.is_sorted() {
        _ = writeln!(text, "ids: {}", sequence(order));
    }
    *text += if removed.is_empty() { "" } else { "removed: |\n" };
    for inst in removed.into_iter().map(Inst::new) {
        _ = writeln!(
            text,
            "  {}{}",
            printer.instruction(&function[inst], false),
            printer.comment(inst)
        );
    }
    *text += "body: |\n";
    printer.body(text);
}
