//! A small machine for the tests of this module.

use super::formula::{Machine, Use};
use gimli::constants::*;
use mirpipe_plugin_api::ir::{FrameObject, Reg, Slot};
use mirpipe_plugin_api::{BinaryOp, Formula, Op, Register, RegisterFile};

pub(super) const RBX: Reg = Reg(0);
pub(super) const EBX: Reg = Reg(1);
pub(super) const BH: Reg = Reg(2);
pub(super) const R12: Reg = Reg(4);
pub(super) const XMM0: Reg = Reg(6);
const R13: Reg = Reg(7);
/// The root, offset, width and DWARF number of each register. `RBX` has four entries.
pub(super) const REGISTERS: [(Reg, u16, u16, u16); 8] = [
    (RBX, 0, 64, 3),
    (RBX, 0, 32, 3),
    (RBX, 8, 8, 3),
    (RBX, 0, 16, 3),
    (R12, 0, 64, 12),
    (R12, 0, 8, 12),
    (XMM0, 0, 128, 17),
    (R13, 0, 64, 13),
];

/// Runs `work` on a machine with [`REGISTERS`] and `more`, whose one slot is 4 bytes above `R13`.
pub(super) fn with_registers<T>(
    more: &[(Reg, u16, u16, u16)],
    work: impl FnOnce(Machine) -> T,
) -> T {
    let register = |&(root, offset, bits, dwarf): &_| Register {
        root,
        offset,
        bits,
        dwarf,
        ..Register::default()
    };
    let registers = REGISTERS.iter().chain(more).map(register).collect();
    let registers = RegisterFile { registers, ..RegisterFile::default() };
    let frame = [FrameObject { base: R13, base_offset: 4, ..FrameObject::default() }];
    work(Machine { registers: &registers, frame: &frame })
}

pub(super) fn with_machine<T>(work: impl FnOnce(Machine) -> T) -> T {
    with_registers(&[], work)
}

fn code(ops: &[Op], bits: u32) -> Option<Vec<u8>> {
    with_machine(|machine| machine.value(ops, bits, Use::Variable)).map(|it| it.bytes.to_vec())
}

#[test]
fn common_formulas_are_short() {
    let sum = (Formula::reg(EBX) + Formula::constant(0xffff_ffff)).zero_extend(32);
    assert_eq!(code(sum.ops(), 32).unwrap(), [DW_OP_breg3.0, 0x7f]);
    let masked = [DW_OP_breg3.0, 0x7f, DW_OP_const4u.0, 255, 255, 255, 255, DW_OP_and.0];
    assert_eq!(code(sum.ops(), 64).unwrap(), masked);
    let byte = Formula::from(Op::Slot(Slot(0))).load(1).zero_extend(8);
    assert_eq!(code(byte.ops(), 64).unwrap(), [DW_OP_breg13.0, 4, DW_OP_deref_size.0, 1]);
}

#[test]
fn what_cannot_be_read_is_refused() {
    let refused: [&[Op]; 8] = [
        &[],
        &[Op::Const(1), Op::Const(2)],
        &[Op::Const(1), Op::Binary(BinaryOp::Add)],
        &[Op::Reg(RBX), Op::Const(0), Op::Binary(BinaryOp::SDiv)],
        &[Op::Reg(RBX), Op::Reg(R12), Op::Compare(32)],
        &[Op::Reg(XMM0), Op::Const(64), Op::Wide(BinaryOp::LShr)],
        &[Op::Reg(Reg::new_virtual(1))],
        &[Op::Slot(Slot(1))],
    ];
    for ops in refused {
        assert_eq!(code(ops, 64), None, "{ops:?}");
    }
}
