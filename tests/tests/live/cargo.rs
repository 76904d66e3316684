//! `mirpipe cargo`

use crate::launcher::check_in_gdb;
use crate::{Project, assert_has, stderr};
use mirpipe_tests::{Result, run};
use std::fs;
use std::process::Command;

const MAIN: &str = r#"
use std::hint::black_box;

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn stop() {
    black_box(());
}

fn main() {
    let work: fn(i32, fn(i32), extern "C" fn()) -> i32 = library::work;
    black_box(black_box(work)(14, |it| _ = black_box(it), stop));
}
"#;

const LIBRARY: &str = r#"
#[inline(never)]
pub fn work(seed: i32, consume: fn(i32), stop: extern "C" fn()) -> i32 {
    let scaled = seed * 3 + 1;
    consume(scaled);
    stop();
    seed
}
"#;

const PROGRAM: &str = "target/release/program";

/// A program with a dependency, which holds the variable that only mirpipe shows.
fn project(profile: &str) -> Result<Project> {
    let project = Project::new()?;
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2024'\n");
    let rest = "[dependencies]\nlibrary.path = 'library'\n[profile.release]\ndebug = true\n";
    fs::create_dir_all(project.at("library/src"))?;
    fs::create_dir(project.at("src"))?;
    fs::write(project.at("Cargo.toml"), package("program") + rest + profile)?;
    fs::write(project.at("library/Cargo.toml"), package("library"))?;
    fs::write(project.at("src/main.rs"), MAIN)?;
    fs::write(project.at("library/src/lib.rs"), LIBRARY)?;
    Ok(project)
}

/// Returns Cargo's messages.
fn build(mut cargo: Command) -> Result<String> {
    let output = cargo.args(["build", "--release", "--target-dir", "target"]).output()?;
    assert!(output.status.success(), "{}", stderr(&output));
    Ok(stderr(&output))
}

#[test]
fn a_dependency_gains_with_the_same_code_after_a_build_without_mirpipe() -> Result<()> {
    for profile in ["", "lto = true", "incremental = true"] {
        let project = project(profile)?;
        build(project.tool("cargo", ""))?;
        let code = project.code(PROGRAM)?;
        build(project.mirpipe("cargo --strict"))?;
        assert!(code == project.code(PROGRAM)?, "{profile}");
        check_in_gdb(&project, PROGRAM)?;
    }
    Ok(())
}

#[test]
fn cargo_builds_again_exactly_when_the_pipeline_changes() -> Result<()> {
    let project = project("")?;
    // rustc's own LLVM must not be forced on this linker.
    fs::create_dir(project.at(".cargo"))?;
    project.script("checked-clang", r#"[ -z "$LD_PRELOAD" ] && exec clang-22 "$@""#)?;
    fs::write(project.at(".cargo/config.toml"), "target.'cfg(unix)'.linker = './checked-clang'")?;
    let compiles = |command| build(command).map(|it| it.contains("Compiling library"));
    assert!(compiles(project.mirpipe("cargo --strict --pipeline late-only"))?);
    assert!(compiles(project.mirpipe("cargo --strict"))?);
    assert!(!compiles(project.mirpipe("cargo --strict"))?);
    assert!(compiles(project.tool("cargo", ""))?);
    Ok(())
}

#[test]
fn a_rustc_with_another_llvm_gets_one_line() -> Result<()> {
    let project = project("")?;
    let script = r#"[ "$*" = "--print sysroot" ] && echo /other || exec rustc "$@""#;
    let rustc = project.script("other-rustc", script)?;
    let mut command = project.mirpipe("cargo");
    command.env("RUSTC", rustc);
    let messages = build(command)?;
    assert_has(&messages, "keeps the compiler's debug info: rustc has no LLVM 22 in /other/lib");
    assert_eq!(messages.matches("mirpipe:").count(), 1);
    run(&mut project.tool(&project.at(PROGRAM).to_string_lossy(), "")).map(drop)
}
