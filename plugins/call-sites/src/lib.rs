//! Describes the arguments that each call passes in registers.
//!
//! A debugger evaluates a call-site value in the caller's frame while the callee runs. So the
//! value of each argument register is taken just before the call, and expressed only by what the
//! call leaves alone: constants, symbols, preserved registers, spill slots and entry values.
//! After a tail call the frame is gone, and registers and slots with it.
//!
//! The values come from the target's describers, traced through the whole function. That finds
//! whatever a backward walk with a worklist of registers would, and values from earlier blocks.

use mirpipe_analysis::values::{Cursor, Renderer, Sources, Trace, Value, Write};
use mirpipe_analysis::{Cfg, is_inlined};
use mirpipe_plugin_api::facts::{Argument, CallSite, CallSites, ConstantArguments, Loss, Point};
use mirpipe_plugin_api::ir::{
    CallArgument, Flags, Function, Inst, Instruction, Loc, Operand, RegOperand, Sym,
};
use mirpipe_plugin_api::{
    Formula, Op, Options, Output, Pass, PassInfo, Register, RegisterFile, Result, Stage, Target,
};
use rustc_hash::FxHashMap;

/// The `call-sites` pass.
pub struct CallSitesPass {
    sources: Sources,
}

mirpipe_plugin_api::register_pass!(CallSitesPass);

impl Pass for CallSitesPass {
    fn info() -> PassInfo {
        PassInfo::new("call-sites", "Describes the arguments of each call", &[Stage::Final])
            .option("entry-values", true, "Describe arguments by the caller's own entry values")
            .option(
                "inlined-entry-values",
                false,
                "Even for calls in inlined code, where gdb 13 may show a wrong value",
            )
            .uses::<ConstantArguments>()
            .provides::<CallSites>()
    }

    fn new(options: &Options) -> Result<Self> {
        let sources = Sources {
            cells: true,
            entry_values: options.bool("entry-values")?,
            inlined_entry_values: options.bool("inlined-entry-values")?,
            recompute: true,
            frame_address: false,
        };
        Ok(Self { sources })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        let mut sites = Vec::new();
        if function.insts().any(|(_, instruction)| instruction.is(Flags::CALL)) {
            sites = Walk::new(function, target, self.sources).sites();
        }
        let arguments = sites.iter().flat_map(|site| &site.arguments);
        output.count("arguments", arguments.clone().count());
        output.count(
            "arguments described",
            arguments.filter(|argument| argument.value.is_ok()).count(),
        );
        output.publish(&CallSites(sites));
        Ok(())
    }
}

struct Walk<'f> {
    function: &'f Function,
    trace: Trace<'f>,
    cursor: Cursor,
    renderer: Renderer,
    only_scalars: bool,
    has_inlined_code: bool,
    /// By cell, the instruction in this block that last wrote it.
    writers: Vec<Inst>,
    listed: FxHashMap<Inst, &'f [CallArgument]>,
}

impl<'f> Walk<'f> {
    fn new(function: &'f Function, target: &'f dyn Target, sources: Sources) -> Self {
        let trace = Trace::new(function, target, &Cfg::new(function));
        let cells = trace.machine.cells.count();
        Self {
            function,
            cursor: Cursor::new(&trace.machine.graph, cells),
            trace,
            renderer: Renderer::new(sources),
            has_inlined_code: function.metadata.scopes.iter().any(|it| it.inlined_at != Loc::NONE),
            only_scalars: has_only_scalars(function),
            writers: vec![Inst::NONE; cells],
            listed: function
                .calls
                .iter()
                .map(|call| (call.inst, call.arguments.as_slice()))
                .collect(),
        }
    }

    fn sites(mut self) -> Vec<CallSite> {
        let mut sites = Vec::new();
        let mut ordinal = 0;
        for block in self.function.block_ids() {
            let code = || {
                self.function.block_insts(block).filter(|(_, instruction)| instruction.emits_code())
            };
            if !code().any(|(_, instruction)| instruction.is(Flags::CALL)) {
                ordinal += code().count() as u32;
                continue;
            }
            let start = self.trace.machine.cells.all().zip(self.trace.at_start(block));
            follow(
                &self.trace,
                &mut self.cursor,
                start.map(|(cell, &value)| Write { cell, value }),
            );
            self.writers.fill(Inst::NONE);
            for (inst, instruction) in code() {
                if instruction.is(Flags::CALL) {
                    sites.push(self.site(inst, ordinal));
                }
                follow(&self.trace, &mut self.cursor, self.trace.results(inst).iter().copied());
                self.trace
                    .results(inst)
                    .iter()
                    .for_each(|write| self.writers[write.cell.index()] = inst);
                ordinal += 1;
            }
        }
        sites
    }

    /// Describes the call `inst`, and moves the cursor into it.
    fn site(&mut self, inst: Inst, ordinal: u32) -> CallSite {
        let call = &self.function[inst];
        let arguments = match self.listed.get(&inst) {
            Some(listed) => listed.to_vec(),
            None => implicit_arguments(call, self.trace.machine.registers),
        };
        let state = self.cursor.contents();
        let passed: Vec<Value> = arguments
            .iter()
            .map(|argument| self.trace.machine.read_register(state, argument.reg))
            .collect();
        let target = self
            .trace
            .call_target(inst)
            .cloned()
            .map(|target| self.trace.machine.evaluate(target.ops(), state, call));
        follow(&self.trace, &mut self.cursor, self.trace.call_clobbers(inst).iter().copied());
        let tail = call.is(Flags::RETURN);
        self.renderer.sources.cells = !tail;
        // A call without a location may continue an inlined function's code.
        let scope = call.location.get().map(|at| self.function.metadata[at].scope);
        self.renderer.is_inlined =
            scope.map_or(self.has_inlined_code, |it| is_inlined(self.function, it));
        let callee = match call.operands.first() {
            Some(Operand::Symbol(symbol)) => symbol.name,
            _ => Sym::NONE,
        };
        let target = target
            .and_then(|value| self.renderer.value(&self.trace.machine, &self.cursor, value, 64));
        let describe = |(argument, value): (&CallArgument, Value)| Argument {
            position: argument.position,
            reg: argument.reg,
            value: self
                .argument(call, argument, value)
                .map_err(|cause| self.loss(argument, cause, ordinal)),
        };
        CallSite {
            ordinal,
            callee,
            target,
            tail,
            arguments: arguments.iter().zip(passed).map(describe).collect(),
        }
    }

    fn argument(
        &mut self,
        call: &Instruction,
        argument: &CallArgument,
        value: Value,
    ) -> Result<Formula, &'static str> {
        let registers = self.trace.machine.registers;
        let register = registers
            .registers
            .get(argument.reg.index())
            .ok_or("the argument has no register yet")?;
        if call.uses().any(|(_, used)| used.reg == argument.reg && used.is(RegOperand::UNDEF)) {
            return Err("the argument is undefined");
        }
        // Where a scalar has a narrower name of its own, the wide one passes a vector.
        let scalar = self.only_scalars && registers.part(argument.reg, 0, 64).is_none();
        if register.bits > 64 && self.trace.machine.graph.width(value) > 64 && !scalar {
            return Err("the argument may be wider than 64 bits");
        }
        let bits = register.bits.min(64);
        let formula = self.renderer.value(&self.trace.machine, &self.cursor, value, bits);
        let formula = formula.ok_or("nothing that survives the call holds the argument")?;
        Ok(masked(formula, bits as u8))
    }

    fn loss(&self, argument: &CallArgument, cause: &'static str, ordinal: u32) -> Loss {
        let machine = &self.trace.machine;
        let cell = machine.cells.of_register(argument.reg, machine.registers);
        let inst = cell.map_or(Inst::NONE, |cell| self.writers[cell.index()]);
        let location = inst.get().and_then(|inst| self.function[inst].location.get());
        let line = location.map_or(0, |location| self.function.metadata[location].line);
        Loss {
            stage: Stage::Final,
            cause: cause.into(),
            from: Some(Point::before(ordinal)),
            inst,
            line,
        }
    }
}

/// Makes `writes`, preferring registers to slots, whose expressions are longer.
fn follow(trace: &Trace<'_>, cursor: &mut Cursor, writes: impl Iterator<Item = Write>) {
    for write in writes {
        cursor.write(
            &trace.machine.graph,
            write,
            trace.machine.cells.register(write.cell).is_some().into(),
        );
    }
}

/// Clears whatever `formula` leaves above the argument's width, so that it is the argument even
/// for a callee that reads the whole register.
fn masked(formula: Formula, bits: u8) -> Formula {
    match *formula.ops() {
        [Op::Const(value)] if bits < 64 => Formula::constant(value & !(-1 << bits)),
        [.., Op::Load(bytes)] if bytes * 8 <= bits => formula,
        [.., Op::ZeroExtend(from)] if from <= bits => formula,
        _ => formula.zero_extend(bits),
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

/// Whether nothing in `function` suggests a vector. The low half of a wide register is otherwise
/// no description of it, and nothing at this stage gives an argument's type.
fn has_only_scalars(function: &Function) -> bool {
    let wide_access = |(_, instruction): (Inst, &Instruction)| {
        instruction.memory.iter().any(|access| access.size > 8)
    };
    let mut parameters =
        function.metadata.variables.iter().filter(|variable| variable.argument != 0);
    !function.insts().any(wide_access) && parameters.all(|variable| variable.bits <= 64)
}
