//! What a debugger shows of a running program. One script for each debugger does the reading.

use super::program::unpack;
use crate::debugger::Emulator;
use crate::{Debugger, Result, Target, cached, fingerprint, run};
use object::{Object, ObjectSymbol};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

const SCRIPTS: [(&str, &str); 3] = [
    ("observer.py", include_str!("../../runtime/observer.py")),
    ("in_gdb.py", include_str!("../../runtime/in_gdb.py")),
    ("in_lldb.py", include_str!("../../runtime/in_lldb.py")),
];

/// The addresses of `runtime/heap.c`, which are the same in every build.
const HEAP: Range<u64> = 0x2000_0000_0000..0x2001_0000_0000;

#[derive(Default, Hash, Serialize)]
pub(super) struct Request {
    /// Stop at this function, and read every frame.
    pub function: Option<&'static str>,
    /// Stop at these lines of `file`, and read the innermost frame.
    pub lines: Vec<u32>,
    pub file: String,
    /// Give up a breakpoint after so many stops.
    pub most_stops: Option<usize>,
    /// Leave out the variables that are declared further down.
    pub declared_only: bool,
    /// End at the first stop, and there evaluate each function's expression and expected value.
    pub questions: Vec<[String; 3]>,
}

#[derive(Deserialize)]
struct Answer {
    stops: Vec<Stop>,
    /// The exit status, if the program ran to its end.
    status: Option<i32>,
}

#[derive(Deserialize)]
pub(super) struct Stop {
    sp: u64,
    /// Innermost first: real ones, inlined ones, and those rebuilt for a tail call.
    pub frames: Vec<Frame>,
    /// What each question's expression shows.
    #[serde(default)]
    pub answers: Vec<Option<String>>,
}

#[derive(Deserialize)]
pub(super) struct Frame {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub pc: u64,
    /// Each scalar that is shown, under a name such as `pair.first` or `cells[1]`.
    pub values: BTreeMap<String, String>,
}

impl Frame {
    /// Drops the values that `other`, its twin in the second reference build, does not share.
    pub fn keep_common(&mut self, other: &Frame) {
        let is_value = |text: &str| !text.starts_with('<') && !text.starts_with("error: ");
        self.values.retain(|name, text| is_value(text) && other.values.get(name) == Some(text));
    }
}

/// Runs `executable`, unless one with the same bytes has been asked the same before.
pub(super) fn observe(
    debugger: Debugger,
    target: Target,
    executable: &Path,
    request: &Request,
) -> Result<Vec<Stop>> {
    let bytes = fs::read(executable)?;
    let name = format!("observations/{}.json", fingerprint((debugger, &bytes, request, SCRIPTS)));
    let path = cached(&name, |answer| debug(debugger, target, executable, request, answer))?;
    let Answer { mut stops, status } = serde_json::from_slice(&fs::read(path)?)?;
    if request.questions.is_empty() && status != Some(0) {
        return Err("the program did not run to its end and return 0".into());
    }
    let file = object::File::parse(&*bytes)?;
    let table =
        file.symbol_by_name("table").map_or(0..0, |it| it.address()..it.address() + it.size());
    for stop in &mut stops {
        for text in stop.frames.iter_mut().flat_map(|frame| frame.values.values_mut()) {
            if let Some(region) = region(text, stop.sp, &table) {
                *text = region;
            }
        }
    }
    Ok(stops)
}

/// What stands for a pointer whose address differs from build to build.
fn region(text: &str, sp: u64, table: &Range<u64>) -> Option<String> {
    if text == "synthetic" {
        return Some("stack".into());
    }
    match u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()? {
        address if table.contains(&address) => Some(format!("table+{}", address - table.start)),
        address if address < 0x1_0000 || HEAP.contains(&address) => None,
        address if address < 1 << 30 => Some("static".into()),
        address => (address.abs_diff(sp) < 1 << 23).then(|| "stack".into()),
    }
}

fn debug(
    debugger: Debugger,
    target: Target,
    executable: &Path,
    request: &Request,
    answer: &Path,
) -> Result<()> {
    let (scripts, question) = (unpack(&SCRIPTS)?, answer.with_file_name("request"));
    fs::write(&question, serde_json::to_vec(request)?)?;
    // Only a case may be compiled for scalable vectors.
    let emulator = Emulator::if_foreign(target, executable, !request.questions.is_empty())?;
    let mut command = debugger.command(executable, emulator.as_ref());
    match debugger {
        Debugger::Gdb => command.args(["-ex", "python import in_gdb"]),
        Debugger::Lldb => {
            command.args(["-o", "script import in_lldb; in_lldb.main(lldb.debugger)"])
        }
    };
    command.env("PYTHONPATH", scripts).env("JUDGE_REQUEST", question).env("JUDGE_ANSWER", answer);
    let printed = run(&mut command)?;
    if answer.exists() {
        Ok(())
    } else {
        Err(format!("{command:?} gave no answer:\n{printed}").into())
    }
}
