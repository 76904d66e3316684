//! Proves that a register holds an IR value, by spelling both in the value language.
//!
//! The results of loads, calls and `PHI`s, and the arguments, are opaque. The target's descriptions
//! carry them through the machine code, and the IR's operators through the DAG.

use crate::homes::Homes;
use mirpipe_analysis::selection::{Context, Order};
use mirpipe_analysis::source::{Sized, constant, operation};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{DebugOperand, Flags, Inst, Reg, RegOperand, SubReg};
use mirpipe_plugin_api::value::{BinaryOp, Graph, Op, Value, mask};
use mirpipe_plugin_api::{Effect, Effects};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many nodes or instructions deep a value is followed.
const MAX_DEPTH: u32 = 48;

pub struct Prover<'a> {
    context: &'a Context<'a>,
    homes: &'a Homes,
    graph: Graph,
    nodes: FxHashMap<Order, Value>,
    /// A virtual register, or a physical root with the instruction that wrote it.
    registers: FxHashMap<(Reg, Inst), Value>,
}

impl<'a> Prover<'a> {
    /// `homes` must hold only what is certain.
    pub fn new(context: &'a Context<'a>, homes: &'a Homes) -> Self {
        let (graph, nodes, registers) = Default::default();
        Self { context, homes, graph, nodes, registers }
    }

    /// Whether the low bits of `home` are the node.
    pub fn confirms(&mut self, order: Order, home: DebugOperand) -> bool {
        let (expected, bits) = self.value(SourceValue::Instruction(order), 0);
        let found = self.operand(home);
        self.graph.proves_equal(expected, found, bits)
    }

    /// Whether `address`, as a selected instruction computes it, is that of the load `order`.
    pub fn confirms_address(&mut self, order: Order, address: &[Op]) -> bool {
        let Some(operand) = self.context.dag.operand(order, 0) else { return false };
        let (expected, found) = (self.value(operand, 0).0, self.formula(address, 0));
        self.graph.proves_equal(expected, found, 64)
    }

    fn value(&mut self, value: SourceValue, depth: u32) -> Sized {
        let bits = self.context.dag.bits(value).min(128) as u16;
        let whole = match (value, self.homes.get(value)) {
            _ if !(1..=64).contains(&bits) => Value::NOTHING,
            (_, Some(home)) => self.operand(home),
            (SourceValue::Instruction(order), _) if depth < MAX_DEPTH => {
                self.node(order, depth + 1)
            }
            _ => constant(&mut self.graph, value).0,
        };
        (self.graph.low(whole, bits), bits)
    }

    fn node(&mut self, order: Order, depth: u32) -> Value {
        if let Some(&known) = self.nodes.get(&order) {
            return known;
        }
        if let Some((home, bits)) = self.homes.low_part(SourceValue::Instruction(order)) {
            let (held, rest) = (self.operand(home), self.graph.opaque(64, None));
            let low = self.graph.low(held, bits);
            let high = self.graph.with_constant(BinaryOp::Shl, rest, bits.into());
            return *self.nodes.entry(order).or_insert(self.graph.binary(BinaryOp::Or, low, high));
        }
        self.nodes.insert(order, Value::NOTHING);
        let Context { function, dag, .. } = self.context;
        let operands: SmallVec<[_; 4]> =
            dag.operands(order).map(|it| self.value(it, depth)).collect();
        let source = dag.nodes[order as usize].source;
        let value = operation(&mut self.graph, &function.metadata, source, &operands);
        self.nodes.insert(order, value.unwrap_or(Value::NOTHING));
        self.nodes[&order]
    }

    fn operand(&mut self, operand: DebugOperand) -> Value {
        let context = self.context;
        match operand {
            DebugOperand::Reg(reg, sub) => self.part(reg, sub, Inst::NONE, 0),
            DebugOperand::Ref(reference)
                if let Some(resolved) = context.numbering.resolve(reference)
                    && let Some((reg, writer)) = context.register(reference) =>
            {
                let whole = self.part(reg, SubReg::NONE, writer, 0);
                self.graph.field(whole, resolved.offset, resolved.bits.unwrap_or(64))
            }
            _ => Value::NOTHING,
        }
    }

    /// Part of a virtual register, or of a physical one as `writer` or the caller left it.
    fn part(&mut self, reg: Reg, sub: SubReg, writer: Inst, depth: u32) -> Value {
        let registers = self.context.ssa.registers;
        let whole = if reg.is_physical() {
            let (register, graph) = (&registers[reg], &mut self.graph);
            let root = *self
                .registers
                .entry((register.root, writer))
                .or_insert_with(|| graph.opaque(64, None));
            graph.field(root, register.offset, register.bits.min(64))
        } else {
            self.register(reg, depth)
        };
        registers.sub_index(sub).map_or(whole, |sub| self.graph.field(whole, sub.offset, sub.bits))
    }

    /// The low word of a virtual register.
    fn register(&mut self, reg: Reg, depth: u32) -> Value {
        if let Some(&known) = self.registers.get(&(reg, Inst::NONE)) {
            return known;
        }
        let bits =
            Some(self.context.ssa.bits(reg)).filter(|bits| (1..64).contains(bits)).unwrap_or(64);
        let computed = if depth < MAX_DEPTH { self.definition(reg, depth + 1) } else { None };
        let value = match computed.filter(|&value| value != Value::NOTHING) {
            Some(value) => self.graph.low(value, bits),
            None => self.graph.opaque(bits, None),
        };
        *self.registers.entry((reg, Inst::NONE)).or_insert(value)
    }

    fn definition(&mut self, reg: Reg, depth: u32) -> Option<Value> {
        let Context { function, ssa, numbering, .. } = self.context;
        let inst = ssa.def(reg)?.inst;
        let instruction = &function[inst];
        let mut input = |index| {
            let RegOperand { reg, sub, .. } = instruction.reg(index)?;
            let writer = numbering.writer(inst);
            // Without a writer in its block, only the entry's physical registers are the arguments.
            let is_known = reg.is_virtual()
                || writer.is_some()
                || ssa.def(instruction.reg(0)?.reg)?.block.0 == 0;
            is_known.then(|| self.part(reg, sub, writer.unwrap_or(Inst::NONE), depth))
        };
        match function.opcode(instruction) {
            "COPY" => input(1),
            opcode @ ("SUBREG_TO_REG" | "INSERT_SUBREG") => {
                let sub = ssa.registers.sub_index(SubReg::from_llvm(instruction.imm(3)? as u32));
                let bits = sub.filter(|sub| sub.offset == 0)?.bits;
                let rest = if opcode == "INSERT_SUBREG" { input(1)? } else { Value::ZERO };
                let inserted = input(2)?;
                let rest = self.graph.with_constant(BinaryOp::And, rest, !mask(bits));
                Some(self.graph.binary(BinaryOp::Or, rest, inserted))
            }
            _ if instruction.is(Flags::META) => None,
            _ => self.described(inst, reg, depth),
        }
    }

    fn described(&mut self, inst: Inst, result: Reg, depth: u32) -> Option<Value> {
        let (Context { function, target, .. }, mut effects) = (self.context, Effects::default());
        target.describe(function, &function[inst], &mut effects);
        effects.0.iter().find_map(|effect| match effect {
            Effect::Write { reg, bits: 0, value } if *reg == result => {
                Some(self.formula(value.ops(), depth))
            }
            _ => None,
        })
    }

    fn formula(&mut self, formula: &[Op], depth: u32) -> Value {
        let read = formula.iter().filter_map(|op| match *op {
            Op::Reg(reg) if reg.is_virtual() => Some(self.register(reg, depth)),
            _ => None,
        });
        let mut read = read.collect::<SmallVec<[_; 4]>>().into_iter();
        self.graph.evaluate(formula, |graph, op, _| match op {
            Op::Reg(reg) if reg.is_virtual() => read.next().unwrap_or(Value::NOTHING),
            Op::Load(bytes) => graph.opaque(u16::from(bytes) * 8, None),
            _ => Value::NOTHING,
        })
    }
}
