//! Turns the values to emit into debug instructions of the kind that the function uses.

use mirpipe_analysis::References;
use mirpipe_analysis::expressions::rewrite_arguments;
use mirpipe_analysis::selection::Context;
use mirpipe_plugin_api::facts::{EarlyValue, EarlyValues};
use mirpipe_plugin_api::ir::{DebugOperand, DebugValue, Loc};
use mirpipe_plugin_api::{Output, Result};

/// A debug instruction to be.
pub struct Entry {
    pub point: usize,
    pub value: DebugValue,
    pub location: Loc,
    /// Whether one of its registers does not hold its value here.
    pub is_early: bool,
    pub superseded: bool,
}

/// Inserts `entries`, which are in source order. An early one becomes a reference if the function
/// has those, and else an undefined value that [`EarlyValues`] explains.
pub fn insert(context: &Context, mut entries: Vec<Entry>, output: &mut Output) -> Result<()> {
    entries.retain(|entry| !entry.superseded);
    entries.sort_by_cached_key(|entry| entry.point);
    let mut references = context.function.uses_instr_refs.then(|| context.numbering.clone());
    let mut early = Vec::new();
    for Entry { point, value, location, is_early, .. } in entries {
        let at = context.layout.points[point];
        let value = match as_reference(references.as_mut(), &value, output)? {
            Some(reference) => reference,
            None if is_early => {
                early.push(EarlyValue {
                    block: at.block,
                    before: at.inst,
                    location,
                    var: value.var,
                    expression: rewrite_arguments(&value, |_, _| {}),
                    operands: value.operands.to_vec(),
                });
                value.to_undef()
            }
            None => value,
        };
        output.insert_value(at.anchor(), value, location);
    }
    output.count("values ended before their successor is computed", early.len());
    output.publish(&EarlyValues(early));
    Ok(())
}

fn as_reference(
    references: Option<&mut References>,
    value: &DebugValue,
    output: &mut Output,
) -> Result<Option<DebugValue>> {
    let has_ref = value.operands.iter().any(|each| matches!(each, DebugOperand::Ref(_)));
    let has_register = value.operands.iter().any(|each| matches!(each, DebugOperand::Reg(..)));
    let converted = match references {
        Some(references) if has_ref || has_register => references.convert(value, output)?,
        _ => return Ok(None),
    };
    Ok(converted.or_else(|| has_ref.then(|| value.to_undef())))
}
