//! No debug instruction reaches the code: docs/same-code.md.

use mirpipe_tests::{
    Result, Target, assert_same_code, compile, corpus, mirpipe_path, root, run, tool,
};
use rayon::prelude::*;
use std::fs;
use std::path::Path;

/// With every gap filled and with none, `ir` gives the code that llc makes of it without records.
fn check(ir: &Path, level: &str, folder: &Path) -> Result<()> {
    let at = |name: &str| folder.join(name);
    let bare = corpus::without_records(ir)?;
    let arguments = [level, "-relocation-model=pic", "-emit-call-site-info"];
    let mut llc = tool("llc-22");
    run(llc.args(arguments).arg("-filetype=obj").arg(bare).arg("-o").arg(at("bare.o")))?;

    let plugin = mirpipe_path().with_file_name("libtest_plugin.so");
    for fill in [true, false] {
        let passes = format!(
            "['debug-numbers', 'live-debug-variables', {{ name = 'gaps', options.fill = {fill} }}, \
             'live-debug-values', 'history']"
        );
        let pipeline =
            format!("plugins = [{plugin:?}]\nllc-args = {arguments:?}\npasses = {passes}");
        fs::write(at("gaps.toml"), pipeline)?;
        compile(&at("gaps.toml").to_string_lossy(), ir, &[], &at("ours.o"))?;
        let same = assert_same_code(&at("bare.o"), &at("ours.o"));
        same.map_err(|error| format!("{} {level}, fill = {fill}: {error}", ir.display()))?;
    }
    Ok(())
}

#[test]
fn c_and_cpp_have_the_same_code_with_every_gap_filled_and_with_none() -> Result<()> {
    let sources = ["tests/corpus/interpreter.c", "tests/tests/inputs/exceptions.cpp"];
    let levels = [("-O1", "-O1"), ("-O2", "-O2"), ("-O3", "-O3"), ("-Os", "-O2")];
    let cases = Target::ALL.map(|target| sources.map(|it| levels.map(|at| (target, it, at))));
    cases.as_flattened().as_flattened().par_iter().try_for_each(|&(target, source, level)| {
        let folder = tempfile::tempdir()?;
        let ir = folder.path().join(format!("{target}{}.ll", level.0));
        target.emit_ir(&root().join(source), &[level.0], &ir)?;
        check(&ir, level.1, folder.path())
    })
}

#[test]
fn a_real_library_has_the_same_code_with_every_gap_filled_and_with_none() -> Result<()> {
    Target::ALL.par_iter().try_for_each(|&target| {
        check(&corpus::ir("stb_sprintf", target)?, "-O2", tempfile::tempdir()?.path())
    })
}
