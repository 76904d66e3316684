//! `live-debug-variables` around LLVM's real allocator and branch folding.

use mirpipe_tests::{
    Result, Statistics, Target, assert_same_code, compile, corpus, gdb, mirpipe, root, run, stock,
};
use std::path::{Path, PathBuf};

const NO_REFERENCES: &str = "-experimental-debug-variable-locations=false";

/// The IR of an input whose variables are in SSA form, and otherwise as written.
fn plain_ir(name: &str, target: Target, folder: &Path) -> Result<PathBuf> {
    let (source, ir) = (root().join("tests/tests/inputs").join(name), folder.join("input.ll"));
    target.emit_ir(&source, &["-Xclang", "-disable-llvm-passes"], &ir)?;
    run(mirpipe_tests::tool("opt-22").args(["-S", "-passes=mem2reg", "-o"]).arg(&ir).arg(&ir))?;
    Ok(ir)
}

/// What gdb prints for `expressions` in the caller of `stop`, at each of its first calls.
fn values(
    target: Target,
    object: &Path,
    calls: usize,
    expressions: &[&str],
) -> Result<Vec<String>> {
    let program = object.with_extension("");
    target.link(&[object], &program)?;
    let prints: Vec<_> = expressions.iter().map(|it| format!("print {it}")).collect();
    let once = [vec!["up"], prints.iter().map(String::as_str).collect(), vec!["continue"]].concat();
    let printed = gdb(target, &program, "stop", &once.repeat(calls))?;
    let results = printed.lines().filter(|line| line.starts_with('$'));
    Ok(results.filter_map(|line| Some(line.split_once(" = ")?.1.to_owned())).collect())
}

#[test]
fn spilled_variables_and_phis_are_right_in_gdb() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let names: Vec<_> = (0..16).map(|index| format!("v{index}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let turn = |turn: i64| (0..16).map(move |index| (100 * index + turn * (index + 1)).to_string());
    let expected: Vec<_> = turn(0).chain(turn(1)).collect();
    for target in Target::ALL {
        let ir = plain_ir("pressure.c", target, folder.path())?;
        for pipeline in ["o2-debug", "o2-varloc"] {
            let object = folder.path().join("ours.o");
            compile(pipeline, &ir, &["--verify-each"], &object)?;
            assert_eq!(values(target, &object, 2, &names)?, expected, "{pipeline} on {target}");
        }
    }
    Ok(())
}

#[test]
fn a_merged_tail_shows_no_value_from_the_other_path() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let object = folder.path().join("ours.o");
    for target in Target::ALL {
        let ir = plain_ir("merged-tail.c", target, folder.path())?;
        let wrong = |pipeline: &str| -> Result<usize> {
            compile(pipeline, &ir, &[], &object)?;
            let shown = values(target, &object, 2, &["side"])?;
            assert_eq!(shown.len(), 2);
            let pairs = shown.iter().zip(["1", "2"]);
            Ok(pairs.filter(|&(shown, real)| shown != real && shown != "<optimized out>").count())
        };
        assert_ne!(wrong("late-only")?, 0, "LLVM alone gets it wrong on {target}");
        assert_eq!(wrong("o2-debug")?, 0, "{target}");
    }
    Ok(())
}

#[test]
fn without_emission_no_debug_instruction_leaves_the_allocator() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for target in Target::ALL {
        let ir = plain_ir("pressure.c", target, folder.path())?;
        // The last pass sees the final code, before anything has been added to it.
        let final_code = |emit: bool| {
            let mut command = mirpipe();
            command.args(["run", "o2-debug", "--print-before=live-debug-values", "--report=none"]);
            command.arg(format!("--set=live-debug-variables.emit={emit}")).arg(&ir);
            let output = command.arg("-o").arg(folder.path().join("ours.o")).output()?;
            assert!(output.status.success());
            std::io::Result::Ok(String::from_utf8_lossy(&output.stderr).into_owned())
        };
        assert!(final_code(true)?.contains("DBG_PHI"));
        let silent = final_code(false)?;
        assert!(silent.contains("RET") && !silent.contains("DBG_"), "{silent}");
    }
    Ok(())
}

#[test]
fn without_references_coverage_matches_llvm_s() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for target in Target::ALL {
        let ir = corpus::ir("stb_image_write", target)?;
        let (theirs, ours) = (folder.path().join("stock.o"), folder.path().join("ours.o"));
        stock(&ir, &[NO_REFERENCES], &theirs)?;
        compile("o2-varloc", &ir, &["--verify-each"], &ours)?;
        assert_same_code(&theirs, &ours)?;
        let (theirs, ours) = (Statistics::of(&theirs, target)?, Statistics::of(&ours, target)?);
        assert!(ours.covered * 100 >= theirs.covered * 99, "{target}: {ours:?} < {theirs:?}");
    }
    Ok(())
}
