//! The natural loops of a function.

use crate::{Cfg, Dominators};
use mirpipe_plugin_api::ir::Block;
use serde::{Deserialize, Serialize};

/// A loop. Its number is lower than those of the loops around it.
pub type Loop = u32;

/// By loop, the one around it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoopTree(Vec<Option<Loop>>);

impl LoopTree {
    /// The loop `inner`, and those around it.
    pub fn outwards(&self, inner: Option<Loop>) -> impl Iterator<Item = Loop> + use<'_> {
        std::iter::successors(inner, |&each| *self.0.get(each as usize)?)
    }

    /// Whether `inner` is the loop `outer`, or lies in it.
    pub fn is_within(&self, inner: Option<Loop>, outer: Loop) -> bool {
        self.outwards(inner).any(|each| each == outer)
    }
}

/// Which loops each block is in.
pub struct Loops {
    /// How they nest.
    pub tree: LoopTree,
    /// By loop, its header.
    pub headers: Vec<Block>,
    innermost: Vec<Option<Loop>>,
}

impl Loops {
    /// The loops of `cfg`.
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let innermost = vec![None; cfg.block_count()];
        let mut loops = Self { tree: LoopTree::default(), headers: Vec::new(), innermost };
        for &header in cfg.reverse_post_order().iter().rev() {
            let back = cfg.forward_and_back(header).1.iter().copied();
            let latches: Vec<_> = back.filter(|&from| dominators.dominates(header, from)).collect();
            if !latches.is_empty() {
                loops.add(cfg, header, latches);
            }
        }
        loops
    }

    /// Adds the loop of `header`, all of whose inner loops are known.
    fn add(&mut self, cfg: &Cfg, header: Block, mut pending: Vec<Block>) {
        let new = self.headers.len() as Loop;
        self.headers.push(header);
        self.tree.0.push(None);
        self.innermost[header.index()] = Some(new);
        while let Some(block) = pending.pop() {
            match self.tree.outwards(self.of(block)).last() {
                Some(known) if known == new => {}
                Some(inner) => {
                    self.tree.0[inner as usize] = Some(new);
                    pending.extend(cfg.predecessors(self.headers[inner as usize]));
                }
                None => {
                    self.innermost[block.index()] = Some(new);
                    pending.extend(cfg.predecessors(block));
                }
            }
        }
    }

    /// The innermost loop that has `block`.
    pub fn of(&self, block: Block) -> Option<Loop> {
        self.innermost[block.index()]
    }

    /// Whether `block` is in the loop `outer`.
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        self.tree.is_within(self.of(block), outer)
    }
}
