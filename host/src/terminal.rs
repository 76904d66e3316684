//! Standard error: colour, and messages that never fail the run.

use crate::Error;
use std::io::{self, IsTerminal, Write};

/// Whether standard error is a terminal that takes escape sequences.
pub fn stderr_is_interactive() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
}

/// Whether messages are coloured.
pub fn stderr_has_color() -> bool {
    stderr_is_interactive() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Writes to standard error. If that is closed, nobody is left to tell.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Shows an error.
pub fn show(error: &Error) {
    note(&(error.render(stderr_has_color()) + "\n"));
}
