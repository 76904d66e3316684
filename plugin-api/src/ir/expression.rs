//! LLVM's `DIExpression`.

use crate::ShortList;
use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};

/// A `DIExpression`: operators, each followed by its arguments.
#[repr(transparent)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
pub struct Expression(pub ShortList<u64, 4>);

/// One operator of an [`Expression`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExprOp<'a> {
    /// One of the [`dw`] constants.
    pub code: u64,
    /// Its arguments. There are too few only if the expression is cut short.
    pub args: &'a [u64],
}

/// The bits of a variable that an assignment is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fragment {
    /// The first bit.
    pub offset: u64,
    /// How many bits.
    pub bits: u64,
}

impl Fragment {
    /// Whether two parts of a variable share a bit, where `None` is all of it.
    #[inline]
    pub fn overlap(a: Option<Self>, b: Option<Self>) -> bool {
        let (Some(a), Some(b)) = (a, b) else { return true };
        a.offset < b.offset.saturating_add(b.bits) && b.offset < a.offset.saturating_add(a.bits)
    }
}

impl Expression {
    /// An expression of these elements.
    pub fn new(elements: impl IntoIterator<Item = u64>) -> Self {
        Self(elements.into_iter().collect())
    }

    /// Its operators, in order.
    #[inline]
    pub fn ops(&self) -> impl Iterator<Item = ExprOp<'_>> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let (&code, after) = rest.split_first()?;
            let (args, after) = after.split_at(dw::argument_count(code).min(after.len()));
            rest = after;
            Some(ExprOp { code, args })
        })
    }

    /// Whether it uses the operator `code`.
    #[inline]
    pub fn has(&self, code: u64) -> bool {
        self.ops().any(|op| op.code == code)
    }

    /// The part of the variable that it is about.
    #[inline]
    pub fn fragment(&self) -> Option<Fragment> {
        // Most expressions have none, which shows without parsing them.
        self.0.contains(&dw::LLVM_FRAGMENT).then_some(())?;
        self.ops().find_map(|op| match (op.code, op.args) {
            (dw::LLVM_FRAGMENT, &[offset, bits]) => Some(Fragment { offset, bits }),
            _ => None,
        })
    }

    /// Appends `fragment` to an expression that has none.
    pub fn with_fragment(mut self, fragment: Option<Fragment>) -> Self {
        if let Some(Fragment { offset, bits }) = fragment {
            self.0.extend([dw::LLVM_FRAGMENT, offset, bits]);
        }
        self
    }
}

/// The operators of a `DIExpression`, named as in DWARF without `DW_OP_`.
pub mod dw {
    macro_rules! operators {
        ($($constant:ident = $code:literal, $name:literal, $arguments:literal;)*) => {
            $(#[doc = concat!("`DW_OP_", $name, "`")] pub const $constant: u64 = $code;)*

            /// How many elements follow the operator `code`.
            #[inline]
            pub fn argument_count(code: u64) -> usize {
                match code {
                    $($code => $arguments,)*
                    BREG0..=BREG31 => 1,
                    _ => 0,
                }
            }

            /// The name of `code` without `DW_OP_`. Numbered operators have none.
            pub fn name(code: u64) -> Option<&'static str> {
                match code {
                    $($code => Some($name),)*
                    _ => None,
                }
            }

            /// The inverse of [`name`].
            pub fn code(name: &str) -> Option<u64> {
                match name {
                    $($name => Some($code),)*
                    _ => None,
                }
            }
        };
    }

    /// `DW_OP_lit0`, the first of a numbered run.
    pub const LIT0: u64 = 0x30;
    /// `DW_OP_lit31`
    pub const LIT31: u64 = 0x4f;
    /// `DW_OP_breg0`, the first of a numbered run.
    pub const BREG0: u64 = 0x70;
    /// `DW_OP_breg31`
    pub const BREG31: u64 = 0x8f;

    operators! {
        DEREF = 0x06, "deref", 0;
        CONSTU = 0x10, "constu", 1;
        CONSTS = 0x11, "consts", 1;
        DUP = 0x12, "dup", 0;
        DROP = 0x13, "drop", 0;
        OVER = 0x14, "over", 0;
        SWAP = 0x16, "swap", 0;
        ROT = 0x17, "rot", 0;
        XDEREF = 0x18, "xderef", 0;
        ABS = 0x19, "abs", 0;
        AND = 0x1a, "and", 0;
        DIV = 0x1b, "div", 0;
        MINUS = 0x1c, "minus", 0;
        MOD = 0x1d, "mod", 0;
        MUL = 0x1e, "mul", 0;
        NEG = 0x1f, "neg", 0;
        NOT = 0x20, "not", 0;
        OR = 0x21, "or", 0;
        PLUS = 0x22, "plus", 0;
        PLUS_UCONST = 0x23, "plus_uconst", 1;
        SHL = 0x24, "shl", 0;
        SHR = 0x25, "shr", 0;
        SHRA = 0x26, "shra", 0;
        XOR = 0x27, "xor", 0;
        EQ = 0x29, "eq", 0;
        GE = 0x2a, "ge", 0;
        GT = 0x2b, "gt", 0;
        LE = 0x2c, "le", 0;
        LT = 0x2d, "lt", 0;
        NE = 0x2e, "ne", 0;
        REGX = 0x90, "regx", 1;
        BREGX = 0x92, "bregx", 2;
        DEREF_SIZE = 0x94, "deref_size", 1;
        PUSH_OBJECT_ADDRESS = 0x97, "push_object_address", 0;
        STACK_VALUE = 0x9f, "stack_value", 0;
        LLVM_FRAGMENT = 0x1000, "LLVM_fragment", 2;
        LLVM_CONVERT = 0x1001, "LLVM_convert", 2;
        LLVM_TAG_OFFSET = 0x1002, "LLVM_tag_offset", 1;
        LLVM_ENTRY_VALUE = 0x1003, "LLVM_entry_value", 1;
        LLVM_IMPLICIT_POINTER = 0x1004, "LLVM_implicit_pointer", 0;
        LLVM_ARG = 0x1005, "LLVM_arg", 1;
        LLVM_EXTRACT_BITS_SEXT = 0x1006, "LLVM_extract_bits_sext", 2;
        LLVM_EXTRACT_BITS_ZEXT = 0x1007, "LLVM_extract_bits_zext", 2;
    }

    /// `DW_ATE_signed`, as the second argument of [`LLVM_CONVERT`].
    pub const ATE_SIGNED: u64 = 5;
    /// `DW_ATE_unsigned`, likewise.
    pub const ATE_UNSIGNED: u64 = 7;
    /// `DW_ATE_float`, likewise.
    pub const ATE_FLOAT: u64 = 4;
    /// Our own encoding, for lack of `DW_OP_reinterpret`: the bits stay as they are, and the next
    /// operator takes them for a floating-point number.
    pub const ATE_FLOAT_BITS: u64 = 0xff;
}
