//! The execution check: each frame's variables at each stop, against what a reference run prints.

use super::observe::{Request, observe};
use super::{Outcome, Place, Program, Tally};
use crate::{Debugger, Result, Target, cached, fingerprint, run, tool};
use std::collections::HashMap;
use std::fs;
use std::path::Path;

/// One line of the reference run: a function's variables as it makes a call.
struct Facts<'a> {
    function: &'a str,
    callee: &'a str,
    line: &'a str,
    values: Vec<(&'a str, &'a str)>,
}

impl<'a> Facts<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut words = text.split(' ');
        let (function, callee, line) = (words.next()?, words.next()?, words.next()?);
        let values = words.map(|word| word.split_once('=')).collect::<Option<_>>()?;
        Some(Facts { function, callee, line, values })
    }
}

/// Counts every scalar that is in scope in the source. One whose frame is missing is absent.
pub(super) fn judge(
    program: &Program,
    target: Target,
    debugger: Debugger,
    executable: &Path,
) -> Result<Tally> {
    let request = Request { function: Some("stopped"), ..Request::default() };
    let mut stops = observe(debugger, target, executable, &request)?.into_iter();
    let (truth, file) = (truth(program)?, program.file_name());
    let (mut tally, mut latest) = (Tally::default(), HashMap::new());
    for text in truth.lines() {
        let facts =
            Facts::parse(text).ok_or_else(|| format!("the reference run printed {text:?}"))?;
        let is_stop = facts.callee == "stop";
        latest.insert(facts.function, facts);
        if !is_stop {
            continue;
        }
        let stop = stops.next().ok_or("the debugger saw fewer stops than the reference run")?;
        let stack = std::iter::successors(latest.get("main"), |facts| latest.get(facts.callee));
        for facts in stack.take(latest.len()) {
            let frame = stop.frames.iter().find(|frame| frame.function == facts.function);
            for &(name, truth) in &facts.values {
                let at = format!("{file}:{}", facts.line);
                let place = Place { function: facts.function.into(), at, name: name.into() };
                let outcome = Outcome::of(frame.and_then(|it| it.values.get(name)), truth);
                tally.count(place, frame.map_or(0, |it| it.pc), outcome);
            }
        }
    }
    match stops.next() {
        Some(_) => Err("the debugger saw more stops than the reference run".into()),
        None => Ok(tally),
    }
}

/// What the reference build prints. Undefined behaviour makes it trap.
fn truth(program: &Program) -> Result<String> {
    let key = fingerprint((fs::read(&program.source)?, &program.flags));
    let path = cached(&format!("truth/{}-{key}.txt", program.name), |path| {
        let (mut clang, executable) = (tool("clang-22"), path.with_file_name("reference"));
        clang.args(["-w", "-ffp-contract=off", "-DREFERENCE", "-fsanitize-trap=all"]);
        clang.arg("-fsanitize=undefined,float-cast-overflow").args(&program.flags);
        clang.arg(&program.source).args(program.units.iter().map(|(_, source, _)| source));
        run(clang.arg("-o").arg(&executable))?;
        Ok(fs::write(path, run(&mut tool(&executable))?)?)
    })?;
    Ok(fs::read_to_string(path)?)
}
