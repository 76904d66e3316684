//! Finds the registers of the parameters that get only constants.

use crate::selected::Selected;
use mirpipe_analysis::selection::Context;
use mirpipe_plugin_api::Output;
use mirpipe_plugin_api::facts::{ConstantArguments, ConstantParameters, SourceValue};
use mirpipe_plugin_api::ir::{DebugOperand, Reg};

/// Publishes them. LLVM's debug values for a parameter show where it arrives.
pub fn publish(context: &Context, selected: &Selected, output: &mut Output) {
    let ConstantParameters(is_constant) = context.function.fact().unwrap_or_default();
    let mut registers = Vec::new();
    for (value, insts) in context.dag.values.iter().zip(&selected.by_value) {
        let [SourceValue::Parameter(index)] = value.operands[..] else { continue };
        if is_constant.get(index as usize) == Some(&true) {
            let theirs = insts.iter().filter_map(|&inst| context.function[inst].debug_value());
            let operands = theirs.flat_map(|theirs| &theirs.operands);
            registers.extend(operands.filter_map(|&operand| arrival(context, operand)));
        }
    }
    registers.sort_unstable();
    registers.dedup();
    if !registers.is_empty() {
        output.publish(&ConstantArguments(registers));
    }
}

/// The argument register that `operand` is, refers to, or is a copy of.
fn arrival(context: &Context, operand: DebugOperand) -> Option<Reg> {
    let function = context.function;
    let reg = match (operand, context.definition(operand).map(|inst| &function[inst])) {
        (DebugOperand::Reg(reg, _), None) => reg,
        (DebugOperand::Ref(reference), None) => context.register(reference)?.0,
        (_, Some(copy)) if function.opcode(copy) == "COPY" => copy.reg(1)?.reg,
        _ => return None,
    };
    reg.is_physical().then_some(reg)
}
