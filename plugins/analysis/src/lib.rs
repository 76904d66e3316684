//! Algorithms that mirpipe's passes share.

pub mod allocation;
mod cfg;
mod clobbers;
pub mod dataflow;
mod dominators;
pub mod expressions;
pub mod helpers;
mod live_intervals;
mod lower;
mod raise;
mod references;
mod scopes;
pub mod selection;
mod slot_indexes;
pub mod source;
mod ssa;
#[cfg(test)]
mod testing;
mod typed_stack;
pub mod values;

pub use cfg::Cfg;
pub use clobbers::{clobbers, registers_read};
pub use dominators::Dominators;
pub use live_intervals::{Access, LiveInterval, LiveIntervals, Segment};
pub use lower::{Doubtful, Input, Lowered, lower, place_of};
pub use raise::{raise, raise_undef};
pub use references::{Numbered, References};
pub use scopes::{Scopes, is_inlined};
pub use slot_indexes::{SlotIndex, SlotIndexes};
pub use ssa::{Def, Ssa};
