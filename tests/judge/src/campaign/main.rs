//! The execution check as a campaign over many seeds.

mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use mirpipe_judge::{Compiler, Mode, Program, Result, Target, Verdict};
use rayon::prelude::*;

use report::{list, print_table};

/// Compares what gdb shows with what seeded programs really hold, for stock LLVM and for mirpipe.
///
/// Exits with 1 if mirpipe's output shows a wrong value, and with 2 if a program cannot be judged.
#[derive(Parser)]
struct Options {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many generated programs to judge.
    #[arg(long, default_value_t = 20)]
    programs: u64,
    /// How many csmith programs to judge. Only their arguments are known.
    #[arg(long, default_value_t = 0)]
    csmith: u64,
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    /// What runs on the IR before the back end.
    #[arg(long, value_delimiter = ',', default_value = "exact")]
    mode: Vec<Mode>,
    /// Judge stock LLVM alone, and list its values.
    #[arg(long)]
    stock: bool,
    /// List absent values as well as wrong and unreadable ones.
    #[arg(long)]
    absent: bool,
    /// List the values that stock shows and mirpipe does not.
    #[arg(long)]
    lost: bool,
    #[arg(long, env = "MIRPIPE", default_value = "target/release/mirpipe")]
    mirpipe: PathBuf,
    #[arg(long, default_value = "pipelines/o2-debug.toml")]
    pipeline: PathBuf,
    /// Where sources, IR, executables and gdb's transcripts are kept.
    #[arg(long, default_value = "target/judge")]
    work: PathBuf,
    /// How many programs to judge at once [default: one for each core].
    #[arg(short, long)]
    jobs: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Generated,
    Csmith,
}

/// One program, built for one target in one mode.
struct Run {
    source: Source,
    mode: Mode,
    target: Target,
    stock: Verdict,
    ours: Verdict,
}

fn main() -> ExitCode {
    let options = Options::parse();
    if !options.stock && !options.mirpipe.exists() {
        eprintln!("error: {} is not built (see --mirpipe and --stock)", options.mirpipe.display());
        return ExitCode::from(2);
    }
    if let Err(error) =
        rayon::ThreadPoolBuilder::new().num_threads(options.jobs.unwrap_or(0)).build_global()
    {
        eprintln!("error: {error}");
        return ExitCode::from(2);
    }
    let first = options.seed;
    let seeds =
        |source, count| (first..first.saturating_add(count)).map(move |seed| (source, seed));
    let seeds: Vec<_> = seeds(Source::Generated, options.programs)
        .chain(seeds(Source::Csmith, options.csmith))
        .collect();
    let results: Vec<_> = seeds
        .into_par_iter()
        .map(|(source, seed)| {
            judge(&options, source, seed)
                .inspect_err(|error| eprintln!("error: seed {seed}: {error}"))
        })
        .collect();
    let runs: Vec<_> = results.iter().flatten().flatten().collect();
    print_table(&runs, options.stock);
    if results.iter().any(Result::is_err) {
        return ExitCode::from(2);
    }
    ExitCode::from(u8::from(
        runs.iter().any(|run| run.ours.variables.wrong + run.ours.arguments.wrong > 0),
    ))
}

fn judge(options: &Options, source: Source, seed: u64) -> Result<Vec<Run>> {
    let program = match source {
        Source::Generated => Program::generated(&options.work, seed)?,
        Source::Csmith => Program::csmith(&options.work, seed)?,
    };
    let mirpipe =
        Compiler::Mirpipe { binary: options.mirpipe.clone(), pipeline: options.pipeline.clone() };
    let mut runs = Vec::new();
    for (&mode, &target) in
        options.mode.iter().flat_map(|mode| options.target.iter().map(move |target| (mode, target)))
    {
        let mut build = program.build(target, mode, &Compiler::Stock)?;
        let mut run = Run { source, mode, target, stock: build.judge()?, ours: Verdict::default() };
        if !options.stock {
            build = program.build(target, mode, &mirpipe)?;
            run.ours = build.judge()?;
        }
        let listed = if options.stock { &run.stock } else { &run.ours };
        let lines = list(options, &listed.variables, &run.stock.variables)
            + &list(options, &listed.arguments, &run.stock.arguments);
        if !lines.is_empty() {
            print!(
                "seed {seed}, {}, {}: {}\n{lines}",
                target.name(),
                mode.name(),
                build.executable.display()
            );
        }
        runs.push(run);
    }
    Ok(runs)
}
