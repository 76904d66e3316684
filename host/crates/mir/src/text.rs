//! The tokens that MIR, LLVM IR and metadata share.

use crate::error::{Parsed, excerpt, expected, fail};
use crate::limits::MAX_NESTING;
use std::borrow::Cow;
use std::fmt::Write;
use std::str::FromStr;

/// The text that is still to be read. Every method that takes a token also takes the space after it.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { rest: text };
        cursor.take(0);
        cursor
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.rest.as_bytes().first().copied().unwrap_or(0)
    }

    /// Takes `length` bytes, then any white space and `/* */` comments.
    pub fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_ascii_start();
        while self.rest.starts_with("/*") {
            let Some(end) = lines(self.rest).next().and_then(|line| line.find("*/")) else { break };
            self.rest = self.rest[end + 2..].trim_ascii_start();
        }
        token
    }

    /// Takes `prefix`, if it comes next.
    #[inline]
    pub fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest.starts_with(prefix);
        if found {
            self.take(prefix.len());
        }
        found
    }

    pub fn expect(&mut self, prefix: &str) -> Parsed<()> {
        if self.eat(prefix) { Ok(()) } else { expected(&format!("`{prefix}`"), self.rest) }
    }

    #[inline]
    fn run(&self, accept: impl Fn(u8) -> bool) -> usize {
        self.rest.bytes().position(|byte| !accept(byte)).unwrap_or(self.rest.len())
    }

    /// The keyword or unquoted name that comes next, which may be empty.
    pub fn peek_word(&self) -> &'a str {
        &self.rest[..self.run(is_name_byte)]
    }

    pub fn word(&mut self) -> &'a str {
        self.take(self.run(is_name_byte))
    }

    /// Takes letters, digits and underscores.
    pub fn identifier(&mut self) -> &'a str {
        self.take(self.run(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
    }

    /// Takes a decimal number with an optional minus sign.
    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        let sign = usize::from(self.peek() == b'-');
        let digits = Self { rest: &self.rest[sign..] }.run(|byte| byte.is_ascii_digit());
        if digits == 0 {
            return expected("a number", self.rest);
        }
        number(self.take(sign + digits))
    }

    /// Takes a 64-bit number, signed or unsigned.
    pub fn integer(&mut self) -> Parsed<i64> {
        if self.peek() == b'-' { self.number() } else { Ok(self.number::<u64>()? as i64) }
    }

    /// Takes the `+ 4` or `- 4` that may follow a symbol.
    pub fn offset(&mut self) -> Parsed<i64> {
        if self.eat("+") {
            self.integer()
        } else if self.eat("-") {
            Ok(self.integer()?.wrapping_neg())
        } else {
            Ok(0)
        }
    }

    /// Takes a name, quoted or not, and resolves its escapes.
    pub fn name(&mut self) -> Parsed<Cow<'a, str>> {
        if self.peek() == b'"' {
            let quoted = self.take(quoted_length(self.rest)?);
            return Ok(unescape(&quoted[1..quoted.len() - 1]));
        }
        match self.word() {
            "" => expected("a name", self.rest),
            word => Ok(word.into()),
        }
    }

    /// Takes everything up to the first byte that `stop` accepts outside brackets and quotes.
    pub fn until(&mut self, stop: impl Fn(u8) -> bool) -> Parsed<&'a str> {
        let bytes = self.rest.as_bytes();
        let (mut index, mut depth, mut opened) = (0, 0, 0);
        while let Some(&byte) = bytes.get(index) {
            match byte {
                _ if depth == 0 && stop(byte) => break,
                b'"' | b'`' => index += quoted_length(&self.rest[index..])? - 1,
                b'(' | b'[' | b'{' | b'<' if depth == MAX_NESTING => {
                    let message = format!("brackets nest more than {MAX_NESTING} deep");
                    return fail(&self.rest[index..=index], message);
                }
                b'(' | b'[' | b'{' | b'<' => {
                    opened = if depth == 0 { index } else { opened };
                    depth += 1;
                }
                b')' | b']' | b'}' | b'>' if depth > 0 => depth -= 1,
                _ => {}
            }
            index += 1;
        }
        if depth > 0 {
            return fail(&self.rest[opened..=opened], "this bracket is never closed");
        }
        Ok(self.take(index).trim_ascii_end())
    }

    /// Takes the bracket that comes next and its partner, and returns what is between them.
    pub fn group(&mut self) -> Parsed<&'a str> {
        let close = match self.peek() {
            b'(' => b')',
            b'[' => b']',
            b'{' => b'}',
            b'<' => b'>',
            _ => return expected("an opening bracket", self.rest),
        };
        let open = self.take(1);
        let inner = self.until(|byte| byte == close)?;
        if self.peek() != close {
            return fail(open, "this bracket is never closed");
        }
        self.take(1);
        Ok(inner)
    }

    /// Takes the next element of a list that commas separate.
    pub fn element(&mut self) -> Parsed<Option<&'a str>> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let element = self.until(|byte| byte == b',')?;
        self.eat(",");
        Ok(Some(element))
    }

    /// Takes a reference to metadata: `!7`, `!{…}` or `!DIKind(…)`.
    pub fn metadata(&mut self) -> Parsed<&'a str> {
        let start = *self;
        if self.rest.starts_with("<0x") {
            return fail(self.rest, "llc printed an address here, for metadata that its IR lacks");
        }
        self.expect("!")?;
        if self.peek().is_ascii_digit() {
            self.number::<u32>()?;
        } else {
            self.identifier();
            self.group()?;
        }
        Ok(self.since(start))
    }

    /// The tokens taken since `start`.
    pub fn since(&self, start: Self) -> &'a str {
        start.rest[..start.rest.len() - self.rest.len()].trim_ascii_end()
    }

    /// Fails unless everything has been taken.
    pub fn finish(&self) -> Parsed<()> {
        if self.rest.is_empty() { Ok(()) } else { expected("nothing more", self.rest) }
    }
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'$' | 0x80..)
}

/// The length, with both quotes, of the string that `text` starts with.
pub fn quoted_length(text: &str) -> Parsed<usize> {
    let bytes = text.as_bytes();
    match memchr::memchr2(bytes[0], b'\n', &bytes[1..]) {
        Some(inner) if bytes[inner + 1] == bytes[0] => Ok(inner + 2),
        _ => fail(&text[..1], "this quote is never closed"),
    }
}

/// Reads all of `text` as a decimal number.
pub fn number<T: FromStr>(text: &str) -> Parsed<T> {
    text.parse().or_else(|_| {
        let digits = text.strip_prefix('-').unwrap_or(text);
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return expected("a number", text);
        }
        fail(text, format!("the number {} is out of range", excerpt(text)))
    })
}

/// Resolves LLVM's `\XX` and `\\` escapes.
pub fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    String::from_utf8_lossy(&unescape_bytes(text)).into_owned().into()
}

pub fn unescape_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut index = 0;
    while let Some(&byte) = text.as_bytes().get(index) {
        let hex = || u8::from_str_radix(text.get(index + 1..index + 3)?, 16).ok();
        let (byte, length) = match byte {
            b'\\' if text[index + 1..].starts_with('\\') => (byte, 2),
            b'\\' => hex().map_or((byte, 1), |byte| (byte, 3)),
            _ => (byte, 1),
        };
        bytes.push(byte);
        index += length;
    }
    bytes
}

/// `text` in double quotes, with LLVM's escapes.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\0'..='\x1f' | '\x7f' => _ = write!(quoted, "\\{:02X}", character as u8),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// A name as LLVM spells it: quoted only if it must be.
pub fn spell_name(name: &str) -> Cow<'_, str> {
    let digits = name.bytes().take_while(u8::is_ascii_digit).count();
    let plain =
        name.is_ascii() && name.bytes().all(is_name_byte) && digits % name.len().max(1) == 0;
    if plain && !name.is_empty() { name.into() } else { quote(name).into() }
}

/// The lines of `text`, each with its line ending.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text.as_bytes()).map_or(text.len(), |newline| newline + 1);
        let line;
        (line, text) = text.split_at(end);
        (end > 0).then_some(line)
    })
}

/// The number of line endings in `text`.
pub fn count_lines(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

/// Where `part`, a slice of `whole`, starts.
pub fn start_of(part: &str, whole: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// Where `part`, a slice of `whole`, ends.
pub fn end_of(part: &str, whole: &str) -> usize {
    start_of(part, whole) + part.len()
}
