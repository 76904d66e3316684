//! Reads and writes LLVM's MIR text.
