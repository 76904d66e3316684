//! Runs LLVM with hooks that hand each function to mirpipe.
