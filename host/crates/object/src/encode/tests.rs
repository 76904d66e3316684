//! Random formulas must mean the same to gimli, gdb and lldb as they do by definition.

use super::formula::Machine;
use super::{Expression, Hole};
use fastrand::Rng;
use gimli::constants::*;
use gimli::{EndianSlice, EvaluationResult, LittleEndian, Value};
use mirpipe_plugin_api::ir::{FrameObject, Reg, Slot, Sym};
use mirpipe_plugin_api::{BinaryOp, Formula, Op, Register, RegisterFile};
use mirpipe_tests::Target;
use std::fmt::Write;

pub(super) const RBX: Reg = Reg(0);
pub(super) const EBX: Reg = Reg(1);
pub(super) const BH: Reg = Reg(2);
pub(super) const R12: Reg = Reg(4);
pub(super) const XMM0: Reg = Reg(6);
const RSP: Reg = Reg(7);
/// The root, offset, width and DWARF number of each register. `RBX` has four entries.
const REGISTERS: [(Reg, u16, u16, u16); 8] = [
    (RBX, 0, 64, 3),
    (RBX, 0, 32, 3),
    (RBX, 8, 8, 3),
    (RBX, 0, 16, 3),
    (R12, 0, 64, 12),
    (R12, 0, 8, 12),
    (XMM0, 0, 128, 17),
    (RSP, 0, 64, 7),
];
const SYMBOL: u64 = 0x40_1234;
const STACK: u64 = 0x7fff_0000;
const STACK_WORDS: [u64; 3] = [0x8899_aabb_ccdd_eeff, 0xf011_2233_8455_6677, 0x80];

/// What the register with a DWARF `number` holds.
fn contents(number: u16, on_entry: bool) -> u64 {
    let now = match number {
        3 => 0xfedc_ba98_8765_c3a1,
        12 => 0x1_0000_0007,
        17 => STACK_WORDS[0],
        _ => STACK,
    };
    if on_entry { now.rotate_left(20) } else { now }
}

fn memory(address: u64, bytes: u8) -> u64 {
    let stack = STACK_WORDS.map(u64::to_le_bytes).concat();
    let read = &stack[(address - STACK) as usize..][..bytes.into()];
    read.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

pub(super) fn with_machine<T>(work: impl FnOnce(Machine) -> T) -> T {
    let register =
        |(root, offset, bits, dwarf)| Register { root, offset, bits, dwarf, ..Register::default() };
    let registers = REGISTERS.map(register).into_iter().collect();
    let registers = RegisterFile { registers, ..RegisterFile::default() };
    let frame = [FrameObject { base: RSP, base_offset: 4, ..FrameObject::default() }];
    work(Machine { registers: &registers, frame: &frame })
}

fn low(value: u64, bits: u32) -> u64 {
    value << (64 - bits) >> (64 - bits)
}

/// A formula and its value. Only a `complete` one has entry values and symbols.
fn random(rng: &mut Rng, depth: u32, complete: bool) -> (Formula, u64) {
    use BinaryOp::*;
    const OPERATORS: [BinaryOp; 21] = [
        Add, Sub, Mul, SDiv, URem, And, Or, Xor, Shl, LShr, AShr, Eq, Ne, Slt, Sle, Sgt, Sge, Ult,
        Ule, Ugt, Uge,
    ];
    if depth == 0 {
        return leaf(rng, complete);
    }
    let (formula, value) = random(rng, depth - 1, complete);
    let bits = [1, 8, 16, 32, rng.u8(1..64)][rng.usize(..5)];
    let unused = 64 - bits;
    match rng.u8(..6) {
        0 => (formula.zero_extend(bits), low(value, bits.into())),
        1 => (formula.sign_extend(bits), ((value as i64) << unused >> unused) as u64),
        _ => loop {
            let (op, depth) = (OPERATORS[rng.usize(..OPERATORS.len())], rng.u32(..depth));
            let (right, right_value) = random(rng, depth, complete);
            if let Some(result) = op.apply(value as i64, right_value as i64) {
                break (formula.binary(op, right), result as u64);
            }
        },
    }
}

fn leaf(rng: &mut Rng, complete: bool) -> (Formula, u64) {
    match rng.u8(..8) {
        0..3 => {
            let value = [rng.i64(0..64), rng.i64(..) >> rng.u8(..64)][rng.usize(..2)];
            (Formula::constant(value), value as u64)
        }
        3 => {
            let (offset, bytes) = (rng.i64(-4..8), 1 << rng.u8(..4));
            let address = Formula::from(Op::Slot(Slot(0))) + Formula::constant(offset);
            (address.load(bytes), memory(STACK.wrapping_add_signed(4 + offset), bytes))
        }
        4 if complete => (Op::Symbol(Sym(0)).into(), SYMBOL),
        _ => {
            let (index, on_entry) = (rng.usize(..RSP.index()), complete && rng.bool());
            let (_, offset, bits, number) = REGISTERS[index];
            let op = if on_entry { Op::Entry } else { Op::Reg };
            (
                op(Reg::new(index)).into(),
                low(contents(number, on_entry) >> offset, bits.min(64).into()),
            )
        }
    }
}

struct Case {
    formula: Formula,
    bits: u32,
    expected: u64,
    code: Vec<u8>,
}

fn cases(count: usize, complete: bool) -> Vec<Case> {
    let mut rng = Rng::with_seed(1);
    let case = |machine: Machine, rng: &mut Rng| {
        let (depth, bits) = (rng.u32(..5), [8, 16, 32, 64, 64, 64][rng.usize(..6)]);
        let (formula, value) = random(rng, depth, complete);
        let code = machine.value(formula.ops(), bits).unwrap_or_else(|| panic!("{formula:?}"));
        Case { formula, bits, expected: low(value, bits), code: filled(&code) }
    };
    with_machine(|machine| (0..count).map(|_| case(machine, &mut rng)).collect())
}

fn filled(expression: &Expression) -> Vec<u8> {
    let mut bytes = expression.bytes.to_vec();
    for &(at, hole) in expression.holes.iter().rev() {
        bytes.splice(
            at..at,
            match hole {
                Hole::Address(_) => [&[DW_OP_addr.0], &SYMBOL.to_le_bytes()[..]].concat(),
                Hole::EntryValue => vec![DW_OP_entry_value.0],
            },
        );
    }
    bytes
}

fn evaluate(code: &[u8]) -> gimli::Result<u64> {
    let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 5 };
    let mut run = gimli::Expression(EndianSlice::new(code, LittleEndian)).evaluation(encoding);
    let mut state = run.evaluate()?;
    loop {
        state = match state {
            EvaluationResult::Complete => return run.value_result().expect("a value").to_u64(!0),
            EvaluationResult::RequiresRegister { register, .. } => {
                run.resume_with_register(Value::Generic(contents(register.0, false)))
            }
            EvaluationResult::RequiresEntryValue(name) => {
                let number = name.0[0] - DW_OP_reg0.0;
                run.resume_with_entry_value(Value::Generic(contents(number.into(), true)))
            }
            EvaluationResult::RequiresMemory { address, size, .. } => {
                run.resume_with_memory(Value::Generic(memory(address, size)))
            }
            EvaluationResult::RequiresRelocatedAddress(at) => run.resume_with_relocated_address(at),
            EvaluationResult::RequiresBaseType(gimli::UnitOffset(0)) => {
                run.resume_with_base_type(gimli::ValueType::Generic)
            }
            other => panic!("{other:?}"),
        }?;
    }
}

#[test]
fn gimli_agrees() {
    for Case { formula, bits, expected, code } in cases(50_000, true) {
        assert_eq!(evaluate(&code).map(|it| low(it, bits)), Ok(expected), "{bits} of {formula:?}");
    }
}

/// A program that sets the registers and the stack, and has a variable for each case.
fn assembly(cases: &[Case]) -> Result<String, std::fmt::Error> {
    let mut text = String::from(".file 1 \"a.c\"\n.globl main, stop\nmain: .loc 1 1\n");
    for word in STACK_WORDS.iter().rev() {
        writeln!(text, "movabs ${word}, %rax; push %rax")?;
    }
    writeln!(text, "movabs ${}, %rbx; movabs ${}, %r12", contents(3, false), contents(12, false))?;
    text += "movups (%rsp), %xmm0
        .type stop, @function; stop: ud2; end:
        .section .note.GNU-stack
        .section .debug_line
        .section .debug_abbrev
        # A unit, a function, a variable and a base type.
        .byte 1, 0x11, 1, 3, 8, 0x11, 1, 0x12, 1, 0x13, 0xb, 0x10, 0x17, 0, 0
        .byte 2, 0x2e, 1, 3, 8, 0x11, 1, 0x12, 1, 0, 0
        .byte 3, 0x34, 0, 3, 8, 0x49, 0x13, 2, 0x18, 0, 0
        .byte 4, 0x24, 0, 3, 8, 0xb, 0xb, 0x3e, 0xb, 0, 0, 0
        .section .debug_info
        unit: .long 1f - unit - 4; .short 4; .long .debug_abbrev; .byte 8
        .byte 1; .asciz \"a.c\"; .quad main, end; .byte 12; .long .debug_line\n";
    for bits in [8, 16, 32, 64] {
        writeln!(text, "u{bits}: .byte 4; .asciz \"u{bits}\"; .byte {}, 7", bits / 8)?;
    }
    text += ".byte 2; .asciz \"main\"; .quad main, end\n";
    for (index, Case { bits, code, .. }) in cases.iter().enumerate() {
        writeln!(
            text,
            ".byte 3; .asciz \"v{index}\"; .long u{bits} - unit; .uleb128 {}",
            code.len() + 1
        )?;
        code.iter()
            .chain([&DW_OP_stack_value.0])
            .try_for_each(|it| writeln!(text, ".byte {it}"))?;
    }
    Ok(text + ".byte 0, 0\n1:\n")
}

fn assert_shown(debugger: &str, shown: &str, cases: &[Case]) {
    let value = |line: &str| {
        let (name, value) = line.split_once(" = ")?;
        let (index, value) = (name.rsplit_once('v')?.1.parse().ok()?, value.split(' ').next()?);
        let hex = value.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16));
        Some((index, hex.unwrap_or_else(|| value.parse()).ok()?))
    };
    let values: std::collections::HashMap<usize, u64> = shown.lines().filter_map(value).collect();
    for (index, Case { formula, bits, expected, .. }) in cases.iter().enumerate() {
        assert_eq!(values.get(&index), Some(expected), "{debugger}: {bits} of {formula:?}");
    }
}

#[test]
fn gdb_and_lldb_agree() -> mirpipe_tests::Result<()> {
    let (cases, folder) = (cases(4000, false), tempfile::tempdir()?);
    let (source, program) = (folder.path().join("a.s"), folder.path().join("a"));
    std::fs::write(&source, assembly(&cases)?)?;
    Target::X86_64.link(&[&source], &program)?;
    assert_shown(
        "gdb",
        &mirpipe_tests::gdb(Target::X86_64, &program, "*stop", &["info locals"])?,
        &cases,
    );
    assert_shown(
        "lldb",
        &mirpipe_tests::lldb(&program, "&stop", &["frame variable -f x"])?,
        &cases,
    );
    Ok(())
}

#[test]
fn common_formulas_are_short() {
    let code = |formula: Formula, bits| {
        with_machine(|it| it.value(formula.ops(), bits)).map(|it| filled(&it))
    };
    let sum = || Formula::reg(EBX) + Formula::constant(0xffff_ffff);
    assert_eq!(code(sum().zero_extend(32), 32).unwrap(), [DW_OP_breg3.0, 0x7f]);
    let masked = [DW_OP_breg3.0, 0x7f, DW_OP_const4u.0, 255, 255, 255, 255, DW_OP_and.0];
    assert_eq!(code(sum().zero_extend(32), 64).unwrap(), masked);
    let byte = Formula::from(Op::Slot(Slot(0))).load(1).zero_extend(8);
    assert_eq!(code(byte, 64).unwrap(), [DW_OP_breg7.0, 4, DW_OP_deref_size.0, 1]);
}

#[test]
fn what_cannot_be_read_is_refused() {
    let refused: [&[Op]; 7] = [
        &[],
        &[Op::Const(1), Op::Const(2)],
        &[Op::Const(1), Op::Binary(BinaryOp::Add)],
        &[Op::Reg(RBX), Op::Const(0), Op::Binary(BinaryOp::SDiv)],
        &[Op::Reg(RBX), Op::Reg(R12), Op::Compare(32)],
        &[Op::Reg(Reg::new_virtual(1))],
        &[Op::Slot(Slot(1))],
    ];
    for ops in refused {
        assert_eq!(with_machine(|machine| machine.value(ops, 64)), None, "{ops:?}");
    }
}
