//! The `mirpipe` program, as a user runs it.

mod answers;
mod compatibility;
mod inputs;
mod installing;
mod outputs;
mod pipelines;
mod plugins;
mod recordings;
mod running;
mod support;
