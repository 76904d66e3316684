//! How places in the code, and the values of virtual registers, are found again after allocation.

mod homes;
mod marks;

pub use homes::{Home, Homes};
pub use marks::{Mark, Marks};

use mirpipe_plugin_api::Fact;
use mirpipe_plugin_api::ir::Slot;
use serde::{Deserialize, Serialize};

/// Says that a function's debug instructions have been put back after allocation.
#[derive(Serialize, Deserialize)]
pub struct Restored {
    /// By stack object before allocation, the object now.
    pub slots: Vec<Option<Slot>>,
}

impl Fact for Restored {
    const NAME: &'static str = "restored-after-allocation";
}
