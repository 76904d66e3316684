//! mirpipe's host: it loads plugins, checks a pipeline, runs it on each function of its inputs,
//! and reports. Its logic names no pass and no target.

#![warn(missing_docs)]

pub mod batch;
pub mod cc;
pub mod cli;
mod error;
pub mod input;
pub mod live;
pub mod logging;
pub mod output;
pub mod pipeline;
pub mod plugins;
mod program;
pub mod recording;
pub mod runner;
mod stock;
pub mod terminal;

pub use error::{Error, Result};
