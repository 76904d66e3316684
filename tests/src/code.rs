//! The definition of identical code.

use crate::Result;
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader};
use object::{
    LittleEndian as LE, Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationTarget,
    SectionIndex, SymbolIndex, SymbolKind, elf,
};
use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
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
    let describe = |(Fact { what, .. }, count): (&Fact, &i32)| {
        format!("{} {what}", if *count > 0 { "missing or changed:" } else { "new or changed:" })
    };
    match differences.map(describe).collect::<Vec<_>>().join("\n") {
        found if found.is_empty() => Ok(()),
        found => Err(format!("the code of {} differs:\n{found}", actual.display()).into()),
    }
}

/// A digest for each function that has a section of its own, and one for everything else.
pub(crate) type Digests = BTreeMap<String, u64>;

pub(crate) fn digests(object: &Path) -> Result<Digests> {
    let bytes = std::fs::read(object)?;
    let file = File::parse(&*bytes)?;
    let functions = file.symbols().filter(|it| it.kind() == SymbolKind::Text);
    let functions: HashSet<_> = functions.map(|it| name(&file, &it)).collect();
    let (mut facts, mut hashers) = (facts(&file)?, BTreeMap::<_, DefaultHasher>::new());
    facts.sort();
    for fact in &facts {
        // Its code, jump tables and exception tables are in sections that end in its name.
        let mut endings = fact.section.match_indices('.').map(|(at, _)| &fact.section[at + 1..]);
        let owner = endings.find(|it| functions.contains(it)).unwrap_or("(outside functions)");
        fact.hash(hashers.entry(owner).or_default());
    }
    Ok(hashers.into_iter().map(|(owner, hasher)| (owner.into(), hasher.finish())).collect())
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Fact {
    what: String,
    /// The section that it is about.
    section: String,
    bytes: Vec<u8>,
}

fn facts(file: &File) -> Result<Vec<Fact>> {
    let mut facts = Vec::new();
    let mut state =
        |section: &str, what, bytes| facts.push(Fact { what, section: section.into(), bytes });
    for symbol in file.symbols() {
        let section = symbol.section_index().map_or("", |it| section_name(file, it));
        // A section's symbol is there whenever debug info, or anything else, relocates against it.
        if symbol.kind() != SymbolKind::Section && !is_debug(section) {
            let (name, at, size) = (name(file, &symbol), symbol.address(), symbol.size());
            state(
                section,
                format!("symbol {name} at {section}+{at} of {size} {:?}", symbol.flags()),
                Vec::new(),
            );
        }
    }
    for group in file.comdats() {
        let members: Vec<_> = group.sections().map(|it| section_name(file, it)).collect();
        if !members.iter().any(|name| is_debug(name)) {
            state("", format!("group {} of {members:?}", group.name()?), Vec::new());
        }
    }
    for section in file.sections().filter(|it| !is_debug(section_name(file, it.index()))) {
        let (title, header, data) =
            (section.name()?, section.elf_section_header(), section.data()?);
        let relocations = relocations(file, &section)?;
        let contents = match header.sh_type(LE) {
            elf::SHT_SYMTAB | elf::SHT_STRTAB | elf::SHT_RELA | elf::SHT_GROUP => continue,
            _ if title == ".llvm_addrsig" => significant_symbols(file, data)?,
            _ if title == ".eh_frame" => {
                for (code, bytes) in
                    frame_records(data, &relocations).ok_or("a frame record is cut short")?
                {
                    state(code, format!("a frame record of {code}"), bytes);
                }
                Vec::new()
            }
            _ => {
                for (offset, target, how) in &relocations {
                    state(title, format!("{how} to {target} at {title}+{offset}"), Vec::new());
                }
                [data, &section.size().to_le_bytes()].concat()
            }
        };
        let kind = (section.flags(), section.align(), header.sh_entsize(LE));
        state(title, format!("section {title} {kind:?}"), contents);
    }
    Ok(facts)
}

/// A relocation's offset, its target's name, and its type and addend.
type Relocation<'a> = (usize, &'a str, String);

fn relocations<'a>(
    file: &File<'a>,
    section: &ElfSection64<'a, '_, LE>,
) -> Result<Vec<Relocation<'a>>> {
    let mut all = Vec::new();
    for (offset, relocation) in section.relocations() {
        let target = match relocation.target() {
            RelocationTarget::Symbol(index) => name(file, &file.symbol_by_index(index)?),
            _ => "",
        };
        all.push((
            offset as usize,
            target,
            format!("{:?}{:+}", relocation.flags(), relocation.addend()),
        ));
    }
    all.sort();
    Ok(all)
}

/// Each record of `.eh_frame` in a form that does not depend on its place, after the section of the
/// code that it describes.
fn frame_records<'a>(
    data: &[u8],
    relocations: &[Relocation<'a>],
) -> Option<Vec<(&'a str, Vec<u8>)>> {
    let word = |at: usize| Some(u32::from_le_bytes(*data.get(at..)?.first_chunk()?) as usize);
    let body = |start: usize| data.get(start + 8..start + 4 + word(start)?);
    let (mut records, mut start, mut rest) = (Vec::new(), 0, relocations);
    while start < data.len() {
        let (end, common) = (start + 4 + word(start)?, word(start + 4)?);
        let own = rest.split_off(..rest.partition_point(|it| it.0 < end))?;
        let mut bytes = body(start)?.to_vec();
        bytes.extend(
            own.iter().flat_map(|(at, to, how)| format!("{} {to} {how}", at - start).into_bytes()),
        );
        if common != 0 {
            bytes.extend(body((start + 4).checked_sub(common)?)?);
        }
        records.push((own.first().filter(|_| common != 0).map_or("", |it| it.1), bytes));
        start = end;
    }
    Some(records)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Target, run, tool};

    #[test]
    fn a_change_is_laid_at_its_function_alone() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (source, object) = (folder.path().join("a.c"), folder.path().join("a.o"));
        for target in Target::ALL {
            let compile = |body: &str| {
                let text = format!(
                    "void use(int); __attribute__((noinline)) static int first(int n) {{ {body} return n; }}
                     int second(int n) {{ use(n); return first(n) + 1; }}"
                );
                std::fs::write(&source, text)?;
                let mut clang = tool("clang-22");
                clang.args(target.clang_arguments()).args(["-ffunction-sections", "-c", "-o"]);
                run(clang.arg(&object).arg(&source))?;
                digests(&object)
            };
            // Both read `n`, or else the caller would stop passing it.
            let (before, after) =
                (compile("use(n);")?, compile("use(n * n); use(n * n); use(2);")?);
            let changed = before.iter().filter(|(name, digest)| after[*name] != **digest);
            assert_eq!(changed.map(|it| it.0).collect::<Vec<_>>(), ["first"], "{target}");
        }
        Ok(())
    }
}
