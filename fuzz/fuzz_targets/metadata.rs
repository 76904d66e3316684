//! The metadata nodes of a function that names scopes, inlined variables and a label.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mirpipe_fuzz::check_in_place("  !0 =", "\n...", bytes));
