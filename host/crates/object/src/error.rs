//! Why an object was not rewritten.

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
    /// Anything but a 64-bit little-endian ELF file with `RELA` relocations.
    #[error("objects other than 64-bit little-endian ELF with RELA relocations")]
    Format,
    /// A target whose plugin does not say what its relocations are.
    #[error("objects for {0}, whose plugin gives no relocations")]
    Target(String),
    /// Neither DWARF 4 nor 5.
    #[error("DWARF version {0}")]
    Version(u16),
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
