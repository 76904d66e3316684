//! Machine instructions and their operands.

use super::{Block, DebugLabel, DebugPhi, DebugValue, Loc, Reg, Slot, SubReg, Sym};
use crate::List;
use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};
use std::ops::{BitOr, BitOrAssign};

/// One line of a MIR body.
#[repr(C)]
#[derive(Clone, Debug, Default, PartialEq, StableAbi)]
pub struct Instruction {
    /// Code, or which debug instruction.
    pub kind: InstKind,
    /// LLVM's name for the opcode of a code instruction, such as `MOV32rr`.
    pub opcode: Sym,
    /// The opcode's properties and the instruction's own flags.
    pub flags: Flags,
    /// Its `debug-location`.
    pub location: Loc,
    /// Its `debug-instr-number`, or 0.
    pub number: u32,
    /// Its line in the MIR text, or 0.
    pub line: u32,
    /// A code instruction's operands in LLVM's order: explicit definitions first, implicit last.
    pub operands: List<Operand>,
    /// Its memory operands. An instruction that accesses memory need not have any.
    pub memory: List<MemoryAccess>,
}

/// Whether an instruction is code or debug information.
#[repr(u8)]
#[derive(Clone, Debug, Default, PartialEq, StableAbi)]
pub enum InstKind {
    /// Anything that is not a debug instruction, meta instructions included.
    #[default]
    Code,
    /// `DBG_VALUE`, `DBG_VALUE_LIST` or `DBG_INSTR_REF`.
    Value(DebugValue),
    /// `DBG_LABEL`.
    Label(DebugLabel),
    /// `DBG_PHI`.
    Phi(DebugPhi),
}

impl Instruction {
    /// A debug instruction.
    #[inline]
    pub fn debug(kind: InstKind, location: Loc) -> Self {
        Self { kind, location, flags: Flags::META, ..Self::default() }
    }

    /// Whether it is a `DBG_*` instruction.
    #[inline]
    pub fn is_debug(&self) -> bool {
        !matches!(self.kind, InstKind::Code)
    }

    /// Whether it has any of `flags`.
    #[inline]
    pub fn is(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// Whether it becomes bytes in the object, and so has a [`Point`](crate::facts::Point).
    #[inline]
    pub fn emits_code(&self) -> bool {
        !self.is(Flags::META)
    }

    /// The variable assignment that it makes.
    #[inline]
    pub fn debug_value(&self) -> Option<&DebugValue> {
        match &self.kind {
            InstKind::Value(value) => Some(value),
            _ => None,
        }
    }

    /// Operand `index`, if it is a register or `$noreg`.
    #[inline]
    pub fn reg(&self, index: usize) -> Option<RegOperand> {
        self.operands.get(index)?.reg()
    }

    /// Operand `index`, if it is an immediate.
    #[inline]
    pub fn imm(&self, index: usize) -> Option<i64> {
        match self.operands.get(index)? {
            Operand::Imm(value) => Some(*value),
            _ => None,
        }
    }

    /// The registers that it writes, with their operand indices.
    #[inline]
    pub fn defs(&self) -> impl Iterator<Item = (usize, RegOperand)> + '_ {
        self.registers().filter(|(_, operand)| operand.is(RegOperand::DEF))
    }

    /// The register operands that are not definitions, with their indices.
    #[inline]
    pub fn uses(&self) -> impl Iterator<Item = (usize, RegOperand)> + '_ {
        self.registers().filter(|(_, operand)| !operand.is(RegOperand::DEF))
    }

    #[inline]
    fn registers(&self) -> impl Iterator<Item = (usize, RegOperand)> + '_ {
        let all = self.operands.iter().enumerate();
        all.filter_map(|(index, operand)| Some((index, operand.reg()?)))
            .filter(|(_, operand)| operand.reg != Reg::NONE)
    }
}

/// A set of instruction properties.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Flags(pub u32);

impl Flags {
    /// Emits no bytes: debug instructions, `CFI_INSTRUCTION`, `KILL`, `IMPLICIT_DEF`, labels,
    /// and a `BUNDLE` header, whose members follow it.
    pub const META: Self = Self(1 << 0);
    /// A call. A tail call is also a [`Self::RETURN`].
    pub const CALL: Self = Self(1 << 1);
    /// Leaves the function.
    pub const RETURN: Self = Self(1 << 2);
    /// A branch.
    pub const BRANCH: Self = Self(1 << 3);
    /// Part of a block's ending.
    pub const TERMINATOR: Self = Self(1 << 4);
    /// Control never reaches the next instruction.
    pub const BARRIER: Self = Self(1 << 5);
    /// May read memory.
    pub const MAY_LOAD: Self = Self(1 << 6);
    /// May write memory.
    pub const MAY_STORE: Self = Self(1 << 7);
    /// Has effects that its operands do not show.
    pub const SIDE_EFFECTS: Self = Self(1 << 8);
    /// The target does not know the opcode.
    pub const UNKNOWN: Self = Self(1 << 9);
    /// Part of the prologue.
    pub const FRAME_SETUP: Self = Self(1 << 16);
    /// Part of an epilogue.
    pub const FRAME_DESTROY: Self = Self(1 << 17);
    /// Bundled with the instruction before it.
    pub const BUNDLED: Self = Self(1 << 18);

    /// What must be assumed of an opcode that the target does not know.
    pub const CONSERVATIVE: Self =
        Self(Self::UNKNOWN.0 | Self::MAY_LOAD.0 | Self::MAY_STORE.0 | Self::SIDE_EFFECTS.0);

    /// Whether the sets share a flag.
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Flags {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// An operand of a code instruction.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, StableAbi)]
pub enum Operand {
    /// A register, or `$noreg`.
    Reg(RegOperand),
    /// An immediate. `%subreg.NAME` is the immediate [`SubReg::to_llvm`].
    Imm(i64),
    /// A basic block.
    Block(Block),
    /// A stack object.
    Slot(Slot),
    /// A global or an external symbol.
    Symbol(SymbolOperand),
    /// An entry of [`Function::pool`](super::Function::pool).
    Pool {
        /// Which entry.
        index: u32,
        /// Its `target-flags`, as in [`SymbolOperand::flags`].
        flags: Sym,
        /// Bytes into the entry.
        offset: i64,
    },
    /// An entry of [`Function::masks`](super::Function::masks).
    Mask(u32),
    /// Anything else, as text for people to read.
    Other(Sym),
}

impl Operand {
    /// The register, if it is one.
    #[inline]
    pub fn reg(&self) -> Option<RegOperand> {
        match self {
            Self::Reg(operand) => Some(*operand),
            _ => None,
        }
    }
}

/// A register with its role in one instruction.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct RegOperand {
    /// The register.
    pub reg: Reg,
    /// The part of a virtual register that is meant.
    pub sub: SubReg,
    /// A union of this type's constants.
    pub flags: u8,
}

impl RegOperand {
    /// The instruction writes it.
    pub const DEF: u8 = 1 << 0;
    /// It is not part of the encoding.
    pub const IMPLICIT: u8 = 1 << 1;
    /// The value read, or the rest of a partly written register, does not matter.
    pub const UNDEF: u8 = 1 << 2;
    /// Its last use.
    pub const KILLED: u8 = 1 << 3;
    /// Written and never read.
    pub const DEAD: u8 = 1 << 4;
    /// Written before the inputs are read.
    pub const EARLY_CLOBBER: u8 = 1 << 5;

    /// Whether it has any of `flags`.
    pub const fn is(self, flags: u8) -> bool {
        self.flags & flags != 0
    }
}

/// A symbol's address.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct SymbolOperand {
    /// Its name in the IR, unquoted and without `@` or `&`.
    pub name: Sym,
    /// What MIR prints inside `target-flags(…)`, such as `aarch64-pageoff, aarch64-nc`.
    pub flags: Sym,
    /// Bytes past the symbol.
    pub offset: i64,
}

/// A constant with a stated type, of at most 128 bits.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
pub struct Constant {
    /// Its bits, low word first, zero-extended.
    pub words: [u64; 2],
    /// Its width.
    pub bits: u16,
    /// Whether the bits are a floating-point number.
    pub float: bool,
}

/// A memory operand.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct MemoryAccess {
    /// The stack object that it names.
    pub slot: Slot,
    /// Bytes accessed, or 0 if unknown.
    pub size: u32,
    /// Bytes into the object.
    pub offset: i64,
    /// Whether it reads.
    pub load: bool,
    /// Whether it writes.
    pub store: bool,
    /// Whether it is volatile or atomic.
    pub ordered: bool,
}
