//! Runs described instructions on a processor, and compares what they did with their effects.
//!
//! llc assembles each case as a function. A driver loads a random state into the registers, jumps
//! to the case, and writes out the state that it leaves.

mod cases;
mod model;

use mirpipe_mir::Module;
use mirpipe_plugin_api::{Stage, Target};
use mirpipe_tests::{root, run, tool};
use model::{MEMORY, Model, STATE_BYTES, SYMBOL, VECTORS};
use std::fmt::Write;
use std::fs::{File, read_to_string, write};
use std::path::Path;

const STATES_PER_CASE: usize = 24;

/// Where the driver keeps the state.
const STATE: u64 = 0x1000_0000;

struct Processor<'a> {
    target: &'a dyn Target,
    /// The instruction that ends a case.
    finish: &'a str,
    /// The DWARF numbers of the registers that point into memory.
    pointers: &'a [usize],
    /// The DWARF number of the register that holds a small index.
    index: usize,
    /// The DWARF number of the first vector register.
    first_vector: u16,
    native: bool,
}

#[test]
fn x86_64_does_what_is_described() {
    #[cfg(target_arch = "x86_64")]
    let native = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    #[cfg(not(target_arch = "x86_64"))]
    let native = false;
    check(&Processor {
        target: &mirpipe_target_x86::X86,
        finish: "TAILJMPd64 &finish, implicit $rsp, implicit $ssp",
        pointers: &[3, 6, 7],
        index: 4,
        first_vector: 17,
        native,
    });
}

#[test]
fn aarch64_does_what_is_described() {
    check(&Processor {
        target: &mirpipe_target_aarch64::AArch64,
        finish: "TCRETURNdi &finish, 0, implicit $sp",
        pointers: &[10, 31],
        index: 11,
        first_vector: 64,
        native: false,
    });
}

fn check(processor: &Processor) {
    let mut random = fastrand::Rng::with_seed(1);
    let inputs = root().join("tests/tests/targets/execution").join(processor.target.name());
    let cases =
        cases::expand(&read_to_string(inputs.with_extension("cases")).unwrap(), &mut random);
    let text = module(processor, &cases);
    let functions = Module::parse(&text)
        .and_then(|module| module.functions(processor.target, Some(Stage::Final)))
        .unwrap();

    let states = (0..cases.len() * STATES_PER_CASE)
        .flat_map(|run| random_state(processor, run / STATES_PER_CASE, &mut random));
    let before: Vec<u8> = states.collect();
    let after = execute(processor, &inputs.with_extension("s"), &text, cases.len(), &before);
    assert_eq!(before.len(), after.len());

    let runs: Vec<_> = before.chunks(STATE_BYTES).zip(after.chunks(STATE_BYTES)).collect();
    let mut faults = String::new();
    for ((case, function), runs) in cases.iter().zip(&functions).zip(runs.chunks(STATES_PER_CASE)) {
        let verdict = runs.iter().try_for_each(|(before, after)| {
            Model::new(processor.target, processor.first_vector, before).check(function, after)
        });
        if let Err(fault) = verdict {
            writeln!(faults, "{case}\n    {fault}").unwrap();
        }
    }
    assert!(faults.is_empty(), "{faults}");
    println!("{} cases", cases.len());
}

fn module(processor: &Processor, cases: &[String]) -> String {
    let mut text = String::from("--- |\n  @g = external dso_local global [64 x i8], align 16\n");
    for number in 0..cases.len() {
        writeln!(text, "  define void @case{number}() nounwind {{\n    unreachable\n  }}").unwrap();
    }
    text += "...\n";
    for (number, case) in cases.iter().enumerate() {
        writeln!(text, "---\nname: case{number}").unwrap();
        if case.contains("%const") {
            text += include_str!("pool.yaml");
        }
        let body = case.replace("; ", "\n    ");
        writeln!(text, "body: |\n  bb.0:\n    {body}\n    {}\n...", processor.finish).unwrap();
    }
    text
}

/// Favours the values at which arithmetic changes its behaviour, and equal ones.
fn random_state(processor: &Processor, case: usize, random: &mut fastrand::Rng) -> Vec<u8> {
    let shared = random.u64(..);
    let mut word = || match random.u8(..10) {
        0 | 1 => shared,
        2 => random.i64(-2..70) as u64,
        3 => (1u64 << [7, 15, 31, 32, 63][random.usize(..5)]) - random.u64(..2),
        4 => random.u64(..) << 32,
        _ => random.u64(..),
    };
    let mut words: Vec<u64> = std::iter::repeat_with(&mut word).take(STATE_BYTES / 8).collect();
    let middle = STATE + (MEMORY.start + MEMORY.len() / 2) as u64;
    for &pointer in processor.pointers {
        words[pointer] = middle + 32 * random.u64(..3);
    }
    words[processor.index] = random.i64(-4..5) as u64;
    words[VECTORS / 8 - 1] = case as u64;
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn execute(
    processor: &Processor,
    driver: &Path,
    mir: &str,
    count: usize,
    states: &[u8],
) -> Vec<u8> {
    let scratch = tempfile::tempdir().unwrap();
    let path = |name| scratch.path().join(name);
    let table: String = (0..count).map(|number| format!(".quad case{number}\n")).collect();
    let layout = format!(".set BYTES, {STATE_BYTES}\n.set VECTORS, {VECTORS}\n");
    let driver = read_to_string(driver).unwrap();
    let data = ".section .state, \"aw\"\nstate: .zero BYTES\n.data\ncases:";
    write(path("driver.s"), format!("{layout}{driver}\n{data}\n{table}")).unwrap();
    write(path("cases.mir"), mir).unwrap();
    write(path("states"), states).unwrap();

    let name = processor.target.name();
    let build = |program: &str, arguments: &str| {
        run(tool(program).args(arguments.split(' ')).current_dir(scratch.path())).unwrap()
    };
    let object = format!("{name}-linux-gnu -filetype=obj -o");
    build(
        "llc-22",
        &format!("-O0 -start-before=postrapseudos -mtriple={object} cases.o cases.mir"),
    );
    build("llvm-mc-22", &format!("-triple={object} driver.o driver.s"));
    let places = format!("--section-start=.state={STATE:#x} --defsym=g={SYMBOL:#x}");
    build("ld.lld-22", &format!("{places} cases.o driver.o -o program"));

    let mut command = tool(path("program"));
    if !processor.native {
        command = tool(format!("qemu-{name}"));
        command.args(["-cpu", "max"]).arg(path("program"));
    }
    command.stdin(File::open(path("states")).unwrap());
    run(command.stdout(File::create(path("results")).unwrap())).unwrap();
    std::fs::read(path("results")).unwrap()
}
