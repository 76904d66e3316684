//! The bytes that the bridge sends from inside LLVM.
#![no_main]

use mirpipe_fuzz::TARGET;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for function in mirpipe_bridge::decode_stream(bytes, &*TARGET).unwrap_or_default() {
        // Printing looks up every id that an instruction holds.
        mirpipe_mir::print(&function, &*TARGET);
    }
});
