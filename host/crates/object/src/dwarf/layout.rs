//! Writes the tree back, with new abbreviations, and tells where each DIE went.

use super::operators;
use super::tree::{Attribute, DieId, Tree, abbreviations_field};
use crate::Error;
use crate::append::Append;
use crate::data::Data;
use gimli::constants::*;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::Range;

/// The new `.debug_info`.
pub(super) struct Layout {
    pub info: Data,
    pub moves: Moves,
}

/// Where the units and DIEs are now.
pub(super) struct Moves {
    /// By unit.
    units: Vec<Range<usize>>,
    /// By [`DieId`]; 0 for one that was removed.
    dies: Vec<usize>,
}

impl Moves {
    /// The new offset of the unit or DIE that was at `old`.
    pub fn offset(&self, tree: &Tree, old: usize) -> Result<usize, Error> {
        match tree.units.binary_search_by_key(&old, |unit| unit.header.start) {
            Ok(unit) => Ok(self.units[unit].start),
            Err(_) => self.of(tree.die_at(old)?),
        }
    }

    /// The new extent of the unit that was at `old`.
    pub fn unit(&self, tree: &Tree, old: usize) -> Result<Range<usize>, Error> {
        let found = tree.units.binary_search_by_key(&old, |unit| unit.header.start);
        found.map(|it| self.units[it].clone()).map_err(|_| Error::malformed("a unit is missing"))
    }

    /// The new offset of `die` within its unit.
    pub fn in_unit(&self, tree: &Tree, die: DieId) -> Result<usize, Error> {
        Ok(self.of(die)? - self.units[tree.dies[die].unit].start)
    }

    fn of(&self, die: DieId) -> Result<usize, Error> {
        Some(self.dies[die])
            .filter(|&offset| offset > 0)
            .ok_or_else(|| Error::malformed("something refers to a call site's parameter"))
    }
}

/// Writes `tree`, and appends its abbreviations to `abbreviations`.
pub(super) fn write(tree: &Tree, abbreviations: &mut Data) -> Result<Layout, Error> {
    let orders: Vec<_> = tree.units.iter().map(|unit| in_order(tree, unit.root)).collect();
    let table = abbreviations.len();
    let codes = abbreviate(tree, orders.iter().flatten().flatten().copied(), abbreviations);

    let mut info = Data::default();
    info.bytes.reserve(tree.data.len());
    let mut moves = Moves { units: Vec::new(), dies: vec![0; tree.dies.len()] };
    let (mut references, mut base_types) = (Vec::new(), Vec::new());
    for (unit, order) in tree.units.iter().zip(orders) {
        let start = info.len();
        info.copy(&tree.data, unit.header.clone());
        info.set_section_offset(start + abbreviations_field(unit.encoding), table)?;
        for entry in order {
            let Some(die) = entry else {
                info.raw(&[0]);
                continue;
            };
            moves.dies[die] = info.len();
            info.uleb(codes[die]);
            for attribute in tree.attributes(die) {
                if attribute.form == DW_FORM_ref4 {
                    references.push((info.len(), attribute.number as DieId));
                    info.raw(&[0; 4]);
                    continue;
                }
                info.copy(&tree.data, attribute.bytes.clone());
                if let Some(operators) = attribute.expression() {
                    let written = info.len() - operators.len()..info.len();
                    operators::find_base_types(&info, written, unit, &mut base_types)?;
                }
            }
        }
        info.set_u32(start, info.len() - start - 4)?;
        moves.units.push(start..info.len());
    }
    for (at, die) in references {
        info.set_u32(at, moves.in_unit(tree, die)?)?;
    }
    operators::update_base_types(&mut info, &base_types, tree, &moves)?;
    Ok(Layout { info, moves })
}

/// The DIEs from `root` as they are written, with `None` after each one's last child.
fn in_order(tree: &Tree, root: DieId) -> Vec<Option<DieId>> {
    let (mut order, mut pending) = (Vec::new(), vec![Some(root)]);
    while let Some(entry) = pending.pop() {
        order.push(entry);
        if let Some(children) = entry.map(|it| &tree.dies[it].children).filter(|it| !it.is_empty())
        {
            pending.push(None);
            pending.extend(children.iter().rev().copied().map(Some));
        }
    }
    order
}

/// Writes a table in which the commonest abbreviations have the shortest codes, and returns each
/// DIE's code.
fn abbreviate(tree: &Tree, dies: impl Iterator<Item = DieId>, table: &mut Data) -> Vec<u64> {
    let mut ids = FxHashMap::<Vec<u64>, usize>::default();
    // The first DIE that has each abbreviation, and how many do.
    let mut uses: Vec<(DieId, usize)> = Vec::new();
    let mut id_of = vec![0; tree.dies.len()];
    let mut key = Vec::new();
    for die in dies {
        key.clear();
        key.push(u64::from(tree.dies[die].tag.0) << 1 | u64::from(has_children(tree, die)));
        for attribute in tree.attributes(die) {
            key.push(u64::from(attribute.name.0) << 16 | u64::from(attribute.form.0));
            key.extend(implicit_constant(attribute));
        }
        id_of[die] = ids.get(&key).copied().unwrap_or_else(|| {
            ids.insert(key.clone(), uses.len());
            uses.push((die, 0));
            uses.len() - 1
        });
        uses[id_of[die]].1 += 1;
    }
    let mut codes = vec![0; uses.len()];
    uses.sort_by_key(|&(_, count)| Reverse(count));
    for (code, &(die, _)) in (1..).zip(&uses) {
        codes[id_of[die]] = code;
        table.uleb(code).uleb(tree.dies[die].tag.0.into()).raw(&[has_children(tree, die).into()]);
        for attribute in tree.attributes(die) {
            table.uleb(attribute.name.0.into()).uleb(attribute.form.0.into());
            if let Some(value) = implicit_constant(attribute) {
                table.sleb(value as i64);
            }
        }
        table.raw(&[0, 0]);
    }
    table.raw(&[0]);
    id_of.into_iter().map(|id| codes[id]).collect()
}

fn has_children(tree: &Tree, die: DieId) -> bool {
    !tree.dies[die].children.is_empty()
}

fn implicit_constant(attribute: &Attribute) -> Option<u64> {
    (attribute.form == DW_FORM_implicit_const).then_some(attribute.number)
}
