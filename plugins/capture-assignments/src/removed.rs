//! The arguments that the optimiser has removed, which need the same guard as the variables.

use mirpipe_analysis::helpers::Purpose;
use mirpipe_analysis::source::{Terms, meaning};
use mirpipe_plugin_api::facts::{Helpers, RecordKind, SourceRecord};
use mirpipe_plugin_api::ir::{Loc, Var};
use mirpipe_plugin_api::value::Value;
use rustc_hash::FxHashMap;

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
