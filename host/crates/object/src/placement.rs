//! What only the finished object can tell about a function.

use mirpipe_plugin_api::facts::Point;
use mirpipe_plugin_api::ir::{Sym, Var};
use std::ops::Range;

/// Where a function's code is in the object, and which DIEs are its variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The index of the ELF section that holds all of its code.
    pub section: u32,
    /// The offsets in that section of each instruction that emits code, by ordinal.
    pub code: Vec<Range<u64>>,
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
    /// The instruction `ordinal`.
    pub(crate) fn instruction(&self, ordinal: u32) -> Option<Range<u64>> {
        self.code.get(ordinal as usize).cloned()
    }

    /// Where a range that starts or ends at `point` does. Padding counts with the instruction
    /// after it, since the one before it has already done its clobbering.
    pub(crate) fn boundary(&self, point: Point) -> Option<u64> {
        match point.ordinal() {
            call if point.is_in_call() => self.instruction(call)?.end.checked_sub(1),
            0 => Some(self.instruction(0)?.start),
            next => Some(self.instruction(next - 1)?.end),
        }
    }

    /// The address of a label at `point`, which every path to it passes.
    pub(crate) fn label(&self, point: Point) -> Option<u64> {
        self.instruction(point.ordinal()).map(|next| next.start).or_else(|| self.boundary(point))
    }
}
