//! What llvm-dwarfdump says of an object.

use crate::{Result, Target, run, tool};
use object::{Object, ObjectSection};
use std::path::Path;

/// Fails unless `llvm-dwarfdump --verify` finds nothing wrong.
pub fn verify_dwarf(object: &Path) -> Result<()> {
    run(tool("llvm-dwarfdump-22").arg("--verify").arg(object)).map(drop)
}

/// The figures by which debug info is judged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    /// The bytes of each variable's scope at which it has a location.
    pub covered: u64,
    /// Those that need no entry value.
    pub covered_directly: u64,
    /// The call arguments that have a value.
    pub arguments: u64,
    /// The bytes of the debug sections, once GNU ld has linked the object.
    pub linked_size: u64,
}

impl Statistics {
    pub fn of(object: &Path, target: Target) -> Result<Self> {
        let printed = run(tool("llvm-dwarfdump-22").arg("--statistics").arg(object))?;
        let figures: serde_json::Value = serde_json::from_str(&printed)?;
        let figure = |key: &str| figures[key].as_u64().ok_or(format!("no figure for `{key}`"));
        let covered_by =
            |what| figure(&format!("sum_all_variables(#bytes in parent scope covered by {what})"));
        let covered = covered_by("DW_AT_location")?;
        Ok(Self {
            covered,
            covered_directly: covered - covered_by("DW_OP_entry_value")?,
            arguments: figure("#call site parameter DIEs")?,
            linked_size: linked_size(object, target)?,
        })
    }
}

impl std::iter::Sum for Statistics {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            covered: a.covered + b.covered,
            covered_directly: a.covered_directly + b.covered_directly,
            arguments: a.arguments + b.arguments,
            linked_size: a.linked_size + b.linked_size,
        })
    }
}

fn linked_size(object: &Path, target: Target) -> Result<u64> {
    let folder = tempfile::tempdir()?;
    let library = folder.path().join("library.so");
    target.link_with_ld(object, &library)?;
    let bytes = std::fs::read(library)?;
    let file = object::File::parse(&*bytes)?;
    let debug = file.sections().filter(|it| it.name().is_ok_and(|it| it.starts_with(".debug_")));
    Ok(debug.map(|section| section.size()).sum())
}
