//! Gives references their values back where LLVM replaced an instruction and dropped its number.
//!
//! Before allocation it notes which virtual register each numbered instruction writes, and where
//! ([`definitions`]). That includes the instructions which lost their number when a load was split
//! off them ([`unfolded`]). Afterwards each number that is gone is given to a `DBG_PHI` of the
//! register or slot that holds the value there. If there is none and the value is a constant, the
//! references become that constant ([`constants`]).
//!
//! It assumes that the allocator keeps the order of the instructions, and that each live piece of a
//! virtual register holds the register's value. Just after the definition, that value is the one
//! which the number stood for. A number that is not recovered names nothing, so leaving the pass
//! out only loses values.

mod constants;
mod definitions;
mod unfolded;

use constants::Homeless;
use definitions::Definitions;
use mirpipe_analysis::allocation::{Homes, Marks, Restored};
use mirpipe_analysis::{Cfg, SlotIndex, SlotIndexes};
use mirpipe_plugin_api::facts::{Allocation, Losses, Positions};
use mirpipe_plugin_api::ir::{DebugOperand, Function, InstrRef, SubReg, Substitution};
use mirpipe_plugin_api::{Anchor, Error, Options, Output, Pass, PassInfo, Result, Stage, Target};
use rustc_hash::FxHashMap;

/// The `recover-numbers` pass.
pub struct RecoverNumbers;

mirpipe_plugin_api::register_pass!(RecoverNumbers);

impl Pass for RecoverNumbers {
    fn info() -> PassInfo {
        let summary = "Finds the values whose numbered instructions LLVM replaced";
        let stages = [Stage::Isel, Stage::PreRegalloc, Stage::PostRegalloc];
        PassInfo::new("recover-numbers", summary, &stages)
            .needs::<Restored>()
            .uses::<Positions>()
            .uses::<Allocation>()
            .provides::<unfolded::Loads>()
            .provides::<Definitions>()
            .provides::<Losses>()
            .collects()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        match function.stage {
            Stage::Isel => unfolded::remember(function, output),
            Stage::PreRegalloc => {
                if let Some(positions) = function.fact() {
                    let unfolded = unfolded::recognise(function);
                    output.count("unfolded instructions recognised", unfolded.len());
                    output.publish(&Definitions::of(function, target, &positions, &unfolded));
                }
            }
            _ => recover(function, target, output)?,
        }
        Ok(())
    }
}

fn recover(function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
    let (Some(definitions), Some(Restored { slots })) =
        (function.fact::<Definitions>(), function.fact())
    else {
        return Ok(());
    };
    // Later stages copy the facts, and have no use for this one.
    output.publish(&Definitions::default());
    let dropped = definitions.dropped(function);
    if dropped.is_empty() {
        return Ok(());
    }
    let (Some(positions), Some(allocation)) = (function.fact(), function.fact::<Allocation>())
    else {
        return Err(Error::new("the allocator's positions and decisions are missing"));
    };
    let (cfg, indexes) = (Cfg::new(function), SlotIndexes::new(function));
    let marks = Marks::new(function, &indexes, &positions);
    let origins = dropped.iter().map(|it| it.reg);
    let homes = Homes::new(function, target.registers(), &cfg, &indexes, &allocation, origins);
    let fronts = fronts(function, &indexes);
    let mut homeless = FxHashMap::default();
    for definition in dropped {
        let index = marks.find(definition.at, &allocation.moved);
        let found = homes.find(definition.reg, definition.sub, index);
        if let Some((home, _)) = found.filter(|_| index <= indexes.exit(definition.at.block)) {
            let (source, number) = (definition.name, output.fresh_number()?);
            let destination = InstrRef { number, operand: 0 };
            output.substitute(Substitution { source, destination, sub: SubReg::NONE, line: 0 });
            let phi = home.phi(number, function, output)?;
            output.insert_phi(fronts.get(&index).copied().unwrap_or(indexes.anchor(index)), phi);
            output.count("dropped numbers given a place", 1);
        } else {
            let constant = definition.constant.and_then(|constant| match constant {
                DebugOperand::Slot(slot) => slots.get(slot.index())?.map(DebugOperand::Slot),
                _ => Some(constant),
            });
            output.count("dropped numbers given a constant", constant.iter().len());
            homeless.insert(definition.name, constant);
        }
    }
    Homeless::new(function, target.registers(), homeless).rewrite(function, output);
    Ok(())
}

/// For each index that has debug instructions, the place ahead of them, since they may be references.
fn fronts(function: &Function, indexes: &SlotIndexes) -> FxHashMap<SlotIndex, Anchor> {
    let mut fronts = FxHashMap::default();
    for (inst, _) in function.insts().filter(|(_, it)| it.is_debug()) {
        fronts.entry(indexes.before(inst)).or_insert(Anchor::Before(inst));
    }
    fronts
}
