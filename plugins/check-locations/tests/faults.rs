//! Seeded faults: each test claims a right place and some wrong ones, for the same code.

use mirpipe_check_locations::{CheckLocations, RecordAssignments};
use mirpipe_mir::testing::Snippet;
use mirpipe_plugin_api::facts::{
    Argument, CallSite, CallSites, History, LayoutOrder, Place, Point, Range, Span, VariableHistory,
};
use mirpipe_plugin_api::ir::{Reg, Sym, Var};
use mirpipe_plugin_api::{Formula, Op, Target};
use mirpipe_target_x86::X86;

const CALL: &str = "CALL64pcrel32 @g, csr_64, implicit $rsp, implicit $rdi";

fn reg(name: &str) -> Reg {
    X86.registers().find(name).expect("x86-64 has the register")
}

fn value(name: &str) -> Formula {
    Formula::reg(reg(name))
}

/// In `body`, `c = OPERAND [EXPRESSION]` and `c = #NUMBER` assign to the 64-bit variable `c`.
fn verdict(body: &str, history: History, sites: CallSites) -> String {
    let lines = body.lines().map(|line| match line.trim().strip_prefix("c = ") {
        Some(number) if number.starts_with('#') => format!(
            "DBG_INSTR_REF !12, !DIExpression(DW_OP_LLVM_arg, 0), dbg-instr-ref({}, 0), debug-location !5\n",
            &number[1..]
        ),
        Some(operand) => {
            let (operand, expression) = operand.split_once(' ').unwrap_or((operand, ""));
            format!("DBG_VALUE {operand}, $noreg, !12, !DIExpression({expression}), debug-location !5\n")
        }
        None => format!("{}\n", line.replace("CALL", CALL)),
    });
    let mut test = Snippet::body(X86, &lines.collect::<String>());
    test.run::<RecordAssignments>();
    test.function.facts.set(&LayoutOrder);
    test.function.facts.set(&history);
    test.function.facts.set(&sites);
    let output = test.run::<CheckLocations>();
    let (name, _) = output.counts().next().expect("one claim is counted");
    assert_eq!(output.findings().len(), usize::from(name.ends_with("wrong")));
    name.rsplit(' ').next().unwrap_or_default().into()
}

/// The verdict on `c` being in `place` at `point`.
fn range(body: &str, point: Point, place: Place) -> String {
    let span = Span { start: point, end: Point(point.0 + 1) };
    let ranges = vec![Range { span, fragment: None, place }];
    let variables = vec![VariableHistory { var: Var::new(0), scope: vec![span], ranges }];
    verdict(body, History { variables, labels: Vec::new() }, CallSites::default())
}

fn in_register(body: &str, ordinal: u32, name: &str) -> String {
    range(body, Point::before(ordinal), Place::Register(reg(name)))
}

/// The verdict on the call `ordinal` passing `value` in `$rdi`.
fn argument(body: &str, ordinal: u32, value: Formula) -> String {
    let arguments = vec![Argument { position: 0, reg: reg("rdi"), value: Ok(value) }];
    let site = CallSite { ordinal, callee: Sym::NONE, target: None, tail: false, arguments };
    verdict(body, History::default(), CallSites(vec![site]))
}

#[test]
fn a_clobbered_register_is_wrong_and_a_recomputed_value_is_right() {
    let body = "bb.0:
        c = $rdi
        $rax = LEA64r $rdi, 1, $noreg, 8, $noreg
        $rdi = MOV64ri 0
        RET64";
    let less = |amount| Place::Value(value("rax") - Formula::constant(amount));
    assert_eq!(in_register(body, 1, "rdi"), "right");
    assert_eq!(in_register(body, 2, "rdi"), "wrong");
    assert_eq!(range(body, Point::before(2), less(8)), "right");
    assert_eq!(range(body, Point::before(2), less(4)), "wrong");
    assert_eq!(range(body, Point::before(2), Place::Value(Op::Entry(reg("rdi")).into())), "right");
    assert_eq!(range(body, Point::before(2), Place::Value(Op::Entry(reg("rsi")).into())), "wrong");
}

#[test]
fn a_scratch_register_is_wrong_inside_a_call() {
    let body = "bb.0:\n c = $rdi\n $rbx = MOV64rr $rdi\n CALL\n RET64";
    assert_eq!(in_register(body, 1, "rdi"), "right");
    assert_eq!(range(body, Point::in_call(1), Place::Register(reg("rdi"))), "wrong");
    assert_eq!(range(body, Point::in_call(1), Place::Register(reg("rbx"))), "right");
}

#[test]
fn a_value_from_one_side_of_a_join_is_wrong() {
    let body = "bb.0:
        successors: %bb.1, %bb.2
        c = $rdi
        $rax = MOV64rr $rdi
        JCC_1 %bb.2, 4, implicit $eflags
        bb.1:
        successors: %bb.2
        c = $rsi
        $rax = MOV64rr $rsi
        bb.2:
        RET64";
    assert_eq!(in_register(body, 3, "rax"), "right");
    assert_eq!(in_register(body, 3, "rdi"), "wrong");
    assert_eq!(in_register(body, 3, "rsi"), "wrong");
}

#[test]
fn a_value_from_the_first_iteration_is_wrong() {
    let body = "bb.0:
        successors: %bb.1
        $rax = MOV64rr $rdi
        bb.1:
        successors: %bb.1, %bb.2
        DBG_PHI $rax, 1
        c = #1
        $rcx = MOV64rr $rax
        $rax = LEA64r $rax, 1, $noreg, 1, $noreg
        JCC_1 %bb.1, 4, implicit $eflags
        bb.2:
        RET64";
    assert_eq!(in_register(body, 3, "rcx"), "right");
    assert_eq!(in_register(body, 3, "rdi"), "wrong");
}

#[test]
fn a_reference_to_a_later_instruction_waits_for_it() {
    let body = "bb.0:
        c = #1
        $rax = MOV64rm $rdi, 1, $noreg, 0, $noreg, debug-instr-number 1
        RET64";
    assert_eq!(in_register(body, 0, "rax"), "undecided");
    assert_eq!(in_register(body, 1, "rax"), "right");
    assert_eq!(in_register(body, 1, "rdi"), "wrong");
}

#[test]
fn a_reference_to_a_definition_sunk_into_a_loop_is_undecided() {
    let body = "bb.0:
        successors: %bb.1
        c = #1
        bb.1:
        successors: %bb.2
        $rax = MOV64rr $rdi, debug-instr-number 1
        bb.2:
        successors: %bb.1
        $rdi = LEA64r $rdi, 1, $noreg, 1, $noreg
        c = #1
        JMP_1 %bb.1";
    assert_eq!(in_register(body, 2, "rdi"), "undecided");
}

#[test]
fn a_location_after_an_undefined_assignment_is_wrong() {
    let body = "bb.0:\n c = $rdi\n NOOP\n c = $noreg\n RET64";
    assert_eq!(in_register(body, 0, "rdi"), "right");
    assert_eq!(in_register(body, 1, "rdi"), "wrong");
}

#[test]
fn an_extension_with_the_other_sign_is_wrong() {
    let body = "bb.0:
        c = $edi DW_OP_constu, 2147483648, DW_OP_or, DW_OP_LLVM_convert, 32, DW_ATE_signed, DW_OP_LLVM_convert, 64, DW_ATE_signed, DW_OP_stack_value
        RET64";
    let negative = || value("edi") | Formula::constant(1 << 31);
    assert_eq!(range(body, Point::before(0), Place::Value(negative().sign_extend(32))), "right");
    assert_eq!(range(body, Point::before(0), Place::Value(negative().zero_extend(32))), "wrong");
}

#[test]
fn a_call_value_through_a_scratch_register_is_wrong() {
    let body = "bb.0:
        $r14 = MOV64rr $rcx
        $rdi = LEA64r $rbx, 4, $rcx, 0, $noreg
        CALL
        RET64";
    let sum = |index| value("rbx") + value(index) * Formula::constant(4);
    assert_eq!(argument(body, 2, sum("r14")), "right");
    assert_eq!(argument(body, 2, sum("rcx")), "wrong");
}

#[test]
fn a_call_value_without_its_mask_is_wrong() {
    let body = "bb.0:\n $edi = MOV32rr $ebx, implicit-def $rdi\n CALL\n RET64";
    assert_eq!(argument(body, 1, value("ebx")), "right");
    assert_eq!(argument(body, 1, value("rbx")), "wrong");
}

#[test]
fn a_call_value_in_shared_memory_is_wrong() {
    let body = "bb.0:\n $rdi = MOV64rm $rbx, 1, $noreg, 0, $noreg\n CALL\n RET64";
    assert_eq!(argument(body, 1, value("rbx").load(8)), "wrong");
}

#[test]
fn a_value_that_differs_only_for_one_input_is_not_accepted() {
    let body = "bb.0:\n c = $rdi\n RET64";
    let rarely = value("rdi").binary(mirpipe_plugin_api::BinaryOp::Eq, Formula::constant(12345));
    assert_eq!(range(body, Point::before(0), Place::Value(value("rdi") + rarely)), "undecided");
}

#[test]
fn a_floating_point_sum_is_not_the_sum_of_the_bits() {
    use mirpipe_plugin_api::value::{FloatOp, Format};
    let body = "bb.0:
        c = $rdi DW_OP_dup, DW_OP_LLVM_convert, 64, 255, DW_OP_plus, DW_OP_stack_value
        RET64";
    let sum = value("rdi").join(value("rdi"), Op::Float(FloatOp::Add, Format::Double));
    assert_eq!(range(body, Point::before(0), Place::Value(sum)), "right");
    assert_eq!(range(body, Point::before(0), Place::Value(value("rdi") + value("rdi"))), "wrong");
}
