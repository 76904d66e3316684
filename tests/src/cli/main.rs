//! The campaigns and measurements.

mod bench;
mod campaign;
mod cost;
mod coverage;
mod generate;

use clap::Parser;
use mirpipe_tests::{Result, Target, corpus};
use rayon::prelude::*;
use std::path::PathBuf;
use std::process::ExitCode;

/// Judges and measures mirpipe beside stock clang and GCC.
///
/// Exits with 1 if it finds a fault of mirpipe's, and with 2 if something cannot be judged.
#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    command: Command,
    /// The program to judge [default: this checkout's, which is built first]
    #[arg(long, global = true, env = "MIRPIPE", value_name = "FILE")]
    mirpipe: Option<PathBuf>,
    /// Where sources, executables and results are kept [default: target/judge]
    #[arg(long, global = true, env = "JUDGE_WORK", value_name = "DIR")]
    work: Option<PathBuf>,
    /// How many builds to judge at once [default: one for each core]
    #[arg(short, long, global = true)]
    jobs: Option<usize>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// What a debugger shows in generated programs, against their true values
    Programs(campaign::Programs),
    /// What a debugger shows in small files, against what their comments state
    Cases(campaign::Cases),
    /// Covered bytes, described arguments and linked debug size
    Coverage(coverage::Args),
    /// Time and memory
    Bench(bench::Args),
}

#[derive(clap::Args)]
struct Inputs {
    /// The targets to measure
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    /// Take DIR/TARGET/*.ll in place of the corpus
    #[arg(long, value_name = "DIR")]
    ir: Option<PathBuf>,
    /// Only the programs whose names contain one of these
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    only: Vec<String>,
}

impl Inputs {
    /// Each program's name and IR.
    fn programs(&self, target: Target) -> Result<Vec<(String, PathBuf)>> {
        let wanted =
            |name: &str| self.only.is_empty() || self.only.iter().any(|it| name.contains(it));
        let mut programs = Vec::new();
        if let Some(folder) = self.ir.as_ref().map(|it| it.join(target.name())) {
            for entry in
                folder.read_dir().map_err(|error| format!("{}: {error}", folder.display()))?
            {
                let entry = entry?;
                let file = entry.file_name().to_string_lossy().into_owned();
                let name = file.strip_suffix(".ll").filter(|name| wanted(name));
                programs.extend(name.map(|name| (name.to_owned(), entry.path())));
            }
            programs.sort();
        } else {
            let names = corpus::ALL.par_iter().filter(|name| wanted(name));
            let built = names.map(|&name| Ok((name.to_owned(), corpus::ir(name, target)?)));
            programs = built.collect::<Result<_>>()?;
        }
        if programs.is_empty() { Err("no program matches".into()) } else { Ok(programs) }
    }
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(is_well) => ExitCode::from(u8::from(!is_well)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run(options: &Options) -> Result<bool> {
    mirpipe_tests::configure(options.mirpipe.as_deref(), options.work.as_deref())?;
    rayon::ThreadPoolBuilder::new().num_threads(options.jobs.unwrap_or(0)).build_global()?;
    match &options.command {
        Command::Programs(args) => campaign::programs(args),
        Command::Cases(args) => campaign::cases(args),
        Command::Coverage(args) => coverage::run(args).map(|()| true),
        Command::Bench(args) => bench::run(args).map(|()| true),
    }
}
