//! Which value each register and spill slot holds, throughout final code.
//!
//! A [`Trace`] runs the target's describers symbolically over the control-flow graph. It names
//! values in a [`Graph`], so that a copy, a spill or a repeated computation yields the same
//! [`Value`]. A [`Cursor`] replays the trace, and a [`Renderer`] expresses a value in terms of
//! what the cursor's cells hold.
//!
//! A value that is not computed from others stands for the latest execution of the instruction or
//! join that made it. No cell can hold an older one: a cell keeps a value through a join only if
//! it has it on every edge, so the value's origin dominates each point where it is held.

mod calls;
mod cells;
mod cursor;
mod join;
mod layout;
mod machine;
mod program;
mod render;
mod search;
mod states;
mod step;
mod trace;

pub use calls::{Reading, TracedArgument, TracedCall, TracedCalls};
pub use cells::{Cell, Cells};
pub use cursor::Cursor;
pub use layout::{Address, Layout};
pub use machine::Machine;
pub use mirpipe_plugin_api::value::{Graph, Node, Value};
pub use render::{Renderer, Sources};
pub use trace::{Trace, Write, early_exit};
