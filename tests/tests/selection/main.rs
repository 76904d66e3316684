//! `sdag-labels` and `debug-numbers` in live compiles, judged by LLVM's tools and gdb.

mod labels;
mod values;
