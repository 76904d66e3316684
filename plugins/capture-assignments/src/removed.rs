//! Takes over the helpers that stand for removed arguments and addresses, which the back end's passes must not see.

use mirpipe_analysis::helpers::Purpose;
use mirpipe_analysis::source::{Body, Selector, Terms, Timeline, meaning};
use mirpipe_plugin_api::facts::{Helper, Helpers, RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Loc, Var};
use mirpipe_plugin_api::value::Value;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// By call, the value of each argument up to the last such one.
pub type Removed = FxHashMap<u32, Vec<Value>>;

/// Takes their helpers out of `helpers`.
pub fn take_removed(terms: &mut Terms, helpers: &mut Helpers) -> Removed {
    let mut removed = Removed::default();
    helpers.0.retain(|helper| {
        let Some(Purpose::Argument(_, position)) = Purpose::read(&helper.purpose) else {
            return true;
        };
        for (call, operands, expression) in &helper.records {
            let values: Vec<_> = operands.iter().map(|&operand| terms.of(operand)).collect();
            let kind = RecordKind::Value(Var::NONE);
            let record = SourceRecord::new(kind, operands.clone(), expression.clone(), Loc::NONE);
            let value = meaning(&mut terms.graph, &record, &values, (64, false));
            if value != Value::NOTHING {
                let own = removed.entry(*call).or_default();
                own.resize(own.len().max(usize::from(position) + 1), Value::NOTHING);
                own[usize::from(position)] = value;
            }
        }
        false
    });
    removed
}

/// Takes the helpers of variables out of `helpers`. Each says its value again where paths join.
pub fn take_selectors(body: &Body, helpers: &mut Helpers) -> Vec<Selector> {
    let number = |operands: &[SourceValue]| match operands {
        [SourceValue::Constant(number)] => Some(number.words[0]),
        _ => None,
    };
    let selector = |Helper { purpose, beside, records }| {
        let changes: BTreeMap<_, _> =
            records.iter().map(|it| (body.step(it.0), number(&it.1))).collect();
        let (steps, numbers): (Vec<_>, Vec<_>) = changes.into_iter().unzip();
        let numbers = Timeline::nearest(body, steps.into_iter()).map(|at| numbers[at]);
        Selector { purpose, beside, numbers }
    };
    let is_selector =
        |it: &mut Helper| matches!(Purpose::read(&it.purpose), Some(Purpose::Variable { .. }));
    helpers.0.extract_if(.., is_selector).map(selector).collect()
}
