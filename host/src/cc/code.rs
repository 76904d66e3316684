//! An object without its debug info, in a form that can be compared.
//!
//! Two objects have identical code if, debug sections aside, their sections are equal, and their
//! symbols, groups and relocations are equal by name.

use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader};
use object::{
    Endianness, Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationTarget, SymbolIndex,
    SymbolKind, elf,
};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, HashSet};

type File<'a> = ElfFile64<'a, Endianness>;

/// Sections with an entry for every function, which therefore mix the functions' forms.
const SHARED: [&str; 2] = [".eh_frame", ".sframe"];

/// The sections in order, and then each symbol that lies in none.
#[derive(PartialEq)]
pub struct Code(Vec<Part>);

#[derive(Default, PartialEq, Eq, Hash)]
struct Part {
    /// What a message calls it.
    name: String,
    /// Its type, flags, alignment and group.
    header: String,
    bytes: Vec<u8>,
    /// The kind, target and addend of the relocations at each offset.
    relocations: BTreeMap<u64, String>,
    /// Ordered by their offsets.
    symbols: Vec<Symbol>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Symbol {
    offset: u64,
    size: u64,
    name: String,
    is_function: bool,
    flags: String,
}

impl Code {
    pub fn read(object: &[u8]) -> object::Result<Self> {
        let file = File::parse(object)?;
        let mut parts = BTreeMap::new();
        for section in file.sections() {
            parts.extend(Part::read(&file, &section)?.map(|part| (section.index().0, part)));
        }
        for group in file.comdats() {
            for member in group.sections() {
                let name = &without_hash(group.name()?);
                parts.entry(member.0).and_modify(|part| part.header += name);
            }
        }
        let mut outside = Vec::new();
        for symbol in file.symbols().filter(|symbol| !is_anchor(symbol)) {
            let read = Symbol {
                offset: symbol.address(),
                size: symbol.size(),
                name: name(&file, &symbol),
                is_function: symbol.kind() == SymbolKind::Text,
                flags: format!("{:?}", symbol.flags()),
            };
            match symbol.section_index() {
                Some(index) => drop(parts.entry(index.0).and_modify(|it| it.symbols.push(read))),
                None => outside.push(read),
            }
        }
        parts.values_mut().for_each(|part| part.symbols.sort());
        outside.sort();
        let outside = outside.into_iter().map(|symbol| {
            let name = format!("the symbol `{}`", symbol.name);
            Part { name, symbols: vec![symbol], ..Part::default() }
        });
        Ok(Self(parts.into_values().chain(outside).collect()))
    }

    /// The first thing that differs, unless one of `others` is identical.
    pub fn difference<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Option<String> {
        let others: Vec<_> = others.collect();
        if others.contains(&self) {
            return None;
        }
        let found = self.difference_from_all(others.first().copied().into_iter());
        Some(found.unwrap_or_else(|| "the order of the sections".into()))
    }

    /// The first part that none of `forms` has, or that all of them have and this lacks.
    pub fn difference_from_all<'a>(&self, forms: impl Iterator<Item = &'a Self>) -> Option<String> {
        let forms: Vec<_> = forms.collect();
        let Some(first) = forms.first() else { return Some("the set of objects".into()) };
        let known: Vec<HashSet<_>> = forms.iter().map(|form| form.0.iter().collect()).collect();
        let is_lacked = |part: &Part, form: &HashSet<_>| !part.is_shared() && !form.contains(part);
        let is_mixed = known.iter().all(|form| self.0.iter().any(|part| is_lacked(part, form)));
        let is_new = |part: &&Part| {
            !(known.iter().any(|form| form.contains(part)) || (is_mixed && part.is_shared()))
        };
        if let Some(part) = self.0.iter().filter(is_new).min_by_key(|part| !part.has_functions()) {
            let theirs = first.0.iter().find(|it| it.name == part.name && it.header == part.header);
            let function = part.first_changed_function(theirs.unwrap_or(&Part::default()));
            return Some(
                function.map_or(part.name.clone(), |name| format!("the code of `{name}`")),
            );
        }
        let names: Vec<_> = forms.iter().map(|form| form.names()).collect();
        let ours = self.names();
        let is_lost = |name| !ours.contains(name) && names.iter().all(|it| it.contains(name));
        first.0.iter().find(|part| is_lost(&part.name)).map(|part| part.name.clone())
    }

    fn names(&self) -> HashSet<&String> {
        self.0.iter().map(|part| &part.name).collect()
    }
}

impl Part {
    /// `None` for debug info, and for the tables that are compared by name.
    fn read(file: &File, section: &ElfSection64<Endianness>) -> object::Result<Option<Self>> {
        let (title, header) = (section.name()?, section.elf_section_header());
        let kind = header.sh_type(file.endian());
        let tables = [
            elf::SHT_SYMTAB,
            elf::SHT_SYMTAB_SHNDX,
            elf::SHT_STRTAB,
            elf::SHT_GROUP,
            elf::SHT_RELA,
            elf::SHT_REL,
            elf::SHT_CREL,
        ];
        // The bitcode of a fat LTO object holds debug info too.
        if tables.contains(&kind) || title.starts_with(".debug_") || title == ".llvm.lto" {
            return Ok(None);
        }
        let mut relocations = BTreeMap::<_, String>::new();
        for (offset, relocation) in section.relocations() {
            let target = match relocation.target() {
                RelocationTarget::Symbol(index) => name(file, &file.symbol_by_index(index)?),
                _ => String::new(),
            };
            let (kind, addend) = (relocation.flags(), relocation.addend());
            *relocations.entry(offset).or_default() += &format!("{kind:?} {target}{addend:+}");
        }
        let bytes = match title {
            ".llvm_addrsig" => significant_symbols(file, section.data()?)?,
            // LLVM writes the functions' probes in the order of a table that hashes pointers.
            ".pseudo_probe" => {
                let mut bytes = section.data()?.to_vec();
                bytes.sort_unstable();
                bytes
            }
            _ => [section.data()?, &section.size().to_le_bytes()].concat(),
        };
        let entry = header.sh_entsize(file.endian());
        let header = format!("{kind:?} {:?} {} {entry}", section.flags(), section.align());
        let name = format!("the section `{}`", without_hash(title));
        Ok(Some(Self { name, header, bytes, relocations, symbols: Vec::new() }))
    }

    fn is_shared(&self) -> bool {
        SHARED.iter().any(|name| self.name.contains(&format!("`{name}`")))
    }

    fn has_functions(&self) -> bool {
        self.symbols.iter().any(|symbol| symbol.is_function)
    }

    fn first_changed_function(&self, other: &Self) -> Option<&str> {
        let theirs: FxHashMap<_, _> = other.symbols.iter().map(|it| (&it.name, it)).collect();
        let differs = |ours: &&Symbol| {
            theirs.get(&ours.name).is_none_or(|it| self.body(ours) != other.body(it))
        };
        self.symbols.iter().filter(|it| it.is_function).find(differs).map(|it| &*it.name)
    }

    /// A symbol's bytes, and the relocations in them.
    fn body(&self, symbol: &Symbol) -> (Option<&[u8]>, Vec<(u64, &String)>) {
        let (start, end) = (symbol.offset, symbol.offset.saturating_add(symbol.size));
        let relocations = self.relocations.range(start..end).map(|(at, what)| (at - start, what));
        (self.bytes.get(start as usize..end as usize), relocations.collect())
    }
}

/// The names of the symbols that `.llvm_addrsig` lists by index.
fn significant_symbols(file: &File, list: &[u8]) -> object::Result<Vec<u8>> {
    let mut rest = gimli::EndianSlice::new(list, gimli::LittleEndian);
    let mut names = Vec::new();
    while let Ok(index) = gimli::leb128::read::unsigned(&mut rest) {
        names.push(name(file, &file.symbol_by_index(SymbolIndex(index as usize))?));
    }
    names.sort();
    Ok(names.join(" ").into_bytes())
}

/// Whether a symbol is there only because something relocates against it, as debug info may. Where
/// the linker relaxes code, that takes a label in place of the section's symbol. A constant's
/// label is not one, since its place depends on the other functions' constants.
fn is_anchor(symbol: &ElfSymbol64<Endianness>) -> bool {
    let is_label = symbol.size() == 0
        && symbol.name_bytes().is_ok_and(|it| it.starts_with(b".L") && !it.starts_with(b".LCPI"));
    symbol.kind() == SymbolKind::Section || (symbol.is_local() && is_label)
}

/// A symbol's name, or an anchor's place.
fn name(file: &File, symbol: &ElfSymbol64<Endianness>) -> String {
    let text = |name: object::Result<&[u8]>| {
        without_hash(&String::from_utf8_lossy(name.unwrap_or_default()))
    };
    match symbol.section_index().filter(|_| is_anchor(symbol)) {
        Some(index) => {
            let section = file.section_by_index(index).and_then(|section| section.name_bytes());
            format!("{}+{}", text(section), symbol.address())
        }
        None => text(symbol.name_bytes()),
    }
}

/// ThinLTO renames a local symbol that it exports, by a hash of its module that covers debug info.
fn without_hash(name: &str) -> String {
    let parts = name.split(".llvm.").map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
    parts.collect::<Vec<_>>().join(".llvm.")
}
