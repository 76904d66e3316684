//! Has instruction selection tell which register each operand of the new records gets.

use mirpipe_analysis::source::Body;
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Expression, Loc};
use rustc_hash::FxHashSet;

/// A shadow just after each operand of `records`. Instruction selection finds a value's register
/// only for a record in the value's own block, and only for all of a record's operands or none.
pub fn pointers(body: &Body, records: &[(u32, SourceRecord)]) -> Vec<(u32, SourceRecord)> {
    let is_found = |(index, record): &(u32, SourceRecord)| match record.operands[..] {
        [SourceValue::Instruction(only)] => {
            (body.block(only) == body.block(*index)).then_some(SourceValue::Instruction(only))
        }
        _ => None,
    };
    let mut found: FxHashSet<SourceValue> = records.iter().filter_map(is_found).collect();
    let operands = records.iter().flat_map(|(_, record)| record.operands.iter().copied());
    let computed =
        operands.filter(|it| matches!(it, SourceValue::Instruction(_) | SourceValue::Parameter(_)));
    let shadow = |(operand, number)| {
        let record = SourceRecord::new(
            RecordKind::Shadow(number),
            [operand],
            Expression::default(),
            Loc::NONE,
        );
        Some((body.place_after(operand)?, record))
    };
    computed.filter(|&operand| found.insert(operand)).zip(0..).filter_map(shadow).collect()
}
