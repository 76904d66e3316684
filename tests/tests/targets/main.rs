//! Tests of the x86-64 and AArch64 targets, and of the example plugins.

mod describers;
mod examples;
mod execution;
mod tables;
