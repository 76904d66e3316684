//! What real llc prints, from LLVM 14 on.

use crate::invariants::check_input;
use crate::{TARGET, TYPED_POINTERS, read, run};
use mirpipe_mir::Module;
use mirpipe_plugin_api::facts::{RecordKind, SourceFunction, SourceValue};
use mirpipe_plugin_api::ir::{Block, Constant, Flags, Slot};
use mirpipe_plugin_api::{Stage, Target};
use mirpipe_target_aarch64::AArch64;

const STOPS: [(&str, Stage); 3] = [
    ("-stop-after=finalize-isel", Stage::Isel),
    ("-stop-after=machine-scheduler", Stage::PreRegalloc),
    ("-stop-after=livedebugvalues", Stage::Final),
];

#[test]
fn every_version_reads_at_every_stage() {
    for version in [14, 16, 19, 22] {
        for (stop, stage) in STOPS {
            let text = run(&format!("llc-{version} -emit-call-site-info {stop}"), TYPED_POINTERS);
            let function = read(&text);
            assert!(check_input(text.as_bytes(), &*TARGET));
            assert_eq!((function.stage, function.calls.len()), (stage, 1), "{version} {stop}");
            assert_eq!(function.metadata.variables.len(), 3, "{version} {stop}");
            assert_eq!(function.fact::<SourceFunction>().is_some(), stage == Stage::Isel);
        }
    }
}

#[test]
fn the_ir_means_the_same_with_intrinsics_and_with_records() {
    use SourceValue::{Global, Instruction, Parameter};
    for version in [14, 22] {
        let function = read(&run(&format!("llc-{version} {}", STOPS[0].0), TYPED_POINTERS));
        let (metadata, source) = (&function.metadata, function.fact::<SourceFunction>().unwrap());
        let blocks: Vec<_> =
            source.blocks.iter().map(|b| (&metadata[b.name], &b.selected[..])).collect();
        assert_eq!(
            blocks,
            [("entry", &[Block(0)][..]), ("the, loop", &[Block(1)]), ("done", &[Block(2)])]
        );
        assert_eq!(source.parameters.iter().map(|each| each.bits).collect::<Vec<_>>(), [64, 32]);
        let all: Vec<_> = source.blocks.iter().flat_map(|block| &block.instructions).collect();
        let of = |opcode| all.iter().position(|each| &metadata[each.opcode] == opcode).unwrap();
        let [alloca, address, load, add, store, call, compare] =
            ["alloca", "getelementptr", "load", "add", "store", "call", "icmp sgt"]
                .map(|name| all[of(name)]);
        assert_eq!((alloca.slot, address.offset, load.ordered), (Slot(0), Some(32 + 16 + 4), true));
        assert_eq!((load.bits, compare.bits, call.bits), (32, 1, 0));
        let minus_three = Constant { words: [0xffff_fffd, 0], bits: 32, float: false };
        assert_eq!(
            add.operands,
            vec![Instruction(of("phi") as u32), SourceValue::Constant(minus_three)].into()
        );
        assert!(matches!(store.operands[1], Global(name, 8) if &metadata[name] == "table"));
        assert!(matches!(
            call.operands[..],
            [Instruction(0), SourceValue::Constant(_), Global(_, 0)]
        ));
        assert!(
            matches!(add.records[0].kind, RecordKind::Label(l) if &metadata[metadata[l].name] == "again")
        );
        let records = all.iter().flat_map(|each| &each.records);
        let values = records.filter(|record| matches!(record.kind, RecordKind::Value(_)));
        let operands: Vec<_> = values.map(|record| record.operands[0]).collect();
        assert_eq!(operands, [Parameter(1), Instruction(of("add") as u32)]);
    }
}

#[test]
fn a_cpp_program_reads_on_both_targets() {
    let targets: [(&str, &dyn Target); 2] = [("x86_64", &*TARGET), ("aarch64", &AArch64)];
    for (architecture, target) in targets {
        let clang =
            format!("clang-22 --target={architecture}-linux-gnu -x c++ -O2 -g -S -emit-llvm");
        let ir = run(&clang, include_str!("../data/program.cpp"));
        for (stop, stage) in STOPS {
            let text = run(&format!("llc-22 -emit-call-site-info {stop}"), &ir);
            let functions = Module::parse(&text).unwrap().functions(target, None).unwrap();
            assert!(check_input(text.as_bytes(), target));
            let [shared, route] = &functions[..] else { panic!("expected two functions") };
            let [first, second] = &shared.frame.variables[..] else {
                panic!("expected two arrays")
            };
            assert_eq!(first.slot == second.slot, stage != Stage::Isel);
            assert!(route.blocks.iter().any(|block| block.abnormal_entry));
            assert!(
                route.calls.len() > 5
                    && route.calls.iter().all(|call| route[call.inst].is(Flags::CALL))
            );
            assert!(route.insts().all(|(_, each)| !each.is(Flags::UNKNOWN)));
            assert_eq!(route.pool[0].bytes, [1u32, 2, 3, 4].map(u32::to_le_bytes).concat());
        }
    }
}
