//! Measures mirpipe against stock llc.

mod bench;
mod cost;
mod coverage;
mod csmith;
mod generate;

use clap::Parser;
use mirpipe_tests::{Result, Target, corpus};
use rayon::prelude::*;
use std::path::PathBuf;
use std::process::ExitCode;

/// Measures mirpipe against stock llc. MIRPIPE names a build other than this checkout's.
#[derive(Parser)]
enum Command {
    /// Covered bytes, described arguments and linked debug size
    Coverage(coverage::Args),
    /// Time and memory
    Bench(bench::Args),
    /// Identical code and valid DWARF, for many random programs
    Csmith(csmith::Args),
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
    let result = match Command::parse() {
        Command::Coverage(args) => coverage::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Csmith(args) => csmith::run(&args),
    };
    result
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
