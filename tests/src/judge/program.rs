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
        let text = fs::read_to_string(corpus::csmith_source(seed)?)?.replace("\nstatic ", "\n");
        let text = format!(
            "#include <assert.h>\n#include <math.h>\n#include <stdio.h>\n#include <string.h>\n\
             #pragma clang attribute push(__attribute__((noinline)), apply_to = function)\n\
             {text}#pragma clang attribute pop\n"
        );
        let mut program = Self::with_runtime(&keep(&format!("csmith-{seed}.c"), &text)?, None)?;
        program.flags.extend(corpus::CSMITH_FLAGS.map(String::from));
        Ok(program)
    }

    /// A program that is written by hand, and gets `case.h` without asking.
    pub fn written(source: &Path, link: Option<Vec<String>>) -> Result<Self> {
        let mut program = Self::with_runtime(source, link)?;
        program.flags.extend(["-include", "case.h"].map(String::from));
        Ok(program)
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
