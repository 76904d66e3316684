//! What a variable's records say it holds at each step.

use super::objects::resident;
use super::{Body, Reaching, Step, Terms, bits_of, meaning, pieces, unit_bits};
use crate::expressions::computes;
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Fragment, Var, dw};
use mirpipe_plugin_api::value::{Node, Value};
use smallvec::SmallVec;
use std::ops::Range;

/// One variable's records.
#[derive(Clone, Default)]
pub struct Records<'a> {
    /// Those that give it a value, in order.
    values: Vec<(Step, &'a SourceRecord)>,
    /// The parts for which a record names memory, or is foreign to the value language.
    pub others: Vec<Option<Fragment>>,
    only_plain: bool,
}

impl Records<'_> {
    /// The same, where a record that computes something counts as one without a value.
    pub fn plain(self) -> Self {
        Self { only_plain: true, ..self }
    }

    fn leaves_out(&self, part: Option<Fragment>) -> bool {
        self.others.iter().any(|&other| Fragment::overlap(other, part))
    }

    fn parts(&self) -> impl Iterator<Item = Option<Fragment>> + Clone {
        self.values.iter().map(|(_, record)| record.expression.fragment())
    }
}

/// By variable, its records, if some give values and no part has those and others as well.
/// What is read from the variable's own object counts as a value only `with_objects`.
pub fn value_records<'a>(body: &Body<'a>, with_objects: bool) -> Vec<Option<Records<'a>>> {
    let mut all = vec![Records::default(); body.metadata.variables.len()];
    for (step, record) in body.records() {
        let Some(var) = record.kind.var() else { continue };
        let is_value = match record.kind {
            RecordKind::Assign(_) => record.address == SourceValue::Undef,
            RecordKind::Value(_) => with_objects || resident(body, record).is_none(),
            _ => false,
        };
        let foreign = [dw::LLVM_ENTRY_VALUE, dw::LLVM_IMPLICIT_POINTER, dw::LLVM_TAG_OFFSET];
        let own = &mut all[var.index()];
        if is_value && !record.expression.ops().any(|op| foreign.contains(&op.code)) {
            own.values.push((step, record));
            continue;
        }
        let part = record.expression.fragment();
        match own.others.iter_mut().find(|other| Fragment::overlap(**other, part)) {
            Some(other) => *other = hull(*other, part),
            None => own.others.push(part),
        }
    }
    let is_apart =
        |own: &Records| !own.values.is_empty() && !own.parts().any(|it| own.leaves_out(it));
    all.into_iter().map(|own| Some(own).filter(is_apart)).collect()
}

/// The least part that has both.
fn hull(a: Option<Fragment>, b: Option<Fragment>) -> Option<Fragment> {
    let (a, b) = (a?, b?);
    let offset = a.offset.min(b.offset);
    Some(Fragment { offset, bits: (a.offset + a.bits).max(b.offset + b.bits) - offset })
}

/// The values of each piece into which the `records` of `var`, and any further `cuts`, divide it.
pub fn units(
    terms: &mut Terms,
    var: Var,
    records: &Records,
    cuts: &[Range<u64>],
) -> Vec<(Option<Fragment>, Reaching)> {
    let body = terms.body;
    let named = records.parts().flatten();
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
    for &(step, record) in &records.values {
        let value = match records.only_plain && computes(&record.expression) {
            true => Value::NOTHING,
            false => value(terms, var, step, record),
        };
        let own = record.expression.fragment();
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
    // Any other part is left to whatever else describes the variable.
    let is_own = |(part, assigned): &(Option<Fragment>, Vec<_>)| {
        let start = bits_of(body, var, *part).start;
        !records.leaves_out(*part)
            && (!assigned.is_empty() || cuts.iter().any(|cut| cut.contains(&start)))
    };
    parts.into_iter().zip(assignments).filter(is_own).map(solved).collect()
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
        Node::Load(address, _) if offset.is_multiple_of(8) => {
            let address = graph.offset(address, (offset / 8) as i64);
            graph.load(address, wanted.bits.div_ceil(8).min(u8::MAX.into()) as u8)
        }
        _ if offset + wanted.bits <= 128 => graph.field(value, offset as u16, wanted.bits as u16),
        _ => Value::NOTHING,
    }
}
