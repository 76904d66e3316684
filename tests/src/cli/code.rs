//! The campaign for identical code.

use crate::Inputs;
use mirpipe_tests::judge::{Build, Compiler, Level, Program, differing_functions};
use mirpipe_tests::{Result, corpus};
use rayon::prelude::*;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Compile so many csmith programs in place of the corpus
    #[arg(long, default_value_t = 0)]
    csmith: u64,
    /// The first one's seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, value_delimiter = ',', default_value = "O1,O2,O3,Os")]
    level: Vec<Level>,
}

/// Returns whether all code was the same.
pub fn run(args: &Args) -> Result<bool> {
    let everything = [&corpus::CLANG[..], &corpus::FROM_CRATES].concat();
    let mut programs = args.inputs.programs(if args.csmith == 0 { &everything } else { &[] })?;
    for seed in args.seed..args.seed.saturating_add(args.csmith) {
        programs.push(corpus::csmith(seed)?);
    }
    let mut jobs = Vec::new();
    for program in &programs {
        for &target in &args.inputs.target {
            let build = |&level| (program, Build::new(Compiler::Mirpipe, level, target));
            jobs.extend(args.level.iter().map(build));
        }
    }
    let results: Vec<_> =
        jobs.iter().par_bridge().map(|(program, build)| compare(program, build)).collect();
    let count = |wanted| results.iter().filter(|it| **it == wanted).count();
    println!("{} of {} compiles have identical code", count(Some(true)), jobs.len());
    match count(None) {
        0 => Ok(count(Some(false)) == 0),
        failures => Err(format!("{failures} compiles failed").into()),
    }
}

fn compare(program: &Program, build: &Build) -> Option<bool> {
    let title = format!("{} {build}", program.name);
    let functions = differing_functions(program, build)
        .inspect_err(|error| eprintln!("error: {title}: {error}"))
        .ok()?;
    if !functions.is_empty() {
        println!("{title}: {} {}", program.source.display(), program.flags.join(" "));
        functions.iter().for_each(|function| println!("  differs    {function}"));
    }
    Some(functions.is_empty())
}
