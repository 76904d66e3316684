//! One metadata node, parsed on demand.

use super::Ir;
use crate::error::{Parsed, excerpt, fail};
use crate::text::{self, Cursor};
use std::str::FromStr;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    /// How it was named: `!7`, or its whole text if it was written in place.
    pub reference: &'a str,
    /// Its number, or `u32::MAX` if it was written in place.
    pub number: u32,
    /// Such as `DILocation`; empty for a tuple.
    pub kind: &'a str,
    /// The text after its opening bracket.
    pub contents: &'a str,
}

impl<'a> Ir<'a> {
    pub(super) fn node(&self, reference: &'a str) -> Parsed<Node<'a>> {
        let mut cursor = Cursor::new(reference);
        let mut number = u32::MAX;
        if let [b'!', b'0'..=b'9', ..] = reference.as_bytes() {
            number = text::number(&reference[1..])?;
            let Some(definition) = self.nodes.get(&number) else {
                return fail(reference, format!("the metadata `{reference}` is not defined"));
            };
            cursor = Cursor::new(definition);
        }
        cursor.eat("distinct");
        cursor.expect("!")?;
        let kind = cursor.identifier();
        cursor.expect(if kind.is_empty() { "{" } else { "(" })?;
        Ok(Node { reference, number, kind, contents: cursor.rest })
    }

    /// The node that `reference` names, which must be a `kind`.
    pub(super) fn node_of(&self, kind: &str, reference: &'a str) -> Parsed<Node<'a>> {
        let node = self.node(reference)?;
        if node.kind == kind { Ok(node) } else { node.is_not(&format!("a {kind}")) }
    }
}

impl<'a> Node<'a> {
    /// The values of the fields called `names`. One that is absent or `null` is empty.
    pub fn fields<const N: usize>(&self, names: [&str; N]) -> Parsed<[&'a str; N]> {
        let mut values = [&self.contents[..0]; N];
        let mut cursor = Cursor::new(self.contents);
        while cursor.peek() != b')' {
            let name = cursor.identifier();
            cursor.expect(":")?;
            let value = cursor.until(|byte| matches!(byte, b',' | b')' | b'\n'))?;
            if let Some(index) = names.iter().position(|&known| known == name && value != "null") {
                values[index] = value;
            }
            if cursor.peek() != b')' {
                cursor.expect(",")?;
            }
        }
        Ok(values)
    }

    /// Fails unless `value`, the field called `name`, is there.
    pub fn required(&self, name: &str, value: &'a str) -> Parsed<&'a str> {
        match value {
            "" => fail(self.kind, format!("this {} has no `{name}`", self.kind)),
            _ => Ok(value),
        }
    }

    pub fn is_not<T>(&self, wanted: &str) -> Parsed<T> {
        let found = if self.kind.is_empty() { "tuple" } else { excerpt(self.kind) };
        fail(self.reference, format!("expected {wanted}, but this is a {found}"))
    }
}

/// A numeric field, which is 0 if it is absent.
pub fn number_or_zero<T: FromStr + Default>(value: &str) -> Parsed<T> {
    if value.is_empty() { Ok(T::default()) } else { text::number(value) }
}
