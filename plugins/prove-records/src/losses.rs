//! Says why a variable that the source has assigned gets no value.

use crate::copies::CopyId;
use crate::resolve::{Resolver, operands};
use mirpipe_analysis::source::{LeafKind, Step, Term, TermId};
use mirpipe_plugin_api::facts::Culprits;
use mirpipe_plugin_api::value::Value;

pub const UNCHOSEN: &str = "not assigned yet, or differently on paths that no code chooses between";
pub const MERGED: &str = "the code stands for several places of the source, where it differs";
pub const PROMOTED: &str = "it has left memory, and what was last stored there cannot be proved";
pub const LAGGING: &str = "its memory may not be up to date, and what was last stored is not known";

/// How many terms deep a lost leaf is looked for.
const MAX_DEPTH: usize = 200;

/// The cause, where `term` could not be spelled at `step`.
pub fn cause(
    resolver: &mut Resolver,
    culprits: &Culprits,
    (copy, term): (CopyId, TermId),
    step: Step,
) -> String {
    if !is_lost(resolver, (copy, term), step) {
        return "optimised out, and too large to compute from what is left".into();
    }
    let leaf = lost_leaf(resolver, copy, term, step);
    let what = match resolver.leaf(copy, leaf).map(|it| &it.kind) {
        Some(LeafKind::Parameter(_)) => "an argument",
        Some(LeafKind::Call(_)) => "a call's result",
        Some(LeafKind::Load(_)) => "a load",
        Some(LeafKind::Phi { .. }) => "a choice between paths",
        _ => "a value",
    };
    match culprits.0.get(&(copy as u32, leaf)) {
        Some(pass) => format!("LLVM's {pass} removed {what} that it depends on"),
        None => format!("the optimiser changed or moved {what} that it depends on"),
    }
}

fn is_lost(resolver: &mut Resolver, (copy, term): (CopyId, TermId), step: Step) -> bool {
    let value = resolver.value(copy, Some(term), step);
    value == Value::NOTHING || resolver.ghosts.are_in(&resolver.terms.graph, value)
}

fn lost_leaf(resolver: &mut Resolver, copy: CopyId, mut term: TermId, step: Step) -> TermId {
    let all = &resolver.copies.all[copy].assignments.terms;
    for _ in 0..MAX_DEPTH {
        let Some(Term::Computed(formula)) = all.get(term as usize) else { break };
        match operands(formula.ops()).find(|&it| is_lost(resolver, (copy, it), step)) {
            Some(lost) => term = lost,
            None => break,
        }
    }
    term
}
