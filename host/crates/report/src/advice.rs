//! What a user could change to see a value.

use crate::Blame;
use crate::causes::{LEFT_OUT, NOT_WRITTEN};
use crate::entry_values::UNSUPPLIED;
use mirpipe_plugin_api::Stage;

const KEEP: &str = "compile with -fextend-variable-liveness or -Og, which changes the code";

/// By the start of a cause. Any other gets the advice for its stage.
const BY_CAUSE: [(&str, &str); 7] = [
    (UNSUPPLIED, "stop at the function's entry, or keep the argument in use after the call"),
    (LEFT_OUT, "build with `mirpipe cc`, which leaves the code as it is"),
    (NOT_WRITTEN, "name the build's pipeline with --pipeline, if it had another"),
    ("not assigned", "stop after its assignment, or give it a value where it is declared"),
    ("no register or slot holds", "step on, since the value may be computed later"),
    ("the stack frame", "stop after the prologue and before the epilogue"),
    ("no place holds the value on every path", "stop before the paths join"),
];

impl Blame {
    pub(crate) fn advice(&self) -> String {
        match BY_CAUSE.iter().find(|(cause, _)| self.cause.starts_with(cause)) {
            Some((_, advice)) => (*advice).into(),
            None if self.stage <= Stage::Isel => format!("make it volatile, or {KEEP}"),
            None if self.instruction.is_some() => {
                format!("stop before that instruction, or {KEEP}")
            }
            None => KEEP.into(),
        }
    }
}
