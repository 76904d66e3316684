//! mirpipe's host: it loads plugins, checks a pipeline, runs it on each function of its inputs,
//! and reports. Its logic names no pass and no target.

#![warn(missing_docs)]

mod error;
pub mod logging;
pub mod output;
pub mod pipeline;
pub mod plugins;
pub mod runner;
pub mod terminal;

pub use error::{Error, Result};
