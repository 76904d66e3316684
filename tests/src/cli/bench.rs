//! Time and memory, beside stock clang's. Run it on an idle machine.

use crate::cost::{self, Cost};
use crate::{Inputs, generate};
use mirpipe_tests::judge::{Build, Compiler, Level, Program};
use mirpipe_tests::{Result, STOCK_ARGUMENTS, Statistics, Target, corpus, keep, mirpipe_path};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct Args {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    #[command(flatten)]
    inputs: Inputs,
    /// How many timed runs to take the fastest of
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// SQLite, lz4 and nlohmann/json, from source to objects
    Corpus,
    /// A ThinLTO link of the corpus
    Link,
    /// live-debug-values and history, beside LLVM's LiveDebugValues
    Passes,
    /// One function with 1,000 variables and 2,000 branches
    Large,
    /// Reading and verifying several megabytes of MIR
    Mir,
    /// One small function
    Small,
    /// Ten times the functions, blocks, variables, inlined copies and substitutions
    Scaling,
}

const COMPILERS: [Compiler; 2] = [Compiler::Stock, Compiler::Mirpipe];

struct Bench<'a> {
    args: &'a Args,
    folder: tempfile::TempDir,
}

pub fn run(args: &Args) -> Result<()> {
    let bench = Bench { args, folder: tempfile::tempdir()? };
    // The first compile may have to build the bridge.
    mirpipe_tests::run(&mut bench.ours(&bench.ir(&generate::functions(1, 1))?))?;
    let all = <Part as clap::ValueEnum>::value_variants();
    let parts = all.iter().filter(|part| args.parts.is_empty() || args.parts.contains(part));
    println!("| {:44} | {:>12} | {:>12} | {:>7} |", "Work", "Peer", "mirpipe", "Ratio");
    println!("|{:-<46}|{:->14}|{:->14}|{:->9}|", "", ":", ":", ":");
    for part in parts {
        match part {
            Part::Corpus => args.inputs.target.iter().try_for_each(|&it| bench.corpus(it))?,
            Part::Link => bench.link()?,
            Part::Passes => args.inputs.target.iter().try_for_each(|&it| bench.passes(it))?,
            Part::Large => bench.large()?,
            Part::Mir => bench.mir()?,
            Part::Small => bench.small()?,
            Part::Scaling => bench.scaling()?,
        }
    }
    Ok(())
}

fn print_row(work: &str, unit: &str, [peer, ours]: [f64; 2]) {
    let [first, second] = [peer, ours].map(|it| format!("{it:.0} {unit}"));
    println!("| {work:44} | {first:>12} | {second:>12} | {:>7.2} |", ours / peer);
}

fn print_costs(work: &str, costs: [Cost; 2]) {
    print_row(&format!("{work}: wall time"), "ms", costs.map(|it| it.seconds * 1000.0));
    print_row(&format!("{work}: CPU time"), "ms", costs.map(|it| it.cpu_seconds * 1000.0));
    print_row(&format!("{work}: peak memory"), "MB", costs.map(|it| it.megabytes));
}

impl Bench<'_> {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The x86-64 IR of the C `source`, until the next call.
    fn ir(&self, source: &str) -> Result<PathBuf> {
        fs::write(self.path("input.c"), source)?;
        Target::X86_64.emit_ir(&self.path("input.c"), &[], &self.path("input.ll"))?;
        Ok(self.path("input.ll"))
    }

    fn stock(&self, ir: &Path) -> Command {
        let mut llc = Command::new("llc-22");
        llc.args(STOCK_ARGUMENTS).arg(ir).arg("-o").arg(self.path("stock.o"));
        llc
    }

    fn ours(&self, ir: &Path) -> Command {
        let mut command = Command::new(mirpipe_path());
        let output = if ir.ends_with("input.mir") { "ours.mir" } else { "ours.o" };
        command.args(["run", "o2-debug"]).arg(ir).arg("-o").arg(self.path(output));
        command
    }

    /// `clang-22 -O2 -g`, with or without `mirpipe cc` before it.
    fn compile(&self, compiler: Compiler, program: &Program, target: Target) -> Command {
        let mut command =
            Build::new(compiler, Level::O2, target).command(&program.source, &program.flags);
        let object = if compiler == Compiler::Stock { "stock.o" } else { "ours.o" };
        command.args(["-c", "-o"]).arg(self.path(object));
        command
    }

    fn both(&self, program: &Program, target: Target, runs: u32) -> Result<[Cost; 2]> {
        cost::measure(COMPILERS.map(|it| self.compile(it, program, target)), runs)
    }

    fn generated(&self, source: &str, runs: u32) -> Result<[Cost; 2]> {
        self.both(&written(source)?, Target::X86_64, runs)
    }

    fn corpus(&self, target: Target) -> Result<()> {
        for program in self.args.inputs.programs(&["sqlite3", "lz4", "json"])? {
            let costs = self.both(&program, target, self.args.runs)?;
            print_costs(&format!("{}, {target}", program.name), costs);
        }
        Ok(())
    }

    fn link(&self) -> Result<()> {
        let flags = ["-flto=thin", "-fuse-ld=lld", "-shared"].map(String::from);
        let programs = self.args.inputs.programs(&corpus::CLANG)?;
        let linker = |compiler| -> Result<Command> {
            let build = Build::new(compiler, Level::O2, Target::X86_64);
            let object = |program: &Program| build.object(&program.with_flags(&[&flags[0]]));
            let objects: Vec<_> = programs.iter().map(object).collect::<Result<_>>()?;
            let mut command = build.command(&objects[0], &flags);
            command.args(&objects[1..]).arg("-o").arg(self.path("linked.so"));
            Ok(command)
        };
        let [stock, ours] = COMPILERS.map(linker);
        print_costs("ThinLTO link", cost::measure([stock?, ours?], self.args.runs)?);
        Ok(())
    }

    fn passes(&self, target: Target) -> Result<()> {
        let mut totals = [0.0; 2];
        for program in self.args.inputs.programs(&corpus::CLANG)? {
            let ir = Build::new(Compiler::Stock, Level::O2, target).ir(&program)?;
            totals[0] += llvm_pass_time(&errors(self.stock(&ir).arg("-time-passes"))?)?;
            totals[1] += our_pass_time(&errors(self.ours(&ir).arg("--time-passes"))?)?;
        }
        print_row(&format!("Value tracking, {target}: CPU time"), "ms", totals);
        Ok(())
    }

    fn large(&self) -> Result<()> {
        print_costs("Large function", self.generated(&generate::branches(1000, 2000), 1)?);
        let covered =
            |name| Statistics::of(&self.path(name), Target::X86_64).map(|it| it.covered as f64);
        print_row("Large function: covered bytes", "B", [covered("stock.o")?, covered("ours.o")?]);
        Ok(())
    }

    fn mir(&self) -> Result<()> {
        let (ir, mir) = (self.ir(&generate::functions(20, 25))?, self.path("input.mir"));
        // llc cannot read back the call sites that it prints, so there are none.
        let mut printer = Command::new("llc-22");
        mirpipe_tests::run(
            printer.arg("-stop-before=livedebugvalues").arg(&ir).arg("-o").arg(&mir),
        )?;
        let (mut llc, mut ours) = (Command::new("llc-22"), Command::new(mirpipe_path()));
        llc.args(["-run-pass=none", "-o", "/dev/null"]).arg(&mir);
        ours.args(["run", "--passes=verify-substitutions"]).arg(&mir);
        let work = format!("Reading {:.1} MB of MIR", mir.metadata()?.len() as f64 / 1e6);
        print_costs(&work, cost::measure([llc, ours], self.args.runs)?);
        Ok(())
    }

    fn small(&self) -> Result<()> {
        let costs = self.generated(&generate::functions(1, 1), self.args.runs * 5)?;
        print_row("Small function: wall time", "ms", costs.map(|it| it.seconds * 1000.0));
        Ok(())
    }

    fn scaling(&self) -> Result<()> {
        println!(
            "\n| {:44} | {:>12} | {:>12} | {:>7} |",
            "mirpipe on ten times the", "Before", "After", "Ratio"
        );
        println!("|{:-<46}|{:->14}|{:->14}|{:->9}|", "", ":", ":", ":");
        let compile = |source: String| {
            Ok(self.compile(Compiler::Mirpipe, &written(&source)?, Target::X86_64))
        };
        self.scale("Functions", 100, |size| compile(generate::functions(size, 1)))?;
        self.scale("Blocks", 400, |size| compile(generate::branches(100, size)))?;
        self.scale("Variables", 400, |size| compile(generate::branches(size, 200)))?;
        self.scale("Inlined copies", 400, |size| compile(generate::inlined(size)))?;
        self.scale("Substitutions", 20_000, |size| {
            fs::write(self.path("input.mir"), generate::substitutions(size))?;
            Ok(self.ours(&self.path("input.mir")))
        })
    }

    fn scale(
        &self,
        what: &str,
        size: usize,
        command: impl Fn(usize) -> Result<Command>,
    ) -> Result<()> {
        let cost =
            |size| -> Result<Cost> { Ok(cost::measure([command(size)?], self.args.runs)?[0]) };
        print_costs(&format!("{what}, from {size}"), [cost(size)?, cost(size * 10)?]);
        Ok(())
    }
}

fn written(source: &str) -> Result<Program> {
    Ok(Program::of(&keep("input.c", source)?).with_flags(&["-fPIC"]))
}

/// What `command` prints to standard error.
fn errors(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let printed = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() {
        Ok(printed)
    } else {
        Err(format!("{command:?}: {printed}").into())
    }
}

/// The milliseconds of user and system time, which is the last column but one, of LiveDebugValues.
fn llvm_pass_time(report: &str) -> Result<f64> {
    let line = report.lines().find(|line| line.ends_with("Live DEBUG_VALUE analysis"));
    let columns = line.ok_or("llc did not time LiveDebugValues")?.split_whitespace();
    let times: Vec<f64> = columns.filter_map(|word| word.parse().ok()).collect();
    Ok(times.iter().nth_back(1).ok_or("llc's times have an unknown form")? * 1000.0)
}

fn our_pass_time(report: &str) -> Result<f64> {
    let time = |pass: &str| {
        let line = report.lines().find(|line| line.ends_with(&format!(" {pass} (final)")))?;
        line.split_whitespace().next()?.parse::<f64>().ok()
    };
    let times = ["live-debug-values", "history"].into_iter().map(time);
    Ok(times.sum::<Option<f64>>().ok_or("mirpipe did not time its passes")?)
}
