//! The YAML of a machine function, as slices of the text.
//!
//! A YAML library will not do: LLVM prints `callSites` as a block sequence inside a flow mapping,
//! which is not YAML, and the writer needs the bytes that each value came from.

mod parser;

use crate::error::{Parsed, expected, fail};
use crate::text::{self, Cursor};
use std::borrow::Cow;
use std::str::FromStr;

pub struct Node<'a> {
    /// Its text, with any quotes or brackets.
    pub text: &'a str,
    value: Value<'a>,
}

enum Value<'a> {
    Scalar,
    Sequence(Vec<Node<'a>>),
    Mapping(Vec<(&'a str, Node<'a>)>),
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> Parsed<Self> {
        parser::parse(text)
    }

    /// The keys and values of a mapping.
    pub fn entries(&self) -> &[(&'a str, Self)] {
        match &self.value {
            Value::Mapping(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|entry| entry.0 == key).map(|entry| &entry.1)
    }

    pub fn require(&self, key: &str) -> Parsed<&Self> {
        self.get(key).map_or_else(|| fail(self.text, format!("the key `{key}` is missing")), Ok)
    }

    /// The elements of a sequence.
    pub fn elements(&self) -> Parsed<&[Self]> {
        match &self.value {
            Value::Sequence(elements) => Ok(elements),
            _ if self.text.is_empty() => Ok(&[]),
            _ => expected("a list", self.text),
        }
    }

    /// The elements under `key`, if it is there.
    pub fn list(&self, key: &str) -> Parsed<&[Self]> {
        self.get(key).map_or(Ok(&[]), Self::elements)
    }

    /// A scalar without its quotes.
    pub fn scalar(&self) -> &'a str {
        let inside = |quote| self.text.strip_prefix(quote)?.strip_suffix(quote);
        inside('\'').or_else(|| inside('"')).unwrap_or(self.text)
    }

    /// The scalar under `key`, or an empty one.
    pub fn field(&self, key: &str) -> &'a str {
        self.get(key).map_or(&self.text[..0], Self::scalar)
    }

    /// A scalar with its escapes resolved.
    pub fn string(&self) -> Cow<'a, str> {
        let scalar = self.scalar();
        match Cursor::new(self.text).peek() {
            b'\'' if scalar.contains("''") => scalar.replace("''", "'").into(),
            b'"' if scalar.contains('\\') => unescape(scalar).into(),
            _ => scalar.into(),
        }
    }

    pub fn number<T: FromStr>(&self) -> Parsed<T> {
        text::number(self.scalar())
    }

    /// The number under `key`, or 0.
    pub fn number_or_zero<T: FromStr + Default>(&self, key: &str) -> Parsed<T> {
        self.get(key).map_or(Ok(T::default()), Self::number)
    }

    /// The boolean under `key`, if it is there.
    pub fn flag(&self, key: &str) -> Parsed<Option<bool>> {
        match self.get(key).map(Self::scalar) {
            None => Ok(None),
            Some("true" | "True" | "TRUE" | "yes" | "on") => Ok(Some(true)),
            Some("false" | "False" | "FALSE" | "no" | "off") => Ok(Some(false)),
            Some(other) => expected("`true` or `false`", other),
        }
    }
}

/// Resolves the escapes of a double-quoted scalar.
fn unescape(scalar: &str) -> String {
    let mut string = String::new();
    let mut characters = scalar.chars();
    while let Some(character) = characters.next() {
        let escape = if character == '\\' { characters.next() } else { None };
        let mut hex = |digits| {
            let digits: String = characters.by_ref().take(digits).collect();
            u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32).unwrap_or('\u{fffd}')
        };
        string.push(match escape {
            Some('x') => hex(2),
            Some('u') => hex(4),
            Some('U') => hex(8),
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('b') => '\x08',
            Some('f') => '\x0c',
            other => other.unwrap_or(character),
        });
    }
    string
}
