//! A comparison as JSON, text or Markdown.

use super::{Comparison, FunctionChange, Pair, VariableChange};
use crate::names;
use std::fmt::{self, Formatter};

/// How many functions, and how many variables of each, text and Markdown list in each direction.
const LISTED: usize = 10;

impl Comparison {
    /// As JSON, with every function and variable that differs.
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    /// As text, with the largest losses and gains.
    pub fn text(&self) -> String {
        let write = |f: &mut Formatter<'_>| {
            writeln!(f, "A: {}\nB: {}", self.a, self.b)?;
            for function in extremes(&self.functions, |function| function.covered) {
                writeln!(f, "{}: {}: {}", function.input, function.title(), function.covered)?;
                for variable in extremes(&function.variables, |variable| variable.covered) {
                    writeln!(f, "    {}: {}", variable.title(), variable.covered)?;
                }
            }
            writeln!(f, "covered {}: {}", self.unit.name(), self.covered)?;
            writeln!(f, "described arguments: {}", self.arguments)?;
            for (title, pair) in self.caveats() {
                writeln!(f, "{title}: {pair}")?;
            }
            writeln!(f, "{}", self.verdict())
        };
        fmt::from_fn(write).to_string()
    }

    /// As Markdown, with the largest losses and gains.
    pub fn markdown(&self) -> String {
        let row = |f: &mut Formatter<'_>, title: &str, pair: Pair| {
            writeln!(f, "| {title} | {} | {} | {:+} |", pair.a, pair.b, pair.change())
        };
        let write = |f: &mut Formatter<'_>| {
            writeln!(
                f,
                "**{}**\n\n| | A: {} | B: {} | Change |\n|---|--:|--:|--:|",
                self.verdict(),
                escaped(&self.a),
                escaped(&self.b)
            )?;
            row(f, &format!("Covered {}", self.unit.name()), self.covered)?;
            row(f, "Described arguments", self.arguments)?;
            self.caveats().try_for_each(|(title, pair)| row(f, title, pair))?;
            writeln!(f, "\n| Function | Variable | A | B | Change |\n|---|---|--:|--:|--:|")?;
            for function in extremes(&self.functions, |function| function.covered) {
                row(
                    f,
                    &format!("{}: {} |", escaped(&function.input), escaped(&function.title())),
                    function.covered,
                )?;
                for variable in extremes(&function.variables, |variable| variable.covered) {
                    row(f, &format!("| {}", escaped(&variable.title())), variable.covered)?;
                }
            }
            Ok(())
        };
        fmt::from_fn(write).to_string()
    }

    /// The figures that matter only for some sides.
    fn caveats(&self) -> impl Iterator<Item = (&'static str, Pair)> {
        let unsupplied = ("not counted, as entry values that no caller supplies", self.unsupplied);
        let code = ("the code itself differs, in size", self.code);
        let shown = [self.unsupplied.a > 0 || self.unsupplied.b > 0, self.code.change() != 0];
        [unsupplied, code].into_iter().zip(shown).filter_map(|(row, shown)| shown.then_some(row))
    }

    fn verdict(&self) -> String {
        let outcome = match self.regressed {
            true => "less than A, beyond",
            false => "as much as A, within",
        };
        let (percent, differ) = (self.tolerance_percent, self.functions.len());
        format!("B covers {outcome} the tolerance of {percent}%; functions that differ: {differ}")
    }
}

impl FunctionChange {
    fn title(&self) -> String {
        names::folded(self.source_name.as_ref().unwrap_or(&self.name))
    }
}

impl VariableChange {
    fn title(&self) -> String {
        let Self { name, file, line, inlined, inlined_files, .. } = self;
        format!("{name} ({})", crate::text::declared(file, *line, inlined, inlined_files))
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {} ({:+}", self.a, self.b, self.change())?;
        match self.a {
            0 => write!(f, ")"),
            a => write!(f, ", {:+.1}%)", 100.0 * self.change() as f64 / a as f64),
        }
    }
}

/// The largest losses and gains of `sorted`.
fn extremes<T>(sorted: &[T], covered: impl Fn(&T) -> Pair) -> impl Iterator<Item = &T> {
    let (losses, gains) =
        sorted.split_at(sorted.partition_point(|each| covered(each).change() < 0));
    losses.iter().take(LISTED).chain(gains.iter().rev().take(LISTED))
}

/// `text` as Markdown that shows just that text, even in a table.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_control() => " ".to_string(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '@' | '#'
        | '!' => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}
