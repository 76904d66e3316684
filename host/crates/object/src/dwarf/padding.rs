//! Tells the padding in a variable's type from its data.

use super::tree::{DieId, Tree};
use gimli::constants::*;
use std::ops::Range;

/// The bits of an x87 number's sixteen bytes that it does not fill.
const AFTER_X87: Range<u64> = 80..128;
/// Only guards against a cycle of types.
const DEEPEST: usize = 100;

/// What some bits of a variable hold. Where members overlap, the later kind counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Content {
    Padding,
    /// Just the unused end of a `long double`.
    AfterX87,
    /// Also whatever the type leaves in doubt.
    Data,
}

/// What lies in `bits` of `variable`.
pub(super) fn content(tree: &Tree, variable: DieId, bits: Range<u64>) -> Content {
    Types(tree).within(variable, bits, 0).unwrap_or(Content::Data)
}

struct Types<'a>(&'a Tree);

impl Types<'_> {
    fn number(&self, die: DieId, name: DwAt) -> Option<u64> {
        self.0.attribute(die, name).filter(|it| it.expression().is_none()).map(|it| it.number)
    }

    /// The type of `holder`, past its other names.
    fn type_of(&self, holder: DieId) -> Option<DieId> {
        let next = |&die: &DieId| self.0.referent(self.0.inherited(die, DW_AT_type)?);
        let is_name = |&die: &DieId| {
            let names = [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type];
            let more = [DW_TAG_restrict_type, DW_TAG_atomic_type];
            names.iter().chain(&more).any(|&tag| tag == self.0.dies[die].tag)
        };
        std::iter::successors(next(&holder), next).take(DEEPEST).find(|die| !is_name(die))
    }

    /// The size in bits of the type of `holder`.
    fn size(&self, holder: DieId, depth: usize) -> Option<u64> {
        let die = self.type_of(holder).filter(|_| depth < DEEPEST)?;
        let (own, bytes) = (&self.0.dies[die], self.number(die, DW_AT_byte_size));
        match own.tag {
            _ if bytes.is_some() => bytes?.checked_mul(8),
            DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => Some(64),
            DW_TAG_array_type => {
                let times = |size: u64, &it| size.checked_mul(self.number(it, DW_AT_count)?);
                own.children.iter().try_fold(self.size(die, depth + 1)?, times)
            }
            _ => None,
        }
    }

    /// What lies in `bits` of `holder`, which may reach past its end.
    fn within(&self, holder: DieId, bits: Range<u64>, depth: usize) -> Option<Content> {
        let (die, size) = (self.type_of(holder)?, self.size(holder, depth)?);
        match self.0.dies[die].tag {
            _ if bits.start >= size => Some(Content::Padding),
            DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type => {
                let mut children = self.0.dies[die].children.iter();
                children.try_fold(Content::Padding, |most, &child| {
                    let own = self.in_member(child, &bits, depth + 1)?;
                    Some(own.max(most)).filter(|&it| it != Content::Data)
                })
            }
            DW_TAG_array_type => {
                let element = self.size(die, depth)?;
                let before = bits.start - bits.start.checked_rem(element)?;
                (bits.end.min(size) - before <= element).then_some(())?;
                self.within(die, bits.start - before..bits.end - before, depth + 1)
            }
            DW_TAG_base_type => {
                let encoding = DwAte(self.number(die, DW_AT_encoding)? as u8);
                let numbers = match encoding {
                    DW_ATE_float => 1,
                    DW_ATE_complex_float => 2,
                    _ => return None,
                };
                let before = bits.start - bits.start % AFTER_X87.end;
                let is_end = (bits.start - before..bits.end - before) == AFTER_X87;
                (is_end && size == numbers * AFTER_X87.end).then_some(Content::AfterX87)
            }
            _ => None,
        }
    }

    /// What a child of a structure puts in `bits` of it.
    fn in_member(&self, child: DieId, bits: &Range<u64>, depth: usize) -> Option<Content> {
        let has = |name| self.0.attribute(child, name).is_some();
        match self.0.dies[child].tag {
            DW_TAG_variant_part => return None,
            DW_TAG_member | DW_TAG_inheritance if !has(DW_AT_declaration) => {}
            _ => return Some(Content::Padding),
        }
        let start = match self.number(child, DW_AT_data_bit_offset) {
            None if has(DW_AT_data_member_location) => {
                self.number(child, DW_AT_data_member_location)?.checked_mul(8)?
            }
            start => start.unwrap_or(0),
        };
        let own = bits.start.saturating_sub(start)..bits.end.saturating_sub(start);
        let width = self.number(child, DW_AT_bit_size).filter(|_| has(DW_AT_data_bit_offset));
        if own.is_empty() || width.is_some_and(|width| own.start >= width) {
            return Some(Content::Padding);
        }
        self.within(child, own, depth)
    }
}
