//! What the other side of an inlined call says of a parameter or a result.
//!
//! Inlining points the shadow of such a leaf at arithmetic, which the optimiser may then change. So
//! the shadow counts only where the other side's term is lost, and the shadow can be trusted.

use crate::copies::{Copies, CopyId};
use crate::frame::is_in_frame;
use crate::resolve::{Resolver, operands};
use mirpipe_analysis::source::{Leaf, LeafKind, Step, Term, TermId, Terms, is_call};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::value::{Node, Op, Value, mask};

/// Through how many calls and members a struct is followed, and how many parts of a term are compared.
const MAX_STEPS: usize = 32;

/// The term that a leaf stands for, if that is known.
type Origin = Option<(CopyId, TermId)>;

/// The value of `leaf` at its shadow's `step`, and the first step at which the other side says
/// something else. `None` if the leaf has not been through an inlined call.
pub fn passed(
    resolver: &mut Resolver,
    (copy, leaf): (CopyId, &Leaf),
    step: Step,
    claim: Value,
) -> Option<(Value, Step)> {
    let origin = match leaf.kind {
        _ if is_in_frame(&resolver.terms, claim) => return None,
        LeafKind::Member { of, index } if !is_member(&resolver.terms, claim) => {
            member(resolver, (copy, of?), index)
        }
        LeafKind::Parameter(_) if resolver.copies.is_inlined(copy) => {
            across(resolver.copies, copy, &leaf.kind)
        }
        LeafKind::Call(site) if !is_own_result(resolver, (copy, site), claim) => {
            across(resolver.copies, copy, &leaf.kind)
        }
        _ => return None,
    };
    let resolved = origin.map(|(other, term)| resolver.resolve(other, term, step));
    Some(match resolved.filter(|it| it.0 != Value::NOTHING) {
        Some((value, steps)) => (value, steps.end),
        None => (trusted(resolver, origin, (step, claim), leaf.bits), Step::MAX),
    })
}

/// What a parameter or a result is on the other side of an inlined call.
pub fn across(copies: &Copies, copy: CopyId, kind: &LeafKind) -> Origin {
    match *kind {
        LeafKind::Parameter(position) => {
            let (outer, site) = copies.all[copy].call?;
            let arguments = &copies.site(outer, site).call.as_ref()?.arguments;
            Some((outer, (*arguments.get(position as usize)?)?))
        }
        LeafKind::Call(site) => {
            let inner = copies.inlined_at(copy, site)?;
            Some((inner, copies.all[inner].assignments.result?))
        }
        _ => None,
    }
}

/// What was put into a struct at `wanted`.
fn member(resolver: &Resolver, (mut copy, mut whole): (CopyId, TermId), wanted: u32) -> Origin {
    for _ in 0..MAX_STEPS {
        (copy, whole) = match resolver.leaf(copy, whole)?.kind {
            LeafKind::Filled { index, with, .. } if index == wanted => return Some((copy, with?)),
            LeafKind::Filled { rest, .. } => (copy, rest?),
            ref kind => across(resolver.copies, copy, kind)?,
        };
    }
    None
}

/// `claim`, unless it may be what is left of arithmetic whose other bits are not read.
fn trusted(
    resolver: &mut Resolver,
    origin: Origin,
    (step, claim): (Step, Value),
    bits: u16,
) -> Value {
    if let Some((other, term)) = origin {
        let is_constant = resolver.terms.graph.as_constant(claim).is_some();
        if claim == Value::NOTHING
            || is_constant
            || !ends_alike(resolver, (other, term), claim)
            || is_part(resolver, (other, term), step, claim)
        {
            return Value::NOTHING;
        }
    }
    let Resolver { terms, trust, .. } = resolver;
    let low = terms.graph.low(claim, bits);
    trust.filter(terms, low)
}

/// Whether `claim` is one of the things that `term` is computed from.
fn is_part(
    resolver: &mut Resolver,
    (copy, term): (CopyId, TermId),
    step: Step,
    claim: Value,
) -> bool {
    let (all, mut pending) = (&resolver.copies.all[copy].assignments.terms, vec![term]);
    for _ in 0..MAX_STEPS {
        let Some(next) = pending.pop() else { break };
        let value = resolver.value(copy, Some(next), step);
        let graph = &mut resolver.terms.graph;
        if value != Value::NOTHING {
            let bits = graph.width(value).min(graph.width(claim));
            if graph.as_constant(value).is_none() && graph.agree(value, claim, bits) {
                return true;
            }
        } else if let Some(Term::Computed(formula)) = all.get(next as usize) {
            pending.extend(operands(formula.ops()));
        }
    }
    false
}

/// Whether `claim` does the last operation of `term`. Where only some bits of a result are read,
/// LLVM leaves out the operations that change only the others, and shortens their constants.
fn ends_alike(resolver: &Resolver, (copy, term): (CopyId, TermId), claim: Value) -> bool {
    let graph = &resolver.terms.graph;
    let Term::Computed(formula) = &resolver.copies.all[copy].assignments.terms[term as usize]
    else {
        return true;
    };
    let is_cast = |op: &&Op| matches!(op, Op::ZeroExtend(_) | Op::SignExtend(_));
    let uncast = |&it: &Value| match graph.node(it) {
        Node::Low(inner, _) | Node::SignExtend(inner, _) => Some(inner),
        _ => None,
    };
    let own = std::iter::successors(Some(claim), uncast).last().map(|it| graph.node(it));
    match formula.ops().iter().rfind(|op| !is_cast(op)) {
        Some(&Op::Binary(op)) => {
            let Some(Node::Binary(last, _, right)) = own else { return false };
            let constant = formula.ops().windows(2).find_map(|pair| match *pair {
                [Op::Const(constant), Op::Binary(_)] => Some(constant),
                _ => None,
            });
            let differs = |(a, b): (i64, i64)| (a ^ b) & mask(graph.width(claim).max(32)) != 0;
            last == op && !constant.zip(graph.as_constant(right)).is_some_and(differs)
        }
        Some(Op::Reg(inner)) => ends_alike(resolver, (copy, inner.0), claim),
        _ => true,
    }
}

/// Whether `value` is the result of the call at `site`, and not of one in the code inlined there.
fn is_own_result(resolver: &Resolver, (copy, site): (CopyId, u32), value: Value) -> bool {
    let Resolver { terms, copies, .. } = resolver;
    instruction(terms, value).filter(|&index| is_call(terms.body, index)).is_some_and(|index| {
        let is_at_site = |(scope, location)| {
            copies.of(scope) == Some(copy) && copies.sites_at(copy, location, true).contains(&site)
        };
        copies.inlined_at(copy, site).is_none()
            || copies.scopes(index).next().is_some_and(is_at_site)
    })
}

fn is_member(terms: &Terms, value: Value) -> bool {
    instruction(terms, value).is_some_and(|index| terms.body.opcode(index) == "extractvalue")
}

fn instruction(terms: &Terms, value: Value) -> Option<u32> {
    match terms.leaf(value)? {
        SourceValue::Instruction(index) => Some(index),
        _ => None,
    }
}
