//! Real programs, compiled to IR on demand and kept in the work folder.

use crate::{Result, Target, cached, fingerprint, run, stock, tool};
use std::fs;
use std::path::{Path, PathBuf};

/// The five stb libraries, smallest first.
pub const STB: [&str; 5] =
    ["stb_sprintf", "stb_image_write", "stb_truetype", "stb_vorbis", "stb_image"];

/// Every program: C, then Rust and C++.
pub const ALL: [&str; 8] = [STB[0], STB[1], STB[2], STB[3], STB[4], "interpreter", "words", "json"];

/// The IR of the program `name`.
pub fn ir(name: &str, target: Target) -> Result<PathBuf> {
    let (extension, text) = match name {
        "interpreter" => ("c", include_str!("../corpus/interpreter.c").to_owned()),
        "json" => ("cpp", include_str!("../corpus/json.cpp").to_owned()),
        "words" => ("rs", include_str!("../corpus/words.rs").to_owned()),
        _ if STB.contains(&name) => {
            let macro_name = name.to_uppercase();
            ("c", format!("#define {macro_name}_IMPLEMENTATION\n#include <stb/{name}.h>\n"))
        }
        _ => return Err(format!("the corpus has no program `{name}`").into()),
    };
    let folder = format!("{name}-{}", fingerprint(&text));
    let source = cached(&format!("{folder}/{name}.{extension}"), |it| Ok(fs::write(it, &text)?))?;
    cached(&format!("{folder}/{target}/{name}.ll"), |ir| match extension {
        "rs" => rust_ir(&source, target, ir),
        _ => target.emit_ir(&source, &[], ir),
    })
}

/// The stock object of `ir`, with more `arguments` for llc.
pub fn stock_object(ir: &Path, arguments: &[&str]) -> Result<PathBuf> {
    let name = format!("stock/{}.o", fingerprint((fs::read(ir)?, arguments)));
    cached(&name, |object| stock(ir, arguments, object))
}

/// Writes a random C program that prints a checksum. Compile it with [`CSMITH_FLAGS`].
pub fn csmith(seed: u64, source: &Path) -> Result<()> {
    let size = ["--max-funcs", "5", "--max-block-depth", "4", "--max-array-len-per-dim", "5"];
    // csmith leaves a file in the folder that it runs in.
    let folder = tempfile::tempdir()?;
    let mut csmith = tool("csmith");
    csmith.args(["--seed", &seed.to_string()]).args(size).current_dir(folder.path());
    Ok(fs::write(source, run(&mut csmith)?)?)
}

/// The program from [`csmith`] with this seed.
pub fn csmith_source(seed: u64) -> Result<PathBuf> {
    cached(&format!("csmith/csmith-{seed}.c"), |source| csmith(seed, source))
}

/// What clang needs for a program from [`csmith`].
pub const CSMITH_FLAGS: [&str; 2] = ["-w", "-I/usr/include/csmith"];

/// Only the host's standard library may be installed, so the IR is made for the host and then
/// given to `target`. The program uses nothing of either processor, and is never run.
fn rust_ir(source: &Path, target: Target, ir: &Path) -> Result<()> {
    let mut rustc = tool("rustc");
    rustc.args(["-O", "-g", "--crate-type=lib", "--emit=llvm-ir"]);
    run(rustc.arg(source).arg("-o").arg(ir))?;
    if target.name() == std::env::consts::ARCH {
        return Ok(());
    }
    let text = fs::read_to_string(ir)?.replace(" \"target-cpu\"=\"x86-64\"", "");
    let triple = format!("target triple = \"{target}-unknown-linux-gnu\"");
    let lines = text.lines().filter(|line| !line.starts_with("target datalayout"));
    let lines = lines.map(|line| if line.starts_with("target triple") { &triple } else { line });
    Ok(fs::write(ir, lines.collect::<Vec<_>>().join("\n"))?)
}
