//! Location lists: `.debug_loclists` in DWARF 5, `.debug_loc` in DWARF 4.
//!
//! The section is written afresh, with no table of offsets, and equal lists are stored once.

use super::addresses::Addresses;
use super::layout::Moves;
use super::operators::{self, BaseType};
use super::tree::{Attribute, DieId, Tree, Unit};
use crate::append::Append;
use crate::data::{Data, Reader, Target};
use crate::elf::{Address, Elf};
use crate::{Error, Unsupported};
use gimli::Reader as _;
use gimli::constants::*;
use gimli::leb128::write::uleb128_size;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A length to fill in, version 5, 8-byte addresses, no segments and no offsets.
const HEADER: [u8; 12] = [0, 0, 0, 0, 5, 0, 8, 0, 0, 0, 0, 0];

pub(super) struct Lists {
    version: u16,
    old: Data,
    new: Data,
    /// Where each of our lists is in `new`.
    written: FxHashMap<Data, usize>,
    /// The operands, in the lists that were kept, that name a DIE.
    base_types: Vec<BaseType>,
}

/// One of LLVM's lists.
pub(super) struct OldList {
    bytes: Range<usize>,
    expressions: Vec<Range<usize>>,
}

/// An entry of a new list.
pub(super) struct Entry {
    /// Offsets in the function's section.
    pub code: Range<u64>,
    pub expression: Range<usize>,
}

/// A new list.
#[derive(Default)]
pub(super) struct NewList {
    /// In order, and none is empty.
    pub entries: Vec<Entry>,
    pub expressions: Data,
}

/// The addresses that a list's entries could be relative to.
#[derive(Clone, Copy)]
pub(super) struct Bases {
    /// The unit's own base, if it is in the function's section.
    pub unit: Option<Address>,
    /// The function's start; its addend is the offset in the section.
    pub function: Target,
}

fn section_name(version: u16) -> &'static str {
    if version >= 5 { ".debug_loclists" } else { ".debug_loc" }
}

impl Lists {
    pub fn read(elf: &Elf, version: u16) -> Result<Self, Error> {
        let (mut new, written, base_types): (Data, _, _) = Default::default();
        if version >= 5 {
            new.raw(&HEADER);
        }
        Ok(Self { version, old: elf.read(section_name(version))?, new, written, base_types })
    }

    /// The list of LLVM's that `attribute` of `die` names, if it names one.
    pub fn old(
        &self,
        tree: &Tree,
        die: DieId,
        attribute: &Attribute,
    ) -> Result<Option<OldList>, Error> {
        let start = match (attribute.form, attribute.name) {
            (DW_FORM_sec_offset, DW_AT_location | DW_AT_frame_base) => {
                tree.data.section_offset(attribute.bytes.start)?
            }
            (DW_FORM_loclistx, _) => {
                let base = tree.attribute(tree.unit(die).root, DW_AT_loclists_base);
                let base =
                    base.ok_or_else(|| Error::malformed("DW_AT_loclists_base is missing"))?;
                let base = tree.data.section_offset(base.bytes.start)?;
                let field = base.saturating_add((attribute.number as usize).saturating_mul(4));
                base.saturating_add(self.old.section_offset(field)?)
            }
            _ => return Ok(None),
        };
        let mut rest = self.old.reader(start)?;
        let mut expressions = Vec::new();
        loop {
            let step = if self.version >= 5 { step(&mut rest)? } else { self.gnu_step(&mut rest)? };
            let at = self.old.position(&rest);
            match step {
                Step::End => return Ok(Some(OldList { bytes: start..at, expressions })),
                Step::Base => {}
                Step::Expression(length) => {
                    rest.skip(length)?;
                    expressions.push(at..at + length);
                }
            }
        }
    }

    fn gnu_step(&self, rest: &mut Reader) -> Result<Step, Error> {
        let is_relocated = self.old.target(self.old.position(rest)).is_some();
        Ok(match (rest.read_u64()?, rest.read_u64()?) {
            (0, 0) if !is_relocated => Step::End,
            (u64::MAX, _) => Step::Base,
            _ => Step::Expression(rest.read_u16()?.into()),
        })
    }

    /// The expressions of `list`.
    pub fn expressions(&self, list: &OldList) -> impl Iterator<Item = &[u8]> {
        list.expressions.iter().map(|range| &self.old.bytes[range.clone()])
    }

    /// Carries `list` over, and returns its new offset.
    pub fn keep(&mut self, list: &OldList, unit: &Unit) -> Result<usize, Error> {
        let start = self.new.len();
        self.new.copy(&self.old, list.bytes.clone());
        for old in &list.expressions {
            let from = old.start - list.bytes.start + start;
            operators::find_base_types(
                &self.new,
                from..from + old.len(),
                unit,
                &mut self.base_types,
            )?;
        }
        Ok(start)
    }

    /// Writes `list`, which has entries, and returns its offset.
    pub fn add(
        &mut self,
        list: &NewList,
        bases: Bases,
        addresses: &mut Addresses,
        kind: u32,
    ) -> usize {
        let mut data = Data::default();
        if self.version >= 5 {
            write_list(list, bases, addresses, &mut data);
        } else {
            write_gnu_list(list, bases, kind, &mut data);
        }
        *self.written.entry(data).or_insert_with_key(|data| {
            let start = self.new.len();
            self.new.append(data);
            start
        })
    }

    /// The symbol that offsets of lists are relative to.
    pub fn symbol(&self, elf: &mut Elf) -> u32 {
        let section = elf.find_or_add(section_name(self.version));
        elf.symbols.section_start(section as u32)
    }

    pub fn write(mut self, elf: &mut Elf, tree: &Tree, moves: &Moves) -> Result<(), Error> {
        let Some(section) = elf.find(section_name(self.version)) else { return Ok(()) };
        operators::update_base_types(&mut self.new, &self.base_types, tree, moves)?;
        if self.version >= 5 {
            self.new.set_u32(0, self.new.len() - 4)?;
        }
        elf.replace(section, self.new);
        Ok(())
    }
}

/// An entry of a list, up to its expression.
enum Step {
    End,
    Base,
    Expression(usize),
}

fn step(rest: &mut Reader) -> Result<Step, Error> {
    let kind = DwLle(rest.read_u8()?);
    let (addresses, numbers) = match kind {
        DW_LLE_end_of_list => return Ok(Step::End),
        DW_LLE_base_addressx => (0, 1),
        DW_LLE_base_address => (1, 0),
        DW_LLE_startx_endx | DW_LLE_startx_length | DW_LLE_offset_pair => (0, 2),
        DW_LLE_default_location => (0, 0),
        DW_LLE_start_end => (2, 0),
        DW_LLE_start_length => (1, 1),
        _ => return Err(Unsupported::Construct(kind.to_string()).into()),
    };
    rest.skip(addresses * 8)?;
    (0..numbers).try_for_each(|_| rest.skip_leb128())?;
    Ok(match kind {
        DW_LLE_base_addressx | DW_LLE_base_address => Step::Base,
        _ => Step::Expression(rest.read_uleb128_u32()? as usize),
    })
}

/// Writes a DWARF 5 list, relative to whichever base makes it shortest.
fn write_list(list: &NewList, bases: Bases, addresses: &mut Addresses, out: &mut Data) {
    /// A `DW_LLE_base_addressx`, and a new entry of `.debug_addr`.
    const SELECTION: usize = 3;
    const TABLE_ENTRY: usize = 8;
    let size = |base: u64| -> usize {
        let bounds = list.entries.iter().flat_map(|it| [it.code.start, it.code.end]);
        bounds.map(|offset| uleb128_size(offset - base)).sum()
    };
    let selected = |target: Target| {
        let extra = SELECTION + if addresses.has(target) { 0 } else { TABLE_ENTRY };
        (size(target.addend as u64) + extra, target.addend as u64, Some(target))
    };
    let own = Target { addend: list.entries[0].code.start as i64, ..bases.function };
    let mut best = std::cmp::min_by_key(selected(bases.function), selected(own), |it| it.0);
    if let Some(unit) = bases.unit {
        best = std::cmp::min_by_key((size(unit.offset), unit.offset, None), best, |it| it.0);
    }
    let (_, base, selection) = best;
    if let Some(target) = selection {
        addresses.select_base(target, out);
    }
    for Entry { code, expression } in &list.entries {
        out.raw(&[DW_LLE_offset_pair.0]).uleb(code.start - base).uleb(code.end - base);
        out.uleb(expression.len() as u64).copy(&list.expressions, expression.clone());
    }
    out.raw(&[DW_LLE_end_of_list.0]);
}

fn write_gnu_list(list: &NewList, bases: Bases, kind: u32, out: &mut Data) {
    let base = bases.unit.map_or_else(
        || {
            out.raw(&u64::MAX.to_le_bytes()).relocated(8, kind, bases.function);
            bases.function.addend as u64
        },
        |unit| unit.offset,
    );
    for Entry { code, expression } in &list.entries {
        let Ok(length) = u16::try_from(expression.len()) else { continue };
        out.raw(&(code.start - base).to_le_bytes()).raw(&(code.end - base).to_le_bytes());
        out.raw(&length.to_le_bytes()).copy(&list.expressions, expression.clone());
    }
    out.raw(&[0; 16]);
}
