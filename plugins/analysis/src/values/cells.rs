//! The places whose contents are tracked: root registers and stack objects that no pointer reaches.

use super::{Graph, Value};
use mirpipe_plugin_api::ir::{
    DebugOperand, Flags, Function, InstKind, Operand, Reg, RegMask, Slot, SlotKind,
};
use mirpipe_plugin_api::value::Link;
use mirpipe_plugin_api::{Register, RegisterFile};
use smallvec::SmallVec;
use std::ops::Range;

/// A root register or a stack object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell(pub(super) u32);

impl Cell {
    /// Its position, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The cells of one function: first the registers that it names, then its private stack objects.
#[derive(Clone, Debug)]
pub struct Cells {
    roots: Vec<Reg>,
    slots: Vec<Slot>,
    widths: Vec<u16>,
    by_root: Vec<Option<Cell>>,
    by_slot: Vec<Option<Cell>>,
    /// For each of the function's masks, the cells that it clobbers.
    clobbered: Vec<Vec<Cell>>,
}

impl Cells {
    pub(super) fn new(function: &Function, registers: &RegisterFile) -> Self {
        let mut cells = Self {
            roots: Vec::new(),
            slots: Vec::new(),
            widths: Vec::new(),
            by_root: vec![None; registers.registers.len()],
            by_slot: vec![None; function.frame.objects.len()],
            clobbered: Vec::new(),
        };
        for_each_named_register(function, registers, |reg| cells.add_register(reg, registers));
        cells.clobbered =
            function.masks.iter().map(|mask| cells.apply_mask(mask, registers)).collect();
        for (index, object) in function.frame.objects.iter().enumerate() {
            let private = matches!(object.kind, SlotKind::Spill | SlotKind::Argument);
            if private && object.saves == Reg::NONE && (1..=64).contains(&object.size) {
                cells.by_slot[index] = Some(Cell(cells.widths.len() as u32));
                cells.slots.push(Slot::new(index));
                cells.widths.push(object.size as u16 * 8);
            }
        }
        cells
    }

    /// Makes the cell of `reg` as wide as the widest part of it that the function names.
    fn add_register(&mut self, reg: Reg, registers: &RegisterFile) {
        let Register { root, offset, bits, .. } = registers[reg];
        let cell = *self.by_root[root.index()].get_or_insert_with(|| {
            self.roots.push(root);
            self.widths.push(registers[root].bits.min(64));
            Cell(self.roots.len() as u32 - 1)
        });
        self.widths[cell.index()] = self.widths[cell.index()].max(offset.saturating_add(bits));
    }

    /// The cells that `mask` clobbers. One that it keeps in part shrinks to that part.
    fn apply_mask(&mut self, mask: &RegMask, registers: &RegisterFile) -> Vec<Cell> {
        let mut clobbered = Vec::new();
        for (index, &root) in self.roots.iter().enumerate() {
            let parts = std::iter::once(&root).chain(registers[root].sub_registers.iter());
            let kept = parts.filter(|&&part| registers[part].offset == 0 && mask.preserves(part));
            match kept.map(|&part| registers[part].bits).max() {
                _ if root == registers.stack_pointer => {}
                Some(bits @ 64..) => self.widths[index] = self.widths[index].min(bits),
                Some(bits) if bits >= self.widths[index] => {}
                _ => clobbered.push(Cell(index as u32)),
            }
        }
        clobbered
    }

    /// How many there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.widths.len()
    }

    /// Every cell.
    #[inline]
    pub fn all(&self) -> impl Iterator<Item = Cell> + use<> {
        (0..self.count() as u32).map(Cell)
    }

    /// The cells that are stack objects.
    pub(super) fn stack(&self) -> Range<usize> {
        self.roots.len()..self.count()
    }

    /// The bits of `cell` that are tracked.
    #[inline]
    pub fn width(&self, cell: Cell) -> u16 {
        self.widths[cell.index()]
    }

    /// The cell that `reg` is part of.
    #[inline]
    pub fn of_register(&self, reg: Reg, registers: &RegisterFile) -> Option<Cell> {
        self.by_root[registers.registers.get(reg.index())?.root.index()]
    }

    /// The cell that is `slot`.
    pub fn of_slot(&self, slot: Slot) -> Option<Cell> {
        *self.by_slot.get(slot.index())?
    }

    /// The root register that `cell` is.
    #[inline]
    pub fn register(&self, cell: Cell) -> Option<Reg> {
        self.roots.get(cell.index()).copied()
    }

    /// The stack object that `cell` is.
    pub fn slot(&self, cell: Cell) -> Option<Slot> {
        self.slots.get(cell.index().checked_sub(self.roots.len())?).copied()
    }

    pub(super) fn clobbered_by_mask(&self, mask: u32) -> &[Cell] {
        self.clobbered.get(mask as usize).map_or(&[], Vec::as_slice)
    }

    /// Whether some call in the function clobbers `cell`.
    pub(super) fn is_volatile(&self, cell: Cell) -> bool {
        self.clobbered.iter().any(|cells| cells.contains(&cell))
    }

    /// Whether the function names a tuple, so that cells overlap.
    pub(super) fn any_overlap(&self, registers: &RegisterFile) -> bool {
        let is_tuple = |root: Reg| {
            registers[root].sub_registers.iter().any(|&part| registers[part].root != root)
        };
        self.roots.iter().copied().any(is_tuple)
    }

    /// What `reg` holds in `state`, zero-extended.
    #[inline]
    pub fn read_register(
        &self,
        graph: &mut Graph,
        state: &[Value],
        reg: Reg,
        registers: &RegisterFile,
    ) -> Value {
        let Some(cell) = self.of_register(reg, registers) else { return Value::NOTHING };
        self.read(graph, state, cell, registers[reg].offset, registers[reg].bits)
    }

    /// The `bytes` that `slot` holds in `state`, from `offset` on.
    pub fn read_slot(
        &self,
        graph: &mut Graph,
        state: &[Value],
        slot: Slot,
        offset: i64,
        bytes: u16,
    ) -> Value {
        match (self.of_slot(slot), offset) {
            (Some(cell), 0..64) => {
                self.read(graph, state, cell, offset as u16 * 8, bytes.saturating_mul(8))
            }
            _ => Value::NOTHING,
        }
    }

    #[inline]
    fn read(
        &self,
        graph: &mut Graph,
        state: &[Value],
        cell: Cell,
        offset: u16,
        bits: u16,
    ) -> Value {
        let content = state[cell.index()];
        match offset.saturating_add(bits) <= self.width(cell) {
            true => graph.field(content, offset, bits),
            // The bits beyond those tracked are unknown, not zero.
            false if offset == 0 => graph.opaque(bits, Link::low(content, self.width(cell))),
            false => Value::NOTHING,
        }
    }

    /// The cells that share a bit with `reg`: several for a tuple, and the tuples that it is in.
    pub(super) fn overlapping(&self, reg: Reg, registers: &RegisterFile) -> SmallVec<[Cell; 2]> {
        let aliases = std::iter::once(&reg).chain(registers[reg].aliases.iter());
        let mut cells: SmallVec<[Cell; 2]> = SmallVec::new();
        for cell in aliases.filter_map(|&alias| self.of_register(alias, registers)) {
            if !cells.contains(&cell) {
                cells.push(cell);
            }
        }
        cells
    }
}

fn for_each_named_register(
    function: &Function,
    registers: &RegisterFile,
    mut visit: impl FnMut(Reg),
) {
    let mut seen = vec![false; registers.registers.len()];
    let mut name = |reg: Reg| {
        if seen.get_mut(reg.index()).is_some_and(|seen| !std::mem::replace(seen, true)) {
            visit(reg);
        }
    };
    name(registers.stack_pointer);
    function.live_ins.iter().copied().for_each(&mut name);
    function
        .calls
        .iter()
        .flat_map(|call| call.arguments.iter())
        .for_each(|argument| name(argument.reg));
    for (_, instruction) in function.insts() {
        let debug_operands = match &instruction.kind {
            InstKind::Value(value) => value.operands.as_slice(),
            InstKind::Phi(phi) => std::slice::from_ref(&phi.place),
            _ => &[],
        };
        for operand in debug_operands {
            if let DebugOperand::Reg(reg, _) = operand {
                name(*reg);
            }
        }
        if !instruction.is(Flags::META) || instruction.number != 0 {
            instruction
                .operands
                .iter()
                .filter_map(Operand::reg)
                .for_each(|operand| name(operand.reg));
        }
    }
}
