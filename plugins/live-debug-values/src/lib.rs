//! Finds where each variable's value is, throughout final code.
//!
//! It tracks values, not places:
//!
//! 1. A [`Trace`] says which value each register and spill slot holds at every point.
//! 2. [`collect`] turns each debug value into a claim: "from here, the variable is this value".
//! 3. [`flow`] carries claims through joins and loops, as in SSA construction. Claims that differ
//!    survive a join only if one cell holds the claimed value on every edge.
//! 4. [`emit`] walks the layout and states a place whenever the claim changes or the place is lost.
//!
//! It assumes that the debug values and the target's describers are right. A place is then right
//! because it is stated only while the trace shows that its cells hold the values it was made from.

mod assignments;
mod chains;
mod claim;
mod collect;
mod emit;
mod flow;
mod locate;
mod losses;
mod meaning;
mod merge;
mod moved;
mod references;
mod splits;
mod states;
mod timeline;
mod twins;
mod watch;

use mirpipe_analysis::source::SourceOrder;
use mirpipe_analysis::values::{Sources, Trace, TracedCalls};
use mirpipe_analysis::{Cfg, Scopes};
use mirpipe_plugin_api::facts::{
    ConstantArguments, Definitions, EntryValues, LayoutOrder, Losses, Moves,
};
use mirpipe_plugin_api::ir::{DebugForm, Flags, Function};
use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, Result, Stage, Target};

/// The `live-debug-values` pass.
pub struct LiveDebugValues {
    sources: Sources,
}

mirpipe_plugin_api::register_pass!(LiveDebugValues);

impl Pass for LiveDebugValues {
    fn info() -> PassInfo {
        PassInfo::new(
            "live-debug-values",
            "Follows each variable's value through the final code",
            &[Stage::Final],
        )
        .option("entry-values", true, "Fall back on the arguments' entry values")
        .option(
            "inlined-entry-values",
            false,
            "Even for inlined variables, where gdb 13 may show a wrong value",
        )
        .option("recompute", true, "Compute a lost value from those still held")
        .uses::<ConstantArguments>()
        .uses::<Definitions>()
        .uses::<SourceOrder>()
        .provides::<EntryValues>()
        .provides::<LayoutOrder>()
        .provides::<Losses>()
        .provides::<Moves>()
        .provides::<TracedCalls>()
        .replaces("livedebugvalues")
    }

    fn new(options: &Options) -> Result<Self> {
        let sources = Sources {
            cells: true,
            entry_values: options.bool("entry-values")?,
            inlined_entry_values: options.bool("inlined-entry-values")?,
            recompute: options.bool("recompute")?,
            frame_address: false,
        };
        Ok(Self { sources })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        // Its own output names places in layout order, which read as assignments would be wrong.
        if function.metadata.variables.is_empty()
            || function.blocks.is_empty()
            || function.fact::<LayoutOrder>().is_some()
        {
            return Ok(());
        }
        let cfg = Cfg::new(function);
        let scopes = Scopes::new(function);
        let mut trace = Trace::new(function, target, &cfg);
        output.publish(&TracedCalls::new(&mut trace));
        let mut solver = flow::Solver::new(&cfg);
        let assignments = collect::collect(&mut trace, &mut solver, &scopes);
        let flows: Vec<_> = assignments
            .units
            .iter()
            .map(|unit| solver.solve(&mut trace, &unit.steps, unit.bits))
            .collect();
        for (inst, instruction) in function.insts() {
            if instruction.debug_value().is_some_and(|value| value.form != DebugForm::InstrRef) {
                output.remove(inst);
            }
        }
        let sources = Sources { frame_address: stack_pointer_is_restless(&trace), ..self.sources };
        emit::emit(&trace, &scopes, &assignments, &flows, &solver, sources, output);
        output.publish(&LayoutOrder);
        if sources.entry_values {
            output.publish(&EntryValues);
        }
        Ok(())
    }
}

/// Whether the body pushes so often that restating every stack location each time would cost more
/// than their longer form from the frame's address.
fn stack_pointer_is_restless(trace: &Trace<'_>) -> bool {
    const MAX_MOVES: usize = 8;
    let machine = &trace.machine;
    let body = machine
        .function
        .insts()
        .filter(|(_, each)| !each.is(Flags::FRAME_SETUP | Flags::FRAME_DESTROY));
    let mut moves = body
        .flat_map(|(inst, _)| trace.results(inst))
        .filter(|write| Some(write.cell) == machine.stack_pointer);
    !machine.layout.has_frame_pointer() && moves.nth(MAX_MOVES).is_some()
}
