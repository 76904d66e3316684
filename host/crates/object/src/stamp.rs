//! The record in each unit of what made it.
//!
//! It is the `DW_AT_description` of the unit's root DIE, and under split DWARF of its skeleton's.
//! So it stays with its unit through any link, and needs no `.dwo` file to be read.

use crate::Error;
use crate::data::Reader;
use crate::elf::Elf;
use gimli::constants::*;
use gimli::{AttributeValue, LittleEndian};
use std::fmt;

const PROGRAM: &str = "mirpipe ";
const PIPELINE: &str = ", pipeline ";

/// What made a unit's locations. It prints as it is stored: `mirpipe 0.1.0, pipeline o2-debug`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// mirpipe's version.
    pub version: String,
    /// The pipeline's name.
    pub pipeline: String,
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PROGRAM}{}{PIPELINE}{}", self.version, self.pipeline)
    }
}

impl Stamp {
    /// Reads what it prints as.
    pub fn parse(text: &str) -> Option<Self> {
        let (version, pipeline) = text.strip_prefix(PROGRAM)?.split_once(PIPELINE)?;
        Some(Self { version: version.into(), pipeline: pipeline.into() })
    }
}

/// A compilation unit of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkedUnit {
    /// Its source file, or under split DWARF its `.dwo` file.
    pub name: String,
    /// Whether an assembler made it, so that it has no variables.
    pub is_assembly: bool,
    /// `None` if mirpipe did not write it.
    pub stamp: Option<Stamp>,
}

/// The compilation units of an ELF program, library or object, in order.
pub fn units(file: &[u8]) -> Result<Vec<LinkedUnit>, Error> {
    use gimli::SectionId::*;
    let elf = Elf::parse(file)?;
    let sections = gimli::DwarfSections::load(|id| match id {
        DebugInfo | DebugAbbrev | DebugStr | DebugStrOffsets | DebugLineStr | DebugLine
        | DebugAddr => elf.read(id.name()).map(|it| it.linked(&elf.symbols)),
        _ => Ok(Vec::new()),
    })?;
    let dwarf = sections.borrow(|bytes| Reader::new(bytes, LittleEndian));
    let (mut headers, mut units) = (dwarf.units(), Vec::new());
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let root = unit.entry(unit.header.root_offset())?;
        if !matches!(root.tag(), DW_TAG_compile_unit | DW_TAG_skeleton_unit) {
            continue;
        }
        let text = |name| {
            let text = dwarf.attr_string(&unit, root.attr_value(name)?).ok()?;
            Some(text.to_string_lossy().into_owned())
        };
        let names = [DW_AT_name, DW_AT_dwo_name, DW_AT_GNU_dwo_name];
        let assembly = AttributeValue::Language(DW_LANG_Mips_Assembler);
        units.push(LinkedUnit {
            name: names.into_iter().find_map(text).unwrap_or_default(),
            is_assembly: root.attr_value(DW_AT_language) == Some(assembly),
            stamp: text(DW_AT_description).and_then(|it| Stamp::parse(&it)),
        });
    }
    Ok(units)
}
