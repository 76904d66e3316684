//! Outputs never damage what was there.

use crate::support::{MIR, Scratch};

const RUN: &str = "mirpipe run late-only two.mir";

#[test]
fn a_write_that_fails_leaves_the_earlier_file_and_no_other() {
    let scratch = Scratch::new();
    scratch.write("out/result.mir", "earlier");
    scratch.refused(&format!("ulimit -f 1; {RUN} -o out/result.mir"), &["cannot write out/result"]);
    assert_eq!(scratch.read("out/result.mir"), "earlier");
    assert_eq!(scratch.list("out"), ["result.mir"]);
    scratch.refused(&format!("{RUN} -o absent/result.mir"), &["absent/result.mir", "No such file"]);
    scratch.refused(&format!("{RUN} >/dev/full"), &["No space left"]);
}

#[test]
fn a_signal_during_a_write_ends_the_run_once_no_temporary_file_is_left() {
    let scratch = Scratch::new();
    scratch.write("out/result.mir", "earlier");
    // The temporary file gets the earlier one's permissions just before it replaces it.
    scratch
        .write("signal.c", "int raise(int); int fchmod(int file, int mode) { return raise(15); }");
    scratch.ok("cc -shared -fPIC signal.c -o signal.so");
    scratch.ok(&format!("LD_PRELOAD=./signal.so {RUN} -o out/result.mir; test $? = 143"));
    assert_eq!(scratch.list("out"), ["result.mir"]);
    assert_eq!(scratch.read("out/result.mir"), MIR);
}

#[test]
fn links_pipes_and_permissions_survive() {
    let scratch = Scratch::new();
    scratch
        .ok(&format!("touch real; chmod 640 real; ln -s real link; {RUN} -o link; test -L link"));
    assert_eq!(scratch.read("real"), MIR);
    scratch.ok("stat -c %a real").prints(&["640"]);
    scratch.ok(&format!("umask 022; {RUN} -o new --report none; stat -c %a new")).prints(&["644"]);
    scratch.ok(&format!("mkfifo pipe; cat pipe >copy & {RUN} -o pipe && wait && test -p pipe"));
    assert_eq!(scratch.read("copy"), MIR);
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let scratch = Scratch::new();
    // Descriptor 4 is a pipe whose only reader has been closed.
    let closed = "rm -f pipe; mkfifo pipe; exec 3<>pipe 4>pipe 3<&-;";
    for command in [RUN, "mirpipe plugins", "mirpipe completions bash", "mirpipe --help"] {
        assert_eq!(scratch.ok(&format!("{closed} {command} >&4")).stderr, "");
    }
    scratch.ok(&format!("{closed} {RUN} -vv --print-after-all 2>&4")).prints(&["2 functions"]);
}

#[test]
fn an_output_that_would_replace_something_else_is_refused() {
    let scratch = Scratch::new();
    scratch.write("sub/two.mir", MIR);
    scratch.write("f.ll", "define void @f() { ret void }");
    scratch.refused(&format!("{RUN} sub/two.mir -o out"), &["would share a name"]);
    scratch.refused(&format!("{RUN} f.ll -o -"), &["cannot share"]);
    scratch.refused(&format!("{RUN} -o two.o"), &["makes MIR text"]);
    scratch.refused("mirpipe run late-only f.ll -o f.ll", &["makes an object"]);
    scratch.refused(&format!("{RUN} --report-file ./two.mir"), &["already uses it"]);
    assert_eq!(scratch.list(""), ["f.ll", "sub", "test.so", "two.mir"]);
    assert_eq!(scratch.read("two.mir"), MIR);
}

#[test]
fn the_report_can_go_to_a_file_and_be_read_back() {
    let scratch = Scratch::new();
    assert_eq!(scratch.ok(&format!("{RUN} --report json --report-file r.json")).stdout, "");
    let text = scratch.read("r.json");
    assert_eq!(mirpipe_report::Report::from_json(&text).unwrap().json(), text);
    let later = mirpipe_report::Report::from_json(r#"{"version": 2}"#).unwrap_err();
    assert!(later.to_string().contains("version 1, not 2"));
}

#[test]
fn artifacts_are_shown_or_saved_under_plain_names() {
    let scratch = Scratch::new();
    scratch.write(
        "odd.mir",
        MIR.replace("@second", "@\"../up\"").replace("name: second", "name: '../up'"),
    );
    let run = "mirpipe run --plugin test.so --passes act --set act.what=artifact odd.mir";
    scratch.ok(run).prints(&["made note.txt"]);
    scratch
        .ok(&format!("{run} --report text"))
        .prints(&["note.txt of act (final)\n    about first"]);
    scratch.ok(&format!("{run} --artifacts notes"));
    let names = scratch.list("notes");
    assert_eq!(names.len(), 2);
    assert_eq!(scratch.read(&format!("notes/{}", names[0])), "about ../up\n");
    assert_eq!(scratch.read("notes/first.final.act.note.txt"), "about first\n");
}

#[test]
fn only_a_terminal_gets_colour_and_no_color_turns_it_off() {
    let scratch = Scratch::new();
    let on_terminal = |setting: &str| {
        let command = format!("{setting} TERM=xterm script -qec 'mirpipe run nothing' /dev/null");
        scratch.run(&command).exits(2).prints(&["unknown pipeline"]).stdout
    };
    assert!(on_terminal("").contains('\x1b'));
    assert!(!on_terminal("NO_COLOR=1").contains('\x1b'));
    assert!(!scratch.run("TERM=xterm mirpipe run nothing").stderr.contains('\x1b'));
}

#[test]
fn a_long_run_shows_progress_on_a_terminal() {
    let scratch = Scratch::new();
    // The input arrives only once the progress line has been seen.
    let command = "mkfifo slow.mir; touch seen
        (for _ in {1..600}; do grep -q 0/1 seen && break; sleep 0.1; done; cat two.mir >slow.mir) &
        TERM=xterm script -qefc 'stty cols 100 rows 24; mirpipe run late-only slow.mir' seen";
    scratch.ok(command).prints(&["0/1 inputs", "2 functions"]);
}

#[test]
fn an_output_never_replaces_its_input_or_the_report() {
    let scratch = Scratch::new();
    scratch.write("in.ir", "target triple = \"x86_64-linux-gnu\"\ndefine void @f() { ret void }\n");
    scratch.refused("mirpipe run late-only in.ir -o in.ir", &["already uses"]);
    scratch.refused("mirpipe run late-only in.ir -o a.cpp", &["cannot hold"]);
    scratch.refused(
        "mirpipe run late-only two.mir -o out/ --report-file out/two.mir",
        &["already uses"],
    );
    scratch.ok("echo kept > log && mirpipe run late-only two.mir --report-file /dev/stdout >> log");
    assert!(scratch.read("log").starts_with("kept\ntwo.mir"));
}
