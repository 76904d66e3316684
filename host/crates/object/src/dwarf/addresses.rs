//! Reads and writes addresses: through `.debug_addr` in DWARF 5, in place in DWARF 4.

use super::tree::{Attribute, Tree};
use crate::append::Append;
use crate::data::{Data, Target};
use crate::elf::{Address, Elf, Symbols};
use crate::encode::{Expression, Hole};
use crate::{Error, Unsupported};
use gimli::constants::*;
use mirpipe_plugin_api::ir::Sym;
use rustc_hash::FxHashMap;

/// The bytes before the first entry of `.debug_addr`.
const HEADER: usize = 8;

/// How to relocate against each symbol of one function.
pub(super) type Globals = FxHashMap<Sym, Target>;

/// The one table that LLVM's units share.
pub(super) struct Addresses {
    /// Empty if addresses are written in place.
    table: Data,
    indices: FxHashMap<Target, u64>,
    kind: u32,
}

impl Addresses {
    pub fn read(elf: &Elf) -> Result<Self, Error> {
        let table = elf.read(".debug_addr")?;
        if table.len() > 0 && (table.section_offset(0)? + 4 != table.len() || table.len() % 8 != 0)
        {
            return Err(Unsupported::Construct("several address tables".into()).into());
        }
        let kind = elf.kinds.address;
        let entries = table.relocations.iter().filter(|it| it.kind == kind && it.offset >= HEADER);
        let indices = entries.map(|it| (it.target, ((it.offset - HEADER) / 8) as u64)).collect();
        Ok(Self { table, indices, kind })
    }

    pub fn write(mut self, elf: &mut Elf) -> Result<(), Error> {
        if let Some(section) = elf.find(".debug_addr").filter(|_| self.table.len() > 0) {
            self.table.set_u32(0, self.table.len() - 4)?;
            elf.replace(section, self.table);
        }
        Ok(())
    }

    /// The place that `attribute` gives, if it is an address in the object.
    pub fn of(&self, tree: &Tree, symbols: &Symbols, attribute: &Attribute) -> Option<Address> {
        let entry = |index: u64| usize::try_from(index.checked_mul(8)?).ok()?.checked_add(HEADER);
        symbols.address(match attribute.form {
            DW_FORM_addr => tree.data.target(attribute.bytes.start)?,
            DW_FORM_addrx | DW_FORM_addrx1 | DW_FORM_addrx2 | DW_FORM_addrx3 | DW_FORM_addrx4 => {
                self.table.target(entry(attribute.number)?)?
            }
            _ => return None,
        })
    }

    /// Whether the table has an entry for `target` already.
    pub fn has(&self, target: Target) -> bool {
        self.indices.contains_key(&target)
    }

    /// The table's entry for `target`, or `None` if there is no table.
    fn index(&mut self, target: Target) -> Option<u64> {
        let next = self.table.len().checked_sub(HEADER)? / 8;
        Some(*self.indices.entry(target).or_insert_with(|| {
            self.table.relocated(8, self.kind, target);
            next as u64
        }))
    }

    /// Writes the entry of a DWARF 5 location list that makes `target` its base.
    pub fn select_base(&mut self, target: Target, out: &mut Data) {
        match self.index(target) {
            Some(index) => out.raw(&[DW_LLE_base_addressx.0]).uleb(index),
            None => out.raw(&[DW_LLE_base_address.0]).relocated(8, self.kind, target),
        };
    }

    /// A new attribute whose value is the address `target`.
    pub fn attribute(&mut self, tree: &mut Tree, name: DwAt, target: Target) -> Attribute {
        match self.index(target) {
            Some(index) => tree.value(name, DW_FORM_addrx, |it| it.uleb(index)),
            None => tree.value(name, DW_FORM_addr, |it| it.relocated(8, self.kind, target)),
        }
    }

    /// Writes `expression` over `out`, with its holes filled. `None` if it names a symbol that
    /// `globals` lacks.
    pub fn fill<'a>(
        &mut self,
        expression: &Expression,
        globals: &Globals,
        version: u16,
        out: &'a mut Data,
    ) -> Option<&'a Data> {
        out.clear();
        let mut done = 0;
        for &(at, hole) in &expression.holes {
            out.raw(&expression.bytes[done..at]);
            done = at;
            match hole {
                Hole::EntryValue if version >= 5 => out.raw(&[DW_OP_entry_value.0]),
                Hole::EntryValue => out.raw(&[DW_OP_GNU_entry_value.0]),
                Hole::Address(symbol) => {
                    let target = *globals.get(&symbol)?;
                    match self.index(target) {
                        Some(index) => out.raw(&[DW_OP_addrx.0]).uleb(index),
                        None => out.raw(&[DW_OP_addr.0]).relocated(8, self.kind, target),
                    }
                }
            };
        }
        Some(out.raw(&expression.bytes[done..]))
    }
}
