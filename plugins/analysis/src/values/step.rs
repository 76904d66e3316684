//! What one instruction does to the cells.

use super::graph::Link;
use super::{Cell, Machine, Value, Write};
use mirpipe_plugin_api::ir::{Flags, Instruction, Operand, Reg, RegOperand};
use mirpipe_plugin_api::{Effect, Formula, WriteKind};
use smallvec::SmallVec;

/// One instruction's run on the state before it. Its writes go to the end of `writes`.
pub(super) struct Step<'a, 'f> {
    pub machine: &'a mut Machine<'f>,
    pub state: &'a [Value],
    pub instruction: &'a Instruction,
    pub writes: &'a mut Vec<Write>,
}

impl Step<'_, '_> {
    /// Records the writes of an instruction that is not a call.
    pub fn ordinary(&mut self, effects: &[Effect]) {
        let first = self.writes.len();
        for effect in effects {
            match effect {
                &Effect::Write { reg, bits, ref value } if reg.is_physical() => {
                    let value = self.evaluate(value);
                    self.write_register(reg, bits, value, first);
                }
                Effect::Store { address, bytes, value } => self.store(address, *bytes, value),
                _ => {}
            }
        }
        self.undescribed_definitions(first);
        self.mask_clobbers(first);
        if self.instruction.is(Flags::MAY_STORE)
            && !effects.iter().any(|e| matches!(e, Effect::Store { .. }))
        {
            self.unknown_store();
        }
        self.release_stack(first);
    }

    /// Records what is lost as soon as the callee is entered.
    pub fn enter_call(&mut self) {
        let first = self.writes.len();
        let stack_pointer = self.machine.registers.stack_pointer;
        self.mask_clobbers(first);
        // A convention may return an argument register intact, and still use it meanwhile.
        let arguments =
            self.instruction.uses().filter(|(_, operand)| operand.is(RegOperand::IMPLICIT));
        for (_, operand) in self.instruction.defs().chain(arguments) {
            if operand.reg.is_physical() && operand.reg != stack_pointer {
                self.clobber_register(operand.reg, first);
            }
        }
        let outlined = self.calls_outlined_code();
        if outlined {
            let Machine { cells, registers, function, .. } = &*self.machine;
            let survives = |cell: Cell, root: Reg| match function.masks.is_empty() {
                true => root == stack_pointer || root == registers.frame_pointer,
                false => !cells.is_volatile(cell),
            };
            let lost = cells
                .all()
                .filter(|&cell| cells.register(cell).is_some_and(|root| !survives(cell, root)));
            lost.collect::<Vec<_>>().into_iter().for_each(|cell| self.clobber(cell, first));
        }
        if outlined || self.instruction.is(Flags::RETURN) {
            self.machine.cells.stack().for_each(|index| self.clobber(Cell(index as u32), first));
        }
    }

    /// Whether this calls code that LLVM moved out of this function. That may spill to this
    /// frame, and may end in a call whose mask is not repeated here.
    fn calls_outlined_code(&self) -> bool {
        let names = &self.machine.function.metadata;
        matches!(self.instruction.operands.first(), Some(Operand::Symbol(callee)) if names[callee.name].starts_with("OUTLINED_FUNCTION"))
    }

    /// Records the results of a call, on the state that [`Self::enter_call`] left.
    pub fn leave_call(&mut self) {
        self.undescribed_definitions(self.writes.len());
    }

    fn evaluate(&mut self, formula: &Formula) -> Value {
        self.machine.evaluate(formula, self.state, self.instruction)
    }

    fn write_register(&mut self, reg: Reg, described_bits: u16, value: Value, first: usize) {
        let Machine { graph, cells, registers, .. } = &mut *self.machine;
        let Some(cell) = cells.of_register(reg, registers) else { return };
        let (register, cell_bits) = (&registers[reg], cells.width(cell));
        let partly = (1..register.bits).contains(&described_bits);
        let bits = if partly { described_bits } else { register.bits }.min(cell_bits);
        let zeroes = register.write == WriteKind::Zeroes && register.offset == 0;
        let old = self.state[cell.index()];
        let rest_is_zero =
            zeroes || (register.write == WriteKind::Keeps && graph.width(old) <= bits);
        let content = match graph.low(value, bits) {
            Value::NOTHING => {
                graph.opaque(if zeroes { register.bits.min(cell_bits) } else { cell_bits }, None)
            }
            _ if register.offset != 0 => graph.opaque(cell_bits, None),
            low if bits == cell_bits || (rest_is_zero && !partly) => low,
            low => graph.opaque(cell_bits, Link::low(low, bits)),
        };
        self.writes.push(Write { cell, value: content });
        if self.machine.has_tuples {
            self.clobber_register(reg, first);
        }
    }

    fn undescribed_definitions(&mut self, first: usize) {
        let Machine { registers, .. } = *self.machine;
        let mut pending = SmallVec::<[Reg; 4]>::new();
        for (_, operand) in self.instruction.defs().filter(|(_, operand)| operand.reg.is_physical())
        {
            let root = registers[operand.reg].root;
            if self
                .machine
                .cells
                .of_register(root, registers)
                .is_none_or(|cell| self.is_written(cell, first))
            {
                continue;
            }
            // A call's definition of the stack pointer only says that it moves in between.
            if root == registers.stack_pointer && self.instruction.is(Flags::CALL) {
                continue;
            }
            match pending.iter_mut().find(|known| registers[**known].root == root) {
                // Beside an explicit definition, a wider implicit one only serves liveness.
                Some(known) if registers[*known].bits < registers[operand.reg].bits => {
                    if self.instruction.is(Flags::CALL | Flags::UNKNOWN | Flags::SIDE_EFFECTS) {
                        *known = operand.reg;
                    }
                }
                Some(_) => {}
                None => pending.push(operand.reg),
            }
        }
        for reg in pending {
            let Some(cell) = self.machine.cells.of_register(reg, registers) else { continue };
            if !self.is_written(cell, first) {
                self.define_unknown(reg, cell, first);
            }
        }
    }

    fn define_unknown(&mut self, reg: Reg, cell: Cell, first: usize) {
        // A callee or inline assembly need not have written the register that it returns.
        if self.instruction.is(Flags::CALL | Flags::UNKNOWN | Flags::SIDE_EFFECTS)
            || self.is_conditional_write()
        {
            let value = self.machine.graph.opaque(self.machine.cells.width(cell), None);
            self.writes.push(Write { cell, value });
            if self.machine.has_tuples {
                self.clobber_register(reg, first);
            }
        } else {
            self.write_register(reg, 0, Value::NOTHING, first);
        }
    }

    /// Instructions that read and write memory, such as compare-and-swap, may leave a register
    /// that they define untouched, upper bits included.
    fn is_conditional_write(&self) -> bool {
        self.instruction.is(Flags::MAY_STORE)
    }

    fn mask_clobbers(&mut self, first: usize) {
        for operand in self.instruction.operands.iter() {
            let Operand::Mask(mask) = *operand else { continue };
            for &cell in self.machine.cells.clobbered_by_mask(mask) {
                if self.state[cell.index()] != Value::NOTHING && !self.is_written(cell, first) {
                    self.writes.push(Write { cell, value: Value::NOTHING });
                }
            }
        }
    }

    fn clobber_register(&mut self, reg: Reg, first: usize) {
        let Machine { cells, registers, has_tuples, .. } = &*self.machine;
        match has_tuples {
            true => cells.overlapping(reg, registers),
            false => cells.of_register(reg, registers).into_iter().collect(),
        }
        .into_iter()
        .for_each(|cell| self.clobber(cell, first));
    }

    fn clobber(&mut self, cell: Cell, first: usize) {
        if self.state[cell.index()] != Value::NOTHING && !self.is_written(cell, first) {
            self.writes.push(Write { cell, value: Value::NOTHING });
        }
    }

    fn is_written(&self, cell: Cell, first: usize) -> bool {
        self.writes[first..].iter().any(|write| write.cell == cell)
    }

    fn store(&mut self, address: &Formula, bytes: u8, value: &Formula) {
        if self.machine.cells.stack().is_empty() {
            return;
        }
        let address = self.evaluate(address);
        let Machine { graph, layout, function, .. } = &*self.machine;
        let Some((slot, offset)) = layout.accessed(graph, function, address, self.instruction)
        else {
            if !layout.is_placed(graph, address) {
                return self.unknown_store();
            }
            return self.overwrite_range(address, bytes);
        };
        if offset != 0 || u64::from(bytes) > function[slot].size {
            return self.overwrite_range(address, bytes);
        }
        let value = self.evaluate(value);
        let Machine { graph, cells, .. } = &mut *self.machine;
        let Some(cell) = cells.of_slot(slot) else { return };
        let bits = u16::from(bytes) * 8;
        let content = match graph.low(value, bits) {
            low if low != Value::NOTHING && bits == cells.width(cell) => low,
            low => graph.opaque(cells.width(cell), Link::low(low, bits)),
        };
        self.writes.push(Write { cell, value: content });
    }

    fn overwrite_range(&mut self, address: Value, bytes: u8) {
        let Machine { graph, layout, function, cells, .. } = &mut *self.machine;
        let slots: SmallVec<[_; 2]> = layout.overlapped(graph, function, address, bytes).collect();
        for cell in slots.into_iter().filter_map(|slot| cells.of_slot(slot)) {
            self.writes.push(Write { cell, value: graph.opaque(cells.width(cell), None) });
        }
    }

    /// No pointer reaches a stack cell, so a store that changes one names it in a memory operand
    /// or, lacking those, addresses it from the stack or frame pointer.
    fn unknown_store(&mut self) {
        let Machine { graph, cells, registers, .. } = &mut *self.machine;
        let frame_registers = [registers.stack_pointer, registers.frame_pointer];
        let mut changed = SmallVec::<[Cell; 2]>::new();
        let stores = self.instruction.memory.iter().filter(|access| access.store);
        if stores.clone().next().is_some() {
            changed.extend(stores.filter_map(|access| cells.of_slot(access.slot)));
        } else if self.instruction.uses().any(|(_, operand)| frame_registers.contains(&operand.reg))
        {
            changed.extend(cells.stack().map(|index| Cell(index as u32)));
        }
        for cell in changed {
            self.writes.push(Write { cell, value: graph.opaque(cells.width(cell), None) });
        }
    }

    /// A signal handler may overwrite whatever the stack pointer has risen above.
    fn release_stack(&mut self, first: usize) {
        let Machine { graph, layout, cells, registers, function, stack_pointer, .. } =
            &*self.machine;
        let Some(moved) =
            self.writes[first..].iter().find(|write| Some(write.cell) == *stack_pointer)
        else {
            return;
        };
        let (old, new) = (self.state[moved.cell.index()], moved.value);
        if graph.distance(old, new, 64).is_some_and(|rise| rise <= 0) {
            return;
        }
        for cell in cells.stack().map(|index| Cell(index as u32)) {
            let place = cells.slot(cell).and_then(|slot| layout.place(function, slot));
            let released =
                place.is_some_and(|place| layout.is_released(graph, place, new, registers));
            if released && self.state[cell.index()] != Value::NOTHING {
                self.writes.push(Write { cell, value: Value::NOTHING });
            }
        }
    }
}
