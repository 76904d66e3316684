//! Rewrites the debug sections that hold locations, and those that point into `.debug_info`.
//! Strings, line tables, ranges and frames are left alone.

mod addresses;
mod calls;
mod indexes;
mod labels;
mod layout;
mod lists;
mod operators;
mod tree;
mod variables;

use crate::data::{Data, Target};
use crate::elf::{Address, Elf};
use crate::{Encoded, Error, Placement, Unsupported};
use addresses::{Addresses, Globals};
use gimli::constants::*;
use lists::Lists;
use std::collections::BTreeMap;
use tree::{DieId, Tree};

/// The sections that are rewritten here or never point at a DIE.
const KNOWN_SECTIONS: &str = "abbrev addr aranges frame gdb_scripts gnu_pubnames gnu_pubtypes info \
    line line_str loc loclists macinfo macro names pubnames pubtypes ranges rnglists str \
    str_offsets types";

/// Returns `object` with the debug info of `functions` in place of LLVM's. The DIEs of other
/// functions keep their meaning.
pub fn rewrite(object: &[u8], functions: &[(Encoded, Placement)]) -> Result<Vec<u8>, Error> {
    let elf = Elf::parse(object)?;
    check_sections(&elf)?;
    let tree = Tree::parse(elf.read(".debug_info")?, &elf.read(".debug_abbrev")?.bytes)?;
    let Some(version) = tree.units.first().map(|unit| unit.encoding.version) else {
        return Ok(object.to_vec());
    };
    if tree.units.iter().any(|unit| unit.encoding.version != version) {
        return Err(Unsupported::Construct("units of several versions".into()).into());
    }
    let (addresses, mut lists) = (Addresses::read(&elf)?, Lists::read(&elf, version)?);
    let mut writer = Writer { elf, tree, addresses, version, scratch: Data::default() };
    let (functions, owners) = writer.find_functions(functions)?;
    writer.write_variables(&functions, &mut lists)?;
    writer.write_labels(&functions, &owners)?;
    writer.write_calls(&functions, &owners)?;
    writer.finish(lists)
}

struct Writer<'a> {
    elf: Elf<'a>,
    tree: Tree,
    addresses: Addresses,
    version: u16,
    /// Holds one expression at a time.
    scratch: Data,
}

/// A function, and what the object has for it.
struct Function<'a> {
    encoded: &'a Encoded,
    placement: &'a Placement,
    globals: Globals,
    /// Its `DW_TAG_subprogram`, and that DIE's first address.
    die: Option<(DieId, Target)>,
}

/// For each DIE that was read, the index of the function that it is part of.
type Owners = Vec<Option<usize>>;

impl Writer<'_> {
    /// Finds each function's DIE by its address.
    fn find_functions<'a>(
        &self,
        inputs: &'a [(Encoded, Placement)],
    ) -> Result<(Vec<Function<'a>>, Owners), Error> {
        let mut functions = Vec::with_capacity(inputs.len());
        let mut starts = BTreeMap::new();
        for (encoded, placement) in inputs {
            // An empty function shares its address with the next one.
            if let Some(first) = placement.code.iter().find(|code| !code.is_empty()) {
                starts.insert(
                    Address { section: placement.section, offset: first.start },
                    functions.len(),
                );
            }
            let global = |(symbol, address): &_| Some((*symbol, self.elf.symbols.global(address)?));
            let globals = placement.symbols.iter().filter_map(global).collect();
            functions.push(Function { encoded, placement, globals, die: None });
        }
        let mut owners = Owners::with_capacity(self.tree.read);
        for (id, die) in self.tree.dies.iter().enumerate() {
            if die.tag != DW_TAG_subprogram {
                owners.push(die.parent.and_then(|parent| owners[parent]));
                continue;
            }
            let owner = self.address(id, DW_AT_low_pc).and_then(|low| {
                let size = self.tree.attribute(id, DW_AT_high_pc)?.number;
                let high = Address { offset: low.offset.checked_add(size)?, ..low };
                let (_, &index) = starts.range(low..high).next()?;
                functions[index].die = Some((id, self.elf.symbols.in_section(low)?));
                Some(index)
            });
            owners.push(owner);
        }
        Ok((functions, owners))
    }

    /// The address that the attribute `name` of `die` gives.
    fn address(&self, die: DieId, name: DwAt) -> Option<Address> {
        self.addresses.of(&self.tree, &self.elf.symbols, self.tree.attribute(die, name)?)
    }

    /// A new attribute that holds `expression`, unless it names a symbol that the object lacks.
    fn expression(
        &mut self,
        name: DwAt,
        expression: &crate::encode::Expression,
        function: &Function,
    ) -> Option<tree::Attribute> {
        let globals = &function.globals;
        let filled = self.addresses.fill(expression, globals, self.version, &mut self.scratch)?;
        Some(self.tree.expression(name, filled))
    }

    fn finish(self, lists: Lists) -> Result<Vec<u8>, Error> {
        let Self { mut elf, tree, addresses, .. } = self;
        // Type units, which are left as they are, share LLVM's abbreviations.
        let holds_units =
            |(name, _): &(&[u8], _)| matches!(*name, b".debug_info" | b".debug_types");
        let has_type_units = elf.section_names().filter(holds_units).count() > 1;
        let mut abbreviations =
            if has_type_units { elf.read(".debug_abbrev")? } else { Data::default() };
        let layout::Layout { mut info, moves } = layout::write(&tree, &mut abbreviations)?;

        let section = elf.find_or_add(".debug_info");
        let update = indexes::Update { tree: &tree, moves: &moves, info: section as u32 };
        update.relocations(&mut info, &elf.symbols)?;
        elf.replace(section, info);
        update.indexes(&mut elf)?;
        let section = elf.find_or_add(".debug_abbrev");
        elf.replace(section, abbreviations);
        lists.write(&mut elf, &tree, &moves)?;
        addresses.write(&mut elf)?;
        elf.write()
    }
}

impl Function<'_> {
    fn mismatch(&self) -> Error {
        Error::Malformed(format!("the placement of `{}` does not fit its code", self.encoded.name))
    }
}

fn check_sections(elf: &Elf) -> Result<(), Unsupported> {
    for (name, is_compressed) in elf.section_names() {
        let name = String::from_utf8_lossy(name);
        match name.strip_prefix(".debug_") {
            Some(_) if name.ends_with(".dwo") => return Err(Unsupported::SplitDwarf),
            Some(_) if is_compressed => return Err(Unsupported::Compression),
            Some(kind) if KNOWN_SECTIONS.split(' ').any(|known| known == kind) => {}
            None if !name.starts_with(".apple_") => {}
            _ => return Err(Unsupported::Section(name.into_owned())),
        }
    }
    Ok(())
}
