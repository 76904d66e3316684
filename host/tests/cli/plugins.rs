//! Loading plugins, and surviving bad ones.

use crate::support::{PROGRAM, Scratch, library};

const ACT: &str = "mirpipe run --plugin test.so --passes act two.mir --set act.what";

#[test]
fn a_checkout_loads_every_plugin_from_its_library() {
    let history = library("mirpipe_history").display().to_string();
    let ran = Scratch::new().ok("mirpipe plugins").prints(&[&history, "target aarch64", "stages"]);
    assert!(!ran.stdout.contains("built in"), "{}", ran.stdout);
    assert_eq!(ran.stderr, "");
}

#[test]
fn a_lone_program_falls_back_on_the_plugins_linked_into_it() {
    let scratch = Scratch::new();
    scratch.ok(&format!("mkdir bin && cp '{PROGRAM}' bin"));
    let listed = scratch.ok("bin/mirpipe plugins").prints(&["built in"]).stdout;
    assert!(!listed.contains(".so"), "{listed}");
    let run = "mirpipe run o2-debug --report text";
    assert_eq!(scratch.ok(&format!("bin/{run}")).stdout, scratch.ok(run).stdout);
}

#[test]
fn a_library_on_the_path_wins_and_a_bad_neighbour_is_only_skipped() {
    let scratch = Scratch::new();
    scratch.write("mine/junk.so", "junk");
    std::fs::copy(library("mirpipe_history"), scratch.path("mine/history.so")).unwrap();
    let path = "MIRPIPE_PLUGIN_PATH=absent:mine:test.so";
    (scratch.ok(&format!("{path} mirpipe plugins")))
        .prints(&["mine/history.so", "pass act", "amount = 1: How much to count"])
        .says(&["mine/junk.so"]);
    scratch.run(&format!("{path} mirpipe doctor")).exits(1).prints(&["PROBLEM", "junk.so"]);
}

#[test]
fn a_file_that_is_no_whole_plugin_gets_a_short_message() {
    let scratch = Scratch::new();
    let whole = std::fs::read(library("test_plugin")).unwrap();
    for length in [100, 5000, whole.len() / 2, whole.len() - 1] {
        scratch.write("cut.so", &whole[..length]);
        scratch.refused("mirpipe plugins --plugin cut.so", &["cut.so", "truncated"]);
    }
    scratch.ok("echo 'int f(void) { return 1; }' | cc -shared -fPIC -xc - -o other.so");
    scratch.refused("mirpipe plugins --plugin other.so", &["other.so", "not a mirpipe plugin"]);
    scratch.refused("mirpipe plugins --plugin two.mir", &["two.mir", "not a 64-bit ELF"]);
    scratch.refused("mirpipe plugins --plugin absent.so", &["absent.so", "No such file"]);
}

#[test]
fn a_failure_names_plugin_pass_and_function_and_spares_the_output() {
    let scratch = Scratch::new();
    scratch.write("out.mir", "earlier");
    let cases = [
        ("panic", "src/lib.rs"),
        ("panic", "told to panic"),
        ("fly", "cannot fly"),
        ("remove-code", "only debug instructions"),
    ];
    for (what, message) in cases {
        let words = ["test.so", "pass `act`", "function `first`", message];
        let ran = scratch.refused(&format!("{ACT}={what} -o out.mir"), &words);
        assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
        assert_eq!(scratch.read("out.mir"), "earlier");
    }
}

#[test]
fn a_targets_panic_is_an_error_that_names_it() {
    let scratch = Scratch::new();
    scratch.write("bare.mir", "---\nname: f\nbody: |\n  bb.0:\n    NOOP\n...\n");
    let run = "mirpipe run late-only bare.mir --plugin test.so --target";
    scratch.refused(&format!("{run} broken"), &["target `broken`", "no opcodes today"]);
    scratch.refused(&format!("{run} fatal-triple"), &["target `broken`", "the triple is fatal"]);
}

#[test]
fn a_plugins_tracing_reaches_the_host_when_it_is_asked_for() {
    let scratch = Scratch::new();
    let words = ["DEBUG", "pass=act function=second", "test_plugin: told to log blocks=1"];
    scratch.ok(&format!("{ACT}=log -vv")).says(&words);
    scratch.ok(&format!("RUST_LOG=test_plugin=debug {ACT}=log")).says(&words);
    assert_eq!(scratch.ok(&format!("RUST_LOG=another=debug {ACT}=log")).stderr, "");
    assert_eq!(scratch.ok(&format!("{ACT}=log")).stderr, "");
}

#[test]
fn the_misuse_of_a_fact_fails_the_pass() {
    let scratch = Scratch::new();
    let act =
        |what| format!("mirpipe run --plugin test.so --passes act two.mir --set act.what={what}");
    scratch.refused(&act("read"), &["pass `act`", "reads the fact `history`", "`needs` or `uses`"]);
    scratch.refused(&act("publish"), &["pass `act`", "publishes the fact `history`", "`provides`"]);
    let malformed = ["the fact `history` cannot be decoded"];
    scratch.refused("mirpipe run --plugin test.so --passes mimic two.mir", &malformed);
    let run = "mirpipe run --plugin test.so --passes mimic,count-ranges two.mir";
    scratch.refused(run, &malformed).says(&["pass `count-ranges`"]);
}
