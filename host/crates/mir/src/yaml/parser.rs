//! From text to [`Node`]s: block and flow collections, scalars and literal blocks.

use super::{Node, Value};
use crate::error::{Parsed, expected, fail};
use crate::limits::MAX_NESTING;
use crate::text::{self, Cursor};

pub fn parse(text: &str) -> Parsed<Node<'_>> {
    let mut parser = Parser { text, at: 0, line_start: 0, end: 0 };
    let node = parser.block(0, 0)?;
    match parser.skip() {
        None => Ok(node),
        Some(_) => fail(parser.rest(), "this line's indentation fits no key above it"),
    }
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

    /// Takes a key and its colon.
    fn key(&mut self) -> Parsed<&'a str> {
        let Some((key, length)) = self.peek_key() else {
            return expected("`key: value`", self.rest());
        };
        self.take(length);
        Ok(key)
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
            let key = self.key()?;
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
                    Ok((parser.key()?, parser.inline(true, depth + 1)?))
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
