//! Record and replay, and the embedded sample.

use crate::support::Scratch;

#[test]
fn a_replay_gives_the_edits_and_the_report_of_the_live_run() {
    for target in ["x86_64", "aarch64"] {
        let scratch = Scratch::new();
        scratch.sample_ir(target);
        for pipeline in ["o2-debug", "o2-varloc", "late-only"] {
            let run = format!("mirpipe run {pipeline} --print-after-all --report json");
            let live = scratch.ok(&format!("{run} sample.ll --record rec")).says(&["DBG_VALUE"]);
            let replay = scratch.ok(&format!("PATH=$(dirname \"$(type -P mirpipe)\"); {run} rec"));
            scratch.write("live", live.stderr + &live.stdout.replace("\"sample.ll\"", "\"rec\""));
            scratch.write("replay", replay.stderr + &replay.stdout);
            scratch.ok("diff live replay");
        }
    }
}

#[test]
fn the_embedded_sample_runs_every_pass_and_each_changes_its_report() {
    let scratch = Scratch::new();
    let report = scratch.ok("mirpipe run o2-debug --verify-each --report json").report();
    let totals = report.inputs[0].totals;
    assert!(totals.labels >= 2 && totals.described > 0 && totals.covered > 0, "{totals:?}");
    let variables = || report.functions().flat_map(|function| &function.variables);
    assert!(variables().any(|variable| variable.inlined.len() == 2), "no nested inlining");
    let mut ranges = variables().flat_map(|variable| &variable.ranges);
    assert!(ranges.any(|range| range.place.starts_with('[')), "no spill");

    let runs = || report.functions().flat_map(|function| &function.runs);
    let passes: std::collections::BTreeSet<_> = runs().map(|run| run.pass.as_str()).collect();
    assert_eq!(passes.len(), 13);
    // The sample has no value that only a virtual register names, and the allocator drops no number.
    let unneeded = ["note-readers", "recover-numbers"];
    let passes: Vec<_> = passes.into_iter().filter(|pass| !unneeded.contains(pass)).collect();
    for pass in &passes {
        assert!(runs().any(|run| run.pass == *pass && !run.counts.is_empty()), "{pass} is idle");
    }

    // A replay's later stages are fixed, so only a live compile shows what an early pass changes.
    // On x86-64, LLVM gets the same from the sample as `debug-numbers`.
    scratch.sample_ir("aarch64");
    let results = |arguments: &str| {
        let command = format!("mirpipe run {arguments} sample.ll --report json");
        let report = scratch.ok(&command).report();
        let each = report.functions().cloned();
        each.map(|it| (it.variables, it.labels, it.calls, it.totals)).collect::<Vec<_>>()
    };
    let whole = results("o2-debug");
    assert!(results("o2-debug") == whole, "the results differ from run to run");
    for half in ["capture-assignments", "prove-records"] {
        scratch.run(&format!("mirpipe run o2-debug sample.ll --skip {half}")).exits(2);
    }
    // The sample's references need no help from the allocator, but its virtual registers do.
    let carrier = "live-debug-variables";
    assert!(results(&format!("o2-varloc --skip {carrier}")) != results("o2-varloc"));
    let others = ["verify-substitutions", "capture-assignments", "prove-records", carrier];
    for pass in passes.into_iter().filter(|pass| !others.contains(pass)) {
        assert!(results(&format!("o2-debug --skip {pass}")) != whole, "{pass} changes nothing");
    }
}

#[test]
fn a_damaged_or_later_recording_is_refused() {
    let scratch = Scratch::new();
    let cases = [
        ("sed -i 's/^version = ./version = 9/' recording.toml", "up to version 2, not 9"),
        ("echo 'oops' >>recording.toml", "rec/recording.toml:"),
        ("rm final.mir", "cannot read rec/final.mir"),
        ("sed -i 's/\"drain\"/\"other\"/' recording.toml", "does not list `drain`"),
        (": >final.mir", "rec/final.mir"),
    ];
    for (damage, cause) in cases {
        let copy = "rm -rf rec; cp -r \"$REPOSITORY/examples/sample/recording\" rec";
        scratch.ok(&format!("{copy}; cd rec; {damage}"));
        scratch.refused("mirpipe run o2-debug rec", &[cause]);
    }
}

#[test]
fn recording_needs_ir_and_replaces_no_other_file() {
    let scratch = Scratch::new();
    scratch.refused("mirpipe run o2-debug two.mir --record rec", &["needs LLVM IR"]);
    scratch.write("f.ll", "define void @f() { ret void }");
    scratch.write("mine/final.mir", "mine");
    scratch.refused("mirpipe run o2-debug f.ll --record mine", &["not part of a recording"]);
    assert_eq!(scratch.read("mine/final.mir"), "mine");
}

#[test]
fn a_pipeline_that_does_not_suit_the_recording_is_warned_of() {
    let scratch = Scratch::new();
    scratch.ok("mirpipe run late-only").says(&["recorded without LLVM's livedebugvalues"]);
    scratch.sample_ir("x86_64");
    scratch.ok("mirpipe run late-only sample.ll --record rec");
    scratch.ok("mirpipe run o2-debug rec").says(&["rec has no isel stage"]);
}

#[test]
fn a_version_1_recording_opens_whole() {
    let scratch = Scratch::new();
    let command = "mirpipe run o2-checked \"$REPOSITORY/host/tests/version-1/recording\"";
    let ran = scratch.ok(&format!("{command} --report json"));
    assert_eq!(ran.stderr, "");
    let report = ran.report();
    let function = report.functions().next().unwrap();
    let located = function.variables.iter().filter(|variable| !variable.ranges.is_empty());
    let names: Vec<_> = located.map(|variable| variable.name.as_str()).collect();
    assert_eq!(names, ["count", "step", "total", "unused"]);
    assert_eq!((report.inputs[0].totals.labels, report.inputs[0].totals.described), (1, 1));
}

#[test]
fn a_stage_before_selection_is_replayed_and_printed_as_ir() {
    let scratch = Scratch::new();
    // The function at `isel`, without its machine code, is what an earlier stage looks like.
    scratch.ok("cp -r \"$REPOSITORY/host/tests/version-1/recording\" rec && cd rec \
        && sed -e 's/^stage: isel/stage: source/; s/selected: \\[[^]]*\\]/selected: []/' \
               -e '/^callSites:/,/^facts:/{/^facts:/!d}; /^body:/q' isel.mir >source.mir \
        && echo ... >>source.mir && sed -i 's/^stages = ./&\"source\", /' recording.toml");
    let run = "mirpipe run --plugin test.so --passes act rec --print-after act --stats";
    scratch.ok(run).says(&["after act (source)", "of: !\"total\"", "1 act (source): things"]);
}
