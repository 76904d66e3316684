//! The campaigns that ask a debugger.

use mirpipe_tests::judge::{
    Build, Case, Check, Compiler, Level, Listing, Program, Verdict, name, table, table_of_causes,
};
use mirpipe_tests::{Debugger, Result, Target, root};
use rayon::prelude::*;
use std::path::PathBuf;

/// The builds to judge, and what to say of them.
#[derive(clap::Args)]
pub struct Builds {
    /// The compilers. mirpipe's values are listed, or else the first one's
    #[arg(long, value_delimiter = ',', default_value = "stock,mirpipe")]
    compiler: Vec<Compiler>,
    #[arg(long, value_delimiter = ',', default_value = "O2")]
    level: Vec<Level>,
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    #[arg(long, value_delimiter = ',', default_value = "gdb")]
    debugger: Vec<Debugger>,
    /// A flag for every compiler. With `-flto` the compiler also links, with lld
    #[arg(long, allow_hyphen_values = true)]
    flag: Vec<String>,
    /// mirpipe's pipeline, if not its default
    #[arg(long)]
    pipeline: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Programs {
    /// The first seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many generated programs to judge
    #[arg(long, default_value_t = 20)]
    count: u64,
    /// How many csmith programs to judge, on their arguments alone
    #[arg(long, default_value_t = 0)]
    csmith: u64,
    #[arg(long, value_delimiter = ',', default_value = "variables")]
    check: Vec<Check>,
    /// Judge these files, which are written as cases are, in place of generated programs
    files: Vec<PathBuf>,
    #[command(flatten)]
    builds: Builds,
}

#[derive(clap::Args)]
pub struct Backtraces {
    /// sqlite, json, png, lua, serde, or a C, C++ or Rust file whose main() succeeds
    #[arg(default_values = ["sqlite", "json", "png", "lua"])]
    drivers: Vec<String>,
    /// Stop at every Nth allocation [default: 7 for sqlite, 2 for json, lua and serde, otherwise 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    every: Option<u32>,
    #[command(flatten)]
    builds: Builds,
}

#[derive(clap::Args)]
pub struct Cases {
    /// The cases [default: all of tests/cases]
    files: Vec<PathBuf>,
    #[arg(long, default_value = "mirpipe")]
    compiler: Compiler,
    /// The debugger [default: those that each case names]
    #[arg(long)]
    debugger: Option<Debugger>,
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
}

/// Each campaign returns whether all was well.
pub fn programs(args: &Programs) -> Result<bool> {
    let seeds = |count| args.seed..args.seed.saturating_add(count);
    let mut programs = Vec::new();
    for file in &args.files {
        programs.push((Case::read(file)?.program, &args.check[..]));
    }
    for seed in seeds(if args.files.is_empty() { args.count } else { 0 }) {
        programs.push((Program::generated(seed)?, &args.check));
    }
    for seed in seeds(args.csmith) {
        programs.push((Program::csmith(seed)?, &[Check::Arguments]));
    }
    args.builds.judge(&programs)
}

pub fn backtraces(args: &Backtraces) -> Result<bool> {
    let mut programs = Vec::new();
    for name in &args.drivers {
        programs.push((Program::driver(name, args.every)?, &[Check::Backtraces][..]));
    }
    args.builds.judge(&programs)
}

impl Builds {
    fn judge(&self, programs: &[(Program, &[Check])]) -> Result<bool> {
        let mut jobs = Vec::new();
        for (program, checks) in programs {
            for &level in &self.level {
                jobs.extend(self.target.iter().map(|&target| (program, *checks, level, target)));
            }
        }
        let results: Vec<_> = jobs
            .into_par_iter()
            .with_max_len(1)
            .map(|(program, checks, level, target)| {
                let mut verdicts = Vec::new();
                for (&check, &debugger) in
                    checks.iter().flat_map(|it| std::iter::repeat(it).zip(&self.debugger))
                {
                    match self.compare(program, check, level, target, debugger) {
                        Ok(found) => verdicts.extend(found),
                        Err(error) => {
                            eprintln!("error: {} {target} {}: {error}", program.name, name(level));
                            return None;
                        }
                    }
                }
                Some(verdicts)
            })
            .collect();
        let failures = results.iter().filter(|it| it.is_none()).count();
        let verdicts: Vec<_> = results.into_iter().flatten().flatten().collect();
        print!("{}", table(&verdicts));
        if self.listing.why {
            print!("{}", table_of_causes(&verdicts));
        }
        if failures > 0 {
            return Err(
                format!("{failures} builds could not be judged, and are not in the table").into()
            );
        }
        let mut ours = verdicts.iter().filter(|it| it.build.compiler == Compiler::Mirpipe);
        Ok(ours.all(|it| it.tally.wrong().next().is_none()))
    }

    /// Judges what each compiler makes of `program`, and lists one's values beside the others'.
    fn compare(
        &self,
        program: &Program,
        check: Check,
        level: Level,
        target: Target,
        debugger: Debugger,
    ) -> Result<Vec<Verdict>> {
        let (mut program, mut verdicts) = (program.clone(), Vec::new());
        program.flags.extend_from_slice(&self.flag);
        for &compiler in &self.compiler {
            let pipeline = self.pipeline.clone().filter(|_| compiler == Compiler::Mirpipe);
            let build = Build { target, level, compiler, pipeline };
            if check.applies(&build, debugger) && (compiler, level) != (Compiler::Gcc, Level::Exact)
            {
                let mut verdict = check.judge(&program, &build, debugger)?;
                if self.listing.why && compiler == Compiler::Mirpipe && check != Check::Arguments {
                    verdict.find_causes()?;
                }
                verdicts.push(verdict);
            }
        }
        let mut peers: Vec<_> = verdicts.iter().collect();
        peers.sort_by_key(|it| it.build.compiler != Compiler::Mirpipe);
        if let Some((listed, peers)) = peers.split_first() {
            print!("{}", listed.list(peers, self.listing));
        }
        Ok(verdicts)
    }
}

pub fn cases(args: &Cases) -> Result<bool> {
    let files = if args.files.is_empty() {
        Case::list(&root().join("tests/cases"))?
    } else {
        args.files.clone()
    };
    let judge = |file: &PathBuf| args.faults(file).unwrap_or_else(|error| vec![error.to_string()]);
    let passes = |file: &&PathBuf| {
        judge(file).iter().inspect(|it| println!("{}: {it}", file.display())).count() == 0
    };
    let passed = files.par_iter().filter(passes).count();
    println!("{passed} of {} cases pass", files.len());
    Ok(passed == files.len())
}

impl Cases {
    fn faults(&self, file: &std::path::Path) -> Result<Vec<String>> {
        let (case, mut all) = (Case::read(file)?, Vec::new());
        let level = if (self.compiler, case.level) == (Compiler::Gcc, Level::Exact) {
            Level::O2
        } else {
            case.level
        };
        for &target in case.targets.iter().filter(|it| self.target.contains(it)) {
            for debugger in self.debugger.map_or(case.debuggers.clone(), |it| vec![it]) {
                let faults = case.judge(&Build::new(self.compiler, level, target), debugger)?;
                let faults = faults.wrong.iter().chain(&faults.missing);
                all.extend(faults.map(|it| format!("{target} {}: {it}", name(debugger))));
            }
        }
        Ok(all)
    }
}
