//! The one dataflow engine, for machine blocks and IR blocks alike.
//!
//! It visits blocks in reverse post-order, so only the back edges into a loop header are unknown
//! when it gets there. The analysis assumes something of them, the loop is run, and each assumption
//! that the run contradicts is revised. A run that contradicts none is right by induction over the
//! iterations. If that takes too many runs, every header gives up and assumes nothing.

use crate::Cfg;
use mirpipe_plugin_api::ir::Block;

/// An analysis that stores its own states and assumptions.
pub trait Analysis {
    /// After this many runs, a loop that has not settled gives up.
    const MAX_RUNS: u32;

    /// Joins the forward edges into `block` with any assumption about its back edges, and applies
    /// the block's transfer function.
    fn visit(&mut self, block: Block);

    /// Revises the assumption of `header` if its back edges contradict it, and says whether they do.
    fn revise(&mut self, header: Block) -> bool;

    /// Makes `header` assume nothing, which no back edge can contradict.
    fn give_up(&mut self, header: Block);

    /// Prepares for another run over the same blocks.
    fn restart(&mut self) {}
}

/// Runs `analysis` over `blocks`, which are in reverse post-order, until its assumptions hold.
pub fn settle<A: Analysis>(cfg: &Cfg, blocks: &[Block], analysis: &mut A) {
    let headers = || blocks.iter().copied().filter(|&block| cfg.is_header(block));
    for runs in 1.. {
        blocks.iter().for_each(|&block| analysis.visit(block));
        if runs > A::MAX_RUNS || headers().filter(|&header| analysis.revise(header)).count() == 0 {
            return;
        }
        if runs == A::MAX_RUNS {
            headers().for_each(|header| analysis.give_up(header));
        }
        analysis.restart();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The most times that a loop has run, which stops counting at a cap.
    struct Count {
        cap: u32,
        assumed: u32,
        latch: u32,
    }

    impl Analysis for Count {
        const MAX_RUNS: u32 = 32;

        fn visit(&mut self, _: Block) {
            self.latch = self.assumed + u32::from(self.assumed < self.cap);
        }

        fn revise(&mut self, _: Block) -> bool {
            std::mem::replace(&mut self.assumed, self.latch) != self.latch
        }

        fn give_up(&mut self, _: Block) {
            self.assumed = u32::MAX;
        }
    }

    #[test]
    fn a_loop_settles_or_else_assumes_nothing() {
        let successors = [&[Block(1)][..], &[Block(1), Block(2)], &[]];
        let cfg = Cfg::of(3, |block| successors[block.index()]);
        for (cap, result) in [(5, 5), (1000, u32::MAX)] {
            let mut count = Count { cap, assumed: 0, latch: 0 };
            settle(&cfg, &[Block(1)], &mut count);
            assert_eq!((count.assumed, count.latch), (result, result));
        }
    }
}
