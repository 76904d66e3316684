//! What gdb shows of values that LLVM's selection drops, delays or misdescribes.

use mirpipe_tests::{Result, Target, assert_same_code, compile, gdb, root, run, stock, tool};
use std::path::Path;

struct Claim {
    function: &'static str,
    variable: &'static str,
    value: &'static str,
    must_show: bool,
}

fn claims() -> Vec<Claim> {
    let claim = |line: &'static str| {
        let (kind, rest) = line.trim_matches(['/', '*', ' ']).split_once(": ")?;
        let (name, value) = rest.split_once(" = ")?;
        let (function, variable) = name.split_once('.')?;
        Some(Claim { function, variable, value, must_show: kind == "shows" })
    };
    include_str!("values.c").lines().filter_map(claim).collect()
}

/// The claims that `object` fails.
fn failures(target: Target, object: &Path) -> Result<Vec<String>> {
    let claims = claims();
    let mut commands = Vec::new();
    for at_stop in claims.chunk_by(|a, b| a.function == b.function) {
        commands.push("up".to_owned());
        for Claim { function, variable, value, .. } in at_stop {
            commands.push(format!("echo \\n{function}.{variable} ="));
            commands.push(format!("output (long){variable} == {value}"));
        }
        commands.extend(["echo \\n".into(), "continue".into()]);
    }
    let program = object.with_extension("");
    target.link(&[object], &program)?;
    let shown =
        gdb(target, &program, "stop", &commands.iter().map(|it| &**it).collect::<Vec<_>>())?;
    let failure = |claim: &Claim| {
        let name = format!("{}.{} =", claim.function, claim.variable);
        match shown.lines().find_map(|line| line.strip_prefix(&name)) {
            Some("1") => None,
            Some("") if !claim.must_show => None,
            Some("") => Some(format!("{name} absent")),
            other => Some(format!("{name} wrong: {other:?}")),
        }
    };
    Ok(claims.iter().filter_map(failure).collect())
}

#[test]
fn dropped_values_are_restored_and_stale_ones_ended() -> Result<()> {
    // Without key instructions, the loads of a macro share one location.
    let modes = ["-gkey-instructions", "-gno-key-instructions"];
    for (target, mode) in Target::ALL.into_iter().flat_map(|each| modes.map(|mode| (each, mode))) {
        let folder = tempfile::tempdir()?;
        let at = |name: &str| folder.path().join(name);
        let source = root().join("tests/tests/selection/values.c");
        target.emit_ir(&source, &[mode, "-Xclang", "-disable-llvm-passes"], &at("raw.ll"))?;
        run(tool("opt-22")
            .args(["-S", "-passes=mem2reg"])
            .arg(at("raw.ll"))
            .arg("-o")
            .arg(at("a.ll")))?;
        stock(&at("a.ll"), &[], &at("stock.o"))?;
        assert!(failures(target, &at("stock.o"))?.len() >= 4, "{target}: LLVM needs no help");
        for pipeline in ["o2-debug", "o2-varloc"] {
            compile(pipeline, &at("a.ll"), &["--verify-each"], &at("ours.o"))?;
            assert_same_code(&at("stock.o"), &at("ours.o"))?;
            assert_eq!(failures(target, &at("ours.o"))?, [""; 0], "{target}, {mode}, {pipeline}");
        }
    }
    Ok(())
}
