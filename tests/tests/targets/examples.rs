//! The example plugins, built outside the tree and loaded into an unchanged host.

use mirpipe_tests::{Result, emulated_gdb, mirpipe, root, run, tool};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Copies an example to `outside`, and builds it there.
fn build_example(name: &str, outside: &Path) -> Result<PathBuf> {
    let copy = outside.join(name);
    run(tool("cp").arg("-R").arg(root().join("examples").join(name)).arg(&copy))?;
    build(&copy, &fs::read_to_string(copy.join("Cargo.toml"))?, "../..")
}

/// Tests and builds a crate whose `manifest` calls this checkout `checkout`. Gives its library.
fn build(folder: &Path, manifest: &str, checkout: &str) -> Result<PathBuf> {
    fs::write(folder.join("Cargo.toml"), manifest.replace(checkout, &root().to_string_lossy()))?;
    // The checkout's versions are the ones that Cargo has already fetched.
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let products = Path::new(env!("CARGO_TARGET_TMPDIR")).join("examples");
    for command in ["test", "build"] {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([command, "--offline"]).current_dir(folder).env("CARGO_TARGET_DIR", &products);
        run(cargo.env("CARGO_PROFILE_DEV_DEBUG", "false"))?;
    }
    let name = folder.file_name().ok_or("the folder has no name")?.to_string_lossy();
    Ok(products.join(format!("debug/lib{}.so", name.replace('-', "_"))))
}

#[test]
fn the_guide_gives_a_tested_and_loaded_pass() -> Result<()> {
    let guide = fs::read_to_string(root().join("docs/plugins.md"))?;
    let block = |language: &str| {
        let rest = guide.split_once(&format!("```{language}\n")).map(|(_, rest)| rest);
        rest.and_then(|rest| rest.split("```").next()).ok_or("the guide lacks a code block")
    };
    let outside = tempfile::tempdir()?;
    let new = ["new", "--lib", "--vcs=none", "number-calls"];
    run(Command::new(env!("CARGO")).args(new).current_dir(&outside))?;
    let folder = outside.path().join("number-calls");
    fs::write(folder.join("src/lib.rs"), block("rust")?)?;
    let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
    let library =
        build(&folder, &manifest.replace("[dependencies]", block("toml")?), "../mirpipe")?;
    let listed = run(mirpipe().args(["plugins", "--plugin"]).arg(library))?;
    assert!(listed.contains("number-calls"), "{listed}");
    Ok(())
}

#[test]
fn examples_work_outside_the_tree() -> Result<()> {
    let outside = tempfile::tempdir()?;
    let target = build_example("target-riscv64", outside.path())?;
    let pass = build_example("pass-undescribed", outside.path())?;
    let shell = |line: &str| run(tool("sh").args(["-c", line]).current_dir(&outside));
    shell("clang-22 --target=riscv64-linux-gnu -O2 -g -S -emit-llvm target-riscv64/calls.c")?;
    shell("llc-22 -O2 -emit-call-site-info -stop-after=livedebugvalues calls.ll -o calls.mir")?;

    let host = |arguments: &str, plugins: &[&Path]| -> Result<(Option<i32>, String)> {
        let mut command = mirpipe();
        command.args(arguments.split(' ')).current_dir(&outside);
        command.args(plugins.iter().flat_map(|&plugin| ["--plugin".as_ref(), plugin]));
        let output = command.output()?;
        Ok((output.status.code(), String::from_utf8([output.stdout, output.stderr].concat())?))
    };
    let expect = |(status, text): (Option<i32>, String), code, parts: &[&str]| {
        assert!(status == Some(code) && parts.iter().all(|part| text.contains(part)), "{text}");
    };

    let report = "run late-only calls.mir --report text";
    expect(host(report, &[])?, 2, &["unknown target `riscv64"]);
    let arguments = ["$x10 = 0x12345678", "$x11 = $x8 + 5", "$x12 = sext32(entry($x11) << 3)"];
    expect(host(report, &[&target])?, 0, &arguments);

    let strict = "run --passes undescribed --set undescribed.strict=true calls.mir --stats";
    expect(host(strict, &[&pass, &target])?, 0, &["undescribed (final): described"]);
    let mir = fs::read_to_string(outside.path().join("calls.mir"))?;
    fs::write(outside.path().join("calls.mir"), mir.replace("SLLIW", "RORIW"))?;
    expect(host(strict, &[&pass, &target])?, 1, &["riscv64 does not describe RORIW"]);
    relaxed_code_keeps_its_ranges(&target, outside.path())
}

/// The linker shortens each call, so every distance in `relaxed.c` changes after it is compiled.
fn relaxed_code_keeps_its_ranges(plugin: &Path, folder: &Path) -> Result<()> {
    let [object, program] = ["relaxed.o", "relaxed"].map(|name| folder.join(name));
    let clang = ["clang-22", "--target=riscv64-linux-gnu", "-O2", "-g"];
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let mut compile = mirpipe();
        compile
            .env("MIRPIPE_PLUGIN_PATH", plugin)
            .args(["cc", "--strict"])
            .args(clang)
            .args([version, "-c"]);
        run(compile.arg(root().join("tests/tests/targets/relaxed.c")).arg("-o").arg(&object))?;
        run(tool(clang[0])
            .args(&clang[1..])
            .args(["-static", "-fuse-ld=lld"])
            .arg(&object)
            .arg("-o")
            .arg(&program))?;
        let code = run(tool("llvm-objdump-22").arg("--disassemble-symbols=price").arg(&program))?;
        assert!(code.contains("<stop>") && !code.contains("auipc\tra"), "{code}");
        let round = ["up", "print total", "print hours", "print rate@entry", "continue"];
        let shown = emulated_gdb("riscv64", &program, "stop", &[&round[..], &round[..2]].concat())?;
        for value in ["$1 = 7200", "$2 = 8", "$3 = 11", "$4 = 13"] {
            assert!(shown.contains(value), "{version}: {shown}");
        }
    }
    Ok(())
}
