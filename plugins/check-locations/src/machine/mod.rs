//! Registers and memory along one path, and the values of formulas over them.

mod execute;

use crate::frame::{CANONICAL_FRAME_ADDRESS, Frame, is_on_stack};
use crate::trail::Trail;
use execute::clobbered_by;
use mirpipe_plugin_api::ir::{Constant, Function, Reg};
use mirpipe_plugin_api::{BinaryOp, Formula, Op, RegisterFile, Target, WriteKind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The most bytes of one slot that are followed.
const MAX_SLOT_BYTES: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    /// The low 128 bits of a root register.
    Root(Reg),
    Private(u64),
    /// A byte that pointers may reach, in one era.
    Shared(u64, u64),
    /// Changes whenever shared memory may have.
    Era,
    /// Whether a callee has taken over the whole frame.
    Left,
}

pub struct Machine<'a> {
    pub function: &'a Function,
    pub registers: &'a RegisterFile,
    pub frame: &'a Frame,
    target: &'a dyn Target,
    cells: Trail<Cell, u128>,
    /// By mask, what [`clobbered_by`] gives.
    clobbers: Vec<Vec<(Reg, u16)>>,
    /// The operands of each comparison, by the number that stands for its flags.
    comparisons: FxHashMap<u32, (i64, i64)>,
    seed: u64,
    unknowns: u64,
}

/// The low `bits` of `value`.
pub fn low(value: u128, bits: u16) -> u128 {
    value & !u128::MAX.unbounded_shl(bits.into())
}

/// The low `bits` of `value`, as a signed number.
pub fn signed(value: u128, bits: u16) -> i64 {
    let unused = 64 - bits.clamp(1, 64);
    (value as i64) << unused >> unused
}

/// The bits of `constant`, as one number.
pub fn number(constant: Constant) -> u128 {
    u128::from(constant.words[1]) << 64 | u128::from(constant.words[0])
}

impl<'a> Machine<'a> {
    pub fn new(
        function: &'a Function,
        target: &'a dyn Target,
        frame: &'a Frame,
        seed: u64,
    ) -> Self {
        let registers = target.registers();
        let clobbers = function.masks.iter().map(|mask| clobbered_by(mask, registers)).collect();
        let (cells, comparisons) = (Trail::new(), FxHashMap::default());
        Self { function, registers, frame, target, cells, clobbers, comparisons, seed, unknowns: 0 }
    }

    pub fn mark(&self) -> usize {
        self.cells.mark()
    }

    pub fn rewind(&mut self, mark: usize) {
        self.cells.rewind(mark);
    }

    /// The number that stands for the unknown called `name`.
    pub fn named(&self, name: impl Hash) -> u128 {
        let mut hasher = DefaultHasher::new();
        (self.seed, name).hash(&mut hasher);
        u128::from(hasher.finish()).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
    }

    pub fn unknown(&mut self) -> u128 {
        self.unknowns += 1;
        self.named(self.unknowns)
    }

    fn root_on_entry(&self, root: Reg) -> u128 {
        match root == self.registers.stack_pointer {
            true => {
                (CANONICAL_FRAME_ADDRESS - u64::from(self.registers.return_address_bytes)).into()
            }
            false => self.named(Cell::Root(root)),
        }
    }

    fn forget_root(&mut self, reg: Reg) {
        let unknown = self.unknown();
        self.cells.set(Cell::Root(self.registers[reg].root), unknown);
    }

    fn root(&self, root: Reg) -> u128 {
        self.cells.get(Cell::Root(root)).unwrap_or_else(|| self.root_on_entry(root))
    }

    /// What a debugger finds from the first bit of `reg` on.
    pub fn register_and_above(&self, reg: Reg) -> u128 {
        self.root(self.registers[reg].root).unbounded_shr(self.registers[reg].offset.into())
    }

    pub fn register(&self, reg: Reg) -> u128 {
        low(self.register_and_above(reg), self.registers[reg].bits)
    }

    pub fn register_on_entry(&self, reg: Reg) -> u128 {
        let register = &self.registers[reg];
        low(self.root_on_entry(register.root).unbounded_shr(register.offset.into()), register.bits)
    }

    pub fn write(&mut self, reg: Reg, value: u128) {
        let register = &self.registers[reg];
        let rest = match register.write {
            WriteKind::Keeps => self.root(register.root),
            WriteKind::Zeroes => 0,
            WriteKind::Unspecified => self.unknown(),
        };
        let shift = |bits: u128| low(bits, register.bits).unbounded_shl(register.offset.into());
        self.cells.set(Cell::Root(register.root), rest & !shift(u128::MAX) | shift(value));
        // The members of a tuple are roots of their own.
        for &member in register.sub_registers.iter() {
            if self.registers[member].root != register.root {
                self.forget_root(member);
            }
        }
    }

    fn forget(&mut self, reg: Reg) {
        let unknown = self.unknown();
        self.write(reg, unknown);
    }

    fn byte(&self, address: u64) -> Cell {
        match self.frame.is_private(address) && self.cells.get(Cell::Left).is_none() {
            true => Cell::Private(address),
            false => Cell::Shared(self.cells.get(Cell::Era).unwrap_or(0) as u64, address),
        }
    }

    /// The first 16 of `bytes` at `address`.
    pub fn load(&self, address: u64, bytes: u16) -> u128 {
        (0..bytes.min(16)).rev().fold(0, |value, n| {
            let cell = self.byte(address.wrapping_add(n.into()));
            value << 8 | self.cells.get(cell).unwrap_or_else(|| self.named(cell)) & 0xff
        })
    }

    fn store(&mut self, address: u64, bytes: u64, value: Option<u128>) {
        for n in 0..bytes.min(MAX_SLOT_BYTES) {
            let byte =
                value.filter(|_| n < 16).map_or_else(|| self.unknown(), |value| value >> (8 * n));
            self.cells.set(self.byte(address.wrapping_add(n)), byte);
        }
    }

    fn forget_shared_memory(&mut self) {
        let era = self.unknown();
        self.cells.set(Cell::Era, era);
    }

    /// Whether `reg` is the stack pointer, or another base of the frame.
    pub fn addresses_frame(&self, reg: Reg) -> bool {
        reg == self.registers.stack_pointer || self.frame.base(reg).is_some()
    }

    /// Whether `address` is on the part of the stack that a callee takes for its own.
    pub fn is_below_stack(&self, address: u64) -> bool {
        let mut top = self.register(self.registers.stack_pointer) as u64;
        if self.cells.get(Cell::Left).is_none() {
            // An `alloca` of a random size may seem to have moved the stack pointer up.
            top = top.min(self.frame.bottom);
        }
        is_on_stack(address) && is_on_stack(top) && address < top
    }

    /// `None` if the formula is malformed, or names a slot without a place.
    pub fn evaluate(&mut self, formula: &Formula) -> Option<u128> {
        let mut stack: SmallVec<[u128; 8]> = SmallVec::new();
        for &op in formula.ops() {
            let value = match op {
                Op::Const(value) => (value as u64).into(),
                Op::Reg(reg) => reg.is_physical().then(|| self.register(reg))?,
                Op::Entry(reg) => reg.is_physical().then(|| self.register_on_entry(reg))?,
                Op::Symbol(_) => low(self.named(op), 64),
                Op::Slot(slot) => self.frame.address(slot)?.into(),
                Op::Load(bytes) => self.load(stack.pop()? as u64, bytes.into()),
                Op::ZeroExtend(bits) => low(stack.pop()?, bits.into()),
                Op::SignExtend(bits) => (signed(stack.pop()?, bits.into()) as u64).into(),
                Op::Binary(op) => {
                    let (right, left) = (stack.pop()? as i64, stack.pop()? as i64);
                    self.apply(op, left, right)
                }
                Op::Wide(_) | Op::Float(..) | Op::Convert(..) => return None,
                Op::Compare(bits) => {
                    let (right, left) =
                        (signed(stack.pop()?, bits.into()), signed(stack.pop()?, bits.into()));
                    let flags = self.unknown() as u32;
                    self.comparisons.insert(flags, (left, right));
                    flags.into()
                }
                Op::Test(relation) => {
                    let flags = stack.pop()? as u32;
                    let (left, right) = self
                        .comparisons
                        .get(&flags)
                        .copied()
                        .unwrap_or((self.named(flags) as i64, 0));
                    self.apply(relation, left, right)
                }
            };
            stack.push(value);
        }
        stack.pop()
    }

    /// Where the operator is undefined, its result is an unknown that depends on the operands.
    fn apply(&self, op: BinaryOp, left: i64, right: i64) -> u128 {
        op.apply(left, right)
            .map_or_else(|| low(self.named((op, left, right)), 64), |value| (value as u64).into())
    }
}
