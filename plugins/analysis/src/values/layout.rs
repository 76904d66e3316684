//! Where the stack objects are, as values.

use super::{Graph, Value};
use mirpipe_plugin_api::RegisterFile;
use mirpipe_plugin_api::ir::{Flags, Function, Instruction, Reg, Slot, SlotKind};
use std::rc::Rc;

/// A value that is no sum with a constant, and the constant.
pub type Address = (Value, i64);

/// The addresses of a function's stack objects. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The canonical frame address, from which fixed objects are placed.
    frame: Address,
    /// What the other objects are placed from. It differs in a realigned frame.
    locals: Address,
    /// The placed objects, in order of offset.
    by_offset: Rc<[Slot]>,
    /// What the prologue points the frame pointer at.
    frame_pointer: Option<Address>,
    has_prologue: bool,
    /// Where the saved registers start. Small locals fill the padding among them, so they too are
    /// placed from the canonical frame address.
    saved_from: i64,
    /// Whether the frame has a part whose size only the running program knows.
    scalable: bool,
    /// The bytes below the stack pointer that keep their contents.
    red_zone: i64,
}

impl Layout {
    pub(super) fn new(function: &Function, registers: &RegisterFile) -> Self {
        let slots = (0..function.frame.objects.len()).map(Slot::new);
        let placed =
            |&slot: &Slot| matches!(function[slot].kind, SlotKind::Spill | SlotKind::Argument);
        let mut by_offset: Vec<Slot> = slots.filter(placed).collect();
        by_offset.sort_by_key(|&slot| function[slot].offset);
        let has_prologue =
            function.insts().any(|(_, instruction)| instruction.is(Flags::FRAME_SETUP));
        let saved = function
            .frame
            .objects
            .iter()
            .filter(|object| !object.fixed && object.saves != Reg::NONE);
        let saved_from = saved.map(|object| object.offset).min().unwrap_or(i64::MAX);
        let unknown = (Value::NOTHING, 0);
        Self {
            frame: unknown,
            locals: unknown,
            by_offset: by_offset.into(),
            frame_pointer: None,
            has_prologue,
            saved_from,
            scalable: false,
            red_zone: if function.frame.no_red_zone { 0 } else { registers.red_zone_bytes.into() },
        }
    }

    /// Starts from the stack pointer on entry.
    pub(super) fn enter(&mut self, stack_pointer: Value, registers: &RegisterFile) {
        self.frame = (stack_pointer, registers.return_address_bytes.into());
        self.locals = self.frame;
    }

    /// Follows the prologue as it sets the stack pointer. Once that is no known distance from
    /// the entry's, the locals are `stack_size` above wherever the prologue leaves it.
    pub(super) fn set_up(
        &mut self,
        graph: &Graph,
        function: &Function,
        stack_pointer: Value,
        frame_pointer: Value,
    ) {
        self.frame_pointer = Some(graph.strip(frame_pointer, 64)).filter(|at| at.0 == self.frame.0);
        let (base, offset) = graph.strip(stack_pointer, 64);
        if base != self.frame.0 {
            let size = (function.frame.stack_size as i64).wrapping_add(self.frame.1);
            self.locals = (base, offset.wrapping_add(size));
            // Besides realignment, a probing loop hides the distance. Its result serves as long as
            // nothing else addresses the locals, and the frame has no part of unknown size.
            let unsized_part =
                function.frame.objects.iter().any(|object| object.kind == SlotKind::Unplaced);
            self.scalable =
                !is_realignment(graph, base) && (unsized_part || self.frame_pointer.is_some());
        }
    }

    /// What the stack or frame pointer `reg` holds throughout the function's body.
    pub(super) fn in_body(
        &self,
        function: &Function,
        reg: Reg,
        registers: &RegisterFile,
    ) -> Option<Address> {
        if reg == registers.frame_pointer {
            return self.frame_pointer;
        }
        let size = (function.frame.stack_size as i64).wrapping_add(self.frame.1);
        let settled = reg == registers.stack_pointer && self.has_prologue && !self.scalable;
        settled.then_some((self.locals.0, self.locals.1.wrapping_sub(size)))
    }

    /// The stack pointer on entry.
    pub(super) fn entry_stack_pointer(&self) -> Value {
        self.frame.0
    }

    /// Whether the prologue sets up a frame pointer.
    pub fn has_frame_pointer(&self) -> bool {
        self.frame_pointer.is_some()
    }

    /// The address of `slot`, unless it has none.
    pub fn address(&self, function: &Function, slot: Slot) -> Option<Address> {
        let object = function.frame.objects.get(slot.index())?;
        let fixed = object.fixed || object.offset >= self.saved_from;
        let (base, offset) = if fixed { self.frame } else { self.locals };
        let known = object.kind != SlotKind::Unplaced && (fixed || !self.scalable);
        known.then_some((base, offset.wrapping_add(object.offset)))
    }

    /// Whether `address` is a known distance from the frame.
    pub fn is_placed(&self, graph: &Graph, address: Value) -> bool {
        let (base, _) = graph.strip(address, 64);
        base != Value::NOTHING
            && (base == self.frame.0 || (base == self.locals.0 && !self.scalable))
    }

    /// Whether `address` is stack memory that `stack_pointer` no longer protects.
    pub fn is_released(&self, graph: &Graph, address: Address, stack_pointer: Value) -> bool {
        match graph.strip(stack_pointer, 64) {
            (base, top) if base == address.0 => address.1 < top.saturating_sub(self.red_zone),
            (base, _) => base == self.frame.0,
        }
    }

    /// The private objects that share a byte with the `bytes` at `address`.
    pub(super) fn overlapped<'a>(
        &'a self,
        graph: &Graph,
        function: &'a Function,
        address: Value,
        bytes: u8,
    ) -> impl Iterator<Item = Slot> + use<'a> {
        let (base, at) = graph.strip(address, 64);
        let origin = if base == self.frame.0 { self.frame.1 } else { self.locals.1 };
        let start = at.wrapping_sub(origin);
        let after = self
            .by_offset
            .partition_point(|&slot| function[slot].offset < start.saturating_add(bytes.into()));
        let candidates = self.by_offset[..after].iter().rev().copied();
        // No tracked object is larger than this.
        let near =
            candidates.take_while(move |&slot| function[slot].offset > start.saturating_sub(64));
        near.filter(move |&slot| {
            let end = function[slot].offset.saturating_add_unsigned(function[slot].size);
            end > start && self.address(function, slot).is_some_and(|place| place.0 == base)
        })
    }

    /// The private object that `address` points into, and how far.
    pub fn object_at(
        &self,
        graph: &Graph,
        function: &Function,
        address: Value,
    ) -> Option<(Slot, i64)> {
        let mut slots = self.overlapped(graph, function, address, 1);
        let slot = slots.next().filter(|_| slots.next().is_none())?;
        Some((slot, graph.strip(address, 64).1.wrapping_sub(self.address(function, slot)?.1)))
    }

    /// The private object that `instruction` accesses at `address`, and how far into it.
    pub(super) fn accessed(
        &self,
        graph: &Graph,
        function: &Function,
        address: Value,
        instruction: &Instruction,
    ) -> Option<(Slot, i64)> {
        match instruction.memory.as_slice() {
            // Without a prologue, hand-written addresses need not fit the stack objects.
            [access] if !self.has_prologue && access.slot != Slot::NONE => {
                let exact = self.object_at(graph, function, address);
                exact.filter(|found| found.0 == access.slot).or(Some((access.slot, access.offset)))
            }
            _ if self.is_placed(graph, address) => self.object_at(graph, function, address),
            _ => None,
        }
    }
}

fn is_realignment(graph: &Graph, base: Value) -> bool {
    use mirpipe_plugin_api::BinaryOp;
    matches!(graph.node(base), super::Node::Binary(BinaryOp::And, from, _)
        if matches!(graph.node(graph.strip(from, 64).0), super::Node::Entry(_)))
}
