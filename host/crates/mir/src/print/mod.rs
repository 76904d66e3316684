//! Prints functions from the IR alone.

mod instruction;

use crate::expression::Shown;
use crate::read::{LAYOUT_ORDER, SourceMap};
use crate::recording;
use crate::text::{quote, spell_name};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::LayoutOrder;
use mirpipe_plugin_api::ir::{
    Block, Flags, Function, Inst, Label, Loc, Reg, Slot, SubReg, Substitution, Sym, Var,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;
use std::fmt::Write;

/// A function as MIR for people to read: variables go by name, and locations by file and line.
pub fn print(function: &Function, target: &dyn Target) -> String {
    let printer = Printer::new(function, target, Style::People);
    let mut text = format!("---\nname: {}\nstage: {}\n", function.name, function.stage);
    if function.stage.is_ir() {
        if let Ok(Some(source)) = function.facts.decode() {
            text += "ir:\n";
            recording::facts::source(&mut text, &printer, &source);
        }
        return text + "...\n";
    }
    _ = writeln!(text, "debugInstrRef: {}", function.uses_instr_refs);
    let variables = function.frame.variables.iter().map(|entry| {
        let (var, slot) = (printer.variable(entry.var), printer.slot(entry.slot));
        format!("{var} at {slot}, {}", Shown(&entry.expression))
    });
    list(&mut text, "stackVariables", variables);
    list(&mut text, "debugValueSubstitutions", function.substitutions.iter().map(substitution));
    text += "body: |\n";
    if function.fact::<LayoutOrder>().is_some() {
        _ = writeln!(text, "  {LAYOUT_ORDER}");
    }
    printer.body(&mut text);
    text + "...\n"
}

/// One instruction, as [`print`] shows it.
pub fn print_instruction(function: &Function, inst: Inst, target: &dyn Target) -> String {
    let printer = Printer::new(function, target, Style::People);
    printer.instruction(&function[inst], false) + &Printer::marker(&function[inst])
}

/// Appends `key` and its elements, one a line, unless there are none.
pub fn list(text: &mut String, key: &str, elements: impl IntoIterator<Item = String>) {
    for (index, element) in elements.into_iter().enumerate() {
        if index == 0 {
            _ = writeln!(text, "{key}:");
        }
        _ = writeln!(text, "  - {element}");
    }
}

/// An element of `debugValueSubstitutions`.
pub fn substitution(entry: &Substitution) -> String {
    let Substitution { source: from, destination: to, sub, .. } = entry;
    format!(
        "{{ srcinst: {}, srcop: {}, dstinst: {}, dstop: {}, subreg: {} }}",
        from.number,
        from.operand,
        to.number,
        to.operand,
        sub.to_llvm()
    )
}

/// How metadata is named.
#[derive(Clone, Copy)]
pub enum Style<'p> {
    /// By names and source lines.
    People,
    /// By ids.
    Recording,
    /// As in the text that the function was read from.
    Source(&'p SourceMap<'p>),
}

pub struct Printer<'p> {
    pub function: &'p Function,
    pub target: &'p dyn Target,
    style: Style<'p>,
    globals: OnceCell<FxHashSet<Sym>>,
    register_names: FxHashMap<Reg, &'p str>,
}

impl<'p> Printer<'p> {
    pub fn new(function: &'p Function, target: &'p dyn Target, style: Style<'p>) -> Self {
        let mut register_names = FxHashMap::default();
        if let Style::Source(places) = style {
            register_names.extend(places.named_registers.iter().map(|(&name, &reg)| (reg, name)));
        }
        Self { function, target, style, globals: OnceCell::new(), register_names }
    }

    fn globals(&self) -> &FxHashSet<Sym> {
        self.globals.get_or_init(|| self.function.metadata.symbols.iter().map(|s| s.name).collect())
    }

    pub fn body(&self, text: &mut String) {
        for block in self.function.block_ids() {
            *text += if block.index() == 0 { "" } else { "\n" };
            self.block_header(text, block);
            let insts = self.function[block].insts.as_slice();
            let is_member = |at: usize| {
                at > 0 && insts.get(at).is_some_and(|&inst| self.function[inst].is(Flags::BUNDLED))
            };
            for (at, &inst) in insts.iter().enumerate() {
                let (inside, continues) = (is_member(at), is_member(at + 1));
                let indent = if inside { "      " } else { "    " };
                let line = self.instruction(&self.function[inst], inside);
                let open = if continues && !inside { " {" } else { "" };
                _ = writeln!(text, "{indent}{line}{open}{}", self.comment(inst));
                *text += if inside && !continues { "    }\n" } else { "" };
            }
        }
    }

    /// A recording names variables by id, so a comment gives the name.
    pub fn comment(&self, inst: Inst) -> String {
        let marker = Self::marker(&self.function[inst]);
        let var = self.function[inst].debug_value().and_then(|value| value.var.get());
        match (self.style, var) {
            (Style::Recording, Some(var)) => {
                let metadata = &self.function.metadata;
                format!("{marker} ; {}", spell_name(&metadata[metadata[var].name]))
            }
            _ => marker,
        }
    }

    fn block_header(&self, text: &mut String, block: Block) {
        let entry = &self.function[block];
        let name = entry.name.get().map(|name| spell_name(&self.function.metadata[name]));
        let name = name.map(|name| format!("%ir-block.{name}"));
        let attributes: Vec<_> =
            name.into_iter().chain(entry.abnormal_entry.then(|| "landing-pad".into())).collect();
        _ = match attributes.is_empty() {
            true => writeln!(text, "  bb.{}:", entry.number),
            false => writeln!(text, "  bb.{} ({}):", entry.number, attributes.join(", ")),
        };
        let successors: Vec<_> = entry.successors.iter().map(|&next| self.block(next)).collect();
        if !successors.is_empty() || matches!(self.style, Style::Recording) {
            _ = writeln!(
                text,
                "{}",
                format!("    successors: {}", successors.join(", ")).trim_end()
            );
        }
        if !entry.live_ins.is_empty() {
            _ = writeln!(text, "    liveins: {}", self.registers(&entry.live_ins));
        }
    }

    pub fn block(&self, block: Block) -> String {
        format!("%bb.{}", self.function[block].number)
    }

    pub fn slot(&self, slot: Slot) -> String {
        match self.function.frame.objects.get(slot.index()) {
            Some(object) if object.fixed => format!("%fixed-stack.{}", object.id),
            Some(object) => format!("%stack.{}", object.id),
            None => "$noreg".into(),
        }
    }

    pub fn register(&self, reg: Reg) -> String {
        let physical = self.target.registers().registers.get(reg.index());
        match (physical, self.register_names.get(&reg), reg.virtual_number()) {
            (Some(register), ..) => format!("${}", register.name),
            (_, Some(name), _) => format!("%{name}"),
            (.., Some(number)) => format!("%{number}"),
            _ => "$noreg".into(),
        }
    }

    pub fn registers(&self, regs: &[Reg]) -> String {
        regs.iter().map(|&reg| self.register(reg)).collect::<Vec<_>>().join(", ")
    }

    pub fn part(&self, reg: Reg, sub: SubReg) -> String {
        match self.target.registers().sub_index(sub) {
            Some(index) => format!("{}.{}", self.register(reg), index.name),
            None => self.register(reg),
        }
    }

    /// Whether it names metadata for people, and not by id.
    pub fn is_for_people(&self) -> bool {
        matches!(self.style, Style::People)
    }

    pub fn variable(&self, var: Var) -> String {
        let metadata = &self.function.metadata;
        match self.style {
            Style::People => format!("!{}", quote(&metadata[metadata[var].name])),
            Style::Recording => format!("!{}", var.0),
            Style::Source(places) => places.spellings.variables[var.index()].into(),
        }
    }

    pub fn label(&self, label: Label) -> String {
        let metadata = &self.function.metadata;
        match self.style {
            Style::People => format!("!{}", quote(&metadata[metadata[label].name])),
            Style::Recording => format!("!{}", label.0),
            Style::Source(places) => places.spellings.labels[label.index()].into(),
        }
    }

    pub fn location(&self, location: Loc) -> String {
        let metadata = &self.function.metadata;
        let place = |location: Loc| {
            let at = metadata[location];
            let file = metadata[at.file].rsplit('/').next().unwrap_or_default();
            format!("{file}:{}:{}", at.line, at.column)
        };
        match (self.style, metadata[metadata[location].scope].inlined_at.get()) {
            (Style::People, None) => place(location),
            (Style::People, Some(call)) => format!("{} @[ {} ]", place(location), place(call)),
            (Style::Recording, _) => format!("!{}", location.0),
            (Style::Source(places), _) => places.spellings.locations[location.index()].to_string(),
        }
    }
}
