//! Writes an edited function as replacements in the text that it was read from.
//!
//! Edits only append to a function's tables, so comparing it with a fresh reading finds them all.

use crate::document::Document;
use crate::error::{Parsed, fail};
use crate::print::{self, Printer, Style};
use crate::read::{HIDDEN, InstText, LAYOUT_ORDER, SourceMap};
use crate::text::{end_of, start_of};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::LayoutOrder;
use mirpipe_plugin_api::ir::{Block, Flags, Function, Inst};
use std::ops::Range;

/// Some bytes of the text, and what replaces them.
pub type Edit = (Range<usize>, String);

/// The edits that turn the text of `original` into that of `edited`.
pub fn edits(
    text: &str,
    document: &Document,
    places: &SourceMap,
    original: &Function,
    edited: &Function,
    target: &dyn Target,
) -> Parsed<Vec<Edit>> {
    let sizes = |function: &Function| {
        let tables = &function.metadata;
        let metadata = (tables.locations.len(), tables.variables.len(), tables.labels.len());
        (function.blocks.len(), function.calls.len(), metadata)
    };
    if sizes(original) != sizes(edited) || original.instructions.len() > edited.instructions.len() {
        return fail(document.keys.field("name"), "the function to write was not read from here");
    }
    let newline = if document.section.text.contains("\r\n") { "\r\n" } else { "\n" };
    let printer = Printer::new(edited, target, Style::Source(places));
    let mut writer =
        Writer { text, document, places, original, edited, printer, newline, edits: Vec::new() };
    writer.instr_ref_flag();
    writer.substitutions();
    writer.call_sites();
    writer.layout_order();
    for block in edited.block_ids() {
        writer.block(block);
    }
    Ok(writer.edits)
}

/// `text` after `edits`. Insertions at one place keep their order.
pub fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut output = String::with_capacity(text.len());
    let mut copied = 0;
    for (range, replacement) in edits {
        output += &text[copied..range.start.max(copied)];
        output += &replacement;
        copied = range.end.max(copied);
    }
    output + &text[copied..]
}

struct Writer<'w> {
    text: &'w str,
    document: &'w Document<'w>,
    places: &'w SourceMap<'w>,
    original: &'w Function,
    edited: &'w Function,
    printer: Printer<'w>,
    newline: &'static str,
    edits: Vec<Edit>,
}

impl<'w> Writer<'w> {
    fn replace(&mut self, part: &str, replacement: String) {
        self.edits.push((start_of(part, self.text)..end_of(part, self.text), replacement));
    }

    fn insert_before(&mut self, part: &str, insertion: String) {
        self.replace(&part[..0], insertion);
    }

    fn insert_after(&mut self, part: &str, insertion: String) {
        self.replace(&part[part.len()..], insertion);
    }

    /// The text between the start of the line and `part`.
    fn margin(&self, part: &str) -> &'w str {
        let before = &self.text[..start_of(part, self.text)];
        &before[before.rfind('\n').map_or(0, |newline| newline + 1)..]
    }

    /// The indentation of the keys, and the place for a new one: the line of `body`.
    fn body_key(&self) -> (&'w str, &'w str) {
        let entries = self.document.keys.entries();
        let key = entries.iter().map(|entry| entry.0).find(|&key| key == "body");
        let margin = self.margin(key.unwrap_or(self.document.body));
        (indentation(margin), margin)
    }

    fn instr_ref_flag(&mut self) {
        let (value, newline) = (self.edited.uses_instr_refs, self.newline);
        if value == self.original.uses_instr_refs {
            return;
        }
        let (indent, body_line) = self.body_key();
        match self.document.keys.get("debugInstrRef") {
            Some(old) => self.replace(old.text, value.to_string()),
            None => {
                self.insert_before(body_line, format!("{indent}debugInstrRef: {value}{newline}"))
            }
        }
    }

    fn substitutions(&mut self) {
        let (keys, newline) = (&self.document.keys, self.newline);
        let (indent, body_line) = self.body_key();
        let added = self.edited.substitutions.iter().skip(self.original.substitutions.len());
        let added: Vec<_> = added.map(print::substitution).collect();
        if added.is_empty() {
            return;
        }
        let lines = |dash: &str| {
            added.iter().map(|entry| format!("{newline}{dash}- {entry}")).collect::<String>()
        };
        let fresh = lines(&format!("{indent}  "));
        let Some(list) = keys.get("debugValueSubstitutions") else {
            let key = format!("{indent}debugValueSubstitutions:{fresh}{newline}");
            return self.insert_before(body_line, key);
        };
        match list.elements().ok().and_then(<[_]>::last) {
            None => {
                let key = self.text[..start_of(list.text, self.text)].trim_end_matches([' ', '\t']);
                self.edits.push((key.len()..end_of(list.text, self.text), fresh));
            }
            Some(last) if list.text.starts_with('[') => {
                self.insert_after(last.text, format!(", {}", added.join(", ")));
            }
            Some(last) => {
                // A comment after the last element stays on its line.
                let after = &self.text[end_of(last.text, self.text)..];
                let line_end = &after[after.find(['\r', '\n']).unwrap_or(after.len())..];
                self.insert_before(line_end, lines(indentation(self.margin(list.text))));
            }
        }
    }

    /// A block's instructions, each with whether it goes in a comment.
    fn with_hidden<'f>(
        &self,
        function: &'f Function,
        block: Block,
    ) -> impl Iterator<Item = (Inst, bool)> + use<'f, 'w> {
        let places = self.places;
        let mut ended = false;
        function.block_insts(block).map(move |(inst, instruction)| {
            ended |= instruction.is(Flags::TERMINATOR);
            (inst, places.instructions.get(inst.index()).map_or(ended, InstText::is_hidden))
        })
    }

    /// A call site's offset counts debug instructions too.
    fn call_sites(&mut self) {
        let offsets = |function: &Function| {
            let mut offsets = vec![0; function.instructions.len()];
            for block in function.block_ids() {
                let counted = self.with_hidden(function, block).filter(|&(_, hidden)| !hidden);
                counted.zip(0..).for_each(|((inst, _), offset)| offsets[inst.index()] = offset);
            }
            offsets
        };
        let (old, new) = (offsets(self.original), offsets(self.edited));
        for (call, place) in self.original.calls.iter().zip(&self.places.call_offsets) {
            let index = call.inst.index();
            if old[index] != new[index] {
                self.replace(place, new[index].to_string());
            }
        }
    }

    fn layout_order(&mut self) {
        let has = |function: &Function| function.fact::<LayoutOrder>().is_some();
        let mut lines = crate::text::lines(self.document.body);
        if has(self.edited)
            && !has(self.original)
            && let Some(first) = lines.find(|line| line.trim_ascii().starts_with("bb."))
        {
            self.insert_before(
                first,
                format!("{}{LAYOUT_ORDER}{}", indentation(first), self.newline),
            );
        }
    }

    fn block(&mut self, block: Block) {
        let known = self.original.instructions.len();
        let last_line = self.places.block_ends[block.index()];
        let indent = self.block_indentation(block);
        let mut old = self.original[block].insts.iter().copied();
        let mut pending = String::new();
        for (inst, hidden) in self.with_hidden(self.edited, block) {
            let instruction = &self.edited[inst];
            if inst.index() >= known {
                let prefix = if hidden { HIDDEN } else { "" };
                let line = self.printer.instruction(instruction, false);
                pending += &format!(
                    "{indent}{prefix}{line}{}{}",
                    Printer::marker(instruction),
                    self.newline
                );
                continue;
            }
            old.by_ref().take_while(|&next| next != inst).for_each(|removed| self.remove(removed));
            let place = self.places.instructions[inst.index()];
            if !pending.is_empty() {
                self.insert_before(place.line, std::mem::take(&mut pending));
            }
            if instruction.number != self.original[inst].number {
                self.add_number(place, instruction.number);
            }
        }
        old.for_each(|removed| self.remove(removed));
        if !pending.is_empty() {
            let ending = if last_line.ends_with('\n') { "" } else { self.newline };
            self.insert_after(last_line, ending.to_owned() + &pending);
        }
    }

    /// That of the block's instructions, or what they would have.
    fn block_indentation(&self, block: Block) -> String {
        let last_line = self.places.block_ends[block.index()];
        match self.original[block].insts.first() {
            Some(first) => indentation(self.places.instructions[first.index()].line).to_owned(),
            None if last_line.trim_ascii().starts_with("bb.") => {
                format!("{}  ", indentation(last_line))
            }
            None => indentation(last_line).to_owned(),
        }
    }

    fn add_number(&mut self, place: InstText, number: u32) {
        let before = if place.has_operands { "," } else { "" };
        let more = place.text[place.head.len()..].trim_ascii_start().starts_with("debug-");
        let after = if more { "," } else { "" };
        self.insert_after(place.head, format!("{before} debug-instr-number {number}{after}"));
    }

    fn remove(&mut self, inst: Inst) {
        let place = self.places.instructions[inst.index()];
        let after = place.line[end_of(place.text, place.line)..].trim_ascii_start();
        match after.as_bytes().first() {
            // The bundle outlives the debug instruction that opened or closed it.
            Some(b'{') => self.replace(place.text, "BUNDLE".into()),
            Some(b'}') => self.replace(place.text, String::new()),
            _ => self.replace(place.line, String::new()),
        }
    }
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}
