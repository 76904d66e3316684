//! Bytes with their relocations.

use crate::Error;
use crate::append::Append;
use crate::elf::Symbols;
use gimli::{Format, Reader as _};
use std::ops::Range;

/// One `Elf64_Rela`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Relocation {
    pub offset: usize,
    pub kind: u32,
    pub target: Target,
    /// The offset of the target's symbol in its section.
    pub symbol_offset: u64,
}

impl Relocation {
    /// The offset of its target in the target's section.
    pub fn section_offset(&self) -> u64 {
        self.symbol_offset.wrapping_add_signed(self.target.addend)
    }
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
        self.relocations.push(Relocation { offset: self.len(), kind, target, symbol_offset: 0 });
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

    /// The relocations of the field at `offset`. A difference has two.
    pub fn relocations_at(&self, offset: usize) -> impl Iterator<Item = &Relocation> {
        let rest = &self.relocations[self.first_relocation_from(offset)..];
        rest.iter().take_while(move |it| it.offset == offset)
    }

    /// What the field at `offset` is relocated against.
    pub fn target(&self, offset: usize) -> Option<Target> {
        self.relocations_at(offset).next().map(|it| it.target)
    }

    /// The offset into another debug section that is stored at `offset`. No section reaches 4 GB,
    /// so the first four bytes hold it in 64-bit DWARF too.
    pub fn section_offset(&self, offset: usize) -> Result<usize, Error> {
        match self.relocations_at(offset).next() {
            Some(relocation) => Ok(relocation.section_offset() as usize),
            None => Ok(self.reader(offset)?.read_u32()? as usize),
        }
    }

    /// The bytes, with their relocations applied as if each loaded section started at its index
    /// times 2³². That lets gimli read them.
    pub fn linked(mut self, symbols: &Symbols) -> Vec<u8> {
        for pair in self.relocations.chunk_by(|a, b| a.offset == b.offset) {
            let [relocation] = pair else { continue };
            let loaded = symbols.address(relocation.target).filter(|it| symbols.is_loaded(*it));
            let section = loaded.map_or(0, |it| u64::from(it.section));
            let value = (section << 32 | relocation.section_offset()).to_le_bytes();
            let value = &value[..if loaded.is_some() { 8 } else { 4 }];
            let field = self.bytes[relocation.offset..].iter_mut();
            field.zip(value).for_each(|(byte, new)| *byte = *new);
        }
        self.bytes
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
        let too_large = || crate::Unsupported::Construct("sections of 4 GB".into());
        let value = u32::try_from(value).map_err(|_| too_large())?;
        let field = self.bytes.get_mut(offset..offset + 4);
        field
            .ok_or_else(|| Error::malformed("a header is cut short"))?
            .copy_from_slice(&value.to_le_bytes());
        Ok(())
    }

    /// Fills in the length of the unit or table that starts at `start` and reaches to the end.
    pub fn close(&mut self, start: usize, format: Format) -> Result<(), Error> {
        let contents = start + usize::from(format.initial_length_size());
        self.set_u32(contents - usize::from(format.word_size()), self.len() - contents)
    }

    fn first_relocation_from(&self, offset: usize) -> usize {
        self.relocations.partition_point(|it| it.offset < offset)
    }
}

pub(crate) type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
