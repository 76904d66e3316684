//! An ELF file as if it were linked: its debug sections, its code and its functions' symbols.

use super::Fallible;
use gimli::{EndianSlice, RunTimeEndian};
use mirpipe_report::Extent;
use object::{
    CompressionFormat, Endian, File, Object, ObjectKind, ObjectSection, ObjectSymbol,
    RelocationKind, RelocationTarget, Section, SectionKind, Symbol, SymbolKind,
};
use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;

pub type Reader<'a> = EndianSlice<'a, RunTimeEndian>;

/// Where an object's first section goes. A linker gives discarded code addresses near 0.
const FIRST_ADDRESS: u64 = 0x1000;

pub struct Elf<'a> {
    pub file: File<'a>,
    /// By index, the address that each section of an object is taken to have.
    bases: HashMap<usize, u64>,
    /// The sections that may hold code, in order, each with the address that the file gives it.
    pub code: Vec<(Extent, u64)>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Fallible<Self> {
        let file = File::parse(bytes)?;
        let (mut bases, mut code, mut next) = (HashMap::new(), Vec::new(), FIRST_ADDRESS);
        // In a file of debug info alone, code is left as a section without contents.
        let holds_code = |section: &Section| match section.kind() {
            SectionKind::UninitializedData => section.name().is_ok_and(|it| it.contains("text")),
            kind => kind == SectionKind::Text,
        };
        for section in file.sections().filter(holds_code) {
            let mut start = section.address();
            if file.kind() == ObjectKind::Relocatable {
                (start, next) = (next, next.saturating_add(section.size()).saturating_add(1));
                bases.insert(section.index().0, start);
            }
            let end = start.saturating_add(section.size());
            code.push((Extent { start, end }, section.address()));
        }
        code.sort();
        Ok(Self { file, bases, code })
    }

    pub fn endian(&self) -> RunTimeEndian {
        if self.file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big }
    }

    pub fn is_code(&self, address: u64) -> bool {
        let after = self.code.partition_point(|section| section.0.start <= address);
        self.code[..after].last().is_some_and(|section| section.0.contains(address))
    }

    fn address(&self, symbol: &Symbol<'_, '_>) -> u64 {
        let base = symbol.section_index().and_then(|section| self.bases.get(&section.0));
        symbol.address().wrapping_add(base.map_or(0, |&base| base))
    }

    /// The contents of the section called `name`, expanded and relocated.
    pub fn section(&self, name: Option<&str>) -> Fallible<Cow<'a, [u8]>> {
        // Type units have sections of the same name, in groups, and come first.
        let named = self.file.sections().filter(|section| section.name().ok() == name);
        let Some(section) = named.last() else { return Ok(Cow::default()) };
        let mut bytes = expanded(&section)?;
        for (offset, relocation) in section.relocations().filter(|_| !self.bases.is_empty()) {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = self.file.symbol_by_index(index)?;
            match relocation.kind() {
                RelocationKind::Absolute if matches!(relocation.size(), 32 | 64) => {}
                RelocationKind::None => continue,
                _ if symbol.kind() == SymbolKind::Tls => continue,
                _ => return Err("its addresses are known only once it is linked".into()),
            }
            let field = bytes.to_mut().get_mut(offset as usize..);
            let field = field.and_then(|rest| rest.get_mut(..usize::from(relocation.size() / 8)));
            let field = field.ok_or("a relocation lies outside its section")?;
            let is_big = self.file.endianness().is_big_endian();
            let order = |field: &mut [u8]| {
                if is_big {
                    field.reverse()
                }
            };
            let mut value = [0; 8];
            order(field);
            if relocation.has_implicit_addend() {
                value[..field.len()].copy_from_slice(field);
            }
            let target = self.address(&symbol).wrapping_add_signed(relocation.addend());
            let value = u64::from_le_bytes(value).wrapping_add(target).to_le_bytes();
            field.copy_from_slice(&value[..field.len()]);
            order(field);
        }
        Ok(bytes)
    }

    pub fn symbols(&self) -> Symbols<'a> {
        let mut symbols = Symbols::default();
        for symbol in
            self.file.symbols().filter(|it| it.kind() == SymbolKind::Text && it.size() > 0)
        {
            let (name, address) = (symbol.name().unwrap_or_default(), self.address(&symbol));
            symbols.by_address.entry(address).or_default().push(name);
            symbols.global.extend(symbol.is_global().then_some((name, address)));
        }
        symbols
    }
}

fn expanded<'a>(section: &Section<'a, '_>) -> Fallible<Cow<'a, [u8]>> {
    let stored = section.compressed_data()?;
    let stream: Box<dyn Read> = match stored.format {
        CompressionFormat::None => return Ok(stored.data.into()),
        CompressionFormat::Zstandard => Box::new(zstd::Decoder::with_buffer(stored.data)?),
        _ => Box::new(flate2::bufread::ZlibDecoder::new(stored.data)),
    };
    let mut bytes = Vec::new();
    stream.take(stored.uncompressed_size).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}

/// The symbols of functions.
#[derive(Default)]
pub struct Symbols<'a> {
    /// An alias follows its function.
    pub by_address: HashMap<u64, Vec<&'a str>>,
    pub global: HashMap<&'a str, u64>,
}
