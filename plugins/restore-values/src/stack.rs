//! Finds the parameters that stay in the stack slot in which they arrive.

use crate::homes::is_byval;
use crate::selected::Selected;
use mirpipe_analysis::expressions::computes;
use mirpipe_analysis::selection::{Context, DagValue};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{DebugForm, DebugOperand, Flags, Function, Inst, Operand, Slot};
use rustc_hash::{FxHashMap, FxHashSet};

/// Each with its slot. LLVM names that only in the entry block, and later has no place for the value.
pub fn parameters(context: &Context, selected: &Selected) -> FxHashMap<SourceValue, Slot> {
    let values = context.dag.values.iter().zip(&selected.by_value);
    let mut found: FxHashMap<_, _> =
        values.filter_map(|(value, insts)| arrival(context, value, *insts.first()?)).collect();
    if !found.is_empty() {
        let (function, changed) = (context.function, changed(context.function));
        found.retain(|_, &mut slot| !changed.iter().any(|&other| overlap(function, slot, other)));
    }
    found
}

/// The parameter that `value` names and its slot, if LLVM's instruction for it has one.
fn arrival(context: &Context, value: &DagValue, inst: Inst) -> Option<(SourceValue, Slot)> {
    let theirs = context.function[inst].debug_value()?;
    let (&[parameter @ SourceValue::Parameter(_)], &[DebugOperand::Slot(slot)]) =
        (&value.operands[..], &theirs.operands[..])
    else {
        return None;
    };
    let (object, bits) = (&context.function[slot], u64::from(context.dag.bits(parameter)));
    let is_plain = theirs.form == DebugForm::Indirect
        && !computes(&theirs.expression)
        && !computes(&value.record.expression)
        && theirs.expression.fragment() == value.record.expression.fragment();
    let is_whole = (1..=64).contains(&bits) && (bits..=64).contains(&(object.size * 8));
    (is_plain && is_whole && object.fixed && !is_byval(context, parameter))
        .then_some((parameter, slot))
}

/// The incoming slots that are named other than to load them: by a tail call's arguments, or as a
/// variable's memory.
fn changed(function: &Function) -> FxHashSet<Slot> {
    let others = function
        .insts()
        .map(|it| it.1)
        .filter(|it| !it.is_debug() && (!it.is(Flags::MAY_LOAD) || it.is(Flags::MAY_STORE)));
    let fixed = |operand: &Operand| match *operand {
        Operand::Slot(slot) if function[slot].fixed => Some(slot),
        _ => None,
    };
    others.flat_map(|it| &it.operands).filter_map(fixed).collect()
}

fn overlap(function: &Function, a: Slot, b: Slot) -> bool {
    let end = |slot: Slot| function[slot].offset.saturating_add_unsigned(function[slot].size);
    function[a].offset < end(b) && function[b].offset < end(a)
}
