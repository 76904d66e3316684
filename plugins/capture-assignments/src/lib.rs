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
mod finals;
mod memory;
mod removed;

use export::Exporter;
use mirpipe_analysis::is_inlined;
use mirpipe_analysis::source::{
    Assignments, Body, TermId, Terms, is_coroutine, units, value_records,
};
use mirpipe_plugin_api::facts::{Helpers, RecordKind, SourceFunction, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Expression, Fragment, Function, Loc, Var};
use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, Result, Stage, Target};
use removed::{Removed, take_removed, take_selectors};
use rustc_hash::FxHashMap;

/// The pass.
pub struct CaptureAssignments;

mirpipe_plugin_api::register_pass!(CaptureAssignments);

impl Pass for CaptureAssignments {
    fn info() -> PassInfo {
        let summary = "Notes what each variable holds before LLVM's IR passes run";
        PassInfo::new("capture-assignments", summary, &[Stage::Source, Stage::Optimised])
            .uses::<Helpers>()
            .provides::<Helpers>()
            .provides::<SourceFunction>()
            .hands_over::<Assignments>()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        let Some(mut source) = function.fact::<SourceFunction>() else { return Ok(()) };
        let has_origins = function.stage != Stage::Source;
        let is_coroutine = is_coroutine(&source, &function.metadata);
        if is_coroutine {
            if has_origins {
                return Ok(());
            }
            // A coroutine works on a copy of each parameter, which has records of its own.
            source.edit_records(|record| !is_in_callers_memory(record), Vec::new());
        }
        let body = Body::new(&source, &function.metadata);
        // The optimiser drops a repeated load, and often its shadow too.
        let mut terms = if has_origins { Terms::new(&body) } else { Terms::of_source(&body) };
        let (mut captured, mut solved) = (value_records(&body, has_origins), Vec::new());
        for (records, var) in captured.iter_mut().zip((0..).map(Var)) {
            // Only an origin tells where an instruction is in a function that was inlined already.
            records.take_if(|_| !has_origins && is_inlined(function, function.metadata[var].scope));
            let units = records.iter().flat_map(|records| units(&mut terms, var, records, &[]));
            solved.extend(units.map(|(fragment, values)| (var, fragment, values)));
        }
        output.count("variables captured", captured.iter().flatten().count());
        let (mut removed, mut selectors) = (Removed::default(), Vec::new());
        if let Some(mut helpers) = function.fact::<Helpers>() {
            removed = take_removed(&mut terms, &mut helpers);
            selectors = take_selectors(&body, &mut helpers);
            output.publish(&helpers);
        }
        let (assignments, leaves) = Exporter::new(terms, (has_origins, is_coroutine), removed)
            .export(&function.name, solved);
        let shadows = shadows(&body, &leaves, &assignments);
        let left: Vec<_> = captured.into_iter().map(|records| Some(records?.others)).collect();
        let is_kept = |record: &SourceRecord| match record.kind {
            RecordKind::Shadow(_) => false,
            kind => kind.var().and_then(|var| left[var.index()].as_ref()).is_none_or(|parts| {
                parts.iter().any(|&part| Fragment::overlap(part, record.expression.fragment()))
            }),
        };
        source.edit_records(is_kept, shadows);
        output.publish(&source);
        output.publish(&Assignments { selectors, ..assignments });
        Ok(())
    }
}

fn is_in_callers_memory(record: &SourceRecord) -> bool {
    matches!(
        (record.kind, &record.operands[..]),
        (RecordKind::Declare(_), [SourceValue::Parameter(_)])
    )
}

/// A shadow just after each leaf. The optimiser drops the records of a block that it empties, so
/// there is another wherever a different block assigns a `phi` to a variable. A coroutine's object
/// has one where its life starts, which may be after a suspension.
fn shadows(
    body: &Body,
    leaves: &FxHashMap<SourceValue, TermId>,
    assignments: &Assignments,
) -> Vec<(u32, SourceRecord)> {
    let mut places: Vec<_> = leaves
        .iter()
        .filter_map(|(&leaf, &number)| Some((body.place_after(leaf)?, number, leaf)))
        .collect();
    for index in body.instructions().filter(|_| !assignments.has_origins) {
        if assignments.is_coroutine && body.callee(index).starts_with("llvm.lifetime.start") {
            let object = body.instruction(index).operands[0];
            places.extend(leaves.get(&object).map(|&number| (index, number, object)));
        }
        for record in &body.instruction(index).records {
            if let [leaf @ SourceValue::Instruction(defined)] = record.operands[..]
                && body.opcode(defined) == "phi"
                && body.block(defined) != body.block(index)
            {
                places.extend(leaves.get(&leaf).map(|&number| (index, number, leaf)));
            }
        }
    }
    places.sort_unstable_by_key(|place| (place.0, place.1));
    places.dedup();
    let shadow = |(before, number, leaf)| {
        (
            before,
            SourceRecord::new(RecordKind::Shadow(number), [leaf], Expression::default(), Loc::NONE),
        )
    };
    places.into_iter().map(shadow).collect()
}
