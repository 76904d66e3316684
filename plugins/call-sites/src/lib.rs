//! Describes the arguments that each call passes in registers.
//!
//! A debugger evaluates a call-site value in the caller's frame while the callee runs. So the
//! value of each argument register is taken just before the call, and expressed only by what the
//! call leaves alone. [`TracedCalls`] has those expressions, and this pass decides which of them
//! are safe to hand to a debugger.
//!
//! The values come from the target's describers, traced through the whole function. That finds
//! whatever a backward walk with a worklist of registers would, and values from earlier blocks.

use mirpipe_analysis::Cfg;
use mirpipe_analysis::values::{Reading, Trace, TracedArgument, TracedCall, TracedCalls};
use mirpipe_plugin_api::facts::{Argument, CallSite, CallSites, ConstantArguments, Loss, Point};
use mirpipe_plugin_api::ir::{Flags, Function, Instruction, Operand, RegOperand, Sym};
use mirpipe_plugin_api::{
    Formula, Op, Options, Output, Pass, PassInfo, RegisterFile, Result, Stage, Target,
};

/// The `call-sites` pass.
pub struct CallSitesPass {
    entry_values: bool,
    inlined_entry_values: bool,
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
            .uses::<TracedCalls>()
            .uses::<ConstantArguments>()
            .provides::<CallSites>()
    }

    fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            entry_values: options.bool("entry-values")?,
            inlined_entry_values: options.bool("inlined-entry-values")?,
        })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        let has_calls = || function.insts().any(|(_, instruction)| instruction.is(Flags::CALL));
        let trace = || {
            output.count("functions traced", 1);
            TracedCalls::new(&mut Trace::new(function, target, &Cfg::new(function)))
        };
        let TracedCalls(calls) =
            function.fact().or_else(|| has_calls().then(trace)).unwrap_or_default();
        let site = |call| self.site(function, target.registers(), call);
        let sites: Vec<_> = calls.into_iter().map(site).collect();
        let arguments = sites.iter().flat_map(|site| &site.arguments);
        output.count("arguments", arguments.clone().count());
        output.count("arguments described", arguments.filter(|it| it.value.is_ok()).count());
        output.publish(&CallSites(sites));
        Ok(())
    }
}

impl CallSitesPass {
    fn site(&self, function: &Function, registers: &RegisterFile, traced: TracedCall) -> CallSite {
        let (call, ordinal) = (&function[traced.inst], traced.ordinal);
        let describe = |argument: TracedArgument| {
            let TracedArgument { position, reg, writer: inst, .. } = argument;
            let value = self.argument(call, registers, argument).map_err(|cause| {
                let location = inst.get().and_then(|inst| function[inst].location.get());
                let line = location.map_or(0, |location| function.metadata[location].line);
                let from = Some(Point::before(ordinal));
                Loss { stage: Stage::Final, cause: cause.into(), from, inst, line }
            });
            Argument { position, reg, value }
        };
        CallSite {
            ordinal,
            callee: match call.operands.first() {
                Some(Operand::Symbol(symbol)) => symbol.name,
                _ => Sym::NONE,
            },
            target: self.allowed(traced.target),
            tail: call.is(Flags::RETURN),
            arguments: traced.arguments.into_iter().map(describe).collect(),
        }
    }

    fn argument(
        &self,
        call: &Instruction,
        registers: &RegisterFile,
        TracedArgument { reg, low, is_whole, .. }: TracedArgument,
    ) -> Result<Formula, &'static str> {
        let register =
            registers.registers.get(reg.index()).ok_or("the argument has no register yet")?;
        if call.uses().any(|(_, used)| used.reg == reg && used.is(RegOperand::UNDEF)) {
            return Err("the argument is undefined");
        }
        if !is_whole {
            return Err("the argument may be wider than 64 bits");
        }
        let formula =
            self.allowed(low).ok_or("nothing that survives the call holds the argument")?;
        Ok(masked(formula, register.bits.min(64) as u8))
    }

    /// The formula of `reading`, unless the options forbid its entry values.
    fn allowed(&self, reading: Option<Reading>) -> Option<Formula> {
        let Reading { formula, inlined_entry_value } = reading?;
        let has_entry_value = formula.ops().iter().any(|op| matches!(op, Op::Entry(_)));
        let forbidden = (has_entry_value && !self.entry_values)
            || (inlined_entry_value && !self.inlined_entry_values);
        (!forbidden).then_some(formula)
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
