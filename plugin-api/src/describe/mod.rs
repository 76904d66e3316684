//! Help for writing [`Target::describe`](crate::Target::describe).
//!
//! A [`Describer`] turns operands into formulas and formulas into effects, and deals with
//! sub-register indices, stack objects, symbols and volatile accesses on the way. What it cannot
//! express, and any missing or malformed operand, gives `None`, so that an instruction family is
//! one line. A formula need not be short, as whoever reads it simplifies it.
//!
//! ```
//! # use mirpipe_plugin_api::describe::Describer;
//! fn describe(d: &mut Describer) -> Option<()> {
//!     match d.opcode() {
//!         "ADD" | "ADDI" => d.write(0, d.value(1)? + d.value(2)?),
//!         "LW" => d.write(0, d.load(d.value(1)? + d.value(2)?, 4)?.sign_extend(32)),
//!         _ => d.generic(),
//!     }
//! }
//! ```

mod arithmetic;

pub use arithmetic::{constant, from_bytes, reverse_bytes, rotate_right, select};

use crate::ir::{Function, Instruction, Operand, Reg, RegOperand, SubReg};
use crate::{Effects, Formula, Op, RegisterFile};

/// One instruction, and the effects said of it so far. Operands are named by their index.
pub struct Describer<'a> {
    /// The function that holds the instruction.
    pub function: &'a Function,
    /// The instruction.
    pub instruction: &'a Instruction,
    /// The target's registers.
    pub registers: &'a RegisterFile,
    /// The registers that read as zero and ignore writes.
    pub zero_registers: &'a [Reg],
    /// Where the effects go.
    pub effects: &'a mut Effects,
}

impl<'a> Describer<'a> {
    /// LLVM's name for the opcode.
    #[inline]
    pub fn opcode(&self) -> &'a str {
        self.function.opcode(self.instruction)
    }

    /// An immediate.
    #[inline]
    pub fn imm(&self, index: usize) -> Option<i64> {
        self.instruction.imm(index)
    }

    /// What a register holds, an immediate, or a stack object's address.
    #[inline]
    pub fn value(&self, index: usize) -> Option<Formula> {
        match *self.instruction.operands.get(index)? {
            Operand::Reg(operand) => self.read(operand),
            Operand::Imm(value) => Some(constant(value)),
            Operand::Slot(slot) if slot.index() < self.function.frame.objects.len() => {
                Some(Op::Slot(slot).into())
            }
            _ => None,
        }
    }

    /// Whether two operands are the same register, even an undefined one.
    pub fn same(&self, a: usize, b: usize) -> bool {
        let name = |index| self.instruction.reg(index).map(|operand| (operand.reg, operand.sub));
        name(a).is_some() && name(a) == name(b)
    }

    /// The address of a symbol, if its `target-flags` are exactly `flags`.
    pub fn symbol(&self, index: usize, flags: &str) -> Option<Formula> {
        let Operand::Symbol(symbol) = self.instruction.operands.get(index)? else { return None };
        (&self.function.metadata[symbol.flags] == flags)
            .then(|| Formula::from(Op::Symbol(symbol.name)) + constant(symbol.offset))
    }

    /// The first `bytes` at a constant-pool operand whose `target-flags` are exactly `flags`.
    pub fn pool(&self, index: usize, flags: &str, bytes: u8) -> Option<&'a [u8]> {
        let operand = self.instruction.operands.get(index)?;
        let &Operand::Pool { index, flags: found, offset } = operand else { return None };
        let entry = self.function.pool.get(index as usize)?.bytes.as_slice();
        let rest = entry.get(usize::try_from(offset).ok()?..)?;
        rest.get(..bytes.into()).filter(|_| &self.function.metadata[found] == flags)
    }

    /// The `bytes` at `address`, unless the access is volatile or atomic.
    #[inline]
    pub fn load(&self, address: Formula, bytes: u8) -> Option<Formula> {
        (!self.is_ordered()).then(|| address.load(bytes))
    }

    /// All of a register operand gets `value`.
    #[inline]
    pub fn write(&mut self, index: usize, value: Formula) -> Option<()> {
        self.write_low(index, 0, value)
    }

    /// The low `bits` of a register operand get `value`.
    pub fn write_low(&mut self, index: usize, bits: u16, value: Formula) -> Option<()> {
        let operand = self.instruction.reg(index).filter(|operand| operand.is(RegOperand::DEF))?;
        let (offset, width) = self.part(operand)?;
        if offset == 0 && !self.zero_registers.contains(&operand.reg) {
            let bits = [bits, width].into_iter().filter(|&bits| bits != 0).min().unwrap_or(0);
            self.effects.write_low(operand.reg, bits, value);
        }
        Some(())
    }

    /// A register operand that is `bytes` long gets them. Of a vector, the low 64 bits may be all
    /// that a formula can say.
    pub fn write_bytes(&mut self, index: usize, bytes: &[u8]) -> Option<()> {
        let (low, high) = bytes.split_at(bytes.len().min(8));
        let whole = high.is_empty() || (low[7] < 0x80 && high.iter().all(|&byte| byte == 0));
        self.write_low(index, if whole { 0 } else { 64 }, from_bytes(low))
    }

    /// A register that the opcode implies gets `value`.
    pub fn write_implied(&mut self, reg: Reg, value: Formula) -> Option<()> {
        self.effects.write(reg, value);
        Some(())
    }

    /// The register `flags`, unless it is dead, gets the comparison of two values `bits` wide.
    pub fn compare(&mut self, flags: Reg, bits: u8, left: &Formula, right: &Formula) -> Option<()> {
        if self.instruction.defs().any(|(_, def)| def.reg == flags && !def.is(RegOperand::DEAD)) {
            self.write_implied(flags, left.clone().join(right.clone(), Op::Compare(bits)));
        }
        Some(())
    }

    /// The `bytes` at `address` get `value`. What a volatile or atomic store leaves is unknown.
    pub fn store(&mut self, address: Formula, bytes: u8, value: Option<Formula>) -> Option<()> {
        let value = value.filter(|_| !self.is_ordered());
        self.effects.store(address, bytes, value);
        Some(())
    }

    /// Control passes to the function at `target`.
    pub fn call(&mut self, target: Formula) -> Option<()> {
        self.effects.call(target);
        Some(())
    }

    /// Describes the opcodes that every target has.
    pub fn generic(&mut self) -> Option<()> {
        // LLVM also uses `SUBREG_TO_REG` where the other bits are not zero, but do not matter.
        matches!(self.opcode(), "SUBREG_TO_REG" | "INSERT_SUBREG").then_some(())?;
        let sub = SubReg::from_llvm(self.imm(3)?.try_into().ok()?);
        let part = self.registers.sub_index(sub).filter(|p| p.offset == 0 && p.bits != 0)?;
        self.write_low(0, part.bits, self.value(2)?)
    }

    #[inline]
    fn read(&self, operand: RegOperand) -> Option<Formula> {
        if self.zero_registers.contains(&operand.reg) {
            return Some(constant(0));
        }
        // An `undef` physical register is still read: that is how LLVM widens a narrow copy.
        if operand.reg.is_virtual() && operand.is(RegOperand::UNDEF) {
            return None;
        }
        let whole = Formula::reg(operand.reg);
        match self.part(operand)? {
            (0, 0 | 64..) => Some(whole),
            (offset, bits) if offset + bits <= 64 => {
                Some((whole >> constant(offset.into())).zero_extend(bits as u8))
            }
            _ => None,
        }
    }

    /// The first bit and the width of what an operand selects, or zeroes for a whole register.
    #[inline]
    fn part(&self, operand: RegOperand) -> Option<(u16, u16)> {
        if operand.sub == SubReg::NONE {
            let known = operand.reg.index() < self.registers.registers.len();
            return (known || operand.reg.is_virtual()).then_some((0, 0));
        }
        let index = self.registers.sub_index(operand.sub)?;
        (operand.reg.is_virtual() && index.bits != 0).then_some((index.offset, index.bits))
    }

    #[inline]
    fn is_ordered(&self) -> bool {
        self.instruction.memory.iter().any(|access| access.ordered)
    }
}
