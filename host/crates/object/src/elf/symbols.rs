//! The symbol table, as a way between addresses and what relocations say.

use crate::data::Target;
use crate::{Address, Error};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionFlags};
use object::read::elf::{Sym, SymbolTable};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct Symbols<'a> {
    /// By symbol. Those that were added come last, until the object is written.
    addresses: Vec<Option<Address>>,
    /// By section.
    flags: Vec<SectionFlags>,
    of_section: FxHashMap<u32, u32>,
    /// The local symbols that have no type and no size.
    labels: FxHashMap<Address, u32>,
    by_name: FxHashMap<&'a [u8], Named>,
    pub(super) added: Vec<Added>,
}

/// A symbol that has a name.
#[derive(Clone, Copy)]
pub(crate) struct Named {
    pub symbol: u32,
    /// Whether the linker may prefer another object's definition.
    pub is_weak: bool,
    /// Whether its value is its address, which an ifunc's or a thread-local's is not.
    pub is_plain: bool,
}

/// A local symbol that the object is to get.
pub(super) enum Added {
    Section(u32),
    Label(Address),
}

impl<'a> Symbols<'a> {
    pub(super) fn new(
        table: &SymbolTable<'a, FileHeader64<LE>>,
        flags: impl Iterator<Item = SectionFlags>,
    ) -> Result<Self, Error> {
        let mut symbols = Self { flags: flags.collect(), ..Self::default() };
        for (index, entry) in table.enumerate() {
            let section = table.symbol_section(LE, entry, index)?;
            let address =
                section.map(|it| Address { section: it.0 as u32, offset: entry.st_value(LE) });
            symbols.addresses.push(address);
            let (symbol, kind) = (index.0 as u32, entry.st_type());
            if kind == elf::STT_SECTION {
                symbols.of_section.extend(address.map(|it| (it.section, symbol)));
                continue;
            }
            if kind == elf::STT_NOTYPE && entry.is_local() {
                symbols.labels.extend(address.map(|it| (it, symbol)));
            }
            let is_plain = matches!(kind, elf::STT_NOTYPE | elf::STT_OBJECT | elf::STT_FUNC);
            let named = Named { symbol, is_weak: entry.is_weak(), is_plain };
            symbols.by_name.insert(table.symbol_name(LE, entry)?, named);
        }
        Ok(symbols)
    }

    /// The place that `target` means, if it is in this object.
    pub fn address(&self, target: Target) -> Option<Address> {
        let Address { section, offset } = (*self.addresses.get(target.symbol as usize)?)?;
        Some(Address { section, offset: offset.wrapping_add_signed(target.addend) })
    }

    /// The symbol called `name`.
    pub fn named(&self, name: &str) -> Option<Named> {
        self.by_name.get(name.as_bytes()).copied()
    }

    /// Whether `address` is part of the running program.
    pub fn is_loaded(&self, address: Address) -> bool {
        self.has(address, elf::SHF_ALLOC)
    }

    /// Whether `address` is among strings or constants that the linker handles one by one.
    pub fn is_merged(&self, address: Address) -> bool {
        self.has(address, elf::SHF_MERGE)
    }

    /// The merged string or constant that a relocation against `target` keeps in the program.
    pub fn merged(&self, target: Target) -> Option<Address> {
        let own = self.address(Target { addend: 0, ..target }).filter(|&it| self.is_merged(it))?;
        let is_section = self.of_section.get(&own.section) == Some(&target.symbol);
        if is_section { self.address(target) } else { Some(own) }
    }

    /// How to relocate against `address` by its distance from the start of its section.
    pub fn in_section(&mut self, address: Address) -> Target {
        let symbol = *self.of_section.entry(address.section).or_insert_with(|| {
            self.added.push(Added::Section(address.section));
            self.addresses.push(Some(Address { offset: 0, ..address }));
            self.addresses.len() as u32 - 1
        });
        Target { symbol, addend: address.offset as i64 }
    }

    /// How to relocate against `address` by a label there, which a relaxing linker moves.
    pub fn label(&mut self, address: Address) -> Target {
        let symbol = *self.labels.entry(address).or_insert_with(|| {
            self.added.push(Added::Label(address));
            self.addresses.push(Some(address));
            self.addresses.len() as u32 - 1
        });
        Target { symbol, addend: 0 }
    }

    fn has(&self, address: Address, flag: SectionFlags) -> bool {
        self.flags.get(address.section as usize).is_some_and(|it| it.0 & flag.0 != 0)
    }
}
