//! Algorithms that mirpipe's passes share.

mod cfg;
mod dominators;
mod lower;
mod scopes;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use lower::{Input, Lowered, lower};
pub use scopes::Scopes;
