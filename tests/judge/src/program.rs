//! A program's folder: its source, its IR for each target and mode, and the executables.
//!
//! Everything that does not depend on mirpipe is made once. A verdict is kept under the hash of its
//! executable, so a change to mirpipe costs a debugger run only where it changes the output.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::tools::{Result, Target, cached, run, tool};
use crate::{Verdict, arguments, generate, variables};

/// Raise this when flags or the way of judging change, so that nothing older is reused.
const FORMAT: u32 = 1;
const HEADER: &str = include_str!("../runtime/judge.h");
const RUNTIME: &str = include_str!("../runtime/runtime.c");

/// What runs on the IR before the back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Mode {
    /// Only promotion to registers, inlining and the marking of tail calls, so every fault is the
    /// back end's.
    Exact,
    /// All of `-O2`.
    Optimised,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Mode::Exact => "exact",
            Mode::Optimised => "optimised",
        }
    }
}

/// What turns IR into an object.
#[derive(Clone, Debug)]
pub enum Compiler {
    Stock,
    Mirpipe { binary: PathBuf, pipeline: PathBuf },
}

pub struct Program {
    folder: PathBuf,
    runtime: PathBuf,
    /// Whether the source states its variables' values with `FACTS`.
    has_facts: bool,
}

impl Program {
    /// The generated program with this seed, kept under `work`.
    pub fn generated(work: &Path, seed: u64) -> Result<Self> {
        Self::from_source(work, &format!("generated-{seed}"), &generate::program(seed))
    }

    /// The csmith program with this seed. Only its arguments can be judged.
    pub fn csmith(work: &Path, seed: u64) -> Result<Self> {
        // csmith leaves a file in its working folder.
        let scratch = tempfile::tempdir()?;
        let options = ["--no-argc", "--max-funcs", "6", "--max-block-depth", "4"];
        let source = run(tool("csmith")
            .args(options)
            .arg("--seed")
            .arg(seed.to_string())
            .current_dir(&scratch))?;
        // Otherwise few calls and arguments survive optimisation.
        let source = source.replace("\nstatic ", "\n");
        let source = format!(
            "#include <assert.h>\n#include <math.h>\n#include <stdio.h>\n#include <string.h>\n\
             #pragma clang attribute push(__attribute__((noinline)), apply_to = function)\n\
             {source}#pragma clang attribute pop\n"
        );
        Self::from_source(work, &format!("csmith-{seed}"), &source)
    }

    /// Any program written against `judge.h`.
    pub fn from_source(work: &Path, name: &str, source: &str) -> Result<Self> {
        let work = std::path::absolute(work)?
            .join(format!("v{FORMAT}-{:08x}", hash((HEADER, RUNTIME)) as u32));
        let (folder, runtime) = (work.join(name), work.join("runtime"));
        if fs::read_to_string(folder.join("program.c")).is_ok_and(|kept| kept != source) {
            fs::remove_dir_all(&folder)?;
        }
        let files = [
            (&runtime, "judge.h", HEADER),
            (&runtime, "runtime.c", RUNTIME),
            (&folder, "program.c", source),
        ];
        for (folder, name, text) in files {
            cached(folder.join(name), |path| Ok(fs::write(path, text)?))?;
        }
        Ok(Program { folder, runtime, has_facts: source.contains("FACTS(") })
    }

    fn clang(&self, target: Option<Target>) -> Command {
        let mut clang = tool("clang-22");
        clang.args(target.map(|target| format!("--target={}-linux-gnu", target.name())));
        // A fused multiply-add would round differently from the reference build.
        clang
            .args(["-w", "-ffp-contract=off", "-idirafter", "/usr/include/csmith", "-I"])
            .arg(&self.runtime);
        clang
    }

    /// What the reference build prints. Undefined behaviour makes it trap.
    fn truth(&self) -> Result<String> {
        let path = cached(self.folder.join("truth.txt"), |path| {
            let executable = path.with_file_name("reference");
            run(self
                .clang(None)
                .args([
                    "-DREFERENCE",
                    "-fsanitize=undefined,float-cast-overflow",
                    "-fsanitize-trap=all",
                ])
                .args([self.folder.join("program.c"), self.runtime.join("runtime.c")])
                .arg("-o")
                .arg(&executable))?;
            Ok(fs::write(path, run(&mut tool(&executable))?)?)
        })?;
        Ok(fs::read_to_string(path)?)
    }

    fn ir(&self, target: Target, mode: Mode) -> Result<PathBuf> {
        cached(self.folder.join(format!("{}-{}/program.ll", target.name(), mode.name())), |path| {
            let mut clang = self.clang(Some(target));
            clang
                .args(["-O2", "-g", "-fPIE", "-S", "-emit-llvm", "-o"])
                .arg(path)
                .arg(self.folder.join("program.c"));
            if mode == Mode::Optimised {
                return run(&mut clang).map(drop);
            }
            run(clang.args(["-Xclang", "-disable-llvm-passes"]))?;
            let passes = "-passes=function(sroa),always-inline,function(sroa,tailcallelim)";
            run(tool("opt-22").args(["-S", passes, "-o"]).arg(path).arg(path)).map(drop)
        })
    }

    /// Compiles and links the program.
    pub fn build(&self, target: Target, mode: Mode, compiler: &Compiler) -> Result<Build<'_>> {
        let ir = self.ir(target, mode)?;
        let runtime = cached(self.runtime.join(format!("{}.o", target.name())), |path| {
            let flags = ["-O2", "-g", "-ffreestanding", "-c", "-o"];
            run(self.clang(Some(target)).args(flags).arg(path).arg(self.runtime.join("runtime.c")))
                .map(drop)
        })?;
        let link = |mut compile: Command, name: &str, executable: &Path| {
            let object = ir.with_file_name(format!("{name}.o"));
            run(compile.arg(&ir).arg("-o").arg(&object))?;
            run(tool("ld.lld-22")
                .args(["-static", "--threads=1", "-o"])
                .args([executable, &object, &runtime]))
            .map(drop)
        };
        let executable = match compiler {
            Compiler::Stock => cached(ir.with_file_name("stock"), |path| {
                let mut llc = tool("llc-22");
                llc.args(["-O2", "-relocation-model=pic", "-emit-call-site-info", "-filetype=obj"]);
                link(llc, "stock", path)
            })?,
            Compiler::Mirpipe { binary, pipeline } => {
                let (mut mirpipe, executable) = (tool(binary), ir.with_file_name("mirpipe"));
                mirpipe.arg("run").arg(pipeline);
                link(mirpipe, "mirpipe", &executable)?;
                executable
            }
        };
        Ok(Build { program: self, target, ir, executable })
    }
}

/// A linked program.
pub struct Build<'a> {
    program: &'a Program,
    target: Target,
    ir: PathBuf,
    pub executable: PathBuf,
}

impl Build<'_> {
    /// Runs the executable and judges its debug information.
    pub fn judge(&self) -> Result<Verdict> {
        let name = format!("verdicts/{:016x}.json", hash(fs::read(&self.executable)?));
        let path = cached(self.ir.with_file_name(name), |path| {
            let mut verdict = Verdict::default();
            if self.program.has_facts {
                let stops = variables::observe(self.target, &self.executable)?;
                verdict.variables = variables::judge(&self.program.truth()?, &stops)?;
            }
            verdict.arguments =
                arguments::judge(self.target, &self.executable, &fs::read_to_string(&self.ir)?)?;
            Ok(fs::write(path, serde_json::to_vec(&verdict)?)?)
        })?;
        Ok(serde_json::from_slice(&fs::read(path)?)?)
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
