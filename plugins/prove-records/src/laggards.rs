//! Ends the `phi`s of a loop that stay as they were when another begins the next iteration.
//!
//! LLVM removes a shadow that repeats the previous one, even if it does so only because the
//! arithmetic in between was changed in place. The loop's other `phi`s then tell that one is missing.

use crate::copies::CopyId;
use crate::resolve::Resolver;
use mirpipe_analysis::source::{LeafKind, Step, TermId};
use mirpipe_plugin_api::value::Value;
use smallvec::SmallVec;
use std::ops::Range;

/// How many `phi`s of a loop are asked where its iterations begin.
const MAX_LEADERS: usize = 4;

pub fn end_laggards(resolver: &mut Resolver) {
    let mut ends = Vec::new();
    for ((copy, _), phis) in resolver.loop_phis().into_iter().filter(|it| it.1.len() > 1) {
        let leaders = phis.iter().take(MAX_LEADERS);
        let mut turns: Vec<_> = leaders.flat_map(|&phi| turns(resolver, copy, phi)).collect();
        turns.sort_unstable_by_key(|turn| turn.start);
        turns.dedup();
        for phi in phis {
            let missed = turns.iter().filter(|turn| misses(resolver, (copy, phi), turn));
            ends.extend(missed.map(|turn| (copy, phi, turn.clone())));
        }
    }
    for (copy, phi, turn) in &ends {
        let claims = resolver.claims(*copy, *phi);
        claims.retain(|claim| !turn.contains(&claim.0));
        claims.insert(claims.partition_point(|it| it.0 < turn.start), (turn.start, Value::NOTHING));
    }
    if !ends.is_empty() {
        resolver.forget();
    }
}

/// The runs of records in which `phi` takes the value that an iteration has left for it.
fn turns(resolver: &mut Resolver, copy: CopyId, phi: TermId) -> Vec<Range<Step>> {
    let body = resolver.terms.body;
    let mut all = Vec::new();
    for (step, claim) in resolver.claims(copy, phi).clone().into_iter().skip(1) {
        let Some(before) = body.before(step).filter(|_| claim != Value::NOTHING) else { continue };
        let turn = body.step(before) + 1..body.step(before + 1);
        if claim != resolver.value(copy, Some(phi), turn.start)
            && is_next(resolver, (copy, phi), turn.start, claim) == Some(true)
        {
            all.push(turn);
        }
    }
    all
}

/// Whether `phi` has the same value after `turn` as before, and ought not to.
fn misses(resolver: &mut Resolver, (copy, phi): (CopyId, TermId), turn: &Range<Step>) -> bool {
    let [before, after] = [turn.start, turn.end].map(|step| resolver.value(copy, Some(phi), step));
    before != Value::NOTHING
        && before == after
        && is_next(resolver, (copy, phi), turn.start, after) == Some(false)
}

/// Whether `value` is what `phi` would take if its loop went round at `step`, if that is known.
fn is_next(
    resolver: &mut Resolver,
    (copy, phi): (CopyId, TermId),
    step: Step,
    value: Value,
) -> Option<bool> {
    let leaf = resolver.leaf(copy, phi)?;
    let LeafKind::Phi { inputs, latches, .. } = &leaf.kind else { return None };
    let latches = inputs.iter().rev().take(*latches as usize);
    let next: SmallVec<[_; 2]> = latches.map(|&input| resolver.value(copy, input, step)).collect();
    let is_known = !next.contains(&Value::NOTHING);
    is_known.then(|| next.into_iter().any(|it| resolver.terms.proves_equal(value, it, leaf.bits)))
}
