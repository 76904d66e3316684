//! The execution check: what a debugger shows, against what a program really holds.

pub mod generate;
