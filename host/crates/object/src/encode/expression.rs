//! DWARF expressions, as bytes with holes for what depends on the object.

use crate::append::Append;
use gimli::DwOp;
use gimli::constants::*;
use gimli::leb128::write::Leb128;
use mirpipe_plugin_api::ir::{Sym, Var};
use smallvec::SmallVec;
use std::ops::Range;

/// A DWARF expression. Only holes have branches, so operators can be spliced in anywhere.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Expression {
    pub bytes: SmallVec<[u8; 16]>,
    /// Each hole, with the number of `bytes` before it, in order.
    pub holes: Vec<(usize, Hole)>,
}

/// A part whose spelling depends on the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hole {
    /// Pushes a symbol's address.
    Address(Sym),
    /// `DW_OP_entry_value` or its GNU forerunner, without the operands.
    EntryValue,
    /// The operand that names a type.
    Type(BaseType),
    /// A pointer to this byte of a variable that has no address, or else no location.
    Pointer(Var, i64),
    /// Pops a value, and makes the whole result unavailable if it is 0.
    Require,
    /// The piece for this many bits of the variable, from this one on, that have no value.
    Gap { offset: u64, bits: u64 },
}

/// The DWARF number of the register that stands for a removed argument at position 0. No machine has
/// these. `DW_OP_GNU_parameter_ref` would say the same, but lldb cannot read it.
pub const REMOVED_ARGUMENTS: u16 = 0x3e00;

/// A type for values on DWARF's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BaseType {
    Unsigned32,
    Signed64,
    Float,
    Double,
}

impl BaseType {
    pub const COUNT: usize = 4;

    /// Its encoding, and its size in bytes.
    pub fn encoding(self) -> (DwAte, u8) {
        match self {
            Self::Unsigned32 => (DW_ATE_unsigned, 4),
            Self::Signed64 => (DW_ATE_signed, 8),
            Self::Float => (DW_ATE_float, 4),
            Self::Double => (DW_ATE_float, 8),
        }
    }
}

impl Append for Expression {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }
}

impl Expression {
    pub fn op(&mut self, op: DwOp) -> &mut Self {
        self.bytes.push(op.0);
        self
    }

    pub fn hole(&mut self, hole: Hole) -> &mut Self {
        self.holes.push((self.bytes.len(), hole));
        self
    }

    pub fn append(&mut self, other: &Self) -> &mut Self {
        let start = self.bytes.len();
        self.holes.extend(other.holes.iter().map(|&(at, hole)| (start + at, hole)));
        self.raw(&other.bytes)
    }

    /// Pushes `value` by the shortest operator.
    pub fn constant(&mut self, value: i64) -> &mut Self {
        let (fixed, bytes) = match value {
            0..32 => return self.op(DwOp(DW_OP_lit0.0 + value as u8)),
            32..0x100 => (DW_OP_const1u, 1),
            0x100..0x1_0000 => (DW_OP_const2u, 2),
            0x1_0000..0x1_0000_0000 => (DW_OP_const4u, 4),
            0x1_0000_0000.. => (DW_OP_const8u, 8),
            -0x80..0 => (DW_OP_const1s, 1),
            -0x8000..-0x80 => (DW_OP_const2s, 2),
            -0x8000_0000..-0x8000 => (DW_OP_const4s, 4),
            ..-0x8000_0000 => (DW_OP_const8s, 8),
        };
        let (variable, digits) = match u64::try_from(value) {
            Ok(value) => (DW_OP_constu, Leb128::unsigned(value)),
            Err(_) => (DW_OP_consts, Leb128::signed(value)),
        };
        if digits.len() < bytes {
            self.op(variable).raw(digits.bytes())
        } else {
            self.op(fixed).raw(&value.to_le_bytes()[..bytes])
        }
    }

    /// Pushes what a register held on entry to the function.
    pub fn entry_value(&mut self, number: u16) -> &mut Self {
        let mut name = Self::default();
        name.register(number);
        self.hole(Hole::EntryValue).uleb(name.bytes.len() as u64).append(&name)
    }

    /// Names a register as a location.
    pub fn register(&mut self, number: u16) -> &mut Self {
        self.numbered(DW_OP_reg0, DW_OP_regx, number)
    }

    /// Pushes a register's value plus `offset`.
    pub fn register_plus(&mut self, number: u16, offset: i64) -> &mut Self {
        self.numbered(DW_OP_breg0, DW_OP_bregx, number).sleb(offset)
    }

    fn numbered(&mut self, first: DwOp, general: DwOp, number: u16) -> &mut Self {
        if number < 32 {
            self.op(DwOp(first.0 + number as u8))
        } else {
            self.op(general).uleb(number.into())
        }
    }

    /// Says that the variable's `bits`, if there are any, have no value.
    pub fn gap(&mut self, bits: Range<u64>) -> &mut Self {
        if bits.is_empty() {
            return self;
        }
        self.hole(Hole::Gap { offset: bits.start, bits: bits.end - bits.start })
    }

    /// Says that what came before, or nothing, gives the next `bits` of a variable.
    pub fn piece(&mut self, bits: u64) -> &mut Self {
        if bits.is_multiple_of(8) {
            self.op(DW_OP_piece).uleb(bits / 8)
        } else {
            self.op(DW_OP_bit_piece).uleb(bits).uleb(0)
        }
    }
}
