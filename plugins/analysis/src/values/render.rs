//! Expresses a value by what a debugger can read at a cursor.

use super::search::{Search, part};
use super::{Cell, Cursor, Machine, Value};
use mirpipe_plugin_api::facts::Place;
use mirpipe_plugin_api::{Formula, Op};

/// What a rendering may be made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sources {
    /// Registers and stack objects.
    pub cells: bool,
    /// The arguments' entry values.
    pub entry_values: bool,
    /// In inlined code too, the entry values of arguments that may not be constants. gdb 13
    /// evaluates the caller's description of those in the wrong frame, and shows a wrong value.
    pub inlined_entry_values: bool,
    /// Operations beyond adding a constant.
    pub recompute: bool,
    /// For stack addresses, the stack pointer on entry, which a debugger knows from unwinding.
    pub frame_address: bool,
}

/// Renders values. After each success, `reads` says how long the result holds.
pub struct Renderer {
    /// What renderings may be made of.
    pub sources: Sources,
    /// Whether a debugger evaluates them in the frame of an inlined function.
    pub is_inlined: bool,
    /// The cells that the latest rendering depends on.
    pub reads: Vec<Cell>,
    /// The families that the latest search looked for in vain.
    pub missed: Vec<Value>,
    /// Whether the latest rendering needs an entry value.
    pub uses_entry: bool,
    pub(super) ops: Vec<Op>,
}

impl Renderer {
    /// A renderer that uses `sources`.
    pub fn new(sources: Sources) -> Self {
        Self {
            sources,
            is_inlined: false,
            reads: Vec::new(),
            missed: Vec::new(),
            uses_entry: false,
            ops: Vec::new(),
        }
    }

    /// A formula with the low `bits` of `value`.
    pub fn value(
        &mut self,
        machine: &Machine<'_>,
        cursor: &Cursor,
        value: Value,
        bits: u16,
    ) -> Option<Formula> {
        let found = Search::new(self, machine, cursor).formula(value, bits);
        self.uses_entry = found && self.ops.iter().any(|op| matches!(op, Op::Entry(_)));
        found.then(|| self.formula())
    }

    /// The register or stack memory that has the low `bits` of `value`; `preferred` if it does.
    pub fn place(
        &mut self,
        machine: &Machine<'_>,
        cursor: &Cursor,
        (value, bits): (Value, u16),
        preferred: Option<Cell>,
    ) -> Option<Place> {
        let mut search = Search::new(self, machine, cursor);
        let (cell, offset) = search.exact_holder(value, bits, preferred)?;
        if let Some(root) = machine.cells.register(cell) {
            self.reads.push(cell);
            return part(machine, root, offset, bits).map(Place::Register);
        }
        search.slot_address(cell, i64::from(offset / 8)).then(|| Place::Memory(self.formula()))
    }

    /// Forgets the latest rendering.
    pub fn forget(&mut self) {
        self.reads.clear();
        self.missed.clear();
        self.ops.clear();
        self.uses_entry = false;
    }

    fn formula(&self) -> Formula {
        Formula(self.ops.as_slice().into())
    }
}
