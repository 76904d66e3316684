//! An ELF object whose sections can be replaced and added to. No section ever changes its index.

mod compression;
mod symbols;
mod write;

pub(crate) use symbols::Symbols;

use crate::data::{Data, Relocation, Target};
use crate::{Error, Unsupported};
use object::elf::{self, FileHeader64, Rela64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{I64, LittleEndian as LE, U32, U64, pod};
use std::borrow::Cow;

pub(crate) struct Elf<'a> {
    header: FileHeader64<LE>,
    sections: Vec<Section<'a>>,
    /// The index of the section that holds the sections' names.
    names: usize,
    /// The index of the symbol table's section.
    symbol_table: usize,
    pub symbols: Symbols<'a>,
    /// How `-gz` compressed the debug sections.
    compression: Option<elf::CompressionType>,
}

struct Section<'a> {
    name: &'a [u8],
    header: SectionHeader64<LE>,
    bytes: Cow<'a, [u8]>,
}

impl<'a> Elf<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, Error> {
        if !file.starts_with(b"\x7fELF\x02\x01") {
            return Err(Unsupported::Format.into());
        }
        let header = *FileHeader64::<LE>::parse(file)?;
        let table = header.sections(LE, file)?;
        if table.iter().any(|section| section.sh_type(LE) == elf::SHT_CREL) {
            return Err(Unsupported::Format.into());
        }
        let sections = table.iter().map(|header| {
            let is_null = header.sh_type(LE) == elf::SHT_NULL;
            let bytes = Cow::Borrowed(if is_null { &[][..] } else { header.data(LE, file)? });
            Ok(Section { name: table.section_name(LE, header)?, header: *header, bytes })
        });
        let sections: Vec<_> = sections.collect::<Result<_, Error>>()?;
        let compressed = sections.iter().find(|it| it.has(elf::SHF_COMPRESSED));
        let symbols = table.symbols(LE, file, elf::SHT_SYMTAB)?;
        Ok(Self {
            header,
            names: header.shstrndx(LE, file)? as usize,
            symbol_table: symbols.section().0,
            symbols: Symbols::new(&symbols, sections.iter().map(|it| it.header.sh_flags(LE)))?,
            compression: compressed.map(|it| compression::kind(&it.bytes)).transpose()?,
            sections,
        })
    }

    pub fn section_names(&self) -> impl Iterator<Item = &[u8]> {
        self.sections.iter().map(|section| section.name)
    }

    /// Each relocation of code, with the index of its section.
    pub fn code_relocations(&self) -> impl Iterator<Item = (u32, Relocation)> {
        let tables = self.sections.iter().filter(|it| it.header.sh_type(LE) == elf::SHT_RELA);
        let tables = tables.filter_map(|table| {
            let of = table.header.sh_info(LE);
            let is_code = self.sections.get(of as usize)?.has(elf::SHF_EXECINSTR);
            Some((of, entries::<Rela64<LE>>(&table.bytes).ok().filter(|_| is_code)?))
        });
        tables.flat_map(move |(of, table)| table.iter().map(move |it| (of, self.decode(it))))
    }

    /// The section called `name`, unless it is in a group, as a type unit is.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.sections.iter().position(|it| it.name == name.as_bytes() && !it.has(elf::SHF_GROUP))
    }

    /// The section called `name`, which is added if there is none.
    pub fn find_or_add(&mut self, name: &'static str) -> usize {
        self.find(name).unwrap_or_else(|| {
            let index = self.add(name.as_bytes(), b"", elf::SHT_PROGBITS);
            if name.ends_with(".dwo") {
                self.sections[index].header.sh_flags.set(LE, elf::SHF_EXCLUDE);
            }
            index
        })
    }

    /// The contents of the section called `name`, or nothing if there is none.
    pub fn read(&self, name: &str) -> Result<Data, Error> {
        let Some(index) = self.find(name) else { return Ok(Data::default()) };
        let bytes = match &self.sections[index] {
            section if section.has(elf::SHF_COMPRESSED) => compression::expand(&section.bytes)?,
            section => section.bytes.to_vec(),
        };
        // A linked program may keep relocations that it has applied.
        let table =
            self.relocation_section(index).filter(|_| self.header.e_type(LE) == elf::ET_REL);
        let table = entries::<Rela64<LE>>(table.map_or(&[], |it| &self.sections[it].bytes))?;
        let mut relocations: Vec<_> = table.iter().map(|it| self.decode(it)).collect();
        relocations.sort_by_key(|it| it.offset);
        if relocations.last().is_some_and(|it| it.offset >= bytes.len()) {
            return Err(Error::malformed("a relocation lies outside its section"));
        }
        Ok(Data { bytes, relocations })
    }

    /// Replaces the contents of the section called `name`, which is added if there is none.
    pub fn replace(&mut self, name: &'static str, data: Data) -> Result<(), Error> {
        let index = self.find_or_add(name);
        let compressed = self.compression.map(|it| compression::compress(it, &data.bytes));
        let compressed = compressed.transpose()?.filter(|it| it.len() < data.len());
        let section = &mut self.sections[index];
        let others = section.header.sh_flags(LE).0 & !elf::SHF_COMPRESSED.0;
        let (flag, alignment) =
            if compressed.is_some() { (elf::SHF_COMPRESSED.0, 8) } else { (0, 1) };
        section.header.sh_flags.set(LE, elf::SectionFlags(others | flag));
        section.header.sh_addralign.set(LE, alignment);
        section.bytes = compressed.unwrap_or(data.bytes).into();

        let table: Vec<_> = data.relocations.iter().map(encode).collect();
        let relocations = match self.relocation_section(index) {
            Some(found) => found,
            None if table.is_empty() => return Ok(()),
            None => self.add_relocation_section(index),
        };
        self.sections[relocations].bytes = pod::bytes_of_slice(&table).to_vec().into();
        Ok(())
    }

    fn decode(&self, entry: &Rela64<LE>) -> Relocation {
        let (symbol, addend) = (entry.r_sym(LE, false), entry.r_addend.get(LE));
        let place = self.symbols.address(Target { symbol, addend: 0 });
        Relocation {
            offset: entry.r_offset.get(LE) as usize,
            kind: entry.r_type(LE, false).0,
            target: Target { symbol, addend },
            symbol_offset: place.map_or(0, |it| it.offset),
        }
    }

    fn relocation_section(&self, of: usize) -> Option<usize> {
        let applies = |header: &SectionHeader64<LE>| {
            header.sh_type(LE) == elf::SHT_RELA && header.sh_info(LE) as usize == of
        };
        self.sections.iter().position(|section| applies(&section.header))
    }

    fn add_relocation_section(&mut self, of: usize) -> usize {
        let index = self.add(self.sections[of].name, b".rela", elf::SHT_RELA);
        let header = &mut self.sections[index].header;
        header.sh_flags.set(LE, elf::SHF_INFO_LINK);
        header.sh_link.set(LE, self.symbol_table as u32);
        header.sh_info.set(LE, of as u32);
        header.sh_addralign.set(LE, 8);
        header.sh_entsize.set(LE, size_of::<Rela64<LE>>() as u64);
        index
    }

    /// Adds an empty section whose name is `prefix` and `name`. Only one without a prefix can be
    /// found by name.
    fn add(&mut self, name: &'a [u8], prefix: &[u8], kind: elf::SectionType) -> usize {
        let names = self.sections[self.names].bytes.to_mut();
        let header = SectionHeader64 {
            sh_name: U32::new(LE, names.len() as u32),
            sh_type: U32::new(LE, kind),
            sh_flags: U64::new(LE, elf::SectionFlags(0)),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(LE, 0),
            sh_size: U64::new(LE, 0),
            sh_link: U32::new(LE, 0),
            sh_info: U32::new(LE, 0),
            sh_addralign: U64::new(LE, 1),
            sh_entsize: U64::new(LE, 0),
        };
        names.extend([prefix, name, b"\0"].concat());
        let name = if prefix.is_empty() { name } else { b"" };
        self.sections.push(Section { name, header, bytes: Cow::default() });
        self.sections.len() - 1
    }
}

impl Section<'_> {
    fn has(&self, flag: elf::SectionFlags) -> bool {
        self.header.sh_flags(LE).0 & flag.0 != 0
    }
}

fn entries<T: pod::Pod>(bytes: &[u8]) -> Result<&[T], Error> {
    pod::slice_from_all_bytes(bytes).map_err(|()| Error::malformed("a table has a partial entry"))
}

fn encode(relocation: &Relocation) -> Rela64<LE> {
    let Relocation { offset, kind, target, .. } = *relocation;
    Rela64 {
        r_offset: U64::new(LE, offset as u64),
        r_info: Rela64::r_info(LE, false, target.symbol, elf::RelocationType(kind)),
        r_addend: I64::new(LE, target.addend),
    }
}
