//! The control-flow graph.

use mirpipe_plugin_api::ir::{Block, Function};
use smallvec::SmallVec;

/// Predecessors and reverse post-order, of the blocks that the entry reaches.
#[derive(Clone, Debug)]
pub struct Cfg {
    predecessors: Vec<SmallVec<[Block; 2]>>,
    /// By block, how many of its predecessors come before it in `order`.
    forward: Vec<u32>,
    order: Vec<Block>,
    rank: Vec<u32>,
}

const UNREACHABLE: u32 = u32::MAX;

impl Cfg {
    /// The graph of `function`, whose first block is its entry.
    pub fn new(function: &Function) -> Self {
        Self::of(function.blocks.len(), |block| &function[block].successors)
    }

    /// The graph of `count` blocks with these `successors`. The first block is its entry.
    pub fn of<'a>(count: usize, successors: impl Fn(Block) -> &'a [Block]) -> Self {
        let order = reverse_post_order(count, &successors);
        let mut rank = vec![UNREACHABLE; count];
        let mut predecessors = vec![SmallVec::<[Block; 2]>::new(); count];
        let mut forward = vec![0; count];
        for (position, &block) in order.iter().enumerate() {
            rank[block.index()] = position as u32;
            forward[block.index()] = predecessors[block.index()].len() as u32;
            for successor in successors(block) {
                let list = &mut predecessors[successor.index()];
                if list.last() != Some(&block) {
                    list.push(block);
                }
            }
        }
        Self { predecessors, forward, order, rank }
    }

    /// The number of blocks, reachable or not.
    pub fn block_count(&self) -> usize {
        self.rank.len()
    }

    /// The reachable predecessors of `block`, each once, in reverse post-order.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    /// The reachable blocks, each after all its predecessors but those along a back edge.
    pub fn reverse_post_order(&self) -> &[Block] {
        &self.order
    }

    /// The position of `block` in reverse post-order.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block.index()]
    }

    /// Whether the entry reaches `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank(block) != UNREACHABLE
    }

    /// The predecessors of `block` that come before it in reverse post-order, and the others.
    #[inline]
    pub fn forward_and_back(&self, block: Block) -> (&[Block], &[Block]) {
        self.predecessors(block).split_at(self.forward[block.index()] as usize)
    }

    /// Whether a back edge enters `block`.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        !self.forward_and_back(block).1.is_empty()
    }

    /// The reverse post-order, cut into the shortest runs that no back edge enters or leaves.
    pub fn regions(&self) -> impl Iterator<Item = &[Block]> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let (mut next, mut last) = (start, start);
            while next <= last {
                let latch = self.predecessors(*self.order.get(next)?).last();
                last = last.max(latch.map_or(0, |&latch| self.rank(latch) as usize));
                next += 1;
            }
            Some(&self.order[std::mem::replace(&mut start, next)..next])
        })
    }
}

fn reverse_post_order<'a>(count: usize, successors: impl Fn(Block) -> &'a [Block]) -> Vec<Block> {
    let mut order = Vec::with_capacity(count);
    let mut seen = vec![false; count];
    let mut path: Vec<(Block, usize)> =
        (0..count.min(1)).map(|entry| (Block::new(entry), 0)).collect();
    while let Some((block, next)) = path.last_mut() {
        seen[block.index()] = true;
        match successors(*block).get(*next) {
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
