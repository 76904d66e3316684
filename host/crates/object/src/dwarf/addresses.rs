//! Reads and writes addresses: through `.debug_addr` where there is one, and otherwise in place.

use super::files::Part;
use super::tree::{Attribute, Tree};
use crate::append::Append;
use crate::data::{Data, Target};
use crate::elf::{Elf, Symbols};
use crate::{Address, Error, Unsupported};
use gimli::constants::*;
use gimli::{Encoding, Format, Reader as _};
use mirpipe_plugin_api::Relocations;
use rustc_hash::FxHashMap;

/// The one table that LLVM's units share, and how the linker treats addresses.
pub(super) struct Addresses {
    /// Empty if addresses are written in place.
    table: Data,
    /// The bytes before its first entry. The GNU extension of DWARF 4 has none.
    pub header: usize,
    indices: FxHashMap<Target, u64>,
    encoding: Encoding,
    relocations: Relocations,
    /// Whether the linker may remove bytes of code.
    pub relaxes: bool,
}

impl Addresses {
    pub fn read(
        elf: &Elf,
        encoding: Encoding,
        part: Part,
        relocations: &Relocations,
    ) -> Result<Self, Error> {
        let refused = |what: &str| Err(Unsupported::Construct(what.into()).into());
        let table = elf.read(".debug_addr")?;
        let length = usize::from(encoding.format.initial_length_size());
        let header = if encoding.version >= 5 { length + 4 } else { 0 };
        let is_one_table = header == 0
            || table.len() == 0
            || Some(table.reader(0)?.read_initial_length()?.0) == table.len().checked_sub(length);
        if !is_one_table || table.len() % 8 != 0 {
            return refused("several address tables");
        }
        let is_relaxing = |kind| relocations.relaxing.contains(&kind);
        let relaxes = elf.code_relocations().any(|(_, it)| is_relaxing(it.kind));
        if relaxes && part == Part::Split {
            // gdb reads only ranges with a stated length there.
            return refused("both split units and linker relaxation");
        }
        let entries = table.relocations.iter().filter(|it| it.kind == relocations.absolute64);
        let index = |offset: usize| Some(offset.checked_sub(header)? as u64 / 8);
        let indices = entries.filter_map(|it| Some((it.target, index(it.offset)?))).collect();
        Ok(Self { table, header, indices, encoding, relocations: relocations.clone(), relaxes })
    }

    pub fn write(mut self, elf: &mut Elf) -> Result<(), Error> {
        if self.table.len() == 0 {
            return Ok(());
        }
        if self.header > 0 {
            self.table.close(0, self.encoding.format)?;
        }
        elf.replace(".debug_addr", self.table)
    }

    /// The place that `attribute` gives, if it is an address in the object.
    pub fn of(&self, tree: &Tree, symbols: &Symbols, attribute: &Attribute) -> Option<Address> {
        let entry =
            |index: u64| usize::try_from(index.checked_mul(8)?).ok()?.checked_add(self.header);
        symbols.address(match attribute.form {
            DW_FORM_addr => tree.data.target(attribute.bytes.start)?,
            DW_FORM_addrx
            | DW_FORM_addrx1
            | DW_FORM_addrx2
            | DW_FORM_addrx3
            | DW_FORM_addrx4
            | DW_FORM_GNU_addr_index => self.table.target(entry(attribute.number)?)?,
            _ => return None,
        })
    }

    /// How to relocate against the start or end of an instruction.
    pub fn code(&self, symbols: &mut Symbols, address: Address) -> Target {
        if self.relaxes { symbols.label(address) } else { symbols.in_section(address) }
    }

    /// Whether the table has an entry for `target` already.
    pub fn has(&self, target: Target) -> bool {
        self.indices.contains_key(&target)
    }

    /// The table's entry for `target`, or `None` if there is no table.
    pub fn index(&mut self, target: Target) -> Option<u64> {
        let next = self.table.len().checked_sub(self.header).filter(|_| self.table.len() > 0)? / 8;
        if !self.has(target) {
            let mut entry = Data::default();
            self.in_place(target, &mut entry);
            self.table.append(&entry);
        }
        Some(*self.indices.entry(target).or_insert(next as u64))
    }

    /// Writes the address `target` itself. Without a symbol, it is the addend.
    pub fn in_place<'a>(&self, target: Target, out: &'a mut Data) -> &'a mut Data {
        match target {
            Target { symbol: 0, addend } => out.raw(&addend.to_le_bytes()),
            _ => out.relocated(8, self.relocations.absolute64, target),
        }
    }

    /// Writes `target`, which is in another debug section.
    pub fn section_offset<'a>(&self, target: Target, out: &'a mut Data) -> &'a mut Data {
        match self.encoding.format {
            Format::Dwarf32 => out.relocated(4, self.relocations.absolute32, target),
            Format::Dwarf64 => out.relocated(8, self.relocations.absolute64, target),
        }
    }

    /// Writes the entry of a DWARF 5 location list that makes `target` its base.
    pub fn select_base(&mut self, target: Target, out: &mut Data) {
        match self.index(target) {
            Some(index) => out.raw(&[DW_LLE_base_addressx.0]).uleb(index),
            None => self.in_place(target, out.raw(&[DW_LLE_base_address.0])),
        };
    }

    /// Writes the operator that pushes the address `target`.
    pub fn push(&mut self, target: Target, out: &mut Data) {
        let indexed = if self.encoding.version >= 5 { DW_OP_addrx } else { DW_OP_GNU_addr_index };
        match self.index(target) {
            Some(index) => out.raw(&[indexed.0]).uleb(index),
            None => self.in_place(target, out.raw(&[DW_OP_addr.0])),
        };
    }

    /// A new attribute whose value is the address `target`.
    pub fn attribute(&mut self, tree: &mut Tree, name: DwAt, target: Target) -> Attribute {
        let indexed =
            if self.encoding.version >= 5 { DW_FORM_addrx } else { DW_FORM_GNU_addr_index };
        match self.index(target) {
            Some(index) => tree.value(name, indexed, |it| it.uleb(index)),
            None => tree.value(name, DW_FORM_addr, |it| self.in_place(target, it)),
        }
    }
}
