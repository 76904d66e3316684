//! The judges: what a debugger shows, against what a program really holds. See `docs/judges.md`.
//!
//! A [`Build`] turns a [`Program`] into an executable, a debugger observes it, and each judge
//! compares the observation with its own kind of truth. Every judge gives a [`Tally`].

mod arguments;
mod backtraces;
mod build;
mod cargo;
mod case;
mod causes;
pub mod generate;
mod lines;
mod observe;
mod program;
mod report;
mod same_code;
mod tally;
mod variables;

pub use build::{Build, Compiler, Level};
pub use case::Case;
pub use program::Program;
pub use report::{Listing, Verdict, table, table_of_causes};
pub use same_code::differing_functions;
pub use tally::{Outcome, Place, Score, Tally};

use crate::{Debugger, Result};
use std::path::Path;

/// What is compared with the truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Check {
    /// Every frame's variables at each call of stop()
    Variables,
    /// Each call-site value, against the argument that is passed
    Arguments,
    /// The variables at a breakpoint on each line
    Lines,
    /// Every frame's variables at a real program's allocations
    Backtraces,
}

impl Check {
    /// Builds `program` and judges it.
    pub fn judge(self, program: &Program, build: &Build, debugger: Debugger) -> Result<Verdict> {
        let executable = build.executable(program)?;
        let tally = self.tally(program, build, debugger, &executable)?;
        let (program, build) = (program.clone(), build.clone());
        Ok(Verdict {
            check: self,
            program,
            build,
            debugger,
            executable,
            tally,
            causes: Default::default(),
        })
    }

    /// Judges an executable that `build` has made of `program`.
    pub fn tally(
        self,
        program: &Program,
        build: &Build,
        debugger: Debugger,
        executable: &Path,
    ) -> Result<Tally> {
        let tally = match self {
            Self::Variables => variables::judge(program, build.target, debugger, executable),
            Self::Backtraces => backtraces::judge(program, build.target, debugger, executable),
            Self::Lines => lines::judge(program, build.target, debugger, executable),
            Self::Arguments => arguments::judge(
                build.target,
                executable,
                &std::fs::read_to_string(build.ir(program)?)?,
            ),
        };
        tally.map_err(|error| format!("{}: {error}", executable.display()).into())
    }

    /// The arguments' registers are found from clang's IR, and no debugger reads them.
    pub fn applies(self, build: &Build, debugger: Debugger) -> bool {
        self != Self::Arguments || (build.compiler != Compiler::Gcc && debugger == Debugger::Gdb)
    }
}

/// How the command line spells `value`.
pub fn name(value: impl clap::ValueEnum) -> String {
    value.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
}
