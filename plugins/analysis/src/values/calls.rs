//! What each call passes, in terms of what a debugger can still read while the callee runs.
//!
//! That is constants, symbols, preserved registers, spill slots and entry values. After a tail call
//! the frame is gone, and registers and slots with it.

use super::machine::named_arguments;
use super::{Cursor, Node, Renderer, Sources, Trace, Value, Write};
use crate::is_inlined;
use mirpipe_plugin_api::ir::{
    CallArgument, Flags, Function, Inst, Instruction, Loc, Operand, Reg, RegOperand,
};
use mirpipe_plugin_api::{Fact, Formula, Register, RegisterFile};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A [`Trace`] at each call. A pass that has a trace publishes this, so that no other needs one.
#[derive(Default, Serialize, Deserialize)]
pub struct TracedCalls(pub Vec<TracedCall>);

impl Fact for TracedCalls {
    const NAME: &'static str = "traced-calls";
}

/// One call.
#[derive(Serialize, Deserialize)]
pub struct TracedCall {
    /// The instruction.
    pub inst: Inst,
    /// Its position among the instructions that emit code.
    pub ordinal: u32,
    /// The address that an indirect call goes to.
    pub target: Option<Reading>,
    /// Its arguments in registers.
    pub arguments: Vec<TracedArgument>,
}

/// One argument in a register.
#[derive(Serialize, Deserialize)]
pub struct TracedArgument {
    /// Its position, from 0.
    pub position: u32,
    /// Its register.
    pub reg: Reg,
    /// The register's low bits, up to 64.
    pub low: Option<Reading>,
    /// Whether those are the whole argument: any others are zero, or mean nothing.
    pub is_whole: bool,
    /// The instruction in the call's block that last wrote the register.
    pub writer: Inst,
}

/// How a debugger reads a value. It uses an entry value only if nothing else serves.
#[derive(Serialize, Deserialize)]
pub struct Reading {
    /// The value.
    pub formula: Formula,
    /// Whether it needs [`Sources::inlined_entry_values`].
    pub inlined_entry_value: bool,
}

impl TracedCalls {
    /// Reads `trace` at each call.
    pub fn new(trace: &mut Trace<'_>) -> Self {
        let (function, cells) = (trace.machine.function, trace.machine.cells.count());
        let sources = Sources {
            cells: true,
            entry_values: true,
            inlined_entry_values: false,
            recompute: true,
            frame_address: false,
        };
        let scalars = named_arguments(function).filter(|(_, bits)| (1..=64).contains(bits));
        let walk = Walk {
            function,
            cursor: Cursor::new(&trace.machine.graph, cells),
            trace,
            renderer: Renderer::new(sources),
            scalars: scalars.map(|(reg, _)| reg).collect(),
            has_inlined_code: function.metadata.scopes.iter().any(|it| it.inlined_at != Loc::NONE),
            writers: vec![Inst::NONE; cells],
            listed: function.calls.iter().map(|it| (it.inst, it.arguments.as_slice())).collect(),
        };
        Self(walk.calls())
    }
}

struct Walk<'a, 'f> {
    function: &'f Function,
    trace: &'a mut Trace<'f>,
    cursor: Cursor,
    renderer: Renderer,
    /// The registers in which a parameter of at most 64 bits arrives.
    scalars: Vec<Reg>,
    has_inlined_code: bool,
    /// By cell, the instruction in this block that last wrote it.
    writers: Vec<Inst>,
    listed: FxHashMap<Inst, &'f [CallArgument]>,
}

impl Walk<'_, '_> {
    fn calls(mut self) -> Vec<TracedCall> {
        let (mut calls, mut ordinal) = (Vec::new(), 0);
        for block in self.function.block_ids() {
            let code = || self.function.block_insts(block).filter(|(_, it)| it.emits_code());
            if !code().any(|(_, instruction)| instruction.is(Flags::CALL)) {
                ordinal += code().count() as u32;
                continue;
            }
            let start = self.trace.machine.cells.all().zip(self.trace.at_start(block));
            follow(self.trace, &mut self.cursor, start.map(|(cell, &value)| Write { cell, value }));
            self.writers.fill(Inst::NONE);
            for (inst, instruction) in code() {
                if instruction.is(Flags::CALL) {
                    calls.push(self.call(inst, ordinal));
                }
                let results = self.trace.results(inst);
                follow(self.trace, &mut self.cursor, results.iter().copied());
                results.iter().for_each(|write| self.writers[write.cell.index()] = inst);
                ordinal += 1;
            }
        }
        calls
    }

    /// Reads what the call `inst` passes, and moves the cursor into it.
    fn call(&mut self, inst: Inst, ordinal: u32) -> TracedCall {
        let (call, state) = (&self.function[inst], self.cursor.contents());
        let arguments = match self.listed.get(&inst) {
            Some(listed) => listed.to_vec(),
            None => implicit_arguments(call, self.trace.machine.registers),
        };
        let target = self.trace.call_target(inst).cloned();
        let machine = &mut self.trace.machine;
        let target = target.map(|target| machine.evaluate(target.ops(), state, call));
        let passed: Vec<_> =
            arguments.iter().map(|it| machine.read_register(state, it.reg)).collect();
        follow(self.trace, &mut self.cursor, self.trace.call_clobbers(inst).iter().copied());
        self.renderer.sources.cells = !call.is(Flags::RETURN);
        // A call without a location may continue an inlined function's code.
        let scope = call.location.get().map(|at| self.function.metadata[at].scope);
        self.renderer.is_inlined =
            scope.map_or(self.has_inlined_code, |it| is_inlined(self.function, it));
        let target = target.and_then(|value| self.read(value, 64));
        let arguments =
            arguments.into_iter().zip(passed).map(|(it, value)| self.argument(it, value));
        TracedCall { inst, ordinal, target, arguments: arguments.collect() }
    }

    fn argument(
        &mut self,
        CallArgument { position, reg }: CallArgument,
        value: Value,
    ) -> TracedArgument {
        let machine = &self.trace.machine;
        let bits = machine.registers.registers.get(reg.index()).map_or(0, |register| register.bits);
        let cell = machine.cells.of_register(reg, machine.registers);
        let writer = cell.map_or(Inst::NONE, |cell| self.writers[cell.index()]);
        let is_whole = bits <= 64 || self.fits_a_word(value, bits);
        TracedArgument { position, reg, low: self.read(value, bits.min(64)), is_whole, writer }
    }

    /// Nothing at this stage gives an argument's type, and one register may pass a number or a
    /// vector. So its upper bits must be known to be zero, or be those that arrived beside a scalar.
    fn fits_a_word(&self, value: Value, bits: u16) -> bool {
        let (graph, registers) = (&self.trace.machine.graph, self.trace.machine.registers);
        let (origin, offset) = graph.strip(value, bits);
        graph.width(value) <= 64
            || matches!((graph.node(origin), offset), (Node::Entry(root), 0)
                if self.scalars.iter().any(|&reg| reg.is_physical() && registers[reg].root == root))
    }

    fn read(&mut self, value: Value, bits: u16) -> Option<Reading> {
        let tries = if self.renderer.is_inlined { &[false, true][..] } else { &[false] };
        tries.iter().find_map(|&inlined_entry_value| {
            self.renderer.sources.inlined_entry_values = inlined_entry_value;
            let formula = self.renderer.value(&self.trace.machine, &self.cursor, value, bits)?;
            Some(Reading { formula, inlined_entry_value })
        })
    }
}

/// Makes `writes`, preferring registers to slots, whose expressions are longer.
fn follow(trace: &Trace<'_>, cursor: &mut Cursor, writes: impl Iterator<Item = Write>) {
    for write in writes {
        let is_register = trace.machine.cells.register(write.cell).is_some();
        cursor.write(&trace.machine.graph, write, is_register.into());
    }
}

/// The argument registers of a call that `callSites` does not list.
fn implicit_arguments(call: &Instruction, registers: &RegisterFile) -> Vec<CallArgument> {
    if !call.operands.iter().any(|operand| matches!(operand, Operand::Mask(_))) {
        return Vec::new();
    }
    let implicit = call
        .uses()
        .map(|(_, used)| used)
        .filter(|used| used.is(RegOperand::IMPLICIT) && used.reg.is_physical());
    // A byte register is x86-64's count of vector arguments.
    let passed = implicit.filter(|used| {
        let register = &registers[used.reg];
        register.root != registers.stack_pointer
            && register.dwarf != Register::NO_DWARF
            && register.bits > 8
    });
    passed.zip(0..).map(|(used, position)| CallArgument { position, reg: used.reg }).collect()
}
