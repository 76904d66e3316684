//! One function's values, cells and frame.

use super::{Cell, Cells, Graph, Layout, Value};
use crate::expressions::computes;
use mirpipe_plugin_api::facts::ConstantArguments;
use mirpipe_plugin_api::ir::{DebugForm, DebugOperand, Function, Instruction, Reg, Slot};
use mirpipe_plugin_api::value::Link;
use mirpipe_plugin_api::{Op, RegisterFile};
use std::collections::BTreeSet;

/// The values of one function, and what is fixed about its machine.
pub struct Machine<'f> {
    /// The function.
    pub function: &'f Function,
    /// The target's registers.
    pub registers: &'f RegisterFile,
    /// The values.
    pub graph: Graph,
    /// The cells.
    pub cells: Cells,
    /// The stack objects' addresses.
    pub layout: Layout,
    /// The stack pointer's cell.
    pub stack_pointer: Option<Cell>,
    /// The registers in which arguments arrive.
    pub(super) arguments: BTreeSet<Reg>,
    /// Those that are known to get only constants.
    pub(super) constant_arguments: ConstantArguments,
    /// Whether any two cells overlap.
    pub(super) has_tuples: bool,
}

impl<'f> Machine<'f> {
    pub(super) fn new(function: &'f Function, registers: &'f RegisterFile) -> Self {
        let cells = Cells::new(function, registers);
        Self {
            function,
            registers,
            graph: Graph::default(),
            layout: Layout::new(function, registers),
            stack_pointer: cells.of_register(registers.stack_pointer, registers),
            arguments: function
                .live_ins
                .iter()
                .copied()
                .chain(named_arguments(function).map(|it| it.0))
                .collect(),
            constant_arguments: function.fact().unwrap_or_default(),
            has_tuples: cells.any_overlap(registers),
            cells,
        }
    }

    /// What `reg` holds in `state`, zero-extended.
    #[inline]
    pub fn read_register(&mut self, state: &[Value], reg: Reg) -> Value {
        self.cells.read_register(&mut self.graph, state, reg, self.registers)
    }

    /// The first `bytes` that `slot` holds in `state`.
    pub fn read_slot(&mut self, state: &[Value], slot: Slot, bytes: u16) -> Value {
        self.cells.read_slot(&mut self.graph, state, slot, 0, bytes)
    }

    /// The address of `slot`.
    pub fn slot_address(&mut self, slot: Slot) -> Value {
        let place = self.layout.address(self.function, slot);
        place.map_or(Value::NOTHING, |(base, offset)| self.graph.offset(base, offset))
    }

    /// The value of a describer's `formula` about `instruction`, in the state before it.
    pub fn evaluate(
        &mut self,
        formula: &[Op],
        state: &[Value],
        instruction: &Instruction,
    ) -> Value {
        let Self { graph, layout, cells, registers, function, .. } = self;
        graph.evaluate(formula, |graph, op, address| match op {
            Op::Reg(reg) => cells.read_register(graph, state, reg, registers),
            Op::Load(bytes) => match layout.accessed(graph, function, address, instruction) {
                Some((slot, offset)) => cells.read_slot(graph, state, slot, offset, bytes.into()),
                None => Value::NOTHING,
            },
            _ => Value::NOTHING,
        })
    }

    /// Notes the stack and frame pointers after an instruction of the prologue.
    pub(super) fn follow_prologue(&mut self, state: &[Value]) {
        let stack_pointer = self.read_register(state, self.registers.stack_pointer);
        let frame_pointer = self.read_register(state, self.registers.frame_pointer);
        self.layout.set_up(&self.graph, self.function, stack_pointer, frame_pointer);
    }

    /// Leaves in `state` what reaches a landing pad. The call's own convention may preserve more,
    /// but a callee that throws never runs the epilogue which would restore it.
    pub(super) fn unwind(&mut self, state: &mut [Value]) {
        for cell in self.cells.all() {
            let Some(root) = self.cells.register(cell) else { continue };
            let (held, width) = (&mut state[cell.index()], self.cells.width(cell));
            match self.registers.bits_unwound(root) {
                0 => *held = Value::NOTHING,
                bits if bits < width => *held = self.graph.opaque(width, Link::low(*held, bits)),
                _ => {}
            }
        }
    }

    /// The unwinder pops the arguments that were pushed for the call which threw.
    pub(super) fn pop_arguments(&mut self, state: &mut [Value]) {
        let Some(cell) = self.stack_pointer else { return };
        let body = self.read_debug_register(state, self.registers.stack_pointer);
        let pushed = self.graph.distance(state[cell.index()], body, 64);
        if pushed.is_none_or(|bytes| bytes > 0) {
            // With a frame pointer, an `alloca` may have moved the stack pointer too.
            let fixed = pushed.is_some() && !self.layout.has_frame_pointer();
            state[cell.index()] = if fixed { body } else { self.graph.opaque(64, None) };
        }
    }

    /// What `reg` means in a debug instruction. LLVM addresses a stack object from the stack or
    /// frame pointer of the function's body, even before the prologue or among pushed arguments.
    pub fn read_debug_register(&mut self, state: &[Value], reg: Reg) -> Value {
        match self.layout.in_body(self.function, reg, self.registers) {
            Some((base, offset)) => self.graph.offset(base, offset),
            None => self.read_register(state, reg),
        }
    }
}

/// The registers that the function's parameters are said to be in before any code runs. An
/// argument that the code never reads is among these, though it is not live on entry.
/// Each comes with the size of what it holds, or 0 if that is unknown.
pub(super) fn named_arguments(function: &Function) -> impl Iterator<Item = (Reg, u64)> {
    let leading = function.insts().map(|(_, each)| each).take_while(|each| !each.emits_code());
    leading.filter_map(|instruction| {
        let value = instruction.debug_value().filter(|value| !computes(&value.expression))?;
        let variable = function.metadata.variables.get(value.var.index())?;
        let [DebugOperand::Reg(reg, _)] = *value.operands else { return None };
        let is_own = variable.argument != 0 && variable.scope == function.scope;
        let bits = value.expression.fragment().map_or(variable.bits, |part| part.bits);
        (is_own && value.form == DebugForm::Direct).then_some((reg, bits))
    })
}
