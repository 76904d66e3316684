//! A target's registers, as data.

use crate::ir::{Reg, RegMask, SubReg};
use crate::{List, Text};
use abi_stable::StableAbi;
use std::ops::Index;

/// Every register of a target, and its stack conventions. Index it with a physical [`Reg`].
#[repr(C)]
#[derive(Clone, Debug, Default, StableAbi)]
pub struct RegisterFile {
    /// By [`Reg`].
    pub registers: List<Register>,
    /// By [`SubReg`], in LLVM's order.
    pub sub_indices: List<SubRegIndex>,
    /// The preserved set of each calling convention.
    pub masks: List<RegMask>,
    /// The names of the register classes, as MIR prints them.
    pub class_names: List<Text>,
    /// The width of each class in `class_names`.
    pub class_bits: List<u16>,
    /// The stack pointer.
    pub stack_pointer: Reg,
    /// The frame pointer of a function that has one.
    pub frame_pointer: Reg,
    /// The bytes that a call pushes: on entry, the canonical frame address less the stack pointer.
    pub return_address_bytes: u32,
    /// The bytes below the stack pointer that a signal handler leaves alone.
    pub red_zone_bytes: u32,
    /// The registers that the unwinder restores for a landing pad, beside the stack and frame
    /// pointers: those that the standard calling convention preserves.
    pub unwound: RegMask,
}

/// A physical register.
#[repr(C)]
#[derive(Clone, Debug, Default, StableAbi)]
pub struct Register {
    /// Its name in MIR, without `$`.
    pub name: Text,
    /// Its width; for a scalable register, the most, since no fewer bits stand for all of it.
    pub bits: u16,
    /// The widest single register that it is part of, often itself. A tuple or a scalable
    /// vector is its own root, and no other register's.
    pub root: Reg,
    /// Its first bit within `root`.
    pub offset: u16,
    /// The DWARF number to read it by, at `offset`, or [`Register::NO_DWARF`].
    pub dwarf: u16,
    /// What writing it does to the rest of `root`.
    pub write: WriteKind,
    /// Every other register that shares a bit with it.
    pub aliases: List<Reg>,
    /// Its sub-registers.
    pub sub_registers: List<Reg>,
    /// The index that selects each of `sub_registers`.
    pub sub_indices: List<SubReg>,
}

impl Register {
    /// The `dwarf` of a register that a debugger cannot read.
    pub const NO_DWARF: u16 = u16::MAX;
}

/// What writing a sub-register does to the other bits of its root.
#[repr(u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub enum WriteKind {
    /// It depends on the instruction.
    #[default]
    Unspecified,
    /// They keep their value.
    Keeps,
    /// They become zero.
    Zeroes,
}

/// A way to select part of a register.
#[repr(C)]
#[derive(Clone, Debug, Default, StableAbi)]
pub struct SubRegIndex {
    /// Its name in MIR, such as `sub_32bit`.
    pub name: Text,
    /// The first bit.
    pub offset: u16,
    /// How many bits, or 0 if they are not one known run.
    pub bits: u16,
}

impl RegisterFile {
    /// The register called `name`, by linear search.
    pub fn find(&self, name: &str) -> Option<Reg> {
        self.registers.iter().position(|register| register.name == name).map(Reg::new)
    }

    /// The preserved set called `name`, by linear search.
    pub fn mask(&self, name: &str) -> Option<&RegMask> {
        self.masks.iter().find(|mask| mask.name == name)
    }

    /// How many low bits of the root register `root` the unwinder restores.
    pub fn bits_unwound(&self, root: Reg) -> u16 {
        let parts = std::iter::once(&root).chain(self[root].sub_registers.iter());
        let is_base = root == self.stack_pointer || root == self.frame_pointer;
        let kept = parts.filter(|&&part| self[part].root == root && self[part].offset == 0);
        let kept = kept.filter(|&&part| is_base || self.unwound.preserves(part));
        kept.map(|&part| self[part].bits).max().unwrap_or(0)
    }

    /// The sub-register index `sub`, if the target has it.
    pub fn sub_index(&self, sub: SubReg) -> Option<&SubRegIndex> {
        self.sub_indices.get(sub.index())
    }

    /// The part of `reg` that `sub` selects; [`SubReg::NONE`] selects all of it.
    pub fn sub_register(&self, reg: Reg, sub: SubReg) -> Option<Reg> {
        if sub == SubReg::NONE {
            return Some(reg);
        }
        let register = &self[reg];
        let position = register.sub_indices.iter().position(|&index| index == sub)?;
        register.sub_registers.get(position).copied()
    }

    /// The register, if there is one, that is exactly these bits of the root of `reg`.
    pub fn part(&self, reg: Reg, offset: u16, bits: u16) -> Option<Reg> {
        let root = self[reg].root;
        let mut parts = std::iter::once(root).chain(self[root].sub_registers.iter().copied());
        parts.find(|&part| self[part].offset == offset && self[part].bits == bits)
    }

    /// Whether two physical registers share a bit.
    #[inline]
    pub fn overlap(&self, a: Reg, b: Reg) -> bool {
        a == b || self[a].aliases.contains(&b)
    }

    /// The width of the register class called `name`, by linear search.
    pub fn class_width(&self, name: &str) -> Option<u16> {
        let position = self.class_names.iter().position(|class| class == name)?;
        self.class_bits.get(position).copied()
    }
}

impl Index<Reg> for RegisterFile {
    type Output = Register;
    #[inline]
    fn index(&self, reg: Reg) -> &Register {
        &self.registers.as_slice()[reg.index()]
    }
}
