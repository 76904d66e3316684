//! The command line.

mod audit;
mod compare;
mod destination;
mod diagnostics;
mod explain;
mod inspect;
mod run;
mod setup;

use crate::error::contain;
use crate::{Result, cc, logging, output, terminal};
use clap::{ArgAction, CommandFactory, Parser, Subcommand};
use std::path::PathBuf;
use std::process::ExitCode;

/// The debug-info half of a compiler back end: the same machine code, more variables visible
#[derive(Parser)]
#[command(name = "mirpipe", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log more; repeat for more still. RUST_LOG selects by module
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "General")]
    verbose: u8,
    /// Load a plugin library, or a folder of them, before all others
    #[arg(long = "plugin", value_name = "FILE", global = true, help_heading = "General")]
    plugins: Vec<PathBuf>,
}

const AFTER_HELP: &str = "\
Examples:
  mirpipe run o2-debug                    Run every pass on the embedded sample
  mirpipe run o2-debug foo.ll -o foo.o    Compile LLVM IR to an object
  make CC='mirpipe cc clang-22'           Use it in a build
  mirpipe run verify foo.mir              Check the debug info of a MIR file

Exit status: 0 on success, 1 for findings, 2 for input or usage that cannot be used.";

#[derive(Subcommand)]
enum Command {
    /// Run a pipeline on LLVM IR, MIR files or recordings
    Run(Box<run::Args>),
    /// Say where a variable is, or why it is optimized out
    Explain(Box<explain::Args>),
    /// Show what B gains and loses against A, and fail if it covers less
    Compare(Box<compare::Args>),
    /// Run a clang command, with better debug info in its objects
    Cc(cc::Args),
    /// Run a Cargo command, with better debug info in what it builds
    Cargo(cc::cargo::Args),
    /// List which units of a program have mirpipe's debug info, and fail if any has not
    Audit {
        /// An ELF program, library or object
        program: PathBuf,
    },
    /// List the loaded passes and targets, with their files and options
    Plugins {
        /// Also load this pipeline's plugins
        pipeline: Option<PathBuf>,
    },
    /// List the shipped pipelines, or print one to start your own from
    Pipelines {
        /// The pipeline to print
        name: Option<String>,
    },
    /// Generate the tables of registers and opcodes that a target plugin starts from
    TargetTables {
        /// The LLVM target, such as riscv64-linux-gnu
        triple: String,
        /// Leave out the opcodes that start with this, which passes then treat as unknown
        #[arg(long, value_name = "PREFIX")]
        omit: Option<String>,
        /// Write them to this file
        #[arg(short, long, value_name = "FILE", default_value = "-")]
        output: PathBuf,
    },
    /// Check LLVM, the bridge and the plugins
    Doctor,
    /// Print the completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// How a command ended. A worse ending compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success = 0,
    Findings = 1,
    Unusable = 2,
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let run = || wrap_rustc().unwrap_or_else(|| dispatch(Cli::parse()));
    ExitCode::from(contain(run).flatten().unwrap_or_else(|error| {
        terminal::show(&error);
        Status::Unusable as u8
    }))
}

/// Cargo gives its wrapper a compiler as the first argument. A build script below it may still
/// run any other command.
fn wrap_rustc() -> Option<Result<u8>> {
    let setup = cc::cargo::Setup::inherited()?;
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (first, rest) = arguments.split_first()?;
    let is_ours = first.as_encoded_bytes().starts_with(b"-")
        || Cli::command().find_subcommand(first).is_some();
    (!is_ours).then(|| setup.wrap(first, rest))
}

/// Returns the exit status, which for a launcher is its compiler's.
fn dispatch(Cli { command, verbose, plugins }: Cli) -> Result<u8> {
    logging::start(verbose, matches!(command, Command::Cc(_) | Command::Cargo(_)))?;
    let status = match command {
        Command::Run(args) => run::run(*args, &plugins),
        Command::Explain(args) => explain::run(*args, &plugins),
        Command::Compare(args) => compare::run(*args, &plugins),
        Command::Cc(args) => return cc::run(&args, &plugins),
        Command::Cargo(args) => return cc::cargo::run(args, &plugins),
        Command::Audit { program } => audit::run(&program),
        Command::Plugins { pipeline } => inspect::plugins(pipeline.as_deref(), &plugins),
        Command::Pipelines { name } => inspect::pipelines(name.as_deref()),
        Command::TargetTables { triple, omit, output } => {
            inspect::target_tables(&triple, omit.as_deref(), &output)
        }
        Command::Doctor => inspect::doctor(&plugins),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mirpipe", &mut script);
            output::print(script).map(|()| Status::Success)
        }
    };
    Ok(status? as u8)
}
