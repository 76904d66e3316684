//! Compares the variables that gdb shows with the reference run.

mod gdb;

use std::collections::HashMap;

use crate::{Outcome, Result, Tally};
pub use gdb::{Frame, observe};

/// One line of the reference run: a function's variables as it makes a call.
struct Facts<'a> {
    function: &'a str,
    callee: &'a str,
    /// Each name with its `KIND:VALUE`.
    values: Vec<(&'a str, &'a str)>,
}

impl<'a> Facts<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split(' ');
        let (function, callee) = (words.next()?, words.next()?);
        Some(Facts {
            function,
            callee,
            values: words.map(|word| word.split_once('=')).collect::<Option<_>>()?,
        })
    }
}

/// Counts every scalar that is in scope in the source. One whose frame gdb lacks is absent.
pub(crate) fn judge(truth: &str, stops: &[Vec<Frame>]) -> Result<Tally> {
    let mut tally = Tally::default();
    let mut latest = HashMap::new();
    let mut stops = stops.iter();
    for line in truth.lines() {
        let facts =
            Facts::parse(line).ok_or_else(|| format!("the reference run printed {line:?}"))?;
        let is_stop = facts.callee == "stop";
        latest.insert(facts.function, facts);
        if !is_stop {
            continue;
        }
        let frames = stops.next().ok_or("gdb saw fewer stops than the reference run")?;
        let stack = std::iter::successors(latest.get("main"), |facts| latest.get(facts.callee));
        for facts in stack.take(latest.len()) {
            let frame = frames.iter().find(|frame| frame.function == facts.function);
            for &(name, truth) in &facts.values {
                let outcome = frame
                    .and_then(|frame| frame.values.get(name))
                    .map_or(Outcome::Absent, |shown| compare(shown, truth));
                tally.count(facts.function, name, frame.map_or(0, |frame| frame.pc), outcome);
            }
        }
    }
    match stops.next() {
        Some(_) => Err("gdb saw more stops than the reference run".into()),
        None => Ok(tally),
    }
}

fn compare(shown: &str, truth: &str) -> Outcome {
    if shown == "<optimized out>" || shown == "<synthetic pointer>" {
        return Outcome::Absent;
    }
    if shown.starts_with('<') {
        return Outcome::Unreadable(shown.into());
    }
    match agrees(shown, truth) {
        Some(true) => Outcome::Right,
        _ => Outcome::Wrong { shown: shown.into(), truth: truth.into() },
    }
}

fn agrees(shown: &str, truth: &str) -> Option<bool> {
    let (kind, truth) = truth.split_once(':')?;
    Some(match kind {
        "f" => shown.parse::<f32>().ok()?.to_bits() == truth.parse::<f32>().ok()?.to_bits(),
        "d" => shown.parse::<f64>().ok()?.to_bits() == truth.parse::<f64>().ok()?.to_bits(),
        "p" if truth == "0" => shown.ends_with(" <table>"),
        "p" => shown.ends_with(&format!(" <table+{truth}>")),
        _ => {
            let shown: i128 = match shown.split(' ').next()? {
                "true" => 1,
                "false" => 0,
                number => number.parse().ok()?,
            };
            let unused = 64 - kind.strip_prefix('i')?.parse::<u32>().ok()?;
            (shown as u64) << unused == truth.parse::<u64>().ok()? << unused
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_compare_at_their_own_width_and_by_bits() {
        for (shown, truth) in
            [("-3 '\\375'", "i8:18446744073709551613"), ("true", "i8:1"), ("0x10 <table+8>", "p:8")]
        {
            assert_eq!(compare(shown, truth), Outcome::Right);
        }
        for (shown, truth) in [
            ("-0", "d:0"),
            ("254", "i8:0"),
            ("4294967297", "i64:1"),
            ("nan(0x1)", "f:1"),
            ("0x8", "p:8"),
        ] {
            assert!(
                matches!(compare(shown, truth), Outcome::Wrong { .. }),
                "{shown} passed for {truth}"
            );
        }
    }
}
