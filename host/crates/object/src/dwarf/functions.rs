//! Finds each function's DIE by its address.

use super::Writer;
use super::files::Part;
use super::tree::DieId;
use crate::data::Reader;
use crate::{Address, Encoded, Error, Global, Placement};
use gimli::constants::*;
use gimli::{DebugAddr, DebugAddrBase, DebugRngListsBase, DebugRngListsIndex, LittleEndian};
use gimli::{RangeLists, RangeListsOffset, SectionId};
use mirpipe_plugin_api::facts::Span;
use mirpipe_plugin_api::ir::Sym;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// A function, and what the object has for it.
pub(super) struct Function<'a> {
    pub encoded: &'a Encoded,
    pub placement: &'a Placement,
    /// [`Placement::parts`].
    pub parts: Vec<Span>,
    pub globals: FxHashMap<Sym, &'a Global>,
    /// Its `DW_TAG_subprogram`.
    pub die: Option<DieId>,
}

/// For each DIE that was read, the index of the function that it is part of.
pub(super) type Owners = Vec<Option<usize>>;

impl Function<'_> {
    pub fn mismatch(&self) -> Error {
        Error::Malformed(format!("the placement of `{}` does not fit its code", self.encoded.name))
    }

    /// Where `part` starts.
    pub fn start(&self, part: Span) -> Address {
        self.placement.code[part.start.ordinal() as usize].first()
    }
}

/// The range lists and the table of addresses, as [`Data::linked`](crate::data::Data::linked).
struct Ranges {
    lists: Vec<u8>,
    addresses: Vec<u8>,
}

impl Writer<'_> {
    pub(super) fn find_functions<'a>(
        &self,
        inputs: &'a [(Encoded, Placement)],
    ) -> Result<(Vec<Function<'a>>, Owners), Error> {
        let mut functions = Vec::with_capacity(inputs.len());
        let mut starts = BTreeMap::new();
        for (encoded, placement) in inputs {
            // An empty function shares its address with the next one.
            for part in placement.code.chunk_by(|a, b| a.section == b.section) {
                let first = part.iter().find(|code| code.start < code.end);
                starts.extend(first.map(|it| (it.first(), functions.len())));
            }
            let globals = placement.symbols.iter().map(|(name, it)| (*name, it)).collect();
            let parts = placement.parts();
            functions.push(Function { encoded, placement, parts, globals, die: None });
        }
        let ranges = self.ranges()?;
        let mut owners = Owners::with_capacity(self.tree.read);
        for (id, die) in self.tree.dies.iter().enumerate() {
            if die.tag != DW_TAG_subprogram {
                owners.push(die.parent.and_then(|parent| owners[parent]));
                continue;
            }
            let code = self.only_range(id).or_else(|| self.first_range(id, &ranges));
            let owner = code.and_then(|code| Some(*starts.range(code).next()?.1));
            if let Some(index) = owner {
                functions[index].die = Some(id);
            }
            owners.push(owner);
        }
        Ok((functions, owners))
    }

    fn only_range(&self, die: DieId) -> Option<Range<Address>> {
        let (low, high) =
            (self.address(die, DW_AT_low_pc)?, self.tree.attribute(die, DW_AT_high_pc)?);
        // Where the linker relaxes code, the size is the difference of two labels.
        let ends = self.tree.data.relocations_at(high.bytes.start).map(|it| it.section_offset());
        let end = ends.max().or(low.offset.checked_add(high.number))?;
        Some(low..Address { offset: end.max(low.offset), ..low })
    }

    fn ranges(&self) -> Result<Ranges, Error> {
        let read =
            |part, id| self.files.read(part, id).map(|it| it.linked(&self.files.object.symbols));
        let lists = match self.encoding.version {
            5.. => read(self.tree.part, SectionId::DebugRngLists)?,
            _ => read(Part::Main, SectionId::DebugRanges)?,
        };
        Ok(Ranges { lists, addresses: read(Part::Main, SectionId::DebugAddr)? })
    }

    /// The first range of a function that has a list of them: one in several sections, or in a
    /// split unit of DWARF 5.
    fn first_range(&self, die: DieId, ranges: &Ranges) -> Option<Range<Address>> {
        let (tree, encoding) = (&self.tree, self.encoding);
        let attribute = tree.attribute(die, DW_AT_ranges)?;
        let bytes = Reader::new(&ranges.lists, LittleEndian);
        let lists = RangeLists::new(bytes.into(), bytes.into());
        let offset = if attribute.form == DW_FORM_rnglistx {
            // LLVM's units share one table, whose offsets follow its header.
            let base = DebugRngListsBase(usize::from(encoding.format.initial_length_size()) + 8);
            lists.get_offset(encoding, base, DebugRngListsIndex(attribute.number as usize)).ok()?
        } else {
            RangeListsOffset(tree.data.section_offset(attribute.bytes.start).ok()?)
        };
        let table = DebugAddr::from(Reader::new(&ranges.addresses, LittleEndian));
        let header = DebugAddrBase(self.addresses.header);
        let base = self.unit_base(die).map_or(0, |it| u64::from(it.section) << 32 | it.offset);
        let range = lists.ranges(offset, encoding, base, &table, header).ok()?.next().ok()??;
        let address = |at: u64| Address { section: (at >> 32) as u32, offset: at & 0xffff_ffff };
        Some(address(range.begin)..address(range.end))
    }
}
