//! The YAML of a machine function, as slices of the text.
//!
//! A YAML library will not do: LLVM prints `callSites` as a block sequence inside a flow mapping,
//! which is not YAML, and the writer needs the bytes that each value came from.

use crate::error::{Parsed, expected, fail};
use crate::limits::MAX_NESTING;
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
        let mut parser = Parser { text, at: 0, line_start: 0, end: 0 };
        let node = parser.block(0, 0)?;
        match parser.skip() {
            None => Ok(node),
            Some(_) => fail(parser.rest(), "this line's indentation fits no key above it"),
        }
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

struct Parser<'a> {
    text: &'a str,
    at: usize,
    line_start: usize,
    /// The end of the last token.
    end: usize,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    fn line(&self) -> &'a str {
        text::lines(self.rest()).next().unwrap_or(self.rest())
    }

    /// Moves to the next token and returns its column.
    fn skip(&mut self) -> Option<usize> {
        loop {
            match self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'\n' => (self.at, self.line_start) = (self.at + 1, self.at + 1),
                b'#' => self.at += self.line().trim_end_matches('\n').len(),
                _ => return Some(self.at - self.line_start),
            }
        }
    }

    fn take(&mut self, length: usize) -> Node<'a> {
        let text = &self.rest()[..length];
        self.at += length;
        self.end = self.at;
        Node { text, value: Value::Scalar }
    }

    fn since(&self, start: usize, value: Value<'a>) -> Node<'a> {
        Node { text: &self.text[start..self.end.max(start)], value }
    }

    fn at_dash(&self) -> bool {
        self.byte(0) == b'-' && self.byte(1).is_ascii_whitespace()
    }

    /// The key that comes next, and its length up to and with the colon.
    fn peek_key(&self) -> Option<(&'a str, usize)> {
        let mut cursor = Cursor { rest: self.rest() };
        let quote = if self.byte(0) == b'"' { "\"" } else { "'" };
        let quoted = cursor.eat(quote);
        let key = cursor.word();
        let closed = !quoted || cursor.eat(quote);
        let length = self.rest().len() - cursor.rest.len() + 1;
        (closed && !key.is_empty() && cursor.peek() == b':').then_some((key, length))
    }

    fn check_depth(&self, depth: usize) -> Parsed<()> {
        if depth > MAX_NESTING {
            return fail(self.rest(), format!("the YAML nests more than {MAX_NESTING} deep"));
        }
        Ok(())
    }

    /// A node that starts at column `least` or beyond; otherwise an empty scalar.
    fn block(&mut self, least: usize, depth: usize) -> Parsed<Node<'a>> {
        self.check_depth(depth)?;
        let Some(column) = self.skip().filter(|&column| column >= least) else {
            return Ok(self.since(self.end, Value::Scalar));
        };
        let start = self.at;
        if self.at_dash() {
            let mut elements = Vec::new();
            while self.skip() == Some(column) && self.at_dash() {
                self.take(1);
                elements.push(self.block(column + 1, depth + 1)?);
            }
            return Ok(self.since(start, Value::Sequence(elements)));
        }
        if self.peek_key().is_none() {
            return self.inline(false, depth);
        }
        let mut entries = Vec::new();
        while self.skip() == Some(column) {
            let Some((key, length)) = self.peek_key() else {
                return expected("`key: value`", self.rest());
            };
            self.take(length);
            entries.push((key, self.value(column, depth + 1)?));
        }
        Ok(self.since(start, Value::Mapping(entries)))
    }

    /// The value of a key at `column`.
    fn value(&mut self, column: usize, depth: usize) -> Parsed<Node<'a>> {
        let line = self.line_start;
        let next = self.skip();
        if next.is_none() || self.line_start != line {
            return self.block(column + usize::from(!self.at_dash()), depth);
        }
        if self.byte(0) != b'|' {
            return self.inline(false, depth);
        }
        self.take(self.line().len());
        let inside = |line: &&str| {
            let content = line.trim_ascii_start();
            content.is_empty() || line.len() - content.len() > column || content.starts_with('#')
        };
        let literal = self.take(text::lines(self.rest()).take_while(inside).map(str::len).sum());
        self.line_start = self.at;
        Ok(literal)
    }

    /// A scalar or a bracketed collection, which may be `nested` in another.
    fn inline(&mut self, nested: bool, depth: usize) -> Parsed<Node<'a>> {
        self.check_depth(depth)?;
        self.skip();
        let start = self.at;
        match self.byte(0) {
            quote @ (b'\'' | b'"') => self.quoted(quote),
            b'[' => {
                let elements = self.bracketed(b']', |parser| parser.inline(true, depth + 1))?;
                Ok(self.since(start, Value::Sequence(elements)))
            }
            b'{' => {
                let entries = self.bracketed(b'}', |parser| {
                    let Some((key, length)) = parser.peek_key() else {
                        return expected("`key: value`", parser.rest());
                    };
                    parser.take(length);
                    Ok((key, parser.inline(true, depth + 1)?))
                })?;
                Ok(self.since(start, Value::Mapping(entries)))
            }
            b'-' if self.at_dash() => {
                let mut elements = Vec::new();
                while self.skip().is_some() && self.at_dash() {
                    self.take(1);
                    elements.push(self.inline(true, depth + 1)?);
                }
                Ok(self.since(start, Value::Sequence(elements)))
            }
            _ => Ok(self.plain(nested)),
        }
    }

    fn plain(&mut self, nested: bool) -> Node<'a> {
        let mut length = 0;
        loop {
            match self.byte(length) {
                b'\n' => break,
                b',' | b']' | b'}' if nested => break,
                b' ' | b'\t' if self.byte(length + 1) == b'#' => break,
                _ => length += 1,
            }
        }
        self.take(self.rest()[..length].trim_ascii_end().len())
    }

    fn quoted(&mut self, quote: u8) -> Parsed<Node<'a>> {
        let mut length = 1;
        loop {
            match self.byte(length) {
                b'\n' => return fail(&self.rest()[..1], "this quote is never closed"),
                b'\\' if quote == b'"' => length += 2,
                b'\'' if quote == b'\'' && self.byte(length + 1) == quote => length += 2,
                byte if byte == quote => return Ok(self.take(length + 1)),
                _ => length += 1,
            }
        }
    }

    fn bracketed<T>(
        &mut self,
        close: u8,
        mut element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let open = self.take(1).text;
        let mut elements = Vec::new();
        while self.skip().is_some() {
            if self.byte(0) == close {
                self.take(1);
                return Ok(elements);
            }
            elements.push(element(self)?);
            if self.skip().is_some() && self.byte(0) != close {
                if self.byte(0) != b',' {
                    return expected(&format!("`,` or `{}`", close as char), self.rest());
                }
                self.take(1);
            }
        }
        fail(open, "this bracket is never closed")
    }
}
