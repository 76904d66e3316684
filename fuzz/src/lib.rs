//! What the fuzz targets share.

#[path = "../../host/crates/mir/tests/mir/invariants.rs"]
pub mod invariants;

use mirpipe_target_x86::X86;
use std::sync::LazyLock;

pub static TARGET: LazyLock<X86> = LazyLock::new(X86::default);

const FEATURES: &str = include_str!("../../host/crates/mir/tests/data/features.mir");

/// Checks a valid file in which `bytes` replace everything from `start` up to the next `end`.
pub fn check_in_place(start: &str, end: &str, bytes: &[u8]) {
    let (before, rest) = FEATURES.split_at(FEATURES.find(start).expect("the start is there"));
    let after = &rest[rest.find(end).expect("the end is there")..];
    invariants::check_input(&[before.as_bytes(), bytes, after.as_bytes()].concat(), &*TARGET);
}
