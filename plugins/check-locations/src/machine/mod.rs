//! Registers and memory along one path, and the values of formulas over them.

mod execute;

use crate::frame::{CANONICAL_FRAME_ADDRESS, Frame, is_on_stack};
use crate::terms::Terms;
use crate::trail::Trail;
use execute::named_roots;
use mirpipe_plugin_api::ir::{Constant, Function, Reg};
use mirpipe_plugin_api::value::Value;
use mirpipe_plugin_api::{Formula, Op, RegisterFile, Target, WriteKind};
use smallvec::SmallVec;

/// No register or slot has more bytes than this.
const MAX_SLOT_BYTES: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    /// The low 128 bits of a root register.
    Root(Reg),
    /// A byte of the frame, in one era.
    Byte(Value, u64),
    /// Changes whenever memory that pointers reach may have.
    Era,
    /// Whether a callee has taken over the whole frame.
    Left,
}

/// The era of the slots that no pointer reaches.
const PRIVATE: Value = Value::NOTHING;

pub struct Machine<'a> {
    pub function: &'a Function,
    pub registers: &'a RegisterFile,
    pub frame: &'a Frame,
    pub terms: Terms,
    target: &'a dyn Target,
    /// Each with a value. A byte also says which byte of that value it is.
    cells: Trail<Cell, (Value, u8)>,
    /// The root registers that matter. The others keep their entry values, which nothing equals.
    roots: Vec<Reg>,
}

impl<'a> Machine<'a> {
    pub fn new(
        function: &'a Function,
        target: &'a dyn Target,
        frame: &'a Frame,
        seed: u64,
    ) -> Self {
        let (registers, terms, cells) = (target.registers(), Terms::new(seed), Trail::new());
        let roots = named_roots(function, registers);
        Self { function, registers, frame, terms, target, cells, roots }
    }

    pub fn mark(&self) -> usize {
        self.cells.mark()
    }

    pub fn rewind(&mut self, mark: usize) {
        self.cells.rewind(mark);
    }

    pub fn constant(&mut self, Constant { words, .. }: Constant) -> Value {
        self.terms.graph.wide_constant(u128::from(words[1]) << 64 | u128::from(words[0]))
    }

    pub fn address(&mut self, address: u64) -> Value {
        self.terms.graph.constant(address as i64)
    }

    /// An address as a number, which those in the frame are.
    pub fn fixed(&self, address: Value) -> Option<u64> {
        let (base, offset) = self.terms.graph.strip(address, 64);
        (base == Value::ZERO).then_some(offset as u64)
    }

    fn set_root(&mut self, root: Reg, value: Value) {
        self.cells.set(Cell::Root(root), (value, 0));
    }

    fn root_on_entry(&mut self, root: Reg) -> Value {
        let pushed = u64::from(self.registers.return_address_bytes);
        match root == self.registers.stack_pointer {
            true => self.address(CANONICAL_FRAME_ADDRESS - pushed),
            false => self.terms.graph.entry(root, self.registers[root].bits.min(128)),
        }
    }

    fn root(&mut self, root: Reg) -> Value {
        self.cells.get(Cell::Root(root)).map_or_else(|| self.root_on_entry(root), |cell| cell.0)
    }

    /// Leaves only the low `bits` of a root register as they are.
    fn keep(&mut self, root: Reg, bits: u16) {
        let (old, unknown) = (self.root(root), self.terms.unknown(self.registers[root].bits));
        let new = if bits == 0 { unknown } else { self.terms.merged(unknown, old, 0, bits) };
        self.set_root(root, new);
    }

    /// The `bits` that a debugger finds from the first bit of `reg` on.
    pub fn register_and_above(&mut self, reg: Reg, bits: u16) -> Value {
        let (root, offset) = (self.root(self.registers[reg].root), self.registers[reg].offset);
        self.terms.graph.field(root, offset, bits.min(128u16.saturating_sub(offset)))
    }

    pub fn register(&mut self, reg: Reg) -> Value {
        self.register_and_above(reg, self.registers[reg].bits)
    }

    pub fn register_on_entry(&mut self, reg: Reg) -> Value {
        let register = &self.registers[reg];
        let root = self.root_on_entry(register.root);
        self.terms.graph.field(root, register.offset, register.bits)
    }

    pub fn write(&mut self, reg: Reg, value: Value) {
        let register = &self.registers[reg];
        let rest = match register.write {
            WriteKind::Keeps => self.root(register.root),
            WriteKind::Zeroes => Value::ZERO,
            WriteKind::Unspecified => self.terms.unknown(self.registers[register.root].bits),
        };
        let whole = self.terms.merged(rest, value, register.offset, register.bits);
        self.set_root(register.root, whole);
        // A tuple and its members are roots of their own.
        let has_members = |root: Reg| self.registers.overlap(root, reg) && root != register.root;
        let others: SmallVec<[_; 4]> =
            self.roots.iter().copied().filter(|&it| has_members(it)).collect();
        others.into_iter().for_each(|root| self.keep(root, 0));
    }

    fn forget(&mut self, reg: Reg) {
        let unknown = self.terms.unknown(self.registers[reg].bits);
        self.write(reg, unknown);
    }

    fn era(&self, address: Option<u64>) -> Value {
        let is_private = address.is_some_and(|address| self.frame.is_private(address));
        match is_private && self.cells.get(Cell::Left).is_none() {
            true => PRIVATE,
            false => self.cells.get(Cell::Era).map_or(Value::ZERO, |cell| cell.0),
        }
    }

    /// The value that has the byte at `base + offset`, and which of its bytes that is.
    fn byte(&mut self, base: Value, offset: i64) -> (Value, u8) {
        let address = (base == Value::ZERO).then_some(offset as u64);
        let era = self.era(address);
        address.and_then(|address| self.cells.get(Cell::Byte(era, address))).unwrap_or_else(|| {
            let aligned = self.terms.graph.offset(base, offset & !7);
            (self.terms.word(era, aligned), offset as u8 & 7)
        })
    }

    /// The first 16 of `bytes` at `address`.
    pub fn load(&mut self, address: Value, bytes: u16) -> Value {
        let (base, offset) = self.terms.graph.strip(address, 64);
        if base == Value::NOTHING {
            return base;
        }
        let bytes = (0..bytes.min(16)).map(|n| self.byte(base, offset.wrapping_add(n.into())));
        let bytes: SmallVec<[_; 16]> = bytes.collect();
        let (mut loaded, mut bits) = (Value::ZERO, 0);
        for run in bytes.chunk_by(|a, b| (a.0, a.1 + 1) == *b) {
            let width = 8 * run.len() as u16;
            let part = self.terms.graph.field(run[0].0, 8 * u16::from(run[0].1), width);
            (loaded, bits) = (self.terms.merged(loaded, part, bits, width), bits + width);
        }
        loaded
    }

    fn store(&mut self, address: u64, bytes: u64, value: Option<Value>) {
        let mut part = Value::NOTHING;
        for n in 0..bytes.min(MAX_SLOT_BYTES) {
            if n % 16 == 0 {
                part = value.filter(|_| n == 0).unwrap_or_else(|| self.terms.unknown(128));
            }
            let address = address.wrapping_add(n);
            self.cells.set(Cell::Byte(self.era(Some(address)), address), (part, n as u8 % 16));
        }
    }

    fn forget_shared_memory(&mut self) {
        let era = self.terms.unknown(1);
        self.cells.set(Cell::Era, (era, 0));
    }

    /// Whether `reg` is the stack pointer, or another base of the frame.
    pub fn addresses_frame(&self, reg: Reg) -> bool {
        reg == self.registers.stack_pointer || self.frame.base(reg).is_some()
    }

    /// Whether `address` is on the part of the stack that a callee takes for its own.
    pub fn is_below_stack(&mut self, address: Value) -> bool {
        let top = self.register(self.registers.stack_pointer);
        let both = self.fixed(address).zip(self.fixed(top));
        both.is_some_and(|(address, top)| is_on_stack(address) && is_on_stack(top) && address < top)
    }

    /// [`Value::NOTHING`] if the formula is malformed or undefined, or names a slot without a place.
    pub fn evaluate(&mut self, formula: &Formula) -> Value {
        // The evaluator lends the graph to its callback, and the machine needs it in its own place.
        let mut graph = std::mem::take(&mut self.terms.graph);
        let value = graph.evaluate(formula.ops(), |graph, op, address| {
            std::mem::swap(graph, &mut self.terms.graph);
            let value = self.read(op, address);
            std::mem::swap(graph, &mut self.terms.graph);
            value.unwrap_or(Value::NOTHING)
        });
        self.terms.graph = graph;
        value
    }

    fn read(&mut self, op: Op, address: Value) -> Option<Value> {
        match op {
            Op::Reg(reg) => reg.is_physical().then(|| self.register(reg)),
            Op::Entry(reg) => reg.is_physical().then(|| self.register_on_entry(reg)),
            Op::Slot(slot) => self.frame.address(slot).map(|address| self.address(address)),
            Op::Load(bytes) => Some(self.load(address, bytes.into())),
            _ => None,
        }
    }
}
