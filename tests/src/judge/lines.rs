//! The variables at a breakpoint on each line, against the unoptimised program's.

use super::observe::{Frame, Request, observe};
use super::{Build, Outcome, Place, Program, Tally};
use crate::{Debugger, Result, Target};
use std::collections::BTreeMap;
use std::path::Path;

/// A line that runs more often is not judged, which keeps the runs short.
const MOST_RUNS: usize = 4;

/// The innermost frame at each stop, by line.
type Stops = BTreeMap<u32, Vec<Frame>>;

/// Counts each variable once for each run of each line. It is absent where the debugger does not stop.
pub(super) fn judge(
    program: &Program,
    target: Target,
    debugger: Debugger,
    executable: &Path,
) -> Result<Tally> {
    let truth = truth(program)?;
    let request = request(program, truth.keys().copied().collect());
    let (found, mut tally) = (stops(debugger, target, executable, &request)?, Tally::default());
    for (line, runs) in &truth {
        let stops = found.get(line).map_or(&[][..], Vec::as_slice);
        let owners = pair(runs, stops);
        for (index, run) in runs.iter().enumerate() {
            for (name, value) in &run.values {
                let own = stops.iter().zip(&owners).filter(|(_, owner)| **owner == index);
                let outcomes = own.map(|(it, _)| (Outcome::of(it.values.get(name), value), it.pc));
                // A wrong value at any of a run's stops outweighs a right one, and that an absent one.
                let chosen = outcomes.max_by_key(|(it, _)| (it.is_wrong(), *it == Outcome::Right));
                let (outcome, pc) = chosen.unwrap_or((Outcome::Absent, 0));
                let at = format!("{}:{line}", run.file);
                tally.count(
                    Place { function: run.function.clone(), at, name: name.clone() },
                    pc,
                    outcome,
                );
            }
        }
    }
    Ok(tally)
}

/// The run of its line that each stop belongs to. If they are as many, they pair in order.
/// Otherwise nothing tells, and a stop belongs to the run that it contradicts least.
fn pair(runs: &[Frame], stops: &[Frame]) -> Vec<usize> {
    if runs.len() == stops.len() {
        return (0..runs.len()).collect();
    }
    let wrong = |run: &Frame, stop: &Frame| {
        run.values
            .iter()
            .filter(|(name, it)| Outcome::of(stop.values.get(*name), it).is_wrong())
            .count()
    };
    let nearest = |(at, stop): (usize, &Frame)| {
        (0..runs.len()).min_by_key(|&run| (wrong(&runs[run], stop), run.abs_diff(at))).unwrap_or(0)
    };
    stops.iter().enumerate().map(nearest).collect()
}

/// The runs of each line that holds one whole statement. They do not depend on the target.
fn truth(program: &Program) -> Result<Stops> {
    let text = std::fs::read_to_string(&program.source)?;
    let is_statement = |line: &str| {
        let code = line.split("//").next().unwrap_or(line).trim_end();
        code.ends_with(';') && code.matches(';').count() == 1
    };
    let lines = (1..).zip(text.lines()).filter(|(_, it)| is_statement(it)).map(|it| it.0);
    let request = Request { most_stops: Some(MOST_RUNS + 1), ..request(program, lines.collect()) };
    let target = Target::native();
    let [first, second] =
        Build::references(program, target)?.map(|it| stops(Debugger::Gdb, target, &it, &request));
    let (mut first, second) = (first?, second?);
    for (run, twin) in first.values_mut().flatten().zip(second.values().flatten()) {
        run.keep_common(twin);
    }
    first.retain(|_, runs| runs.len() <= MOST_RUNS);
    Ok(first)
}

fn request(program: &Program, lines: Vec<u32>) -> Request {
    Request { lines, file: program.file_name(), declared_only: true, ..Request::default() }
}

fn stops(
    debugger: Debugger,
    target: Target,
    executable: &Path,
    request: &Request,
) -> Result<Stops> {
    let mut stops = Stops::new();
    for frame in
        observe(debugger, target, executable, request)?.into_iter().flat_map(|it| it.frames)
    {
        stops.entry(frame.line).or_default().push(frame);
    }
    Ok(stops)
}
