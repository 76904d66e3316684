//! Answers "why is this optimized out here?".

use crate::text::{address, inlined_calls, position, share};
use crate::{Blame, CallReport, Callers, FunctionReport, Unit, VariableReport, names};
use std::cmp::Reverse;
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
            Some(name) => call.callee.as_ref().is_some_and(|callee| names::is_called(callee, name)),
            None => everything && call.arguments.iter().any(|argument| argument.value.is_none()),
        });
        let write = |f: &mut Formatter<'_>| {
            writeln!(f, "function {}", names::demangled(&self.name))?;
            if variables.clone().next().is_none() && calls.clone().next().is_none() {
                return writeln!(f, "  nothing is optimized out");
            }
            variables.clone().try_for_each(|each| variable(f, each, unit))?;
            calls.clone().try_for_each(|each| call(f, each, unit))
        };
        fmt::from_fn(write).to_string()
    }
}

/// An address at which a debugger could stop.
#[derive(Clone, Copy)]
pub struct Stop<'a> {
    /// The address in the program.
    pub address: u64,
    /// The same, from the function's start.
    pub offset: u64,
    /// Its source file.
    pub file: &'a str,
    /// Its source line.
    pub line: u32,
    /// The place of its function in the report's first input.
    pub function: usize,
}

impl FunctionReport {
    /// The variables in scope at `offset`.
    pub fn in_scope(&self, offset: u64) -> impl Iterator<Item = &VariableReport> {
        self.variables.iter().filter(move |it| it.scope.iter().any(|part| part.contains(offset)))
    }

    /// Where each variable in scope at `stop` is, or why it is nowhere; or only those called `name`.
    pub fn explain_at(&self, stop: Stop<'_>, name: Option<&str>, callers: &Callers<'_>) -> String {
        let Stop { address, offset, file, line, .. } = stop;
        let mut variables: Vec<_> =
            self.in_scope(offset).filter(|it| name.is_none_or(|name| it.name == name)).collect();
        variables.sort_by_key(|variable| Reverse(variable.inlined.len()));
        let write = |f: &mut Formatter<'_>| {
            let function = names::folded(&names::demangled(&self.name));
            writeln!(f, "{} at {address:#x}, in {function}+{offset:#x}", position(file, line))?;
            if variables.is_empty() {
                writeln!(f, "  no variable is in scope")?;
            }
            for frame in variables.chunk_by(|a, b| a.inlined == b.inlined) {
                match inlined_calls(&frame[0].inlined, &frame[0].inlined_files).next() {
                    Some(call) => writeln!(f, " in the inlined call of {call}")?,
                    None if frame.len() < variables.len() => writeln!(f, " in {function}")?,
                    None => {}
                }
                frame.iter().try_for_each(|variable| state(f, variable, stop, callers))?;
            }
            Ok(())
        };
        fmt::from_fn(write).to_string()
    }
}

fn state(
    f: &mut Formatter<'_>,
    variable: &VariableReport,
    stop: Stop<'_>,
    callers: &Callers<'_>,
) -> fmt::Result {
    let title = format!("  {} ({})", variable.name, position(&variable.file, variable.line));
    if let Some(gap) = variable.gaps.iter().find(|gap| gap.extent.contains(stop.offset)) {
        writeln!(f, "{title}: optimized out")?;
        return blame(f, &gap.blame);
    }
    for range in variable.ranges.iter().filter(|range| range.extent.contains(stop.offset)) {
        write!(f, "{title}: ")?;
        if let Some(bits) = range.fragment {
            write!(f, "bits {}..{} ", bits.start, bits.end)?;
        }
        write!(f, "{}{}", if range.place.starts_with('=') { "" } else { "in " }, range.place)?;
        match callers.supplying((0, stop.function), &range.place) {
            Some((some, all)) => writeln!(f, ", which {some} of {all} calls supply")?,
            None => writeln!(f)?,
        }
    }
    Ok(())
}

fn variable(f: &mut Formatter<'_>, variable: &VariableReport, unit: Unit) -> fmt::Result {
    let visible = share(variable.covered, variable.scope_size, unit.name());
    writeln!(f, "  {} ({}): visible in {visible}", variable.name, variable.declared())?;
    for gap in &variable.gaps {
        let (start, end) = (address(gap.extent.start, unit), address(gap.extent.end, unit));
        writeln!(f, "    optimized out in [{start}, {end}){}", lines(&gap.lines, &variable.file))?;
        blame(f, &gap.blame)?;
    }
    Ok(())
}

/// A gap in a program has no cause until its compile is repeated.
fn blame(f: &mut Formatter<'_>, blame: &Blame) -> fmt::Result {
    if blame.cause.is_empty() {
        return Ok(());
    }
    writeln!(f, "      stage: {}", blame.stage)?;
    blame.pass.iter().try_for_each(|pass| writeln!(f, "      pass:  {pass}"))?;
    writeln!(f, "      cause: {}", blame.cause)?;
    let at = position(&blame.file, blame.line);
    match (&blame.instruction, blame.line) {
        (Some(instruction), 0) => writeln!(f, "      at:    {instruction}")?,
        (Some(instruction), _) => writeln!(f, "      at:    {instruction} ({at})")?,
        (None, 0) => {}
        (None, _) => writeln!(f, "      at:    {at}")?,
    }
    writeln!(f, "      try:   {}", blame.advice())
}

fn call(f: &mut Formatter<'_>, call: &CallReport, unit: Unit) -> fmt::Result {
    let callee = call.callee.as_deref().map_or("a computed address".into(), names::short);
    writeln!(
        f,
        "  call to {callee} ({}) at {}",
        position(&call.file, call.line),
        address(call.address, unit)
    )?;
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

/// Sorted lines as runs, such as `, lines 3-5, 9 of a.c`.
fn lines(lines: &[u32], file: &str) -> String {
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs =
        lines.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(run).collect::<Vec<_>>().join(", ");
    let file = names::file_name(file);
    match lines.len() {
        0 => String::new(),
        1 => format!(", line {runs} of {file}"),
        _ => format!(", lines {runs} of {file}"),
    }
}
