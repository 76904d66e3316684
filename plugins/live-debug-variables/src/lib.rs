//! Carries debug instructions across register allocation, in place of LLVM's `livedebugvars`.
//!
//! Before allocation it takes every debug instruction out of the function ([`collect`]), and
//! works out where each assignment from virtual registers holds ([`user_values`]). Afterwards it
//! finds the register or spill slot of each value and puts the instructions back ([`emit`]).
//!
//! It assumes that the allocator keeps the blocks and the order of the instructions, and that
//! wherever a register was live, each live piece split from it holds the register's value. That
//! is so because a piece is live only on the way to a read, which must see that value.
//!
//! An assignment gives a variable the value that its place holds at that point. Later passes
//! follow the value and notice clobbers, so the end of a live range needs no instruction.

mod collect;
mod emit;
mod losses;
mod readers;
mod report;
mod rewrite;
mod saved;
mod user_values;

pub use readers::NoteReaders;

use mirpipe_analysis::allocation::Restored;
use mirpipe_plugin_api::facts::{Allocation, Losses, PhiTable, Positions};
use mirpipe_plugin_api::ir::{Function, Scope};
use mirpipe_plugin_api::{Error, Options, Output, Pass, PassInfo, Result, Stage, Target};
use saved::Saved;

/// The `live-debug-variables` pass.
pub struct LiveDebugVariables {
    emit: bool,
}

mirpipe_plugin_api::register_pass!(LiveDebugVariables);
mirpipe_plugin_api::register_pass!(NoteReaders);

impl Pass for LiveDebugVariables {
    fn info() -> PassInfo {
        let summary = "Carries variables, labels and references across register allocation";

        PassInfo::new("live-debug-variables", summary, &[Stage::PreRegalloc, Stage::PostRegalloc])
            .option("emit", true, "Put the debug instructions back after allocation")
            .uses::<Positions>()
            .uses::<PhiTable>()
            .uses::<Allocation>()
            .uses::<readers::Readers>()
            .provides::<Saved>()
            .provides::<Restored>()
            .provides::<Losses>()
            .replaces("livedebugvars")
            .collects()
    }

    fn new(options: &Options) -> Result<Self> {
        Ok(Self { emit: options.bool("emit")? })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        match function.stage {
            Stage::PreRegalloc => before_allocation(function, target, output),
            Stage::PostRegalloc if self.emit => after_allocation(function, target, output)?,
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
        let saved = collect::collect(function, target, &positions);
        output.count("debug instructions collected", saved.records.len());
        output.publish(&saved);
    }
}

fn after_allocation(function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
    let Some(saved) = function.fact::<Saved>() else { return Ok(()) };
    let (Some(positions), Some(allocation)) = (function.fact(), function.fact()) else {
        return Err(Error::new("the allocator's positions and decisions are missing"));
    };
    if saved.blocks != function.blocks.len() {
        return Err(Error::new("the function's blocks changed during register allocation"));
    }
    emit::emit(function, target.registers(), saved, (&positions, &allocation), output)?;
    // Later stages copy the facts, and have no use for this one.
    output.publish(&Saved::default());
    Ok(())
}
