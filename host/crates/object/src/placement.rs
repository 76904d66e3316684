//! What only the finished object can tell about a function.

use mirpipe_plugin_api::facts::Point;
use mirpipe_plugin_api::ir::{Sym, Var};

/// Where a function's code is in the object, and which DIEs are its variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The index of the ELF section that holds all of its code.
    pub section: u32,
    /// The offset in that section of each instruction that emits code, by ordinal, and then of
    /// the function's end.
    pub offsets: Vec<u64>,
    /// The ordinal of each call, tail calls too, and the offset just past it, by ordinal. A call
    /// that is missing here ends where the next instruction starts.
    pub returns: Vec<(u32, u64)>,
    /// The constant that LLVM was given as each variable's value. It is unique in the object, and
    /// at least 2³², so that nothing else is taken for it. It may reach the DIE as
    /// `DW_AT_const_value`, or as the operand of a `DW_OP_constu` or `DW_OP_consts` anywhere in its
    /// location.
    pub markers: Vec<(u64, Var)>,
    /// The address of the symbols that formulas name. The places that need another are left out.
    pub symbols: Vec<(Sym, SymbolAddress)>,
}

/// Where a global is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SymbolAddress {
    /// In this object.
    Defined {
        /// The index of its ELF section.
        section: u32,
        /// Its offset in that section.
        offset: u64,
    },
    /// Wherever the linker puts the symbol of this name, which the symbol table must have.
    Named(String),
}

impl Placement {
    /// The offset of `point` in the section.
    pub fn offset(&self, point: Point) -> Option<u64> {
        if point.is_in_call() {
            self.return_offset(point.ordinal())?.checked_sub(1)
        } else {
            self.offsets.get(point.ordinal() as usize).copied()
        }
    }

    /// The offset just past the call `ordinal`.
    pub fn return_offset(&self, ordinal: u32) -> Option<u64> {
        match self.returns.binary_search_by_key(&ordinal, |&(call, _)| call) {
            Ok(found) => Some(self.returns[found].1),
            Err(_) => self.offsets.get(ordinal as usize + 1).copied(),
        }
    }
}
