//! What can and cannot be an input.

use crate::support::{MIR, Scratch};

#[test]
fn the_wrong_kind_of_file_is_named() {
    let scratch = Scratch::new();
    scratch.write("empty.mir", "");
    scratch.write("blank.ll", "\u{feff}\r\n");
    scratch.write("main.c", "int f(void);");
    scratch.write("main.mir", "#include <stdio.h>\nint main(void) {}\n");
    scratch.write("notes", "hello");
    scratch.write("noise", [0, 159, 146, 150]);
    scratch.write("p.toml", "passes = []");
    scratch.ok("cc -c main.c -o object.ll && mkdir hollow && truncate -s 3G huge.mir");
    scratch.ok("echo '; ModuleID' >huge.ll && truncate -s 3G huge.ll");
    let cases = [
        ("empty.mir", "is empty"),
        ("blank.ll", "is empty"),
        ("main.c", "is source code"),
        ("main.mir", "is source code"),
        ("object.ll", "is an object file"),
        ("notes", "not LLVM IR or MIR"),
        ("noise", "binary data"),
        ("p.toml", "only the first argument"),
        ("hollow", "holds no"),
        ("huge.mir", "over 2 GiB"),
        ("huge.ll", "over 2 GiB"),
        ("absent.mir", "No such file"),
    ];
    for (name, cause) in cases {
        scratch.refused(&format!("mirpipe run late-only {name}"), &[name, cause]);
    }
}

#[test]
fn content_decides_the_kind_however_late_it_shows() {
    let scratch = Scratch::new();
    scratch.write("mir.ll", "# a comment\n".repeat(10_000) + MIR);
    scratch.ok("mirpipe run late-only mir.ll").prints(&["2 functions"]);
}

#[test]
fn a_parse_error_shows_file_line_column_and_snippet() {
    let scratch = Scratch::new();
    let text = MIR.replace("MOV32rr $edi", "MOV32rr $nope");
    let line = 1 + text.lines().position(|line| line.contains("$nope")).unwrap();
    scratch.write("bad.mir", text);
    let place = format!("bad.mir:{line}:");
    scratch.refused("mirpipe run late-only bad.mir", &[&place, "MOV32rr $nope", "^^^^"]);
}

#[test]
fn standard_input_and_output_carry_mir_unchanged() {
    let ran = Scratch::new().ok("mirpipe run late-only - -o - <two.mir").says(&["<stdin>: x86_64"]);
    assert_eq!(ran.stdout, MIR);
}

#[test]
fn the_target_comes_from_the_triple_or_from_the_flag() {
    let scratch = Scratch::new();
    scratch.write("bare.mir", "---\nname: f\nbody: |\n  bb.0:\n    RET undef $lr\n...\n");
    scratch.write("mips.mir", MIR.replace("x86_64-unknown", "mips-unknown"));
    let run = "mirpipe run late-only";
    scratch.refused(&format!("{run} bare.mir"), &["names no target", "--target"]);
    scratch.ok(&format!("{run} bare.mir --target aarch64")).prints(&["aarch64, 1 function"]);
    scratch.ok(&format!("{run} bare.mir --target aarch64-linux-gnu")).prints(&["aarch64, 1"]);
    scratch.refused(&format!("{run} bare.mir --target arch64"), &["did you mean `aarch64`"]);
    scratch.refused(&format!("{run} mips.mir"), &["unknown target `mips-unknown", "x86_64"]);
    scratch.ok(&format!("{run} mips.mir --target x86_64"));
}

#[test]
fn a_folder_gives_its_files_in_order_and_one_bad_file_spares_the_rest() {
    let scratch = Scratch::new();
    for name in ["in/b.mir", "in/a b/c.mir", "in/v1.2.mir", "in/.hidden.mir", "in/README"] {
        scratch.write(name, MIR);
    }
    scratch.write("in/bad.mir", "");
    let ran = scratch.refused("mirpipe run late-only in -o out --report json", &["in/bad.mir"]);
    let paths: Vec<_> = ran.report().inputs.into_iter().map(|input| input.path).collect();
    assert_eq!(paths, ["in/a b/c.mir", "in/b.mir", "in/v1.2.mir"]);
    assert_eq!(scratch.list("out"), ["a b", "b.mir", "v1.2.mir"]);
    assert_eq!(scratch.read("out/a b/c.mir"), MIR);
    scratch.ok("mirpipe run late-only two.mir in/b.mir").prints(&["total: 2 inputs", "14 of 24"]);
}
