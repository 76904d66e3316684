//! `mirpipe plugins`, `mirpipe pipelines`, `mirpipe target-tables` and `mirpipe doctor`

use super::Status;
use crate::pipeline::{SHIPPED, Spec, shipped_text};
use crate::plugins::{Origin, Registry};
use crate::{Result, live, output};
use mirpipe_plugin_api::{PassInfo, Target, abi};
use std::fmt::Write;
use std::path::{Path, PathBuf};

pub fn plugins(pipeline: Option<&Path>, plugins: &[PathBuf]) -> Result<Status> {
    let registry = match pipeline {
        Some(path) => Spec::load(path)?.registry(plugins)?,
        None => Registry::load(plugins)?,
    };
    let mut text = String::new();
    for (info, origin) in &registry.passes {
        let _ = writeln!(text, "pass {}: {}", info.name, info.summary);
        describe_origin(&mut text, origin);
        describe_pass(&mut text, info);
    }
    for (target, origin) in &registry.targets {
        let registers = target.registers().registers.len();
        let _ = writeln!(text, "target {}: {registers} registers", target.name());
        describe_origin(&mut text, origin);
    }
    output::print(text).map(|()| Status::Success)
}

pub fn target_tables(triple: &str, omitted: Option<&str>, file: &Path) -> Result<Status> {
    let tables = mirpipe_bridge::Toolchain::find()?.target_tables(triple, omitted.unwrap_or(""))?;
    output::write(file, tables).map(|()| Status::Success)
}

fn describe_origin(text: &mut String, origin: &Origin) {
    let _ = writeln!(text, "  from      {origin}, plugin-api {}", origin.plugin.version());
}

fn describe_pass(text: &mut String, info: &PassInfo) {
    let stages = info.stages.iter().map(ToString::to_string).collect();
    let role = if info.check { vec!["a check".into()] } else { Vec::new() };
    let lists = [
        ("stages", &stages),
        ("role", &role),
        ("needs", &info.needs),
        ("uses", &info.uses),
        ("provides", &info.provides),
        ("replaces", &info.replaces),
    ];
    for (heading, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        let _ = writeln!(text, "  {heading:<9} {}", list.join(", "));
    }
    for option in &info.options {
        let default = serde_json::to_string(&option.default).unwrap_or_default();
        let _ = writeln!(text, "  option    {} = {default}: {}", option.name, option.help);
    }
}

pub fn pipelines(name: Option<&str>) -> Result<Status> {
    let mut text = String::new();
    match name {
        Some(name) => text += shipped_text(name)?,
        None => {
            for (name, _) in SHIPPED {
                let _ = writeln!(text, "{name:<10} {}", Spec::shipped(name)?.description);
            }
        }
    }
    output::print(text).map(|()| Status::Success)
}

pub fn doctor(plugins: &[PathBuf]) -> Result<Status> {
    let version = env!("CARGO_PKG_VERSION");
    let mut checks = vec![Ok(format!("mirpipe {version}, plugin-api {}", abi::VERSION))];
    match Registry::load(plugins) {
        Ok(registry) => checks.append(&mut check_plugins(&registry)),
        Err(error) => checks.push(Err(error)),
    }
    checks.append(&mut live::doctor());
    let mut text = String::new();
    for check in &checks {
        let _ = match check {
            Ok(line) => writeln!(text, "ok       {line}"),
            Err(error) => writeln!(text, "PROBLEM  {error}"),
        };
    }
    output::print(text)?;
    Ok(if checks.iter().all(Result::is_ok) { Status::Success } else { Status::Findings })
}

fn check_plugins(registry: &Registry) -> Vec<Result<String>> {
    let Registry { passes, targets, skipped } = registry;
    let origins = passes.iter().map(|pass| &pass.1).chain(targets.iter().map(|target| &target.1));
    let loaded = origins.filter(|origin| origin.path.is_some()).count();
    let (passes, targets) = (passes.len(), targets.len());
    let mut checks = vec![Ok(format!(
        "plugins: {passes} passes and {targets} targets, {loaded} of them from libraries"
    ))];
    checks.extend(skipped.iter().cloned().map(Err));
    for (name, _) in SHIPPED {
        let pipeline = Spec::shipped(name).and_then(|spec| spec.check(registry));
        checks.push(
            pipeline.map(|checked| format!("pipeline {name}: {} passes", checked.steps.len())),
        );
    }
    checks
}
