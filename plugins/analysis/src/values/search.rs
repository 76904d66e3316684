//! One search for a way to read a value.
//!
//! It tries, in order: a constant; a cell that holds the value, or is a constant away from it;
//! the operation that made it, on operands found likewise; the inverse of a sum that used it; and
//! last, all of these again with the entry values of the arguments.

use super::{Address, Cell, Cursor, Machine, Node, Renderer, Value};
use mirpipe_plugin_api::ir::Reg;
use mirpipe_plugin_api::value::{mask, wrap};
use mirpipe_plugin_api::{BinaryOp, Op, Register};

/// How many values one search may visit, which also bounds the length of its result.
const BUDGET: u32 = 24;
/// How many sums that used a value are tried for their inverse.
const INVERSES: usize = 3;

/// The narrowest part of `root` that starts at `offset`, has `bits`, and a debugger can read.
pub(super) fn part(machine: &Machine<'_>, root: Reg, offset: u16, bits: u16) -> Option<Reg> {
    let registers = machine.registers;
    let parts = std::iter::once(root).chain(registers[root].sub_registers.iter().copied());
    let fits = |&part: &Reg| {
        let part = &registers[part];
        part.offset == offset && part.bits >= bits && part.dwarf != Register::NO_DWARF
    };
    parts.filter(fits).min_by_key(|&part| registers[part].bits)
}

pub(super) struct Search<'a, 'f> {
    renderer: &'a mut Renderer,
    machine: &'a Machine<'f>,
    cursor: &'a Cursor,
    budget: u32,
    entry_values: bool,
    met_entry: bool,
    inverting: bool,
}

impl<'a, 'f> Search<'a, 'f> {
    pub fn new(renderer: &'a mut Renderer, machine: &'a Machine<'f>, cursor: &'a Cursor) -> Self {
        renderer.forget();
        let (entry_values, met_entry, inverting) = Default::default();
        Self { renderer, machine, cursor, budget: BUDGET, entry_values, met_entry, inverting }
    }

    /// Writes a formula with the low `bits` of `value`, with entry values only if it must.
    pub fn formula(mut self, value: Value, bits: u16) -> bool {
        if self.words(value, bits) {
            return true;
        }
        (self.budget, self.entry_values) = (BUDGET, true);
        self.met_entry && self.renderer.sources.entry_values && self.words(value, bits)
    }

    /// Like [`Self::value`], for up to two words.
    fn words(&mut self, value: Value, bits: u16) -> bool {
        let graph = &self.machine.graph;
        let (low, high) = match graph.node(value) {
            _ if bits <= 64 => return self.value(value, bits),
            Node::Pair(low, high) if bits <= 128 => (low, high),
            _ if bits <= 128 && graph.width(value) <= 64 => (value, Value::ZERO),
            _ => {
                self.renderer.missed.push(graph.family(value));
                return false;
            }
        };
        let join = [Op::Const(64), Op::Wide(BinaryOp::Shl), Op::Wide(BinaryOp::Or)];
        self.budget *= 2;
        self.attempt(|search| {
            search.value(low, 64)
                && search.value(high, bits - 64)
                && join.into_iter().all(|op| search.push(op))
        })
    }

    /// The cells that a debugger can read and that hold `value` less a constant, with it.
    fn holders(&self, value: Value, bits: u16) -> impl Iterator<Item = (Cell, i64)> {
        let Machine { graph, cells, registers, .. } = self.machine;
        let readable = move |&cell: &Cell| {
            let numbered = |root: Reg| registers[root].dwarf != Register::NO_DWARF;
            self.renderer.sources.cells
                && cells.width(cell) >= bits
                && cells.register(cell).is_none_or(numbered)
        };
        let distance =
            move |cell: Cell| graph.distance(self.cursor.contents()[cell.index()], value, bits);
        self.cursor
            .holders(graph.family(value))
            .filter(readable)
            .filter_map(move |cell| Some((cell, distance(cell)?)))
    }

    /// The cell that has exactly these bits, and where in it they start.
    pub fn exact_holder(
        &self,
        value: Value,
        bits: u16,
        preferred: Option<Cell>,
    ) -> Option<(Cell, u16)> {
        let graph = &self.machine.graph;
        let best = |value: Value, bits: u16| {
            let exact = self
                .holders(value, bits)
                .filter(|&(_, distance)| distance == 0)
                .map(|(cell, _)| cell);
            exact.max_by_key(|&cell| (Some(cell) == preferred, self.cursor.lasts(cell), cell))
        };
        best(value, bits).map(|cell| (cell, 0)).or_else(|| {
            let (field, 0) = graph.strip(value, bits) else { return None };
            let Node::Binary(BinaryOp::LShr, whole, count) = graph.node(field) else { return None };
            let offset = graph.as_constant(count).filter(|count| count % 8 == 0)? as u16;
            (offset + bits <= 64).then(|| best(whole, offset + bits))?.map(|cell| (cell, offset))
        })
    }

    /// Runs `attempt`, and takes back what it wrote if it fails.
    fn attempt(&mut self, attempt: impl FnOnce(&mut Self) -> bool) -> bool {
        let marks = (self.renderer.ops.len(), self.renderer.reads.len());
        let found = attempt(self);
        if !found {
            self.renderer.ops.truncate(marks.0);
            self.renderer.reads.truncate(marks.1);
        }
        found
    }

    fn push(&mut self, op: Op) -> bool {
        self.renderer.ops.push(op);
        true
    }

    fn add(&mut self, offset: i64) -> bool {
        offset == 0 || (self.push(Op::Const(offset)) && self.push(Op::Binary(BinaryOp::Add)))
    }

    /// Appends a formula with the low `bits` of `value`.
    fn value(&mut self, value: Value, bits: u16) -> bool {
        let graph = &self.machine.graph;
        let (base, offset) = graph.strip(value, bits);
        if base == Value::ZERO {
            // Of the constants with these low bits, the one nearest zero is the shortest.
            let unsigned = offset & mask(bits);
            return self.push(Op::Const(if unsigned < 256 { unsigned } else { offset }));
        }
        if base == Value::NOTHING || self.budget == 0 {
            return false;
        }
        self.budget -= 1;
        if let Node::Symbol(name) = graph.node(base) {
            // Whether the object can name an undefined symbol shows only when it is written.
            let info = self.machine.function.metadata.symbol(name).filter(|it| it.fixed_address);
            let is_held = !info.is_some_and(|it| it.defined) && self.held(value, bits);
            self.renderer.missed.extend((!is_held && info.is_none()).then(|| graph.family(base)));
            return is_held || info.is_some() && self.push(Op::Symbol(name)) && self.add(offset);
        }
        if self.frame_relative((base, offset)) || self.held(value, bits) {
            return true;
        }
        self.renderer.missed.push(graph.family(base));
        let width = graph.width(base);
        self.attempt(|search| {
            let found = match graph.node(base) {
                Node::Low(inner, _) => {
                    search.value(inner, width) && search.push(Op::ZeroExtend(width as u8))
                }
                Node::SignExtend(inner, from) => {
                    search.value(inner, from.into()) && search.push(Op::SignExtend(from))
                }
                _ if (1..bits).contains(&width) && search.held(base, width) => {
                    search.push(Op::ZeroExtend(width as u8))
                }
                _ => search.computed(base, bits) || search.inverted(base, bits),
            };
            found && search.add(offset)
        })
    }

    fn held(&mut self, value: Value, bits: u16) -> bool {
        let rank = |&(cell, distance): &(Cell, i64)| (self.cursor.lasts(cell), distance == 0, cell);
        let Some((cell, distance)) = self.holders(value, bits).max_by_key(rank) else {
            return false;
        };
        let bytes = bits.div_ceil(8).next_power_of_two().min(self.machine.cells.width(cell) / 8);
        self.attempt(|search| {
            let read = search.register(cell)
                || (search.slot_address(cell, 0) && search.push(Op::Load(bytes as u8)));
            read && search.add(distance)
        })
    }

    fn register(&mut self, cell: Cell) -> bool {
        let whole = |root: Reg| part(self.machine, root, 0, self.machine.cells.width(cell).min(64));
        let Some(reg) = self.machine.cells.register(cell).and_then(whole) else { return false };
        self.renderer.reads.push(cell);
        self.push(Op::Reg(reg))
    }

    pub fn slot_address(&mut self, cell: Cell, offset: i64) -> bool {
        let Machine { layout, function, cells, .. } = self.machine;
        let Some((base, at)) = cells.slot(cell).and_then(|slot| layout.address(function, slot))
        else {
            return false;
        };
        self.renderer.reads.push(cell);
        self.stack_address((base, at.wrapping_add(offset)))
    }

    fn frame_relative(&mut self, (base, offset): Address) -> bool {
        let Machine { layout, registers, .. } = self.machine;
        let applies = self.renderer.sources.frame_address && base == layout.entry_stack_pointer();
        applies && self.push(Op::Entry(registers.stack_pointer)) && self.add(offset)
    }

    fn stack_address(&mut self, (base, offset): Address) -> bool {
        if self.frame_relative((base, offset)) {
            return true;
        }
        let registers =
            self.holders(base, 64).filter(|&(cell, _)| self.machine.cells.register(cell).is_some());
        let rank = |&(cell, _): &(Cell, i64)| (self.cursor.lasts(cell), std::cmp::Reverse(cell));
        let Some((cell, distance)) = registers.max_by_key(rank) else { return false };
        self.register(cell) && self.add(distance.wrapping_add(offset))
    }

    /// By the operation that made `value`.
    fn computed(&mut self, value: Value, bits: u16) -> bool {
        let graph = &self.machine.graph;
        self.attempt(|search| match graph.node(value) {
            Node::Entry(root) => search.entry(root, bits),
            Node::Load(address, bytes) => search.value(address, 64) && search.push(Op::Load(bytes)),
            _ if !search.renderer.sources.recompute => false,
            Node::Float(op, format, left, right) => {
                search.value(left, format.bits())
                    && search.value(right, format.bits())
                    && search.push(Op::Float(op, format))
            }
            Node::Convert(from, to, number) => {
                search.value(number, from.bits()) && search.push(Op::Convert(from, to))
            }
            Node::Binary(op, left, right) => {
                let (left_bits, right_bits) = graph.demanded(op, bits, right);
                search.value(left, left_bits)
                    && search.value(right, right_bits)
                    && search.push(Op::Binary(op))
            }
            _ => false,
        })
    }

    /// A caller describes an argument only as wide as it is passed.
    fn entry(&mut self, root: Reg, bits: u16) -> bool {
        let Machine { arguments, constant_arguments, registers, .. } = self.machine;
        let passes = |&reg: &Reg| {
            reg.is_physical() && registers[reg].root == root && registers[reg].bits >= bits
        };
        let Renderer { is_inlined, sources, .. } = *self.renderer;
        let is_safe =
            !is_inlined || sources.inlined_entry_values || constant_arguments.0.iter().any(passes);
        if !is_safe || !arguments.iter().any(passes) {
            return false;
        }
        self.met_entry = true;
        let whole = part(self.machine, root, 0, registers[root].bits.min(64));
        self.entry_values && whole.is_some_and(|reg| self.push(Op::Entry(reg)))
    }

    /// From a sum, difference or exclusive or that used `value`, and its other operand.
    fn inverted(&mut self, value: Value, bits: u16) -> bool {
        if self.inverting || !self.renderer.sources.recompute {
            return false;
        }
        self.inverting = true;
        let found = self
            .machine
            .graph
            .invertible_uses(value)
            .take(INVERSES)
            .any(|user| self.attempt(|search| search.invert(user, value, bits)));
        self.inverting = false;
        found
    }

    fn invert(&mut self, user: Value, value: Value, bits: u16) -> bool {
        let graph = &self.machine.graph;
        let Node::Binary(op, left, right) = graph.node(user) else { return false };
        let (is_left, other, distance) =
            match (graph.distance(left, value, bits), graph.distance(right, value, bits)) {
                (Some(distance), None) => (true, right, distance),
                (None, Some(distance)) => (false, left, distance),
                _ => return false,
            };
        let found = match (op, is_left) {
            (BinaryOp::Sub, false) => {
                self.holders(user, bits).next().is_some()
                    && self.value(other, bits)
                    && self.held(user, bits)
            }
            _ => self.held(user, bits) && self.value(other, bits),
        };
        let inverse = match (op, is_left) {
            (BinaryOp::Xor, _) => BinaryOp::Xor,
            (BinaryOp::Sub, true) => BinaryOp::Add,
            _ => BinaryOp::Sub,
        };
        found && self.push(Op::Binary(inverse)) && self.add(wrap(distance, bits))
    }
}
