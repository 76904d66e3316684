//! Prepares the shadows of a coroutine that is about to be cut at its suspensions.
//!
//! Afterwards nothing shows how a value came into the frame. So each shadow is settled now, and those
//! that the variables need are stated again after each suspension. The bridge then has them name the
//! frame's slots, each of which keeps the latest result of one instruction.

use crate::copies::CopyId;
use crate::displaced::Displaced;
use crate::homes::Homes;
use crate::memory;
use crate::resolve::{Resolver, operands};
use crate::shadows::{claim, shadowed};
use mirpipe_analysis::source::{Step, Stored, Term, TermId};
use mirpipe_plugin_api::facts::{RecordKind, SourceFunction, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Expression, Loc, Var};
use mirpipe_plugin_api::value::Value;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// The coroutine's own copy, and its variables in memory with their addresses.
type Own<'a> = (CopyId, &'a [(&'a Stored, TermId)]);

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
        let objects: Vec<_> = copies.all[own].assignments.objects().collect();
        body.instructions()
            .for_each(|index| hand_over(resolver, (own, &objects), index, &mut added));
    }
    let stands = |it: &_| shadowed(copies, it).is_none_or(|it| !refuted.contains(&(it.0, it.1)));
    source.edit_records(stands, added);
    source
}

/// Takes the address from each variable whose memory is not kept up to date.
fn forget_lagging_objects(resolver: &mut Resolver) -> Option<()> {
    let (copies, own) = (resolver.copies, resolver.copies.own()?);
    // What has moved past a store is found out after the split.
    let lagging = memory::lagging(resolver, &vec![Displaced::default(); copies.all.len()]);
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
fn hand_over(resolver: &mut Resolver, own: Own, index: u32, to: &mut Vec<(u32, SourceRecord)>) {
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
        to.extend(places.iter().map(|&(next, step)| (next, shadow(resolver, (own.0, leaf), step))));
    }
}

/// The leaves that the variables in scope at the instruction `index` are computed from.
fn needed(resolver: &Resolver, (own, objects): Own, index: u32) -> BTreeSet<TermId> {
    let (body, copies) = (resolver.terms.body, resolver.copies);
    let (copy, scopes) = (&copies.all[own], Vec::from_iter(copies.scopes(index)));
    let is_in_scope = |var: Var| {
        let scope = copy.variable(var).get().map(|var| body.metadata[var].scope);
        scopes.iter().any(|it| Some(it.0) == scope)
    };
    let objects = objects.iter().filter(|object| is_in_scope(object.0.var));
    let cells = objects.clone().flat_map(|object| &object.0.cells).map(|cell| &cell.values);
    let units = copy.assignments.units.iter().filter(|unit| is_in_scope(unit.var));
    let timelines: Vec<_> = units.map(|unit| &unit.values).chain(cells).collect();
    let sites = scopes.last().into_iter().flat_map(|it| copies.sites_at(own, it.1, false));
    let steps = sites.map(|site| copies.site(own, site).step);
    let values = steps.flat_map(|step| timelines.iter().filter_map(move |it| it.at(step).0));
    let mut pending: Vec<_> = values.chain(objects.map(|object| object.1)).collect();
    let (source, mut found) = (copy.assignments, BTreeSet::new());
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
