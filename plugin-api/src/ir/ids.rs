//! Small typed indices into a function's tables.

use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};
use std::fmt;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(StableAbi, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// Stands for "there is none" in a field.
            pub const NONE: Self = Self(u32::MAX);

            /// The id of the table entry at `index`.
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            /// The position in its table.
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            /// `None` for [`Self::NONE`].
            pub fn get(self) -> Option<Self> {
                (self != Self::NONE).then_some(self)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::NONE
            }
        }
    )*};
}

ids! {
    /// An instruction. Edits never change it, but each stage numbers its instructions afresh.
    Inst,
    /// A basic block, by its position in the layout.
    Block,
    /// A stack object, fixed or not.
    Slot,
    /// An interned string.
    Sym,
    /// A source location.
    Loc,
    /// A lexical scope, in one inlined copy.
    Scope,
    /// A source variable, in one inlined copy.
    Var,
    /// A source label, in one inlined copy.
    Label,
    /// A sub-register index of the target's [`RegisterFile`](crate::RegisterFile).
    SubReg,
    /// A virtual register, or an entry of the target's [`RegisterFile`](crate::RegisterFile).
    Reg,
}

impl Reg {
    const VIRTUAL: u32 = 1 << 31;

    /// The register that MIR prints as `%number`.
    pub const fn new_virtual(number: u32) -> Self {
        Self(number | Self::VIRTUAL)
    }

    /// The number of a virtual register.
    pub fn virtual_number(self) -> Option<u32> {
        self.is_virtual().then_some(self.0 & !Self::VIRTUAL)
    }

    /// Whether the allocator has yet to place it.
    pub fn is_virtual(self) -> bool {
        self != Self::NONE && !self.is_physical()
    }

    /// Whether it is one of the target's registers.
    pub fn is_physical(self) -> bool {
        self.0 & Self::VIRTUAL == 0
    }
}

impl SubReg {
    /// The index that LLVM prints as `number` in a substitution, where 0 is the whole register.
    pub const fn from_llvm(number: u32) -> Self {
        Self(number.wrapping_sub(1))
    }

    /// The inverse of [`Self::from_llvm`].
    pub const fn to_llvm(self) -> u32 {
        self.0.wrapping_add(1)
    }
}

impl fmt::Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "inst{}", self.0)
    }
}
