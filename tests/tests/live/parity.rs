//! The bridge and the text reader lead to the same final-stage results.

use crate::Project;
use mirpipe_tests::{Result, STOCK_ARGUMENTS, Target, corpus, run};
use serde_json::Value;
use std::fs;
use std::path::Path;

/// Each function's results, counted in instructions.
fn results(project: &Project, passes: &str, input: &str) -> Result<Vec<Value>> {
    let report =
        run(&mut project.mirpipe(&format!("run --passes {passes} --report json {input}")))?;
    let report: Value = serde_json::from_str(&report)?;
    let keys = ["name", "size", "variables", "labels", "calls"];
    let results = |function: &Value| keys.map(|key| function[key].clone()).to_vec().into();
    Ok(report["inputs"][0]["functions"]
        .as_array()
        .ok_or("no functions")?
        .iter()
        .map(results)
        .collect())
}

fn check(ir: &Path) -> Result<()> {
    let project = Project::new()?;
    let mut llc = project.tool("llc-22", "-stop-after=unpack-mi-bundles -o text.mir");
    run(llc.args(&STOCK_ARGUMENTS[..3]).arg(ir))?;
    run(project.mirpipe("run late-only --report none --record live").arg(ir))?;
    // Without its addresses, a recording is counted in instructions as text is.
    let manifest = project.at("live/recording.toml");
    let listed = fs::read_to_string(&manifest)?;
    let kept: Vec<_> = listed.lines().filter(|line| !line.starts_with("addresses")).collect();
    fs::write(manifest, kept.join("\n"))?;

    let [text, live] =
        ["text.mir", "live"].map(|input| results(&project, "history,call-sites", input));
    let (text, live) = (text?, live?);
    let has =
        |index: usize| live.iter().any(|it| it[index].as_array().is_some_and(|it| !it.is_empty()));
    assert!(has(2) && has(4), "{} has no variables or no calls", ir.display());
    assert_eq!(text.len(), live.len());
    for (text, live) in text.iter().zip(&live) {
        let [text, live] = [text, live].map(|it| format!("{it:#}"));
        let difference = text.lines().zip(live.lines()).find(|(text, live)| text != live);
        assert_eq!(difference, None, "in {:?} of {}", text.lines().nth(1), ir.display());
    }
    Ok(())
}

fn check_programs(target: Target) -> Result<()> {
    ["stb_sprintf", "stb_image_write"].iter().try_for_each(|name| check(&corpus::ir(name, target)?))
}

#[test]
fn on_x86_64() -> Result<()> {
    check_programs(Target::X86_64)
}

#[test]
fn on_aarch64() -> Result<()> {
    check_programs(Target::Aarch64)
}
