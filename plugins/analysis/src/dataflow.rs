//! The one dataflow engine, for machine blocks and IR blocks alike.
//!
//! It visits blocks in reverse post-order, so only the back edges into a loop header are unknown
//! when it gets there. The analysis assumes something of them, the loop is run, and each assumption
//! that the run contradicts is revised. A run that contradicts none is right by induction over the
//! iterations. If that takes too many runs, every header gives up and assumes nothing.
//!
//! An analysis with one state for each block implements [`Domain`], and calls [`solve`]. One that
//! keeps its states in a sparse or shared form implements [`Analysis`], and calls [`settle`].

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

/// The states of a forward analysis, and what blocks do to them.
pub trait Domain {
    /// What is known at one point.
    type State: Clone + PartialEq;

    /// The state on entry to the function.
    fn entry(&mut self) -> Self::State;

    /// A state that is true at the start of `block` however it is reached.
    fn unknown(&mut self, block: Block) -> Self::State;

    /// Weakens `state`, at the start of `block`, so that it also holds on an edge that has `other`.
    fn join(&mut self, block: Block, state: &mut Self::State, other: &Self::State);

    /// Turns the state at the start of `block` into that at its end.
    fn transfer(&mut self, block: Block, state: &mut Self::State);
}

/// By block, the state at its start, or `None` if the entry does not reach it.
pub fn solve<D: Domain>(cfg: &Cfg, domain: &mut D) -> Vec<Option<D::State>> {
    let none = vec![None; cfg.block_count()];
    let mut dense = Dense { cfg, domain, starts: none.clone(), ends: none };
    cfg.regions().for_each(|region| settle(cfg, region, &mut dense));
    dense.starts
}

/// A header's assumption is the start that it had in the run before.
struct Dense<'a, D: Domain> {
    cfg: &'a Cfg,
    domain: &'a mut D,
    starts: Vec<Option<D::State>>,
    ends: Vec<Option<D::State>>,
}

impl<D: Domain> Dense<'_, D> {
    /// `state`, joined with the ends of the blocks `from`.
    fn joined(
        &mut self,
        block: Block,
        state: Option<D::State>,
        from: &[Block],
    ) -> Option<D::State> {
        let mut ends = from.iter().filter_map(|from| self.ends[from.index()].as_ref());
        let mut state = state.or_else(|| ends.next().cloned())?;
        ends.for_each(|end| self.domain.join(block, &mut state, end));
        Some(state)
    }
}

impl<D: Domain> Analysis for Dense<'_, D> {
    const MAX_RUNS: u32 = 32;

    fn visit(&mut self, block: Block) {
        let assumed = self.starts[block.index()].take().filter(|_| self.cfg.is_header(block));
        let start = assumed.or_else(|| (block.index() == 0).then(|| self.domain.entry()));
        let start = self.joined(block, start, self.cfg.forward_and_back(block).0);
        let mut end = start.clone();
        end.iter_mut().for_each(|state| self.domain.transfer(block, state));
        (self.starts[block.index()], self.ends[block.index()]) = (start, end);
    }

    fn revise(&mut self, header: Block) -> bool {
        let assumed = self.starts[header.index()].clone();
        let revised = self.joined(header, assumed, self.cfg.forward_and_back(header).1);
        std::mem::replace(&mut self.starts[header.index()], revised) != self.starts[header.index()]
    }

    fn give_up(&mut self, header: Block) {
        self.starts[header.index()] = Some(self.domain.unknown(header));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The most times that block 2 has run, which stops counting at a cap.
    struct Count(u32);

    impl Domain for Count {
        type State = u32;

        fn entry(&mut self) -> u32 {
            0
        }

        fn unknown(&mut self, _: Block) -> u32 {
            u32::MAX
        }

        fn join(&mut self, _: Block, state: &mut u32, other: &u32) {
            *state = (*state).max(*other);
        }

        fn transfer(&mut self, block: Block, state: &mut u32) {
            *state += u32::from(block.index() == 2 && *state < self.0);
        }
    }

    #[test]
    fn a_loop_settles_or_else_assumes_nothing() {
        let successors = [&[1][..], &[2, 3], &[1], &[], &[3]];
        let successors = successors.map(|all| Vec::from_iter(all.iter().copied().map(Block)));
        let cfg = Cfg::of(5, |block| &successors[block.index()]);
        let starts = |count| [Some(0), Some(count), Some(count), Some(count), None];
        assert_eq!(solve(&cfg, &mut Count(5)), starts(5));
        assert_eq!(solve(&cfg, &mut Count(1000)), starts(u32::MAX));
    }
}
