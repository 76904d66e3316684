//! What cannot be run: virtual registers, stack objects, calls, refusals and malformed operands.

use crate::tables::opcodes;
use mirpipe_mir::Module;
use mirpipe_plugin_api::ir::{Function, Instruction, Operand, Reg, RegOperand, Slot, SubReg, Sym};
use mirpipe_plugin_api::{Effect, Effects, Formula, Op, Target};
use mirpipe_target_aarch64::AArch64;
use mirpipe_target_x86::X86;

const MODULE: &str = "--- |
  @near = dso_local global i32 0
  @far = external global i32
  @local = dso_local thread_local global i32 0
  define void @f() {
    unreachable
  }
...
---
name: f
stack:
  - { id: 0, size: 64, alignment: 8 }
body: |
  bb.0:
";

/// Checks lines of the form `INSTRUCTION => EFFECTS`, with formulas in postfix.
fn check(target: &dyn Target, cases: &str) {
    for (mir, expected) in cases.trim().lines().map(|line| line.split_once(" =>").unwrap()) {
        let text = format!("{MODULE}    {}\n...\n", mir.trim());
        let functions = Module::parse(&text).and_then(|it| it.functions(target, None)).unwrap();
        let (function, mut effects) = (&functions[0], Effects::default());
        target.describe(function, &function.instructions[0], &mut effects);
        let found: Vec<_> = effects.0.iter().map(|it| show(target, function, it)).collect();
        assert_eq!(found.join("; "), expected.trim(), "{mir}");
    }
}

fn show(target: &dyn Target, function: &Function, effect: &Effect) -> String {
    let name = |reg: Reg| match reg.virtual_number() {
        Some(number) => format!("%{number}"),
        None => target.registers()[reg].name.to_string(),
    };
    let step = |op: &Op| match *op {
        Op::Const(value) => value.to_string(),
        Op::Reg(reg) => name(reg),
        Op::Symbol(symbol) => format!("@{}", &function.metadata[symbol]),
        Op::Slot(_) => "slot".into(),
        Op::Binary(op) => format!("{op:?}"),
        _ => format!("{op:?}"),
    };
    let text = |formula: &Formula| {
        formula.simplified().ops().iter().map(step).collect::<Vec<_>>().join(" ")
    };
    match effect {
        Effect::Write { reg, bits: 0, value } => format!("{} = {}", name(*reg), text(value)),
        Effect::Write { reg, bits, value } => format!("{}:{bits} = {}", name(*reg), text(value)),
        Effect::Store { address, bytes, value } => {
            format!("[{}]:{bytes} = ({})", text(address), text(value))
        }
        Effect::Call { target } => format!("call {}", text(target)),
        other => format!("{other:?}"),
    }
}

#[test]
fn x86_64_is_described() {
    check(
        &X86,
        "
        %0:gr64 = LEA64r %stack.0, 1, $noreg, 8, $noreg => %0 = slot 8 Add
        %0:gr32 = MOVZX32rr8 %1.sub_8bit_hi:gr32_abcd => %0 = %1 8 LShr ZeroExtend(8)
        undef %0.sub_32bit:gr64 = MOV32ri 5 => %0:32 = 5
        %0.sub_8bit_hi:gr32_abcd = MOV8ri 5 =>
        %0:gr32 = MOV32rr undef %1:gr32 =>
        %0:gr64 = SUBREG_TO_REG 0, %1:gr32, %subreg.sub_32bit => %0 = %1 ZeroExtend(32)
        %0:gr64 = INSERT_SUBREG %2:gr64, %1:gr32, %subreg.sub_32bit => %0:32 = %1
        $eax = SUB32ri $eax, 1, implicit-def dead $eflags => eax = eax -1 Add
        $zmm0 = VMOVDQA64Zrm $rdi, 1, $noreg, 0, $noreg => zmm0 = rdi Load(64)
        VMOVAPSZ128mr $rdi, 1, $noreg, 0, $noreg, $xmm17 => [rdi]:16 = (xmm17)
        $zmm0 = VMOVAPSZrrkz $k1, $zmm1 =>
        CALL64r $rax, csr_64 => call rax
        TAILJMPm64 $rax, 1, $noreg, 24, $noreg, csr_64 => call rax 24 Add Load(8)
        $rax = MOV64rm $noreg, 1, $noreg, 40, $fs =>
        $eax = MOV32rm $edi, 1, $noreg, 0, $noreg =>
        $eax = MOV32rm $rdi, 1, $noreg, 0, $noreg :: (volatile load (s32)) =>
        MOV32mi $rdi, 1, $noreg, 0, $noreg, 1 :: (volatile store (s32)) => [rdi]:4 = ()
        $rax = LEA64r $rip, 1, $noreg, @near, $noreg => rax = @near
        $rax = LEA64r $rip, 1, $noreg, @far, $noreg => rax = @far
        $rax = LEA64r $rip, 1, $noreg, target-flags(x86-gotpcrel) @near, $noreg =>
        $rax = MOV64rm $rip, 1, $noreg, target-flags(x86-gotpcrel) @far, $noreg => rax = @far
        $rax = LEA64r $rax, 1, $noreg, target-flags(x86-tpoff) @local, $noreg =>
        $al = SETCCr 8, implicit $eflags =>",
    );
}

#[test]
fn aarch64_is_described() {
    check(
        &AArch64,
        "
        %0:gpr64sp = ADDXri %stack.0, 0, 0 => %0 = slot
        STRWui %1.sub_32:gpr64, %stack.0, 3 => [slot 12 Add]:4 = (%1 ZeroExtend(32))
        %0:gpr64 = SUBREG_TO_REG 0, %1:gpr32, %subreg.sub_32 => %0:32 = %1
        $x0 = ORRXrs $xzr, $x1, 0 => x0 = x1
        $wzr = SUBSWri $w0, 7, 0, implicit-def $nzcv => nzcv = w0 7 Compare(32)
        $wzr = ADDSWri $w0, 0, 0, implicit-def $nzcv =>
        BLR $x8, csr_aarch64_aapcs => call x8
        TCRETURNri $x1, 0, csr_aarch64_aapcs => call x1
        $x0 = ADR @near => x0 = @near
        $x0 = LOADgot target-flags(aarch64-got) @far => x0 = @far
        $x0 = ADDXri $x0, target-flags(aarch64-pageoff, aarch64-nc, aarch64-tls) @local, 0 =>
        $x1, $w0 = LDRWpost $x1, 4 :: (volatile load (s32)) => x1 = x1 4 Add
        $w0 = UMOVvi32 $q0, 2 =>",
    );
}

#[test]
fn any_operands_give_well_formed_formulas() {
    let mut random = fastrand::Rng::with_seed(2);
    for (target, names) in opcodes() {
        let mut function = Function::default();
        function.metadata.strings.extend(names.iter().map(|name| name.as_str().into()));
        let mut effects = Effects::default();
        for opcode in (0..names.len()).map(Sym::new).flat_map(|opcode| [opcode; 60]) {
            let operands = (0..random.usize(..9)).map(|_| random_operand(&mut random)).collect();
            let instruction = Instruction { opcode, operands, ..Instruction::default() };
            target.describe(&function, &instruction, &mut effects);
        }
        assert!(effects.0.len() > 500, "only {} effects", effects.0.len());
        for effect in &effects.0 {
            let (Effect::Write { value: formula, .. }
            | Effect::Store { address: formula, .. }
            | Effect::Call { target: formula }) = effect
            else {
                panic!("{effect:?} is not tested")
            };
            assert_eq!(depth(formula), Some(1), "{effect:?}");
        }
    }
}

fn random_operand(random: &mut fastrand::Rng) -> Operand {
    let mut register = |reg| {
        let sub = if random.u8(..8) == 0 { SubReg(random.u32(..200)) } else { SubReg::NONE };
        Operand::Reg(RegOperand { reg, sub, flags: random.u8(..2) })
    };
    let registers =
        [Reg::NONE, Reg::new_virtual(1), Reg(13), Reg(50), Reg(99_999)].map(&mut register);
    match random.usize(..10) {
        index @ 0..5 => registers[index],
        5 | 6 => Operand::Imm(random.i64(-2..70)),
        7 => Operand::Imm(
            [i64::MIN, i64::MAX, random.i64(..), random.i64(..8192)][random.usize(..4)],
        ),
        8 => Operand::Slot(Slot(3)),
        _ => Operand::Pool { index: 3, flags: Sym::NONE, offset: -1 },
    }
}

/// How many values a formula leaves, unless it runs out.
fn depth(formula: &Formula) -> Option<usize> {
    formula.ops().iter().try_fold(0usize, |depth, op| {
        let taken = match op {
            Op::Binary(_) | Op::Compare(_) => 2,
            Op::Load(_) | Op::ZeroExtend(_) | Op::SignExtend(_) | Op::Test(_) => 1,
            _ => 0,
        };
        Some(depth.checked_sub(taken)? + 1)
    })
}
