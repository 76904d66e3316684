//! The dominator tree, by the iteration of Cooper, Harvey and Kennedy.

use crate::Cfg;
use mirpipe_plugin_api::ir::Block;
use smallvec::SmallVec;
use std::ops::Range;

/// Which reachable blocks lie on every path to which.
#[derive(Clone, Debug)]
pub struct Dominators {
    parent: Vec<Block>,
    subtree: Vec<Range<u32>>,
}

impl Dominators {
    /// The dominators of `cfg`.
    pub fn new(cfg: &Cfg) -> Self {
        let parent = immediate_dominators(cfg);
        let order = cfg.reverse_post_order();
        let mut size = vec![0; parent.len()];
        for &block in order.iter().rev() {
            size[block.index()] += 1;
            if let Some(above) = parent[block.index()].get() {
                size[above.index()] += size[block.index()];
            }
        }
        // A parent precedes its children, so its range can grow by one child at a time.
        let mut subtree = vec![0..0; parent.len()];
        for &block in order {
            let start = parent[block.index()].get().map_or(0, |above| {
                let range = &mut subtree[above.index()];
                range.end += size[block.index()];
                range.end - size[block.index()]
            });
            subtree[block.index()] = start..start + 1;
        }
        Self { parent, subtree }
    }

    /// The immediate dominator of `block`; none for the entry and for unreachable blocks.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parent[block.index()].get()
    }

    /// The pre-order numbers of the blocks that `block` dominates, starting with its own.
    #[inline]
    pub fn subtree(&self, block: Block) -> Range<u32> {
        self.subtree[block.index()].clone()
    }

    /// Whether `block` is reachable and every path to it passes `above`, which may be itself.
    #[inline]
    pub fn dominates(&self, above: Block, block: Block) -> bool {
        let own = self.subtree(block);
        !own.is_empty() && self.subtree(above).contains(&own.start)
    }

    /// The nearest block that dominates both of two reachable ones.
    pub fn common(&self, a: Block, b: Block) -> Block {
        let mut above = std::iter::successors(Some(a), |&block| self.parent(block));
        above.find(|&block| self.dominates(block, b)).unwrap_or(a)
    }

    /// For each block, the joins at which its dominance ends.
    pub fn frontiers(&self, cfg: &Cfg) -> Vec<SmallVec<[Block; 2]>> {
        let mut frontiers = vec![SmallVec::<[Block; 2]>::new(); self.parent.len()];
        for &join in cfg.reverse_post_order() {
            for &predecessor in cfg.predecessors(join) {
                let mut at = predecessor;
                while at != self.parent[join.index()] && frontiers[at.index()].last() != Some(&join)
                {
                    frontiers[at.index()].push(join);
                    at = self.parent[at.index()];
                }
            }
        }
        frontiers
    }
}

fn immediate_dominators(cfg: &Cfg) -> Vec<Block> {
    let mut parent = vec![Block::NONE; cfg.block_count()];
    let Some((&entry, others)) = cfg.reverse_post_order().split_first() else { return parent };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in others {
            // Latest first, so that a join of many blocks walks up the tree only once.
            let predecessors = cfg.predecessors(block).iter().rev().copied();
            let common = predecessors
                .filter(|&from| from == entry || parent[from.index()] != Block::NONE)
                .reduce(|a, b| common_dominator(cfg, &parent, a, b))
                .unwrap_or(entry);
            changed |= std::mem::replace(&mut parent[block.index()], common) != common;
        }
    }
    parent
}

fn common_dominator(cfg: &Cfg, parent: &[Block], mut a: Block, mut b: Block) -> Block {
    while a != b {
        let later = if cfg.rank(a) > cfg.rank(b) { &mut a } else { &mut b };
        *later = parent[later.index()];
    }
    a
}

#[cfg(test)]
mod tests {
    use super::*;
    use mirpipe_plugin_api::ir::{BasicBlock, Function};

    fn random_function(random: &mut fastrand::Rng) -> Function {
        let count = random.usize(1..12);
        let block = |_| BasicBlock {
            successors: (0..random.usize(0..4))
                .map(|_| Block::new(random.usize(..count)))
                .collect(),
            ..BasicBlock::default()
        };
        Function { blocks: (0..count).map(block).collect(), ..Function::default() }
    }

    fn reaches(function: &Function, goal: Block, avoiding: Block) -> bool {
        let (mut seen, mut pending) = (vec![avoiding], vec![Block(0)]);
        while let Some(block) = pending.pop() {
            if !seen.contains(&block) {
                seen.push(block);
                pending.extend(function[block].successors.iter());
            }
        }
        seen[1..].contains(&goal)
    }

    #[test]
    fn regions_cover_the_order_and_hold_their_back_edges() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let cfg = Cfg::new(&random_function(&mut random));
            assert_eq!(cfg.regions().collect::<Vec<_>>().concat(), cfg.reverse_post_order());
            for region in cfg.regions() {
                for &block in region {
                    let (forward, back) = cfg.forward_and_back(block);
                    assert!(forward.iter().all(|&from| cfg.rank(from) < cfg.rank(block)));
                    assert!(back.iter().all(|from| region.contains(from)));
                    assert!(back.iter().all(|&from| cfg.rank(from) >= cfg.rank(block)));
                }
            }
        }
    }

    #[test]
    fn dominators_and_frontiers_match_their_definitions() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let function = random_function(&mut random);
            let cfg = Cfg::new(&function);
            let dominators = Dominators::new(&cfg);
            let frontiers = dominators.frontiers(&cfg);
            for a in function.block_ids() {
                for b in function.block_ids() {
                    let expected = reaches(&function, b, Block::NONE) && !reaches(&function, b, a);
                    assert_eq!(dominators.dominates(a, b), expected);
                    let enters = cfg.predecessors(b).iter().any(|&p| dominators.dominates(a, p));
                    assert_eq!(frontiers[a.index()].contains(&b), enters && (a == b || !expected));
                }
            }
        }
    }
}
