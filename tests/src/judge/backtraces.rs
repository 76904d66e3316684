//! Whole backtraces of a real program at its allocations, against two unoptimised builds.

use super::observe::{Frame, Request, Stop, observe};
use super::{Build, Outcome, Place, Program, Tally};
use crate::{Debugger, Result, Target};
use std::path::Path;

/// Counts each scalar on which the two builds agree. A struct's or an array's all count at its place.
pub(super) fn judge(
    program: &Program,
    target: Target,
    debugger: Debugger,
    executable: &Path,
) -> Result<Tally> {
    let (truth, found) = (truth(program, target)?, stops(debugger, target, executable)?);
    check_in_step(&truth, &found)?;
    let mut tally = Tally::default();
    for (truth, found) in truth.iter().zip(&found) {
        let twins = pair(&truth.frames, &found.frames);
        for (frame, twin) in truth.frames.iter().zip(twins).filter(|it| it.0.file != "heap.c") {
            count(frame, twin, &mut tally);
        }
    }
    Ok(tally)
}

fn count(truth: &Frame, found: Option<&Frame>, tally: &mut Tally) {
    for (path, value) in &truth.values {
        let (name, field) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        let mut outcome = Outcome::of(found.and_then(|it| it.values.get(path)), value);
        if let (Outcome::Wrong { shown, .. }, false) = (&mut outcome, field.is_empty()) {
            *shown = format!("{shown} in {field}");
        }
        let at = format!("{}:{}", truth.file, truth.line);
        let place = Place { function: truth.function.clone(), at, name: name.into() };
        tally.count(place, found.map_or(0, |it| it.pc), outcome);
    }
}

/// Each true frame's twin, or none where a tail call or a merged line has removed it.
fn pair<'a>(truth: &[Frame], found: &'a [Frame]) -> Vec<Option<&'a Frame>> {
    let (mut twins, mut next) = (vec![None; truth.len()], 0);
    for frame in found {
        // gdb 13 cannot demangle every name of clang's.
        let is_named = |it: &Frame| it.function == frame.function || it.function.starts_with("_Z");
        let is_twin = |it: &Frame| (&it.file, it.line) == (&frame.file, frame.line) && is_named(it);
        if let Some(skipped) = truth[next..].iter().position(is_twin) {
            twins[next + skipped] = Some(frame);
            next += skipped + 1;
        } else if let Some(skipped) =
            truth[next..].iter().position(|it| it.function == frame.function)
        {
            // Its line was merged. In a recursion, its caller must not be taken for its callee.
            next += skipped + 1;
        }
    }
    twins
}

fn truth(program: &Program, target: Target) -> Result<Vec<Stop>> {
    let [first, second] =
        Build::references(program, target)?.map(|it| stops(Debugger::Gdb, target, &it));
    let (mut first, second) = (first?, second?);
    check_in_step(&first, &second)?;
    for (stop, twin) in first.iter_mut().zip(&second) {
        stop.frames.iter_mut().zip(&twin.frames).for_each(|(frame, twin)| frame.keep_common(twin));
    }
    Ok(first)
}

fn stops(debugger: Debugger, target: Target, executable: &Path) -> Result<Vec<Stop>> {
    let request =
        Request { function: Some("allocated"), declared_only: true, ..Request::default() };
    observe(debugger, target, executable, &request)
}

fn check_in_step(truth: &[Stop], found: &[Stop]) -> Result<()> {
    let trails = |stops: &[Stop]| -> Option<Vec<String>> {
        stops.iter().map(|it| it.frames.first()?.values.get("trail").cloned()).collect()
    };
    match trails(truth) {
        Some(wanted) if !wanted.is_empty() && Some(&wanted) == trails(found).as_ref() => Ok(()),
        _ => Err("the program makes no allocations, or others than at -O0".into()),
    }
}
