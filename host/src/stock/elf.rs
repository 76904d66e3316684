//! Reads an object's debug sections as if it were linked, with its sections far apart.

use gimli::{EndianSlice, LittleEndian, RelocateReader};
use object::{File, Object, ObjectSection, ObjectSymbol, RelocationTarget, Symbol, SymbolKind};
use std::collections::HashMap;
use std::rc::Rc;

pub type Reader<'a> = RelocateReader<EndianSlice<'a, LittleEndian>, Relocations>;

/// By offset in a section, the value that linking would put there.
#[derive(Clone, Debug, Default)]
pub struct Relocations(Rc<HashMap<usize, u64>>);

impl gimli::Relocate for Relocations {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        Ok(self.0.get(&offset).copied().unwrap_or(value))
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        Ok(self.0.get(&offset).map_or(value, |&linked| linked as u32 as usize))
    }
}

/// The section's number goes above the 32 bits that an offset keeps.
fn address(symbol: &Symbol<'_, '_>) -> u64 {
    (symbol.section_index().map_or(0, |section| section.0 as u64) << 32)
        .wrapping_add(symbol.address())
}

pub fn load<'a>(file: &File<'a>) -> object::Result<gimli::Dwarf<Reader<'a>>> {
    gimli::Dwarf::load(|id| {
        let (mut data, mut relocations) = (&[][..], HashMap::new());
        // Type units have sections of the same name, in groups, and come first.
        if let Some(section) =
            file.sections().filter(|section| section.name() == Ok(id.name())).last()
        {
            data = section.data()?;
            for (offset, relocation) in section.relocations() {
                if let RelocationTarget::Symbol(index) = relocation.target() {
                    let target = address(&file.symbol_by_index(index)?);
                    relocations
                        .insert(offset as usize, target.wrapping_add_signed(relocation.addend()));
                }
            }
        }
        Ok(RelocateReader::new(
            EndianSlice::new(data, LittleEndian),
            Relocations(Rc::new(relocations)),
        ))
    })
}

/// The names of the functions, by address. An alias follows its function, and gives way to it.
pub fn function_names<'a>(file: &File<'a>) -> HashMap<u64, &'a str> {
    let mut names = HashMap::new();
    for symbol in
        file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0)
    {
        names.entry(address(&symbol)).or_insert(symbol.name().unwrap_or_default());
    }
    names
}
