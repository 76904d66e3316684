//! Reading a function's LLVM IR: its order, its loops, and what its instructions and records mean
//! in the value language.

mod assignments;
mod body;
mod loops;
mod operation;
mod reaching;
mod record;
mod spell;
mod terms;

pub use assignments::{Assignments, Counter, Leaf, LeafKind, Site, Term, TermId, Unit};
pub use body::{Body, Step, is_call, is_position};
pub use loops::{Loop, LoopTree, Loops};
pub use operation::{Sized, constant, operation};
pub use reaching::{Reaching, Timeline};
pub use record::{as_debug_value, meaning, unit_bits};
pub use spell::spell;
pub use terms::{OPAQUE_BITS, Terms};
