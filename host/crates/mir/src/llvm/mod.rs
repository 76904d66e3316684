//! The LLVM IR that a MIR file embeds. Its lines are indexed once and parsed only when needed.

pub mod constant;
mod node;
pub mod source;
pub mod tables;
mod types;

use crate::error::{Parsed, fail};
use crate::text::{self, Cursor, end_of, start_of};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// Where each of a module's entities is.
#[derive(Default)]
pub struct Ir<'a> {
    pub triple: Option<&'a str>,
    pub has_layout: bool,
    /// Whether the file has an IR section at all.
    pub present: bool,
    /// The text from each numbered node on.
    nodes: FxHashMap<u32, &'a str>,
    /// The text from each named type's definition on.
    types: FxHashMap<Cow<'a, str>, &'a str>,
    globals: FxHashMap<Cow<'a, str>, Global<'a>>,
    /// The attributes of each group, by its name, such as `#0`.
    attributes: FxHashMap<&'a str, &'a str>,
}

/// A global variable, alias or function.
#[derive(Clone, Copy)]
pub struct Global<'a> {
    /// The text that starts with its linkage and other keywords.
    keywords: &'a str,
    /// A function definition's text from its parameters to its closing brace.
    definition: Option<&'a str>,
    declared: bool,
}

/// The parts of a function definition.
pub struct Definition<'a> {
    pub parameters: &'a str,
    /// The reference to its `DISubprogram`.
    pub subprogram: Option<&'a str>,
    /// The text after its opening brace.
    pub body: &'a str,
}

impl<'a> Ir<'a> {
    pub fn index(text: &'a str) -> Parsed<Self> {
        let mut ir = Self { present: true, ..Self::default() };
        for line in text::lines(text) {
            let line = line.trim_ascii_start();
            let mut cursor = Cursor { rest: &text[start_of(line, text)..] };
            match line.as_bytes() {
                [b'!', b'0'..=b'9', ..] => {
                    cursor.take(1);
                    let number = cursor.number()?;
                    if cursor.eat("=") && ir.nodes.insert(number, cursor.rest).is_some() {
                        return fail(line, format!("`!{number}` is defined twice"));
                    }
                }
                [b'%', ..] => {
                    cursor.take(1);
                    let name = cursor.name()?;
                    if cursor.eat("= type ") {
                        ir.types.insert(name, cursor.rest);
                    }
                }
                [b'@', ..] => {
                    cursor.take(1);
                    let name = cursor.name()?;
                    if cursor.eat("=") {
                        let keywords = &text[start_of(cursor.rest, text)..];
                        ir.globals
                            .insert(name, Global { keywords, definition: None, declared: false });
                    }
                }
                [b'd', b'e', ..] if matches!(cursor.peek_word(), "define" | "declare") => {
                    let declared = cursor.word() == "declare";
                    let keywords = cursor.until(|byte| matches!(byte, b'@' | b'\n'))?;
                    cursor.expect("@")?;
                    let name = cursor.name()?;
                    let definition = (!declared).then_some(cursor.rest);
                    ir.globals.insert(name, Global { keywords, definition, declared });
                }
                [b'a', b't', ..] => ir.attributes.extend(
                    line.strip_prefix("attributes ").and_then(|rest| rest.split_once(" = ")),
                ),
                [b't', b'a', ..] if cursor.eat("target") && cursor.eat("triple") => {
                    cursor.rest =
                        text[..end_of(line, text)].get(start_of(cursor.rest, text)..).unwrap_or("");
                    ir.triple = cursor.rest.split('"').nth(1).filter(|triple| !triple.is_empty());
                }
                [b't', b'a', ..] if line.starts_with("target datalayout") => ir.has_layout = true,
                _ => {}
            }
        }
        Ok(ir)
    }

    /// Whether llc would generate code for any of its functions.
    pub fn emits_functions(&self) -> bool {
        self.globals.values().any(|global| global.definition.is_some() && global.linkage().0)
    }

    /// Whether a function's attributes or calling convention deny it the red zone.
    pub fn lacks_red_zone(&self, function: Global<'a>) -> bool {
        let header = function.definition.and_then(|text| text.lines().next()).unwrap_or_default();
        let own = function.keywords.split_whitespace().chain(header.split_whitespace());
        own.flat_map(|word| self.attributes.get(word).unwrap_or(&word).split_whitespace())
            .any(|word| matches!(word, "noredzone" | "win64cc"))
    }

    pub fn global(&self, name: &str) -> Option<Global<'a>> {
        self.globals.get(name).copied()
    }
}

impl<'a> Global<'a> {
    /// Whether this module emits it, and whether its address is settled at link time.
    pub fn linkage(&self) -> (bool, bool) {
        let (mut defined, mut local, mut movable) = (!self.declared, false, false);
        let mut cursor = Cursor::new(self.keywords);
        if cursor.eat("!dbg") {
            cursor.metadata().ok();
        }
        loop {
            match cursor.word() {
                "" | "global" | "constant" | "alias" => return (defined, local && !movable),
                "external" => defined = self.definition.is_some(),
                "available_externally" => defined = false,
                "extern_weak" => (defined, movable) = (false, true),
                "dso_local" | "private" | "internal" | "hidden" | "protected" => local = true,
                "thread_local" | "ifunc" => movable = true,
                _ => {}
            }
        }
    }

    pub fn definition(&self) -> Parsed<Option<Definition<'a>>> {
        let Some(text) = self.definition else { return Ok(None) };
        let mut cursor = Cursor::new(text);
        let parameters = cursor.group()?;
        let mut subprogram = None;
        loop {
            cursor.until(|byte| matches!(byte, b'!' | b'{'))?;
            if cursor.peek() != b'!' {
                cursor.expect("{")?;
                return Ok(Some(Definition { parameters, subprogram, body: cursor.rest }));
            }
            cursor.take(1);
            let (kind, node) = (cursor.word(), cursor.metadata()?);
            subprogram = if kind == "dbg" { Some(node) } else { subprogram };
        }
    }
}
