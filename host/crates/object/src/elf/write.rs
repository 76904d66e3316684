//! Lays the sections out again, after making room for new symbols.

use super::symbols::Added;
use super::{Elf, entries};
use crate::Error;
use crate::append::Append;
use crate::data::{Data, Reader};
use gimli::Reader as _;
use object::elf::{self, Rel64, Rela64, Sym64};
use object::read::elf::SectionHeader;
use object::{LittleEndian as LE, U32, pod};

/// A list of symbol indices, each a ULEB128.
const SHT_LLVM_ADDRSIG: elf::SectionType = elf::SectionType(0x6fff_4c03);

/// A linker reads a section's bytes from any offset, so more padding than this helps nobody.
const MOST_PADDING: u64 = 4096;

/// The name that assemblers give the labels which relaxation needs, and by which linkers drop them.
const LABEL: &[u8] = b".L0 \0";

impl Elf<'_> {
    pub fn write(mut self) -> Result<Vec<u8>, Error> {
        if !self.symbols.added.is_empty() {
            self.insert_symbols()?;
        }
        let size: usize = self.sections.iter().map(|section| section.bytes.len() + 80).sum();
        let mut file = Vec::with_capacity(size);
        file.extend(pod::bytes_of(&self.header));
        for section in self.sections.iter_mut().skip(1) {
            let alignment = section.header.sh_addralign(LE).clamp(1, MOST_PADDING);
            file.resize(file.len().next_multiple_of(alignment as usize), 0);
            section.header.sh_offset.set(LE, file.len() as u64);
            if section.header.sh_type(LE) != elf::SHT_NOBITS {
                section.header.sh_size.set(LE, section.bytes.len() as u64);
                file.extend_from_slice(&section.bytes);
            }
        }
        file.resize(file.len().next_multiple_of(8), 0);
        self.header.e_shoff.set(LE, file.len() as u64);
        let count = self.sections.len();
        let short = u16::try_from(count).ok().filter(|&count| count < elf::SHN_LORESERVE);
        self.header.e_shnum.set(LE, short.unwrap_or(0));
        self.sections[0].header.sh_size.set(LE, if short.is_some() { 0 } else { count as u64 });
        for section in &self.sections {
            file.extend(pod::bytes_of(&section.header));
        }
        let header = pod::bytes_of(&self.header);
        file[..header.len()].copy_from_slice(header);
        Ok(file)
    }

    /// Local symbols come first, so each added one moves every global up by one.
    fn insert_symbols(&mut self) -> Result<(), Error> {
        let added = std::mem::take(&mut self.symbols.added);
        let label = self.label_name(&added)?;
        let (symbols, sections): (Vec<_>, Vec<_>) = added.iter().map(|it| entry(it, label)).unzip();
        let table = &mut self.sections[self.symbol_table];
        let count = entries::<Sym64<LE>>(&table.bytes)?.len() as u32;
        let locals = table.header.sh_info(LE).min(count);
        insert(table.bytes.to_mut(), locals as usize, &symbols);
        table.header.sh_info.set(LE, locals + added.len() as u32);
        if sections.iter().any(|it| it.get(LE) != 0) {
            self.need_extended_indices(count);
        }

        let renumber = |symbol: u32| match symbol {
            _ if symbol < locals => symbol,
            _ if symbol < count => symbol + added.len() as u32,
            _ => symbol - count + locals,
        };
        for section in &mut self.sections {
            let header = &mut section.header;
            match header.sh_type(LE) {
                elf::SHT_RELA => renumber_in::<Rela64<LE>>(section.bytes.to_mut(), renumber),
                elf::SHT_REL => renumber_in::<Rel64<LE>>(section.bytes.to_mut(), renumber),
                elf::SHT_GROUP => header.sh_info.set(LE, renumber(header.sh_info(LE))),
                elf::SHT_SYMTAB_SHNDX => {
                    insert(section.bytes.to_mut(), locals as usize, &sections);
                }
                SHT_LLVM_ADDRSIG => section.bytes = renumbered(&section.bytes, renumber)?.into(),
                // Every other section names symbols through relocations, as `ld -r` requires.
                _ => {}
            }
        }
        Ok(())
    }

    /// The offset of [`LABEL`] among the symbols' names, where it is put if `added` needs it.
    fn label_name(&mut self, added: &[Added]) -> Result<u32, Error> {
        let names = self.sections[self.symbol_table].header.sh_link(LE) as usize;
        let names = self.sections.get_mut(names).filter(|_| self.symbol_table != 0);
        let names = &mut names.ok_or_else(|| Error::malformed("there is no symbol table"))?.bytes;
        let offset = names.len() as u32;
        if added.iter().any(|it| matches!(it, Added::Label(_))) {
            names.to_mut().extend(LABEL);
        }
        Ok(offset)
    }

    /// Adds the table of section indices for `count` symbols, if there is none.
    fn need_extended_indices(&mut self, count: u32) {
        if self.sections.iter().all(|it| it.header.sh_type(LE) != elf::SHT_SYMTAB_SHNDX) {
            let index = self.add(b".symtab_shndx", b"", elf::SHT_SYMTAB_SHNDX);
            let section = &mut self.sections[index];
            section.bytes = vec![0; 4 * count as usize].into();
            section.header.sh_link.set(LE, self.symbol_table as u32);
            section.header.sh_addralign.set(LE, 4);
            section.header.sh_entsize.set(LE, 4);
        }
    }
}

/// A new symbol, and its entry in the table of section indices that are too large for a symbol.
fn entry(added: &Added, label: u32) -> (Sym64<LE>, U32<LE>) {
    let (kind, name, section, offset) = match *added {
        Added::Section(section) => (elf::STT_SECTION, 0, section, 0),
        Added::Label(at) => (elf::STT_NOTYPE, label, at.section, at.offset),
    };
    let short = u16::try_from(section).ok().filter(|&section| section < elf::SHN_LORESERVE);
    let mut symbol = Sym64::<LE>::default();
    symbol.set_st_info(elf::STB_LOCAL, kind);
    symbol.st_name.set(LE, name);
    symbol.st_value.set(LE, offset);
    symbol.st_shndx.set(LE, short.map_or(elf::SHN_XINDEX, elf::SymbolSection));
    (symbol, U32::new(LE, if short.is_some() { 0 } else { section }))
}

/// Inserts `new` before the entry at `index`.
fn insert<T: pod::Pod>(table: &mut Vec<u8>, index: usize, new: &[T]) {
    let at = (index * size_of::<T>()).min(table.len());
    table.splice(at..at, pod::bytes_of_slice(new).iter().copied());
}

/// Renumbers the symbol of each relocation, which is the upper half of its second word.
fn renumber_in<Entry>(table: &mut [u8], renumber: impl Fn(u32) -> u32) {
    for entry in table.chunks_exact_mut(size_of::<Entry>()) {
        let symbol = &mut entry.as_chunks_mut::<4>().0[3];
        *symbol = renumber(u32::from_le_bytes(*symbol)).to_le_bytes();
    }
}

fn renumbered(list: &[u8], renumber: impl Fn(u32) -> u32) -> Result<Vec<u8>, Error> {
    let (mut old, mut new) = (Reader::new(list, gimli::LittleEndian), Data::default());
    while !old.is_empty() {
        new.uleb(renumber(old.read_uleb128_u32()?).into());
    }
    Ok(new.bytes)
}
