//! Reading a function's LLVM IR: its order, its loops, and what its instructions and records mean
//! in the value language.

mod assignments;
mod body;
mod equalities;
mod loads;
mod loops;
mod objects;
mod operation;
mod order;
mod reaching;
mod record;
mod replace;
mod samples;
mod spell;
mod terms;
mod units;

pub use assignments::{
    Assignments, Call, Cell, Counter, Leaf, LeafKind, MAX_CELLS, Selector, Site, Stored, Stores,
    Term, TermId, Unit, name_digest,
};
pub use body::{Body, Step, is_call, is_coroutine, is_jump, is_position, is_write};
pub use equalities::Equalities;
pub use loops::{Loop, LoopTree, Loops};
pub use objects::{Objects, Resident, Store, Uses, bits_of, pieces};
pub use operation::{Sized, constant, operation};
pub use order::SourceOrder;
pub use reaching::{Reaching, Timeline};
pub use record::{as_debug_value, meaning, unit_bits};
pub use replace::replaced;
pub use spell::spell;
pub use terms::{OPAQUE_BITS, Terms};
pub use units::{Records, units, value_records};
