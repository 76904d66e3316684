//! Finds code that runs iterations of a source loop without the shadows of that loop.
//!
//! The vectoriser copies a loop's body without its records. Read literally, the shadows from before
//! the loop would then hold in it and after it.

use crate::copies::{Copies, CopyId};
use mirpipe_analysis::source::{Body, Loop, Loops, Step};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::Block;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Code that iterates: a loop, or a block that does several iterations at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Region {
    Loop(Loop),
    Vectors(Block),
}

pub struct Lapses<'a> {
    body: &'a Body<'a>,
    copies: &'a Copies<'a>,
    pub loops: Loops,
    /// By copy and source loop, the code that runs it.
    regions: FxHashMap<(CopyId, Loop), SmallVec<[Region; 2]>>,
}

impl<'a> Lapses<'a> {
    pub fn new(body: &'a Body<'a>, copies: &'a Copies<'a>) -> Self {
        let loops = Loops::new(&body.cfg, &body.dominators);
        let mut lapses = Self { body, copies, loops, regions: FxHashMap::default() };
        for index in body.instructions() {
            let block = body.block(index);
            let region = match lapses.loops.of(block) {
                Some(own) if lapses.may_leave(own, index) => Region::Loop(own),
                _ if is_vector_operation(body, index) => Region::Vectors(block),
                _ => continue,
            };
            if let Some(source) = lapses.source_loop(index) {
                let known = lapses.regions.entry(source).or_default();
                known.extend(Some(region).filter(|region| known.last() != Some(region)));
            }
        }
        lapses.regions.values_mut().for_each(|regions| drop_inner(&lapses.loops, regions));
        lapses
    }

    fn may_leave(&self, own: Loop, index: u32) -> bool {
        let mut successors = self.body.instruction(index).blocks.iter();
        self.body.opcode(index) == "br" && successors.any(|&to| !self.loops.contains(own, to))
    }

    /// The innermost source loop that an instruction stems from.
    pub fn source_loop(&self, index: u32) -> Option<(CopyId, Loop)> {
        self.copies.scopes(index).find_map(|(scope, location)| {
            let copy =
                self.copies.of(scope).filter(|&it| !self.copies.all[it].assignments.has_origins)?;
            let sites = self.copies.sites(copy, index, location).into_iter();
            Some((copy, sites.filter_map(|site| self.copies.site(copy, site).inside).min()?))
        })
    }

    /// Whether some loop still runs the source loop `inside`.
    pub fn iterates(&self, copy: CopyId, inside: Loop) -> bool {
        let mut regions = self.regions.get(&(copy, inside)).into_iter().flatten();
        self.copies.all[copy].assignments.has_origins
            || regions.any(|region| matches!(region, Region::Loop(_)))
    }

    /// Whether `block` is in a loop that runs the `source` loop.
    pub fn runs(&self, source: (CopyId, Loop), block: Block) -> bool {
        let mut regions = self.regions.get(&source).into_iter().flatten();
        regions
            .any(|region| matches!(*region, Region::Loop(own) if self.loops.contains(own, block)))
    }

    /// Whether an instruction of a source loop is outside all the loops that still run that one.
    pub fn has_left_its_loop(&self, index: u32) -> bool {
        self.source_loop(index).is_some_and(|(copy, inside)| {
            self.iterates(copy, inside) && !self.runs((copy, inside), self.body.block(index))
        })
    }

    /// The source loop `inside` and those around it, through inlined calls too.
    pub fn around(
        &self,
        copy: CopyId,
        inside: Option<Loop>,
    ) -> impl Iterator<Item = (CopyId, Loop)> {
        let outwards = std::iter::successors(Some((copy, inside)), |&(copy, _)| {
            let (outer, location) = self.copies.caller(copy)?;
            let sites = self.copies.sites_at(outer, location, true).into_iter();
            Some((outer, sites.filter_map(|site| self.copies.site(outer, site).inside).min()))
        });
        outwards.flat_map(|(copy, inside)| {
            let loops = self.copies.all[copy].assignments.loops.outwards(inside);
            loops.map(move |source| (copy, source))
        })
    }

    /// The steps from which a leaf of the loop `inside` is out of date, given those of its `shadows`.
    pub fn of(&self, copy: CopyId, inside: Option<Loop>, shadows: &[Step]) -> Vec<Step> {
        if self.regions.is_empty() {
            return Vec::new();
        }
        let blocks: SmallVec<[Block; 4]> =
            shadows.iter().map(|&step| self.body.block_at(step)).collect();
        let has_shadow = |own| blocks.iter().any(|&block| self.loops.contains(own, block));
        let sources = self.around(copy, inside);
        let lapsed = sources.filter_map(|source| self.regions.get(&source)).flatten().filter_map(
            |&region| match region {
                Region::Loop(own) => (!has_shadow(own)).then(|| self.loops.headers[own as usize]),
                Region::Vectors(block) => {
                    let is_followed =
                        blocks.contains(&block) || self.loops.of(block).is_some_and(has_shadow);
                    (!is_followed).then_some(block)
                }
            },
        );
        lapsed.map(|block| self.body.start(block)).collect()
    }
}

/// A loop inside another of the same source loop is an inner one that can leave both.
fn drop_inner(loops: &Loops, regions: &mut SmallVec<[Region; 2]>) {
    let all: FxHashSet<Region> = regions.iter().copied().collect();
    regions.retain(|&mut region| match region {
        Region::Loop(own) => {
            !loops.tree.outwards(Some(own)).skip(1).any(|it| all.contains(&Region::Loop(it)))
        }
        Region::Vectors(_) => true,
    });
}

fn is_vector_operation(body: &Body, index: u32) -> bool {
    let instruction = body.instruction(index);
    match (body.opcode(index), instruction.operands.first()) {
        ("store", Some(&SourceValue::Instruction(stored))) => body.instruction(stored).bits == 0,
        ("store", stored) => stored == Some(&SourceValue::Other),
        ("load" | "add" | "sub" | "mul" | "and" | "or" | "xor" | "fadd" | "fmul", _) => {
            instruction.bits == 0
        }
        _ => false,
    }
}
