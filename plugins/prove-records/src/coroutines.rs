//! Prepares the shadows of a coroutine that is about to be cut at its suspensions.
//!
//! Afterwards nothing shows how a value came into the frame. So each shadow is settled now, and those
//! that the variables need are stated again after each suspension. The bridge then has them name the
//! frame's slots, each of which keeps the latest result of one instruction.

use crate::copies::CopyId;
use crate::homes::Homes;
use crate::memory;
use crate::resolve::{Resolver, operands};
use crate::shadows::{claim, shadowed};
use mirpipe_analysis::source::{Step, Term, TermId};
use mirpipe_plugin_api::facts::{RecordKind, SourceFunction, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Expression, Loc, Var};
use mirpipe_plugin_api::value::Value;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// The function with those shadows.
pub fn restate(resolver: &mut Resolver) -> SourceFunction {
    let (body, copies) = (resolver.terms.body, resolver.copies);
    forget_lagging_objects(resolver);
    // No new shadow can be an inlined copy's, so a leaf there loses them all if one is false.
    let (mut settled, mut refuted) = (FxHashMap::default(), FxHashSet::default());
    for (step, record) in body.records() {
        let Some((copy, term, leaf)) = shadowed(copies, record) else { continue };
        let claimed = claim(&mut resolver.terms, step, record, leaf.bits);
        let value = resolver.value(copy, Some(term), step + 1);
        if !copies.is_inlined(copy) {
            settled.insert(record.origin, shadow(resolver, (copy, term), Some(step + 1)));
        } else if claimed != Value::NOTHING
            && !resolver.terms.proves_equal(claimed, value, leaf.bits)
        {
            refuted.insert((copy, term));
        }
    }
    let (mut source, mut added) = (body.source.clone(), Vec::new());
    let instructions = source.blocks.iter_mut().flat_map(|block| &mut block.instructions);
    for record in instructions.flat_map(|instruction| &mut instruction.records) {
        if let Some(own) = settled.remove(&record.origin) {
            *record = own;
        }
    }
    if let Some(own) = copies.own() {
        body.instructions().for_each(|index| hand_over(resolver, own, index, &mut added));
    }
    let stands = |it: &_| shadowed(copies, it).is_none_or(|it| !refuted.contains(&(it.0, it.1)));
    source.edit_records(stands, added);
    source
}

/// Takes the address from each variable whose memory is not kept up to date.
fn forget_lagging_objects(resolver: &mut Resolver) -> Option<()> {
    let (copies, own) = (resolver.copies, resolver.copies.own()?);
    // What has moved past a store is found out after the split.
    let lagging = memory::lagging(resolver, &vec![Vec::new(); copies.all.len()]);
    let lagging: FxHashSet<_> = lagging.iter().map(|it| it.resident.var).collect();
    for (stored, leaf) in copies.all[own].assignments.objects() {
        if lagging.contains(&copies.all[own].variable(stored.var)) {
            resolver.claims(own, leaf).clear();
        }
    }
    resolver.forget();
    Some(())
}

/// Adds the shadows that `index` needs if it gets the frame, or gives it away. Whoever has the
/// frame meanwhile may resume or free it.
fn hand_over(resolver: &mut Resolver, own: CopyId, index: u32, to: &mut Vec<(u32, SourceRecord)>) {
    let body = resolver.terms.body;
    // Some are `invoke`s.
    let Some(&SourceValue::Global(callee, _)) = body.instruction(index).operands.last() else {
        return;
    };
    let places: Vec<_> = match body.metadata[callee].strip_prefix("llvm.coro.") {
        Some("suspend") => {
            // The first way out of its `switch` leads to the caller.
            let ways = body.successors(body.block(index)).iter().skip(1);
            let firsts = ways.filter_map(|&way| body.first_place(way));
            firsts.map(|first| (first, Some(body.step(first)))).collect()
        }
        Some("begin") => vec![(index + 1, Some(body.step(index)))],
        Some(name) if name == "free" || name.starts_with("await.suspend.") => vec![(index, None)],
        _ => return,
    };
    for leaf in needed(resolver, own, index) {
        to.extend(places.iter().map(|&(next, step)| (next, shadow(resolver, (own, leaf), step))));
    }
}

/// The leaves that the variables of `own` are computed from at the instruction `index`.
fn needed(resolver: &Resolver, own: CopyId, index: u32) -> BTreeSet<TermId> {
    let (copies, source) = (resolver.copies, resolver.copies.all[own].assignments);
    let location = resolver.terms.body.instruction(index).location.get();
    let sites = location.into_iter().flat_map(|location| copies.sites_at(own, location, false));
    let steps = sites.map(|site| copies.site(own, site).step);
    let cells = source.stored.iter().flat_map(|stored| &stored.cells).map(|cell| &cell.values);
    let timelines = source.units.iter().map(|unit| &unit.values).chain(cells);
    let values = steps.flat_map(|step| timelines.clone().filter_map(move |it| it.at(step).0));
    let objects = source.objects().map(|object| object.1);
    let (mut pending, mut found) = (Vec::from_iter(values.chain(objects)), BTreeSet::new());
    while let Some(term) = pending.pop() {
        if let (true, Some(Term::Computed(formula))) =
            (found.insert(term), source.terms.get(term as usize))
        {
            pending.extend(operands(formula.ops()));
        }
    }
    found.retain(|&term| resolver.leaf(own, term).is_some());
    found
}

/// The shadow that says what a leaf is at `step`, or without one that ends it. It names only leaves,
/// since LLVM keeps those in the frame and computes the rest again.
fn shadow(
    resolver: &mut Resolver,
    (copy, term): (CopyId, TermId),
    step: Option<Step>,
) -> SourceRecord {
    let spelled = step.zip(resolver.leaf(copy, term)).and_then(|(step, leaf)| {
        let value = resolver.value(copy, Some(term), step);
        Homes::default().spell(&mut resolver.terms, (Var::NONE, None, leaf.bits), value, step)
    });
    let (operands, expression) =
        spelled.unwrap_or_else(|| (vec![SourceValue::Undef], Expression::default()));
    SourceRecord::new(RecordKind::Shadow(term), operands, expression, Loc::NONE)
}
