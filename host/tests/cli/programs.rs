//! `explain` and `compare` on objects and linked programs.

use crate::support::Scratch;
use serde_json::{Value, json};

const LIBRARY: &str = "\
long get(void); void put(long);
__attribute__((always_inline)) static inline void twice(long n) { long m = n * 3; put(m); put(0); }
long work(long kept) {
  long lost = get();
  put(lost);
  put(kept + 1);

  twice(kept);
  return 1;
}
long known(long given) {
  put(given);
  return 2;
}
long unknown(long given) {
  put(given);
  return 3;
}
long relay(long passed) { return unknown(passed) + 1; }
";

/// `unknown` gets its argument from `relay`, which gets it from nowhere that lasts.
const MAIN: &str = "\
long work(long), known(long), relay(long); volatile long sink;
__attribute__((noinline)) long get(void) { return sink; }
void put(long value) { sink = value; }
int main(void) { work(get()); known(7); relay(get()); return 0; }
";

const FLAGS: &str = "-O2 -g -fno-inline-functions -fPIC";

fn sources() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("src/a.c", LIBRARY);
    scratch.write("src/main.c", MAIN);
    scratch
}

/// Builds `build/program` with `compiler`, and lists the compile of `a.c`.
fn built(compiler: &str) -> Scratch {
    let scratch = sources();
    let compile = format!("{compiler} @flags -MD -MF a.d -c ../src/a.c -o a.o");
    scratch.write(
        "build/flags",
        format!("{FLAGS} -ftime-trace=a.trace --serialize-diagnostics a.dia"),
    );
    let entry =
        json!([{"directory": scratch.path("build"), "file": "../src/a.c", "command": compile}]);
    scratch.write("build/compile_commands.json", entry.to_string());
    scratch
        .ok(&format!("cd build && {compile} && {compiler} {FLAGS} ../src/main.c a.o -o program"));
    scratch
}

#[test]
fn explain_finds_places_and_causes_and_leaves_the_build_alone() {
    let scratch = built("mirpipe cc clang-22");
    let files = || scratch.ok("find . -printf '%p %T@ %s\\n' | sort").stdout;
    let before = files();
    let answer = scratch.ok("mirpipe explain build/program --at a.c:6 -p build").prints(&[
        "a.c:6 at 0x",
        "kept (a.c:3): in $",
        "lost (a.c:4): optimized out",
        "pass:  live-debug-values",
        "cause: the last copy of the value was overwritten",
        "(a.c:5)\n      try:   stop before that instruction",
    ]);
    assert_eq!(files(), before);

    let address = answer.stdout.split([' ', ',']).nth(2).unwrap();
    let again = scratch.ok(&format!("mirpipe explain build/program --at {address} -p build"));
    assert_eq!(again.stdout, answer.stdout);
    scratch
        .ok("gdb -nx -batch -ex 'break a.c:6' build/program")
        .prints(&[&format!("at {address}:")]);

    let explain = |rest: &str| format!("mirpipe explain build/program {rest}");
    scratch
        .ok(&explain("--at a.c:6 --at a.c:13 -p build"))
        .prints(&[&answer.stdout, "a.c:13 at 0x"]);
    scratch.ok(&explain("--at a.c:13 --at a.c:6 --variable lost")).prints(&["lost (a.c:4)"]);
    let inlined = scratch.ok(&explain("--at src/a.c:2 --function twice --variable n"));
    assert!(
        !inlined.prints(&["inlined call of twice at a.c:8:3", "n (a.c:2)"]).stdout.contains("kept")
    );
    scratch.ok(&explain("--at a.c:6")).prints(&["lost (a.c:4): optimized out"]).says(&["-p"]);
    scratch
        .ok(&explain("--function work -p build"))
        .prints(&["lines 5-6, 8-9 of a.c", "overwritten"]);
    scratch
        .ok("mirpipe explain build/a.o --at 0x0 -p build")
        .prints(&["in work+0x0", "not assigned"]);
    scratch.refused(&explain("--at a.c:6 --variable lsot"), &["lsot", "lost"]);
    scratch.refused(&explain("--at a.c:6 --function known"), &["known", "work"]);
    scratch.refused(&explain("--at b.c:6"), &["b.c", "a.c"]);
    scratch.refused(&explain("--at a.c:600"), &["no code"]);
    scratch.refused(&explain("--at 0xfffffff"), &["no function"]);
    scratch.refused(&explain("--at a.c:6 -p src"), &["compile_commands.json"]);

    scratch.write("src/a.c", LIBRARY.replace("kept + 1", "kept * kept"));
    let stale = scratch.ok(&explain("--at a.c:6 -p build")).says(&["compiles to other code"]);
    assert!(!stale.stdout.contains("cause:"));
}

#[test]
fn explain_says_what_mirpipe_would_add_and_runs_only_clang() {
    let scratch = built("clang-22");
    let command = "mirpipe explain build/program --function work --variable m -p build";
    scratch.ok(command).prints(&["mirpipe has it as", "build with `mirpipe cc`"]);
    let entry = json!([{"directory": ".", "file": "../src/a.c", "arguments": ["touch", "ran"]}]);
    scratch.write("build/compile_commands.json", entry.to_string());
    scratch.ok(command).says(&["`touch` does not run clang"]);
    assert!(!scratch.path("build/ran").exists());
}

#[test]
fn an_entry_value_counts_only_if_a_caller_supplies_it() {
    for compiler in ["clang-22", "gcc", "aarch64-linux-gnu-gcc", "mirpipe cc clang-22"] {
        let scratch = sources();
        scratch
            .ok(&format!("{compiler} {FLAGS} src/*.c -o program && {compiler} {FLAGS} -c src/a.c"));
        let at =
            |file: &str, line: u32| scratch.ok(&format!("mirpipe explain {file} --at a.c:{line}"));
        at("program", 13).prints(&["given (a.c:11): = ", "entry($", "1 of 1 calls supply"]);
        at("program", 17).prints(&["given (a.c:15): optimized out", "no caller supplies"]);
        at("a.o", 13).prints(&["no caller supplies"]);
    }
}

#[test]
fn compare_measures_every_form_of_dwarf_as_llvm_dwarfdump_does() {
    let scratch = sources();
    let json = |command: &str| serde_json::from_str::<Value>(&scratch.ok(command).stdout).unwrap();
    let total = |ours: &Value, side| {
        ours["covered"][side].as_u64().unwrap() + ours["unsupplied"][side].as_u64().unwrap()
    };
    for (compiler, forms) in [
        ("gcc", &["-gdwarf-4", "-gz", "-gdwarf64"][..]),
        (
            "clang-22",
            &["-gdwarf-4", "-gz=zstd", "-gsplit-dwarf", "-fuse-ld=lld -fdebug-types-section"],
        ),
    ] {
        let build = format!("{compiler} {FLAGS} -ffunction-sections src/*.c");
        let llvm = json(&format!("{build} -o plain && llvm-dwarfdump-22 --statistics plain"));
        let covered = &llvm["sum_all_local_vars(#bytes in parent scope covered by DW_AT_location)"];
        let parameters = &llvm["sum_all_params(#bytes in parent scope covered by DW_AT_location)"];
        for form in forms {
            let ours = json(&format!(
                "{build} {form} -o other && {build} {form} -r -o other.o && mirpipe compare other.o other > /dev/null \
                 && mirpipe compare plain other --report json"
            ));
            assert_eq!(total(&ours, "b"), covered.as_u64().unwrap() + parameters.as_u64().unwrap());
            assert_eq!(ours["functions"], json!([]), "{compiler} {form}");
        }
    }
}

#[test]
fn compare_gates_a_build_and_refuses_what_it_cannot_measure() {
    let scratch = sources();
    scratch.ok(&format!(
        "clang-22 {FLAGS} -c src/a.c -o stock.json && mirpipe cc clang-22 {FLAGS} -c src/a.c -o ours \
         && clang-22 -O2 -c src/a.c -o bare.o && clang-22 {FLAGS} -gsplit-dwarf -c src/a.c -o split.o \
         && rm split.dwo && ar rc all.a bare.o && head -c 200 ours > cut.o"
    ));
    scratch.ok("mirpipe compare stock.json ours").prints(&["m (a.c:2, in twice at a.c:8:3)"]);
    scratch.run("mirpipe compare ours stock.json").exits(1).prints(&["less than A"]);
    scratch.refused("mirpipe compare ours bare.o", &["bare.o", "no debug info"]);
    scratch.refused("mirpipe compare ours split.o", &["split.dwo is missing"]);
    scratch.refused("mirpipe compare ours all.a", &["archive"]);
    scratch.refused("mirpipe compare ours cut.o", &["cut.o"]);

    let whole = std::fs::read(scratch.path("ours")).unwrap();
    for at in (0..whole.len()).step_by(whole.len() / 60) {
        let mut damaged = whole.clone();
        damaged[at] ^= 0xa5;
        scratch.write("damaged.o", damaged);
        let ran = scratch.run("mirpipe explain damaged.o --at a.c:6");
        assert!(
            matches!(ran.code, Some(0 | 2)) && !ran.stderr.contains("panicked"),
            "byte {at}: {ran:?}"
        );
    }
}

#[test]
fn explain_names_the_pass_of_the_optimiser_that_lost_a_value() {
    let scratch = Scratch::new();
    scratch.write(
        "a.c",
        "void put(long);
         static void inner(long *p) { long second = p[2]; put(2); put(3); }
         void work(long *p) {
           long first = p[1];
           put(1);
           inner(p);
         }",
    );
    let compile = "mirpipe cc clang-22 -O2 -g -c a.c";
    let entry = json!([{"directory": scratch.path(""), "file": "a.c", "command": compile}]);
    scratch.write("compile_commands.json", entry.to_string());
    scratch.ok(compile);
    for variable in ["first", "second"] {
        scratch
            .ok(&format!("mirpipe explain a.o --function work --variable {variable} -p ."))
            .prints(&["stage: optimised", "cause: LLVM's EarlyCSEPass removed a load"]);
    }
}

#[test]
fn explain_follows_the_cause_through_one_gap() {
    let scratch = Scratch::new();
    scratch.write(
        "a.c",
        "void put(long); long get(void);
         void work(long *p) {
           long last = p[1];
           put(1);
           while (get()) last = get();
           put(2);
           put(3);
         }",
    );
    let compile = "mirpipe cc clang-22 -O2 -g -c a.c";
    let entry = json!([{"directory": scratch.path(""), "file": "a.c", "command": compile}]);
    scratch.write("compile_commands.json", entry.to_string());
    scratch.ok(compile);
    let at =
        |line| scratch.ok(&format!("mirpipe explain a.o --at a.c:{line} --variable last -p ."));
    at(4).prints(&["removed a load"]);
    at(7).prints(&["cause: not assigned yet, or differently on paths"]);
}
