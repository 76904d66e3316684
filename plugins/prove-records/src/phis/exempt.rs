//! The claims that need no proof on their edges.

use super::Check;
use crate::ghosts::parts;
use crate::resolve::Resolver;
use mirpipe_analysis::source::{Leaf, LeafKind, Step};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::value::Value;

impl Check<'_, '_> {
    /// Whether the claim is a choice whose inputs cannot have been changed. The back end's passes
    /// replace an input of a `phi` only by an equal value.
    pub(super) fn is_trusted(&mut self, claim: Value, step: Step) -> bool {
        let Resolver { terms, copies, trust, .. } = &mut *self.resolver;
        let (body, low) = (terms.body, terms.graph.low(claim, self.bits));
        if !copies.all[self.copy].assignments.has_origins {
            return terms.is_choice(low)
                && trust.filter(terms, low) != Value::NOTHING
                && (self.gated(step) == Value::NOTHING || self.is_gated(claim, step))
                && !self.feeds_an_input(low, step);
        }
        let Some(SourceValue::Instruction(index)) = terms.leaf(claim) else { return false };
        body.opcode(index) == "phi"
            && body.instruction(index).origin.is_some()
            && body.instruction(index).bits == u32::from(self.bits)
            && body.block(index) == body.block_at(step)
    }

    /// Whether an input is computed from `choice`, which is then an older one. LLVM puts that in the
    /// input's place if they agree in the bits that are read.
    fn feeds_an_input(&mut self, choice: Value, step: Step) -> bool {
        let (base, _) = self.resolver.terms.graph.strip(choice, self.bits);
        self.inputs(self.phi).unwrap_or_default().0.iter().any(|&input| {
            let input = self.resolver.value(self.copy, input, step);
            input != Value::NOTHING && parts(&self.resolver.terms.graph, input).any(|it| it == base)
        })
    }

    /// Whether the claim is the choice that the source's conditions make.
    pub(super) fn is_gated(&mut self, claim: Value, step: Step) -> bool {
        let chosen = self.gated(step);
        chosen != Value::NOTHING && self.resolver.terms.proves_equal(claim, chosen, self.bits)
    }

    fn gated(&mut self, step: Step) -> Value {
        match self.resolver.leaf(self.copy, self.phi).map(|leaf| &leaf.kind) {
            Some(&LeafKind::Phi { gated, .. }) => self.resolver.value(self.copy, gated, step),
            _ => Value::NOTHING,
        }
    }

    /// LLVM replaces a `phi` of nothing but loads by one load, and their shadows go with them.
    pub(super) fn is_merged_load(&mut self, claim: Value, step: Step) -> bool {
        let terms = &self.resolver.terms;
        let is_load =
            |leaf| matches!(leaf, SourceValue::Instruction(at) if terms.body.opcode(at) == "load");
        terms.leaf(claim).is_some_and(is_load)
            && self.inputs(self.phi).unwrap_or_default().0.iter().all(|&input| {
                let leaf = input.and_then(|it| self.resolver.leaf(self.copy, it));
                matches!(leaf, Some(Leaf { kind: LeafKind::Load(_), .. }))
                    && self.resolver.value(self.copy, input, step) == Value::NOTHING
            })
    }
}
