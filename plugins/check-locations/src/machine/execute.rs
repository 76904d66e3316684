//! What instructions and calls do to the machine: rules 1 to 3.

use super::{Cell, Machine, low};
use mirpipe_plugin_api::ir::{Flags, Instruction, Operand, Reg, RegMask, RegOperand};
use mirpipe_plugin_api::{Effect, Effects, Formula, Op, RegisterFile};
use smallvec::SmallVec;

impl Machine<'_> {
    pub fn effects(&self, instruction: &Instruction) -> Effects {
        let mut effects = Effects::default();
        match (self.function.opcode(instruction), instruction.reg(0), instruction.reg(1)) {
            ("COPY", Some(to), Some(from)) => effects.write(to.reg, Formula::reg(from.reg)),
            _ => self.target.describe(self.function, instruction, &mut effects),
        }
        effects
    }

    /// Does what the callee of `call` may do, up to its return.
    pub fn enter(&mut self, call: &Instruction) {
        self.forget_shared_memory();
        if call.is(Flags::RETURN) {
            self.cells.set(Cell::Left, 1);
        }
        for operand in call.operands.iter() {
            let &Operand::Mask(mask) = operand else { continue };
            for index in 0..self.clobbers.get(mask as usize).map_or(0, Vec::len) {
                let (root, kept) = self.clobbers[mask as usize][index];
                let value = low(self.root(root), kept) | self.unknown().unbounded_shl(kept.into());
                self.cells.set(Cell::Root(root), value);
            }
        }
        for (_, def) in call.defs().filter(|(_, def)| def.reg.is_physical()) {
            if self.registers[def.reg].root != self.registers.stack_pointer {
                self.forget_root(def.reg);
            }
        }
    }

    /// Runs an instruction that is not a call. Returns whether the stack pointer is still known.
    pub fn execute(&mut self, instruction: &Instruction) -> bool {
        let mut writes: SmallVec<[(Reg, u128); 4]> = SmallVec::new();
        let mut stores: SmallVec<[(u64, u8, Option<u128>); 2]> = SmallVec::new();
        for effect in self.effects(instruction).0.iter() {
            match effect {
                Effect::Write { reg, bits, value } if reg.is_physical() => {
                    let known = if *bits == 0 { 128 } else { *bits };
                    let rest = self.unknown().unbounded_shl(known.into());
                    writes
                        .extend(self.evaluate(value).map(|value| (*reg, low(value, known) | rest)));
                }
                Effect::Store { address, bytes, value }
                    if self.is_in_frame(address, instruction) =>
                {
                    let value = self.evaluate(value);
                    stores.extend(
                        self.evaluate(address).map(|address| (address as u64, *bytes, value)),
                    );
                }
                _ => {}
            }
        }
        if stores.is_empty() && instruction.is(Flags::MAY_STORE) {
            self.store_somewhere(instruction);
        }
        for (address, bytes, value) in stores {
            self.store(address, bytes.into(), value);
        }
        let unknown = self.undescribed_defs(instruction, &writes);
        unknown.iter().for_each(|&reg| self.forget(reg));
        writes.into_iter().for_each(|(reg, value)| self.write(reg, value));
        unknown.iter().all(|&reg| self.registers[reg].root != self.registers.stack_pointer)
    }

    /// Whether a store's address is a fixed place in the frame. Any other might hit a private slot
    /// only by an index that the program never has.
    fn is_in_frame(&self, address: &Formula, instruction: &Instruction) -> bool {
        let is_fixed = |op: &Op| match *op {
            Op::Reg(reg) => self.addresses_frame(reg),
            Op::Load(_) | Op::Symbol(_) | Op::Entry(_) => false,
            _ => true,
        };
        let names_private_slot = instruction.memory.iter().any(|access| {
            self.frame.address(access.slot).is_some_and(|address| self.frame.is_private(address))
        });
        names_private_slot || address.ops().iter().all(is_fixed)
    }

    fn store_somewhere(&mut self, instruction: &Instruction) {
        self.forget_shared_memory();
        for access in instruction.memory.iter().filter(|access| access.store) {
            if let Some(address) = self.frame.address(access.slot) {
                match access.size {
                    0 => self.store(address, self.function[access.slot].size, None),
                    size => {
                        self.store(address.wrapping_add_signed(access.offset), size.into(), None)
                    }
                }
            }
        }
    }

    /// An implicit definition that overlaps an explicit one only marks liveness.
    fn undescribed_defs(
        &self,
        instruction: &Instruction,
        writes: &[(Reg, u128)],
    ) -> SmallVec<[Reg; 4]> {
        let defs = || instruction.defs().map(|(_, def)| def).filter(|def| def.reg.is_physical());
        let shares_bits = |reg: Reg, other: Reg| {
            self.registers[reg].root == self.registers[other].root
                && self.registers.overlap(reg, other)
        };
        let is_covered = |def: &RegOperand| {
            writes.iter().any(|&(reg, _)| shares_bits(reg, def.reg))
                || def.is(RegOperand::IMPLICIT)
                    && defs().any(|other| {
                        !other.is(RegOperand::IMPLICIT)
                            && self.registers.overlap(other.reg, def.reg)
                    })
        };
        defs().filter(|def| !is_covered(def)).map(|def| def.reg).collect()
    }
}

/// Each root register that `mask` does not wholly preserve, with the low bits that it does.
pub fn clobbered_by(mask: &RegMask, registers: &RegisterFile) -> Vec<(Reg, u16)> {
    let is_plain_root = |&reg: &Reg| {
        reg != registers.stack_pointer
            && registers[reg].root == reg
            && registers[reg].sub_registers.iter().all(|&part| registers[part].root == reg)
    };
    let roots = (0..registers.registers.len()).map(Reg::new).filter(is_plain_root);
    let kept = |root: Reg| {
        let parts = registers[root]
            .sub_registers
            .iter()
            .filter(|&&part| registers[part].offset == 0 && mask.preserves(part));
        (root, parts.map(|&part| registers[part].bits).max().unwrap_or(0))
    };
    roots.filter(|&root| !mask.preserves(root)).map(kept).collect()
}
