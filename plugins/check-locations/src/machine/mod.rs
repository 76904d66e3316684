//! Registers and memory along one path, and what instructions do to them.

use crate::frame::{CANONICAL_FRAME_ADDRESS, Frame, is_on_stack};
use crate::trail::Trail;
use mirpipe_plugin_api::ir::{Flags, Function, Instruction, Operand, Reg, RegMask, RegOperand};
use mirpipe_plugin_api::{BinaryOp, Effect, Effects, Formula, Op, RegisterFile, Target, WriteKind};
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
    /// By mask, each root register that it does not wholly preserve, with the low bits that it does.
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
                let unknown = self.unknown();
                self.cells.set(Cell::Root(self.registers[member].root), unknown);
            }
        }
    }

    pub fn forget(&mut self, reg: Reg) {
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

    pub fn effects(&self, instruction: &Instruction) -> Effects {
        let mut effects = Effects::default();
        match (self.function.opcode(instruction), instruction.reg(0), instruction.reg(1)) {
            ("COPY", Some(to), Some(from)) => effects.write(to.reg, Formula::reg(from.reg)),
            _ => self.target.describe(self.function, instruction, &mut effects),
        }
        effects
    }

    /// Does what the callee of `call` may do, up to its return.
    pub fn enter(&mut self, call: &Instruction) {
        self.forget_shared_memory();
        if call.is(Flags::RETURN) {
            self.cells.set(Cell::Left, 1);
        }
        for operand in call.operands.iter() {
            let &Operand::Mask(mask) = operand else { continue };
            for index in 0..self.clobbers.get(mask as usize).map_or(0, Vec::len) {
                let (root, kept) = self.clobbers[mask as usize][index];
                let value = low(self.root(root), kept) | self.unknown().unbounded_shl(kept.into());
                self.cells.set(Cell::Root(root), value);
            }
        }
        for (_, def) in call.defs().filter(|(_, def)| def.reg.is_physical()) {
            if self.registers[def.reg].root != self.registers.stack_pointer {
                let unknown = self.unknown();
                self.cells.set(Cell::Root(self.registers[def.reg].root), unknown);
            }
        }
    }

    /// Runs an instruction that is not a call. Returns whether the stack pointer is still known.
    pub fn execute(&mut self, instruction: &Instruction) -> bool {
        let mut writes: SmallVec<[(Reg, u128); 4]> = SmallVec::new();
        let mut stores: SmallVec<[(u64, u8, Option<u128>); 2]> = SmallVec::new();
        for effect in self.effects(instruction).0.iter() {
            match effect {
                Effect::Write { reg, bits, value } if reg.is_physical() => {
                    let known = if *bits == 0 { 128 } else { *bits };
                    let rest = self.unknown().unbounded_shl(known.into());
                    writes
                        .extend(self.evaluate(value).map(|value| (*reg, low(value, known) | rest)));
                }
                Effect::Store { address, bytes, value }
                    if self.is_in_frame(address, instruction) =>
                {
                    let value = self.evaluate(value);
                    stores.extend(
                        self.evaluate(address).map(|address| (address as u64, *bytes, value)),
                    );
                }
                _ => {}
            }
        }
        if stores.is_empty() && instruction.is(Flags::MAY_STORE) {
            self.store_somewhere(instruction);
        }
        for (address, bytes, value) in stores {
            self.store(address, bytes.into(), value);
        }
        let unknown = self.undescribed_defs(instruction, &writes);
        unknown.iter().for_each(|&reg| self.forget(reg));
        writes.into_iter().for_each(|(reg, value)| self.write(reg, value));
        unknown.iter().all(|&reg| self.registers[reg].root != self.registers.stack_pointer)
    }

    /// Whether a store's address is a fixed place in the frame. Any other might hit a private slot
    /// only by an index that the program never has.
    fn is_in_frame(&self, address: &Formula, instruction: &Instruction) -> bool {
        let is_fixed = |op: &Op| match *op {
            Op::Reg(reg) => reg == self.registers.stack_pointer || self.frame.base(reg).is_some(),
            Op::Load(_) | Op::Symbol(_) | Op::Entry(_) => false,
            _ => true,
        };
        let names_private_slot = instruction.memory.iter().any(|access| {
            self.frame.address(access.slot).is_some_and(|address| self.frame.is_private(address))
        });
        names_private_slot || address.ops().iter().all(is_fixed)
    }

    fn store_somewhere(&mut self, instruction: &Instruction) {
        self.forget_shared_memory();
        for access in instruction.memory.iter().filter(|access| access.store) {
            if let Some(address) = self.frame.address(access.slot) {
                match access.size {
                    0 => self.store(address, self.function[access.slot].size, None),
                    size => {
                        self.store(address.wrapping_add_signed(access.offset), size.into(), None)
                    }
                }
            }
        }
    }

    /// An implicit definition that overlaps an explicit one only marks liveness.
    fn undescribed_defs(
        &self,
        instruction: &Instruction,
        writes: &[(Reg, u128)],
    ) -> SmallVec<[Reg; 4]> {
        let defs = || instruction.defs().map(|(_, def)| def).filter(|def| def.reg.is_physical());
        let shares_bits = |reg: Reg, other: Reg| {
            self.registers[reg].root == self.registers[other].root
                && self.registers.overlap(reg, other)
        };
        let is_covered = |def: &RegOperand| {
            writes.iter().any(|&(reg, _)| shares_bits(reg, def.reg))
                || def.is(RegOperand::IMPLICIT)
                    && defs().any(|other| {
                        !other.is(RegOperand::IMPLICIT)
                            && self.registers.overlap(other.reg, def.reg)
                    })
        };
        defs().filter(|def| !is_covered(def)).map(|def| def.reg).collect()
    }
}

fn clobbered_by(mask: &RegMask, registers: &RegisterFile) -> Vec<(Reg, u16)> {
    let is_plain_root = |&reg: &Reg| {
        reg != registers.stack_pointer
            && registers[reg].root == reg
            && registers[reg].sub_registers.iter().all(|&part| registers[part].root == reg)
    };
    let roots = (0..registers.registers.len()).map(Reg::new).filter(is_plain_root);
    let kept = |root: Reg| {
        let parts = registers[root]
            .sub_registers
            .iter()
            .filter(|&&part| registers[part].offset == 0 && mask.preserves(part));
        (root, parts.map(|&part| registers[part].bits).max().unwrap_or(0))
    };
    roots.filter(|&root| !mask.preserves(root)).map(kept).collect()
}
