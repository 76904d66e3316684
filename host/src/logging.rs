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

/// Starts logging. `RUST_LOG` adds to what `verbosity`, the number of `-v`s, selects. A
/// compiler `launcher` heeds only the parts of it that name a module.
pub fn start(verbosity: u8, launcher: bool) -> Result<()> {
    let levels = [Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
    let level = levels[usize::from(verbosity).min(levels.len() - 1)];
    // The variable may be meant for another program, such as a build tool that runs this one.
    let text = std::env::var("RUST_LOG").unwrap_or_default();
    let ours = |part: &&str| {
        !part.is_empty()
            && part.parse::<Targets>().is_ok_and(|it| !launcher || it.default_level().is_none())
    };
    let text = text.split(',').filter(ours).collect::<Vec<_>>().join(",");
    let asked = if text.is_empty() { Targets::new() } else { text.parse().unwrap_or_default() };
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
