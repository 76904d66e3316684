//! What gdb prints for every frame at every stop.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::tools::{Emulator, Result, Target, run, tool};

/// One gdb run reads all the stops.
const SCRIPT: &str = r"
set width 0
set print pretty on
set print frame-arguments none
set print entry-values no
set print frame-info location-and-address
set trust-readonly-sections on
set breakpoint always-inserted on
break stopped
commands
  silent
  echo @stop\n
  frame apply all -c info args
  frame apply all -c info locals
  continue
end
";

/// A frame as gdb shows it: a real one, an inlined one, or one rebuilt for a tail call.
#[derive(Debug, Default)]
pub struct Frame {
    pub function: String,
    pub pc: u64,
    /// The text of each variable and of each field, which is named `variable.field`.
    pub values: BTreeMap<String, String>,
}

/// The frames at each call of `stop()`, innermost first.
pub fn observe(target: Target, executable: &Path) -> Result<Vec<Vec<Frame>>> {
    let script = tempfile::NamedTempFile::new()?;
    fs::write(&script, SCRIPT)?;
    let mut gdb = tool("gdb-multiarch");
    gdb.args([
        "-q",
        "-nx",
        "-batch",
        "-iex",
        "set debuginfod enabled off",
        "-iex",
        "set startup-with-shell off",
    ]);
    gdb.arg(executable).arg("-x").arg(script.path());
    let transcript = if target.name() == std::env::consts::ARCH {
        run(gdb.args(["-ex", "run"]))?
    } else {
        let emulator = Emulator::start(target, executable)?;
        run(gdb
            .arg("-ex")
            .arg(format!("target remote {}", emulator.socket.display()))
            .args(["-ex", "continue"]))?
    };
    fs::write(executable.with_extension("gdb.txt"), &transcript)?;
    if !transcript.contains("exited normally") {
        return Err(format!("{} did not run to its end under gdb", executable.display()).into());
    }
    Ok(transcript.split("@stop\n").skip(1).map(parse_stop).collect())
}

fn parse_stop(text: &str) -> Vec<Frame> {
    let mut frames: Vec<Frame> = Vec::new();
    let mut level = 0;
    let mut record = None;
    for line in text.lines() {
        if let Some((number, frame)) = parse_heading(line) {
            (level, record) = (number, None);
            if level == frames.len() {
                frames.push(frame);
            }
        } else if line == "}" {
            record = None;
        } else if let (Some((name, value)), Some(frame)) =
            (line.trim().split_once(" = "), frames.get_mut(level))
        {
            match record {
                _ if value == "{" => record = Some(name),
                Some(record) => drop(
                    frame
                        .values
                        .insert(format!("{record}.{name}"), value.trim_end_matches(',').into()),
                ),
                None => drop(frame.values.insert(name.into(), value.into())),
            }
        }
    }
    frames
}

/// Reads `#2  0x0000000000201234 in f3 (p1=...) at program.c:40`.
fn parse_heading(line: &str) -> Option<(usize, Frame)> {
    let mut words = line.strip_prefix('#')?.split_whitespace();
    let level = words.next()?.parse().ok()?;
    let pc = u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?;
    Some((level, Frame { function: words.nth(1)?.into(), pc, ..Frame::default() }))
}
