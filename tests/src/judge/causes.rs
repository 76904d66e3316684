//! Asks `mirpipe explain` why the places of a verdict are absent.

use super::{Check, Place, Verdict};
use crate::{Result, mirpipe, run};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;

const NO_FRAME: &str = "the frame is gone, through a tail call or a merged call";
const UNSUPPLIED: &str = "it needs an entry value that this call does not supply";
const IN_PART: &str = "only a part of it has a place";
const NO_VARIABLE: &str = "the variable is not in scope at that address";
const UNREAD: &str = "it has a place that the debugger does not read";

/// What `explain` says of one variable at one address.
struct Answer<'a> {
    /// The inlined function, if it is in one.
    inlined: Option<&'a str>,
    name: &'a str,
    cause: &'a str,
}

/// The cause for each of `places`, which are absent in `verdict`.
pub(super) fn find<'a>(
    verdict: &Verdict,
    places: impl Iterator<Item = &'a Place>,
) -> Result<BTreeMap<Place, String>> {
    // Only a line's breakpoint is in the innermost frame. Others have return addresses.
    let back = u64::from(verdict.check != Check::Lines);
    let address =
        |place| Some(verdict.tally.places.get(place)?.worst.as_ref()?.1).filter(|&pc| pc > 0);
    let places: Vec<_> = places.map(|it| (it, address(it).map(|pc| pc - back))).collect();
    let text = explain(verdict, &places.iter().filter_map(|it| it.1).collect())?;
    let answers: BTreeMap<_, _> = text.split("\n\n").filter_map(parse).collect();
    let cause = |place: &Place, address: Option<u64>| {
        let Some(address) = address else { return NO_FRAME };
        let variable = place.name.split(['.', '[']).next();
        let named =
            || answers.get(&address).into_iter().flatten().filter(|it| Some(it.name) == variable);
        let is_own = |it: &&Answer| it.inlined.is_some_and(|name| is_named(&place.function, name));
        let own = named().find(is_own).or_else(|| named().find(|it| it.inlined.is_none()));
        own.or_else(|| named().next()).map_or(NO_VARIABLE, |it| it.cause)
    };
    Ok(places.into_iter().map(|(place, at)| (place.clone(), cause(place, at).into())).collect())
}

/// An inlined function's name has template arguments and no namespace, and a debugger's the reverse.
fn is_named(function: &str, inlined: &str) -> bool {
    function.rsplit("::").next() == inlined.split('<').next()
}

fn explain(verdict: &Verdict, addresses: &BTreeSet<u64>) -> Result<String> {
    if addresses.is_empty() {
        return Ok(String::new());
    }
    let Verdict { program, build, executable, .. } = verdict;
    let compile = build.command(&program.source, &program.flags);
    let words = [compile.get_program()].into_iter().chain(compile.get_args());
    let arguments: Vec<_> = words.map(OsStr::to_string_lossy).chain(["-c".into()]).collect();
    let (folder, directory) = (tempfile::tempdir()?, std::env::current_dir()?);
    let database = serde_json::json!([
        {"directory": directory, "file": program.source, "arguments": arguments}
    ]);
    fs::write(folder.path().join("compile_commands.json"), database.to_string())?;
    let at = addresses.iter().map(|it| format!("--at={it:#x}"));
    run(mirpipe().arg("explain").arg(executable).arg("-p").arg(folder.path()).args(at))
}

/// The address of one paragraph of `explain`'s, and its variables.
fn parse(paragraph: &str) -> Option<(u64, Vec<Answer<'_>>)> {
    let mut lines = paragraph.lines();
    let digits = lines.next()?.split_once(" at 0x")?.1.split(',').next()?;
    let (mut answers, mut inlined) = (Vec::<Answer>::new(), None);
    for line in lines {
        if let Some(frame) = line.strip_prefix(" in ") {
            let call = frame.strip_prefix("the inlined call of ");
            inlined = call.and_then(|it| Some(it.rsplit_once(" at ")?.0));
        } else if let Some(cause) = line.strip_prefix("      cause: ") {
            answers.last_mut()?.cause = cause;
        } else if !line.starts_with("   ")
            && let Some((name, rest)) = line.trim_start().split_once(" (")
        {
            answers.push(Answer { inlined, name, cause: cause_of_state(rest) });
        }
    }
    Some((u64::from_str_radix(digits, 16).ok()?, answers))
}

/// Why a debugger lacks a variable of which `explain` says `state`, unless a cause follows.
fn cause_of_state(state: &str) -> &'static str {
    match state {
        _ if state.ends_with("optimized out") => "explain finds no cause",
        _ if state.contains("entry(") => UNSUPPLIED,
        _ if state.contains(": bits ") => IN_PART,
        _ => UNREAD,
    }
}
