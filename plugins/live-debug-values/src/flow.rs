//! Carries one variable's claims from its assignments to the start of every block.
//!
//! Claims can differ only at the iterated dominance frontier of the assigning blocks; any other
//! block inherits from its dominator. Beyond their common dominator some path has no assignment,
//! so the frontier is not followed there.
//!
//! A loop header first assumes the claim that enters the loop, and the dataflow engine revises that
//! until it is what the header's edges merge to.

use crate::claim::{Cause, Claim, Position, Step};
use crate::merge::merge;
use mirpipe_analysis::dataflow::{self, Analysis};
use mirpipe_analysis::values::Trace;
use mirpipe_analysis::{Cfg, Dominators};
use mirpipe_plugin_api::ir::Block;
use smallvec::SmallVec;
use std::ops::Range;

/// How often a header may ignore back edges that perhaps only reflect a wrong assumption.
const HOPEFUL_TRIES: u8 = 5;
/// How often a header may change its assumption before it gives up.
const MAX_TRIES: u8 = 8;

const UNASSIGNED: Claim = Claim::Lost(Cause::Unassigned);

/// A block that assigns the variable or joins different claims.
#[derive(Clone, Copy)]
struct Event {
    block: Block,
    /// The event of its nearest dominator that has one.
    above: Option<u32>,
    /// What its forward edges merge to.
    entering: Claim,
    joined: Option<Claim>,
    assigned: Option<Claim>,
    tries: u8,
}

/// One variable's claims at the ends of blocks.
#[derive(Default)]
pub struct Flow {
    events: SmallVec<[Event; 2]>,
    /// From each pre-order number of the dominator tree on, the nearest dominating event.
    segments: SmallVec<[(u32, Option<u32>); 4]>,
}

impl Flow {
    fn nearest(&self, dominators: &Dominators, block: Block) -> Option<u32> {
        let subtree = dominators.subtree(block);
        let after = self.segments.partition_point(|&(start, _)| start <= subtree.start);
        self.segments[..after].last().filter(|_| !subtree.is_empty())?.1
    }

    fn leaving(&self, event: Option<u32>) -> Claim {
        let event = event.map(|index| &self.events[index as usize]);
        event.and_then(|event| event.assigned.or(event.joined)).unwrap_or(UNASSIGNED)
    }

    /// The claim at the start of `block`.
    fn at_start(&self, dominators: &Dominators, block: Block) -> Claim {
        let nearest = self.nearest(dominators, block);
        match nearest.map(|index| &self.events[index as usize]) {
            Some(event) if event.block == block => {
                event.joined.unwrap_or_else(|| self.leaving(event.above))
            }
            _ => self.leaving(nearest),
        }
    }

    /// The pre-order numbers of some blocks that start with the same claim as `block`.
    pub fn steady(&self, dominators: &Dominators, block: Block) -> Range<u32> {
        let number = dominators.subtree(block).start;
        let (before, after) =
            self.segments.split_at(self.segments.partition_point(|it| it.0 <= number));
        // A segment's first block may be an event's own.
        let start = before.last().map_or(0, |it| it.0) + 1;
        if number < start { 0..0 } else { start..after.first().map_or(u32::MAX, |it| it.0) }
    }

    /// The claim just before `at`, where `steps` are those that it was solved from.
    pub fn before(&self, dominators: &Dominators, steps: &[Step], at: Position) -> Claim {
        let earlier = steps[..steps.partition_point(|step| step.at < at)].last();
        let own = earlier.filter(|step| step.at.block == at.block);
        own.map_or_else(|| self.at_start(dominators, at.block), |step| step.claim)
    }

    fn edges(&self, dominators: &Dominators, from: &[Block]) -> SmallVec<[(Block, Claim); 4]> {
        from.iter().map(|&block| (block, self.leaving(self.nearest(dominators, block)))).collect()
    }

    /// Sorts the events by the dominator tree, and builds `segments`.
    fn index(&mut self, dominators: &Dominators) {
        self.events.sort_unstable_by_key(|event| dominators.subtree(event.block).start);
        let mut path = SmallVec::<[(u32, u32); 8]>::new();
        for index in 0..=self.events.len() {
            let subtree = self
                .events
                .get(index)
                .map_or(u32::MAX..u32::MAX, |event| dominators.subtree(event.block));
            while let Some(&(end, _)) = path.last().filter(|&&(end, _)| end <= subtree.start) {
                path.pop();
                self.segments.push((end, path.last().map(|&(_, event)| event)));
            }
            if let Some(event) = self.events.get_mut(index) {
                event.above = path.last().map(|&(_, event)| event);
                self.segments.push((subtree.start, Some(index as u32)));
                path.push((subtree.end, index as u32));
            }
        }
    }
}

/// Solves the flows of one function.
pub struct Solver<'a> {
    pub cfg: &'a Cfg,
    pub dominators: Dominators,
    frontiers: Vec<SmallVec<[Block; 2]>>,
    /// By block, its event in the flow being solved.
    event_of: Vec<Option<u32>>,
}

impl<'a> Solver<'a> {
    pub fn new(cfg: &'a Cfg) -> Self {
        let dominators = Dominators::new(cfg);
        Self {
            cfg,
            frontiers: dominators.frontiers(cfg),
            dominators,
            event_of: vec![None; cfg.block_count()],
        }
    }

    /// The flow of a variable of `bits` from `steps`, which are in layout order.
    pub fn solve(&mut self, trace: &mut Trace<'_>, steps: &[Step], bits: u16) -> Flow {
        let mut flow = self.place_events(steps);
        flow.index(&self.dominators);
        let joins = flow.events.iter().filter(|event| event.joined.is_some());
        let mut joins: SmallVec<[Block; 8]> = joins.map(|event| event.block).collect();
        joins.sort_unstable_by_key(|&block| self.cfg.rank(block));
        let revised = SmallVec::new();
        let mut analysis = Joins { solver: self, trace, flow, bits, revised };
        dataflow::settle(self.cfg, &joins, &mut analysis);
        analysis.flow
    }

    /// Merges the forward edges of a join. A header starts over when what enters it changes.
    fn enter(&self, trace: &mut Trace<'_>, flow: &mut Flow, index: usize, bits: u16) {
        let Event { block, tries, .. } = flow.events[index];
        let edges = flow.edges(&self.dominators, self.cfg.forward_and_back(block).0);
        let entering = merge(trace, block, &edges, bits);
        let event = &mut flow.events[index];
        if std::mem::replace(&mut event.entering, entering) != entering && tries < MAX_TRIES {
            event.joined = Some(entering);
        }
    }

    fn place_events(&mut self, steps: &[Step]) -> Flow {
        let mut flow = Flow::default();
        let mut event = |flow: &mut Flow, block: Block| {
            *self.event_of[block.index()].get_or_insert_with(|| {
                flow.events.push(Event {
                    block,
                    above: None,
                    entering: UNASSIGNED,
                    joined: None,
                    assigned: None,
                    tries: 0,
                });
                flow.events.len() as u32 - 1
            }) as usize
        };
        for step in steps.iter().filter(|step| self.cfg.is_reachable(step.at.block)) {
            let index = event(&mut flow, step.at.block);
            flow.events[index].assigned = Some(step.claim);
        }
        let assigning = flow.events.iter().map(|event| event.block);
        let Some(top) = assigning.reduce(|a, b| self.dominators.common(a, b)) else { return flow };
        let is_inside = |join: &&Block| **join != top && self.dominators.dominates(top, **join);
        let mut done = 0;
        while let Some(&Event { block, .. }) = flow.events.get(done) {
            for &join in self.frontiers[block.index()].iter().filter(is_inside) {
                let index = event(&mut flow, join);
                flow.events[index].joined = Some(UNASSIGNED);
            }
            done += 1;
        }
        flow.events.iter().for_each(|event| self.event_of[event.block.index()] = None);
        flow
    }

    /// The next assumption for a loop header whose edges contradict its present one.
    fn revise(&self, trace: &mut Trace<'_>, flow: &Flow, index: usize, bits: u16) -> Option<Claim> {
        let Event { block, joined, tries, .. } = flow.events[index];
        let (forward, back) = self.cfg.forward_and_back(block);
        let assumed =
            joined.filter(|claim| !back.is_empty() && !matches!(claim, Claim::Lost(_)))?;
        let mut edges = flow.edges(&self.dominators, self.cfg.predecessors(block));
        let merged = merge(trace, block, &edges, bits);
        let confirmed = match (assumed, merged) {
            (Claim::Value(a), Claim::Value(b)) => trace.machine.graph.agree(a, b, bits),
            _ => assumed == merged,
        };
        if confirmed {
            return None;
        }
        if tries >= MAX_TRIES {
            return Some(Claim::Lost(Cause::Join));
        }
        if matches!(merged, Claim::Lost(Cause::Join)) && tries < HOPEFUL_TRIES {
            let doubtful = |claim| claim == assumed || claim == Claim::Lost(Cause::Join);
            edges.retain(|&mut (from, claim)| forward.contains(&from) || !doubtful(claim));
            let hoped = merge(trace, block, &edges, bits);
            if hoped != assumed {
                return Some(hoped);
            }
            if edges.len() == forward.len() {
                return Some(changing_cell(trace, block, &edges, bits, assumed).unwrap_or(merged));
            }
        }
        Some(merged)
    }
}

/// The joins of one flow, as the engine runs them.
struct Joins<'a, 'f> {
    solver: &'a Solver<'a>,
    trace: &'a mut Trace<'f>,
    flow: Flow,
    bits: u16,
    /// The assumptions for the next run, by event. Every header is judged by the same run.
    revised: SmallVec<[(usize, Claim, u8); 4]>,
}

impl Joins<'_, '_> {
    fn event(&self, join: Block) -> usize {
        self.flow.nearest(&self.solver.dominators, join).expect("a join is an event") as usize
    }
}

impl Analysis for Joins<'_, '_> {
    const MAX_RUNS: u32 = 256;

    fn visit(&mut self, block: Block) {
        let index = self.event(block);
        self.solver.enter(self.trace, &mut self.flow, index, self.bits);
    }

    fn revise(&mut self, header: Block) -> bool {
        let index = self.event(header);
        let claim = self.solver.revise(self.trace, &self.flow, index, self.bits);
        self.revised.extend(claim.map(|claim| (index, claim, self.flow.events[index].tries + 1)));
        claim.is_some()
    }

    fn give_up(&mut self, header: Block) {
        self.revised.push((self.event(header), Claim::Lost(Cause::Join), MAX_TRIES));
    }

    fn restart(&mut self) {
        for (index, claim, tries) in self.revised.drain(..) {
            (self.flow.events[index].joined, self.flow.events[index].tries) = (Some(claim), tries);
        }
    }
}

/// Where the back edges give no hint: a cell that enters the loop with the value and changes in it.
fn changing_cell(
    trace: &Trace<'_>,
    header: Block,
    edges: &[(Block, Claim)],
    bits: u16,
    assumed: Claim,
) -> Option<Claim> {
    let graph = &trace.machine.graph;
    let is = |claim, held| matches!(claim, Claim::Value(value) if graph.agree(value, held, bits));
    let enters_with_value = |cell: usize| {
        edges.iter().all(|&(from, claim)| is(claim, trace.on_edge(from, header)[cell]))
    };
    let held = trace.at_start(header).iter().enumerate();
    let mut changing = held.filter(|&(_, &value)| !is(assumed, value));
    changing.find(|&(cell, _)| enters_with_value(cell)).map(|(_, &value)| Claim::Value(value))
}
