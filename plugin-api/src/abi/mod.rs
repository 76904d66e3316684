//! The boundary between the host and a plugin library. Plugin authors need only
//! [`register_pass!`](crate::register_pass) and [`register_target!`](crate::register_target).
//!
//! Every library exports the same root table, which lists whatever the library registered.
//! Passes and targets cross as opaque handles with tables of functions. The tables may grow at
//! their end and the manifest is JSON, so a library stays loadable after compatible additions.
//! No panic crosses the boundary.

mod export;
mod guard;
mod import;
mod logging;
mod tables;

pub use export::{PassEntry, PassInstance, TargetEntry};
pub use import::{LoadError, LoadedPass, LoadedTarget, Plugin};
pub use logging::Logger;

#[doc(hidden)]
pub use inventory::submit;

/// The version of this interface. A host loads plugins of its own version, and older ones that
/// Cargo's rules call compatible.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Makes a type that implements [`Pass`](crate::Pass) available to the host.
#[macro_export]
macro_rules! register_pass {
    ($pass:ty) => {
        $crate::abi::submit! { $crate::abi::PassEntry::of::<$pass>() }
    };
}

/// Makes a type that implements [`Target`](crate::Target) and [`Default`] available to the host.
#[macro_export]
macro_rules! register_target {
    ($target:ty) => {
        $crate::abi::submit! { $crate::abi::TargetEntry::of::<$target>() }
    };
}
