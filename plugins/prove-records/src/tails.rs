//! Finds the instructions of one iteration that come after the next iteration's shadow.
//!
//! LLVM folds a `break`'s branch into the loop's own, and sinks what only later code reads.

use crate::copies::{Copies, CopyId};
use crate::lapses::Lapses;
use mirpipe_analysis::source::{Body, Loop, Step, is_call};
use mirpipe_plugin_api::value::Value;
use rustc_hash::FxHashSet;

/// How many instructions before a shadow, and after it, are looked at.
const NEARBY: usize = 12;

/// Has each of the `claims` of a `phi` of the loop `inside` wait until the loop has gone round.
pub fn delay(
    (body, copies): (&Body, &Copies),
    (copy, inside): (CopyId, Loop),
    claims: &mut Vec<(Step, Value)>,
) {
    let order = |index| place_in_loop(copies, (copy, inside), index);
    let mut delayed = Vec::new();
    for at in 0..claims.len() {
        let (step, next) = (claims[at].0, claims.get(at + 1).map_or(Step::MAX, |it| it.0));
        let Some(before) = body.before(step) else { continue };
        let block = body.instructions_of(body.block(before));
        let Some(reached) = (block.start..=before).rev().take(NEARBY).find_map(order) else {
            continue;
        };
        let after = (before + 1..block.end).take(NEARBY).take_while(|&it| body.step(it) < next);
        let placed = after.filter_map(|index| Some((index, order(index)?)));
        if let Some((last, _)) = placed.take_while(|it| it.1 > reached).last() {
            delayed.push((body.step(last), std::mem::replace(&mut claims[at].1, Value::NOTHING)));
        }
    }
    claims.append(&mut delayed);
}

/// The instructions of a source loop that lead a block, and after which that block leaves the loop.
/// They may have been sunk there, past the shadows of the values that the loop ends with.
pub fn sunk(body: &Body, copies: &Copies, lapses: &Lapses) -> FxHashSet<u32> {
    let mut all = FxHashSet::default();
    for &block in &body.blocks()[1.min(body.blocks().len())..] {
        let located = body.instructions_of(block).filter(|&it| copies.scopes(it).next().is_some());
        let mut located = located.take(NEARBY).peekable();
        let Some(source) = located.peek().and_then(|&it| lapses.source_loop(it)) else { continue };
        let mut leading = Vec::new();
        for index in located {
            if place_in_loop(copies, source, index).is_none() {
                all.extend(leading);
                break;
            } else if is_call(body, index) || body.instruction(index).ordered {
                break;
            }
            leading.push(index);
        }
    }
    all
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
