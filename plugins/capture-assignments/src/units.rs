//! Each variable's value at each step.

use mirpipe_analysis::source::{Body, Reaching, Step, Terms, meaning, unit_bits};
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Fragment, Loc, Var, dw};
use mirpipe_plugin_api::value::{Node, Value};
use smallvec::SmallVec;

/// A variable or a fragment, and its values.
pub type Solved = (Var, Option<Fragment>, Reaching);

/// By variable, whether its records give its values. LLVM goes on describing one that is in memory,
/// and one of an inlined function if locations are all that tells the copies apart.
pub fn captured(body: &Body, has_origins: bool) -> Vec<bool> {
    let mut all = vec![None; body.metadata.variables.len()];
    for (_, record) in body.records() {
        let Some(var) = record.kind.var() else { continue };
        let is_value = match record.kind {
            RecordKind::Assign(_) => record.address == SourceValue::Undef,
            kind => matches!(kind, RecordKind::Value(_)),
        };
        let is_foreign = [dw::LLVM_ENTRY_VALUE, dw::LLVM_IMPLICIT_POINTER, dw::LLVM_TAG_OFFSET];
        let is_plain = !record.expression.ops().any(|op| is_foreign.contains(&op.code));
        let is_own = has_origins || body.metadata[body.metadata[var].scope].inlined_at == Loc::NONE;
        *all[var.index()].get_or_insert(true) &= is_value && is_plain && is_own;
    }
    all.into_iter().map(|known| known == Some(true)).collect()
}

/// The units of the `captured` variables.
pub fn solve(terms: &mut Terms, captured: &[bool]) -> Vec<Solved> {
    let mut records = vec![Vec::new(); captured.len()];
    for (step, record) in terms.body.records() {
        if let Some(var) = record.kind.var().filter(|var| captured[var.index()]) {
            records[var.index()].push((step, record));
        }
    }
    let mut solved = Vec::new();
    for (records, var) in records.iter().zip((0..).map(Var)) {
        let values: Vec<_> =
            records.iter().map(|&(step, record)| value(terms, var, step, record)).collect();
        let fragments = fragments(records);
        let mut assignments = vec![Vec::new(); fragments.len()];
        for (&(step, record), value) in records.iter().zip(values) {
            let whole = record.expression.fragment();
            let end = |part: &Option<Fragment>| part.map_or(u64::MAX, |it| it.offset + it.bits);
            let first =
                fragments.partition_point(|part| end(part) <= whole.map_or(0, |it| it.offset));
            let own = fragments[first..].iter().take_while(|&&part| Fragment::overlap(part, whole));
            for (&fragment, assignments) in own.zip(&mut assignments[first..]) {
                assignments.push((step, part(terms, value, whole, fragment)));
            }
        }
        for (fragment, assignments) in fragments.into_iter().zip(assignments) {
            let bits = unit_bits(&terms.body.metadata[var], fragment);
            solved.push((var, fragment, Reaching::solve(terms, &assignments, bits)));
        }
    }
    solved
}

fn value(terms: &mut Terms, var: Var, step: Step, record: &SourceRecord) -> Value {
    let operands: SmallVec<[_; 2]> = record.operands.iter().map(|&each| terms.of(each)).collect();
    if !operands.iter().all(|operand| terms.is_ready(operand.0, step)) {
        return Value::NOTHING;
    }
    let variable = &terms.body.metadata[var];
    let bits = unit_bits(variable, record.expression.fragment());
    meaning(&mut terms.graph, record, &operands, (bits, variable.signed))
}

/// The pieces into which the records' fragments cut a variable, in order.
fn fragments(records: &[(Step, &SourceRecord)]) -> Vec<Option<Fragment>> {
    let named = records.iter().filter_map(|(_, record)| record.expression.fragment());
    let mut cuts: Vec<u64> =
        named.flat_map(|it| [it.offset, it.offset.saturating_add(it.bits)]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    match cuts.len() {
        _ if records.is_empty() => Vec::new(),
        0 => vec![None],
        _ => cuts
            .windows(2)
            .map(|cut| Some(Fragment { offset: cut[0], bits: cut[1] - cut[0] }))
            .collect(),
    }
}

/// The bits `wanted` of a variable, given the `value` of the bits `whole`.
fn part(
    terms: &mut Terms,
    value: Value,
    whole: Option<Fragment>,
    wanted: Option<Fragment>,
) -> Value {
    let Some(wanted) = wanted.filter(|_| wanted != whole) else { return value };
    let offset = wanted.offset - whole.map_or(0, |whole| whole.offset);
    let graph = &mut terms.graph;
    match graph.node(value) {
        Node::Load(address, _) if offset % 8 == 0 => {
            let address = graph.offset(address, (offset / 8) as i64);
            graph.load(address, wanted.bits.div_ceil(8).min(u8::MAX.into()) as u8)
        }
        _ if offset + wanted.bits <= 128 => graph.field(value, offset as u16, wanted.bits as u16),
        _ => Value::NOTHING,
    }
}
