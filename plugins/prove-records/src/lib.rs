//! `prove-records`: gives each instruction the values that the source has at its place.
//!
//! **Computes** the records of the captured variables anew. An instruction's source location says
//! which assignment applies to it. The shadows say what the leaves of that assignment's term have
//! become, and the term is spelled over the instructions that are proved to compute its parts.
//!
//! **Assumes** that an instruction keeps a location that is its own, and that LLVM replaces a
//! parameter, load or call only by an equal value. It does not assume that of arithmetic, which the
//! optimiser changes in place, nor of a `phi`, which is checked against its inputs.
//!
//! **Sound** because no record of LLVM's survives for a captured variable. A value appears only where
//! all its leaves are known for the present iteration. What inlined code wrote through a pointer has no
//! captured term, and rests on [`trust`] alone.

mod copies;
mod coroutines;
mod counters;
mod demand;
mod displaced;
mod emit;
mod frame;
mod ghosts;
mod helpers;
mod homes;
mod iterations;
mod laggards;
mod lapses;
mod losses;
mod memory;
mod passed;
mod phis;
mod pointers;
mod position;
mod promoted;
mod resolve;
mod shadows;
mod tails;
mod track;
mod trust;

use copies::Copies;
use memory::Lagging;
use mirpipe_analysis::source::{Assignments, Body, Terms};
use mirpipe_plugin_api::facts::{
    Captures, Culprits, Helpers, Losses, RecordKind, SourceFunction, SourceRecord,
};
use mirpipe_plugin_api::ir::{Fragment, Function, Var};
use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, Result, Stage, Target};
use resolve::Resolver;
use rustc_hash::FxHashMap;

/// The pass.
pub struct ProveRecords;

mirpipe_plugin_api::register_pass!(ProveRecords);

impl Pass for ProveRecords {
    fn info() -> PassInfo {
        let summary = "Restates the captured variables over the optimised IR, by proof";
        PassInfo::new("prove-records", summary, &[Stage::Optimised, Stage::PreIsel])
            .needs::<Assignments>()
            .uses::<Captures>()
            .uses::<Culprits>()
            .provides::<Helpers>()
            .provides::<Losses>()
            .provides::<SourceFunction>()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        let (Some(mut source), Some(captures)) =
            (function.fact::<SourceFunction>(), function.fact::<Captures>())
        else {
            return Ok(());
        };
        let assignments =
            captures.functions.iter().map(|each| each.fact().map(Option::unwrap_or_default));
        let assignments: Vec<Assignments> = assignments.collect::<Result<_>>()?;
        let body = Body::new(&source, &function.metadata);
        let copies = Copies::new(&body, &captures, &assignments);
        let mut resolver = Resolver::new(Terms::new(&body), &copies);
        laggards::end_laggards(&mut resolver);
        phis::check(&mut resolver, output);
        if copies.is_unsplit {
            output.publish(&coroutines::restate(&mut resolver));
            return Ok(());
        }
        let displaced = displaced::displaced(&body, &copies);
        let lagging = memory::lagging(&resolver, &displaced);
        output.count("variables whose memory lags", lagging.len());
        let mut replaced = FxHashMap::<Var, Vec<_>>::default();
        for Lagging { resident, .. } in &lagging {
            replaced.entry(resident.var).or_default().push(resident.fragment);
        }
        // Bitcode keeps LLVM's records for a link without the pipeline.
        for copy in &copies.all {
            for unit in &copy.assignments.units {
                replaced.entry(copy.variable(unit.var)).or_default().push(unit.fragment);
            }
        }
        let promoted = promoted::promoted(&mut resolver.terms, &copies);
        promoted.iter().for_each(|it| replaced.entry(it.var).or_default().push(it.fragment));
        let culprits = function.fact::<Culprits>();
        let emit::Written { mut records, helpers, losses } =
            emit::records(resolver, lagging, &promoted, &displaced, culprits.as_ref());
        if !losses.0.is_empty() {
            output.publish(&losses);
        }
        if !helpers.0.is_empty() {
            output.publish(&helpers);
        }
        output.count("records written", records.len());
        if function.stage == Stage::PreIsel {
            records.extend(pointers::pointers(&body, &records));
        }
        let is_replaced = |record: &SourceRecord| {
            let mut parts =
                record.kind.var().and_then(|var| replaced.get(&var)).into_iter().flatten();
            matches!(record.kind, RecordKind::Shadow(_))
                || parts.any(|&part| Fragment::overlap(part, record.expression.fragment()))
        };
        source.edit_records(|record| !is_replaced(record), records);
        output.publish(&source);
        Ok(())
    }
}
