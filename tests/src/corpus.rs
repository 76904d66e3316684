//! Real programs. They come from packages on demand, and are never committed.

use crate::judge::Program;
use crate::{Result, Target, cached, fingerprint, keep, run, stock, tool};
use std::fs;
use std::path::{Path, PathBuf};

/// The programs in C and C++. The stb libraries come smallest first.
pub const CLANG: [&str; 7] = [
    "stb_sprintf",
    "stb_image_write",
    "stb_truetype",
    "stb_vorbis",
    "stb_image",
    "interpreter",
    "json",
];

/// The program in Rust.
pub const RUST: &str = "words";

/// The programs that only campaigns use, since Cargo must fetch them.
pub const FROM_CRATES: [&str; 6] = ["lz4", "lz4hc", "lz4frame", "xxhash", "zstd_v05", "sqlite3"];

/// Where the programs from [`csmith`] find their header.
pub const CSMITH_HEADERS: &str = "-I/usr/include/csmith";

/// The program `name`, as a unit of a shared library.
pub fn program(name: &str) -> Result<Program> {
    let file = format!("{name}.c");
    let source = match name {
        "interpreter" => keep(&file, include_str!("../corpus/interpreter.c"))?,
        "json" => keep("json.cpp", include_str!("../corpus/json.cpp"))?,
        RUST => keep("words.rs", include_str!("../corpus/words.rs"))?,
        "sqlite3" => unpacked("libsqlite3-sys", "0.41.0")?.join("sqlite3").join(file),
        "lvm" => unpacked("lua-src", "551.1.1")?.join("lua-5.4.9").join(file),
        "zstd_v05" => unpacked("zstd-sys", "2.2.1+zstd.1.6.0")?.join("zstd/lib/legacy").join(file),
        _ if FROM_CRATES.contains(&name) => {
            unpacked("lz4-sys", "1.11.1+lz4-1.10.0")?.join("liblz4/lib").join(file)
        }
        _ if CLANG.contains(&name) => {
            let macro_name = name.to_uppercase();
            keep(&file, &format!("#define {macro_name}_IMPLEMENTATION\n#include <stb/{name}.h>\n"))?
        }
        _ => return Err(format!("the corpus has no program `{name}`").into()),
    };
    Ok(Program::of(&source).with_flags(&["-fPIC"]))
}

/// The folder of a crate, which Cargo fetches if it has not yet.
fn unpacked(name: &str, version: &str) -> Result<PathBuf> {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let home =
        home.or_else(|| Some(std::env::home_dir()?.join(".cargo"))).ok_or("Cargo has no home")?;
    let find = || {
        let registries = home.join("registry/src").read_dir().ok()?.flatten();
        registries
            .map(|it| it.path().join(format!("{name}-{version}")))
            .find(|it| it.join(".cargo-ok").exists())
    };
    if find().is_none() {
        run(tool(env!("CARGO")).args(["info", &format!("{name}@{version}")]))?;
    }
    Ok(find().ok_or(format!("Cargo did not unpack {name}"))?)
}

/// The optimised IR of the program `name`.
pub fn ir(name: &str, target: Target) -> Result<PathBuf> {
    let source = program(name)?.source;
    cached(&format!("ir/{}/{target}/{name}.ll", fingerprint(&source)), |ir| match name {
        RUST => rust_ir(&source, target, ir),
        _ => target.emit_ir(&source, &[], ir),
    })
}

/// The stock object of `ir`, with more `arguments` for llc.
pub fn stock_object(ir: &Path, arguments: &[&str]) -> Result<PathBuf> {
    let name = format!("stock/{}.o", fingerprint((fs::read(ir)?, arguments)));
    cached(&name, |object| stock(ir, arguments, object))
}

/// `ir` with its locations but no debug record, so that LLVM makes no debug instruction of it.
pub fn without_records(ir: &Path) -> Result<PathBuf> {
    let text = fs::read_to_string(ir)?;
    let bare: Vec<_> = text.lines().filter(|it| !it.trim_start().starts_with("#dbg_")).collect();
    if bare.len() == text.lines().count() {
        return Err(format!("{} has no record", ir.display()).into());
    }
    keep("bare.ll", &bare.join("\n"))
}

/// A random C program that prints a checksum. Those with odd seeds keep a frame pointer.
pub fn csmith(seed: u64) -> Result<Program> {
    let size = ["--max-funcs", "5", "--max-block-depth", "4", "--max-array-len-per-dim", "5"];
    let source = cached(&format!("csmith/{}/csmith-{seed}.c", fingerprint(size)), |source| {
        let mut csmith = tool("csmith");
        // It leaves a file in the folder that it runs in.
        csmith
            .args(["--seed", &seed.to_string()])
            .args(size)
            .current_dir(source.with_file_name(""));
        Ok(fs::write(source, run(&mut csmith)?)?)
    })?;
    let frame = if seed % 2 == 1 { "-fno-omit-frame-pointer" } else { "-fomit-frame-pointer" };
    Ok(Program::of(&source).with_flags(&[CSMITH_HEADERS, frame]))
}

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
