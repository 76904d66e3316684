//! Link-time optimisation, where a linker generates the code.

use crate::launcher::{FAULTY_PIPELINE, check_in_gdb};
use crate::{Project, assert_has, stderr};
use mirpipe_tests::{Result, Target, gdb, run};
use std::fs;

/// With the calls inlined, `scaled` would be a constant that stock shows too.
const APART: &str = "-O2 -g -fno-inline-functions -fPIC -Wl,--export-dynamic -Qunused-arguments";

fn compiled(lto: &str) -> Result<Project> {
    let project = Project::new()?;
    let source = fs::read_to_string(project.at("main.c"))?;
    let opaque = source.replace("\nvoid ", "\n__attribute__((used, optnone, noinline)) void ");
    fs::write(project.at("main.c"), opaque.replace("work(14)", "work(14 + sink)"))?;
    run(&mut project.mirpipe(&format!("cc --strict clang-22 {APART} {lto} -c work.c main.c")))?;
    Ok(project)
}

fn check_is_stocks(project: &Project, program: &str) -> Result<()> {
    let shown = gdb(Target::X86_64, &project.at(program), "stop", &["up", "print scaled"])?;
    assert_has(&shown, "$1 = <optimized out>");
    Ok(())
}

#[test]
fn both_kinds_gain_under_both_linkers_with_the_same_code() -> Result<()> {
    for lto in ["-flto=thin", "-flto"] {
        let project = compiled(lto)?;
        for linker in ["lld", "bfd"] {
            let link = format!("{APART} {lto} -fuse-ld={linker} work.o main.o -o program");
            run(&mut project.tool("clang-22", &link))?;
            check_is_stocks(&project, "program")?;
            let code = project.code("program")?;
            run(&mut project.mirpipe(&format!("cc --strict --check-code clang-22 {link}")))?;
            assert_eq!(code, project.code("program")?, "{lto} {linker}");
            check_in_gdb(&project, "program")?;
        }
    }
    Ok(())
}

#[test]
fn the_thinlto_cache_serves_only_what_the_same_pipeline_made() -> Result<()> {
    let project = compiled("-flto=thin")?;
    for cache in ["lld -Wl,--thinlto-cache-dir=lld", "bfd -Wl,-plugin-opt,cache-dir=bfd"] {
        let link = format!("{APART} -flto=thin -fuse-ld={cache} work.o main.o -o program");
        let ours = |pipeline| {
            let output = project
                .mirpipe(&format!("-v cc --pipeline {pipeline} clang-22 {link}"))
                .output()?;
            project.read("program").map(|program| (program, stderr(&output).contains("on work.c")))
        };
        run(&mut project.tool("clang-22", &link))?;
        let (first, ran_passes) = ours("o2-debug")?;
        assert!(ran_passes);
        check_in_gdb(&project, "program")?;
        assert!(ours("verify")?.0 != first);

        // A module that comes from the cache runs no pass.
        assert!(ours("o2-debug")? == (first, false));
        run(&mut project.tool("clang-22", &link))?;
        check_is_stocks(&project, "program")?;
    }
    Ok(())
}

#[test]
fn a_failing_pass_costs_only_its_own_module_and_is_never_cached() -> Result<()> {
    let project = compiled("-flto=thin")?;
    fs::write(project.at("faulty.toml"), FAULTY_PIPELINE)?;
    let link = format!("{APART} -flto=thin -fuse-ld=lld work.o main.o -o program");
    run(&mut project.tool("clang-22", &link))?;
    let code = project.code("program")?;
    for _ in 0..2 {
        let command =
            format!("cc --pipeline faulty.toml clang-22 {link} -Wl,--thinlto-cache-dir=c");
        let output = project.mirpipe(&command).output()?;
        assert_has(&stderr(&output), "mirpipe: work.c keeps the compiler's debug info: check-loc");
        assert_eq!(stderr(&output).lines().count(), 1);
        assert_eq!(code, project.code("program")?);
        check_is_stocks(&project, "program")?;
    }
    Ok(())
}

#[test]
fn a_distributed_back_end_gains() -> Result<()> {
    let project = compiled("-flto=thin")?;
    let index = format!("{APART} -flto=thin -fuse-ld=lld -Wl,--thinlto-index-only work.o main.o");
    run(&mut project.tool("clang-22", &index))?;
    for name in ["work", "main"] {
        let flags = format!("-O2 -fPIC -x ir {name}.o -fthinlto-index={name}.o.thinlto.bc -c");
        run(&mut project.mirpipe(&format!("cc --check-code clang-22 {flags} -o {name}.native")))?;
    }
    run(&mut project.tool("clang-22", "work.native main.native -o program"))?;
    check_in_gdb(&project, "program")
}

#[test]
fn a_link_that_does_not_prove_the_capture_leaves_no_trace_of_it() -> Result<()> {
    for lto in ["-flto=thin", "-flto"] {
        let project = compiled(lto)?;
        let link = format!("clang-22 {APART} {lto} -fuse-ld=lld work.o main.o -o program");
        let mut codes = Vec::new();
        for mut command in [
            project.tool("env", &link),
            project.mirpipe(&format!("cc --strict --pipeline late-only {link}")),
        ] {
            run(&mut command)?;
            assert!(
                !project.read("program")?.windows(8).any(|it| it == b"mirpipe."),
                "{command:?}"
            );
            codes.push(project.code("program")?);
        }
        assert_eq!(codes[0], codes[1], "{lto}");
    }
    Ok(())
}
