//! The symbol table, as a way between addresses and what relocations say.

use crate::data::Target;
use crate::{Error, SymbolAddress};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{Sym, SymbolTable};
use rustc_hash::FxHashMap;

/// A place in the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address {
    pub section: u32,
    pub offset: u64,
}

#[derive(Default)]
pub(crate) struct Symbols<'a> {
    /// By symbol. Those that [`Self::section_start`] added come last, until the object is written.
    addresses: Vec<Option<Address>>,
    of_section: FxHashMap<u32, u32>,
    /// A global if there is one, as the linker may keep another object's copy of it.
    by_address: FxHashMap<Address, u32>,
    by_name: FxHashMap<&'a [u8], u32>,
    /// The sections whose symbols are to be added.
    pub(super) added: Vec<u32>,
}

impl<'a> Symbols<'a> {
    pub(super) fn new(table: &SymbolTable<'a, FileHeader64<LE>>) -> Result<Self, Error> {
        let mut symbols = Self::default();
        for (index, symbol) in table.enumerate() {
            let section = table.symbol_section(LE, symbol, index)?;
            let address =
                section.map(|it| Address { section: it.0 as u32, offset: symbol.st_value(LE) });
            symbols.addresses.push(address);
            let index = index.0 as u32;
            match symbol.st_type() {
                elf::STT_SECTION => {
                    symbols.of_section.extend(address.map(|it| (it.section, index)))
                }
                elf::STT_NOTYPE | elf::STT_OBJECT | elf::STT_FUNC if index > 0 => {
                    symbols.by_address.extend(address.map(|it| (it, index)));
                    symbols.by_name.insert(table.symbol_name(LE, symbol)?, index);
                }
                _ => {}
            }
        }
        Ok(symbols)
    }

    /// The place that `target` means, if it is in this object.
    pub fn address(&self, target: Target) -> Option<Address> {
        let Address { section, offset } = (*self.addresses.get(target.symbol as usize)?)?;
        Some(Address { section, offset: offset.wrapping_add_signed(target.addend) })
    }

    /// The symbol at the start of `section`, which is added if there is none.
    pub fn section_start(&mut self, section: u32) -> u32 {
        *self.of_section.entry(section).or_insert_with(|| {
            self.added.push(section);
            self.addresses.push(Some(Address { section, offset: 0 }));
            self.addresses.len() as u32 - 1
        })
    }

    /// How to relocate against `address` in this object's own copy of its section.
    pub fn in_section(&self, address: Address) -> Option<Target> {
        let symbol = *self.of_section.get(&address.section)?;
        Some(Target { symbol, addend: address.offset as i64 })
    }

    /// How to relocate against a global, without a new symbol.
    pub fn global(&self, global: &SymbolAddress) -> Option<Target> {
        let at = |&symbol| Target { symbol, addend: 0 };
        match *global {
            SymbolAddress::Named(ref name) => self.by_name.get(name.as_bytes()).map(at),
            SymbolAddress::Defined { section, offset } => {
                let address = Address { section, offset };
                self.by_address.get(&address).map(at).or_else(|| self.in_section(address))
            }
        }
    }
}
