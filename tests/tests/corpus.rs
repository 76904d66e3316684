//! Every shipped pipeline, on real programs, for both targets.
//!
//! A trial is `PIPELINE::TARGET::PROGRAM`, or `PIPELINE::TARGET::totals` for the figures that hold
//! for the corpus as a whole.

use libtest_mimic::{Arguments, Trial};
use mirpipe_tests::dwarf::{Entity, Summary};
use mirpipe_tests::{
    Result, Statistics, Target, assert_same_code, compile, corpus, known, mirpipe, root,
    verify_dwarf,
};
use std::cmp::Ordering;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

/// One pipeline on one program, run once for all the trials that need it.
struct Case {
    pipeline: String,
    target: Target,
    program: &'static str,
    /// Stock's figures and ours, if every check passed.
    outcome: OnceLock<std::result::Result<[Statistics; 2], String>>,
}

fn main() -> Result<ExitCode> {
    let (mut trials, mut totals) = (Vec::new(), Vec::new());
    for target in Target::ALL {
        for pipeline in pipelines()? {
            let case = |program| Case {
                pipeline: pipeline.clone(),
                target,
                program,
                outcome: OnceLock::new(),
            };
            let cases: Vec<_> = programs().map(case).map(Arc::new).collect();
            for case in cases.clone() {
                let name = format!("{pipeline}::{target}::{}", case.program);
                trials.push(trial(name, move || case.outcome().map(drop)));
            }
            totals
                .push(trial(format!("{pipeline}::{target}::totals"), move || check_totals(&cases)));
        }
        for program in programs() {
            let name = format!("ranges::{target}::{program}");
            trials.push(trial(name, move || check_ranges(program, target)));
        }
    }
    trials.append(&mut totals);
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn trial(name: String, check: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || Ok(check()?))
}

fn programs() -> impl Iterator<Item = &'static str> {
    corpus::CLANG.into_iter().chain([corpus::RUST])
}

fn pipelines() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in root().join("pipelines").read_dir()? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".toml").map(String::from));
    }
    names.sort();
    Ok(names)
}

impl Case {
    fn outcome(&self) -> Result<[Statistics; 2]> {
        Ok(self.outcome.get_or_init(|| self.check().map_err(|error| error.to_string())).clone()?)
    }

    fn check(&self) -> Result<[Statistics; 2]> {
        let (target, folder) = (self.target, tempfile::tempdir()?);
        let (ir, ours) = (corpus::ir(self.program, target)?, folder.path().join("ours.o"));
        let arguments: &[&str] = match &*self.pipeline {
            "o2-varloc" => &["-experimental-debug-variable-locations=false"],
            _ => &[],
        };
        let stock = corpus::stock_object(&ir, arguments)?;
        self.compile(&ir, &ours)?;
        if std::fs::read(&ours)? == std::fs::read(&stock)? {
            return Err("the compile was left to LLVM".into());
        }
        assert_same_code(&stock, &ours)?;
        verify_dwarf(&ours)?;
        let summary = |object: &Path| Summary::of_object(object, target);
        let (found, mut expected) = (summary(&ours)?, summary(&stock)?);
        found.assert_keeps(&expected)?;
        if found.statements != expected.statements {
            // Stock's debug instructions can move a row, and ours must not.
            expected = summary(&corpus::stock_object(&corpus::without_records(&ir)?, arguments)?)?;
            found.assert_same_rows(&expected)?;
        }
        // This links each with GNU ld.
        Ok([Statistics::of(&stock, target)?, Statistics::of(&ours, target)?])
    }

    fn compile(&self, ir: &Path, object: &Path) -> Result<()> {
        if self.pipeline != "verify" {
            return compile(&self.pipeline, ir, &["--verify-each"], object);
        }
        // It judges LLVM's own locations, some of which are wrong.
        let mut command = mirpipe();
        command.args(["run", "verify", "--report=none"]).arg(ir).arg("-o").arg(object);
        let output = command.output()?;
        let printed = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0 | 1) if !printed.contains("verify-substitutions") => Ok(()),
            _ => Err(format!("{}\n{printed}", output.status).into()),
        }
    }
}

/// No figure may be worse than the whole percentage of stock's that is on record.
fn check_totals(cases: &[Arc<Case>]) -> Result<()> {
    let pairs = cases.iter().map(|case| case.outcome()).collect::<Result<Vec<_>>>()?;
    let [stock, ours]: [Statistics; 2] = [0, 1].map(|side| pairs.iter().map(|it| it[side]).sum());
    let figures = [
        ("covered bytes", 100 * ours.covered / stock.covered, Ordering::Less),
        (
            "without entry values",
            100 * ours.covered_directly / stock.covered_directly,
            Ordering::Less,
        ),
        ("arguments", 100 * ours.arguments / stock.arguments, Ordering::Less),
        ("linked size", (100 * ours.linked_size).div_ceil(stock.linked_size), Ordering::Greater),
    ];
    for (what, found, worse) in figures {
        let key = format!("{}::{}::{what}", cases[0].pipeline, cases[0].target);
        let recorded: u64 = known("ratios.txt", &key, &[found.to_string()])?
            .concat()
            .parse()
            .map_err(|_| format!("{key} is not on record"))?;
        let change = format!("{key} is {found}% of stock's, and was {recorded}%");
        match found.cmp(&recorded) {
            Ordering::Equal => {}
            order if order == worse => return Err(change.into()),
            _ => eprintln!("{change}; `make known` records that"),
        }
    }
    Ok(())
}

/// Without its corrections, late-only must give each variable the ranges that stock does.
fn check_ranges(program: &str, target: Target) -> Result<()> {
    let (ir, folder) = (corpus::ir(program, target)?, tempfile::tempdir()?);
    let ours = folder.path().join("ours.o");
    compile("late-only", &ir, &["--set", "history.corrections=false"], &ours)?;
    let stock = Summary::of_object(&corpus::stock_object(&ir, &[])?, target)?;
    let ours = Summary::of_object(&ours, target)?;
    let mut differences = Vec::new();
    for (identity, theirs) in &stock.entities {
        let ours = ours.entities.get(identity).map_or(&[][..], Vec::as_slice);
        let entry = identity.code.first().map(|span| span.0);
        if !agree(&located(theirs), &located(ours), entry) {
            let (function, name) = (&identity.function, &identity.name);
            differences.push(format!("{function}: {name}: stock {theirs:x?}, ours {ours:x?}"));
        }
    }
    match differences.len() {
        0 => Ok(()),
        count => Err(format!(
            "{count} of {} differ:\n{}",
            stock.entities.len(),
            differences[..count.min(8)].join("\n")
        )
        .into()),
    }
}

/// Those of `entities` that have a location, in the order of where it ends.
fn located(entities: &[Entity]) -> Vec<&Entity> {
    let mut all: Vec<_> = entities.iter().filter(|it| !it.locations.is_empty()).collect();
    all.sort_by_key(|it| (it.locations.last().map(|span| span.1), &it.locations));
    all
}

/// LLVM stretches a single location, and a parameter's first, back over the prologue to the
/// function's `entry`. Ours starts where the place becomes true.
fn agree(theirs: &[&Entity], ours: &[&Entity], entry: Option<u64>) -> bool {
    let same = |(theirs, ours): (&&Entity, &&Entity)| {
        let is_stretched = theirs.is_single || Some(theirs.locations[0].0) == entry;
        let start = if is_stretched { ours.locations[0].0 } else { 0 };
        let clipped = theirs.locations.iter().map(|&(from, to)| (from.max(start), to));
        clipped.filter(|(from, to)| from < to).eq(ours.locations.iter().copied())
    };
    theirs.len() == ours.len() && theirs.iter().zip(ours).all(same)
}
