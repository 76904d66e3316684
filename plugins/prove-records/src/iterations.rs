//! Finds where an unrolled loop goes on with the shadows of an iteration that has already run.
//!
//! Peeling and threading can give an iteration's code the shadows of another.

use crate::copies::{Copies, CopyId, is_merged_call};
use mirpipe_analysis::source::{Body, Loop, Step, Terms, is_call};
use mirpipe_plugin_api::value::Value;
use rustc_hash::{FxHashMap, FxHashSet};

/// A call, a store or a choice.
struct Act {
    step: Step,
    /// Its innermost loop in the source.
    inside: Option<Loop>,
    /// Its site, if it is a call of the copy's own.
    call: Option<u32>,
}

pub struct Iterations {
    /// By copy, its acts in order.
    acts: Vec<Vec<Act>>,
    /// The calls that were merged from several lines, and so perhaps from several iterations.
    merged: Vec<Step>,
    repeating: FxHashSet<(CopyId, Loop)>,
}

impl Iterations {
    pub fn new(body: &Body, copies: &Copies) -> Self {
        let mut all: Vec<Vec<Act>> = copies.all.iter().map(|_| Vec::new()).collect();
        let acts = |&at: &u32| matches!(body.opcode(at), "store" | "select") || is_call(body, at);
        for index in body.instructions().filter(acts) {
            for (scope, location) in copies.scopes(index) {
                let (Some(copy), step) = (copies.of(scope), body.step(index)) else { continue };
                if all[copy].last().is_none_or(|last| last.step != step)
                    && let sites @ [site, ..] = &copies.sites(copy, index, location)[..]
                {
                    let is_own = location == body.instruction(index).location && sites.len() == 1;
                    let call = (is_own && is_call(body, index)).then_some(*site);
                    // The branches into a `for` and out of it share a location.
                    let inside = sites.iter().filter_map(|&it| copies.site(copy, it).inside).min();
                    all[copy].push(Act { step, inside, call });
                }
            }
        }
        let merged = body.instructions().filter(|&index| is_merged_call(body, index));
        let (mut latest, mut repeating) = (FxHashMap::default(), FxHashSet::default());
        for (copy, acts) in all.iter().enumerate() {
            for &Act { step, inside, call } in acts {
                let (Some(inside), Some(site)) = (inside, call) else { continue };
                let earlier = latest.insert((copy, site), step);
                if earlier.is_some_and(|it| body.dominated(it).contains(&step)) {
                    repeating.insert((copy, inside));
                }
            }
        }
        Self { acts: all, merged: merged.map(|index| body.step(index)).collect(), repeating }
    }

    /// Whether some call of the loop `inside` runs twice without going round a loop.
    pub fn has_repeats(&self, copy: CopyId, inside: Loop) -> bool {
        self.repeating.contains(&(copy, inside))
    }

    /// The calls in the loop `inside` that may run again before any of its `phi`'s `claims` does.
    pub fn repeated(
        &self,
        body: &Body,
        (copy, inside): (CopyId, Loop),
        claims: &[(Step, Value)],
    ) -> Vec<Step> {
        let mut latest = FxHashMap::default();
        let claimed = |step: Step| claims.partition_point(|claim| claim.0 < step);
        let is_again = |act: &&Act| {
            let earlier = act.call.and_then(|site| latest.insert(site, act.step));
            let merged = self.merged[..self.merged.partition_point(|&it| it < act.step)].last();
            earlier.into_iter().chain(act.call.and(merged.copied())).any(|it| {
                body.dominated(it).contains(&act.step) && claimed(it) == claimed(act.step)
            })
        };
        let own = self.acts[copy].iter().filter(|act| act.inside == Some(inside));
        own.filter(is_again).map(|act| act.step).collect()
    }

    /// Ends the `claims` from an iteration on that follows one which did nothing, if the loop
    /// `inside` has calls. Threading and peeling put a later iteration's shadow before earlier code.
    pub fn end_hastened(
        &self,
        terms: &Terms,
        (copy, inside): (CopyId, Loop),
        claims: &mut [(Step, Value)],
        iterates: bool,
    ) {
        let (body, acts) = (terms.body, &self.acts[copy]);
        let last = acts.iter().rfind(|act| act.inside == Some(inside) && act.call.is_some());
        let acts_before = |step: Step| acts.partition_point(|act| act.step < step);
        let is_of_one_iteration = |value: Value| {
            value != Value::NOTHING && (!iterates || terms.graph.as_constant(value).is_some())
        };
        let skips = |pair: &&[(Step, Value)]| {
            let [(from, earlier), (to, later)] = [pair[0], pair[1]];
            earlier != later
                && [earlier, later].into_iter().all(is_of_one_iteration)
                && body.dominated(from).contains(&to)
                && acts_before(from) == acts_before(to)
                && last.is_some_and(|act| to <= act.step)
        };
        if let Some(steps) = claims.windows(2).find(skips).map(|pair| body.dominated(pair[1].0)) {
            let later = claims.iter_mut().filter(|claim| steps.contains(&claim.0));
            later.for_each(|claim| claim.1 = Value::NOTHING);
        }
    }
}
