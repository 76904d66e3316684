//! The report as text.

use crate::{CallReport, FunctionReport, InputReport, Report, Totals, Unit, VariableReport, names};
use mirpipe_plugin_api::Stage;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Formatter};

impl Report {
    /// A few lines for each input.
    pub fn summary(&self) -> String {
        let write = |f: &mut Formatter<'_>| {
            self.inputs.iter().try_for_each(|input| summary(f, input))?;
            self.grand_total(f)
        };
        fmt::from_fn(write).to_string()
    }

    /// Every variable, label and call of each function, then the summary.
    pub fn text(&self) -> String {
        let write = |f: &mut Formatter<'_>| {
            for input in &self.inputs {
                input.functions.iter().try_for_each(|each| function(f, each, input.unit))?;
                summary(f, input)?;
            }
            self.grand_total(f)
        };
        fmt::from_fn(write).to_string()
    }

    /// Each count of each pass, summed over all functions.
    pub fn statistics(&self) -> String {
        let write = |f: &mut Formatter<'_>| {
            for pass in tally(self.functions()) {
                for (name, count) in &pass.counts {
                    writeln!(f, "{count:>10} {} ({}): {name}", pass.name, pass.stage)?;
                }
            }
            Ok(())
        };
        fmt::from_fn(write).to_string()
    }

    /// Bytes and instructions do not add up, so inputs of both kinds get no total.
    fn grand_total(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.inputs.as_slice() {
            [first, _, ..] if self.inputs.iter().all(|input| input.unit == first.unit) => {
                writeln!(f, "total: {} inputs", self.inputs.len())?;
                totals(f, self.inputs.iter().map(|input| input.totals).sum(), first.unit)
            }
            _ => Ok(()),
        }
    }
}

/// One pass at one stage, over many functions.
#[derive(Default)]
struct Tally<'a> {
    name: &'a str,
    stage: Stage,
    edited: usize,
    counts: BTreeMap<&'a str, u64>,
    artifacts: BTreeSet<&'a str>,
}

fn tally<'a>(functions: impl Iterator<Item = &'a FunctionReport>) -> Vec<Tally<'a>> {
    let mut passes: Vec<Tally<'_>> = Vec::new();
    for run in functions.flat_map(|function| &function.runs) {
        let known = passes.iter().position(|pass| pass.name == run.pass && pass.stage == run.stage);
        let index = known.unwrap_or_else(|| {
            passes.push(Tally { name: &run.pass, stage: run.stage, ..Tally::default() });
            passes.len() - 1
        });
        passes[index].edited += usize::from(run.edited);
        passes[index].artifacts.extend(run.artifacts.iter().map(|each| each.name.as_str()));
        for (name, count) in &run.counts {
            *passes[index].counts.entry(name).or_default() += count;
        }
    }
    passes.sort_by_key(|pass| pass.stage);
    passes
}

fn summary(f: &mut Formatter<'_>, input: &InputReport) -> fmt::Result {
    let functions = counted(input.functions.len(), "function");
    writeln!(f, "{}: {}, {functions}", input.path, input.target)?;
    if input.functions.iter().any(|function| function.stage == Stage::Final) {
        totals(f, input.totals, input.unit)?;
    }
    let findings = input.functions.iter().map(|function| function.findings.len()).sum::<usize>();
    writeln!(f, "  findings   {findings}")?;
    let passes = tally(input.functions.iter());
    let width = passes.iter().map(|pass| pass.name.len()).max().unwrap_or(0);
    for pass in passes {
        let edited =
            (pass.edited > 0).then(|| format!("edited {}", counted(pass.edited, "function")));
        // The largest counts say most in one line; `--stats` has them all.
        let mut counts: Vec<_> = pass.counts.into_iter().collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let counts = counts.iter().take(2).map(|(name, count)| format!("{name}: {count}"));
        let made = pass.artifacts.iter().map(|name| format!("made {name}"));
        let notes = edited.into_iter().chain(counts).chain(made).collect::<Vec<_>>().join("; ");
        let line = format!("  {:<13} {:<width$}  {notes}", pass.stage.name(), pass.name);
        writeln!(f, "{}", line.trim_end())?;
    }
    Ok(())
}

fn totals(f: &mut Formatter<'_>, totals: Totals, unit: Unit) -> fmt::Result {
    let Totals { variables, located, scope_size, covered, labels, calls, arguments, described } =
        totals;
    writeln!(f, "  variables  {located} of {variables} have a location")?;
    writeln!(
        f,
        "  coverage   {}",
        share(covered, scope_size, &format!("{} in scope", unit.name()))
    )?;
    let calls = counted(calls as usize, "call");
    writeln!(f, "  arguments  {}, in {calls}", share(described, arguments, "described"))?;
    writeln!(f, "  labels     {labels}")
}

fn function(f: &mut Formatter<'_>, function: &FunctionReport, unit: Unit) -> fmt::Result {
    let FunctionReport { name, stage, size, .. } = function;
    writeln!(f, "function {} ({stage}, {size} {})", names::demangled(name), unit.name())?;
    function.variables.iter().try_for_each(|each| variable(f, each, unit))?;
    for label in &function.labels {
        let declared = declared(&label.file, label.line, &label.inlined, &label.inlined_files);
        let at = address(label.address, unit);
        writeln!(f, "  label {} ({declared}) at {at}", label.name)?;
    }
    function.calls.iter().try_for_each(|each| call(f, each, unit))?;
    for finding in &function.findings {
        writeln!(f, "  finding of {}: {}", finding.pass, finding.message)?;
    }
    for run in &function.runs {
        for artifact in &run.artifacts {
            writeln!(f, "  {} of {} ({})", artifact.name, run.pass, run.stage)?;
            artifact.text.lines().try_for_each(|line| writeln!(f, "    {line}"))?;
        }
    }
    writeln!(f)
}

fn variable(f: &mut Formatter<'_>, variable: &VariableReport, unit: Unit) -> fmt::Result {
    let kind = if variable.parameter { "parameter" } else { "variable" };
    let declared = variable.declared();
    let share = share(variable.covered, variable.scope_size, unit.name());
    writeln!(f, "  {kind} {} ({declared}): {share}", variable.name)?;
    for range in &variable.ranges {
        write!(
            f,
            "    [{}, {}) ",
            address(range.extent.start, unit),
            address(range.extent.end, unit)
        )?;
        if let Some(bits) = range.fragment {
            write!(f, "bits {}..{} ", bits.start, bits.end)?;
        }
        writeln!(f, "{}", range.place)?;
    }
    Ok(())
}

fn call(f: &mut Formatter<'_>, call: &CallReport, unit: Unit) -> fmt::Result {
    let kind = if call.tail { "tail call" } else { "call" };
    let callee = match (&call.callee, &call.target) {
        (Some(name), _) => names::short(name),
        (None, Some(target)) => format!("*({target})"),
        (None, None) => "*?".into(),
    };
    writeln!(
        f,
        "  {kind} {callee} ({}) at {}",
        position(&call.file, call.line),
        address(call.address, unit)
    )?;
    for argument in &call.arguments {
        match (&argument.value, argument.cause.as_deref().unwrap_or("")) {
            (Some(value), _) => writeln!(f, "    {} = {value}", argument.register)?,
            (None, cause) => writeln!(f, "    {} unknown: {cause}", argument.register)?,
        }
    }
    Ok(())
}

impl VariableReport {
    pub(crate) fn declared(&self) -> String {
        declared(&self.file, self.line, &self.inlined, &self.inlined_files)
    }
}

/// A declaration's line, and the inlined calls around it.
pub(crate) fn declared(file: &str, line: u32, inlined: &[String], files: &[String]) -> String {
    let calls = inlined_calls(inlined, files).map(|call| format!(", in {call}"));
    position(file, line) + &calls.collect::<String>()
}

/// Each inlined call as `FUNCTION at FILE:LINE:COLUMN`.
pub(crate) fn inlined_calls(calls: &[String], files: &[String]) -> impl Iterator<Item = String> {
    calls.iter().enumerate().map(|(index, call)| {
        match (call.rsplit_once(" at "), files.get(index).filter(|file| !file.is_empty())) {
            (Some((callee, at)), Some(file)) => {
                format!("{} at {}:{at}", names::folded(callee), names::file_name(file))
            }
            _ => call.clone(),
        }
    })
}

/// `a.c:3`. A report that was saved by an earlier release has no files.
pub(crate) fn position(file: &str, line: u32) -> String {
    match (names::file_name(file), line) {
        (_, 0) => "no line".into(),
        ("", _) => format!("line {line}"),
        (file, _) => format!("{file}:{line}"),
    }
}

pub(crate) fn address(address: u64, unit: Unit) -> String {
    match unit {
        Unit::Bytes => format!("{address:#x}"),
        Unit::Instructions => address.to_string(),
    }
}

pub(crate) fn share(part: u64, whole: u64, what: &str) -> String {
    match whole {
        0 => format!("0 of 0 {what}"),
        _ => format!("{part} of {whole} {what} ({:.1}%)", 100.0 * part as f64 / whole as f64),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
