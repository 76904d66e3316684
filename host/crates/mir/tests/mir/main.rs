//! Tests of the reader, the writer and recordings.

mod edits;
mod errors;
mod generate;
mod invariants;
mod llc;
mod mutation;
mod reading;
mod recording;
mod writing;

use mirpipe_mir::{Error, Module};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::ir::{Function, Instruction};
use mirpipe_target_x86::X86;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

const FEATURES: &str = include_str!("../data/features.mir");
const TYPED_POINTERS: &str = include_str!("../data/typed-pointers.ll");

static TARGET: LazyLock<X86> = LazyLock::new(X86::default);

fn try_read(text: &str) -> Result<Vec<Function>, Error> {
    Module::parse(text)?.functions(&*TARGET, None)
}

/// The first function of `text`.
#[track_caller]
fn read(text: &str) -> Function {
    try_read(text).unwrap().remove(0)
}

/// A file without IR whose one block has these lines.
fn block(lines: &str) -> String {
    let lines: String = lines.lines().map(|line| format!("    {line}\n")).collect();
    format!("---\nname: f\nbody: |\n  bb.0:\n{lines}...\n")
}

/// `text` with the first `old`, which must be there, replaced.
#[track_caller]
fn changed(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "no `{old}` in the text");
    text.replacen(old, new, 1)
}

#[track_caller]
fn find<'f>(function: &'f Function, opcode: &str) -> &'f Instruction {
    function.instructions.iter().find(|each| function.opcode(each) == opcode).expect(opcode)
}

fn reg(name: &str) -> mirpipe_plugin_api::ir::Reg {
    TARGET.registers().find(name).unwrap()
}

/// What `command` prints when given `input`.
#[track_caller]
fn run(command: &str, input: &str) -> String {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap())
        .args(words)
        .args(["-o", "-", "-"])
        .stdin(Stdio::from(file.reopen().unwrap()))
        .output()
        .unwrap_or_else(|error| panic!("cannot run `{command}`: {error}"));
    assert!(output.status.success(), "{}\n{input}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
