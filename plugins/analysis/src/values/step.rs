//! Carries out one instruction's actions on the cells.

use super::program::{Action, Program};
use super::{Cell, Machine, Value, Write};
use mirpipe_plugin_api::ir::{Instruction, Reg};
use mirpipe_plugin_api::value::Link;
use mirpipe_plugin_api::{Op, WriteKind};
use smallvec::SmallVec;

/// One instruction's run on the state before it. Its writes go to `writes`, from `first` on.
pub(super) struct Step<'a, 'f> {
    pub machine: &'a mut Machine<'f>,
    pub state: &'a [Value],
    pub instruction: &'a Instruction,
    pub writes: &'a mut Vec<Write>,
    pub first: usize,
}

impl Step<'_, '_> {
    #[inline]
    pub fn act(&mut self, action: &Action, program: &Program) {
        match *action {
            Action::Write { reg, cell, bits, ref value } => {
                let formula = program.ops(value);
                let value = match (self.evaluate(formula), formula) {
                    // A scalar that is loaded into a vector register leaves the rest of it zero.
                    (Value::NOTHING, &[.., Op::Load(bytes @ ..=8)])
                        if self.machine.cells.width(cell) > 64 =>
                    {
                        self.machine.graph.opaque(u16::from(bytes) * 8, None)
                    }
                    (value, _) => value,
                };
                self.write_register(reg, cell, bits, value);
            }
            Action::Define { cell, .. } if self.is_written(cell) => {}
            Action::Define { reg, cell, certain: true } => {
                self.write_register(reg, cell, 0, Value::NOTHING);
            }
            Action::Define { reg, cell, certain: false } => {
                let value = self.machine.graph.opaque(self.machine.cells.width(cell), None);
                self.set_register(reg, Write { cell, value });
            }
            Action::Clobber(reg) => self.clobber_register(reg),
            Action::Mask(mask) => self.mask(mask),
            Action::Store { ref address, bytes, ref value } => {
                self.store(program.ops(address), bytes, program.ops(value));
            }
            Action::UnknownStore => self.unknown_store(),
            Action::ClobberVolatile => self.clobber_volatile(),
            Action::ClobberStack => {
                self.machine.cells.stack().for_each(|index| self.clobber(Cell(index as u32)));
            }
            Action::ReleaseStack => self.release_stack(),
        }
    }

    fn evaluate(&mut self, formula: &[Op]) -> Value {
        match *formula {
            [] => Value::NOTHING,
            [Op::Reg(reg)] => self.machine.read_register(self.state, reg),
            _ => self.machine.evaluate(formula, self.state, self.instruction),
        }
    }

    fn write_register(&mut self, reg: Reg, cell: Cell, described_bits: u16, value: Value) {
        let Machine { graph, cells, registers, .. } = &mut *self.machine;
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
        self.set_register(reg, Write { cell, value: content });
    }

    fn set_register(&mut self, reg: Reg, write: Write) {
        self.writes.push(write);
        if self.machine.has_tuples {
            self.clobber_register(reg);
        }
    }

    fn mask(&mut self, mask: u32) {
        let earlier = self.first..self.writes.len();
        for &cell in self.machine.cells.clobbered_by_mask(mask) {
            let is_written = || self.writes[earlier.clone()].iter().any(|write| write.cell == cell);
            if self.state[cell.index()] != Value::NOTHING && !is_written() {
                self.writes.push(Write { cell, value: Value::NOTHING });
            }
        }
    }

    fn clobber_volatile(&mut self) {
        for cell in self.machine.cells.all() {
            let Machine { cells, registers, function, .. } = &*self.machine;
            let survives = |root: Reg| match function.masks.is_empty() {
                true => root == registers.stack_pointer || root == registers.frame_pointer,
                false => !cells.is_volatile(cell),
            };
            if !cells.register(cell).is_none_or(survives) {
                self.clobber(cell);
            }
        }
    }

    fn clobber_register(&mut self, reg: Reg) {
        let Machine { cells, registers, has_tuples, .. } = &*self.machine;
        if *has_tuples {
            cells.overlapping(reg, registers).into_iter().for_each(|cell| self.clobber(cell));
        } else if let Some(cell) = cells.of_register(reg, registers) {
            self.clobber(cell);
        }
    }

    fn clobber(&mut self, cell: Cell) {
        if self.state[cell.index()] != Value::NOTHING && !self.is_written(cell) {
            self.writes.push(Write { cell, value: Value::NOTHING });
        }
    }

    fn is_written(&self, cell: Cell) -> bool {
        self.writes[self.first..].iter().any(|write| write.cell == cell)
    }

    fn store(&mut self, address: &[Op], bytes: u8, value: &[Op]) {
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
    fn release_stack(&mut self) {
        let Machine { graph, layout, cells, function, stack_pointer, .. } = &*self.machine;
        let Some(moved) =
            self.writes[self.first..].iter().find(|write| Some(write.cell) == *stack_pointer)
        else {
            return;
        };
        let (old, new) = (self.state[moved.cell.index()], moved.value);
        if graph.distance(old, new, 64).is_some_and(|rise| rise <= 0) {
            return;
        }
        for cell in cells.stack().map(|index| Cell(index as u32)) {
            let place = cells.slot(cell).and_then(|slot| layout.address(function, slot));
            let released = place.is_some_and(|place| layout.is_released(graph, place, new));
            if released && self.state[cell.index()] != Value::NOTHING {
                self.writes.push(Write { cell, value: Value::NOTHING });
            }
        }
    }
}
