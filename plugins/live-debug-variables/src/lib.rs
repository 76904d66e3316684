//! Carries debug instructions across register allocation, in place of LLVM's `livedebugvars`.
//!
//! Before allocation it takes every debug instruction out of the function ([`collect`]), and
//! works out where each assignment from virtual registers holds ([`user_values`]). Afterwards it
//! finds the register or spill slot of each value ([`places`]) and puts the instructions back
//! ([`emit`]), with new homes for the numbers that the allocator dropped ([`numbers`]). In the
//! final code it ends the values that branch folding has since made wrong ([`folding`]).
//!
//! It assumes that the allocator keeps the blocks and the order of the instructions, and that
//! wherever a register was live, each live piece split from it holds the register's value. That
//! is so because a piece is live only on the way to a read, which must see that value.
//!
//! An assignment gives a variable the value that its place holds at that point. Later passes
//! follow the value and notice clobbers, so the end of a live range needs no instruction.

mod collect;
mod consumed;
mod emit;
mod folding;
mod losses;
mod numbers;
mod places;
mod report;
mod rewrite;
mod saved;
mod unfolded;
mod user_values;

use losses::Cause;
use mirpipe_plugin_api::facts::{Allocation, Losses, PhiTable, Positions};
use mirpipe_plugin_api::ir::{Function, Scope};
use mirpipe_plugin_api::{Error, Options, Output, Pass, PassInfo, Result, Stage, Target};
use saved::Saved;

/// The `live-debug-variables` pass.
pub struct LiveDebugVariables {
    emit: bool,
    mend: bool,
}

mirpipe_plugin_api::register_pass!(LiveDebugVariables);

impl Pass for LiveDebugVariables {
    fn info() -> PassInfo {
        let summary = "Carries variables, labels and references across register allocation";

        PassInfo::new("live-debug-variables", summary, &Stage::MACHINE)
            .option("emit", true, "Put the debug instructions back after allocation")
            .option("mend", true, "End the values that branch folding makes wrong")
            .uses::<Positions>()
            .uses::<PhiTable>()
            .uses::<Allocation>()
            .provides::<consumed::Readers>()
            .provides::<unfolded::Loads>()
            .provides::<Saved>()
            .provides::<folding::Outline>()
            .provides::<Losses>()
            .replaces("livedebugvars")
            .collects()
    }

    fn new(options: &Options) -> Result<Self> {
        Ok(Self { emit: options.bool("emit")?, mend: options.bool("mend")? })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        match function.stage {
            Stage::Isel => {
                unfolded::remember(function, output);
                consumed::Readers::remember(function, output);
            }
            Stage::PreRegalloc => before_allocation(function, target, output),
            Stage::PostRegalloc if self.emit => {
                after_allocation(function, target, self.mend, output)?
            }
            Stage::Final => after_folding(function, output),
            _ => {}
        }
        Ok(())
    }
}

fn before_allocation(function: &Function, target: &dyn Target, output: &mut Output) {
    let Some(positions) = function.fact::<Positions>() else {
        // No allocator follows, so whatever was removed would never come back.
        return output.artifact("intervals.txt", report::intervals(function, target.registers()));
    };
    for (inst, _) in function.insts().filter(|(_, instruction)| instruction.is_debug()) {
        output.remove(inst);
    }
    if function.scope != Scope::NONE {
        let unfolded = unfolded::recognise(function);
        output.count("unfolded instructions recognised", unfolded.len());
        let saved = collect::collect(function, target, &positions, &unfolded);
        output.count("debug instructions collected", saved.records.len());
        output.publish(&saved);
    }
}

fn after_allocation(
    function: &Function,
    target: &dyn Target,
    mend: bool,
    output: &mut Output,
) -> Result<()> {
    let Some(saved) = function.fact::<Saved>() else { return Ok(()) };
    let (Some(positions), Some(allocation)) = (function.fact(), function.fact()) else {
        return Err(Error::new("the allocator's positions and decisions are missing"));
    };
    if saved.blocks != function.blocks.len() {
        return Err(Error::new("the function's blocks changed during register allocation"));
    }
    emit::emit(function, target.registers(), saved, (&positions, &allocation), mend, output)?;
    // Later stages copy the facts, and have no use for this one.
    output.publish(&Saved::default());
    Ok(())
}

fn after_folding(function: &Function, output: &mut Output) {
    if let Some(outline) = function.fact() {
        let ended = folding::mend(function, &outline, output);
        losses::publish(function, ended.into_iter().map(|var| (var, Cause::Folded, 0)), output);
    }
}
