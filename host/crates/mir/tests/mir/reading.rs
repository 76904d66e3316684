//! What the reader makes of each part of the text.

use crate::invariants::without_lines;
use crate::{FEATURES, block, changed, find, read, reg};
use mirpipe_mir::Module;
use mirpipe_plugin_api::Stage;
use mirpipe_plugin_api::ir::{
    Block, Constant, DebugForm, DebugOperand, Expression, Flags, InstrRef, MemoryAccess, Operand,
    Reg, ScopeKind, Slot, SlotKind, SubReg, dw,
};

#[test]
fn each_inlined_copy_has_its_own_scope_and_variable() {
    let function = read(FEATURES);
    let metadata = &function.metadata;
    let copies = metadata.variables.iter().filter(|var| &metadata[var.name] == "größe");
    let [first, second] = copies.collect::<Vec<_>>()[..] else { panic!("expected two copies") };
    assert_ne!(first.scope, second.scope);
    assert_eq!((first.node, second.node), (14, 14));
    let helper = metadata[first.scope];
    assert_eq!((&metadata[helper.name], helper.kind), ("helper", ScopeKind::Subprogram));
    // The call is in a DILexicalBlockFile, which gives a file but no scope.
    let call = metadata[helper.inlined_at];
    assert_eq!(
        (&metadata[call.file], call.line, call.scope),
        ("/include/part.h", 13, helper.parent)
    );
    assert_eq!((metadata[call.scope].node, metadata[call.scope].parent), (6, function.scope));
    assert_eq!(&metadata[metadata[first.location].file], "/src/main.c");
}

#[test]
fn types_are_seen_through_typedefs_and_qualifiers_but_not_pointers() {
    let metadata = read(FEATURES).metadata;
    let of = |name| metadata.variables.iter().find(|var| &metadata[var.name] == name).unwrap();
    assert_eq!((of("x").bits, of("x").signed, of("x").argument), (16, true, 1));
    assert_eq!((of("größe").bits, of("größe").signed), (64, false));
}

#[test]
fn globals_have_their_linkage() {
    let metadata = read(&changed(FEATURES, "@g, csr", "@mine, csr")).metadata;
    let symbols = metadata.symbols.iter().map(|s| (&metadata[s.name], s.defined, s.fixed_address));
    let expected = [("table", true, true), ("odd name", false, false), ("mine", true, false)];
    assert_eq!(symbols.collect::<Vec<_>>(), expected);
}

#[test]
fn the_keys_around_the_body() {
    let function = read(FEATURES);
    let objects = function.frame.objects.iter().map(|each| (each.kind, each.fixed, each.offset));
    use SlotKind::{Argument, Object, Spill};
    let expected =
        [(Spill, true, -16), (Argument, true, 0), (Object, false, -20), (Spill, false, -32)];
    assert_eq!(objects.collect::<Vec<_>>(), expected);
    assert_eq!((function[Slot(0)].saves, function.frame.stack_size), (reg("rbx"), 24));
    let kept = &function.frame.variables[0];
    assert_eq!((kept.slot, &kept.expression), (Slot(2), &Expression::new([dw::PLUS_UCONST, 2])));
    assert_eq!(function.pool[0].bytes, [1f32.to_le_bytes(), (-2f32).to_le_bytes()].concat());
    assert_eq!(function.opcode(&function[function.calls[0].inst]), "CALL64pcrel32");
    assert_eq!(
        (function.calls[0].arguments[0].reg, function.live_ins[0]),
        (reg("edi"), reg("edi"))
    );
    assert_eq!((function.last_number, function.uses_instr_refs), (7, true));
    let line = FEATURES.lines().nth(function.substitutions[0].line as usize - 1).unwrap();
    assert!(line.contains("srcinst: 7"));
}

#[test]
fn code_instructions() {
    let function = read(FEATURES);
    assert!(find(&function, "PUSH64r").is(Flags::FRAME_SETUP));
    assert_eq!(find(&function, "CFI_INSTRUCTION").operands.len(), 1);
    let Operand::Symbol(table) = find(&function, "MOV32rm").operands[4] else { panic!() };
    assert_eq!((&function.metadata[table.name], table.offset), ("table", 8));
    let Operand::Symbol(odd) = find(&function, "MOV64rm").operands[4] else { panic!() };
    assert_eq!(&function.metadata[odd.flags], "x86-gotpcrel");
    let store =
        MemoryAccess { slot: Slot(3), size: 4, offset: 4, load: false, store: true, ordered: true };
    assert_eq!(find(&function, "MOV32mr").memory[..], [store]);
    assert!(function.masks[0].preserves(reg("ebx")) && !function.masks[0].preserves(reg("rdi")));
    assert!(
        !find(&function, "BUNDLE").emits_code() && !find(&function, "BUNDLE").is(Flags::BUNDLED)
    );
    let assembly = find(&function, "INLINEASM");
    assert!(assembly.is(Flags::BUNDLED) && assembly.is(Flags::MAY_LOAD));
    assert!(FEATURES.lines().nth(assembly.line as usize - 1).unwrap().contains("INLINEASM"));
}

#[test]
fn debug_values() {
    use DebugForm::{Direct, Indirect, List};
    let function = read(FEATURES);
    let values = function.instructions.iter().filter_map(|each| each.debug_value());
    let float = Constant { words: [1.5f32.to_bits().into(), 0], bits: 32, float: true };
    let expected = [
        (Direct, vec![DebugOperand::Reg(reg("edi"), SubReg::NONE)]),
        (DebugForm::InstrRef, vec![DebugOperand::Ref(InstrRef { number: 7, operand: 0 })]),
        (Direct, vec![DebugOperand::Constant(float)]),
        (List, vec![DebugOperand::Imm(3), DebugOperand::Imm(-4)]),
        (Indirect, vec![DebugOperand::Reg(reg("rsp"), SubReg::NONE)]),
    ];
    assert_eq!(
        values.map(|each| (each.form, each.operands.to_vec())).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn the_old_form_of_a_reference_means_the_same() {
    let new = "!14, !DIExpression(DW_OP_LLVM_arg, 0), dbg-instr-ref(7, 0)";
    assert_eq!(read(&changed(FEATURES, new, "7, 0, !14, !DIExpression()")), read(FEATURES));
}

#[test]
fn successors_are_inferred_only_when_none_are_listed() {
    let successors =
        |text: &str| read(text).blocks.iter().map(|b| b.successors.to_vec()).collect::<Vec<_>>();
    assert_eq!(successors(FEATURES), [vec![Block(2), Block(1)], vec![Block(2)], vec![]]);
    assert_eq!(successors(&changed(FEATURES, "bb.2:", "bb.2:\n    successors:"))[1], []);
}

#[test]
fn what_the_target_does_not_know_is_taken_conservatively() {
    let function =
        read(&block("$eax = NOVEL 1\nNOVEL_CALL csr_novel\nNOVEL CustomRegMask($rbx,$bl)"));
    assert_eq!(function.instructions[0].flags, Flags::CONSERVATIVE);
    assert_eq!(function.instructions[1].flags, Flags::CONSERVATIVE | Flags::CALL);
    assert_eq!((function.masks[0].preserved.len(), function.masks[1].preserved.len()), (0, 2));
}

#[test]
fn named_registers_do_not_collide_with_numbered_ones() {
    let function = read(&block("%sum:gr32 = MOV32ri 1\n%0:gr64 = COPY %sum"));
    assert_eq!(function.instructions[1].reg(1).unwrap().reg, Reg::new_virtual(1));
    assert_eq!(
        function.classes.iter().map(|&c| &function.metadata[c]).collect::<Vec<_>>(),
        ["gr64", "gr32"]
    );
}

#[test]
fn the_stage_is_found_from_the_content() {
    let once = "%0:gr32 = MOV32ri 1";
    assert_eq!(read(&block("RET64 ; %0 = once")).stage, Stage::Final);
    assert_eq!(read(&block(once)).stage, Stage::Isel);
    assert_eq!(read(&block(&format!("{once}\n{once}"))).stage, Stage::PreRegalloc);
    assert_eq!(
        read(&changed(&block(once), "body", "isSSA: false\nbody")).stage,
        Stage::PreRegalloc
    );
    let two = block("RET64") + &changed(&block(once), "name: f", "name: g");
    assert_eq!(read(&two).stage, Stage::Isel);
}

#[test]
fn the_triple_comes_from_the_ir_or_a_run_line() {
    let triple = |text: &str| Module::parse(text).unwrap().triple().map(str::to_owned);
    let with = |line: &str| triple(&format!("{line}\n{}", block("RET64")));
    assert_eq!(triple(FEATURES).unwrap(), "x86_64-unknown-linux-gnu");
    assert_eq!(with("# RUN: llc -mtriple aarch64-linux-gnu %s").unwrap(), "aarch64-linux-gnu");
    assert_eq!(with("# RUN: llc %s \\\n# RUN:   --march=x86-64").unwrap(), "x86_64");
    assert_eq!(with("# -mtriple=x86_64 is no RUN line"), None);
    let printed = changed(FEATURES, "triple = \"x86_64-unknown-linux-gnu", "datalayout = \"e");
    assert_eq!(triple(&printed).unwrap(), std::env::consts::ARCH);
}

#[test]
fn ordinary_variants_read_the_same() {
    let indent = |line: &str| format!("{}{line}\n", &line[..line.len() - line.trim_start().len()]);
    let variants = [
        FEATURES.replace('\n', "\r\n"),
        format!("\u{feff}{FEATURES}"),
        format!("\u{feff}{}", &FEATURES[FEATURES.find("---").unwrap()..]),
        FEATURES.replace('\n', "  \n\n"),
        FEATURES.lines().map(indent).collect(),
        FEATURES.replace("\n    ", "\n  \t"),
        FEATURES.replace("\n  - {", "\n- {"),
        FEATURES
            .replace("\n  bb.", "\n  ; für später\n  bb.")
            .replace("\nstack:", "\n# a note\nstack: # more"),
        changed(FEATURES, "name: f\n", "name: 'f'\n"),
        changed(FEATURES, "name: f\n", "\"name\": \"\\x66\"\n"),
        changed(FEATURES, "gr\\C3\\B6\\C3\\9Fe", "größe"),
        FEATURES.trim_end_matches("\n...\n").into(),
    ];
    for variant in variants {
        assert_eq!(without_lines(read(&variant)), without_lines(read(FEATURES)), "{variant}");
    }
}

#[test]
fn names_that_llvm_prints_unquoted() {
    let text = changed(FEATURES, "name: first", "name: 'a, (b'");
    let text = changed(&text, "%stack.1 + 4", "%stack.0.a, (b + 4");
    let function = read(&changed(&text, "bb.2:", "bb.2.then, part: one (landing-pad, align 16):"));
    assert_eq!(&function.metadata[function[Block(1)].name], "then, part: one");
    assert!(function[Block(1)].abnormal_entry);
    let access = find(&function, "MOV32mr").memory[0];
    assert_eq!((access.slot, access.offset), (Slot(2), 4));
}
