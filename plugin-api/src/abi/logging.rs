//! Carries a library's tracing events to the host. Each library has its own copy of `tracing`,
//! so the host's subscriber would never see them.

use super::tables::LogSink;
use abi_stable::std_types::RStr;
use std::fmt::{self, Write};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

const LEVELS: [Level; 5] = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];

/// The host's end of plugins' tracing. Neither function may panic.
pub trait Logger {
    /// Whether events of this level from this module are wanted. The answer is cached.
    fn enabled(level: Level, module: &str) -> bool;

    /// Takes an event, with its fields already formatted.
    fn log(level: Level, module: &str, message: &str);
}

pub(super) fn sink<L: Logger>() -> LogSink {
    fn level(code: u8) -> Level {
        LEVELS.get(usize::from(code)).copied().unwrap_or(Level::TRACE)
    }
    extern "C" fn enabled<L: Logger>(code: u8, module: RStr<'_>) -> bool {
        L::enabled(level(code), &module)
    }
    extern "C" fn log<L: Logger>(code: u8, module: RStr<'_>, message: RStr<'_>) {
        L::log(level(code), &module, &message);
    }
    LogSink { enabled: enabled::<L>, log: log::<L> }
}

pub(super) extern "C" fn forward_logs(sink: LogSink) {
    // A library that is opened twice already forwards.
    let _ = tracing::subscriber::set_global_default(sink);
}

fn code(metadata: &Metadata<'_>) -> u8 {
    LEVELS.iter().take_while(|&level| level != metadata.level()).count() as u8
}

/// Only events are forwarded: the host's own span already names the pass and the function.
impl Subscriber for LogSink {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && (self.enabled)(code(metadata), metadata.target().into())
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(text, "{value:?} "),
                name => write!(text, "{name}={value:?} "),
            };
        });
        let metadata = event.metadata();
        (self.log)(code(metadata), metadata.target().into(), text.trim_end().into());
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
