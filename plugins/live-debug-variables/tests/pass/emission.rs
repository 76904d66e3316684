//! What is emitted after allocation.

use crate::Case;
use mirpipe_plugin_api::Stage;
use mirpipe_plugin_api::facts::Losses;
use mirpipe_plugin_api::ir::{InstrRef, Scope, SubReg};

const SPILL: &str = "+ MOV64mr %stack.0, 1, $noreg, 0, $noreg, %1 :: (store (s64) into %stack.0)";
const RELOAD: &str =
    "+ %2:gr64 = MOV64rm %stack.0, 1, $noreg, 0, $noreg :: (load (s64) from %stack.0)";
const SPILLED: &[(u32, u32, &str)] = &[(0, 0, "slot"), (1, 0, "rax"), (2, 0, "rcx")];

/// `%0` is spilled after `early`, and reloaded after `late`.
fn spilled(early: &str, late: &str) -> String {
    format!(
        "bb.0:
         %0:gr64 = COPY $rdi => %1:gr64 = COPY $rdi
         {early}
         {SPILL}
         NOOP
         {late}
         {RELOAD}
         $rax = COPY %0 => $rax = COPY %2
         RET64"
    )
}

#[test]
fn a_variable_follows_its_value_through_a_spill_and_a_reload() {
    Case { listing: &spilled("c = %0", ""), placed: SPILLED, ..Case::default() }
        .gives("| COPY [$rax c] MOV64mr [%stack.0 0 c] NOOP MOV64rm [$rcx c] COPY RET64");
}

#[test]
fn a_spilled_sub_register_keeps_its_offset() {
    Case { listing: &spilled("", "b = %0.sub_8bit_hi"), placed: SPILLED, ..Case::default() }
        .gives("| COPY MOV64mr NOOP [%stack.0 0 b (plus_uconst 1)] MOV64rm [$ch b] COPY RET64");
}

#[test]
fn an_expression_loads_a_spilled_operand_at_its_width() {
    let listing = spilled("", "b = %0.sub_32bit; DW_OP_neg, DW_OP_stack_value");
    Case { listing: &listing, placed: SPILLED, ..Case::default() }.gives(
        "| COPY MOV64mr NOOP [%stack.0 b (deref_size 4 neg stack_value)]
           MOV64rm [$ecx b (neg stack_value)] COPY RET64",
    );
}

#[test]
fn a_slot_is_not_named_before_the_new_value_is_stored() {
    let listing = format!(
        "bb.0:
         %0:gr64 = COPY $rdi => %1:gr64 = COPY $rdi
         {SPILL}
         {RELOAD}
         $rax = COPY %0 => $rax = COPY %2
         - %0:gr64 = MOV64ri 5
         c = %0
         NOOP
         + %3:gr64 = MOV64ri 5
         $rax = COPY %0 => $rax = COPY %3
         RET64"
    );
    let placed = [SPILLED, &[(3, 0, "rdx")]].concat();
    let function = Case { listing: &listing, placed: &placed, ..Case::default() }
        .gives("| COPY MOV64mr MOV64rm COPY [$noreg c] NOOP MOV64ri [$rdx c] COPY RET64");
    let Losses(losses) = function.fact().unwrap();
    assert_eq!(losses[0].1.cause, "in no register or slot after allocation");
}

#[test]
fn pieces_in_one_physical_register_are_stated_once() {
    let listing = "bb.0:
        %0:gr64 = COPY $rdi => %1:gr64 = COPY $rdi
        c = %0
        + %2:gr64 = COPY %1
        NOOP
        + %3:gr64 = COPY %2
        $rax = COPY %0 => $rax = COPY %3
        RET64";
    Case { listing, placed: &[(1, 0, "rbx"), (2, 0, "rbx"), (3, 0, "rdx")], ..Case::default() }
        .gives("| COPY [$rbx c] COPY NOOP COPY [$rdx c] COPY RET64");
}

fn diamond(side: &str) -> String {
    format!(
        "bb.0:
         successors: %bb.1, %bb.2
         %0:gr64 = COPY $rdi
         JCC_1 %bb.2, 4, implicit undef $eflags
         b = 3
         JMP_1 %bb.1
         bb.1:
         successors: %bb.2
         {side}
         NOOP
         bb.2:
         $rax = COPY %0
         RET64"
    )
    .replace("COPY $rdi", "COPY $rdi\nc = %0")
}

#[test]
fn each_block_restates_a_register_and_nothing_follows_a_terminator() {
    Case { listing: &diamond(""), placed: &[(0, 0, "rbx")], ..Case::default() }
        .gives("| COPY [$rbx c] [3 b] JCC_1 JMP_1 | [$rbx c] NOOP | [$rbx c] COPY RET64");
}

#[test]
fn a_join_that_another_assignment_reaches_states_nothing() {
    Case { listing: &diamond("c = 7"), placed: &[(0, 0, "rbx")], ..Case::default() }
        .gives("| COPY [$rbx c] [3 b] JCC_1 JMP_1 | [7 c] NOOP | COPY RET64");
}

#[test]
fn emission_can_be_switched_off() {
    Case {
        listing: &diamond(""),
        placed: &[(0, 0, "rbx")],
        options: &[("emit", false)],
        phis: &[(4, 2, 0, 0)],
        ..Case::default()
    }
    .gives("| COPY JCC_1 JMP_1 | NOOP | COPY RET64");
}

#[test]
fn labels_references_and_constants_keep_their_order_where_code_is_deleted() {
    let listing = "bb.0:
        NOOP
        b = 1
        - %0:gr64 = COPY $rdi
        DBG_LABEL !13, debug-location !5
        b = ref(9)
        + %1:gr64 = MOV64ri 5
        INT3
        b = 2
        RET64";
    Case { listing, ..Case::default() }
        .gives("| NOOP [1 b] [LABEL out] [b ref(9 0)] MOV64ri INT3 [2 b] RET64");
}

#[test]
fn phis_land_on_the_register_or_slot_that_holds_them() {
    let listing =
        spilled("", "").replace("NOOP", "bb.1:").replace("bb.0:", "bb.0:\nsuccessors: %bb.1");
    let listing = listing.replace(RELOAD, &format!("successors: %bb.2\n{RELOAD}\nbb.2:"));
    let phis = &[(4, 1, 0, 0), (5, 1, 0, 6), (6, 1, 0, 2), (7, 2, 0, 6), (8, 0, 0, 0)];
    let function = Case { listing: &listing, placed: SPILLED, phis, ..Case::default() }.gives(
        "| [PHI 8] COPY MOV64mr
         | [PHI %stack.0 4 64] [PHI %stack.0 5 32] [PHI %stack.0 101 64] MOV64rm
         | [PHI $ecx 7] COPY RET64",
    );
    let [high] = function.substitutions[..] else { panic!("one substitution") };
    assert_eq!(
        (high.source.number, high.destination.number, high.sub),
        (6, 101, SubReg::from_llvm(2))
    );
}

#[test]
fn an_argument_register_that_was_handed_out_is_not_named() {
    let listing = "bb.0:
        %0:gr64 = COPY $rsi
        %1:gr64 = COPY $rdx
        DBG_PHI $rdi, 1
        c = $rdi
        c = $rdx
        RET64 %0, %1";
    Case { listing, placed: &[(0, 0, "rdi"), (1, 1, "rdx")], ..Case::default() }
        .gives("| [PHI $rdi 1] COPY COPY [$noreg c] [$rdx c] RET64");
}

#[test]
fn a_replaced_definition_hands_its_number_to_its_place() {
    let folded = "MOV64mi32 %stack.0, 1, $noreg, 0, $noreg, 5 :: (store (s64) into %stack.0)";
    let listing = format!(
        "bb.0:
         %0:gr64 = MOV64ri32 5, debug-instr-number 1 => {folded}
         c = ref(1)
         {RELOAD}
         RET64 %0 => RET64 %2"
    );
    let function = Case { listing: &listing, placed: SPILLED, ..Case::default() }
        .gives("| MOV64mi32 [PHI %stack.0 101 64] [c ref(1 0)] MOV64rm RET64");
    assert_eq!(function.substitutions[0].source, InstrRef { number: 1, operand: 0 });
    assert_eq!(function.substitutions[0].destination, InstrRef { number: 101, operand: 0 });
}

#[test]
fn references_to_rematerialised_definitions_become_constants() {
    let listing = "bb.0:
        - %0:gr32 = MOV32ri -2, debug-instr-number 1
        b = ref(1)
        - %1:gr64 = LEA64r %stack.0, 1, $noreg, 0, $noreg, debug-instr-number 2
        c = ref(2)
        - $rax = COPY %1
        RET64 %0 => RET64";
    Case { listing, ..Case::default() }.gives("| [b i32 -2] [c %stack.0] RET64");
}

#[test]
fn an_unfolded_instruction_gets_its_number_back_unless_another_could_be_meant() {
    let selected = "bb.0:\n%0:gr64 = COPY $rdi\n\
        %1:gr64 = ADD64rm %0, %0, 1, $noreg, 0, $noreg, debug-instr-number 1, debug-location !5";
    let gives = |unfolded: &str, expected: &str| {
        let listing = &format!("bb.0:\n%0:gr64 = COPY $rdi\n{unfolded}RET64 %0");
        let case = Case { listing, placed: &[(0, 0, "rax")], ..Case::default() };
        Case { selected: Some(selected), ..case }.gives(expected)
    };
    let add = "%0:gr64 = ADD64rr %0, %0, debug-location !5\n";
    let function = gives(add, "| COPY ADD64rr [PHI $rax 101] RET64");
    assert_eq!(function.substitutions[0].source, InstrRef { number: 1, operand: 0 });
    gives(&add.repeat(2), "| COPY ADD64rr ADD64rr RET64");
    let load = "%0:gr64 = MOV64rm %0, 1, $noreg, 0, $noreg, debug-location !5\n";
    gives(load, "| COPY MOV64rm RET64");
}

#[test]
fn a_value_that_its_last_reader_overwrote_is_not_taken_for_the_result() {
    let selected = "bb.0:\n%0:gr64 = COPY $rdi\n%1:gr64 = NOT64r %0\nb = %0\nc = %1";
    let listing = "bb.0:\n%0:gr64 = COPY $rdi\n%0:gr64 = NOT64r %0\nb = %0\nc = %0";
    let (mut selected, _) = Case { listing: selected, ..Case::default() }.side(Stage::Isel);
    selected.run::<crate::NoteReaders>();
    let (mut later, _) = Case { listing, ..Case::default() }.side(Stage::PreRegalloc);
    later.function.facts = selected.function.facts;
    later.function.facts.remove("positions");
    let report = later.run::<crate::LiveDebugVariables>().artifacts()[0].text.to_string();
    assert!(report.contains("b = %0 dead") && report.contains("c = [2,3):%0"), "{report}");
}

#[test]
fn without_notes_no_result_that_replaces_its_operand_is_trusted() {
    let listing = "bb.0:\n%0:gr64 = COPY $rdi\n%0:gr64 = NOT64r %0\nb = %0\nRET64 %0";
    let case = Case { listing, placed: &[(0, 0, "rax")], ..Case::default() };
    case.gives("| COPY NOT64r [$rax b] RET64");
    Case { unnoted: true, ..case }.gives("| COPY NOT64r [$noreg b] RET64");
}

#[test]
fn a_function_without_debug_info_loses_its_debug_instructions() {
    let (mut before, _) =
        Case { listing: &diamond(""), ..Case::default() }.side(Stage::PreRegalloc);
    before.function.scope = Scope::NONE;
    let output = before.run::<crate::LiveDebugVariables>();
    assert!(!before.print().contains("DBG_"));
    assert_eq!(output.counts().count(), 0);
}
