//! Algorithms that mirpipe's passes share.

mod cfg;
mod clobbers;
mod dominators;
mod lower;
mod raise;
mod scopes;
mod typed_stack;
pub mod values;

pub use cfg::Cfg;
pub use clobbers::{clobbers, registers_read};
pub use dominators::Dominators;
pub use lower::{Input, Lowered, lower, place_of};
pub use raise::raise;
pub use scopes::Scopes;
