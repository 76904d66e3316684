//! Tests whether a register holds an IR value, by computing both on sample inputs.
//!
//! Loads, calls, `PHI`s and arguments get arbitrary values. The target's descriptions carry them
//! through the machine code, and the IR's operators through the DAG.

use crate::Context;
use crate::dag::Order;
use crate::demand::mask;
use crate::homes::Homes;
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{DebugOperand, Flags, Inst, Instruction, Reg, RegOperand, SubReg};
use mirpipe_plugin_api::{BinaryOp, Effect, Effects, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The first sample has every input 0 and the second all ones; the rest are pseudo-random.
const COUNT: usize = 24;
/// How many nodes or instructions deep a value is followed.
const MAX_DEPTH: u32 = 48;

type Samples = [u64; COUNT];

pub struct Sampler<'a> {
    context: &'a Context<'a>,
    homes: &'a Homes,
    nodes: FxHashMap<Order, Option<Samples>>,
    registers: FxHashMap<Reg, Samples>,
}

impl<'a> Sampler<'a> {
    /// `homes` must hold only what is certain.
    pub fn new(context: &'a Context<'a>, homes: &'a Homes) -> Self {
        Self { context, homes, nodes: FxHashMap::default(), registers: FxHashMap::default() }
    }

    /// Whether the low bits of `home` equal the node in every sample.
    pub fn confirms(&mut self, order: Order, home: DebugOperand) -> bool {
        let value = SourceValue::Instruction(order);
        let Some(expected) = self.value(value, 0) else { return false };
        self.operand(home).map(|found| field(found, 0, self.context.dag.bits(value)))
            == Some(expected)
    }

    /// Whether `address`, as `inst` computes it, is that of the load `order` in every sample.
    pub fn confirms_address(&mut self, order: Order, inst: Inst, address: &[Op]) -> bool {
        let expected = self.context.dag.operand(order, 0).and_then(|at| self.value(at, 0));
        expected.is_some() && expected == self.formula(address, inst, 0)
    }

    fn value(&mut self, value: SourceValue, depth: u32) -> Option<Samples> {
        let bits = Some(self.context.dag.bits(value)).filter(|bits| (1..=64).contains(bits))?;
        let samples = match (value, self.homes.get(value)) {
            (_, Some(home)) => self.operand(home)?,
            (SourceValue::Constant(constant), _) => [constant.words[0]; COUNT],
            (SourceValue::Instruction(order), _) if depth < MAX_DEPTH => {
                if !self.nodes.contains_key(&order) {
                    self.nodes.insert(order, None);
                    let samples = self.node(order, depth + 1);
                    self.nodes.insert(order, samples);
                }
                self.nodes[&order]?
            }
            _ => return None,
        };
        Some(field(samples, 0, bits))
    }

    fn node(&mut self, order: Order, depth: u32) -> Option<Samples> {
        use BinaryOp::*;
        let dag = &self.context.dag;
        let opcode = dag.nodes[order as usize].opcode;
        let (op, signed) = match opcode {
            "trunc" | "zext" | "ptrtoint" | "inttoptr" => (None, false),
            "sext" => (None, true),
            "add" => (Some(Add), false),
            "sub" => (Some(Sub), false),
            "mul" => (Some(Mul), false),
            "and" => (Some(And), false),
            "or" => (Some(Or), false),
            "xor" => (Some(Xor), false),
            "shl" => (Some(Shl), false),
            "lshr" => (Some(LShr), false),
            "ashr" => (Some(AShr), true),
            "urem" => (Some(URem), false),
            "getelementptr" => return self.element(order, depth),
            _ => return None,
        };
        let first = dag.operand(order, 0)?;
        let bits = dag.bits(first);
        let left = self.value(first, depth)?;
        let left = if signed { sign_extend(left, bits) } else { left };
        let Some(op) = op else { return Some(left) };
        let mut right = self.value(dag.operand(order, 1)?, depth)?;
        if matches!(op, Shl | LShr | AShr) {
            // A larger amount makes poison, so any result will do: take the processors'.
            right = right.map(|amount| amount % u64::from(bits.max(32)));
        }
        Some(apply(op, left, right))
    }

    fn element(&mut self, order: Order, depth: u32) -> Option<Samples> {
        let dag = &self.context.dag;
        let source = dag.nodes[order as usize].source;
        let base = self.value(dag.operand(order, 0)?, depth)?;
        let mut sum = apply(BinaryOp::Add, base, [source.offset? as u64; COUNT]);
        for (index, &stride) in dag.operands(order).skip(1).zip(&source.strides) {
            let index = sign_extend(self.value(index, depth)?, dag.bits(index));
            sum = apply(BinaryOp::Add, sum, apply(BinaryOp::Mul, index, [stride as u64; COUNT]));
        }
        Some(sum)
    }

    fn operand(&mut self, operand: DebugOperand) -> Option<Samples> {
        let context = self.context;
        match operand {
            DebugOperand::Reg(reg, sub) => Some(self.part(reg, sub, Inst::NONE, 0)),
            DebugOperand::Ref(reference) => {
                let resolved = context.numbering.resolve(reference)?;
                let (reg, writer) = context.register(reference)?;
                let whole = self.part(reg, SubReg::NONE, writer, 0);
                Some(field(whole, resolved.offset.into(), resolved.bits.map_or(64, u32::from)))
            }
            _ => None,
        }
    }

    /// Part of a virtual register, or of a physical one as `writer` or the caller left it.
    fn part(&mut self, reg: Reg, sub: SubReg, writer: Inst, depth: u32) -> Samples {
        let registers = self.context.ssa.registers;
        let whole = if reg.is_physical() {
            let register = &registers[reg];
            let root = arbitrary(u64::from(writer.0) << 32 | u64::from(register.root.0));
            field(root, register.offset.into(), register.bits.into())
        } else if let Some(&known) = self.registers.get(&reg) {
            known
        } else {
            let computed = if depth < MAX_DEPTH { self.definition(reg, depth + 1) } else { None };
            let bits = self.context.ssa.bits(reg).into();
            let samples = field(computed.unwrap_or_else(|| arbitrary(reg.0.into())), 0, bits);
            *self.registers.entry(reg).or_insert(samples)
        };
        registers
            .sub_index(sub)
            .map_or(whole, |sub| field(whole, sub.offset.into(), sub.bits.into()))
    }

    fn definition(&mut self, reg: Reg, depth: u32) -> Option<Samples> {
        let Context { function, ssa, numbering, .. } = self.context;
        let inst = ssa.def(reg)?.inst;
        let instruction = &function[inst];
        let mut input = |index| {
            let RegOperand { reg, sub, .. } = instruction.reg(index)?;
            Some(self.part(reg, sub, numbering.writer(inst).unwrap_or(Inst::NONE), depth))
        };
        let opcode = function.opcode(instruction);
        match opcode {
            "COPY" => input(1),
            "SUBREG_TO_REG" | "INSERT_SUBREG" => {
                let sub = ssa.registers.sub_index(SubReg::from_llvm(instruction.imm(3)? as u32))?;
                let rest = if opcode == "INSERT_SUBREG" { input(1)? } else { [0; COUNT] };
                let rest = rest.map(|each| each & !mask(sub.bits.into()));
                (sub.offset == 0).then_some(apply(BinaryOp::Or, rest, input(2)?))
            }
            _ => self.described(instruction, inst, reg, depth),
        }
    }

    fn described(
        &mut self,
        instruction: &Instruction,
        inst: Inst,
        result: Reg,
        depth: u32,
    ) -> Option<Samples> {
        if instruction.is(Flags::META) {
            return None;
        }
        let mut effects = Effects::default();
        self.context.target.describe(self.context.function, instruction, &mut effects);
        effects.0.iter().find_map(|effect| match effect {
            Effect::Write { reg, bits: 0, value } if *reg == result => {
                self.formula(value.ops(), inst, depth)
            }
            _ => None,
        })
    }

    fn formula(&mut self, formula: &[Op], inst: Inst, depth: u32) -> Option<Samples> {
        let mut stack = SmallVec::<[Samples; 4]>::new();
        let unknown = |index: usize| arbitrary(!(u64::from(inst.0) << 32 | index as u64));
        for (index, &op) in formula.iter().enumerate() {
            let top = match op {
                Op::Const(value) => [value as u64; COUNT],
                Op::Reg(reg) if reg.is_virtual() => self.part(reg, SubReg::NONE, Inst::NONE, depth),
                Op::Reg(_) | Op::Entry(_) | Op::Symbol(_) | Op::Slot(_) => unknown(index),
                Op::Load(bytes) => {
                    stack.pop().map(|_| field(unknown(index), 0, u32::from(bytes) * 8))?
                }
                Op::ZeroExtend(bits) => field(stack.pop()?, 0, bits.into()),
                Op::SignExtend(bits) => sign_extend(stack.pop()?, bits.into()),
                Op::Binary(op) => {
                    let right = stack.pop()?;
                    apply(op, stack.pop()?, right)
                }
                Op::Test(_) => stack.pop().map(|_| field(unknown(index), 0, 1))?,
                _ => return None,
            };
            stack.push(top);
        }
        stack.pop()
    }
}

fn arbitrary(seed: u64) -> Samples {
    let mix = |word: u64| (word ^ word >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    std::array::from_fn(|index| match index {
        0 => 0,
        1 => u64::MAX,
        _ => mix(mix(mix(seed).wrapping_add(index as u64))).rotate_left(32),
    })
}

fn field(samples: Samples, offset: u32, bits: u32) -> Samples {
    samples.map(|each| each.checked_shr(offset).unwrap_or(0) & mask(bits))
}

fn sign_extend(samples: Samples, bits: u32) -> Samples {
    let unused = 64 - bits.clamp(1, 64);
    samples.map(|each| ((each << unused) as i64 >> unused) as u64)
}

fn apply(op: BinaryOp, left: Samples, right: Samples) -> Samples {
    std::array::from_fn(|at| op.apply(left[at] as i64, right[at] as i64).unwrap_or(0) as u64)
}
