//! Reduces an IR function's body to the [`SourceFunction`] fact.

mod instruction;
mod record;
mod value;

use super::tables::Tables;
use super::types::{self, Layouts};
use super::{Definition, Ir};
use crate::error::{Parsed, fail};
use crate::text::{self, Cursor};
use mirpipe_plugin_api::facts::{SourceBlock, SourceFunction, SourceParameter, SourceValue};
use mirpipe_plugin_api::ir::Slot;
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// A line of the body, or several that make one instruction.
enum Statement<'a> {
    Label(Cow<'a, str>),
    /// A debug record or the call of a debug intrinsic, from its kind on: `value(…)`.
    Record(&'a str),
    /// The name of its result, and the text after that.
    Instruction(Option<Cow<'a, str>>, &'a str),
}

struct Builder<'a, 'm, 't> {
    tables: &'t mut Tables<'a, 'm>,
    layouts: Layouts<'a, 'm>,
    locals: FxHashMap<Cow<'a, str>, SourceValue>,
}

/// Reads `definition`, leaving each block's `selected` empty. `slot` finds the stack object of
/// the static `alloca` with a given position among them and a given name.
pub fn read<'a, 'm>(
    ir: &'m Ir<'a>,
    tables: &mut Tables<'a, 'm>,
    definition: &Definition<'a>,
    slot: impl Fn(u32, &str) -> Slot,
) -> Parsed<SourceFunction> {
    let mut builder = Builder { tables, layouts: Layouts::new(ir), locals: FxHashMap::default() };
    let mut unnamed = 0;
    let parameters = builder.parameters(definition.parameters, &mut unnamed)?;
    let statements = statements(definition.body, unnamed)?;
    let results = statements.iter().filter_map(|statement| match statement {
        Statement::Instruction(name, _) => Some(name),
        _ => None,
    });
    // A PHI names values that come later.
    for (name, index) in results.zip(0..) {
        builder.locals.extend(name.clone().map(|name| (name, SourceValue::Instruction(index))));
    }
    let mut blocks: Vec<SourceBlock> = Vec::new();
    let (mut records, mut allocas) = (Vec::new(), 0..);
    for statement in statements {
        match statement {
            Statement::Label(name) => {
                blocks
                    .push(SourceBlock { name: builder.tables.intern(name), ..Default::default() });
            }
            Statement::Record(text) => records.push(builder.record(text)?),
            Statement::Instruction(name, text) => {
                let mut instruction = builder.instruction(text)?;
                instruction.records = std::mem::take(&mut records);
                let is_static = matches!(instruction.operands[..], [SourceValue::Constant(_)]);
                if blocks.len() == 1 && is_static && text.starts_with("alloca") {
                    instruction.slot = slot(allocas.next().unwrap_or(0), &name.unwrap_or_default());
                }
                blocks.last_mut().expect("a label comes first").instructions.push(instruction);
            }
        }
    }
    Ok(SourceFunction { parameters, blocks })
}

impl<'a> Builder<'a, '_, '_> {
    fn parameters(&mut self, text: &'a str, unnamed: &mut u32) -> Parsed<Vec<SourceParameter>> {
        let mut parameters = Vec::new();
        let mut list = Cursor::new(text);
        while let Some(text) = list.element()?.filter(|&text| text != "...") {
            let mut cursor = Cursor::new(text);
            let bits = types::width(types::next_type(&mut cursor)?);
            let mut byval = false;
            while !cursor.rest.is_empty() && cursor.peek() != b'%' {
                byval |= types::token(&mut cursor)? == "byval";
            }
            let name = if cursor.eat("%") { cursor.name()? } else { unnamed.to_string().into() };
            count_unnamed(&name, unnamed);
            self.locals.insert(name, SourceValue::Parameter(parameters.len() as u32));
            parameters.push(SourceParameter { bits, byval, overwritten: (0, 0), is_spare: false });
        }
        Ok(parameters)
    }
}

/// IR numbers its unnamed parameters, blocks and results in one run.
fn count_unnamed(name: &str, unnamed: &mut u32) {
    if let Ok(number) = name.parse::<u32>() {
        *unnamed = number.saturating_add(1);
    }
}

/// Splits a body up to its closing brace. Every block gets a label.
fn statements(body: &str, mut unnamed: u32) -> Parsed<Vec<Statement<'_>>> {
    const TERMINATORS: [&str; 8] =
        ["br", "ret", "switch", "invoke", "callbr", "indirectbr", "resume", "unreachable"];
    let mut cursor = Cursor::new(body);
    let mut statements = Vec::new();
    let mut in_block = false;
    loop {
        skip_comments(&mut cursor);
        match cursor.peek() {
            b'}' => return Ok(statements),
            0 => return fail(&body[..0], "this function's body is never closed"),
            _ => {}
        }
        let mut label = cursor;
        if (label.peek() == b'"' || !label.peek_word().is_empty())
            && let name = label.name()?
            && label.eat(":")
        {
            count_unnamed(&name, &mut unnamed);
            statements.push(Statement::Label(name));
            (cursor, in_block) = (label, true);
            continue;
        }
        let mut line = Cursor::new(logical_line(&mut cursor)?);
        if line.eat("uselistorder") {
            continue;
        }
        if !in_block {
            statements.push(Statement::Label(unnamed.to_string().into()));
            unnamed = unnamed.saturating_add(1);
        }
        let mut name = None;
        if line.eat("%") {
            count_unnamed(name.insert(line.name()?), &mut unnamed);
            line.expect("=")?;
        }
        in_block = !TERMINATORS.contains(&line.peek_word());
        let intrinsic = || {
            let call = line.rest.trim_start_matches("tail ").strip_prefix("call ")?;
            call.split_once("void @llvm.dbg.")
                .filter(|parts| !parts.0.contains('"'))
                .map(|parts| parts.1)
        };
        statements.push(match line.rest.strip_prefix("#dbg_").or_else(intrinsic) {
            Some(record) => Statement::Record(record),
            None => Statement::Instruction(name, line.rest),
        });
    }
}

fn skip_comments(cursor: &mut Cursor) {
    while cursor.peek() == b';' {
        cursor.take(text::lines(cursor.rest).next().map_or(0, str::len));
    }
}

/// Takes a line with those that continue it, as after `invoke` and `landingpad`.
fn logical_line<'a>(cursor: &mut Cursor<'a>) -> Parsed<&'a str> {
    let start = *cursor;
    loop {
        cursor.until(|byte| matches!(byte, b'\n' | b';' | b'}'))?;
        let mut next = *cursor;
        let continues = matches!(next.word(), "to" | "cleanup" | "catch" | "filter");
        if !continues || next.peek() == b':' {
            return Ok(cursor.since(start));
        }
    }
}
