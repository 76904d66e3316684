//! How referenced values are computed from other numbered values.

use mirpipe_analysis::{References, Ssa};
use mirpipe_plugin_api::facts::{Definition, Definitions};
use mirpipe_plugin_api::ir::{DebugOperand, Inst, InstrRef, Reg, SubReg};
use mirpipe_plugin_api::{Effect, Effects, Formula, Op, Output, Result, ShortList, Target};
use rustc_hash::FxHashSet;
use std::collections::VecDeque;

/// How many instructions deep a referenced value is described.
const DEPTH: u32 = 3;

/// Describes the values that `wanted` refers to, then their inputs, breadth first.
pub fn describe(
    ssa: &Ssa,
    target: &dyn Target,
    references: &mut References,
    wanted: &[DebugOperand],
    output: &mut Output,
) -> Result<Definitions> {
    let referenced = wanted.iter().filter_map(|operand| match operand {
        DebugOperand::Ref(reference) => Some((*reference, 1)),
        _ => None,
    });
    let mut queue: VecDeque<_> = referenced.collect();
    let mut seen = FxHashSet::default();
    let mut effects = Effects::default();
    let mut found = Vec::new();
    while let Some((reference, depth)) = queue.pop_front() {
        let Some((defines, inst)) = references.definition(reference) else { continue };
        if !seen.insert(defines) {
            continue;
        }
        let Some(mut value) = formula(ssa, target, inst, defines.operand, &mut effects) else {
            continue;
        };
        let Some(inputs) = number_inputs(&mut value, references, output)? else { continue };
        if depth < DEPTH {
            queue.extend(inputs.iter().map(|&input| (input, depth + 1)));
        }
        found.push(Definition { defines, value, inputs });
    }
    Ok(Definitions(found))
}

/// What an operand gets, if that depends on virtual registers, constants and symbols alone.
fn formula(
    ssa: &Ssa,
    target: &dyn Target,
    inst: Inst,
    operand: u32,
    effects: &mut Effects,
) -> Option<Formula> {
    let instruction = &ssa.function[inst];
    let result = instruction.reg(operand as usize)?.reg;
    let width = ssa.bits(result);
    let reads_a_part = instruction.uses().any(|(_, operand)| operand.sub != SubReg::NONE);
    if !result.is_virtual() || !(1..=64).contains(&width) || reads_a_part {
        return None;
    }
    effects.0.clear();
    target.describe(ssa.function, instruction, effects);
    let value = effects.0.iter().find_map(|effect| match effect {
        Effect::Write { reg, bits, value } if *reg == result && (*bits == 0 || *bits >= width) => {
            Some(value)
        }
        _ => None,
    })?;
    let lasts = |op: &Op| match op {
        Op::Reg(reg) => reg.is_virtual(),
        Op::Const(_) | Op::Symbol(_) | Op::ZeroExtend(_) | Op::SignExtend(_) | Op::Binary(_) => {
            true
        }
        _ => false,
    };
    value.ops().iter().all(lasts).then(|| value.clone().zero_extend(width as u8))
}

/// Renames the registers of `value` to indices into the list returned.
fn number_inputs(
    value: &mut Formula,
    references: &mut References,
    output: &mut Output,
) -> Result<Option<ShortList<InstrRef, 4>>> {
    let mut inputs = ShortList::default();
    for op in value.0.iter_mut() {
        let Op::Reg(reg) = *op else { continue };
        let Some(input) = references.part_of(reg, SubReg::NONE, output)? else { return Ok(None) };
        let known = inputs.iter().position(|&each| each == input.reference);
        let index = known.unwrap_or_else(|| {
            inputs.push(input.reference);
            inputs.len() - 1
        });
        *op = Op::Reg(Reg::new_virtual(index as u32));
    }
    Ok(Some(inputs))
}
