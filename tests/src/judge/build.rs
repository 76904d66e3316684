//! Compiling and linking. Each result is kept under a fingerprint of all that went into it.

use super::{Program, cargo, name};
use crate::{
    Result, Target, cached, compile, fingerprint, mirpipe, mirpipe_path, run, stock, tool,
};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{fmt, fs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum Compiler {
    /// clang-22
    Stock,
    /// mirpipe cc clang-22
    Mirpipe,
    Gcc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Level {
    O0,
    O1,
    O2,
    O3,
    Os,
    Oz,
    Og,
    /// Only promotion to registers, forced inlining and the marking of tail calls run on the IR
    #[value(name = "exact")]
    Exact,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Build {
    pub target: Target,
    pub level: Level,
    pub compiler: Compiler,
    /// mirpipe's pipeline, if not its default.
    pub pipeline: Option<String>,
}

impl Build {
    pub fn new(compiler: Compiler, level: Level, target: Target) -> Self {
        Self { target, level, compiler, pipeline: None }
    }

    /// The two unoptimised builds of `program`. They differ in layout and in what uninitialised
    /// variables hold, so a value on which they agree is the program's own.
    pub(super) fn references(program: &Program, target: Target) -> Result<[PathBuf; 2]> {
        let build = |flags: &[&str], link: &[&str]| {
            let mut program = program.with_flags(flags);
            program.flags.retain(|it| !it.starts_with("-flto") && !it.starts_with("-g"));
            program
                .link
                .iter_mut()
                .for_each(|all| all.extend(link.iter().map(|it| it.to_string())));
            Self::new(Compiler::Stock, Level::O0, target).executable(&program)
        };
        if program.is_rust() {
            let other = ["-Cforce-frame-pointers=yes", "-Cllvm-args=-align-all-functions=6"];
            return Ok([build(&[], &[])?, build(&other, &["-Wl,--sort-section=name"])?]);
        }
        let first = build(&["-ftrivial-auto-var-init=pattern"], &[])?;
        if program.initialises_all {
            return Ok([first.clone(), first]);
        }
        let mut flags =
            vec!["-ftrivial-auto-var-init=zero", "-falign-functions=64", "-fdata-sections"];
        flags.extend(program.link.as_ref().map(|_| "-fstack-protector-all"));
        Ok([first, build(&flags, &["-Wl,-Ttext-segment=0x1230000,--sort-section=name"])?])
    }

    /// The compiler's command for `source`, without an action or an output.
    pub fn command(&self, source: &Path, flags: &[String]) -> Command {
        let mut command = match self.compiler {
            Compiler::Gcc => self.target.gnu("gcc"),
            Compiler::Stock => tool("clang-22"),
            Compiler::Mirpipe => {
                let mut mirpipe = mirpipe();
                let pipeline = self.pipeline.iter().flat_map(|it| ["--pipeline", it]);
                mirpipe.args(["cc", "--strict"]).args(pipeline).arg("clang-22");
                mirpipe
            }
        };
        if self.compiler != Compiler::Gcc {
            command.arg(format!("--target={}-linux-gnu", self.target));
            command.arg("-fdebug-compilation-dir=.");
        }
        let level = if self.level == Level::Exact { Level::O2 } else { self.level };
        // A fused multiply-add would round differently from the reference build.
        command.arg(format!("-{}", name(level))).args(["-g", "-w", "-ffp-contract=off"]);
        command.args(["-idirafter", "/usr/include"]).args(flags).arg(source);
        command
    }

    /// A name for what this build makes of `source`.
    pub fn key(&self, source: &Path, flags: &[String]) -> Result<String> {
        let read = |path: &Path| fs::read(path).map_err(|it| format!("{}: {it}", path.display()));
        let text = String::from_utf8_lossy(&read(source)?).into_owned();
        let included =
            text.lines().filter_map(|it| it.strip_prefix("#include \"")?.split('"').next());
        let headers: Vec<_> = included.map(|it| read(&source.with_file_name(it)).ok()).collect();
        let ours = (self.compiler == Compiler::Mirpipe).then(installed).transpose()?;
        let pipeline = self.pipeline.as_ref().map(|it| read(it.as_ref()).ok());
        let command = self.command(source, flags);
        let arguments: Vec<_> = command.get_args().collect();
        Ok(fingerprint((name(self.level), arguments, &text, headers, ours, pipeline)))
    }

    /// The IR that reaches the back end.
    pub fn ir(&self, program: &Program) -> Result<PathBuf> {
        let clang = Self::new(Compiler::Stock, self.level, self.target);
        let (source, flags) = (&program.source, &program.flags);
        cached(&format!("ir/{}-{}.ll", program.name, clang.key(source, flags)?), |ir| {
            let mut command = clang.command(source, flags);
            command.args(["-S", "-emit-llvm", "-o"]).arg(ir);
            if self.level != Level::Exact {
                return run(&mut command).map(drop);
            }
            run(command.args(["-Xclang", "-disable-llvm-passes"]))?;
            let passes = "-passes=function(sroa),always-inline,function(sroa,tailcallelim)";
            run(tool("opt-22").args(["-S", passes, "-o"]).arg(ir).arg(ir)).map(drop)
        })
    }

    /// Compiles the unit of `program` that is judged.
    pub fn compile(&self, program: &Program, object: &Path) -> Result<()> {
        match (self.level, self.compiler) {
            (Level::Exact, Compiler::Gcc) => Err("GCC has no exact level".into()),
            (Level::Exact, Compiler::Stock) => stock(&self.ir(program)?, &[], object),
            (Level::Exact, Compiler::Mirpipe) => compile(
                self.pipeline.as_deref().unwrap_or("o2-debug"),
                &self.ir(program)?,
                &[],
                object,
            ),
            _ => {
                let mut command = self.command(&program.source, &program.flags);
                run(command.args(["-c", "-o"]).arg(object)).map(drop)
            }
        }
    }

    pub fn object(&self, program: &Program) -> Result<PathBuf> {
        let key = self.key(&program.source, &program.flags)?;
        cached(&format!("objects/{}-{key}.o", program.name), |object| self.compile(program, object))
    }

    /// The command that links `object`. For bitcode that is the compiler, which makes the code then.
    fn linker(&self, program: &Program, object: &Path) -> Command {
        if !program.flags.iter().any(|it| it.starts_with("-flto")) {
            let mut linker = self.target.gnu("g++");
            linker.arg(object);
            return linker;
        }
        let mut linker = self.command(object, &program.flags);
        // The split debug info has to stay where it was written.
        linker
            .args(["--driver-mode=g++", "-fuse-ld=lld", "-dumpdir"])
            .arg(object.with_extension(""));
        linker
    }

    /// Compiles `program` and links it statically.
    pub fn executable(&self, program: &Program) -> Result<PathBuf> {
        let mut objects = Vec::new();
        for (compiler, source, flags) in &program.units {
            let unit = Program { flags: flags.clone(), ..Program::of(source) };
            objects.push(Self::new(*compiler, Level::O2, self.target).object(&unit)?);
        }
        if program.is_rust() {
            let key = (self.key(&program.source, &program.flags)?, &objects, &program.link);
            let file = format!("programs/{}-{}", program.name, fingerprint(key));
            return cached(&file, |executable| cargo::build(self, program, &objects, executable));
        }
        objects.insert(0, self.object(program)?);
        let key = fingerprint((&objects, &program.link));
        cached(&format!("programs/{}-{key}", program.name), |executable| {
            let mut linker = self.linker(program, &objects[0]);
            linker.arg("-static").args(&objects[1..]).arg("-o").arg(executable);
            match &program.link {
                Some(flags) => run(linker.args(flags)).map(drop),
                None => run(linker.args(["-nostdlib", "-lgcc"])).map(drop),
            }
        })
    }
}

/// When the program under test and each of its plugins were written.
fn installed() -> Result<Vec<(PathBuf, SystemTime)>> {
    let program = mirpipe_path();
    let folders = ["", "deps", "../lib/mirpipe"].map(|it| program.with_file_name(it).read_dir());
    let mut files: Vec<_> =
        folders.into_iter().flatten().flatten().flatten().map(|it| it.path()).collect();
    files.retain(|it| it.extension() == Some("so".as_ref()));
    files.sort();
    files.push(program.into());
    files.into_iter().map(|it| Ok((it.clone(), it.metadata()?.modified()?))).collect()
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.target, name(self.level), name(self.compiler))
    }
}
