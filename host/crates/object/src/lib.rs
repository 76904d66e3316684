//! Writes mirpipe's locations into the DWARF of an ELF object that LLVM made.
//!
//! There are two steps, so that a function can be dropped long before the object exists:
//!
//! 1. [`encode`] turns one function's final facts into DWARF expressions, on any thread.
//! 2. [`rewrite`] takes the object, and each encoded function with its [`Placement`].

#![warn(missing_docs)]

mod error;
mod placement;

pub use error::{Error, Unsupported};
pub use placement::{Placement, SymbolAddress};

use mirpipe_plugin_api::RegisterFile;
use mirpipe_plugin_api::ir::Function;

/// One function's variables, labels and call sites, not yet tied to addresses.
#[derive(Clone, Debug, Default)]
pub struct Encoded {}

/// Encodes the `History` and `CallSites` facts of a final-stage function. A stack object is
/// addressed by its `base` and `base_offset`.
pub fn encode(_function: &Function, _registers: &RegisterFile) -> Encoded {
    Encoded {}
}

/// Returns `object` with the debug info of `functions` in place of LLVM's. The DIEs of other
/// functions stay as they are.
pub fn rewrite(object: &[u8], _functions: &[(Encoded, Placement)]) -> Result<Vec<u8>, Error> {
    Ok(object.to_vec())
}
