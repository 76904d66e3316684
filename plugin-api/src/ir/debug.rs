//! Debug instructions, and the numbers by which they refer to code.

use super::{Constant, Expression, Label, Reg, Slot, SubReg, Sym, Var};
use crate::ShortList;
use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};

/// Gives a variable, or a fragment of it, a value from here on.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
pub struct DebugValue {
    /// The variable. It is [`Var::NONE`] only in hand-written MIR that names none.
    pub var: Var,
    /// Which instruction this is.
    pub form: DebugForm,
    /// Whether it follows a call and already holds while the callee runs.
    pub for_call: bool,
    /// How the operands make the value, with LLVM's meaning.
    pub expression: Expression,
    /// The inputs of the expression.
    pub operands: ShortList<DebugOperand, 1>,
}

/// The spellings of a variable assignment.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
pub enum DebugForm {
    /// `DBG_VALUE x, $noreg`: the expression starts with the one operand on its stack.
    Direct,
    /// `DBG_VALUE x, 0`: likewise, and the result is the variable's address.
    Indirect,
    /// `DBG_VALUE_LIST`: the expression pushes operands with `DW_OP_LLVM_arg`.
    List,
    /// `DBG_INSTR_REF`: a list whose operands are references and constants.
    InstrRef,
}

impl DebugValue {
    /// An assignment.
    pub fn new(
        var: Var,
        form: DebugForm,
        expression: Expression,
        operands: impl IntoIterator<Item = DebugOperand>,
    ) -> Self {
        Self { var, form, for_call: false, expression, operands: operands.into_iter().collect() }
    }

    /// The assignment that ends this one, for the same fragment.
    pub fn to_undef(&self) -> Self {
        let expression = Expression::default().with_fragment(self.expression.fragment());
        Self::new(self.var, DebugForm::Direct, expression, [DebugOperand::Undef])
    }

    /// Whether it says that the value is unknown.
    #[inline]
    pub fn is_undef(&self) -> bool {
        self.operands.iter().any(|operand| matches!(operand, DebugOperand::Undef))
    }
}

/// An input of a debug instruction.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
pub enum DebugOperand {
    /// `$noreg`, or something that mirpipe cannot represent.
    Undef,
    /// A register, or part of a virtual one.
    Reg(Reg, SubReg),
    /// An integer.
    Imm(i64),
    /// A floating-point or wide constant.
    Constant(Constant),
    /// The address of a stack object.
    Slot(Slot),
    /// The address of a symbol, plus an offset.
    Symbol(Sym, i64),
    /// The value that a numbered instruction defines.
    Ref(InstrRef),
}

/// Marks where a source label is.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct DebugLabel {
    /// The label.
    pub label: Label,
}

/// Gives a number to whatever a register or stack slot holds here.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi, Serialize, Deserialize)]
pub struct DebugPhi {
    /// A register, a slot (meaning its contents) or `Undef`.
    pub place: DebugOperand,
    /// The number. `DBG_PHI`s that share one merge as in SSA.
    pub number: u32,
    /// The width of a value in a slot, or 0.
    pub bits: u32,
}

/// One definition of a numbered instruction.
#[repr(C)]
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, StableAbi, Serialize, Deserialize,
)]
pub struct InstrRef {
    /// The instruction's number.
    pub number: u32,
    /// The operand's index, or [`Self::MEMORY`].
    pub operand: u32,
}

impl InstrRef {
    /// The operand index that means the stack slot which the instruction writes.
    pub const MEMORY: u32 = 1_000_000;
}

/// Redirects references from a replaced instruction.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Substitution {
    /// What references name.
    pub source: InstrRef,
    /// What they now mean.
    pub destination: InstrRef,
    /// The part of the destination that they mean.
    pub sub: SubReg,
    /// Its line in the MIR text, or 0.
    pub line: u32,
}
