//! `capture-assignments`: notes what each variable holds while the records are exact.
//!
//! **Computes** the [`Assignments`]: each variable's value at each instruction, as a term over the
//! function's parameters, loads, calls and `phi`s. It replaces the variables' records by one *shadow*
//! record for each of those leaves, which LLVM carries through inlining, cloning and unrolling.
//!
//! **Assumes** that the records which it finds are right.
//!
//! **Sound** because it only restates them: a value is claimed where one assignment reaches on all
//! paths, or where a `phi` or a branch's condition tells which did.

mod export;
mod units;

use export::Exporter;
use mirpipe_analysis::source::{Assignments, Body, Terms};
use mirpipe_plugin_api::facts::{RecordKind, SourceFunction, SourceRecord};
use mirpipe_plugin_api::ir::{Expression, Function, Loc};
use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, Result, Stage, Target};

/// The pass.
pub struct CaptureAssignments;

mirpipe_plugin_api::register_pass!(CaptureAssignments);

impl Pass for CaptureAssignments {
    fn info() -> PassInfo {
        let summary = "Notes what each variable holds before LLVM's IR passes run";
        PassInfo::new("capture-assignments", summary, &[Stage::Source, Stage::Optimised])
            .provides::<SourceFunction>()
            .hands_over::<Assignments>()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        let Some(mut source) = function.fact::<SourceFunction>() else { return Ok(()) };
        let body = Body::new(&source, &function.metadata);
        let mut terms = Terms::new(&body);
        let has_origins = function.stage != Stage::Source;
        let captured = units::captured(&body, has_origins);
        let units = units::solve(&mut terms, &captured);
        output.count("variables captured", captured.iter().filter(|&&is| is).count());
        let (assignments, leaves) = Exporter::new(terms, has_origins).export(units);
        let shadows = leaves.into_iter().filter_map(|(number, leaf)| {
            let shadow = SourceRecord::new(
                RecordKind::Shadow(number),
                [leaf],
                Expression::default(),
                Loc::NONE,
            );
            Some((body.place_after(leaf)?, shadow))
        });
        let shadows = shadows.collect();
        let is_kept = |record: &SourceRecord| match record.kind {
            RecordKind::Shadow(_) => false,
            kind => kind.var().is_none_or(|var| !captured[var.index()]),
        };
        source.edit_records(is_kept, shadows);
        output.publish(&source);
        output.publish(&assignments);
        Ok(())
    }
}
