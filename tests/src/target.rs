//! The two targets, and their compilers and linkers.

use crate::{Result, run, tool};
use std::fmt;
use std::path::Path;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum Target {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
}

impl Target {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];

    /// The target that runs without qemu.
    pub fn native() -> Self {
        if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    /// The arguments that make clang compile for this target as it does the corpus.
    pub fn clang_arguments(self) -> Vec<String> {
        let rest = ["-idirafter", "/usr/include", "-O2", "-g", "-fPIC"].map(String::from);
        [format!("--target={self}-linux-gnu")].into_iter().chain(rest).collect()
    }

    /// Compiles C or C++ to IR, with `arguments` after the usual ones.
    pub fn emit_ir(self, source: &Path, arguments: &[&str], ir: &Path) -> Result<()> {
        let mut clang = tool("clang-22");
        clang.args(self.clang_arguments()).args(["-S", "-emit-llvm"]).args(arguments);
        run(clang.arg(source).arg("-o").arg(ir)).map(drop)
    }

    /// A GNU tool for this target, such as `ld` or `gcc`.
    pub fn gnu(self, name: &str) -> Command {
        tool(format!("{self}-linux-gnu-{name}"))
    }

    /// Links a static program, which [`gdb`](crate::gdb) can run.
    pub fn link(self, objects: &[&Path], program: &Path) -> Result<()> {
        run(self.gnu("g++").arg("-static").args(objects).arg("-o").arg(program)).map(drop)
    }

    /// Links `object` by itself into a library, with GNU ld.
    pub fn link_with_ld(self, object: &Path, library: &Path) -> Result<()> {
        link_library(self.gnu("ld"), object, library)
    }

    /// Likewise, with lld.
    pub fn link_with_lld(self, object: &Path, library: &Path) -> Result<()> {
        link_library(tool("ld.lld-22"), object, library)
    }
}

fn link_library(mut linker: Command, object: &Path, library: &Path) -> Result<()> {
    // The C runtime's start-up files would define this hidden symbol.
    linker.args(["-shared", "--fatal-warnings", "--defsym=__dso_handle=_DYNAMIC"]);
    run(linker.arg(object).arg("-o").arg(library)).map(drop)
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
