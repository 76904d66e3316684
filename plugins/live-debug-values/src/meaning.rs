//! What one debug value claims.

use crate::claim::{Cause, Claim};
use crate::references::Sized;
use mirpipe_analysis::values::{Machine, Trace, Value};
use mirpipe_analysis::{Doubtful, Input, Lowered, lower};
use mirpipe_plugin_api::ir::{DebugOperand, DebugValue, Function, Inst, Reg, SlotKind, dw};
use mirpipe_plugin_api::{Formula, Op};
use smallvec::SmallVec;

/// The claim of a debug value that names registers or stack objects, given the `state` there.
pub fn claim_in(trace: &mut Trace<'_>, state: &[Value], inst: Inst, value: &DebugValue) -> Claim {
    let machine = &mut trace.machine;
    let read = |operand: &DebugOperand| match *operand {
        DebugOperand::Reg(reg, _) if reg.is_physical() => {
            (machine.read_debug_register(state, reg), machine.registers[reg].bits)
        }
        DebugOperand::Slot(slot) => (machine.slot_address(slot), 64),
        _ => (Value::NOTHING, 0),
    };
    let operands: SmallVec<[Sized; 2]> = value.operands.iter().map(read).collect();
    claim_of(trace, Some(state), inst, value, &operands)
}

/// The claim of `value`, whose operands that are not constants are `operands`. With a `state`, a
/// read of a spill slot means what the slot holds now.
pub fn claim_of(
    trace: &mut Trace<'_>,
    state: Option<&[Value]>,
    inst: Inst,
    value: &DebugValue,
    operands: &[Sized],
) -> Claim {
    let input = |index: usize| {
        let stand_in = Input {
            value: Formula::reg(Reg::new_virtual(index as u32)),
            bits: operands.get(index)?.1,
        };
        Input::constant(value.operands[index]).or((stand_in.bits > 0).then_some(stand_in))
    };
    let bits = unit_bits(trace.machine.function, value);
    let lowered =
        match (value.is_undef(), value.operands.first(), lower(value, Doubtful::Drop, input)) {
            (true, ..) => return Claim::Lost(Cause::Ended),
            _ if counts_from_computed_start(value) => return Claim::Lost(Cause::Expression),
            (_, Some(DebugOperand::Constant(wide)), Some(Lowered::Operand)) if wide.bits > 64 => {
                return Claim::Wide(inst);
            }
            (_, _, Some(Lowered::Operand)) if operands[0].1 > 0 => {
                return Claim::of(Claim::Value, operands[0].0, Cause::EmptyPlace);
            }
            (_, _, Some(Lowered::Operand)) => {
                input(0).map(|constant| Lowered::Value(constant.value))
            }
            (_, _, lowered) => lowered,
        };
    let mut evaluate = |formula: &Formula| evaluate(trace, state, value, operands, formula);
    match lowered {
        Some(Lowered::Value(formula)) if bits <= 64 || formula.is_wide() => {
            Claim::of(Claim::Value, evaluate(&formula), Cause::EmptyPlace)
        }
        Some(Lowered::Memory(formula)) => {
            let address = evaluate(&formula);
            match state
                .and_then(|state| spilled(&mut trace.machine, state, address, bits.div_ceil(8)))
            {
                Some(content) => Claim::of(Claim::Value, content, Cause::EmptyPlace),
                None => Claim::of(Claim::Memory, address, Cause::EmptyPlace),
            }
        }
        _ => Claim::Lost(Cause::Expression),
    }
}

/// Whether loop strength reduction wrote `value` as an induction variable less a start that it
/// computes; only that pass uses `DW_OP_consts` in arithmetic. Such records have been seen to name
/// another loop's variable, and to lose operands.
fn counts_from_computed_start(value: &DebugValue) -> bool {
    let start = || value.expression.ops().map(|op| op.code).take_while(|&code| code != dw::MINUS);
    value.operands.len() > 1
        && value.expression.has(dw::MINUS)
        && start().any(|code| code == dw::CONSTS)
        && start().any(|code| code == dw::MUL)
}

fn evaluate(
    trace: &mut Trace<'_>,
    state: Option<&[Value]>,
    value: &DebugValue,
    operands: &[Sized],
    formula: &Formula,
) -> Value {
    let index = |reg: Reg| reg.virtual_number().unwrap_or(0) as usize;
    let on_entry = match formula.ops().iter().any(|op| matches!(op, Op::Entry(_))) {
        true => trace.on_entry().to_vec(),
        false => Vec::new(),
    };
    let Machine { graph, cells, layout, function, registers, .. } = &mut trace.machine;
    graph.evaluate(formula.ops(), |graph, op, address| match op {
        Op::Reg(reg) => operands[index(reg)].0,
        Op::Entry(reg) => match value.operands[index(reg)] {
            DebugOperand::Reg(reg, _) => cells.read_register(graph, &on_entry, reg, registers),
            _ => Value::NOTHING,
        },
        Op::Load(bytes) => match state.zip(layout.object_at(graph, function, address)) {
            // LLVM reads a whole word of a narrower slot, and uses its low bits.
            Some((state, (slot, offset))) => {
                let left = function[slot].size.saturating_sub(offset as u64).min(bytes.into());
                cells.read_slot(graph, state, slot, offset, left as u16)
            }
            None => graph.load(address, bytes),
        },
        _ => Value::NOTHING,
    })
}

/// The `bytes` at `address`, if that is in a tracked stack object.
fn spilled(
    machine: &mut Machine<'_>,
    state: &[Value],
    address: Value,
    bytes: u16,
) -> Option<Value> {
    let (slot, offset) = machine.layout.object_at(&machine.graph, machine.function, address)?;
    machine.cells.of_slot(slot)?;
    let left = machine.function[slot].size.saturating_sub(offset as u64).min(bytes.into());
    // An argument may go on in the next object, while a narrow spill is all of its value.
    (left == u64::from(bytes) || machine.function[slot].kind == SlotKind::Spill).then_some(())?;
    Some(machine.cells.read_slot(&mut machine.graph, state, slot, offset, left as u16))
}

/// The width of what `value` assigns. A type of unknown size is taken for a word.
pub fn unit_bits(function: &Function, value: &DebugValue) -> u16 {
    match value
        .expression
        .fragment()
        .map_or(function.metadata[value.var].bits, |fragment| fragment.bits)
    {
        0 => 64,
        bits => bits.min(1 << 14) as u16,
    }
}
