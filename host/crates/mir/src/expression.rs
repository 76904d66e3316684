//! `!DIExpression(…)`, read and printed.

use crate::error::{Parsed, expected, fail};
use crate::text::Cursor;
use mirpipe_plugin_api::ir::{Expression, dw};
use std::fmt::{self, Write};

/// The operators that come in runs of 32.
const NUMBERED: [(&str, u64); 3] = [("lit", dw::LIT0), ("reg", dw::LIT31 + 1), ("breg", dw::BREG0)];

/// The `DW_ATE_` encodings, from 1.
const ENCODINGS: [&str; 8] = [
    "address",
    "boolean",
    "complex_float",
    "float",
    "signed",
    "signed_char",
    "unsigned",
    "unsigned_char",
];

/// Reads the elements and the closing parenthesis that follow `!DIExpression(`.
pub fn parse(text: &str) -> Parsed<Expression> {
    let mut cursor = Cursor::new(text);
    let mut expression = Expression::default();
    while cursor.peek() != b')' {
        expression.0.push(element(&mut cursor)?);
        if cursor.peek() != b')' {
            cursor.expect(",")?;
        }
    }
    if expression.ops().any(|op| op.args.len() < dw::argument_count(op.code)) {
        return fail(&cursor.rest[..1], "the expression's last operator lacks an argument");
    }
    Ok(expression)
}

fn element(cursor: &mut Cursor) -> Parsed<u64> {
    if matches!(cursor.peek(), b'-' | b'0'..=b'9') {
        return Ok(cursor.integer()? as u64);
    }
    let word = cursor.identifier();
    let encoding = || {
        let name = word.strip_prefix("DW_ATE_")?;
        ENCODINGS.iter().position(|&known| known == name).map(|index| index as u64 + 1)
    };
    match word.strip_prefix("DW_OP_").and_then(operator).or_else(encoding) {
        Some(code) => Ok(code),
        None => expected("a DWARF operator or a number", word),
    }
}

fn operator(name: &str) -> Option<u64> {
    dw::code(name).or_else(|| {
        NUMBERED.iter().find_map(|(prefix, first)| {
            let number: u64 = name.strip_prefix(prefix)?.parse().ok()?;
            (number < 32).then(|| first + number)
        })
    })
}

/// Displays an expression as LLVM does.
pub struct Shown<'e>(pub &'e Expression);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("!DIExpression(")?;
        for (index, op) in self.0.ops().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            let run = NUMBERED.iter().find(|run| (run.1..run.1 + 32).contains(&op.code));
            match (dw::name(op.code), run) {
                (Some(name), _) => write!(f, "DW_OP_{name}")?,
                (_, Some((prefix, first))) => write!(f, "DW_OP_{prefix}{}", op.code - first)?,
                _ => write!(f, "{}", op.code)?,
            }
            for (position, &argument) in op.args.iter().enumerate() {
                match (op.code, position, argument) {
                    (dw::LLVM_CONVERT, 1, 1..=8) => {
                        write!(f, ", DW_ATE_{}", ENCODINGS[argument as usize - 1])?;
                    }
                    _ => write!(f, ", {argument}")?,
                }
            }
        }
        f.write_char(')')
    }
}
