//! Why variables lose values here.

use mirpipe_plugin_api::facts::{Loss, Losses};
use mirpipe_plugin_api::ir::{Function, Inst, Var};
use mirpipe_plugin_api::{Output, Stage};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Dead,
    Unplaced,
    TooWide,
}

impl Cause {
    fn describe(self) -> (Stage, &'static str) {
        match self {
            Self::Dead => (Stage::PreRegalloc, "assigned where its register is dead"),
            Self::Unplaced => (Stage::PostRegalloc, "in no register or slot after allocation"),
            Self::TooWide => (Stage::PostRegalloc, "computed from a wide spilled value"),
        }
    }
}

/// Adds to the function's losses. Each comes with the source line of its assignment, or 0.
pub fn publish(
    function: &Function,
    new: impl IntoIterator<Item = (Var, Cause, u32)>,
    output: &mut Output,
) {
    let mut new = new.into_iter().peekable();
    if new.peek().is_none() {
        return;
    }
    let mut all = function.fact::<Losses>().unwrap_or_default();
    for (var, cause, line) in new {
        let (stage, cause) = cause.describe();
        output.count(&format!("losses: {cause}"), 1);
        all.0.push((var, Loss { stage, cause: cause.into(), from: None, inst: Inst::NONE, line }));
    }
    output.publish(&all);
}
