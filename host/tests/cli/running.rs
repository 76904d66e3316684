//! The runner's switches.

use crate::support::Scratch;

const EDIT: &str = "mirpipe run --plugin test.so --passes history,act,call-sites two.mir \
                    --set act.what=remove-values";

fn headers(dumps: &str) -> Vec<&str> {
    let lines = dumps.lines().filter_map(|line| line.strip_prefix("# *** "));
    lines.map(|line| line.trim_end_matches(" (final) ***")).collect()
}

#[test]
fn dumps_come_where_they_are_asked_for() {
    let scratch = Scratch::new();
    let dumps = |flags: &str| scratch.ok(&format!("{EDIT} {flags}")).stderr;
    let before = dumps("--print-before act");
    assert_eq!(headers(&before), ["first before act", "second before act"]);
    assert!(before.contains("DBG_VALUE"));
    let after = dumps("--print-after act --filter second");
    assert_eq!(headers(&after), ["second after act"]);
    assert!(after.contains("MOV32rr") && !after.contains("DBG_VALUE"));
    assert_eq!(headers(&dumps("--print-changed")), ["first after act", "second after act"]);
    let all = dumps("--print-after-all --filter first");
    assert_eq!(headers(&all), ["first after history", "first after act", "first after call-sites"]);
    scratch.refused(&format!("{EDIT} --print-after histry"), &["did you mean `history`"]);
}

#[test]
fn the_filter_narrows_the_report_but_not_the_output() {
    let scratch = Scratch::new();
    let report = scratch.ok(&format!("{EDIT} --filter second --report json -o out.mir")).report();
    assert_eq!(report.functions().map(|each| &each.name).collect::<Vec<_>>(), ["second"]);
    assert!(!scratch.read("out.mir").contains("DBG_VALUE"));
    scratch.refused(&format!("{EDIT} --filter third"), &["no function `third`"]);
}

#[test]
fn stop_after_and_skip_leave_passes_out() {
    let scratch = Scratch::new();
    let passes = |flags: &str| {
        let report = scratch.ok(&format!("{EDIT} --report json {flags}")).report();
        report.inputs[0].functions[0].runs.iter().map(|run| run.pass.clone()).collect::<Vec<_>>()
    };
    assert_eq!(passes("--stop-after act"), ["history", "act"]);
    assert_eq!(passes("--skip act"), ["history", "call-sites"]);
}

#[test]
fn a_finding_shows_its_line_and_sets_the_status() {
    let run = "mirpipe run --plugin test.so --passes act two.mir --set act.what=find";
    (Scratch::new().run(run).exits(1))
        .says(&["told to find", "two.mir:", "$edi = MOV32ri 5", "found by `act` in `first`"])
        .prints(&["findings   2"]);
}

#[test]
fn verify_each_blames_the_pass_that_broke_the_function() {
    let scratch = Scratch::new();
    scratch.ok(EDIT);
    scratch.ok(&format!("{EDIT} --verify-each --skip act"));
    let ran = scratch.run(&format!("{EDIT} --verify-each --report json")).exits(1);
    let report = ran.says(&["after the edits of `act`"]).report();
    let findings = report.functions().flat_map(|function| &function.findings);
    let blame: Vec<_> = findings.map(|each| (each.pass.as_str(), each.after.as_deref())).collect();
    assert_eq!(blame, [("wants-values", Some("act")); 2]);
}

#[test]
fn times_and_statistics_name_each_pass() {
    let run = "mirpipe run --plugin test.so --passes history,act two.mir --time-passes --stats";
    Scratch::new().ok(run).says(&["%  history (final)", "all passes", " 2 act (final): things"]);
}

#[test]
fn the_output_is_the_same_for_any_number_of_jobs() {
    let scratch = Scratch::new();
    scratch.sample_ir("x86_64");
    let run = |jobs: u32| {
        let flags = format!("--jobs {jobs} --report json --print-after-all --stats -o out{jobs}");
        let inputs = "sample.ll two.mir \"$REPOSITORY/examples/sample/recording\"";
        let ran = scratch.ok(&format!("mirpipe run o2-debug {inputs} {flags}"));
        (ran.stdout, ran.stderr)
    };
    let serial = run(1);
    for jobs in [2, 7] {
        assert!(run(jobs) == serial, "--jobs {jobs} differs");
        scratch.ok(&format!("diff -r out1 out{jobs}"));
    }
}

#[test]
fn completions_load_in_bash_and_the_doctor_is_content() {
    let scratch = Scratch::new();
    let complete = "source <(mirpipe completions bash); COMP_WORDS=(mirpipe run --verify); \
                    COMP_CWORD=2; _mirpipe mirpipe --verify run; echo \"${COMPREPLY[@]}\"";
    scratch.ok(complete).prints(&["--verify-each"]);
    scratch.ok("mirpipe doctor").prints(&["pipeline o2-debug: 13 passes", "LLVM", "bridge"]);
}

#[test]
fn a_log_filter_meant_for_another_program_is_ignored() {
    let ran = Scratch::new().ok("RUST_LOG='foo=debug/re.*,app[span{a=1}]=debug' mirpipe pipelines");
    assert_eq!(ran.prints(&["o2-debug"]).stderr, "");
}
