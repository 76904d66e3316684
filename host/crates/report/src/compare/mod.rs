//! The gains and losses of one report over another.

mod render;

use crate::{FunctionReport, InputReport, Report, Unit, names};
use serde::Serialize;
use std::collections::BTreeMap;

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
    /// What `covered` leaves out: entry values that no caller supplies.
    unsupplied: Pair,
    /// The size of the functions.
    code: Pair,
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

#[derive(Clone, Debug, Default, Serialize)]
struct FunctionChange {
    input: String,
    name: String,
    source_name: Option<String>,
    covered: Pair,
    arguments: Pair,
    variables: Vec<VariableChange>,
}

#[derive(Clone, Debug, Serialize)]
struct VariableChange {
    name: String,
    file: String,
    line: u32,
    inlined: Vec<String>,
    inlined_files: Vec<String>,
    covered: Pair,
}

impl Comparison {
    /// Compares the reports `a` and `b`, whose inputs pair up by path, or else by position.
    /// The error says why they cannot be compared.
    pub fn new(a: &Report, b: &Report, tolerance_percent: f64) -> Result<Self, String> {
        let unit = a.inputs.first().map_or(Unit::Bytes, |input| input.unit);
        let mut functions = Vec::new();
        for (a, b) in paired(a, b)? {
            check_comparable(a, b, unit)?;
            functions.extend(changes(a, b));
        }
        let [mut covered, mut arguments, mut unsupplied, mut code] = [Pair::default(); 4];
        for (is_b, report) in [(false, a), (true, b)] {
            for function in report.functions() {
                covered.add(is_b, function.totals.covered);
                arguments.add(is_b, function.totals.described);
                unsupplied.add(is_b, function.unsupplied);
                code.add(is_b, function.size);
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
            unsupplied,
            code,
            functions,
        })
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

fn check_comparable(a: &InputReport, b: &InputReport, unit: Unit) -> Result<(), String> {
    let path = &b.path;
    if a.unit != unit || b.unit != unit {
        return Err(format!(
            "`{path}` is counted in bytes on one side or input, and in instructions on another"
        ));
    }
    if a.target != b.target {
        return Err(format!(
            "`{path}` is for {} on one side and {} on the other",
            a.target, b.target
        ));
    }
    Ok(())
}

fn changes(a: &InputReport, b: &InputReport) -> Vec<FunctionChange> {
    let mut sides: BTreeMap<&str, Vec<(bool, &FunctionReport)>> = BTreeMap::new();
    for (is_b, input) in [(false, a), (true, b)] {
        for function in &input.functions {
            sides.entry(names::original(&function.name)).or_default().push((is_b, function));
        }
    }
    let all = sides.into_iter().map(|(name, sides)| FunctionChange {
        input: b.path.clone(),
        name: name.into(),
        source_name: names::source_name(name),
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
    let mut variables = BTreeMap::new();
    for &(is_b, function) in sides {
        change.covered.add(is_b, function.totals.covered);
        change.arguments.add(is_b, function.totals.described);
        for variable in &function.variables {
            let key = (&variable.inlined, variable.line, &variable.name);
            let (shown, covered) = variables.entry(key).or_insert((variable, Pair::default()));
            covered.add(is_b, variable.covered);
            if shown.file.is_empty() {
                *shown = variable;
            }
        }
    }
    let differing = variables.into_values().filter(|(_, covered)| covered.change() != 0);
    change.variables = differing
        .map(|(variable, covered)| VariableChange {
            name: variable.name.clone(),
            file: variable.file.clone(),
            line: variable.line,
            inlined: variable.inlined.clone(),
            inlined_files: variable.inlined_files.clone(),
            covered,
        })
        .collect();
    change.variables.sort_by_key(|variable| variable.covered.change());
    change
}
