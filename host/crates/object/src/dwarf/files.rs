//! Finds each debug section: in the object, or under split DWARF in the `.dwo` file beside it.

use super::Compiled;
use super::layout::{self, Layout, Moves};
use super::tree::Tree;
use crate::data::Data;
use crate::elf::Elf;
use crate::{Error, Unsupported};
use gimli::SectionId;

/// One of the two sets of debug sections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    /// Those that the linker reads.
    Main,
    /// Those whose names end in `.dwo`. They have no relocations.
    Split,
}

impl Part {
    pub fn name(self, section: SectionId) -> &'static str {
        section.dwo_name().filter(|_| self == Self::Split).unwrap_or(section.name())
    }
}

pub(super) struct Files<'a> {
    pub object: Elf<'a>,
    /// `-gsplit-dwarf=single` makes none, and keeps both parts in the object.
    split: Option<Elf<'a>>,
}

impl<'a> Files<'a> {
    pub fn parse(compiled: Compiled<&'a [u8]>) -> Result<Self, Error> {
        let object = Elf::parse(compiled.object)?;
        // These hold offsets of DIEs, without relocations.
        if let Some(name) = object.section_names().find(|name| name.starts_with(b".apple_")) {
            return Err(Unsupported::Section(String::from_utf8_lossy(name).into_owned()).into());
        }
        Ok(Self { object, split: compiled.split.map(Elf::parse).transpose()? })
    }

    pub fn write(self) -> Result<Compiled<Vec<u8>>, Error> {
        Ok(Compiled {
            object: self.object.write()?,
            split: self.split.map(Elf::write).transpose()?,
        })
    }

    fn file(&self, part: Part) -> &Elf<'a> {
        self.split.as_ref().filter(|_| part == Part::Split).unwrap_or(&self.object)
    }

    pub fn read(&self, part: Part, section: SectionId) -> Result<Data, Error> {
        self.file(part).read(part.name(section))
    }

    pub fn replace(&mut self, part: Part, section: SectionId, data: Data) -> Result<(), Error> {
        let file = self.split.as_mut().filter(|_| part == Part::Split).unwrap_or(&mut self.object);
        file.replace(part.name(section), data)
    }

    pub fn tree(&self, part: Part) -> Result<Tree, Error> {
        let abbreviations = self.read(part, SectionId::DebugAbbrev)?;
        Tree::parse(part, self.read(part, SectionId::DebugInfo)?, &abbreviations.bytes)
    }

    /// Writes `tree` and its abbreviations back.
    pub fn write_tree<'t>(&mut self, tree: &'t Tree) -> Result<Moves<'t>, Error> {
        let part = tree.part;
        // Type units, which are left as they are, share LLVM's abbreviations.
        let names =
            [SectionId::DebugInfo, SectionId::DebugTypes].map(|it| part.name(it).as_bytes());
        let sections = self.file(part).section_names().filter(|name| names.contains(name));
        let has_type_units = sections.count() > 1 || tree.start() > 0;
        let kept = has_type_units.then(|| self.read(part, SectionId::DebugAbbrev)).transpose()?;
        let Layout { mut info, abbreviations, moves } = layout::write(tree, kept)?;
        if part == Part::Main {
            moves.update_relocations(&mut info, &self.object)?;
        }
        self.replace(part, SectionId::DebugInfo, info)?;
        self.replace(part, SectionId::DebugAbbrev, abbreviations)?;
        Ok(moves)
    }
}
