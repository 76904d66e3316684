//! Pipeline files: how they may be written, and how mistakes are shown.

use crate::support::Scratch;

#[test]
fn a_mistake_gets_its_line_and_a_suggestion_before_any_work() {
    let cases: &[(&str, &[&str])] = &[
        ("passes = [\n'histroy']", &["p.toml:3:1", "unknown pass", "did you mean `history`"]),
        ("pases = []", &["p.toml:2:1", "unknown key", "did you mean `passes`"]),
        ("llc_args = []\npasses = []", &["p.toml:2:1", "did you mean `llc-args`"]),
        ("[[passes]]\nname = 'act'\noption = {}", &["p.toml:4:1", "did you mean `options`"]),
        ("[[passes]]\nname = 'act'\noptions.amuont = 2", &["p.toml:4:9", "did you mean `amount`"]),
        ("[[passes]]\nname = 'act'\noptions.amount = 'x'", &["p.toml:4:", "takes an integer"]),
        ("[[passes]]\nname = 'act'\noptions.amount = 1.5", &["p.toml:4:", "found float"]),
        ("[[passes]]\nname = 'act'\noptions.amount = 99999999999999999999", &["p.toml:4:"]),
        ("[[passes]]\nname = 'act'\noptions.refuse = true", &["p.toml:3:", "told to refuse"]),
        ("[[passes]]\nname = 'act'\nstages = ['fianl']", &["p.toml:4:", "did you mean `final`"]),
        ("[[passes]]\nname = 'history'\nstages = ['isel']", &["p.toml:4:", "it runs at final"]),
        ("[[passes]]\nname = 'history'\nstages = []", &["p.toml:3:", "runs at no stage"]),
        ("[[passes]]\nstages = []", &["p.toml:2:", "has no `name`"]),
        ("passes = ['count-ranges', 'history']", &["p.toml:2:11", "move `count-ranges` after"]),
        ("passes = ['count-ranges']", &["p.toml:2:11", "add `history` before"]),
        ("passes = 'history'", &["p.toml:2:10", "expected an array"]),
        ("passes = ['history'", &["p.toml:2:"]),
        ("version = 3\nnovelty = 1", &["p.toml:2:11", "up to version 2, not 3"]),
        ("passes =\u{a0}[]", &["p.toml:2:", "U+00A0"]),
        ("passes = [“history”]", &["p.toml:2:", "U+201C"]),
        ("", &["has no `passes`"]),
    ];
    let scratch = Scratch::new();
    for (text, words) in cases {
        scratch.write("p.toml", format!("plugins = ['test.so']\n{text}"));
        let ran = scratch.refused("mirpipe run p.toml absent.mir", words);
        assert!(!ran.stderr.contains("absent.mir"));
    }
}

#[test]
fn every_way_of_saving_a_pipeline_gives_the_same_report() {
    let plain = "version = 1\npasses = [\"history\", \"call-sites\"]\n";
    let variants = [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        format!("# Größe\n\n\t{}", plain.trim_end().replace(" = ", "\t=\t")),
        "passes = [ # first\n  'history',\n  { name = 'call-sites' },\n]".into(),
        "[[passes]]\nname = 'history'\n[[passes]]\n\"name\" = 'call-sites'\n".into(),
    ];
    let scratch = Scratch::new();
    let expected = scratch.ok("mirpipe run late-only two.mir --report text").stdout;
    for text in variants {
        scratch.write("my pipelines/é.toml", text);
        let ran = scratch.ok("mirpipe run 'my pipelines/é.toml' two.mir --report text");
        assert_eq!(ran.stdout, expected);
    }
}

#[test]
fn plugins_are_found_from_the_pipelines_folder() {
    let scratch = Scratch::new();
    scratch.write("sub/p.toml", "plugins = ['../test.so']\npasses = ['history', 'count-ranges']");
    scratch.ok("mirpipe run sub/p.toml two.mir --stats").says(&["3 count-ranges (final): ranges"]);
    scratch.write("sub/p.toml", "plugins = ['test.so']\npasses = []");
    scratch.refused("mirpipe run sub/p.toml two.mir", &["p.toml:1:12", "does not exist"]);
}

#[test]
fn options_come_from_the_file_and_then_from_the_command_line() {
    let scratch = Scratch::new();
    scratch.write("p.toml", "plugins = ['test.so']\n[[passes]]\nname = 'act'\noptions.amount = 4");
    let run = "mirpipe run p.toml two.mir";
    scratch.ok(run).prints(&["things: 8"]);
    scratch.ok(&format!("{run} --set act.amount=21")).prints(&["things: 42"]);
    scratch.refused(&format!("{run} --set act.amount=many"), &["takes an integer"]);
    scratch.refused(&format!("{run} --set act.amout=1"), &["did you mean `amount`"]);
    scratch.refused(&format!("{run} --set history.x=1"), &["unknown pass `history`"]);
    scratch.refused(&format!("{run} --set amount"), &["PASS.OPTION=VALUE"]);
}

#[test]
fn an_entry_may_restrict_its_stages() {
    let scratch = Scratch::new();
    scratch.write("p.toml", "plugins = ['test.so']\n[[passes]]\nname = 'act'\nstages = ['isel']");
    let ran = scratch.ok("mirpipe run p.toml two.mir").says(&["final stage", "has no pass"]);
    assert!(!ran.stdout.contains("things"));
    scratch.ok("mirpipe run p.toml two.mir --stage isel").prints(&["things: 2"]);
}

#[test]
fn shipped_pipelines_work_by_name_and_can_be_copied() {
    let scratch = Scratch::new();
    let listed = scratch.ok("mirpipe pipelines | cut -d' ' -f1").stdout;
    let files = scratch.ok("ls \"$REPOSITORY/pipelines\" | sed 's/.toml$//'").stdout;
    assert_eq!(listed, files);
    for name in listed.lines() {
        let copied = format!("mirpipe pipelines {name} >p.toml && mirpipe run p.toml two.mir");
        let named = format!("mirpipe run {name} two.mir");
        assert_eq!(scratch.ok(&copied).stdout, scratch.ok(&named).stdout);
    }
    scratch.refused("mirpipe run o2debug", &["did you mean `o2-debug`"]);
    scratch.refused("mirpipe run absent.toml", &["cannot read the pipeline absent.toml"]);
    scratch.refused("mirpipe run two.mir", &["the pipeline comes first"]);
}

#[test]
fn a_pipeline_that_would_leave_an_object_without_locations_is_refused() {
    let scratch = Scratch::new();
    scratch.sample_ir("x86_64");
    let run = "mirpipe run o2-debug sample.ll -o a.o --skip history";
    scratch.refused(run, &["no locations", "add `history`, or leave out `live-debug-values`"]);
    scratch.ok(&format!("{run},live-debug-values"));
    scratch.ok("llvm-dwarfdump-22 a.o").prints(&["DW_AT_location"]);
}

#[test]
fn a_version_1_pipeline_runs_what_its_shipped_successor_runs() {
    let scratch = Scratch::new();
    let runs = |pipeline: &str| {
        let report = scratch.ok(&format!("mirpipe run {pipeline} --report json")).report();
        let runs = report.functions().flat_map(|function| &function.runs);
        runs.map(|run| (run.pass.clone(), run.stage, run.counts.clone())).collect::<Vec<_>>()
    };
    assert_eq!(runs("\"$REPOSITORY/host/tests/version-1/o2-debug.toml\""), runs("o2-debug"));
}

#[test]
fn the_options_and_stages_of_version_1_s_live_debug_variables_keep_their_meaning() {
    let scratch = Scratch::new();
    let runs = |keys: &str| {
        let pass = format!("{{ name = 'live-debug-variables', {keys} }}");
        scratch.write("old.toml", format!("version = 1\npasses = [{pass}]"));
        let report = scratch.ok("mirpipe run old.toml --report json").report();
        let runs = report.functions().flat_map(|function| &function.runs);
        let runs: Vec<_> = runs.collect();
        let emitted = runs.iter().any(|run| format!("{:?}", run.counts).contains("emitted"));
        let names: std::collections::BTreeSet<_> =
            runs.iter().map(|run| run.pass.clone()).collect();
        (names.into_iter().collect::<Vec<_>>().join(" "), emitted)
    };
    let all = "live-debug-variables note-readers recover-numbers".to_owned();
    assert_eq!(runs("options = { mend = false, emit = true }"), (all.clone(), true));
    assert_eq!(runs("options = { mend = true, emit = false }"), (all, false));
    let later = runs("stages = ['pre-regalloc', 'post-regalloc', 'final']");
    assert_eq!(later, ("live-debug-variables recover-numbers".into(), true));
    scratch.refused("mirpipe run --passes recover-numbers", &["live-debug-variables"]);
}
