//! Rewrites the debug sections that hold locations, and those that point into `.debug_info`.
//! Strings, line tables, ranges and frames are left alone.

mod addresses;
mod calls;
mod expressions;
mod files;
mod functions;
mod globals;
mod indexes;
mod labels;
mod layout;
mod lists;
mod old_lists;
mod operators;
mod padding;
mod tree;
mod variables;

use crate::append::Append;
use crate::data::Data;
use crate::{Address, Encoded, Error, Placement, Stamp};
use addresses::Addresses;
use files::{Files, Part};
use functions::{Function, Owners};
use gimli::Encoding;
use gimli::constants::*;
use globals::Globals;
use lists::Lists;
use mirpipe_plugin_api::Relocations;
use std::collections::HashMap;
use std::ops::Range;
use tree::{DieId, Tree};

/// What one compile makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compiled<Bytes> {
    /// The object.
    pub object: Bytes,
    /// The `.dwo` file, if `-gsplit-dwarf` made one.
    pub split: Option<Bytes>,
}

/// Returns `compiled` with the debug info of `functions` in place of LLVM's, and `stamp` on each
/// unit. The DIEs of other functions keep their meaning.
pub fn rewrite(
    compiled: Compiled<&[u8]>,
    functions: &[(Encoded, Placement)],
    relocations: &Relocations,
    stamp: &Stamp,
) -> Result<Compiled<Vec<u8>>, Error> {
    let files = Files::parse(compiled)?;
    let (main, split) = (files.tree(Part::Main)?, files.tree(Part::Split)?);
    let (tree, skeletons) = if split.units.is_empty() { (main, None) } else { (split, Some(main)) };
    let Some(encoding) = tree.encoding()? else {
        let Compiled { object, split } = compiled;
        return Ok(Compiled { object: object.to_vec(), split: split.map(<[u8]>::to_vec) });
    };
    let addresses = Addresses::read(&files.object, encoding, tree.part, relocations)?;
    let mut lists = Lists::read(&files, encoding, tree.part)?;
    let globals = Globals::new(&files.object);
    let mut writer = Writer {
        files,
        tree,
        skeletons,
        addresses,
        globals,
        encoding,
        scratch: Data::default(),
        gaps: Default::default(),
        marked: Default::default(),
    };
    let (functions, owners) = writer.find_functions(functions)?;
    writer.write_variables(&functions, &mut lists)?;
    writer.write_labels(&functions, &owners)?;
    writer.write_calls(&functions, &owners)?;
    writer.finish(lists, stamp)
}

struct Writer<'a> {
    files: Files<'a>,
    /// The units that have variables.
    tree: Tree,
    /// The main units, if those are split ones.
    skeletons: Option<Tree>,
    addresses: Addresses,
    globals: Globals,
    encoding: Encoding,
    /// Holds one expression at a time.
    scratch: Data,
    /// What lies in the bits of a variable that a location leaves out.
    gaps: HashMap<(DieId, Range<u64>), padding::Content>,
    /// By marker, the DIE that had it.
    marked: HashMap<u64, DieId>,
}

impl Writer<'_> {
    /// The address that the attribute `name` of `die` gives.
    fn address(&self, die: DieId, name: DwAt) -> Option<Address> {
        self.addresses.of(&self.tree, &self.files.object.symbols, self.tree.attribute(die, name)?)
    }

    /// The address that lists in the unit of `die` are relative to, if it has one.
    fn unit_base(&self, die: DieId) -> Option<Address> {
        let (tree, unit) = (self.skeletons.as_ref().unwrap_or(&self.tree), self.tree.unit(die));
        let unit = if self.skeletons.is_some() { tree.partner(unit)? } else { unit };
        self.addresses.of(
            tree,
            &self.files.object.symbols,
            tree.attribute(unit.root, DW_AT_low_pc)?,
        )
    }

    /// Gives `die` the address `code` as its attribute `name`.
    fn set_address(&mut self, die: DieId, name: DwAt, code: Address) {
        let target = self.addresses.code(&mut self.files.object.symbols, code);
        let address = self.addresses.attribute(&mut self.tree, name, target);
        self.tree.edit(die, &[name], [address]);
    }

    fn finish(self, lists: Lists, stamp: &Stamp) -> Result<Compiled<Vec<u8>>, Error> {
        let Self { mut files, mut tree, mut skeletons, addresses, .. } = self;
        add_stamp(skeletons.as_mut().unwrap_or(&mut tree), stamp);
        let moves = files.write_tree(&tree)?;
        lists.write(&mut files, &moves)?;
        let skeletons = skeletons.as_ref().map(|it| files.write_tree(it)).transpose()?;
        let update = match &skeletons {
            Some(main) => indexes::Update { main, split: Some(&moves) },
            None => indexes::Update { main: &moves, split: None },
        };
        update.indexes(&mut files.object)?;
        addresses.write(&mut files.object)?;
        files.write()
    }
}

fn add_stamp(tree: &mut Tree, stamp: &Stamp) {
    let text = stamp.to_string().replace('\0', "");
    let stamp =
        tree.value(DW_AT_description, DW_FORM_string, |it| it.raw(text.as_bytes()).raw(&[0]));
    for unit in 0..tree.units.len() {
        tree.edit(tree.units[unit].root, &[DW_AT_description], [stamp.clone()]);
    }
}
