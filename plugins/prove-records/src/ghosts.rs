//! Stand-ins for the addresses and the arguments that the optimiser has removed.
//!
//! No instruction has such a value, but a debugger can follow a pointer to a variable that has no
//! address, and can ask the caller for an argument.

use crate::copies::Copies;
use crate::shadows::Claims;
use mirpipe_analysis::helpers::Key;
use mirpipe_analysis::source::{Leaf, LeafKind, Term, Terms, spell};
use mirpipe_plugin_api::facts::{Indirect, Place};
use mirpipe_plugin_api::ir::{Loc, Reg, Var};
use mirpipe_plugin_api::value::{Graph, Op, Value};
use rustc_hash::FxHashMap;

/// How many parts of a value are searched for a ghost.
const MAX_PARTS: usize = 64;

#[derive(Clone, Copy)]
enum Ghost {
    /// The address of this variable, plus so many bytes.
    Address(Var, i64),
    Argument(u8),
}

#[derive(Default)]
pub struct Ghosts(FxHashMap<Value, Ghost>);

impl Ghosts {
    /// Has each such leaf claim a ghost. `all` has the claims by copy and term.
    pub fn new(terms: &mut Terms, copies: &Copies, all: &mut [Vec<Claims>]) -> Self {
        let mut ghosts = Self::default();
        let sources = copies.all.iter().zip(all).enumerate();
        for (id, (copy, claims)) in sources.filter(|it| !it.1.0.assignments.has_origins) {
            for (term, claims) in copy.assignments.terms.iter().zip(claims) {
                let Term::Leaf(Leaf { bits: bits @ ..=64, kind, .. }) = term else { continue };
                let ghost = match (kind, &claims[..]) {
                    (&LeafKind::Object(var, offset), all)
                        if all.iter().all(|claim| claim.1 == Value::NOTHING) =>
                    {
                        Ghost::Address(copy.variable(var), offset.into())
                    }
                    (&LeafKind::Parameter(at @ ..=255), &[(_, Value::NOTHING)])
                        if !copies.is_inlined(id) && !copies.is_recursive() =>
                    {
                        Ghost::Argument(at as u8)
                    }
                    _ => continue,
                };
                let value = terms.graph.opaque(*bits, None);
                ghosts.0.insert(value, ghost);
                *claims = [(0, value)].into();
            }
        }
        ghosts
    }

    /// Whether `value` is computed from one.
    pub fn are_in(&self, graph: &Graph, value: Value) -> bool {
        !self.0.is_empty() && parts(graph, value).any(|part| self.0.contains_key(&part))
    }

    /// How a debugger gets the `bits` of `var` that have `value`, if ghosts alone tell.
    pub fn describe(
        &self,
        terms: &mut Terms,
        (var, bits): (Var, u16),
        value: Value,
    ) -> Option<Indirect<Key>> {
        let (metadata, (base, offset)) = (terms.body.metadata, terms.graph.strip(value, bits));
        let scope = metadata[var].scope;
        if let (Some(&Ghost::Address(target, start)), 64) = (self.0.get(&base), bits) {
            let target = Key::new(metadata, scope, target.get()?)?;
            return Some(Indirect::Pointer(
                target,
                start.checked_add(offset).filter(|&it| it >= 0)?,
            ));
        }
        // gdb 13 misreads an entry value in an inlined frame.
        (metadata[scope].inlined_at == Loc::NONE && self.are_in(&terms.graph, value))
            .then_some(())?;
        let place = spell(terms, value, bits, &mut |_, part, _| match *self.0.get(&part)? {
            Ghost::Argument(at) => Some(Op::Entry(Reg::new_virtual(at.into())).into()),
            Ghost::Address(..) => None,
        });
        let Some(Place::Value(formula)) = place else { return None };
        let is_portable = formula.ops().iter().all(|op| !matches!(op, Op::Symbol(_)));
        is_portable.then_some(Indirect::Removed(formula))
    }
}

/// `value`, and the first few values that it is computed from.
pub fn parts(graph: &Graph, value: Value) -> impl Iterator<Item = Value> {
    let mut pending = vec![value];
    let next = move || pending.pop().inspect(|&part| pending.extend(graph.node(part).operands()));
    std::iter::from_fn(next).take(MAX_PARTS)
}
