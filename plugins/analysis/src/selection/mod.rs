//! Relates the instructions that LLVM selected to the IR that they came from.

mod context;
mod cursor;
mod dag;
mod layout;
mod matching;

pub use context::Context;
pub use cursor::{Cursor, Spot};
pub use dag::{BlockDag, Dag, DagLabel, DagValue, Kind, Node, Order, State, order_of};
pub use layout::{Gap, Layout};
pub use matching::{Match, matches};
