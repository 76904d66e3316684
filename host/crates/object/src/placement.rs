//! What only the finished object can tell about a function.

use mirpipe_plugin_api::facts::{Point, Span};
use mirpipe_plugin_api::ir::{Sym, Var};

/// Where a function's code is in the object, and which DIEs are its variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The bytes of each instruction that emits code, by ordinal. Neighbours have the same bytes if
    /// one call of outlined code stands for them all.
    pub code: Vec<Extent>,
    /// The constant that LLVM was given as each variable's value. It is unique in the object, and
    /// at least 2³², so that nothing else is taken for it. It may reach the DIE as
    /// `DW_AT_const_value`, or as the operand of a `DW_OP_constu` or `DW_OP_consts` anywhere in its
    /// location.
    pub markers: Vec<(u64, Var)>,
    /// The symbols that formulas and calls name. The places that need another are left out.
    pub symbols: Vec<(Sym, Global)>,
}

/// A place in the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// The index of an ELF section.
    pub section: u32,
    /// An offset in that section.
    pub offset: u64,
}

/// The bytes of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The index of its ELF section.
    pub section: u32,
    /// Its offset there.
    pub start: u64,
    /// The offset after it.
    pub end: u64,
}

/// A global variable or function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    /// Its name for the assembler. A private global's is not in the symbol table.
    pub name: String,
    /// Where this object defines it, if it does.
    pub address: Option<Address>,
    /// The width of a function's first floating-point parameters, in order.
    pub float_parameters: Vec<u16>,
}

/// One end of a range of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bound {
    /// The start or end of an instruction.
    pub edge: Address,
    /// Whether the bound is one byte before `edge`, inside a call.
    pub is_in_call: bool,
}

impl Bound {
    fn at(edge: Address) -> Self {
        Self { edge, is_in_call: false }
    }

    pub fn offset(self) -> u64 {
        self.edge.offset.saturating_sub(self.is_in_call.into())
    }
}

impl Extent {
    pub(crate) fn first(self) -> Address {
        Address { section: self.section, offset: self.start }
    }

    pub(crate) fn after(self) -> Address {
        Address { section: self.section, offset: self.end }
    }
}

impl Placement {
    /// The instruction `ordinal`.
    pub(crate) fn instruction(&self, ordinal: u32) -> Option<Extent> {
        self.code.get(ordinal as usize).copied()
    }

    /// The code of each run of instructions in one section.
    pub(crate) fn parts(&self) -> Vec<Span> {
        let runs = self.code.chunk_by(|a, b| a.section == b.section);
        let part = |next: &mut u32, run: &[Extent]| {
            let start = std::mem::replace(next, *next + run.len() as u32);
            Some(Span { start: Point::before(start), end: Point::before(*next) })
        };
        runs.scan(0, part).collect()
    }

    /// Whether the instruction `ordinal` has the same bytes as the next one.
    pub(crate) fn is_continued(&self, ordinal: u32) -> bool {
        let own = self.instruction(ordinal).filter(|it| it.start < it.end);
        own.is_some() && own == self.instruction(ordinal + 1)
    }

    /// The start and the end of what `span` covers of `part`. It covers instructions that share
    /// their bytes only if it covers them all.
    pub(crate) fn bounds(&self, span: Span, part: Span) -> Option<[Bound; 2]> {
        let (start, end) = (span.start.max(part.start), span.end.min(part.end));
        Some([self.bound(start, part, Extent::after)?, self.bound(end, part, Extent::first)?])
    }

    /// Padding counts with the instruction after it, since the one before it has already done its
    /// clobbering. A point among shared bytes moves to their `edge`.
    fn bound(&self, point: Point, part: Span, edge: fn(Extent) -> Address) -> Option<Bound> {
        let ordinal = point.ordinal();
        let continues = ordinal > 0 && self.is_continued(ordinal - 1);
        Some(if continues || (point.is_in_call() && self.is_continued(ordinal)) {
            Bound::at(edge(self.instruction(ordinal)?))
        } else if point.is_in_call() {
            Bound { edge: self.instruction(ordinal)?.after(), is_in_call: true }
        } else if point == part.start {
            Bound::at(self.instruction(ordinal)?.first())
        } else {
            Bound::at(self.instruction(ordinal - 1)?.after())
        })
    }

    /// The address of a label at `point`, which every path to it passes.
    pub(crate) fn label(&self, point: Point) -> Option<Address> {
        let previous = || Some(self.instruction(point.ordinal().checked_sub(1)?)?.after());
        self.instruction(point.ordinal()).map(Extent::first).or_else(previous)
    }
}
