//! The elements of a `DIExpression` with two operands.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    mirpipe_fuzz::check_in_place("DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1", "), 3, -4", bytes);
});
