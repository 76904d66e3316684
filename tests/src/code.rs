//! The definition of identical code.

use crate::Result;
use object::read::elf::{ElfFile64, ElfSymbol64, SectionHeader};
use object::{
    LittleEndian as LE, Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationTarget,
    SectionIndex, SymbolIndex, SymbolKind, elf,
};
use std::collections::BTreeMap;
use std::path::Path;

type File<'a> = ElfFile64<'a, LE>;

/// Fails unless, debug sections aside, the two objects have equal sections and groups, and
/// symbols and relocations that are equal by name.
pub fn assert_same_code(expected: &Path, actual: &Path) -> Result<()> {
    let mut balance = BTreeMap::<_, i32>::new();
    for (path, sign) in [(expected, 1), (actual, -1)] {
        let bytes = std::fs::read(path)?;
        for fact in facts(&File::parse(&*bytes)?)? {
            *balance.entry(fact).or_default() += sign;
        }
    }
    let differences = balance.iter().filter(|(_, count)| **count != 0).take(6);
    let describe = |((what, _), count): (&Fact, &i32)| {
        format!("{} {what}", if *count > 0 { "missing or changed:" } else { "new or changed:" })
    };
    match differences.map(describe).collect::<Vec<_>>().join("\n") {
        found if found.is_empty() => Ok(()),
        found => Err(format!("the code of {} differs:\n{found}", actual.display()).into()),
    }
}

/// A description, and the bytes that go with it.
type Fact = (String, Vec<u8>);

fn facts(file: &File) -> Result<Vec<Fact>> {
    let mut facts = Vec::new();
    let mut state = |what: String| facts.push((what, Vec::new()));
    for symbol in file.symbols() {
        let section = symbol.section_index().map_or("", |it| section_name(file, it));
        // A section's symbol is there whenever debug info, or anything else, relocates against it.
        if symbol.kind() != SymbolKind::Section && !is_debug(section) {
            let (name, at, size) = (name(file, &symbol), symbol.address(), symbol.size());
            state(format!("symbol {name} at {section}+{at} of {size} {:?}", symbol.flags()));
        }
    }
    for group in file.comdats() {
        let members: Vec<_> = group.sections().map(|it| section_name(file, it)).collect();
        if !members.iter().any(|name| is_debug(name)) {
            state(format!("group {} of {members:?}", group.name()?));
        }
    }
    for section in file.sections().filter(|it| !is_debug(section_name(file, it.index()))) {
        let (title, header) = (section.name()?, section.elf_section_header());
        let contents = match header.sh_type(LE) {
            elf::SHT_SYMTAB | elf::SHT_STRTAB | elf::SHT_RELA | elf::SHT_GROUP => continue,
            _ if title == ".llvm_addrsig" => significant_symbols(file, section.data()?)?,
            _ => [section.data()?, &section.size().to_le_bytes()].concat(),
        };
        let kind = (section.flags(), section.align(), header.sh_entsize(LE));
        facts.push((format!("section {title} {kind:?}"), contents));
        for (offset, relocation) in section.relocations() {
            let target = match relocation.target() {
                RelocationTarget::Symbol(index) => name(file, &file.symbol_by_index(index)?),
                _ => "",
            };
            let (kind, addend) = (relocation.flags(), relocation.addend());
            facts.push((format!("{kind:?} at {title}+{offset} to {target}{addend:+}"), Vec::new()));
        }
    }
    Ok(facts)
}

/// The names of the symbols that `.llvm_addrsig` lists by index.
fn significant_symbols(file: &File, list: &[u8]) -> Result<Vec<u8>> {
    let mut rest = gimli::EndianSlice::new(list, gimli::LittleEndian);
    let mut names = Vec::new();
    while !rest.is_empty() {
        let index = SymbolIndex(gimli::leb128::read::unsigned(&mut rest)? as usize);
        names.push(name(file, &file.symbol_by_index(index)?));
    }
    Ok(names.join(" ").into_bytes())
}

fn name<'a>(file: &File<'a>, symbol: &ElfSymbol64<'a, '_, LE>) -> &'a str {
    match (symbol.kind(), symbol.section_index()) {
        (SymbolKind::Section, Some(section)) => section_name(file, section),
        _ => symbol.name().unwrap_or_default(),
    }
}

fn section_name<'a>(file: &File<'a>, index: SectionIndex) -> &'a str {
    file.section_by_index(index).and_then(|section| section.name()).unwrap_or_default()
}

fn is_debug(section: &str) -> bool {
    section.trim_start_matches(".rela").starts_with(".debug_")
}
