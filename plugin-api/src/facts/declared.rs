//! Holds a running pass to the facts that it has declared.
//!
//! A fault is noted where it happens and fails the pass when it returns, so that reading a fact
//! needs no error handling in every pass.

use crate::{Error, PassInfo, Result};
use std::cell::RefCell;
use std::sync::Arc;

struct Running {
    info: Arc<PassInfo>,
    fault: Option<Error>,
}

thread_local! {
    static RUNNING: RefCell<Option<Running>> = const { RefCell::new(None) };
}

/// Runs `pass`, which must not unwind. Its first misuse of a fact takes the place of its result,
/// since whatever went wrong afterwards may have followed from it.
pub(crate) fn enforce(info: &Arc<PassInfo>, pass: impl FnOnce() -> Result<()>) -> Result<()> {
    let outer = RUNNING.replace(Some(Running { info: info.clone(), fault: None }));
    let result = pass();
    RUNNING.replace(outer).and_then(|running| running.fault).map_or(result, Err)
}

/// Keeps what `fault` finds. Returns whether a pass is running.
fn note(fault: impl FnOnce(&PassInfo) -> Option<Error>) -> bool {
    RUNNING.with_borrow_mut(|running| {
        let Some(running) = running else { return false };
        running.fault = running.fault.take().or_else(|| fault(&running.info));
        true
    })
}

pub(crate) fn note_read(name: &str) {
    note(|PassInfo { needs, uses, provides, .. }| {
        let declared = needs.iter().chain(uses).chain(provides).any(|each| each == name);
        (!declared).then(|| undeclared("reads", name, "`needs` or `uses`"))
    });
}

pub(crate) fn note_publication(name: &str) {
    note(|info| {
        let declared = info.provides.iter().any(|each| each == name);
        (!declared).then(|| undeclared("publishes", name, "`provides`"))
    });
}

/// Fails the running pass, or panics if there is none.
pub(crate) fn fail(error: &Error) {
    assert!(note(|_| Some(error.clone())), "{error}");
}

fn undeclared(verb: &str, name: &str, cure: &str) -> Error {
    Error::new(format!("it {verb} the fact `{name}`, which its PassInfo must declare with {cure}"))
}
