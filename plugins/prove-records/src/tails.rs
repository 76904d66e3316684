//! Finds the instructions of one iteration that come after the next iteration's shadow.
//!
//! LLVM folds a `break`'s branch into the loop's own, and sinks what only later code reads.

use crate::copies::{Copies, CopyId};
use crate::frame::is_in_frame;
use crate::resolve::Resolver;
use mirpipe_analysis::source::{Body, Loop, Step, Terms, is_call};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::Loc;
use mirpipe_plugin_api::value::Value;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// How many instructions before a shadow, and after it, are looked at, and how many `phi`s of a loop.
const NEARBY: usize = 12;
/// How many blocks are searched for the next iteration's shadow.
const MAX_BLOCKS: usize = 32;

/// Has each of the `claims` of a `phi` of the loop `inside` wait until the loop has gone round.
pub fn delay(
    (terms, copies): (&Terms, &Copies),
    (copy, inside): (CopyId, Loop),
    claims: &mut Vec<(Step, Value)>,
) {
    let order = |index| place_in_loop(copies, (copy, inside), index);
    let (body, mut delayed) = (terms.body, Vec::new());
    for at in 0..claims.len() {
        let (step, next) = (claims[at].0, claims.get(at + 1).map_or(Step::MAX, |it| it.0));
        // One that follows a suspension is in the middle of its iteration.
        let before = body.before(step).filter(|_| !is_in_frame(terms, claims[at].1));
        let Some(before) = before else { continue };
        let block = body.instructions_of(body.block(before));
        let after = (before + 1..block.end).take(NEARBY).take_while(|&it| body.step(it) < next);
        let placed = after.filter_map(|index| Some((index, order(index)?)));
        // The joined test may be all that has a line in its block.
        let joined = || {
            let (first, place) = placed.clone().next()?;
            let is_tested =
                body.instruction(block.end - 1).operands[..] == [SourceValue::Instruction(first)];
            (is_tested && body.opcode(first) == "select").then_some(place)
        };
        let earlier = (block.start..=before).rev().take(NEARBY).find_map(order);
        let Some(reached) = earlier.or_else(joined) else { continue };
        let is_same_turn = |&(index, place): &(u32, _)| {
            place > reached || (place == reached && matches!(body.opcode(index), "select" | "br"))
        };
        if let Some((last, _)) = placed.take_while(is_same_turn).last() {
            delayed.push((body.step(last), std::mem::replace(&mut claims[at].1, Value::NOTHING)));
        }
    }
    claims.append(&mut delayed);
}

/// The instructions that have been sunk past the shadows of a later iteration, or of a loop's end.
pub fn sunk(resolver: &Resolver) -> FxHashSet<u32> {
    let (body, lapses, all) = (resolver.terms.body, &resolver.lapses, resolver.loop_phis());
    // The second capture has what the first has made of such an instruction.
    let is_optimised = resolver.copies.all.iter().any(|copy| copy.assignments.has_origins);
    let is_past_loop = |index: u32| {
        let (copy, inside) = lapses.source_loop(index)?;
        let left =
            lapses.around(copy, Some(inside)).take_while(|&it| !lapses.runs(it, body.block(index)));
        let phis =
            left.flat_map(|it| all.get(&it).into_iter().flatten().map(move |&phi| (it.0, phi)));
        phis.take(NEARBY).find(|&(copy, phi)| is_past(body, index, resolver.claimed(copy, phi)))
    };
    let is_sunk = |&index: &u32| {
        let own = body.instruction(index);
        !is_call(body, index)
            && !own.ordered
            && (own.is_displaced && !is_optimised
                || !all.is_empty() && is_past_loop(index).is_some())
    };
    body.instructions().filter(is_sunk).collect()
}

/// Whether the `claims` have changed before the instruction, and no path from it meets another
/// without going round a loop.
fn is_past(body: &Body, index: u32, claims: &[(Step, Value)]) -> bool {
    let (before, after) = claims.split_at(claims.partition_point(|it| it.0 < body.step(index)));
    let [.., previous, present] = before else { return false };
    if present.1 == Value::NOTHING || present.1 == previous.1 {
        return false;
    }
    let (mut found, last) = (vec![body.block(index)], after.last().map_or(0, |it| it.0));
    for at in 0..MAX_BLOCKS {
        let Some(&from) = found.get(at) else { return true };
        let next = after.get(after.partition_point(|it| it.0 < body.start(from)));
        if next.is_some_and(|it| it.0 < body.end(from)) {
            break;
        }
        for &to in body.successors(from) {
            let is_new = (body.end(from)..last).contains(&body.start(to)) && !found.contains(&to);
            found.extend(is_new.then_some(to));
        }
    }
    false
}

/// Whether the last instruction of `steps` that has a line is of the loop `inside`.
pub fn ends_iteration(
    (body, copies): (&Body, &Copies),
    source: (CopyId, Loop),
    steps: Range<Step>,
) -> bool {
    let Some(before) = body.before(steps.end) else { return false };
    let earlier = (body.instructions_of(body.block(before)).start..=before).rev().take(NEARBY);
    let mut earlier = earlier.take_while(|&index| steps.start < body.step(index));
    let has_line = |(_, location): (_, Loc)| body.metadata[location].line != 0;
    let last = earlier.find(|&index| copies.scopes(index).next().is_some_and(has_line));
    last.is_some_and(|index| place_in_loop(copies, source, index).is_some())
}

/// The line and column of an instruction, if it is of the loop `inside`.
fn place_in_loop(
    copies: &Copies,
    (copy, inside): (CopyId, Loop),
    index: u32,
) -> Option<(u32, u32)> {
    let loops = &copies.all[copy].assignments.loops;
    let (_, location) = copies.scopes(index).find(|it| copies.of(it.0) == Some(copy))?;
    let mut sites = copies.sites(copy, index, location).into_iter().map(|it| copies.site(copy, it));
    sites.find(|site| loops.is_within(site.inside, inside)).map(|site| site.place)
}
