//! Answers "why is this optimized out here?".

use crate::text::{address, declared, share};
use crate::{CallReport, FunctionReport, Gap, Unit, VariableReport};
use std::fmt::{self, Formatter};

/// What to explain about a function. With neither field set, every gap and argument.
#[derive(Clone, Copy, Debug, Default)]
pub struct Question<'a> {
    /// The variables with this name, inlined copies included.
    pub variable: Option<&'a str>,
    /// The arguments of the calls to this function.
    pub callee: Option<&'a str>,
}

impl FunctionReport {
    /// The cause of each gap and of each argument without a value that `question` asks about.
    pub fn explain(&self, question: Question<'_>, unit: Unit) -> String {
        let everything = question.variable.is_none() && question.callee.is_none();
        let variables = self.variables.iter().filter(|variable| match question.variable {
            Some(name) => variable.name == name,
            None => everything && !variable.gaps.is_empty(),
        });
        let calls = self.calls.iter().filter(|call| match question.callee {
            Some(name) => call.callee.as_deref() == Some(name),
            None => everything && call.arguments.iter().any(|argument| argument.value.is_none()),
        });
        let write = |f: &mut Formatter<'_>| {
            writeln!(f, "function {}", self.name)?;
            if variables.clone().next().is_none() && calls.clone().next().is_none() {
                return writeln!(f, "  nothing is optimized out");
            }
            variables.clone().try_for_each(|each| variable(f, each, unit))?;
            calls.clone().try_for_each(|each| call(f, each, unit))
        };
        fmt::from_fn(write).to_string()
    }
}

fn variable(f: &mut Formatter<'_>, variable: &VariableReport, unit: Unit) -> fmt::Result {
    let visible = share(variable.covered, variable.scope_size, unit.name());
    writeln!(
        f,
        "  {} ({}): visible in {visible}",
        variable.name,
        declared(variable.line, &variable.inlined)
    )?;
    variable.gaps.iter().try_for_each(|each| gap(f, each, unit))
}

fn gap(f: &mut Formatter<'_>, gap: &Gap, unit: Unit) -> fmt::Result {
    let (start, end) = (address(gap.extent.start, unit), address(gap.extent.end, unit));
    writeln!(f, "    optimized out in [{start}, {end}), {}", lines(&gap.lines))?;
    writeln!(f, "      stage: {}\n      cause: {}", gap.blame.stage, gap.blame.cause)?;
    match (&gap.blame.instruction, gap.blame.line) {
        (Some(instruction), 0) => writeln!(f, "      at:    {instruction}"),
        (Some(instruction), line) => writeln!(f, "      at:    {instruction} (line {line})"),
        (None, 0) => Ok(()),
        (None, line) => writeln!(f, "      at:    line {line}"),
    }
}

fn call(f: &mut Formatter<'_>, call: &CallReport, unit: Unit) -> fmt::Result {
    let callee = call.callee.as_deref().unwrap_or("a computed address");
    writeln!(f, "  call to {callee} (line {}) at {}", call.line, address(call.address, unit))?;
    for argument in &call.arguments {
        write!(f, "    argument {} in {}", argument.position + 1, argument.register)?;
        match &argument.value {
            Some(value) => writeln!(f, " = {value}")?,
            None => writeln!(
                f,
                " has no value\n      stage: final\n      cause: {}",
                argument.cause.as_deref().unwrap_or("unknown")
            )?,
        }
        if let Some(instruction) = &argument.set_by {
            writeln!(f, "      at:    {instruction}")?;
        }
    }
    Ok(())
}

/// Sorted lines as runs, such as `lines 3-5, 9`.
fn lines(lines: &[u32]) -> String {
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs =
        lines.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(run).collect::<Vec<_>>().join(", ");
    match lines.len() {
        0 => "code without a line".into(),
        1 => format!("line {runs}"),
        _ => format!("lines {runs}"),
    }
}
