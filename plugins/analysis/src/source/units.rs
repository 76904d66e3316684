//! What a variable's records say it holds at each step.

use super::{Body, Reaching, Step, Terms, bits_of, meaning, pieces, unit_bits};
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Fragment, Var, dw};
use mirpipe_plugin_api::value::{Node, Value};
use smallvec::SmallVec;
use std::ops::Range;

/// One variable's records, in order.
pub type Records<'a> = Vec<(Step, &'a SourceRecord)>;

/// By variable, its records, unless one of them names its memory or is foreign to the value language.
pub fn value_records<'a>(body: &Body<'a>) -> Vec<Option<Records<'a>>> {
    let mut all = vec![Some(Records::new()); body.metadata.variables.len()];
    for (step, record) in body.records() {
        let Some(var) = record.kind.var() else { continue };
        let is_value = match record.kind {
            RecordKind::Assign(_) => record.address == SourceValue::Undef,
            kind => matches!(kind, RecordKind::Value(_)),
        };
        let foreign = [dw::LLVM_ENTRY_VALUE, dw::LLVM_IMPLICIT_POINTER, dw::LLVM_TAG_OFFSET];
        match &mut all[var.index()] {
            Some(own)
                if is_value && !record.expression.ops().any(|op| foreign.contains(&op.code)) =>
            {
                own.push((step, record))
            }
            own => *own = None,
        }
    }
    all
}

/// The values of each piece into which the `records` of `var`, and any further `cuts`, divide it.
pub fn units(
    terms: &mut Terms,
    var: Var,
    records: &Records,
    cuts: &[Range<u64>],
) -> Vec<(Option<Fragment>, Reaching)> {
    let body = terms.body;
    let named = records.iter().filter_map(|(_, record)| record.expression.fragment());
    let ranges =
        || named.clone().map(|part| bits_of(body, var, Some(part))).chain(cuts.iter().cloned());
    let whole = 0..ranges().map(|range| range.end).fold(body.metadata[var].bits, u64::max);
    let parts: Vec<_> = match &pieces(&whole, ranges())[..] {
        [] | [_] => vec![None],
        pieces => pieces
            .iter()
            .map(|it| Some(Fragment { offset: it.start, bits: it.end - it.start }))
            .collect(),
    };
    let mut assignments = vec![Vec::new(); parts.len()];
    for &(step, record) in records {
        let (value, own) = (value(terms, var, step, record), record.expression.fragment());
        let first = parts.partition_point(|part| {
            part.zip(own).is_some_and(|(part, own)| part.offset < own.offset)
        });
        let covered = parts[first..].iter().take_while(|&&part| Fragment::overlap(part, own));
        for (&wanted, assignments) in covered.zip(&mut assignments[first..]) {
            assignments.push((step, part(terms, value, own, wanted)));
        }
    }
    let solved = |(fragment, assignments): (_, Vec<_>)| {
        (
            fragment,
            Reaching::of_values(terms, &assignments, unit_bits(&body.metadata[var], fragment)),
        )
    };
    parts.into_iter().zip(assignments).map(solved).collect()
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
