//! Bytes with their relocations.

use crate::Error;
use crate::append::Append;
use gimli::Reader as _;
use std::ops::Range;

/// One `Elf64_Rela`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Relocation {
    pub offset: usize,
    pub kind: u32,
    pub target: Target,
}

/// An entry of the symbol table, and a distance from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub symbol: u32,
    pub addend: i64,
}

/// The contents of a section, or a part of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Data {
    pub bytes: Vec<u8>,
    /// By offset.
    pub relocations: Vec<Relocation>,
}

impl Append for Data {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }
}

impl Data {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.relocations.clear();
    }

    /// Appends a field of `size` bytes that the linker fills in.
    pub fn relocated(&mut self, size: usize, kind: u32, target: Target) -> &mut Self {
        self.relocations.push(Relocation { offset: self.len(), kind, target });
        self.raw(&[0; 8][..size])
    }

    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.copy(other, 0..other.len())
    }

    /// Appends `range` of `source`, with the relocations in it.
    pub fn copy(&mut self, source: &Self, range: Range<usize>) -> &mut Self {
        let (start, first) = (self.len(), source.first_relocation_from(range.start));
        let inside = source.relocations[first..].iter().take_while(|it| it.offset < range.end);
        let moved = |it: &Relocation| Relocation { offset: it.offset - range.start + start, ..*it };
        self.relocations.extend(inside.map(moved));
        self.raw(&source.bytes[range])
    }

    /// What the field at `offset` is relocated against.
    pub fn target(&self, offset: usize) -> Option<Target> {
        let found = self.relocations.get(self.first_relocation_from(offset))?;
        (found.offset == offset).then_some(found.target)
    }

    /// The four-byte offset into another debug section that is stored at `offset`.
    pub fn section_offset(&self, offset: usize) -> Result<usize, Error> {
        match self.target(offset) {
            Some(target) => Ok(target.addend as usize),
            None => Ok(self.reader(offset)?.read_u32()? as usize),
        }
    }

    /// Changes what [`Self::section_offset`] gives.
    pub fn set_section_offset(&mut self, offset: usize, value: usize) -> Result<(), Error> {
        let index = self.first_relocation_from(offset);
        match self.relocations.get_mut(index).filter(|it| it.offset == offset) {
            Some(relocation) => relocation.target.addend = value as i64,
            None => self.set_u32(offset, value)?,
        }
        Ok(())
    }

    /// The bytes from `offset` on.
    pub fn reader(&self, offset: usize) -> Result<Reader<'_>, Error> {
        let rest = self.bytes.get(offset..);
        let rest = rest.ok_or_else(|| Error::malformed("an offset lies outside its section"))?;
        Ok(Reader::new(rest, gimli::LittleEndian))
    }

    /// The offset that a reader from [`Self::reader`] has reached.
    pub fn position(&self, reader: &Reader) -> usize {
        self.len() - reader.len()
    }

    /// Overwrites the four bytes at `offset`.
    pub fn set_u32(&mut self, offset: usize, value: usize) -> Result<(), Error> {
        let value = u32::try_from(value).map_err(|_| crate::Unsupported::Dwarf64)?;
        self.bytes[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
        Ok(())
    }

    fn first_relocation_from(&self, offset: usize) -> usize {
        self.relocations.partition_point(|it| it.offset < offset)
    }
}

pub(crate) type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
