//! The `mirpipe` program.
//!
//! `cargo install` installs no libraries, so the shipped plugins are also linked in here. They
//! serve only where no library offers their pass or target.

use mirpipe_call_sites as _;
use mirpipe_capture_assignments as _;
use mirpipe_check_locations as _;
use mirpipe_debug_numbers as _;
use mirpipe_history as _;
use mirpipe_live_debug_values as _;
use mirpipe_live_debug_variables as _;
use mirpipe_prove_records as _;
use mirpipe_recover_numbers as _;
use mirpipe_restore_values as _;
use mirpipe_sdag_labels as _;
use mirpipe_source_order as _;
use mirpipe_target_aarch64 as _;
use mirpipe_target_x86 as _;
use mirpipe_verify_substitutions as _;

fn main() -> std::process::ExitCode {
    mirpipe::cli::main()
}
