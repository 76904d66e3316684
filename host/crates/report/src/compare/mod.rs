//! The gains and losses of one report over another.

use crate::{FunctionReport, InputReport, Report, Unit};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::{self, Formatter};

/// How many functions, and how many variables of each, text and Markdown list in each direction.
const LISTED: usize = 10;

/// Two reports on the same inputs, side by side. Its JSON is its fields.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    version: u32,
    a: String,
    b: String,
    unit: Unit,
    tolerance_percent: f64,
    /// Whether B covers less than A, beyond the tolerance.
    pub regressed: bool,
    covered: Pair,
    arguments: Pair,
    /// Those that differ, from the largest loss to the largest gain.
    functions: Vec<FunctionChange>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
struct Pair {
    a: u64,
    b: u64,
}

impl Pair {
    fn change(self) -> i128 {
        i128::from(self.b) - i128::from(self.a)
    }

    fn side(&mut self, is_b: bool) -> &mut u64 {
        if is_b { &mut self.b } else { &mut self.a }
    }

    fn add(&mut self, is_b: bool, amount: u64) {
        *self.side(is_b) = self.side(is_b).saturating_add(amount);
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

#[derive(Clone, Debug, Default, Serialize)]
struct FunctionChange {
    input: String,
    name: String,
    covered: Pair,
    arguments: Pair,
    variables: Vec<VariableChange>,
}

#[derive(Clone, Debug, Serialize)]
struct VariableChange {
    name: String,
    line: u32,
    inlined: Vec<String>,
    covered: Pair,
}

impl Comparison {
    /// Compares the reports `a` and `b`, whose inputs pair up by path, or else by position.
    /// The error says why they cannot be compared.
    pub fn new(a: &Report, b: &Report, tolerance_percent: f64) -> Result<Self, String> {
        let unit = a.inputs.first().map_or(Unit::Bytes, |input| input.unit);
        let mut functions = Vec::new();
        for (a, b) in paired(a, b)? {
            if a.unit != unit || b.unit != unit {
                return Err(format!(
                    "`{}` is counted in bytes on one side or input, and in instructions on another",
                    b.path
                ));
            }
            if a.target != b.target {
                return Err(format!(
                    "`{}` is for {} on one side and {} on the other",
                    b.path, a.target, b.target
                ));
            }
            functions.extend(changes(a, b));
        }
        let (mut covered, mut arguments) = (Pair::default(), Pair::default());
        for (is_b, report) in [(false, a), (true, b)] {
            for function in report.functions() {
                covered.add(is_b, function.totals.covered);
                arguments.add(is_b, function.totals.described);
            }
        }
        functions.sort_by_key(|function| (function.covered.change(), function.arguments.change()));
        let regressed = -covered.change() as f64 > covered.a as f64 * tolerance_percent / 100.0;
        let (a, b) = (a.pipeline.clone(), b.pipeline.clone());
        Ok(Self {
            version: 1,
            a,
            b,
            unit,
            tolerance_percent,
            regressed,
            covered,
            arguments,
            functions,
        })
    }

    /// As JSON, with every function and variable that differs.
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    /// As text, with the largest losses and gains.
    pub fn text(&self) -> String {
        let write = |f: &mut Formatter<'_>| {
            writeln!(f, "A: {}\nB: {}", self.a, self.b)?;
            for function in extremes(&self.functions, |function| function.covered) {
                writeln!(f, "{}: {}: {}", function.input, function.name, function.covered)?;
                for variable in extremes(&function.variables, |variable| variable.covered) {
                    writeln!(f, "    {}: {}", variable.title(), variable.covered)?;
                }
            }
            writeln!(f, "covered {}: {}", self.unit.name(), self.covered)?;
            writeln!(f, "described arguments: {}\n{}", self.arguments, self.verdict())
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
            writeln!(f, "\n| Function | Variable | A | B | Change |\n|---|---|--:|--:|--:|")?;
            for function in extremes(&self.functions, |function| function.covered) {
                row(
                    f,
                    &format!("{}: {} |", escaped(&function.input), escaped(&function.name)),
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

    fn verdict(&self) -> String {
        let differ = self.functions.len();
        match self.regressed {
            true => format!(
                "B covers less than A, beyond the tolerance of {}%; functions that differ: {differ}",
                self.tolerance_percent
            ),
            false => format!(
                "B covers as much as A, within the tolerance of {}%; functions that differ: {differ}",
                self.tolerance_percent
            ),
        }
    }
}

impl VariableChange {
    fn title(&self) -> String {
        format!("{} ({})", self.name, crate::text::declared(self.line, &self.inlined))
    }
}

fn paired<'a>(
    a: &'a Report,
    b: &'a Report,
) -> Result<Vec<(&'a InputReport, &'a InputReport)>, String> {
    if a.inputs.len() != b.inputs.len() {
        return Err(format!("the sides have {} and {} inputs", a.inputs.len(), b.inputs.len()));
    }
    let by_path: BTreeMap<&str, _> =
        b.inputs.iter().map(|input| (input.path.as_str(), input)).collect();
    let named = a.inputs.iter().map(|input| Some((input, *by_path.get(input.path.as_str())?)));
    Ok(named.collect::<Option<_>>().unwrap_or_else(|| a.inputs.iter().zip(&b.inputs).collect()))
}

fn changes(a: &InputReport, b: &InputReport) -> Vec<FunctionChange> {
    let mut sides: BTreeMap<&str, Vec<(bool, &FunctionReport)>> = BTreeMap::new();
    for (is_b, input) in [(false, a), (true, b)] {
        input
            .functions
            .iter()
            .for_each(|function| sides.entry(&function.name).or_default().push((is_b, function)));
    }
    let all = sides.into_iter().map(|(name, sides)| FunctionChange {
        input: b.path.clone(),
        name: name.into(),
        ..change(&sides)
    });
    all.filter(|function| {
        !function.variables.is_empty()
            || function.covered.change() != 0
            || function.arguments.change() != 0
    })
    .collect()
}

/// Variables that cannot be told apart, such as the copies in an unrolled loop, count as one.
fn change(sides: &[(bool, &FunctionReport)]) -> FunctionChange {
    let mut change = FunctionChange::default();
    let mut variables = BTreeMap::<_, Pair>::new();
    for &(is_b, function) in sides {
        change.covered.add(is_b, function.totals.covered);
        change.arguments.add(is_b, function.totals.described);
        for variable in &function.variables {
            variables
                .entry((&variable.inlined, variable.line, &variable.name))
                .or_default()
                .add(is_b, variable.covered);
        }
    }
    let differing = variables.into_iter().filter(|(_, covered)| covered.change() != 0);
    change.variables = differing
        .map(|((inlined, line, name), covered)| VariableChange {
            name: name.clone(),
            line,
            inlined: inlined.clone(),
            covered,
        })
        .collect();
    change.variables.sort_by_key(|variable| variable.covered.change());
    change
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
