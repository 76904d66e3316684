//! The real passes' results must be judged right, and each of them wrong once it is damaged.

use mirpipe_call_sites::CallSitesPass;
use mirpipe_check_locations::{CheckLocations, RecordAssignments};
use mirpipe_history::HistoryPass;
use mirpipe_live_debug_values::LiveDebugValues;
use mirpipe_mir::testing::Snippet;
use mirpipe_plugin_api::facts::{CallSite, CallSites, History, Place, Range, VariableHistory};
use mirpipe_plugin_api::{Formula, Target};
use mirpipe_target_x86::X86;

/// Runs the final passes, and gives their results.
fn results(test: &mut Snippet<X86>) -> (History, CallSites) {
    test.run::<RecordAssignments>();
    test.run::<LiveDebugValues>();
    test.run::<HistoryPass>();
    test.run::<CallSitesPass>();
    (test.function.fact().unwrap(), test.function.fact().unwrap())
}

/// The verdict on one range or one call-site value.
fn verdict(
    test: &mut Snippet<X86>,
    variable: Option<VariableHistory>,
    site: Option<CallSite>,
) -> String {
    test.function.facts.set(&History { variables: Vec::from_iter(variable), labels: Vec::new() });
    test.function.facts.set(&CallSites(Vec::from_iter(site)));
    let output = test.run::<CheckLocations>();
    output.counts().map(|(name, _)| name.rsplit(' ').next().unwrap()).collect()
}

fn judge_range(test: &mut Snippet<X86>, of: &VariableHistory, range: Range) -> String {
    verdict(test, Some(VariableHistory { ranges: vec![range], ..of.clone() }), None)
}

fn mutants(place: &Place) -> Vec<Place> {
    let stranger = X86.registers().find("r31").unwrap();
    let flipped = |value| Place::Value(value ^ Formula::constant(1));
    let damaged = match place.clone() {
        Place::Register(reg) => flipped(Formula::reg(reg)),
        Place::Value(value) => flipped(value),
        Place::Memory(address) => Place::Memory(address + Formula::constant(1)),
        _ => Place::Value(Formula::reg(stranger)),
    };
    vec![damaged, Place::Register(stranger)]
}

#[test]
fn every_damaged_result_of_a_real_function_is_found() {
    let text = include_str!("../../../examples/sample/recording/final.mir");
    let mut test = Snippet::file(X86, text);
    let (history, CallSites(sites)) = results(&mut test);
    let mut verdicts = Vec::new();
    for variable in &history.variables {
        for range in &variable.ranges {
            let verdict = judge_range(&mut test, variable, range.clone());
            for place in mutants(&range.place).into_iter().filter(|_| verdict == "right") {
                let mutant = Range { place, ..range.clone() };
                assert_eq!(judge_range(&mut test, variable, mutant.clone()), "wrong", "{mutant:?}");
            }
            verdicts.push(verdict);
        }
    }
    for site in &sites {
        for argument in site.arguments.iter().filter(|argument| argument.value.is_ok()) {
            let mut alone =
                CallSite { arguments: vec![argument.clone()], target: None, ..site.clone() };
            assert_eq!(verdict(&mut test, None, Some(alone.clone())), "right");
            alone.arguments[0].value = argument.value.clone().map(|it| it + Formula::constant(1));
            assert_eq!(verdict(&mut test, None, Some(alone)), "wrong");
        }
    }
    let count = |verdict| verdicts.iter().filter(|it| *it == verdict).count();
    assert!(count("wrong") == 0 && count("right") > 10 * count("undecided"), "{verdicts:?}");
}

/// A loop whose header has been duplicated, behind `others` instructions that look like its own.
fn duplicated_header(others: u32) -> Snippet<X86> {
    let step = |reg| format!("${reg} = ADD64ri32 ${reg}, 1, implicit-def $eflags");
    let others = (0..others).map(|n| format!("{}, debug-instr-number {}\n", step("rdx"), n + 2));
    let (others, step) = (others.collect::<String>(), step("rax"));
    let refer = "DBG_INSTR_REF !12, !DIExpression(DW_OP_LLVM_arg, 0), dbg-instr-ref(1, 0), debug-location !5";
    let body = format!(
        "bb.0:
        successors: %bb.1
        {others} {step}, debug-instr-number 1
        {refer}
        $rcx = MOV64rr $rax
        bb.1:
        successors: %bb.1, %bb.2
        {step}
        {refer}
        JCC_1 %bb.1, 4, implicit $eflags
        bb.2:
        RET64 debug-location !5"
    );
    Snippet::body(X86, &body)
}

#[test]
fn a_duplicated_definition_is_followed_or_given_up_however_many_look_alike() {
    let [rax, rcx] = ["rax", "rcx"].map(|it| Place::Register(X86.registers().find(it).unwrap()));
    for others in [0, 7, 8, 100] {
        let mut test = duplicated_header(others);
        let variable = results(&mut test).0.variables.remove(0);
        let last = variable.ranges.last().unwrap().clone();
        assert_eq!(last.place, rax);
        assert_eq!(judge_range(&mut test, &variable, last.clone()), "right");
        // The first iteration's value is what the reference means if it is read literally.
        assert_eq!(
            judge_range(&mut test, &variable, Range { place: rcx.clone(), ..last }),
            "wrong"
        );
    }
    assert_eq!(results(&mut duplicated_header(300)).0.variables[0].ranges, []);
}
