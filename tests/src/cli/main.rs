//! The campaigns and measurements.

mod bench;
mod campaign;
mod code;
mod cost;
mod coverage;
mod generate;

use clap::Parser;
use mirpipe_tests::judge::Program;
use mirpipe_tests::{Result, Target, corpus};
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
    /// Whole backtraces of real programs, against unoptimised builds
    Backtraces(campaign::Backtraces),
    /// The functions whose code is not clang's
    Code(code::Args),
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
    /// The programs, as names from the corpus or as C and C++ files [default: the corpus]
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
}

impl Inputs {
    fn programs(&self, default: &[&str]) -> Result<Vec<Program>> {
        if self.only.is_empty() {
            return default.iter().map(|name| corpus::program(name)).collect();
        }
        let program = |name: &String| match std::fs::canonicalize(name) {
            Ok(file) if file.is_file() => Ok(Program::of(&file).with_flags(&["-fPIC"])),
            _ => corpus::program(name),
        };
        self.only.iter().map(program).collect()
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
        Command::Backtraces(args) => campaign::backtraces(args),
        Command::Code(args) => code::run(args),
        Command::Coverage(args) => coverage::run(args).map(|()| true),
        Command::Bench(args) => bench::run(args).map(|()| true),
    }
}
