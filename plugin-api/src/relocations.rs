//! What the object writer must know of a machine's ELF relocations.

use crate::List;
use abi_stable::StableAbi;

/// The relocation types that the object writer makes or looks for, by their numbers in the
/// machine's psABI. It carries every other type over unread, such as a thread-local's offset.
#[repr(C)]
#[derive(Clone, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Relocations {
    /// Stores a symbol's address plus an addend in eight bytes, as `R_X86_64_64` does.
    pub absolute64: u32,
    /// Likewise in four bytes.
    pub absolute32: u32,
    /// The types that let the linker remove bytes of code, such as `R_RISCV_RELAX` and
    /// `R_RISCV_ALIGN`. In an object that has one, the writer states no distance between two
    /// instructions: it gives each a label, which the linker moves with the code.
    pub relaxing: List<u32>,
}
