//! What a target plugin provides.

use crate::ir::{Flags, Function, Instruction, Reg};
use crate::{Formula, List, RegisterFile, Relocations};
use abi_stable::StableAbi;

/// One processor: its registers, its opcodes, and what its instructions compute.
pub trait Target: Send + Sync {
    /// Its name for `--target`, such as `x86_64`.
    fn name(&self) -> &str;

    /// Whether it serves the LLVM target triple `triple`.
    fn supports(&self, triple: &str) -> bool;

    /// Its registers. Every run loads every target, so they are best built when first asked for.
    fn registers(&self) -> &RegisterFile;

    /// The properties of the opcode called `name`, or `None` if it is unknown. LLVM's generic
    /// opcodes, such as `COPY` and `CFI_INSTRUCTION`, are the target's too.
    fn opcode(&self, name: &str) -> Option<Flags>;

    /// Says what `instruction` computes, at any stage. Saying nothing is always right: a
    /// definition without an effect holds an unknown value. `COPY` needs no description.
    fn describe(&self, function: &Function, instruction: &Instruction, effects: &mut Effects);

    /// Its ELF relocations. Without them it gets reports, and its objects stay LLVM's.
    fn relocations(&self) -> Option<Relocations> {
        None
    }
}

/// One thing that an instruction does. Every formula reads the state before the instruction.
///
/// A reader that meets a kind which it does not know must take the instruction to have changed,
/// to unknown values, every register that it defines and whatever memory its flags allow.
#[repr(u8)]
#[derive(Clone, Debug, PartialEq, StableAbi)]
#[non_exhaustive]
pub enum Effect {
    /// Writes a register. The value is cut to the register's width, and the rest of its root
    /// follows its [`WriteKind`](crate::WriteKind).
    Write {
        /// The register.
        reg: Reg,
        /// How many of its low bits the value gives, or 0 for all. The others are unknown.
        bits: u16,
        /// The value. A lone register or load may be wider than 64 bits.
        value: Formula,
    },
    /// Writes memory. An instruction that has one of these has one for all that it writes.
    Store {
        /// Where.
        address: Formula,
        /// How many bytes.
        bytes: u8,
        /// The value, or the empty formula if it is unknown.
        value: Formula,
    },
    /// Calls or tail-calls a computed address.
    Call {
        /// The address.
        target: Formula,
    },
}

/// Collects an instruction's effects.
#[repr(transparent)]
#[derive(Clone, Debug, Default, StableAbi)]
pub struct Effects(pub List<Effect>);

impl Effects {
    /// All of `reg` gets `value`.
    pub fn write(&mut self, reg: Reg, value: Formula) {
        self.write_low(reg, 0, value);
    }

    /// The low `bits` of `reg` get `value`, and its other bits are unknown.
    #[inline]
    pub fn write_low(&mut self, reg: Reg, bits: u16, value: Formula) {
        self.0.push(Effect::Write { reg, bits, value });
    }

    /// The `bytes` at `address` get `value`, which may be unknown.
    pub fn store(&mut self, address: Formula, bytes: u8, value: Option<Formula>) {
        self.0.push(Effect::Store { address, bytes, value: value.unwrap_or_default() });
    }

    /// Control passes to the function at `target`.
    pub fn call(&mut self, target: Formula) {
        self.0.push(Effect::Call { target });
    }
}
