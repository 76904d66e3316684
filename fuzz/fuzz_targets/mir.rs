//! Whole MIR files and recordings.
#![no_main]

use mirpipe_fuzz::{TARGET, invariants};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    invariants::check_input(bytes, &*TARGET);
});
