//! `explain` and `compare` on pipelines and saved reports.

use crate::support::Scratch;
use serde_json::Value;

/// `lost` is overwritten by the second call, and nothing can bring it back.
const PROGRAM: &str = "\
long get(void); void put(long);
long work(long kept) {
  long lost = get();
  put(lost);
  put(kept + 1);
  return kept;
}
long other(long given) { put(given); return 0; }
";

fn compiled() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.c", PROGRAM);
    scratch.ok("clang-22 --target=x86_64-linux-gnu -O2 -g -fPIC -S -emit-llvm a.c -o a.ll");
    scratch
}

#[test]
fn explain_names_the_lines_stage_instruction_and_cause_of_a_gap() {
    let scratch = compiled();
    scratch.ok("mirpipe explain o2-debug a.ll --function work --variable lost").prints(&[
        "lines 4-6 of a.c",
        "pass:  live-debug-values",
        "stage: final",
        "cause: the last copy of the value was overwritten",
        "at:    CALL64pcrel32 target-flags(x86-plt) @put, csr_64 (a.c:4)",
    ]);
    scratch.ok("mirpipe explain o2-debug a.ll --function wor --call put").prints(&[
        "argument 1 in $rdi has no value",
        "at:    $rdi = MOV64rr $rax",
        "argument 1 in $rdi = $rbx + 1",
    ]);
    let command = "mirpipe explain o2-debug a.ll --function";
    scratch.refused(&format!("{command} work --variable lsot"), &["lsot", "lost"]);
    scratch.refused(&format!("{command} worky"), &["worky", "work"]);
    scratch.refused(&format!("{command} o"), &["2 functions"]);
}

#[test]
fn compare_fails_only_when_b_covers_less_beyond_the_tolerance() {
    let scratch = compiled();
    scratch.write("poor.toml", "version = 1\npasses = [\"call-sites\"]\n");
    scratch.ok("mirpipe compare poor.toml o2-debug a.ll").prints(&["work", "kept (a.c:2): 0 ->"]);
    scratch.run("mirpipe compare o2-debug poor.toml a.ll").exits(1).prints(&["-100.0%"]);
    scratch.ok("mirpipe compare o2-debug poor.toml a.ll --tolerance 100");
    scratch.ok("mirpipe run o2-debug a.ll --report json > 'a|b.json'");
    scratch.ok("mirpipe compare 'a|b.json' o2-debug a.ll").prints(&["functions that differ: 0"]);
    let markdown = "mirpipe compare 'a|b.json' poor.toml a.ll --report markdown";
    scratch.run(markdown).exits(1).prints(&["| A: a\\|b.json |", "| | kept (a.c:2) |"]);
    scratch.write("bad.json", "{\"version\": 1, \"inputs\": 3}");
    scratch.refused("mirpipe compare bad.json o2-debug a.ll", &["bad.json", "line 1"]);
    scratch.refused("mirpipe compare stock o2-debug two.mir", &["needs LLVM IR"]);
    scratch.refused("mirpipe compare 'a|b.json' late-only two.mir", &["instructions"]);
}

#[test]
fn the_stock_side_measures_what_llvm_dwarfdump_does() {
    for target in ["x86_64", "aarch64"] {
        let scratch = Scratch::new();
        scratch.sample_ir(target);
        let json =
            |command: &str| serde_json::from_str::<Value>(&scratch.ok(command).stdout).unwrap();
        let ours = json("mirpipe compare stock late-only sample.ll --tolerance 100 --report json");
        let llvm = json(
            "llc-22 -O2 -relocation-model=pic -emit-call-site-info -filetype=obj sample.ll -o s.o \
             && llvm-dwarfdump-22 --statistics s.o",
        );
        let covered = "sum_all_variables(#bytes in parent scope covered by DW_AT_location)";
        assert_eq!(
            ["covered", "unsupplied"].map(|it| ours[it]["a"].as_u64().unwrap()).iter().sum::<u64>(),
            llvm[covered].as_u64().unwrap()
        );
        assert_eq!(ours["arguments"]["a"], llvm["#call site parameter DIEs"]);
    }
}

#[test]
fn names_are_demangled_and_found_by_their_source_names() {
    let scratch = Scratch::new();
    scratch
        .write("box.h", "void put(long);\ninline void show(long shown) { put(shown); put(0); }\n");
    scratch.write(
        "a.cpp",
        "#include \"box.h\"\nnamespace shop { template <class T> struct Box { T open(T); };\n\
         template <class T> T Box<T>::open(T key) { show(key); return 0; }\n\
         template struct Box<int>; template struct Box<long>; }\n",
    );
    scratch.ok("clang-22 --target=x86_64-linux-gnu -O2 -g -S -emit-llvm a.cpp");
    let text =
        scratch.ok("mirpipe run o2-debug a.ll --report text --filter 'Box<int>::open'").prints(&[
            "function shop::Box<int>::open(int)",
            "shown (box.h:2, in show at a.cpp:3:44)",
            "call put (box.h:2)",
        ]);
    assert!(!text.stdout.contains("_Z") && !text.stdout.contains("<long>"), "{}", text.stdout);
    let explain = "mirpipe explain o2-debug a.ll --function";
    scratch.refused(&format!("{explain} box::OPEN"), &["2 functions", "shop::Box<…>::open(long)"]);
    let text = scratch
        .ok(&format!("{explain} 'Box::open(long)' --call put"))
        .prints(&["call to put (box.h:2)"]);
    assert!(!text.stdout.contains("_Z"), "{}", text.stdout);
}

#[test]
fn a_report_from_before_files_and_source_names_is_read_whole() {
    let scratch = compiled();
    let saved = include_str!("../version-1/report.json");
    scratch.write("BASE.JSON", saved);
    let read = mirpipe_report::Report::from_json(saved).unwrap().json();
    assert_has(&serde_json::from_str(&read).unwrap(), &serde_json::from_str(saved).unwrap());
    scratch.ok("cp BASE.JSON base && mirpipe compare BASE.JSON base").prints(&["differ: 0"]);
    scratch.write("poor.json", "version = 1\npasses = [\"call-sites\"]\n");
    scratch.run("mirpipe compare base poor.json a.ll").exits(1).prints(&["kept (line 2)"]);
}

fn assert_has(new: &Value, old: &Value) {
    match old {
        Value::Object(fields) => fields.iter().for_each(|(key, old)| assert_has(&new[key], old)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, old)| assert_has(&new[at], old))
        }
        _ => assert_eq!(new, old),
    }
}
