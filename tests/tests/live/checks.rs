//! `--check-code`, `--strict` and `mirpipe audit`.

use crate::launcher::{FAULTY_PIPELINE, check_in_gdb};
use crate::{Project, assert_has, stderr};
use mirpipe_tests::{Result, run};
use std::fs;
use std::process::Output;

/// Each function's size depends on a macro, and `caller` reaches past both.
const SOURCE: &str = "
#define CALLS(n) _Pragma(\"unroll\") for (int i = 0; i < n; i++) use(i * x)
void use(int);
static int last(int x);
int caller(int x) { return last(x) + 1; }
void one(int x) { CALLS(ONE); }
void two(int x) { CALLS(TWO); }
__attribute__((noinline)) static int last(int x) { use(x); return x; }
";

/// Compiles with a clang that defines the macros in one way alone, in another under `-g0`, and in
/// a third when the pipeline runs, which stands for a pass that changes the code.
fn check_code(with_g: [u8; 2], without_g: [u8; 2], ours: [u8; 2]) -> Result<(Project, Output)> {
    let project = Project::new()?;
    project.mock_llvm()?;
    fs::write(project.at("sizes.c"), SOURCE)?;
    let [with_g, without_g, ours] =
        [with_g, without_g, ours].map(|[one, two]| format!("sizes='-DONE={one} -DTWO={two}'"));
    let script = format!(
        r#"{with_g}
        case "$*" in *-g0*) {without_g};; esac
        [ "$(echo "$MIRPIPE_BRIDGE" | cut -d' ' -f3)" = 0 ] || {ours}
        exec clang-22 $sizes "$@""#
    );
    project.script("llvm/bin/clang", &script)?;
    let output = project.mirpipe("cc --check-code llvm/bin/clang -O2 -g -c sizes.c").output()?;
    Ok((project, output))
}

#[test]
fn other_code_fails_with_the_functions_name_and_leaves_no_object() -> Result<()> {
    let (project, output) = check_code([2, 2], [2, 2], [2, 9])?;
    assert_eq!(output.status.code(), Some(1));
    let line = "mirpipe: error: sizes.c: the code of `two` differs from the compiler's\n";
    assert_eq!(stderr(&output), line);
    assert!(!project.at("sizes.o").exists());
    Ok(())
}

#[test]
fn each_function_may_have_either_of_clangs_forms() -> Result<()> {
    let (project, output) = check_code([2, 2], [9, 9], [9, 2])?;
    assert!(output.status.success(), "{}", stderr(&output));
    let sections = run(&mut project.tool("llvm-objdump-22", "-h sizes.o"))?;
    assert!(sections.contains(".debug_info") && !sections.contains(".text.one"), "{sections}");

    let (_, output) = check_code([2, 2], [9, 9], [9, 5])?;
    assert_has(&stderr(&output), "the code of `two` differs");
    Ok(())
}

#[test]
fn the_order_of_pseudo_probes_is_no_difference() -> Result<()> {
    let project = Project::new()?;
    let function = |n| format!("int f{n}(int x) {{ return x > {n} ? use(x) + {n} : 0; }}\n");
    let functions: String = (0..40).map(function).collect();
    fs::write(project.at("many.c"), format!("int use(int);\n{functions}"))?;
    let command = "cc --strict --check-code clang-22 -O2 -g -fpseudo-probe-for-profiling -c many.c";
    run(&mut project.mirpipe(command)).map(drop)
}

#[test]
fn the_check_changes_no_file_and_no_message() -> Result<()> {
    let project = Project::new()?;
    let flags = "-O2 -g -Weverything -MD -MJ entry -fstack-usage -fsave-optimization-record";
    let mut seen = Vec::new();
    for option in ["", "--check-code"] {
        let command = format!("cc {option} clang-22 {flags} -c work.c main.c");
        let output = project.mirpipe(&command).output()?;
        assert_has(&stderr(&output), "warning");
        let read = |name: std::path::PathBuf| Ok((fs::read(project.at(&name))?, name));
        let files = project.files()?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        seen.push((output, files));
    }
    assert!(seen[0] == seen[1]);
    run(&mut project.tool("clang-22", "work.o main.o -o program"))?;
    check_in_gdb(&project, "program")
}

#[test]
fn strict_fails_where_a_compile_would_pass_through() -> Result<()> {
    let project = Project::new()?;
    fs::write(project.at("faulty.toml"), FAULTY_PIPELINE)?;
    for (command, why) in [
        ("gcc", "gcc is not clang 22"),
        ("clang-22 -fno-integrated-as", "the code is written as assembly text"),
        ("clang-22 --target=powerpc64le-linux-gnu", "unknown target"),
        ("--pipeline faulty.toml clang-22", "check-locations found a fault"),
    ] {
        let output =
            project.mirpipe(&format!("cc --strict {command} -O2 -g -c work.c")).output()?;
        assert_eq!(output.status.code(), Some(1), "{command}");
        assert_has(&stderr(&output), &format!("would keep the compiler's debug info: {why}"));
        assert_eq!(stderr(&output).lines().count(), 1);
        assert!(!project.at("work.o").exists());
    }
    // Nobody expects a gain without debug info.
    run(&mut project.mirpipe("cc --strict gcc -O2 -c work.c")).map(drop)
}

#[test]
fn an_audit_names_each_unit_that_mirpipe_did_not_write() -> Result<()> {
    let project = Project::new()?;
    fs::write(project.at("start.s"), "nop\n.section .note.GNU-stack\n")?;
    fs::write(project.at("data.c"), "int no_functions = 1;\n")?;
    let audit = |file: &str| {
        let output = project.mirpipe(&format!("audit {file}")).output()?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned() + &stderr(&output);
        Result::Ok((output.status.code(), text))
    };
    let link = "cc --pipeline late-only clang-22 -O2 -g work.c start.s data.c main.o -o program";
    run(&mut project.mirpipe("cc clang-22 -O2 -g -c main.c"))?;
    run(&mut project.mirpipe(link))?;
    let version = env!("CARGO_PKG_VERSION");
    let (status, text) = audit("program")?;
    assert_eq!(status, Some(0), "{text}");
    assert_has(&text, &format!("ok        work.c (mirpipe {version}, pipeline late-only)\n"));
    assert_has(&text, &format!("ok        main.c (mirpipe {version}, pipeline o2-debug)\n"));

    run(&mut project.tool("clang-22", "-O2 -g -c main.c"))?;
    run(&mut project.mirpipe(link))?;
    let (status, text) = audit("program")?;
    assert_eq!(status, Some(1));
    assert_has(&text, "MISSING   main.c\nUnits with mirpipe's debug info: 2 of 3\n");

    run(&mut project.tool("llvm-strip-22", "program"))?;
    for (file, why) in [("program", "has no debug info"), ("work.c", "cannot audit work.c")] {
        let (status, text) = audit(file)?;
        assert_eq!(status, Some(2));
        assert_has(&text, why);
    }
    Ok(())
}
