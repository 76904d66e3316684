//! The control-flow graph.

use mirpipe_plugin_api::ir::{Block, Function};
use smallvec::SmallVec;

/// Predecessors and reverse post-order, of the blocks that the entry reaches.
#[derive(Clone, Debug)]
pub struct Cfg {
    predecessors: Vec<SmallVec<[Block; 2]>>,
    order: Vec<Block>,
    rank: Vec<u32>,
}

const UNREACHABLE: u32 = u32::MAX;

impl Cfg {
    /// The graph of `function`, whose first block is its entry.
    pub fn new(function: &Function) -> Self {
        let order = reverse_post_order(function);
        let mut rank = vec![UNREACHABLE; function.blocks.len()];
        let mut predecessors = vec![SmallVec::new(); function.blocks.len()];
        for (position, &block) in order.iter().enumerate() {
            rank[block.index()] = position as u32;
            for successor in function[block].successors.iter() {
                let list: &mut SmallVec<[Block; 2]> = &mut predecessors[successor.index()];
                if list.last() != Some(&block) {
                    list.push(block);
                }
            }
        }
        Self { predecessors, order, rank }
    }

    /// The number of blocks, reachable or not.
    pub fn block_count(&self) -> usize {
        self.rank.len()
    }

    /// The reachable predecessors of `block`, each once, in reverse post-order.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    /// The reachable blocks, each after all its predecessors but those along a back edge.
    pub fn reverse_post_order(&self) -> &[Block] {
        &self.order
    }

    /// The position of `block` in reverse post-order.
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block.index()]
    }

    /// Whether the entry reaches `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank(block) != UNREACHABLE
    }

    /// The predecessors of `block` that come before it in reverse post-order, and the others.
    pub fn forward_and_back(&self, block: Block) -> (&[Block], &[Block]) {
        let all = self.predecessors(block);
        all.split_at(all.partition_point(|&from| self.rank(from) < self.rank(block)))
    }
}

fn reverse_post_order(function: &Function) -> Vec<Block> {
    let mut order = Vec::with_capacity(function.blocks.len());
    let mut seen = vec![false; function.blocks.len()];
    let mut path: Vec<(Block, usize)> =
        function.block_ids().take(1).map(|entry| (entry, 0)).collect();
    while let Some((block, next)) = path.last_mut() {
        seen[block.index()] = true;
        match function[*block].successors.get(*next) {
            Some(&successor) => {
                *next += 1;
                if !seen[successor.index()] {
                    path.push((successor, 0));
                }
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
