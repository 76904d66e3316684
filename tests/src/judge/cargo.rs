//! Builds a program in Rust as its users would: with Cargo, and with a dependency.

use super::{Build, Compiler, Level, Program, name};
use crate::{Result, mirpipe, run, tool};
use std::fs;
use std::path::{Path, PathBuf};

const MANIFEST: &str = r#"
[package]
name = "driver"
edition = "2024"

[dependencies]
serde_json = "1"

[workspace]

[profile.release]
debug = true
"#;

/// Makes `executable` of `program`, linked with `objects`.
pub(super) fn build(
    build: &Build,
    program: &Program,
    objects: &[PathBuf],
    executable: &Path,
) -> Result<()> {
    let mut cargo = match build.compiler {
        Compiler::Gcc => return Err("GCC does not compile Rust".into()),
        Compiler::Stock => tool("cargo"),
        Compiler::Mirpipe => {
            let mut command = mirpipe();
            let pipeline = build.pipeline.iter().flat_map(|it| ["--pipeline", it]);
            command.args(["cargo", "--strict"]).args(pipeline);
            command
        }
    };
    let package = executable.with_file_name("package");
    fs::create_dir_all(package.join("src"))?;
    fs::write(package.join("Cargo.toml"), MANIFEST)?;
    fs::write(package.join("Cargo.lock"), include_str!("../../../Cargo.lock"))?;
    fs::copy(&program.source, package.join("src/main.rs"))?;
    let triple = format!("{}-unknown-linux-gnu", build.target);
    cargo.args(["build", "--release", "--target-dir=target", "--target", &triple]);
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags(program, objects).join("\x1f"));
    cargo.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", level(build.level)?);
    for flag in program.flags.iter().filter(|it| it.starts_with("-flto")) {
        cargo.env("CARGO_PROFILE_RELEASE_LTO", if flag == "-flto=thin" { "thin" } else { "fat" });
    }
    run(cargo.current_dir(&package))?;
    Ok(fs::rename(package.join(format!("target/{triple}/release/driver")), executable)?)
}

fn level(level: Level) -> Result<String> {
    match level {
        Level::Og | Level::Exact => Err(format!("rustc has no level {}", name(level)).into()),
        _ => Ok(name(level)[1..].into()),
    }
}

fn flags(program: &Program, objects: &[PathBuf]) -> Vec<String> {
    // The judge knows static data by its low address.
    let mut flags = vec!["-Crelocation-model=static".into()];
    flags.extend(program.flags.iter().filter(|it| it.starts_with("-C")).cloned());
    flags.extend(objects.iter().map(|it| format!("-Clink-arg={}", it.display())));
    flags.extend(program.link.iter().flatten().map(|it| format!("-Clink-arg={it}")));
    flags
}
