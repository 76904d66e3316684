//! Debug records, and the calls of debug intrinsics that older IR has instead.

use super::Builder;
use crate::error::{Parsed, expected, fail};
use crate::text::Cursor;
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Expression, Loc, dw};

impl<'a> Builder<'a, '_, '_> {
    /// Reads what follows `#dbg_` or `@llvm.dbg.`. A record's location is its last argument; an
    /// intrinsic's is attached.
    pub(super) fn record(&mut self, text: &'a str) -> Parsed<SourceRecord> {
        let mut cursor = Cursor::new(text);
        let kind = cursor.word();
        let mut list = Cursor::new(cursor.group()?);
        let is_call = list.peek_word() == "metadata";
        let mut arguments = Vec::new();
        while let Some(argument) = list.element()? {
            arguments.push(argument.trim_start_matches("metadata").trim_ascii_start());
        }
        let location = match if is_call { None } else { arguments.pop() } {
            Some(last) => self.tables.location(last)?,
            None => self.attached_location(cursor)?,
        };
        let (operands, variable, expression) = match (kind, arguments.as_slice()) {
            ("label", [label]) => {
                let kind = RecordKind::Label(self.tables.label(label, location)?);
                return Ok(SourceRecord::new(kind, [], Expression::default(), location));
            }
            // Up to LLVM 5 an offset came second.
            ("value", &[operands, _, variable, expression])
            | (_, &[operands, variable, expression, ..]) => (operands, variable, expression),
            _ => return fail(kind, "this debug record lacks an argument"),
        };
        let var = self.tables.variable(variable, location)?;
        let mut expression = self.tables.expression(expression)?;
        let kind = match kind {
            "value" => RecordKind::Value(var),
            "assign" => RecordKind::Assign(var),
            "declare" | "declare_value" => RecordKind::Declare(var),
            "addr" => {
                let fragment = expression.fragment();
                expression.0.truncate(expression.0.len() - if fragment.is_some() { 3 } else { 0 });
                expression.0.push(dw::DEREF);
                expression = expression.with_fragment(fragment);
                RecordKind::Value(var)
            }
            _ => return expected("a kind of debug record", kind),
        };
        Ok(SourceRecord::new(kind, self.record_operands(operands)?, expression, location))
    }

    fn record_operands(&mut self, text: &'a str) -> Parsed<Vec<SourceValue>> {
        let mut cursor = Cursor::new(text);
        if cursor.eat("!DIArgList") {
            cursor = Cursor::new(cursor.group()?);
        } else if cursor.peek() == b'!' {
            // An empty tuple stands where an operand was deleted.
            return Ok(vec![SourceValue::Undef]);
        }
        Ok(if cursor.rest.is_empty() { Vec::new() } else { self.operand_list(&mut cursor)?.1 })
    }

    /// The `!dbg` in the rest of an instruction.
    pub(super) fn attached_location(&mut self, mut cursor: Cursor<'a>) -> Parsed<Loc> {
        loop {
            cursor.until(|byte| byte == b'!')?;
            if !cursor.eat("!") {
                return Ok(Loc::NONE);
            }
            if cursor.word() == "dbg" {
                return self.tables.location(cursor.metadata()?);
            }
        }
    }
}
