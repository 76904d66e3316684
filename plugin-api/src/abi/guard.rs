//! Turns a panic into a message before it reaches the boundary.

use super::tables::Answer;
use crate::{Error, Result};
use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
    static PANIC_SITE: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `work`, and gives its error or its panic as text.
pub fn guard<T>(work: impl FnOnce() -> Result<T>) -> Answer<T> {
    catch(work).map_err(|error| error.to_string().into()).into()
}

/// Runs `work`, and gives its panic as an error.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(install_hook);
    let outer = GUARDED.replace(true);
    // After a panic the host discards everything that `work` could write to.
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED.set(outer);
    result.unwrap_or_else(|payload| Err(Error::new(describe(payload.as_ref()))))
}

/// Keeps a guarded panic's place for the message, and prints it only if a backtrace is wanted.
fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let guarded = GUARDED.get();
        if guarded {
            PANIC_SITE.set(info.location().map(ToString::to_string));
        }
        if !guarded || std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
            previous(info);
        }
    }));
}

fn describe(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    match PANIC_SITE.take() {
        Some(place) => format!("panicked at {place}: {text}"),
        None => text.to_owned(),
    }
}
