//! Finds ranges and call-site values that do not hold the value claimed.
//!
//! It executes the final code symbolically, along paths. With the passes that it judges it shares
//! the value language and the targets' describers, and nothing else: it has no joins, and reads
//! `DIExpression`s itself.
//!
//! # Values
//! A value is a term over unknowns: what registers held on entry, what is in memory, and each
//! result that the target does not describe. A claim is right only if the two terms are proved
//! equal, and wrong only if numbers are found for the unknowns that tell them apart.
//!
//! # Lattice
//! On one path, each variable or fragment has one of these meanings. From least to most known:
//!
//! | Meaning | A range over it is |
//! |---|---|
//! | `Unassigned`, `Unknown`, `Awaiting` a later instruction | undecided |
//! | `Bits`: the low bits of a term | right if its place holds them |
//! | `Memory`: whatever is at an address | right if it names the address, or holds the contents |
//! | `Ended`: an assignment said that the value is lost | wrong |
//!
//! Paths never merge. A range is wrong if it is wrong on any path, and is not right if on any path
//! the proof fails.
//!
//! # Rules
//! 1. An instruction does what the target describes. Its other definitions get new unknowns.
//! 2. A call gives new unknowns to the registers outside its mask, to all memory but the function's
//!    private slots, and to the stack below the stack pointer. A tail call spares no memory, and
//!    an exception only the registers that the unwinder restores.
//! 3. A store that is not to a fixed place in the frame may change the slots that it names, and
//!    all shared memory.
//! 4. An assignment gives its fragment a meaning, and makes overlapping ones `Unknown`.
//! 5. A reference means the next run of a definition that follows it in its block. Otherwise it
//!    means the latest run, but from another block only if the definition dominates all its
//!    references. `DBG_PHI`s that share a number mean whichever ran last. A copy that tail
//!    duplication has made is a run of its original, and a mere look-alike leaves the number unknown.
//! 6. Ranges are read before each instruction in their scope. They are read again inside each call,
//!    after rule 2, and so are its call-site values.
//! 7. At an instruction that [`Moves`] lists, the places are read there, and the meanings at the point
//!    of its block from which it was moved.
//!
//! It assumes that the describers, assignments and moves are right, and that every path can be taken.

mod claims;
mod copies;
mod definitions;
mod expression;
mod frame;
mod machine;
mod moves;
mod reading;
mod terms;
mod trail;
mod variables;
mod walk;

use mirpipe_plugin_api::facts::{CallSites, History, LayoutOrder, Moves};
use mirpipe_plugin_api::ir::{Function, Inst};
use mirpipe_plugin_api::{Error, Fact, Options, Output, Pass, PassInfo, Result, Stage, Target};
use serde::{Deserialize, Serialize};
use variables::Origin;

/// The `check-locations` pass.
pub struct CheckLocations {
    rounds: u64,
}

/// The `record-assignments` pass, which keeps the assignments that `live-debug-values` replaces.
pub struct RecordAssignments;

mirpipe_plugin_api::register_pass!(CheckLocations);
mirpipe_plugin_api::register_pass!(RecordAssignments);

/// Each block's instructions. One that an edit removes stays in the function's table.
#[derive(Serialize, Deserialize)]
struct Assignments(Vec<Vec<Inst>>);

impl Fact for Assignments {
    const NAME: &'static str = "recorded-assignments";
}

impl Assignments {
    fn of(function: &Function) -> Self {
        Self(function.blocks.iter().map(|block| block.insts.to_vec()).collect())
    }
}

impl Pass for RecordAssignments {
    fn info() -> PassInfo {
        let summary =
            "Keeps the assignments for check-locations, before another pass replaces them";
        PassInfo::new("record-assignments", summary, &[Stage::Final])
            .uses::<LayoutOrder>()
            .provides::<Assignments>()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        if function.fact::<LayoutOrder>().is_some() {
            return Err(Error::new(
                "the assignments have been replaced already: run this pass earlier",
            ));
        }
        output.publish(&Assignments::of(function));
        Ok(())
    }
}

impl Pass for CheckLocations {
    fn info() -> PassInfo {
        let summary = "Finds ranges and call-site values that do not hold the value claimed";
        PassInfo::new("check-locations", summary, &[Stage::Final])
            .option(
                "rounds",
                2,
                "How often to walk the function, with other paths and other numbers",
            )
            .needs::<History>()
            .needs::<CallSites>()
            .uses::<LayoutOrder>()
            .uses::<Moves>()
            .uses::<Assignments>()
    }

    fn new(options: &Options) -> Result<Self> {
        match options.integer("rounds")? {
            rounds @ 1..=1000 => Ok(Self { rounds: rounds as u64 }),
            _ => Err(Error::new("`rounds` must be from 1 to 1000")),
        }
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        let (Some(history), Some(sites)) =
            (function.fact::<History>(), function.fact::<CallSites>())
        else {
            return Err(Error::new("there are no ranges and call sites to check"));
        };
        let (origin, blocks) =
            match (function.fact::<LayoutOrder>(), function.fact::<Assignments>()) {
                (None, _) => (Origin::Llvm, Assignments::of(function)),
                (Some(_), Some(recorded)) => (Origin::Recorded, recorded),
                (Some(_), None) => {
                    return Err(Error::new(
                        "the assignments have been replaced: run `record-assignments` first",
                    ));
                }
            };
        let moves = function.fact::<Moves>().unwrap_or_default();
        let mut claims = claims::Claims::new(function, &history, &sites, &moves);
        if !function.blocks.is_empty() {
            let walk = walk::Walk::new(function, target, &blocks.0, origin);
            (0..self.rounds).for_each(|round| walk.run(round, &mut claims));
        }
        claims.report(output);
        Ok(())
    }
}
