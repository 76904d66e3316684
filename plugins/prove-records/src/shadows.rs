//! What the shadow records claim of each leaf.

use crate::copies::{Copies, CopyId};
use crate::frame::is_in_frame;
use crate::helpers::callee;
use crate::trust::Trust;
use mirpipe_analysis::source::{
    Leaf, LeafKind, Step, Term, TermId, Terms, is_call, meaning, name_digest,
};
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::dw;
use mirpipe_plugin_api::value::Value;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// What one leaf is from each of some steps on, in order.
pub type Claims = SmallVec<[(Step, Value); 1]>;

/// The claims, by copy and term.
pub fn claims(terms: &mut Terms, copies: &Copies, trust: &Trust) -> Vec<Vec<Claims>> {
    let body = terms.body;
    let mut all: Vec<_> =
        copies.all.iter().map(|copy| vec![Claims::new(); copy.assignments.terms.len()]).collect();
    for (step, record) in body.records() {
        let Some((copy, term, leaf)) = shadowed(copies, record) else { continue };
        let value = claim(terms, step, record, leaf.bits);
        let is_false = is_false_load(terms, record, value, copies.is_inlined(copy))
            || !matches!(leaf.kind, LeafKind::Phi { .. } | LeafKind::Object(..))
                && has_cancelled(terms, record, value);
        all[copy][term as usize].push((step, if is_false { Value::NOTHING } else { value }));
    }
    add_surviving_calls(terms, copies, &mut all);
    for (id, (copy, claims)) in copies.all.iter().zip(&mut all).enumerate() {
        let survivors = if copy.assignments.has_origins {
            surviving_loads(terms)
        } else {
            FxHashMap::default()
        };
        for (term, claims) in copy.assignments.terms.iter().zip(claims) {
            let Term::Leaf(Leaf { bits, kind, .. }) = term else { continue };
            match kind {
                // A load that is still there is its own value, wherever LLVM has pointed its shadow.
                LeafKind::Load(origin)
                    if let Some(&Some(index)) = survivors.get(origin)
                        && let (value, own) = terms.of(SourceValue::Instruction(index))
                        && own == *bits =>
                {
                    *claims = [(body.step(index), value)].into();
                }
                // LLVM ends the shadow of an unread parameter, in case some caller leaves it out.
                &LeafKind::Parameter(at)
                    if !copies.is_inlined(id)
                        && is_spare(terms, at, *bits)
                        && let [(step, claim @ Value::NOTHING)] = &mut claims[..]
                        && body.block_at(*step) == body.block_at(0)
                        && !copies.is_recursive() =>
                {
                    *claim = terms.of(SourceValue::Parameter(at)).0;
                }
                _ => {}
            }
            if matches!(kind, LeafKind::Load(_) | LeafKind::Call(_)) {
                end_copies(terms, claims);
            }
            // Any of these may have been replaced by arithmetic, and that changed afterwards.
            let is_replaceable = match kind {
                LeafKind::Object(..) => !copies.is_part(id) || copies.is_inlined(id),
                _ => matches!(kind, LeafKind::Load(_) | LeafKind::Opaque),
            };
            for (_, claim) in claims.iter_mut().filter(|_| is_replaceable) {
                let own = terms.graph.low(*claim, *bits);
                *claim = trust.filter(terms, own);
            }
        }
    }
    all
}

/// LLVM forgets to mark some values as such, which makes them addresses. And where it has inlined a
/// part of a coroutine, it may have deleted the stores to the frame.
fn is_false_load(terms: &Terms, record: &SourceRecord, value: Value, is_inlined: bool) -> bool {
    let may_load = record.expression.has(dw::DEREF_SIZE) && !is_inlined;
    !may_load && !record.expression.0.is_empty() && is_in_frame(terms, value)
}

/// Whether the record's arithmetic comes to a mere constant or leaf, which would be trusted. LLVM puts
/// zero for each operand of dead arithmetic, and then describes the result.
fn has_cancelled(terms: &Terms, record: &SourceRecord, value: Value) -> bool {
    let plain = [dw::LLVM_ARG, dw::LLVM_CONVERT, dw::STACK_VALUE, dw::PLUS_UCONST];
    record.expression.ops().any(|op| !plain.contains(&op.code))
        && (terms.leaf(value).is_some() || terms.graph.as_constant(value).is_some())
}

/// The leaf that `record` follows, if it is a shadow.
pub fn shadowed<'a>(
    copies: &Copies<'a>,
    record: &SourceRecord,
) -> Option<(CopyId, TermId, &'a Leaf)> {
    let RecordKind::Shadow(term) = record.kind else { return None };
    let copy = copies.at(record.location.get()?)?;
    match copies.all[copy].assignments.terms.get(term as usize)? {
        Term::Leaf(leaf) => Some((copy, term, leaf)),
        Term::Computed(_) => None,
    }
}

/// Has a call that has lost all its shadows claim its own result, if the program still reads that.
/// The shadow of an `invoke` is in another block, which LLVM removes if nothing else is there.
fn add_surviving_calls(terms: &mut Terms, copies: &Copies, all: &mut [Vec<Claims>]) {
    let (body, mut lost) = (terms.body, FxHashMap::default());
    for (id, copy) in copies.all.iter().enumerate().filter(|it| !it.1.assignments.has_origins) {
        for (number, term) in copy.assignments.terms.iter().enumerate() {
            if let &Term::Leaf(Leaf { bits, kind: LeafKind::Call(site), .. }) = term
                && all[id][number].is_empty()
                && copies.inlined_at(id, site).is_none()
            {
                lost.insert((id, site), (number, bits));
            }
        }
    }
    let operands = body.instructions().take_while(|_| !lost.is_empty());
    let read: FxHashSet<_> = operands.flat_map(|it| &body.instruction(it).operands).collect();
    for index in body.instructions().filter(|&it| !read.is_empty() && is_call(body, it)) {
        let (result, location) =
            (SourceValue::Instruction(index), body.instruction(index).location);
        if let Some(copy) = location.get().and_then(|it| copies.at(it))
            && let [site] = copies.sites_at(copy, location, true)[..]
            && let Some(&(number, bits)) = lost.get(&(copy, site))
        {
            let (value, own) = terms.of(result);
            // LLVM swaps one library function for another, and deletes the copies of a pure call.
            let callee = callee(body, index).map(|name| name_digest(&body.metadata[name]));
            let is_same =
                copies.site(copy, site).call.as_ref().is_some_and(|it| it.callee == callee);
            let is_sure = own == bits
                && read.contains(&result)
                && is_same
                && body.instruction(index).memory.writes;
            all[copy][number]
                .push((body.step(index), if is_sure { value } else { Value::NOTHING }));
        }
    }
}

fn is_spare(terms: &Terms, position: u32, bits: u16) -> bool {
    let parameter = terms.body.source.parameters.get(position as usize);
    parameter.is_some_and(|it| it.is_spare && it.bits == u32::from(bits))
}

/// What the shadow `record`, at `step`, says of a leaf of `bits`.
pub fn claim(terms: &mut Terms, step: Step, record: &SourceRecord, bits: u16) -> Value {
    let operands: SmallVec<[_; 2]> = record.operands.iter().map(|&each| terms.of(each)).collect();
    // LLVM leaves a record as it is when it finds that the upper bits are not read.
    let is_narrowed = record.expression.0.is_empty() && operands.iter().any(|it| it.1 < bits);
    match !is_narrowed && operands.iter().all(|operand| terms.is_ready(operand.0, step)) {
        true => meaning(&mut terms.graph, record, &operands, (bits, false)),
        false => Value::NOTHING,
    }
}

/// Whether `claims` have more values than one, or than a rotated loop's first, present and next.
pub fn are_unrolled(terms: &Terms, claims: &[(Step, Value)]) -> bool {
    let mut values: SmallVec<[Value; 4]> = claims.iter().map(|claim| claim.1).collect();
    values.sort_unstable();
    values.dedup();
    let is_phi = |&value: &Value| matches!(terms.leaf(value), Some(SourceValue::Instruction(index)) if terms.body.opcode(index) == "phi");
    values.len() > if values.iter().any(is_phi) { 3 } else { 1 }
}

/// By origin, the one load that has it.
fn surviving_loads(terms: &Terms) -> FxHashMap<u32, Option<u32>> {
    let (body, mut loads) = (terms.body, FxHashMap::default());
    for index in body.instructions().filter(|&index| body.opcode(index) == "load") {
        if let Some(origin) = body.instruction(index).origin {
            loads.entry(origin).and_modify(|twice| *twice = None).or_insert(Some(index));
        }
    }
    loads
}

/// Ends each claim that follows a copy of its instruction. Where LLVM copies a block for one edge,
/// the copy's records go on naming the original's instructions.
fn end_copies(terms: &Terms, claims: &mut Claims) {
    let body = terms.body;
    for (step, claim) in claims.iter_mut().skip(1) {
        let Some(SourceValue::Instruction(named)) = terms.leaf(*claim) else { continue };
        let shape = |at: u32| (body.opcode(at), body.instruction(at).location);
        if body.before(*step).is_some_and(|at| at != named && shape(at) == shape(named)) {
            *claim = Value::NOTHING;
        }
    }
}
