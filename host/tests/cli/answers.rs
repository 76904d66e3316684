//! `explain`, `compare` and the HTML page.

use crate::support::Scratch;
use serde_json::Value;

/// `lost` is overwritten by the second call, and nothing can bring it back.
const PROGRAM: &str = "\
long get(void); void put(long);
long work(long kept) {
  long lost = get();
  put(lost);
  put(kept + 1); // </script><b>text</b>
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
        "lines 4-6",
        "stage: final",
        "cause: the last copy of the value was overwritten",
        "at:    CALL64pcrel32 target-flags(x86-plt) @put, csr_64 (line 4)",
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
    scratch.ok("mirpipe compare poor.toml o2-debug a.ll").prints(&["work", "kept (line 2): 0 ->"]);
    scratch.run("mirpipe compare o2-debug poor.toml a.ll").exits(1).prints(&["-100.0%"]);
    scratch.ok("mirpipe compare o2-debug poor.toml a.ll --tolerance 100");
    scratch.ok("mirpipe run o2-debug a.ll --report json > 'a|b.json'");
    scratch.ok("mirpipe compare 'a|b.json' o2-debug a.ll").prints(&["functions that differ: 0"]);
    let markdown = "mirpipe compare 'a|b.json' poor.toml a.ll --report markdown";
    scratch.run(markdown).exits(1).prints(&["| A: a\\|b.json |", "| | kept (line 2) |"]);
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
        assert_eq!(ours["covered"]["a"].as_u64().unwrap(), llvm[covered].as_u64().unwrap());
        assert_eq!(ours["arguments"]["a"], llvm["#call site parameter DIEs"]);
    }
}

/// What Chromium makes of the page at `#place`, without the page's data and script.
fn rendered(scratch: &Scratch, place: &str) -> String {
    let page = scratch.ok(&format!(
        "chromium --headless --disable-gpu --no-first-run --disable-background-networking \
         --disable-component-update --user-data-dir=profile $([ $EUID = 0 ] && echo --no-sandbox) \
         --dump-dom \"file://$PWD/page.html#{place}\""
    ));
    let (_, body) = page.stdout.split_once("<nav").unwrap();
    body.split_once("</main>").unwrap().0.into()
}

#[test]
fn the_page_sorts_by_coverage_and_shows_source_ranges_gaps_and_calls_as_text() {
    let scratch = compiled();
    scratch.ok("mirpipe run o2-debug a.ll --report html --report-file page.html");
    let index = rendered(&scratch, "0");
    assert!(index.find(">work<").unwrap() < index.find(">other<").unwrap(), "{index}");
    let function = rendered(&scratch, "0-0");
    for part in [
        "put(kept + 1); // &lt;/script&gt;&lt;b&gt;text&lt;/b&gt;</span>",
        "class=\"place\" title=\"$rbx\"",
        "class=\"gap\" title=\"the last copy of the value was overwritten",
        ">$rdi = $rbx + 1<",
    ] {
        assert!(function.contains(part), "no `{part}` in {function}");
    }
}
