//! Shows the host's and the plugins' tracing events on standard error.

use crate::{Error, Result, terminal};
use mirpipe_plugin_api::abi::Logger;
use std::sync::OnceLock;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The target under which plugins' events are repeated, once they have passed the filter.
const FORWARDED: &str = "plugin";

static FILTER: OnceLock<Targets> = OnceLock::new();

/// Starts logging. `RUST_LOG` adds to what `verbosity`, the number of `-v`s, selects.
pub fn start(verbosity: u8) -> Result<()> {
    let levels = [Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
    let level = levels[usize::from(verbosity).min(levels.len() - 1)];
    let asked = match std::env::var("RUST_LOG") {
        Ok(text) if !text.is_empty() => {
            text.parse().map_err(|error| Error::new(error).context("RUST_LOG"))?
        }
        _ => Targets::new(),
    };
    let keep = verbosity == 0 && asked.default_level().is_some();
    let filter = FILTER.get_or_init(|| if keep { asked } else { asked.with_default(level) });
    let format = tracing_subscriber::fmt::layer()
        .without_time()
        .with_target(false)
        .with_ansi(terminal::stderr_has_color())
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    let filter = filter.clone().with_target(FORWARDED, Level::TRACE);
    tracing_subscriber::registry().with(filter).with(format).try_init().map_err(Error::new)
}

/// Receives plugins' events.
pub(crate) struct Forwarded;

impl Logger for Forwarded {
    fn enabled(level: Level, module: &str) -> bool {
        FILTER.get().is_some_and(|filter| filter.would_enable(module, &level))
    }

    fn log(level: Level, module: &str, message: &str) {
        match level {
            Level::ERROR => tracing::error!(target: FORWARDED, "{module}: {message}"),
            Level::WARN => tracing::warn!(target: FORWARDED, "{module}: {message}"),
            Level::INFO => tracing::info!(target: FORWARDED, "{module}: {message}"),
            Level::DEBUG => tracing::debug!(target: FORWARDED, "{module}: {message}"),
            Level::TRACE => tracing::trace!(target: FORWARDED, "{module}: {message}"),
        }
    }
}
