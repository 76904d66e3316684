//! Writes the tree back, with new abbreviations, and tells where each DIE went.

use super::operators;
use super::tree::{Attribute, DieId, Tree};
use crate::Error;
use crate::append::Append;
use crate::data::Data;
use crate::elf::Elf;
use gimli::constants::*;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::Range;

/// The new `.debug_info` and `.debug_abbrev`.
pub(super) struct Layout<'a> {
    pub info: Data,
    pub abbreviations: Data,
    pub moves: Moves<'a>,
}

/// Where the units and DIEs of a tree are now.
pub(super) struct Moves<'a> {
    pub tree: &'a Tree,
    /// By unit.
    pub units: Vec<Range<usize>>,
    /// By [`DieId`]; 0 for one that was removed.
    dies: Vec<usize>,
}

impl Moves<'_> {
    /// Updates the relocations of `data` against the `.debug_info` of `elf`.
    pub fn update_relocations(&self, data: &mut Data, elf: &Elf) -> Result<(), Error> {
        let info = elf.find(".debug_info");
        for relocation in &mut data.relocations {
            let old = elf.symbols.address(relocation.target);
            let Some(old) = old.filter(|it| Some(it.section as usize) == info) else { continue };
            let new = match self.tree.unit_at(old.offset as usize) {
                Ok(unit) => self.units[unit].start,
                Err(_) => self.of(self.tree.die_at(old.offset as usize)?)?,
            };
            relocation.target.addend = (new as u64).wrapping_sub(relocation.symbol_offset) as i64;
        }
        Ok(())
    }

    /// The new offset of `die` within its unit.
    pub fn in_unit(&self, die: DieId) -> Result<usize, Error> {
        Ok(self.of(die)? - self.units[self.tree.dies[die].unit].start)
    }

    fn of(&self, die: DieId) -> Result<usize, Error> {
        Some(self.dies[die])
            .filter(|&offset| offset > 0)
            .ok_or_else(|| Error::malformed("something refers to a call site's parameter"))
    }
}

/// Writes `tree`. Its abbreviations are added to the table `kept`, if other units need that.
pub(super) fn write(tree: &Tree, kept: Option<Data>) -> Result<Layout<'_>, Error> {
    let orders: Vec<_> = tree.units.iter().map(|unit| in_order(tree, unit.root)).collect();
    let (mut abbreviations, first) = kept.map_or(Ok((Data::default(), 1)), reopen)?;
    let dies = orders.iter().flatten().flatten().copied();
    let codes = abbreviate(tree, dies, first, &mut abbreviations);

    let mut info = Data::default();
    info.bytes.reserve(tree.data.len());
    info.copy(&tree.data, 0..tree.start());
    let mut moves = Moves { tree, units: Vec::new(), dies: vec![0; tree.dies.len()] };
    let (mut references, mut types) = (Vec::new(), Vec::new());
    for (unit, order) in tree.units.iter().zip(orders) {
        let start = info.len();
        info.copy(&tree.data, unit.header.clone());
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
                    operators::find_types(&info, written, tree, die, &mut types)?;
                }
            }
        }
        info.close(start, unit.encoding.format)?;
        moves.units.push(start..info.len());
    }
    for (at, die) in references {
        info.set_u32(at, moves.in_unit(die)?)?;
    }
    operators::update_types(&mut info, &types, &moves)?;
    Ok(Layout { info, abbreviations, moves })
}

/// LLVM's `table` without its end, and the first code that it does not use. A package of split
/// units allows each file only one table.
fn reopen(mut table: Data) -> Result<(Data, u64), Error> {
    let section = gimli::DebugAbbrev::from(table.reader(0)?);
    let known = section.abbreviations(gimli::DebugAbbrevOffset(0))?;
    let used = (1..).take_while(|&code| known.get(code).is_some()).count();
    table.bytes.pop();
    Ok((table, used as u64 + 1))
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

/// Writes a table in which the commonest abbreviations have the shortest codes from `first` on, and
/// returns each DIE's code.
fn abbreviate(
    tree: &Tree,
    dies: impl Iterator<Item = DieId>,
    first: u64,
    table: &mut Data,
) -> Vec<u64> {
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
    for (code, &(die, _)) in (first..).zip(&uses) {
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
