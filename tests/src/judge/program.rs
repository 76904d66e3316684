//! A program to judge, and the files that run beside it.

use super::{Compiler, generate};
use crate::{Result, cached, corpus, fingerprint, keep};
use std::fs;
use std::path::{Path, PathBuf};

const RUNTIME: [(&str, &str); 3] = [
    ("judge.h", include_str!("../../runtime/judge.h")),
    ("case.h", include_str!("../../runtime/case.h")),
    ("runtime.c", include_str!("../../runtime/runtime.c")),
];

/// Each driver, and at every how many allocations it stops.
const DRIVERS: [(&str, &str, u32); 5] = [
    ("sqlite.c", include_str!("../../programs/backtraces/sqlite.c"), 7),
    ("json.cpp", include_str!("../../programs/backtraces/json.cpp"), 2),
    ("png.c", include_str!("../../programs/backtraces/png.c"), 1),
    ("lua.c", include_str!("../../programs/backtraces/lua.c"), 2),
    ("serde.rs", include_str!("../../programs/backtraces/serde.rs"), 2),
];

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub name: String,
    /// The unit that is judged.
    pub source: PathBuf,
    pub flags: Vec<String>,
    /// The other units, each with the compiler that builds it at `-O2`, and its flags.
    pub units: Vec<(Compiler, PathBuf, Vec<String>)>,
    /// The flags for linking it with the C and C++ libraries, if it needs them.
    pub link: Option<Vec<String>>,
    /// Whether every variable is initialised where it is declared.
    pub initialises_all: bool,
}

impl Program {
    /// The generated program with this seed.
    pub fn generated(seed: u64) -> Result<Self> {
        let source = keep(&format!("seed-{seed}.c"), &generate::program(seed))?;
        Ok(Self { initialises_all: true, ..Self::with_runtime(&source, None)? })
    }

    /// The csmith program with this seed. Only its arguments can be judged.
    pub fn csmith(seed: u64) -> Result<Self> {
        // Otherwise few calls and arguments survive optimisation.
        let text = fs::read_to_string(corpus::csmith(seed)?.source)?.replace("\nstatic ", "\n");
        let text = format!(
            "#include <assert.h>\n#include <math.h>\n#include <stdio.h>\n#include <string.h>\n\
             #pragma clang attribute push(__attribute__((noinline)), apply_to = function)\n\
             {text}#pragma clang attribute pop\n"
        );
        let program = Self::with_runtime(&keep(&format!("csmith-{seed}.c"), &text)?, None)?;
        Ok(program.with_flags(&[corpus::CSMITH_HEADERS]))
    }

    /// The driver of a real program, which stops at every so many allocations.
    pub fn driver(name: &str, every: Option<u32>) -> Result<Self> {
        let shipped = DRIVERS.iter().find(|(file, ..)| Self::of(file.as_ref()).name == name);
        let (source, usual) = match shipped {
            Some(&(file, text, every)) => (keep(file, text)?, every),
            None => (fs::canonicalize(name).map_err(|error| format!("{name}: {error}"))?, 1),
        };
        let mut program = Self { link: Some(Vec::new()), ..Self::of(&source) };
        let text = fs::read_to_string(&source)?;
        for library in ["sqlite3", "lvm"] {
            if text.contains(&format!("#include \"{library}.c\"")) {
                let folder = corpus::program(library)?.source.with_file_name("");
                program.flags.push(format!("-I{}", folder.display()));
            }
        }
        let flags = vec!["-fno-builtin".into(), format!("-DEVERY={}", every.unwrap_or(usual))];
        let heap = keep("heap.c", include_str!("../../runtime/heap.c"))?;
        program.units.push((Compiler::Stock, heap, flags));
        Ok(program)
    }

    /// A program that is written by hand, and gets `case.h` without asking.
    pub fn written(source: &Path, link: Option<Vec<String>>) -> Result<Self> {
        Ok(Self::with_runtime(source, link)?.with_flags(&["-include", "case.h"]))
    }

    fn with_runtime(source: &Path, link: Option<Vec<String>>) -> Result<Self> {
        let folder = unpack(&RUNTIME)?;
        let environment = if link.is_some() { "-fhosted" } else { "-ffreestanding" };
        Ok(Self {
            flags: vec![format!("-I{}", folder.display())],
            units: vec![(Compiler::Stock, folder.join("runtime.c"), vec![environment.into()])],
            link,
            ..Self::of(source)
        })
    }

    /// `source` alone, named after its file.
    pub fn of(source: &Path) -> Self {
        let name = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, source: source.into(), ..Self::default() }
    }

    pub fn with_flags(&self, flags: &[&str]) -> Self {
        let mut program = self.clone();
        program.flags.extend(flags.iter().map(|it| it.to_string()));
        program
    }

    pub fn is_rust(&self) -> bool {
        self.source.extension().is_some_and(|it| it == "rs")
    }

    pub fn file_name(&self) -> String {
        self.source.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// A folder that holds `files`. It lies in the work folder, so that checkouts can share results.
pub(super) fn unpack(files: &[(&str, &str)]) -> Result<PathBuf> {
    let mut path = PathBuf::new();
    for (name, text) in files {
        let name = format!("runtime/{}/{name}", fingerprint(files));
        path = cached(&name, |path| Ok(fs::write(path, text)?))?;
    }
    path.pop();
    Ok(path)
}
