//! Chooses the place to state for a claim.

use crate::claim::{Cause, Claim};
use mirpipe_analysis::values::{Cell, Cursor, Machine, Node, Renderer, Value};
use mirpipe_plugin_api::facts::Place;
use mirpipe_plugin_api::ir::DebugOperand;

/// The place of `claim` about `bits` at `cursor`. The renderer then says what it depends on.
///
/// A variable whose assignment named a register starts in that `named` cell, and stays in some
/// register or slot for as long as it can, where a debugger can also set it.
pub fn locate(
    renderer: &mut Renderer,
    machine: &Machine<'_>,
    cursor: &Cursor,
    (claim, bits): (Claim, u16),
    (was_named, named): (bool, Option<Cell>),
) -> Result<Place, Cause> {
    renderer.forget();
    match claim {
        Claim::Lost(cause) => Err(cause),
        Claim::Wide(inst) => {
            match machine.function[inst].debug_value().map(|value| value.operands[0]) {
                Some(DebugOperand::Constant(constant)) => Ok(Place::Constant(constant)),
                _ => Err(Cause::Expression),
            }
        }
        Claim::Memory(address) => in_memory(renderer, machine, cursor, address),
        Claim::Value(value) => {
            let held = match was_named || !outlives_registers(machine, value, bits) {
                true => renderer.place(machine, cursor, (value, bits), named),
                false => None,
            };
            held.or_else(|| renderer.value(machine, cursor, value, bits).map(Place::Value))
                .ok_or(Cause::NotYetComputed)
        }
    }
}

/// Whether `value` is a constant or an address that needs no register of its own.
fn outlives_registers(machine: &Machine<'_>, value: Value, bits: u16) -> bool {
    let (base, _) = machine.graph.strip(value, bits);
    bits <= 64
        && (matches!(machine.graph.node(base), Node::Const(_) | Node::Symbol(_))
            || machine.layout.is_placed(&machine.graph, value))
}

fn in_memory(
    renderer: &mut Renderer,
    machine: &Machine<'_>,
    cursor: &Cursor,
    address: Value,
) -> Result<Place, Cause> {
    let Machine { graph, layout, stack_pointer, .. } = machine;
    let place = renderer.value(machine, cursor, address, 64).map(Place::Memory);
    let Some(cell) = stack_pointer.filter(|_| layout.is_placed(graph, address)) else {
        return place.ok_or(Cause::NotYetComputed);
    };
    renderer.reads.push(cell);
    let top = cursor.contents()[cell.index()];
    let exists = top != Value::NOTHING && !layout.is_released(graph, graph.strip(address, 64), top);
    place.filter(|_| exists).ok_or(Cause::Released)
}
