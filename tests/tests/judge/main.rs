//! Each file in `tests/cases`, a small seeded part of each campaign, and proof that they can fail.

use libtest_mimic::{Arguments, Trial};
use mirpipe_tests::judge::{
    Build, Case, Check, Compiler, Level, Outcome, Program, Tally, differing_functions, generate,
    name,
};
use mirpipe_tests::{Debugger, Result, Target, corpus, keep, known, root};
use object::{Object, ObjectSection};
use std::fs;
use std::path::Path;
use std::process::ExitCode;

fn main() -> Result<ExitCode> {
    let mut trials = vec![trial("generator_is_deterministic".into(), generator_is_deterministic)];
    trials.push(trial("false_claims_fail".into(), false_claims_fail));
    trials.push(trial("absences_have_causes".into(), absences_have_causes));
    for target in Target::ALL {
        let name = |name: &str| format!("{name}::{target}");
        trials.push(trial(name("exact_programs"), move || exact_programs(target)));
        trials.push(trial(name("csmith_arguments"), move || csmith_arguments(target)));
        trials.push(trial(name("argument_forms"), move || argument_forms(target)));
        trials.push(trial(name("same_code"), move || same_code(target)));
        trials.push(trial(name("seeded_faults"), move || seeded_faults(target)));
    }
    for part in seeded()? {
        trials.push(trial(part.title(), move || part.only_known_values_are_wrong()));
    }
    for path in Case::list(&root().join("tests/cases"))? {
        trials.push(trial(format!("case::{}", Program::of(&path).name), move || case(&path)));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || Ok(test()?))
}

/// One check of one program, from those that the campaigns make.
struct Part {
    check: Check,
    program: Program,
    build: Build,
    debugger: Debugger,
}

/// Generated programs that each bring about one of LLVM's rarer faults.
const RARE: [(u64, Target); 65] = [
    (1200, Target::X86_64), // A block is copied for one edge, with the other edge's record.
    (1211, Target::X86_64), // The last iteration becomes a choice.
    (1336, Target::X86_64), // A copy between two struct parameters is deleted.
    (1517, Target::X86_64), // An inlined argument is lost in two iterations.
    (1764, Target::X86_64), // A packed argument is replaced by its first member.
    (1811, Target::X86_64), // A switch is threaded, and the next iteration's record precedes it.
    (1928, Target::X86_64), // A peeled iteration has the next one's record.
    (1981, Target::X86_64), // A peeled iteration has the first one's record.
    (3155, Target::X86_64), // A conversion is sunk past a loop, with its first record.
    (3366, Target::X86_64), // Likewise, past a loop that is not unrolled.
    (3522, Target::X86_64), // A comparison is narrowed, and an extension goes.
    (5522, Target::X86_64), // A subtraction from zero becomes a negation.
    (3340, Target::X86_64), // A loop becomes choices, whose sum is regrouped.
    (3360, Target::X86_64), // A load is forwarded from a loop, which is then unrolled.
    (5220, Target::X86_64), // An inlined result loses its last multiplication.
    (5454, Target::X86_64), // An argument's slot becomes its variable's memory.
    (5490, Target::X86_64), // An inlined argument takes in its user, and becomes a choice.
    (5662, Target::X86_64), // Threading drops an iteration's record on one path.
    (5676, Target::X86_64), // A choice of two loads becomes one load.
    (5860, Target::X86_64), // An outer loop's record is dropped.
    (7603, Target::X86_64), // A square is folded into the `phi` that stands for a load.
    (7645, Target::X86_64), // A loop's first value is sunk past the loop.
    (8082, Target::X86_64), // A `phi` is shifted in place.
    (7474, Target::X86_64), // So is a member of a packed argument.
    (8713, Target::X86_64), // One user of an extension reads a narrowed sum in its place.
    (9289, Target::X86_64), // A removed argument is computed from a floating-point entry value.
    (9331, Target::X86_64), // The mask of an inlined result is shortened.
    (9691, Target::X86_64), // A copy of a loop's block has the first iteration's counter.
    (8253, Target::Aarch64), // A sum is named from after a loop that is unrolled, and has a `break`.
    (8644, Target::Aarch64), // The last iteration's sum is narrowed to the loop's first value.
    (5085, Target::Aarch64), // An inlined result is replaced by another call's.
    (5382, Target::Aarch64), // An argument's slot becomes its variable's memory.
    (1265, Target::Aarch64), // A mask leaves out bits that are known to be zero.
    (1725, Target::Aarch64), // A member of a struct in registers is changed in place.
    (1775, Target::Aarch64), // A struct's address is passed on the stack.
    (1873, Target::Aarch64), // The last iteration is peeled.
    (1900, Target::Aarch64), // A narrow shift is spelled over a register with other upper bits.
    (3656, Target::Aarch64), // Two iterations' shifts become one, which gets both records.
    (9273, Target::Aarch64), // Calls of different iterations are threaded, and then hoisted.
    (9784, Target::Aarch64), // A packed argument has the same false record in two iterations.
    (10749, Target::Aarch64), // Two wide constants in a row are expanded.
    (10796, Target::X86_64), // An iteration's record is changed into the previous one, and removed.
    (10802, Target::X86_64), // The next iteration's records are hoisted, and no code with them.
    (11089, Target::X86_64), // A narrow mask is bypassed by a conversion, and then shortened.
    (11090, Target::X86_64), // A removed argument is a counter that is then turned round.
    (11986, Target::X86_64), // Two branches are joined, with the record that was between them.
    (12295, Target::Aarch64), // A counter is replaced by the older phi that it is computed from.
    (13015, Target::Aarch64), // A promoted sum is given the value that its loop ends with.
    (13444, Target::X86_64), // A dead load is described by arithmetic on zeroes.
    (13466, Target::X86_64), // Two shifts become one at another width.
    (14471, Target::X86_64), // A difference becomes its operand, since only its low bits are read.
    (15105, Target::Aarch64), // An extension cancels out of a sum with its own multiple.
    (15279, Target::X86_64), // A narrowed sum becomes a shift, which is folded into a stored value.
    (16695, Target::X86_64), // A block is copied for one edge, and the copy's record is dropped.
    (16765, Target::X86_64), // A vectorised loop has only scalar stores, and is unrolled.
    (21182, Target::Aarch64), // The next iteration's record names this one's value.
    (17313, Target::Aarch64), // A narrow extension is read whole only in other blocks.
    (18121, Target::X86_64), // The counter that LLVM keeps wraps around in a few steps.
    (18885, Target::X86_64), // A vectorised loop assigns a variable that has left memory.
    (19023, Target::Aarch64), // A removed argument's variable is assigned in a block that the back end drops.
    (23096, Target::X86_64), // LLVM computes on a word, but names the half that was extended to it.
    (25096, Target::X86_64), // The coalescer moves a PHI's copy away, and reuses its register.
    (26593, Target::X86_64), // A mask is folded into the phi of a variable that has left memory.
    (26729, Target::X86_64), // Likewise a sum.
    (26906, Target::X86_64), // A sum is replaced by its operand in the pass that finds its constant.
];

/// Likewise, where a line's first instruction is out of place.
const MOVED: [u64; 27] = [
    5,     // It is scheduled before a store.
    11,    // It is sunk past the next iteration's first shadow.
    13,    // A `break` is folded into the loop's branch.
    16,    // It is scheduled before a call.
    21,    // It is sunk out of its loop.
    35,    // It is hoisted above a store.
    37,    // It is the jump of a `break`.
    58,    // It is scheduled before two stores that were paired.
    61,    // It is sunk past a call in an unrolled loop.
    64,    // It is scheduled before a store to a struct parameter.
    67,    // It is sunk out of an unrolled loop.
    73,    // It is the one store that is left of an unrolled loop.
    80,    // It is sunk past a call on one path.
    20030, // It is sunk into the next iteration of an outer loop.
    20073, // It is sunk out of two loops, or past an unrolled iteration's shadow.
    20109, // It is a `break`'s test that is joined with the loop's.
    20087, // It is sunk past the deleted stores to a variable that has left memory.
    20103, // It is repeated next to its user, past a call.
    21100, // It is a load that is copied into an earlier block.
    21129, // It is a sum that is copied into an earlier block.
    21150, // It follows records that are out of turn.
    21186, // It is in a merged block, where one variable's records are out of turn.
    21197, // It is sunk into a later part of its block.
    21381, // It is a store that is sunk out of a loop, in an unrolled one.
    21419, // It is a joined test, and nothing else in its block has a line.
    23005, // It is scheduled before a store whose location other blocks share.
    23054, // It is scheduled after a store that has no location.
];

fn seeded() -> Result<Vec<Part>> {
    let part = |check, program, level, target, debugger| Part {
        check,
        program,
        build: Build::new(Compiler::Mirpipe, level, target),
        debugger,
    };
    let statements = Case::read(&root().join("tests/programs/statements.c"))?.program;
    let mut all = vec![part(
        Check::Backtraces,
        Program::driver("png", None)?,
        Level::O2,
        Target::native(),
        Debugger::Gdb,
    )];
    for target in Target::ALL {
        all.push(part(Check::Lines, statements.clone(), Level::O2, target, Debugger::Gdb));
        for (check, seed, level, debugger) in [
            (Check::Variables, 3, Level::O2, Debugger::Gdb),
            (Check::Variables, 3, Level::O2, Debugger::Lldb),
            (Check::Lines, 3, Level::O2, Debugger::Gdb),
            (Check::Variables, 10, Level::O2, Debugger::Gdb),
            (Check::Variables, 4, Level::Os, Debugger::Gdb),
            (Check::Variables, 5, Level::Og, Debugger::Gdb),
        ] {
            all.push(part(check, Program::generated(seed)?, level, target, debugger));
        }
    }
    for seed in MOVED {
        let program = Program::generated(seed)?;
        all.push(part(Check::Lines, program, Level::O2, Target::Aarch64, Debugger::Gdb));
    }
    for (seed, target) in RARE {
        let program = Program::generated(seed)?;
        all.push(part(Check::Variables, program, Level::O2, target, Debugger::Gdb));
    }
    Ok(all)
}

impl Part {
    fn title(&self) -> String {
        let Self { check, program, build, debugger } = self;
        [name(*check), program.name.clone(), name(build.target), name(build.level), name(*debugger)]
            .join("::")
    }

    fn only_known_values_are_wrong(&self) -> Result<()> {
        let (title, &Self { check, ref program, ref build, debugger }) = (&self.title(), self);
        let ours = check.judge(program, build, debugger)?;
        let found: Vec<_> = ours.tally.wrong().map(|(place, _)| place.to_string()).collect();
        let known = known("wrong-values.txt", title, &found)?;
        for gone in known.iter().filter(|it| !found.contains(it)) {
            eprintln!("{title}: {gone} is no longer wrong; `make known` takes it off the list");
        }
        let new = ours.tally.wrong().filter(|(place, _)| !known.contains(&place.to_string()));
        let new: String = new.map(|(place, score)| format!("\n  {place} {score}")).collect();
        assert!(new.is_empty(), "new wrong values in {}:{new}", ours.executable.display());
        let stock = check.judge(
            program,
            &Build::new(Compiler::Stock, build.level, build.target),
            debugger,
        )?;
        let [stock, ours] = [stock, ours].map(|it| it.tally.sum(|score| score.right));
        assert!(0 < stock && stock <= ours, "{ours} values are right, and {stock} in stock");
        Ok(())
    }
}

fn same_code(target: Target) -> Result<()> {
    for (seed, level) in (1..).zip([Level::O1, Level::O2, Level::O3, Level::Os]) {
        let build = Build::new(Compiler::Mirpipe, level, target);
        assert_eq!(differing_functions(&corpus::csmith(seed)?, &build)?, [""; 0], "seed {seed}");
    }
    Ok(())
}

fn false_claims_fail() -> Result<()> {
    let judge = |claim: &str| {
        let program = "int main(void) { i64 lost = input, kept = 4; opaque(1); stop(); return 0; }";
        let case = Case::read(&keep("claim.c", &format!("// {claim}\n{program}"))?)?;
        let faults =
            case.judge(&Build::new(Compiler::Stock, Level::O2, Target::native()), Debugger::Gdb)?;
        Result::Ok([faults.wrong, faults.missing].concat())
    };
    assert_eq!(judge("shows: main.kept = 4")?, [""; 0]);
    assert_eq!(judge("shows: main.kept = 5")?, ["main.kept shows 4, is 5"]);
    assert_eq!(judge("shows: main.lost = 4")?, ["main.lost is not shown"]);
    assert_eq!(judge("right or absent: main.lost = 0x1234567887654321")?.len(), 1);
    assert!(judge("right or absent: main.misspelt = 4").is_err());
    assert!(judge("show: main.kept = 4").is_err());
    Ok(())
}

fn absences_have_causes() -> Result<()> {
    let source = "NOINLINE void work(void) {
                    i64 lost = opaque(1), unread = table[input & 15], kept = 4;
                    output = lost;
                    STOP(work, INTEGER(lost) INTEGER(unread) INTEGER(kept));
                    output = 0;
                  }
                  int main(void) {
                    FACTS(main, work, )
                    work();
                    return 0;
                  }";
    let program = Case::read(&keep("causes.c", source)?)?.program;
    let build = Build::new(Compiler::Mirpipe, Level::O2, Target::native());
    let mut verdict = Check::Variables.judge(&program, &build, Debugger::Gdb)?;
    verdict.find_causes()?;
    let causes: Vec<_> =
        verdict.causes.iter().map(|it| format!("{}: {}", it.0.name, it.1)).collect();
    let [lost, unread] = &causes[..] else { return Err(format!("{causes:?}").into()) };
    assert_eq!(lost, "lost: the last copy of the value was overwritten");
    assert!(unread.starts_with("unread: LLVM's") && unread.contains("removed a load"), "{unread}");
    Ok(())
}

fn case(path: &Path) -> Result<()> {
    let case = Case::read(path)?;
    let (mut found, mut stock_is_wrong) = (Vec::new(), false);
    for &target in &case.targets {
        for &debugger in &case.debuggers {
            let judge = |compiler| case.judge(&Build::new(compiler, case.level, target), debugger);
            let faults = judge(Compiler::Mirpipe)?;
            let faults = faults.wrong.iter().chain(&faults.missing);
            found.extend(faults.map(|it| format!("{target} {}: {it}", name(debugger))));
            if case.stock_is_wrong && !stock_is_wrong {
                stock_is_wrong = !judge(Compiler::Stock)?.wrong.is_empty();
            }
        }
    }
    if case.stock_is_wrong && !stock_is_wrong {
        found.push("stock shows no wrong value".into());
    }
    if found.is_empty() { Ok(()) } else { Err(found.join("\n").into()) }
}

/// Judges what `o2-checked` makes, and requires that nothing is wrong.
fn checked(check: Check, program: &Program, level: Level, target: Target) -> Result<Tally> {
    let build =
        Build { target, level, compiler: Compiler::Mirpipe, pipeline: Some("o2-checked".into()) };
    let verdict = check.judge(program, &build, Debugger::Gdb)?;
    if verdict.tally.wrong().next().is_some() {
        return Err(verdict.list(&[], Default::default()).into());
    }
    Ok(verdict.tally)
}

fn generator_is_deterministic() -> Result<()> {
    assert_eq!(generate::program(7), generate::program(7));
    assert_ne!(generate::program(7), generate::program(8));
    Ok(())
}

fn exact_programs(target: Target) -> Result<()> {
    for (seed, check) in
        (0..2).flat_map(|seed| [(seed, Check::Variables), (seed, Check::Arguments)])
    {
        let (program, stock) =
            (Program::generated(seed)?, Build::new(Compiler::Stock, Level::Exact, target));
        let stock = check.judge(&program, &stock, Debugger::Gdb)?.tally.sum(|it| it.right);
        let ours = checked(check, &program, Level::Exact, target)?.sum(|it| it.right);
        assert!(
            0 < stock && stock < ours,
            "seed {seed}, {check:?}: {ours} right, and {stock} in stock"
        );
    }
    Ok(())
}

fn csmith_arguments(target: Target) -> Result<()> {
    let tally = checked(Check::Arguments, &Program::csmith(1)?, Level::O2, target)?;
    assert!(tally.sum(|it| it.right) > tally.sum(|it| it.absent), "{tally:?}");
    Ok(())
}

fn argument_forms(target: Target) -> Result<()> {
    let program = Program::written(&keep("forms.c", include_str!("forms.c"))?, None)?;
    let tally = checked(Check::Arguments, &program, Level::O2, target)?;
    let absent = tally.places.iter().filter(|(_, score)| score.absent > 0);
    assert_eq!(absent.map(|it| &it.0.function).collect::<Vec<_>>(), ["lost_global", "lost_result"]);
    Ok(())
}

/// Changes one bit of a variable's constant and of a call-site value, in a linked program's DWARF.
fn seeded_faults(target: Target) -> Result<()> {
    let source = "NOINLINE void take(u64 key) { output = key; }
        int main(void) {
          u64 mark = 0x3fff;
          take(0x7fff);
          STOP(main, INTEGER(mark))
          return 0;
        }";
    let program = Program::written(&keep("faults.c", source)?, None)?;
    let build = Build::new(Compiler::Stock, Level::O2, target);
    let sound = build.executable(&program)?;
    let mut bytes = fs::read(&sound)?;
    let file = object::File::parse(&*bytes)?;
    let (start, size) =
        file.section_by_name(".debug_info").and_then(|it| it.file_range()).ok_or("no DWARF")?;
    let info = &mut bytes[start as usize..][..size as usize];
    // The two constants as LEB128. The first in the section is the program's: the runtime follows.
    for encoded in [&[0xff, 0x7f][..], &[0xff, 0xff, 0x01]] {
        let at =
            info.windows(encoded.len()).position(|it| it == encoded).ok_or("no such constant")?;
        info[at] ^= 1;
    }
    let folder = tempfile::tempdir()?;
    let faulty = folder.path().join("faulty");
    // A copy by another process, as a file that a thread has open for writing cannot be run.
    fs::write(folder.path().join("bytes"), bytes)?;
    mirpipe_tests::run(
        mirpipe_tests::tool("install").arg(folder.path().join("bytes")).arg(&faulty),
    )?;
    for (check, debugger, shown, truth) in [
        (Check::Variables, Debugger::Gdb, "16382", "16383"),
        (Check::Variables, Debugger::Lldb, "16382", "16383"),
        (Check::Lines, Debugger::Gdb, "16382", "16383"),
        (Check::Arguments, Debugger::Gdb, "0x7ffe", "0x7fff"),
    ] {
        let worst = |executable| -> Result<_> {
            let tally = check.tally(&program, &build, debugger, executable)?;
            Ok(tally.places.into_values().filter_map(|it| it.worst).max().map(|it| it.0))
        };
        assert_eq!(worst(&sound)?, Some(Outcome::Right), "{check:?}, {debugger:?}");
        assert_eq!(
            worst(&faulty)?,
            Some(Outcome::Wrong { shown: shown.into(), truth: truth.into() })
        );
    }
    Ok(())
}
