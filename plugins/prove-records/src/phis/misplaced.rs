//! The claims that LLVM has copied to where they do not belong.

use super::{Check, Inputs};
use crate::tails;
use mirpipe_analysis::source::{Leaf, LeafKind, Step, TermId, Terms, replaced};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::Block;
use mirpipe_plugin_api::value::Value;

impl Check<'_, '_> {
    /// Whether the claim comes just after one edge of the source, and is not what that edge brings.
    /// Where LLVM copies a block for one edge, its records may go on naming the original's `phi`.
    pub(super) fn is_of_other_edge(&mut self, claim: Value, step: Step) -> bool {
        let (body, mut inputs) = (self.resolver.terms.body, Inputs::default());
        let block = body.block_at(step);
        let &[from] = body.cfg.predecessors(block) else { return false };
        let place = body.last_place(from);
        if place.0 == 0 || body.first_position(block).is_some_and(|it| body.step(it) < step) {
            return false;
        }
        self.gather(self.phi, (step, Some(place)), 1, &mut inputs);
        let present = self.resolver.value(self.copy, Some(self.phi), step);
        let mut allowed = inputs.known.iter().map(|input| input.1).chain([present]);
        let is_known = !(inputs.known.is_empty() || inputs.has_lost || inputs.has_undefined);
        is_known && !allowed.any(|it| self.resolver.terms.proves_equal(claim, it, self.bits))
    }

    /// Whether a claim that follows an iteration of its loop is only what the loop starts with.
    pub(super) fn restarts(&mut self, index: usize) -> bool {
        let Some(&Leaf {
            inside: Some(inside),
            kind: LeafKind::Phi { ref inputs, latches: latches @ 1.., .. },
            ..
        }) = self.resolver.leaf(self.copy, self.phi)
        else {
            return false;
        };
        let claims = self.resolver.claims(self.copy, self.phi);
        let ((step, claim), previous) = (claims[index], claims[..index].last().map(|it| it.0));
        let (body, copies) = (self.resolver.terms.body, self.resolver.copies);
        let runs_once = self.resolver.lapses.around(self.copy, Some(inside)).nth(1).is_none();
        let has_begun = |previous: Step| {
            (runs_once && body.dominated(previous).contains(&step))
                || tails::ends_iteration((body, copies), (self.copy, inside), previous..step)
        };
        let start = body.start(body.block_at(step));
        let claim = match on_entry(&mut self.resolver.terms, claim, step) {
            // Then it is an iteration behind, each time round.
            Some(first)
                if tails::ends_iteration((body, copies), (self.copy, inside), start..step) =>
            {
                first
            }
            _ if previous.is_some_and(has_begun) => claim,
            _ => return false,
        };
        let (entries, latches) = inputs.split_at(inputs.len().saturating_sub(latches as usize));
        let mut brings = |&input: &Option<TermId>| {
            let value = self.resolver.value(self.copy, input, step);
            value != Value::NOTHING && self.resolver.terms.proves_equal(claim, value, self.bits)
        };
        entries.iter().any(&mut brings) && !latches.iter().chain(&[Some(self.phi)]).any(brings)
    }
}

/// What `claim` is in the first iteration, if it depends on the `phi`s of a loop whose last block has `step`.
fn on_entry(terms: &mut Terms, claim: Value, step: Step) -> Option<Value> {
    let (body, latest) = (terms.body, terms.latest(claim));
    let header = body.block_at(latest);
    body.phis(header).find(|&phi| body.step(phi) == latest)?;
    let is_latch =
        |from: &&Block| body.dominated(latest).contains(&body.start(**from)) || **from == header;
    let edges = body.cfg.predecessors(header);
    edges.iter().filter(is_latch).find(|&&it| it == body.block_at(step))?;
    let &entry = edges.iter().find(|it| !is_latch(it))?;
    let mut taken = (body.phis(header))
        .map(|phi| {
            (terms.of(SourceValue::Instruction(phi)).0, terms.of(body.incoming(phi, entry)).0)
        })
        .collect();
    replaced(&mut terms.graph, claim, &mut taken)
}
