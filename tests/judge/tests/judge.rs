//! The execution check on a few seeds and on each file in `cases/`, and proof that it can fail.
//!
//! A case is a program with `FACTS`, none of whose values may be wrong. It may also say:
//! - `// shows: FUNCTION.VARIABLE …`: these must be right as well.
//! - `// mode: exact`, in place of `-O2`.
//! - `// stock shows a wrong value`, on at least one target, which the check must find.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};
use mirpipe_judge::{Compiler, Mode, Outcome, Program, Result, Target, Verdict, generate};
use mirpipe_tests::{mirpipe_path, root};
use object::{Object, ObjectSection};

const SEEDS: std::ops::Range<u64> = 0..3;

fn main() -> ExitCode {
    let mut trials = vec![trial("generator_is_deterministic".into(), generator_is_deterministic)];
    for target in Target::ALL {
        let name = |name: &str| format!("{name}::{}", target.name());
        trials.push(trial(name("generated_programs"), move || generated_programs(target)));
        trials.push(trial(name("csmith_arguments"), move || csmith_arguments(target)));
        trials.push(trial(name("argument_forms"), move || argument_forms(target)));
        trials.push(trial(name("seeded_faults"), move || seeded_faults(target)));
    }
    let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases"));
    for entry in cases.expect("the cases are there") {
        let path = entry.expect("the cases can be listed").path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        trials
            .push(trial(format!("case::{name}"), move || case(&name, &fs::read_to_string(path)?)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(Failed::from))
}

fn work() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("judge")
}

fn written(name: &str, source: &str) -> Result<Program> {
    Program::from_source(&work(), name, &format!("{}{source}", include_str!("prelude.h")))
}

/// Judges what `o2-checked` makes, and requires that nothing is wrong.
fn ours(program: &Program, target: Target, mode: Mode) -> Result<Verdict> {
    let pipeline = root().join("pipelines/o2-checked.toml");
    let build = program.build(
        target,
        mode,
        &Compiler::Mirpipe { binary: mirpipe_path().into(), pipeline },
    )?;
    let verdict = build.judge()?;
    let wrong: Vec<_> =
        verdict.variables.wrong_values().chain(verdict.arguments.wrong_values()).collect();
    assert!(wrong.is_empty(), "{}: {wrong:#x?}", build.executable.display());
    Ok(verdict)
}

fn stock(program: &Program, target: Target, mode: Mode) -> Result<Verdict> {
    program.build(target, mode, &Compiler::Stock)?.judge()
}

fn generator_is_deterministic() -> Result<()> {
    assert_eq!(generate::program(7), generate::program(7));
    assert_ne!(generate::program(7), generate::program(8));
    Ok(())
}

fn generated_programs(target: Target) -> Result<()> {
    let mut right = [0; 4];
    for seed in SEEDS {
        let program = Program::generated(&work(), seed)?;
        let (before, after) =
            (stock(&program, target, Mode::Exact)?, ours(&program, target, Mode::Exact)?);
        let tallies = [before.variables, after.variables, before.arguments, after.arguments];
        right.iter_mut().zip(tallies).for_each(|(sum, tally)| *sum += tally.right);
    }
    assert!(0 < right[0] && right[0] < right[1], "variables, stock and ours: {:?}", &right[..2]);
    assert!(0 < right[2] && right[2] < right[3], "arguments, stock and ours: {:?}", &right[2..]);
    Ok(())
}

fn csmith_arguments(target: Target) -> Result<()> {
    let verdict = ours(&Program::csmith(&work(), 1)?, target, Mode::Optimised)?;
    assert!(
        verdict.arguments.right > 20,
        "{} arguments were judged right",
        verdict.arguments.right
    );
    Ok(())
}

fn argument_forms(target: Target) -> Result<()> {
    let program = written(&format!("forms-{}", target.name()), include_str!("forms.c"))?;
    let arguments = ours(&program, target, Mode::Optimised)?.arguments;
    let mut absent: Vec<_> = arguments.misses.iter().map(|miss| &miss.function).collect();
    absent.sort();
    assert_eq!(absent, ["lost_global", "lost_result"]);
    assert!(arguments.right > 100);
    Ok(())
}

fn case(name: &str, source: &str) -> Result<()> {
    let program = written(name, source)?;
    let mode = if source.contains("// mode: exact") { Mode::Exact } else { Mode::Optimised };
    let mut wrong_in_stock = 0;
    for target in Target::ALL {
        let variables = ours(&program, target, mode)?.variables;
        assert!(variables.total() > 0, "no variable was judged");
        let wanted = source.lines().filter_map(|line| line.strip_prefix("// shows: "));
        for (function, variable) in
            wanted.flat_map(|list| list.split(' ')).filter_map(|name| name.split_once('.'))
        {
            assert!(source.contains(&format!("({variable})")), "no fact names {variable}");
            let miss = variables
                .misses
                .iter()
                .find(|miss| miss.function == function && miss.name == variable);
            assert_eq!(miss, None, "on {}", target.name());
        }
        if source.contains("// stock shows a wrong value") {
            let verdict = stock(&program, target, mode)?;
            wrong_in_stock += verdict.variables.wrong + verdict.arguments.wrong;
        }
    }
    assert_eq!(wrong_in_stock > 0, source.contains("// stock shows a wrong value"));
    Ok(())
}

/// Changes one bit of a variable's constant and of a call-site value, in a linked program's DWARF.
fn seeded_faults(target: Target) -> Result<()> {
    let source = "NOINLINE void take(u64 key) { output = key; }
        int main(void) { u64 mark = 0x3fff; take(0x7fff); STOP(main, INTEGER(mark)) return 0; }";
    let program = written(&format!("faults-{}", target.name()), source)?;
    let mut build = program.build(target, Mode::Optimised, &Compiler::Stock)?;
    let sound = build.judge()?;
    assert_eq!((sound.variables.right, sound.arguments.right), (1, 1));

    let mut bytes = fs::read(&build.executable)?;
    let file = object::File::parse(&*bytes)?;
    let (start, size) =
        file.section_by_name(".debug_info").and_then(|info| info.file_range()).ok_or("no DWARF")?;
    let info = &mut bytes[start as usize..][..size as usize];
    // The two constants as LEB128. The first in the section is the program's: the runtime follows.
    for encoded in [&[0xff, 0x7f][..], &[0xff, 0xff, 0x01]] {
        let at = info
            .windows(encoded.len())
            .position(|window| window == encoded)
            .ok_or("no such constant")?;
        info[at] ^= 1;
    }
    let faulty = build.executable.with_file_name("faulty");
    fs::copy(&build.executable, &faulty)?;
    fs::write(&faulty, bytes)?;
    build.executable = faulty;
    let verdict = build.judge()?;
    let wrong =
        |shown: &str, truth: &str| Outcome::Wrong { shown: shown.into(), truth: truth.into() };
    assert_eq!(verdict.variables.misses[0].outcome, wrong("16382", "i64:16383"));
    assert_eq!(verdict.arguments.misses[0].outcome, wrong("0x7ffe", "i64:0x7fff"));
    Ok(())
}
