//! Why an object was not rewritten.

use object::elf;

/// Why an object was not rewritten.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The object is sound, but needs something that the writer lacks. It still holds markers, so
    /// the caller compiles again with LLVM alone.
    #[error("mirpipe does not rewrite {0}")]
    Unsupported(#[from] Unsupported),
    /// The object is damaged, or does not match the placements.
    #[error("the object is malformed: {0}")]
    Malformed(String),
}

/// What the writer refuses.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// Anything but a 64-bit little-endian relocatable ELF file with `RELA` relocations.
    #[error("objects other than 64-bit little-endian ELF with RELA relocations")]
    Format,
    /// A machine whose relocations the writer does not know, or whose linker moves code.
    #[error("objects for {}", architecture(*.0))]
    Machine(u16),
    /// `-gz`.
    #[error("compressed debug sections")]
    Compression,
    /// `-gdwarf64`.
    #[error("64-bit DWARF")]
    Dwarf64,
    /// Neither DWARF 4 nor 5.
    #[error("DWARF version {0}")]
    Version(u16),
    /// `-gsplit-dwarf`.
    #[error("split DWARF")]
    SplitDwarf,
    /// A section that refers to DIEs in a way that the writer cannot update.
    #[error("objects with a {0} section")]
    Section(String),
    /// A kind of code that the caller has no placement or sound results for.
    #[error("the debug info of {0}")]
    Code(&'static str),
    /// A form or operator that the writer cannot carry over.
    #[error("DWARF that uses {0}")]
    Construct(String),
}

/// The name of an ELF machine for which LLVM makes 64-bit little-endian objects.
fn architecture(machine: u16) -> String {
    let names = [
        (elf::EM_RISCV, "RISC-V"),
        (elf::EM_PPC64, "PowerPC"),
        (elf::EM_LOONGARCH, "LoongArch"),
        (elf::EM_MIPS, "MIPS"),
        (elf::EM_BPF, "BPF"),
        (elf::EM_AMDGPU, "AMD GPUs"),
    ];
    let known = names.into_iter().find(|(each, _)| each.0 == machine);
    known.map_or_else(|| format!("ELF machine {machine}"), |(_, name)| name.into())
}

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl Error {
    pub(crate) fn malformed(what: &str) -> Self {
        Self::Malformed(what.to_owned())
    }
}
