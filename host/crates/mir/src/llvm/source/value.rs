//! The operands of IR instructions.

use super::Builder;
use crate::error::{Parsed, excerpt, fail};
use crate::llvm::constant;
use crate::llvm::types::{self, next_type, token};
use crate::text::Cursor;
use mirpipe_plugin_api::facts::SourceValue;

/// The words that start a constant expression, which ends with a parenthesised group.
const EXPRESSIONS: [&str; 24] = [
    "getelementptr",
    "bitcast",
    "addrspacecast",
    "inttoptr",
    "ptrtoint",
    "ptrtoaddr",
    "trunc",
    "zext",
    "sext",
    "add",
    "sub",
    "mul",
    "and",
    "or",
    "xor",
    "shl",
    "lshr",
    "ashr",
    "icmp",
    "select",
    "splat",
    "blockaddress",
    "ptrauth",
    "asm",
];

/// The most indices of a `getelementptr` whose layout is worked out.
const MAX_INDICES: usize = 64;

/// The width, operands, offset and strides of a `getelementptr`.
type ElementPointer = (u32, Vec<SourceValue>, Option<i64>, Vec<i64>);

impl<'a> Builder<'a, '_, '_> {
    /// Takes a type and a value, and any attributes around the type.
    pub(super) fn typed_value(
        &mut self,
        cursor: &mut Cursor<'a>,
    ) -> Parsed<(&'a str, SourceValue)> {
        let of = next_type(cursor)?;
        Ok((of, self.value(of, cursor)?))
    }

    /// Takes any attributes, then a value of the type `of`.
    pub(super) fn value(&mut self, of: &'a str, cursor: &mut Cursor<'a>) -> Parsed<SourceValue> {
        if matches!(of, "metadata" | "label") {
            cursor.until(|byte| byte == b',')?;
            return Ok(SourceValue::Other);
        }
        loop {
            let start = *cursor;
            match cursor.peek() {
                b'%' => {
                    let (_, name) = (cursor.take(1), cursor.name()?);
                    let Some(&local) = self.locals.get(&name) else {
                        let at = cursor.since(start);
                        return fail(at, format!("the IR does not define `{}`", excerpt(at)));
                    };
                    return Ok(local);
                }
                b'@' => {
                    let (_, name) = (cursor.take(1), cursor.name()?);
                    return Ok(SourceValue::Global(self.tables.global(name), 0));
                }
                b'-' | b'0'..=b'9' => {
                    let literal =
                        cursor.until(|byte| byte == b',' || byte.is_ascii_whitespace())?;
                    return Ok(number(of, literal));
                }
                _ => {}
            }
            match token(cursor)? {
                "undef" | "poison" => return Ok(SourceValue::Undef),
                word @ ("true" | "false" | "null" | "zeroinitializer") => {
                    return Ok(number(of, word));
                }
                "none" => return Ok(SourceValue::Other),
                "c" | "dso_local_equivalent" | "no_cfi" => {
                    return token(cursor).map(|_| SourceValue::Other);
                }
                "align" if cursor.peek() != b'(' => _ = cursor.word(),
                word if word.starts_with(['[', '{', '<']) => return Ok(SourceValue::Other),
                word if EXPRESSIONS.contains(&word) => return self.expression(word, cursor),
                _ => {}
            }
        }
    }

    /// Takes the rest of a constant expression. Its depth is bounded by that of brackets.
    fn expression(&mut self, word: &str, cursor: &mut Cursor<'a>) -> Parsed<SourceValue> {
        loop {
            cursor.until(|byte| byte == b'(')?;
            if word == "asm" {
                return Ok(SourceValue::Other);
            }
            let mut inside = Cursor::new(cursor.group()?);
            return Ok(match word {
                // That was the group of `inrange(…)`.
                "getelementptr" if cursor.peek() == b'(' => continue,
                "getelementptr" => match self.element_pointer(&mut inside)? {
                    (_, operands, Some(more), strides) if strides.is_empty() => match operands[0] {
                        SourceValue::Global(name, offset) => {
                            SourceValue::Global(name, offset.wrapping_add(more))
                        }
                        _ => SourceValue::Other,
                    },
                    _ => SourceValue::Other,
                },
                "bitcast" => match self.typed_value(&mut inside)?.1 {
                    global @ SourceValue::Global(..) => global,
                    _ => SourceValue::Other,
                },
                _ => SourceValue::Other,
            });
        }
    }

    /// Takes the arguments of a `getelementptr`.
    pub(super) fn element_pointer(&mut self, cursor: &mut Cursor<'a>) -> Parsed<ElementPointer> {
        let of = next_type(cursor)?;
        cursor.expect(",")?;
        let (kinds, operands) = self.operand_list(cursor)?;
        if kinds.iter().any(|kind| types::width(kind) == 0) {
            return Ok((0, operands, None, Vec::new()));
        }
        let indices = operands[1..].iter().map(|index| match index {
            SourceValue::Constant(index) if index.bits <= 64 => {
                let spare = 64 - u32::from(index.bits);
                Some((index.words[0] << spare) as i64 >> spare)
            }
            _ => None,
        });
        let indices: Vec<Option<i64>> = indices.collect();
        // The offset with every variable index 0, except that the one at `unit` is 1.
        let mut offset_with = |unit: Option<usize>| {
            let value =
                |(at, index): (usize, &Option<i64>)| index.unwrap_or((Some(at) == unit).into());
            self.layouts.offset(of, &indices.iter().enumerate().map(value).collect::<Vec<_>>())
        };
        let offset = offset_with(None).filter(|_| indices.len() <= MAX_INDICES);
        let variable = if offset.is_some() && indices.contains(&None) { indices.len() } else { 0 };
        let stride = |at| Some(offset_with(Some(at))?.wrapping_sub(offset?));
        let strides: Option<Vec<_>> = (0..variable).map(stride).collect();
        Ok((64, operands, offset.filter(|_| strides.is_some()), strides.unwrap_or_default()))
    }

    /// Takes one typed value and those that follow it, up to an alignment, index or attachment.
    pub(super) fn operand_list(
        &mut self,
        cursor: &mut Cursor<'a>,
    ) -> Parsed<(Vec<&'a str>, Vec<SourceValue>)> {
        let (mut kinds, mut operands) = (Vec::new(), Vec::new());
        loop {
            let (kind, operand) = self.typed_value(cursor)?;
            kinds.push(kind);
            operands.push(operand);
            if !more_operands(cursor) {
                return Ok((kinds, operands));
            }
        }
    }
}

/// Takes a comma, if an operand other than a block follows it.
pub fn more_operands(cursor: &mut Cursor) -> bool {
    let mut next = *cursor;
    let more = next.eat(",")
        && !matches!(next.peek(), b'!' | b'0'..=b'9')
        && !matches!(next.peek_word(), "align" | "addrspace" | "label");
    if more {
        *cursor = next;
    }
    more
}

fn number(of: &str, literal: &str) -> SourceValue {
    let constant = types::scalar(of).and_then(|kind| constant::scalar(kind, literal));
    constant.map_or(SourceValue::Other, SourceValue::Constant)
}
