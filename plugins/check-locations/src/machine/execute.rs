//! What instructions and calls do to the machine: rules 1 to 3.

use super::{Cell, Machine};
use mirpipe_plugin_api::ir::{
    DebugOperand, Flags, Function, InstKind, Instruction, Operand, Reg, RegMask, RegOperand,
};
use mirpipe_plugin_api::value::Value;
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
            self.cells.set(Cell::Left, (Value::ZERO, 0));
        }
        for operand in call.operands.iter() {
            if let &Operand::Mask(mask) = operand
                && let Some(mask) = self.function.masks.get(mask as usize)
            {
                self.keep_only(mask);
            }
        }
        for (_, def) in call.defs().filter(|(_, def)| def.reg.is_physical()) {
            if self.registers[def.reg].root != self.registers.stack_pointer {
                self.keep(self.registers[def.reg].root, 0);
            }
        }
    }

    /// Does what the unwinder does before a landing pad.
    pub fn unwind(&mut self) {
        let mut restored = self.registers.unwound.clone();
        restored.preserved.push(self.registers.frame_pointer);
        restored.preserved.sort();
        self.keep_only(&restored);
    }

    /// Gives new unknowns to all that `mask` does not preserve, but for the stack pointer.
    fn keep_only(&mut self, mask: &RegMask) {
        let registers = self.registers;
        for index in 0..self.roots.len() {
            let root = self.roots[index];
            if root != registers.stack_pointer && !mask.preserves(root) {
                let parts = registers[root].sub_registers.iter().filter(|&&it| mask.preserves(it));
                let low = parts.map(|&part| &registers[part]).filter(|part| part.offset == 0);
                self.keep(root, low.map(|part| part.bits).max().unwrap_or(0));
            }
        }
    }

    /// Runs an instruction that is not a call. Returns whether the stack pointer is still known.
    pub fn execute(&mut self, instruction: &Instruction) -> bool {
        let mut writes: SmallVec<[(Reg, Value); 4]> = SmallVec::new();
        let mut stores: SmallVec<[(u64, u8, Option<Value>); 2]> = SmallVec::new();
        for effect in self.effects(instruction).0.iter() {
            match effect {
                Effect::Write { reg, bits, value } if reg.is_physical() => {
                    let Some(mut value) = self.result(value) else { continue };
                    if *bits != 0 {
                        let rest = self.terms.unknown(self.registers[*reg].bits);
                        value = self.terms.merged(rest, value, 0, *bits);
                    }
                    writes.push((*reg, value));
                }
                Effect::Store { address, bytes, value }
                    if self.is_in_frame(address, instruction) =>
                {
                    let (address, value) = (self.evaluate(address), self.result(value));
                    stores.extend(self.fixed(address).map(|address| (address, *bytes, value)));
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

    /// What a describer's formula gives, or `None` for a new unknown. The result of an undefined
    /// operation stays [`Value::NOTHING`]: the path cannot be taken, so it must refute nothing.
    fn result(&mut self, formula: &Formula) -> Option<Value> {
        let value = self.evaluate(formula);
        let reads_flags = formula.ops().iter().any(|op| matches!(op, Op::Test(_)));
        (value != Value::NOTHING || !(reads_flags || formula.ops().is_empty())).then_some(value)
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
        writes: &[(Reg, Value)],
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

/// The roots of the registers that any instruction of `function` names.
pub fn named_roots(function: &Function, registers: &RegisterFile) -> Vec<Reg> {
    let mut named = function.live_ins.to_vec();
    for instruction in function.instructions.iter() {
        named.extend(instruction.operands.iter().filter_map(Operand::reg).map(|it| it.reg));
        let operands = match &instruction.kind {
            InstKind::Value(value) => value.operands.as_slice(),
            InstKind::Phi(phi) => std::slice::from_ref(&phi.place),
            _ => &[],
        };
        named.extend(operands.iter().filter_map(|operand| match *operand {
            DebugOperand::Reg(reg, _) => Some(reg),
            _ => None,
        }));
    }
    let physical = named.into_iter().filter(|reg| reg.is_physical());
    let mut roots: Vec<_> = physical.map(|reg| registers[reg].root).collect();
    roots.sort_unstable();
    roots.dedup();
    roots
}
