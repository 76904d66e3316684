//! Settings for glibc's allocator, which LLVM, the host and the plugins all use.
//!
//! A compile allocates much for each function and then frees it. By default glibc returns that
//! memory to the kernel at once, and faults it in again for the next function.

use std::process::Command;

/// The variable from which glibc reads its settings. If the user has set it, nothing is changed.
const VARIABLE: &str = "GLIBC_TUNABLES";

/// How much more than it needs the heap grows by.
const STEP_BYTES: i32 = 4 << 20;
/// How much free memory is kept, and the size from which a block is mapped by itself.
const KEPT_BYTES: i32 = 16 << 20;

/// Has this process keep its free memory for the next function.
pub fn tune() {
    #[cfg(target_env = "gnu")]
    if std::env::var_os(VARIABLE).is_none() {
        // SAFETY: the calls take no pointer, and lock the heap themselves.
        unsafe {
            libc::mallopt(libc::M_TOP_PAD, STEP_BYTES);
            libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_BYTES);
            libc::mallopt(libc::M_MMAP_THRESHOLD, KEPT_BYTES);
        }
    }
}

/// The same for a compiler, whose many small blocks also get a larger cache.
pub fn tune_child(command: &mut Command) {
    if std::env::var_os(VARIABLE).is_none() {
        let settings = [
            ("top_pad", STEP_BYTES),
            ("trim_threshold", KEPT_BYTES),
            ("mmap_threshold", KEPT_BYTES),
            ("tcache_count", 4000),
        ];
        let settings = settings.map(|(name, value)| format!("glibc.malloc.{name}={value}"));
        command.env(VARIABLE, settings.join(":"));
    }
}
