//! Errors, with their place in the text.

use std::ops::Range;

/// Why a text is not usable MIR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
    /// The bytes at fault, on character boundaries within one line. It is `0..0` when the input
    /// as a whole is at fault.
    pub span: Range<usize>,
}

impl Error {
    /// An error about the input as a whole.
    pub(crate) fn whole(message: impl Into<String>) -> Self {
        Self { message: message.into(), line: 1, column: 1, span: 0..0 }
    }
}

/// An error at a slice of the text. Every token is such a slice, so the parsers track no positions.
#[derive(Debug)]
pub(crate) struct Fault(Box<(Range<usize>, String)>);

pub(crate) type Parsed<T> = Result<T, Fault>;

impl Fault {
    #[cold]
    pub fn new(at: &str, message: impl Into<String>) -> Self {
        let address = at.as_ptr().addr();
        Self(Box::new((address..address + at.len(), message.into())))
    }

    /// Adds `hint` to the end of its message.
    pub fn with_hint(mut self, hint: &str) -> Self {
        self.0.1 += hint;
        self
    }

    /// Finds its line and column in `text`.
    pub fn locate(self, text: &str) -> Error {
        let (addresses, message) = *self.0;
        let start = addresses.start.wrapping_sub(text.as_ptr().addr());
        let (Some(before), Some(after)) = (text.get(..start), text.get(start..)) else {
            return Error::whole(message);
        };
        let length = after.find(['\r', '\n']).unwrap_or(after.len()).min(addresses.len());
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = text[line_start..].lines().next().unwrap_or("");
        let hint = if line.contains('\u{a0}') { "; this line has a no-break space" } else { "" };
        Error {
            message: message + hint,
            line: 1 + crate::text::count_lines(before),
            column: 1 + before[line_start..].trim_start_matches('\u{feff}').chars().count() as u32,
            span: start..start + length,
        }
    }
}

/// Fails at `at`.
pub(crate) fn fail<T>(at: &str, message: impl Into<String>) -> Parsed<T> {
    Err(Fault::new(at, message))
}

/// Fails because `found` is not `what`.
pub(crate) fn expected<T>(what: &str, found: &str) -> Parsed<T> {
    match excerpt(found) {
        "" => fail(found, format!("expected {what}")),
        shown => fail(found, format!("expected {what}, found `{shown}`")),
    }
}

/// As much of `text` as suits a message.
pub(crate) fn excerpt(text: &str) -> &str {
    let line = text.lines().next().unwrap_or("");
    &line[..line.floor_char_boundary(60)]
}
