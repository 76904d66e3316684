//! Concrete addresses for the stack frame.

use crate::machine::Machine;
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::ir::{Flags, FrameObject, Function, Reg, Slot, SlotKind};
use std::ops::Range;

/// The stack pointer on entry, plus what the call pushed. It is aligned as the ABIs promise and no
/// more, so that realigning the stack moves it.
pub const CANONICAL_FRAME_ADDRESS: u64 = 0x7ff3_a5c9_6e10;
/// An address this close to the frame is taken to be on the stack.
const STACK_REACH: u64 = 1 << 32;

pub fn is_on_stack(address: u64) -> bool {
    address.abs_diff(CANONICAL_FRAME_ADDRESS) < STACK_REACH
}

#[derive(Default)]
pub struct Frame {
    /// The registers that the function's body addresses the frame by, with their values there.
    bases: Vec<(Reg, u64)>,
    /// By slot.
    addresses: Vec<Option<u64>>,
    /// The slots that no pointer reaches, in order and disjoint.
    private: Vec<Range<u64>>,
}

impl Frame {
    pub fn new(function: &Function, target: &dyn Target) -> Self {
        let objects = &function.frame.objects;
        let mut bases = run_prologue(function, target);
        let bottom = bases[0].1;
        let place = |object: &FrameObject| match object.base.get() {
            _ if object.kind == SlotKind::Unplaced => None,
            None => Some(CANONICAL_FRAME_ADDRESS.wrapping_add_signed(object.offset)),
            // A base pointer is a copy of the stack pointer after the prologue.
            Some(base) => {
                let base =
                    bases.iter().find(|entry| entry.0 == base).map_or(bottom, |entry| entry.1);
                Some(base.wrapping_add_signed(object.base_offset))
            }
        };
        let addresses: Vec<_> = objects.iter().map(place).collect();
        // With an object of variable size, the body's stack pointer has no one value.
        let is_variable =
            |object: &FrameObject| object.kind == SlotKind::Unplaced && object.size == 0;
        if objects.iter().any(is_variable) && bases.len() > 1 {
            bases.remove(0);
        }
        Self { bases, private: private_ranges(objects, &addresses), addresses }
    }

    /// What `reg` holds throughout the function's body, if it addresses the frame.
    pub fn base(&self, reg: Reg) -> Option<u64> {
        self.bases.iter().find(|entry| entry.0 == reg).map(|entry| entry.1)
    }

    pub fn address(&self, slot: Slot) -> Option<u64> {
        *self.addresses.get(slot.index())?
    }

    pub fn is_private(&self, address: u64) -> bool {
        let next = self.private.partition_point(|range| range.end <= address);
        self.private.get(next).is_some_and(|range| range.contains(&address))
    }
}

/// Runs the prologue by itself. Returns the stack pointer and then any frame pointer that it sets,
/// with their values.
fn run_prologue(function: &Function, target: &dyn Target) -> Vec<(Reg, u64)> {
    let (registers, empty) = (target.registers(), Frame::default());
    let mut machine = Machine::new(function, target, &empty, 0);
    let mut written = vec![registers.stack_pointer];
    for (_, instruction) in function.insts().filter(|(_, instruction)| instruction.emits_code()) {
        if instruction.is(Flags::FRAME_SETUP) && !instruction.is(Flags::CALL) {
            machine.execute(instruction);
            let defined = instruction.defs().map(|(_, def)| def.reg);
            written.extend(defined.filter(|&reg| reg == registers.frame_pointer));
        }
    }
    // A prologue that probes the stack in a loop leaves its pointer unknown, and any place serves.
    let value = |reg| {
        let value = machine.register(reg);
        (reg, machine.fixed(value).unwrap_or(CANONICAL_FRAME_ADDRESS - STACK_REACH / 2))
    };
    written.into_iter().map(value).collect()
}

fn private_ranges(objects: &[FrameObject], addresses: &[Option<u64>]) -> Vec<Range<u64>> {
    let mut ranges: Vec<_> = (objects.iter().zip(addresses))
        .filter(|(object, _)| matches!(object.kind, SlotKind::Spill | SlotKind::Argument))
        .filter_map(|(object, &address)| Some(address?..address?.checked_add(object.size)?))
        .collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, range| {
        let overlaps = next.start < range.end;
        range.end = if overlaps { range.end.max(next.end) } else { range.end };
        overlaps
    });
    ranges
}
