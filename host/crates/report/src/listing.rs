//! A function's instructions as text, with their places in the source.

use crate::{Extent, names};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::Point;
use mirpipe_plugin_api::ir::{Function, Inst, Loc, Metadata, ScopeKind};
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};

/// The instructions that emit code.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Listing {
    pub(crate) sites: Vec<Site>,
    pub(crate) rows: Vec<Row>,
    /// Each block's label, after the index of its first row.
    blocks: Vec<(usize, String)>,
}

/// An instruction's address and text, and the index of its site.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Row(pub u64, pub String, pub Option<usize>);

/// A source line, in one inlined copy of its function.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Site {
    pub file: String,
    pub line: u32,
    function: String,
    /// The site of the call that was inlined.
    caller: Option<usize>,
}

impl Listing {
    pub(crate) fn new(
        function: &Function,
        target: &dyn Target,
        address: impl Fn(Point) -> u64,
    ) -> Self {
        let (mut listing, mut known) = (Self::default(), HashMap::new());
        for block in function.blocks.iter() {
            // An unnamed block of the IR goes by a number, which says nothing here.
            let name = Some(&function.metadata[block.name]).filter(|it| it.parse::<u32>().is_err());
            let name = name.unwrap_or_default();
            let dot = if name.is_empty() { "" } else { "." };
            listing.blocks.push((listing.rows.len(), format!("bb.{}{dot}{name}", block.number)));
            for &inst in block.insts.iter().filter(|&&inst| function[inst].emits_code()) {
                let site = listing.site(&function.metadata, function[inst].location, &mut known);
                let text = instruction_text(function, inst, target).unwrap_or_default();
                let address = address(Point::before(listing.rows.len() as u32));
                listing.rows.push(Row(address, text, site));
            }
        }
        listing
    }

    fn site(
        &mut self,
        metadata: &Metadata,
        location: Loc,
        known: &mut HashMap<Site, usize>,
    ) -> Option<usize> {
        let scope = |at: Loc| metadata.scopes.get(metadata[at].scope.index());
        let calls = std::iter::successors(location.get(), |&at| scope(at)?.inlined_at.get());
        calls.collect::<Vec<_>>().into_iter().rev().fold(None, |caller, at| {
            let function =
                std::iter::successors(scope(at), |inner| metadata.scopes.get(inner.parent.index()))
                    .find(|scope| scope.kind == ScopeKind::Subprogram)
                    .map_or(String::new(), |scope| names::folded(&metadata[scope.name]));
            let (file, line) = (metadata[metadata[at].file].into(), metadata[at].line);
            Some(*known.entry(Site { file, line, function, caller }).or_insert_with_key(|site| {
                self.sites.push(site.clone());
                self.sites.len() - 1
            }))
        })
    }

    /// The lines of `file` that `extent` is the code of, inside `depth` inlined calls.
    pub(crate) fn lines(&self, extent: Extent, file: &str, depth: usize) -> Vec<u32> {
        let lines: BTreeSet<_> = self.places(extent, file, depth).map(|it| it.1).collect();
        lines.into_iter().collect()
    }

    /// The address of each instruction that has such a line, and that line.
    pub(crate) fn places(
        &self,
        extent: Extent,
        file: &str,
        depth: usize,
    ) -> impl Iterator<Item = (u64, u32)> {
        let first = self.rows.partition_point(|row| row.0 <= extent.start).saturating_sub(1);
        let own = move |row: &Row| {
            let calls: Vec<_> = std::iter::successors(row.2, |&at| self.sites[at].caller).collect();
            let site = &self.sites[*calls.iter().rev().nth(depth)?];
            (site.file == file && site.line != 0).then_some((row.0, site.line))
        };
        self.rows[first..].iter().take_while(move |row| row.0 < extent.end).filter_map(own)
    }
}

/// An instruction without the operands and notes that only a compiler cares about.
pub(crate) fn instruction_text(
    function: &Function,
    inst: Inst,
    target: &dyn Target,
) -> Option<String> {
    function.instructions.get(inst.index())?;
    let mut text = mirpipe_mir::print_instruction(function, inst, target);
    let notes = [" implicit", " debug-instr-number", " debug-location", " :: "];
    text.truncate(notes.iter().filter_map(|note| text.find(note)).min().unwrap_or(text.len()));
    let text = text.trim().trim_end_matches(',').replace("killed ", "").replace("renamable ", "");
    Some(names::within(&text))
}
