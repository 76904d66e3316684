//! Follows the final code from each marker to the next, and ends the variables that went wrong.

use super::markers::{self, Item, Marker};
use super::{Assignment, Outline, Unit};
use mirpipe_plugin_api::ir::{
    Block, DebugForm, DebugOperand, DebugValue, Expression, Function, Inst, Var,
};
use mirpipe_plugin_api::{Anchor, Output};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// Removes the markers and mends the assignments. Returns the variables that it ended.
pub fn mend(function: &Function, outline: &Outline, output: &mut Output) -> BTreeSet<Var> {
    for (inst, _) in function.insts().filter(|(_, it)| markers::marker(&it.kind, outline).is_some())
    {
        output.remove(inst);
    }
    let items: Vec<_> =
        function.block_ids().map(|it| markers::items(function, it, outline)).collect();
    let mut present = vec![[false; 2]; outline.blocks.len()];
    let mut starts = Vec::new();
    for (block, items) in function.block_ids().zip(&items) {
        for (position, &(_, item)) in items.iter().enumerate() {
            let Item::Marker(marker) = item else { continue };
            present[marker.block.index()][usize::from(marker.is_end)] = true;
            starts.push((marker, block, position + 1));
        }
    }
    let (mut ways_in, items) = (vec![0; function.blocks.len()], &items);
    for next in function.block_ids().flat_map(|it| function[it].successors.iter()) {
        ways_in[next.index()] += 1;
    }
    let mut mender =
        Mender { function, outline, ways_in, items, present, repairs: Repairs::default() };
    for (marker, block, position) in starts {
        mender.follow(marker, block, position);
    }
    mender.repairs.apply(function, output)
}

struct Mender<'a> {
    function: &'a Function,
    outline: &'a Outline,
    /// By block, how many predecessors it has.
    ways_in: Vec<usize>,
    items: &'a [Vec<(Inst, Item)>],
    /// By block of the outline, whether its start and its end marker are anywhere.
    present: Vec<[bool; 2]>,
    repairs: Repairs,
}

/// What lay beyond one block of the outline.
#[derive(Default)]
struct Beyond {
    /// The blocks that have vanished, up to the first that remain.
    vanished: Vec<Block>,
    /// Those that remain, each with the vanished ones on the way to it.
    remaining: FxHashMap<Block, Vec<Block>>,
    /// The code of the vanished blocks, which another block now runs for them.
    merged: FxHashSet<u64>,
}

/// A way through the final code from a marker.
#[derive(Clone, Default)]
struct Path {
    assignments: Vec<Inst>,
    /// Where it entered code that other paths share, and how many assignments came before.
    shared: Option<(Anchor, usize)>,
}

impl Path {
    fn share(&mut self, at: Anchor) -> Anchor {
        self.shared.get_or_insert((at, self.assignments.len())).0
    }
}

impl Mender<'_> {
    fn follow(&mut self, from: Marker, block: Block, position: usize) {
        let own_end = Marker { is_end: true, ..from };
        let next = self.items[block.index()][position..].iter().find_map(|(_, item)| match item {
            Item::Marker(marker) => Some(*marker),
            Item::Assignment => None,
        });
        if !from.is_end && next == Some(own_end) {
            return;
        }
        let beyond = self.beyond(from.block);
        let (mut pending, mut seen) =
            (vec![(block, position, Path::default())], FxHashSet::default());
        while let Some((block, position, mut path)) = pending.pop() {
            if self.cross(from, &beyond, &self.items[block.index()][position..], &mut path) {
                for &next in self.function[block].successors.iter().filter(|&&it| seen.insert(it)) {
                    let mut path = path.clone();
                    if self.ways_in[next.index()] > 1 {
                        let first = self.function[next].insts.first();
                        path.share(first.map_or(Anchor::End(next), |&it| Anchor::Before(it)));
                    }
                    pending.push((next, 0, path));
                }
            }
        }
    }

    /// Takes `path` over `items`. Returns whether it goes on.
    fn cross(
        &mut self,
        from: Marker,
        beyond: &Beyond,
        items: &[(Inst, Item)],
        path: &mut Path,
    ) -> bool {
        for &(inst, item) in items {
            let Item::Marker(marker) = item else {
                path.assignments.push(inst);
                continue;
            };
            // An empty block's debug instructions may be saved twice, one copy after the other.
            if marker.block == from.block && marker.is_end != from.is_end {
                let is_loop = from.is_end && beyond.remaining.contains_key(&from.block);
                if !is_loop {
                    return false;
                }
            }
            let way = beyond.remaining.get(&marker.block).filter(|_| self.is_entry(marker, beyond));
            match way {
                Some(way) if from.is_end => {
                    let at = path.share(Anchor::Before(inst));
                    let lost = way.iter().flat_map(|it| &self.outline.blocks[it.index()].changes);
                    self.repairs.ends.extend(lost.map(|it| (at, it.unit)));
                }
                None if !marker.is_end => {
                    path.share(Anchor::Before(inst));
                    continue;
                }
                _ => self.strayed(from, beyond, path, inst),
            }
            return false;
        }
        true
    }

    /// Whether `marker` is the first that remains of its block, and that stands for itself alone.
    fn is_entry(&self, marker: Marker, beyond: &Beyond) -> bool {
        let code = self.outline.blocks[marker.block.index()].code;
        (!marker.is_end || !self.present[marker.block.index()][0])
            && !code.is_some_and(|code| beyond.merged.contains(&code))
    }

    /// Mends a `path` that ran through another block's code, up to the marker `end`.
    fn strayed(&mut self, from: Marker, beyond: &Beyond, path: &Path, end: Inst) {
        let assignment = |inst: Inst| self.function[inst].debug_value().map(Assignment::of);
        // What should have run: the rest of this block, or one of those that vanished.
        let own = (!from.is_end).then_some(from.block);
        let merged =
            beyond.vanished.iter().filter(|it| self.outline.blocks[it.index()].code.is_some());
        let meant: Vec<Block> = own.map_or_else(|| merged.copied().collect(), |own| vec![own]);
        let mut votes = FxHashMap::<Assignment, usize>::default();
        for block in &meant {
            let all: FxHashSet<_> = self.outline.blocks[block.index()].assignments.iter().collect();
            all.into_iter().for_each(|&it| *votes.entry(it).or_default() += 1);
        }

        let (mut at, private) = path.shared.map_or((None, 0), |(at, count)| (Some(at), count));
        let mut last = FxHashMap::<Unit, (Option<u64>, bool)>::default();
        for (position, &inst) in path.assignments.iter().enumerate() {
            let Some(made) = assignment(inst) else { continue };
            let is_private = position < private;
            let right =
                is_private || (made.value.is_some() && votes.get(&made) == Some(&meant.len()));
            if !right {
                self.repairs.foreign.insert(inst);
                at.get_or_insert(Anchor::Before(inst));
            }
            last.insert(made.unit, (made.value.filter(|_| right), is_private));
        }

        let at = at.unwrap_or(Anchor::Before(end));
        for block in own.iter().chain(&beyond.vanished) {
            for due in &self.outline.blocks[block.index()].changes {
                let unit = due.unit;
                let made = last.get(&unit).is_some_and(|&(value, is_private)| match due.value {
                    Some(_) => value == due.value,
                    None => is_private && Some(*block) == own,
                });
                if !made {
                    self.repairs.ends.push((at, unit));
                    // One that was right in passing must not outlast the assignment that is gone.
                    let passing = last.get(&unit).filter(|(value, _)| value.is_some());
                    self.repairs.ends.extend(passing.map(|_| (Anchor::Before(end), unit)));
                }
            }
        }
    }

    fn beyond(&self, block: Block) -> Beyond {
        let successors =
            |block: Block| self.outline.blocks[block.index()].successors.iter().copied();
        let remains = |block: Block| self.present[block.index()].contains(&true);
        let mut beyond = Beyond::default();
        for first in successors(block) {
            let (mut way, mut ends, mut pending) = (Vec::new(), Vec::new(), vec![first]);
            let mut seen = FxHashSet::default();
            while let Some(next) = pending.pop() {
                if remains(next) {
                    ends.push(next);
                } else if seen.insert(next) {
                    way.push(next);
                    pending.extend(successors(next));
                }
            }
            ends.into_iter().for_each(|end| beyond.remaining.entry(end).or_default().extend(&way));
            beyond.merged.extend(way.iter().filter_map(|it| self.outline.blocks[it.index()].code));
            beyond.vanished.extend(way);
        }
        beyond
    }
}

/// The edits that the paths call for.
#[derive(Default)]
struct Repairs {
    /// The assignments that run on a path which did not have them.
    foreign: BTreeSet<Inst>,
    /// Where a path lacks an assignment that it had.
    ends: Vec<(Anchor, Unit)>,
}

impl Repairs {
    fn apply(self, function: &Function, output: &mut Output) -> BTreeSet<Var> {
        let foreign = self.foreign.iter().filter_map(|&inst| {
            let value = function[inst].debug_value().filter(|value| !value.is_undef())?;
            Some((inst, (value.var, value.expression.fragment())))
        });
        let mut ends = self.ends;
        for (inst, unit) in foreign {
            output.remove(inst);
            ends.push((Anchor::Before(inst), unit));
        }
        let (mut done, mut ended) = (FxHashSet::default(), BTreeSet::new());
        for (at, (var, fragment)) in ends.into_iter().filter(|&end| done.insert(end)) {
            let Some(variable) = function.metadata.variables.get(var.index()) else { continue };
            let expression = Expression::default().with_fragment(fragment);
            let undef = DebugValue::new(var, DebugForm::Direct, expression, [DebugOperand::Undef]);
            output.insert_value(at, undef, variable.location);
            ended.insert(var);
        }
        ended
    }
}
