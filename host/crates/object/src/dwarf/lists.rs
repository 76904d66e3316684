//! Writes location lists: `.debug_loclists` in DWARF 5, `.debug_loc` in DWARF 4.
//!
//! The section is written afresh, with no table of offsets, and a unit's equal lists are stored once.

use super::Writer;
use super::files::{Files, Part};
use super::layout::Moves;
use super::old_lists::OldList;
use super::operators::{self, TypeOperand};
use super::tree::{Attribute, DieId, Tree};
use crate::append::Append;
use crate::data::{Data, Target};
use crate::placement::Bound;
use crate::{Address, Error};
use gimli::constants::*;
use gimli::leb128::write::uleb128_size;
use gimli::{Encoding, Format, SectionId};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub(super) struct Lists {
    encoding: Encoding,
    part: Part,
    pub old: Data,
    new: Data,
    /// Where each of our lists is in `new`, by its unit.
    written: FxHashMap<(usize, Data), usize>,
    /// The operands in `new` that name a DIE.
    types: Vec<TypeOperand>,
    /// The symbol at the section's start, once a list needs it.
    symbol: Option<u32>,
}

/// An entry of a new list.
pub(super) struct Entry {
    /// Where the part of the function that it lies in starts.
    pub part: Address,
    pub start: Bound,
    pub end: Bound,
    pub expression: Range<usize>,
}

/// A new list.
#[derive(Default)]
pub(super) struct NewList {
    /// In order, and none is empty.
    pub entries: Vec<Entry>,
    pub expressions: Data,
}

fn section(encoding: Encoding) -> SectionId {
    if encoding.version >= 5 { SectionId::DebugLocLists } else { SectionId::DebugLoc }
}

impl Lists {
    pub fn read(files: &Files, encoding: Encoding, part: Part) -> Result<Self, Error> {
        let (mut new, written, types, symbol): (Data, _, _, _) = Default::default();
        if encoding.version >= 5 {
            match encoding.format {
                Format::Dwarf32 => new.raw(&[0; 4]),
                Format::Dwarf64 => new.raw(&[0xff; 4]).raw(&[0; 8]),
            };
            // After the length: version 5, 8-byte addresses, no segments and no offsets.
            new.raw(&[5, 0, 8, 0, 0, 0, 0, 0]);
        }
        let old = files.read(part, section(encoding))?;
        Ok(Self { encoding, part, old, new, written, types, symbol })
    }

    /// Carries `list` of `die` over, and returns its new offset.
    pub fn keep(&mut self, list: &OldList, tree: &Tree, die: DieId) -> Result<usize, Error> {
        let start = self.new.len();
        self.new.copy(&self.old, list.bytes.clone());
        for old in &list.expressions {
            let from = old.start - list.bytes.start + start;
            operators::find_types(&self.new, from..from + old.len(), tree, die, &mut self.types)?;
        }
        Ok(start)
    }

    /// Stores `list` of `die`, unless its unit has it already, and returns its offset.
    fn add(&mut self, list: Spelled, tree: &Tree, die: DieId) -> Result<usize, Error> {
        let (key, start) = ((tree.dies[die].unit, list.data), self.new.len());
        if let Some(&known) = self.written.get(&key) {
            return Ok(known);
        }
        self.new.append(&key.1);
        self.written.insert(key, start);
        for at in list.expressions.iter().filter(|_| tree.unit(die).has_own_types()) {
            let expression = start + at.start..start + at.end;
            operators::find_types(&self.new, expression, tree, die, &mut self.types)?;
        }
        Ok(start)
    }

    pub fn write(mut self, files: &mut Files, moves: &Moves) -> Result<(), Error> {
        if self.old.len() == 0 && self.written.is_empty() {
            return Ok(());
        }
        operators::update_types(&mut self.new, &self.types, moves)?;
        if self.part == Part::Main {
            moves.update_relocations(&mut self.new, &files.object)?;
        }
        if self.encoding.version >= 5 {
            self.new.close(0, self.encoding.format)?;
        }
        files.replace(self.part, section(self.encoding), self.new)
    }
}

/// The bytes of a new list, and where its expressions are in them.
#[derive(Default)]
struct Spelled {
    data: Data,
    expressions: Vec<Range<usize>>,
}

impl Writer<'_> {
    /// Writes `list`, which has entries, for `die`, and returns its offset.
    pub(super) fn add_list(
        &mut self,
        die: DieId,
        list: &NewList,
        lists: &mut Lists,
    ) -> Result<usize, Error> {
        let is_standard = self.encoding.version >= 5;
        let mut spelled = Spelled::default();
        let out = &mut spelled.data;
        let mut unit_base = self.unit_base(die);
        for run in list.entries.chunk_by(|a, b| a.part == b.part) {
            let base = self.choose_base(run, unit_base.take(), out);
            for entry in run {
                let length = entry.expression.len();
                if !is_standard && u16::try_from(length).is_err() {
                    continue;
                }
                self.write_range(entry, base, out)?;
                if is_standard {
                    out.uleb(length as u64)
                } else {
                    out.raw(&length.to_le_bytes()[..2])
                };
                spelled.expressions.push(out.len()..out.len() + length);
                out.copy(&list.expressions, entry.expression.clone());
            }
        }
        let ends_with_pair = !is_standard && self.tree.part == Part::Main;
        out.raw(if ends_with_pair { &[0; 16] } else { &[DW_LLE_end_of_list.0] });
        lists.add(spelled, &self.tree, die)
    }

    /// The attribute `name` for the list at `offset`.
    pub(super) fn list_attribute(
        &mut self,
        name: DwAt,
        offset: usize,
        lists: &mut Lists,
    ) -> Attribute {
        if self.tree.part == Part::Split {
            let bytes = &(offset as u64).to_le_bytes()[..self.encoding.format.word_size().into()];
            return self.tree.value(name, DW_FORM_sec_offset, |it| it.raw(bytes));
        }
        let symbol = *lists.symbol.get_or_insert_with(|| {
            let section = self.files.object.find_or_add(section(self.encoding).name()) as u32;
            self.files.object.symbols.in_section(Address { section, offset: 0 }).symbol
        });
        let target = Target { symbol, addend: offset as i64 };
        self.tree.value(name, DW_FORM_sec_offset, |it| self.addresses.section_offset(target, it))
    }

    /// Selects the base that makes `run` shortest, and returns its offset. `None` if each entry
    /// must give its own address: gdb 13 ignores the base in a split unit, and relaxation changes
    /// the distance from it.
    fn choose_base(&mut self, run: &[Entry], unit: Option<Address>, out: &mut Data) -> Option<u64> {
        /// A `DW_LLE_base_addressx`, and a new entry of `.debug_addr`.
        const SELECTION: usize = 3;
        const TABLE_ENTRY: usize = 8;
        if self.tree.part == Part::Split {
            return None;
        }
        if self.addresses.relaxes {
            if self.encoding.version < 5 {
                out.raw(&[0xff; 8]).raw(&[0; 8]);
            }
            return None;
        }
        let (part, first) = (run[0].part, run[0].start.offset());
        let unit = unit.filter(|it| it.section == part.section && it.offset <= first);
        let part = self.files.object.symbols.in_section(part);
        if self.encoding.version < 5 {
            return Some(unit.map_or_else(
                || {
                    self.addresses.in_place(part, out.raw(&[0xff; 8]));
                    part.addend as u64
                },
                |unit| unit.offset,
            ));
        }
        let size = |base: u64| -> usize {
            let bounds = run.iter().flat_map(|it| [it.start, it.end]);
            bounds.map(|bound| uleb128_size(bound.offset() - base)).sum()
        };
        let selected = [part, Target { addend: first as i64, ..part }].map(|target| {
            let extra = SELECTION + if self.addresses.has(target) { 0 } else { TABLE_ENTRY };
            (size(target.addend as u64) + extra, target.addend as u64, Some(target))
        });
        let inherited = unit.map(|unit| (size(unit.offset), unit.offset, None));
        let (_, base, selection) = inherited.into_iter().chain(selected).min_by_key(|it| it.0)?;
        if let Some(target) = selection {
            self.addresses.select_base(target, out);
        }
        Some(base)
    }

    /// Writes the code for which `entry` holds.
    fn write_range(
        &mut self,
        entry: &Entry,
        base: Option<u64>,
        out: &mut Data,
    ) -> Result<(), Error> {
        let is_standard = self.encoding.version >= 5;
        let (start, end) = (entry.start.offset(), entry.end.offset());
        match (base, self.tree.part) {
            (Some(base), _) if is_standard => {
                out.raw(&[DW_LLE_offset_pair.0]).uleb(start - base).uleb(end - base);
            }
            (Some(base), _) => {
                out.raw(&(start - base).to_le_bytes()).raw(&(end - base).to_le_bytes());
            }
            (None, Part::Split) => {
                let (target, length) = (self.bound(entry.start), end - start);
                let index = self.addresses.index(target);
                let index = index.ok_or_else(|| Error::malformed(".debug_addr is missing"))?;
                out.raw(&[DW_LLE_startx_length.0]).uleb(index);
                if is_standard {
                    out.uleb(length)
                } else {
                    out.raw(&length.to_le_bytes()[..4])
                };
            }
            (None, Part::Main) => {
                out.raw(if is_standard { &[DW_LLE_start_end.0] } else { &[] });
                for bound in [entry.start, entry.end] {
                    let target = self.bound(bound);
                    self.addresses.in_place(target, out);
                }
            }
        }
        Ok(())
    }

    fn bound(&mut self, bound: Bound) -> Target {
        let edge = self.addresses.code(&mut self.files.object.symbols, bound.edge);
        Target { addend: edge.addend - i64::from(bound.is_in_call), ..edge }
    }
}
