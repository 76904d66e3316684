//! Edits change only their own bytes, and llc reads the result.

use crate::{FEATURES, TARGET, block, changed, read, reg, run};
use mirpipe_mir::{Module, print};
use mirpipe_plugin_api::facts::LayoutOrder;
use mirpipe_plugin_api::ir::{
    Block, Constant, DebugForm, DebugOperand, DebugPhi, DebugValue, Expression, Function, Inst,
    InstrRef, SubReg, Substitution, Var, dw,
};
use mirpipe_plugin_api::{Anchor, Output};

/// `text` after `edit`. Reading it again must give what was written.
fn write(text: &str, edit: impl FnOnce(&Function, &mut Output)) -> String {
    let mut function = read(text);
    let mut output = Output::new(&function);
    edit(&function, &mut output);
    output.apply(&mut function).unwrap();
    let written = Module::parse(text).unwrap().write(&[function.clone()], &*TARGET).unwrap();
    assert_eq!(print(&read(&written), &*TARGET), print(&function, &*TARGET), "{written}");
    written
}

fn through_llc(text: &str) -> String {
    run("llc-22 -x mir -mtriple=x86_64-unknown-linux-gnu -emit-call-site-info -run-pass=none", text)
}

fn substitution(source: u32) -> Substitution {
    let of = |number| InstrRef { number, operand: 0 };
    Substitution { source: of(source), destination: of(1), sub: SubReg::NONE, line: 0 }
}

#[test]
fn edits_touch_only_their_own_lines() {
    let edit = |function: &Function, output: &mut Output| {
        let mut value = function[Inst(1)].debug_value().unwrap().to_undef();
        value.for_call = true;
        output.insert_value(Anchor::Before(Inst(10)), value, function[Inst(1)].location);
        output.remove(Inst(1));
        output.number(function, Inst(7)).unwrap();
        output.number(function, Inst(19)).unwrap();
        output.substitute(substitution(5));
        output.publish(&LayoutOrder);
    };
    let expected = [
        ("    DBG_VALUE $edi, $noreg, !13, !DIExpression(), debug-location !17\n", ""),
        (
            "    TEST32rr",
            "    DBG_VALUE $noreg, $noreg, !13, !DIExpression(), debug-location !17 ; mirpipe: for-call\n    TEST32rr",
        ),
        ("$ebx :: (", "$ebx, debug-instr-number 8 :: ("),
        ("RET64 debug", "RET64 debug-instr-number 9, debug"),
        ("offset: 9", "offset: 8"),
        ("constants:", "  - { srcinst: 5, srcop: 0, dstinst: 1, dstop: 0, subreg: 0 }\nconstants:"),
        ("  bb.0.entry", "  ; mirpipe: layout-order\n  bb.0.entry"),
    ];
    let expected =
        expected.iter().fold(FEATURES.to_owned(), |text, (old, new)| changed(&text, old, new));
    assert_eq!(write(FEATURES, edit), expected);
    assert_eq!(write(&FEATURES.replace('\n', "\r\n"), edit), expected.replace('\n', "\r\n"));
    assert!(through_llc(&expected).contains("RET64 debug-instr-number 9"));
}

#[test]
fn keys_are_added_however_the_file_spells_them() {
    let old = "{ srcinst: 3, srcop: 0, dstinst: 1, dstop: 0, subreg: 0 }";
    for keys in [
        String::new(),
        "debugInstrRef:   false\ndebugValueSubstitutions: []\n".into(),
        "debugValueSubstitutions:\n".into(),
        format!("debugValueSubstitutions: [ {old} ]\n"),
        format!("debugValueSubstitutions:\n- {old} # a note\n"),
    ] {
        let text = changed(&block("$eax = MOV32ri 1"), "body", &format!("{keys}body"));
        let written = write(&text, |function, output| {
            output.number(function, Inst(0)).unwrap();
            output.use_instr_refs();
            output.substitute(substitution(8));
            output.substitute(substitution(9));
        });
        let printed = through_llc(&written);
        assert!(
            printed.contains("srcinst: 9") && printed.contains("debugInstrRef:   true"),
            "{written}"
        );
    }
}

#[test]
fn an_empty_last_block_without_a_line_ending_takes_instructions() {
    let phi = DebugPhi { place: DebugOperand::Reg(reg("eax"), SubReg::NONE), number: 1, bits: 0 };
    let written = write("name: f\nbody: |\n  bb.0:", |_, output| {
        output.insert_phi(Anchor::End(Block(0)), phi)
    });
    assert_eq!(written, "name: f\nbody: |\n  bb.0:\n    DBG_PHI $eax, 1\n");
}

#[test]
fn llc_reads_every_kind_of_new_operand_as_it_was_meant() {
    let constant = |low, high, bits, float| {
        DebugOperand::Constant(Constant { words: [low, high], bits, float })
    };
    let table = read(FEATURES).metadata.symbols[0].name;
    let operands = [
        DebugOperand::Imm(i64::MIN),
        DebugOperand::Symbol(table, -4),
        DebugOperand::Slot(mirpipe_plugin_api::ir::Slot(3)),
        constant(1, 0, 1, false),
        constant(5, 1 << 63, 128, false),
        constant(0x3c01, 0, 16, true),
        constant(0.1f32.to_bits().into(), 0, 32, true),
        constant(0x7fa0_0001, 0, 32, true),
        constant(0.1f64.to_bits(), 0, 64, true),
        constant(1 << 63, 0x3fff, 80, true),
        constant(7, 0x3fff << 48, 128, true),
    ];
    let written = write(FEATURES, |function, output| {
        for operand in operands {
            let convert = [
                dw::LLVM_ARG,
                0,
                dw::LLVM_CONVERT,
                8,
                dw::ATE_SIGNED,
                dw::LIT0,
                dw::PLUS,
                dw::STACK_VALUE,
            ];
            let value =
                DebugValue::new(Var(0), DebugForm::List, Expression::new(convert), [operand]);
            output.insert_value(Anchor::End(Block(1)), value, function.metadata[Var(0)].location);
        }
    });
    let again = read(&through_llc(&written));
    let values = again.block_insts(Block(1)).filter_map(|(_, each)| each.debug_value());
    let named = |operand| match operand {
        DebugOperand::Symbol(name, offset) if &again.metadata[name] == "table" => {
            DebugOperand::Symbol(table, offset)
        }
        other => other,
    };
    assert_eq!(values.map(|value| named(value.operands[0])).collect::<Vec<_>>(), operands);
}

#[test]
fn values_after_a_terminator_are_hidden_from_llc() {
    let calls = "TAILJMPd64_CC @g, 4, csr_64, implicit $eflags\n    TAILJMPd64 @g, csr_64";
    let text = changed(FEATURES, "RET64 debug-location !17", calls);
    let text = changed(&text, "{ bb: 0, offset: 9,", "{ bb: 2, offset: 5,");
    let text = text.replace("bb.1", "bb.9").replace("bb.2", "bb.1").replace("bb.9", "bb.2");
    let text = changed(&text, "tracksRegLiveness: true\n", "");
    let written = write(&text, |function, output| {
        let value =
            DebugValue { for_call: true, ..function[Inst(1)].debug_value().unwrap().clone() };
        for anchor in [Anchor::Before(Inst(20)), Anchor::End(Block(2))] {
            output.insert_value(anchor, value.clone(), function[Inst(1)].location);
        }
    });
    assert_eq!(written.matches("; mirpipe: past-terminator DBG_VALUE").count(), 2);
    let again = read(&written);
    assert_eq!(again.opcode(&again[again.calls[0].inst]), "TAILJMPd64");
    assert!(through_llc(&written).contains("bb: 2, offset: 5"));
}

#[test]
fn random_edits_read_back() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        write(FEATURES, |function, output| crate::edits::random(&mut rng, function, output));
    }
}
