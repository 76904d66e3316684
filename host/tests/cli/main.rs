//! The `mirpipe` program, as a user runs it.

mod answers;
mod browser;
mod compatibility;
mod inputs;
mod installing;
mod outputs;
mod page;
mod pipelines;
mod plugins;
mod programs;
mod recordings;
mod running;
mod support;
