//! The stack frame.

use super::{Expression, Loc, Reg, Slot, Var};
use crate::List;
use abi_stable::StableAbi;

/// A function's stack objects.
#[repr(C)]
#[derive(Clone, Debug, Default, PartialEq, StableAbi)]
pub struct Frame {
    /// By [`Slot`]. Slots are numbered afresh at each stage.
    pub objects: List<FrameObject>,
    /// The variables that live in an object for their whole scope.
    pub variables: List<StackVariable>,
    /// MIR's `stackSize`.
    pub stack_size: u64,
    /// Whether the function must do without the target's red zone: it has `noredzone`, or
    /// Microsoft's calling convention.
    pub no_red_zone: bool,
}

/// What a stack object is for.
#[repr(u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub enum SlotKind {
    /// An `alloca`, or a stack argument whose address may be taken.
    #[default]
    Object,
    /// A spill slot or a saved register. No pointer reaches it.
    Spill,
    /// An incoming stack argument that no pointer reaches.
    Argument,
    /// An object without a fixed place: variable-sized, scalable or dead.
    Unplaced,
}

/// One `%stack.N` or `%fixed-stack.N`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct FrameObject {
    /// What it is for.
    pub kind: SlotKind,
    /// Whether it is a `%fixed-stack` object.
    pub fixed: bool,
    /// Its `N`.
    pub id: u32,
    /// MIR's `offset`: once the frame is laid out, its distance from the canonical frame address
    /// as if the stack were not realigned.
    pub offset: i64,
    /// Its size in bytes.
    pub size: u64,
    /// The callee-saved register that it keeps.
    pub saves: Reg,
    /// The register that the function's body addresses it by. Only a live compile's final
    /// stage knows it.
    pub base: Reg,
    /// Its distance from `base`.
    pub base_offset: i64,
}

/// A stack object's `debug-info-variable`.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, StableAbi)]
pub struct StackVariable {
    /// The variable.
    pub var: Var,
    /// The object.
    pub slot: Slot,
    /// Turns the object's address into the variable's.
    pub expression: Expression,
    /// Where it is declared.
    pub location: Loc,
}
