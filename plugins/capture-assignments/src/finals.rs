//! Runs the loops that depend on nothing, to find what their `phi`s end as. The optimiser replaces
//! such a loop by its result, and leaves no shadow of its last iteration.

use mirpipe_analysis::source::{Loops, Reaching, Step, Terms, replaced};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::Block;
use mirpipe_plugin_api::value::Value;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// How many iterations a loop is run for.
const MAX_ITERATIONS: usize = 128;

/// By `phi`, a constant.
type Constants = FxHashMap<Value, Value>;

/// For each `phi` of such a loop: the steps after the loop, and its value there.
pub struct Finals(FxHashMap<Value, (Range<Step>, Value)>);

impl Finals {
    pub fn new(terms: &mut Terms, loops: &Loops) -> Self {
        let (body, mut all) = (terms.body, FxHashMap::default());
        for (&header, exits) in loops.headers.iter().zip(exits(terms, loops)) {
            let &[(from, to)] = &exits[..] else { continue };
            let after = body.dominated(body.start(to));
            let last = run(terms, header, (from, to));
            all.extend(last.into_iter().flatten().map(|(phi, it)| (phi, (after.clone(), it))));
        }
        Self(all)
    }

    /// Puts the constants in place of the `phi`s, wherever their loop has ended.
    pub fn apply(&self, terms: &mut Terms, values: &mut Reaching) {
        if self.0.is_empty() {
            return;
        }
        values.overlay(|value, steps| {
            let (after, last) = self.after_loop(terms, value)?;
            let both = after.start.max(steps.start)..after.end.min(steps.end);
            (!both.is_empty()).then_some((both, last))
        });
    }

    /// If the latest leaf of `value` is such a `phi`: the steps after its loop, and `value` there.
    fn after_loop(&self, terms: &mut Terms, value: Value) -> Option<(Range<Step>, Value)> {
        let (body, latest) = (terms.body, terms.latest(value));
        let phis =
            body.phis(body.block_at(latest)).map(|it| terms.of(SourceValue::Instruction(it)).0);
        let known: Vec<_> = phis.filter_map(|phi| Some((phi, self.0.get(&phi)?))).collect();
        let after = known.first()?.1.0.clone();
        let mut constants = known.iter().map(|(phi, it)| (*phi, it.1)).collect();
        Some((after, replaced(&mut terms.graph, value, &mut constants)?))
    }
}

/// By loop, the edges that leave it.
fn exits(terms: &Terms, loops: &Loops) -> Vec<Vec<(Block, Block)>> {
    let (body, mut all) = (terms.body, vec![Vec::new(); loops.headers.len()]);
    for &from in body.blocks() {
        for &to in body.successors(from) {
            let left =
                loops.tree.outwards(loops.of(from)).take_while(|&it| !loops.contains(it, to));
            left.for_each(|own| all[own as usize].push((from, to)));
        }
    }
    all
}

/// The constant `phi`s of `header` in the iteration that takes the loop's one exit.
fn run(terms: &mut Terms, header: Block, (from, to): (Block, Block)) -> Option<Constants> {
    let body = terms.body;
    let last = body.instructions_of(from).next_back().filter(|&it| body.opcode(it) == "br")?;
    let branch = body.instruction(last);
    let (&[test], &[yes, _]) = (&branch.operands[..], &branch.blocks[..]) else { return None };
    let mut latches = body.cfg.forward_and_back(header).1.iter();
    let is_always_tested = latches.all(|&latch| body.dominators.dominates(from, latch));
    (is_always_tested && body.cfg.predecessors(to) == [from]).then_some(())?;
    let (test, _) = terms.of(test);
    let (mut present, mut nexts) = (Constants::default(), Vec::new());
    for phi in body.phis(header) {
        let (own, _) = terms.of(SourceValue::Instruction(phi));
        if let Some((start, next)) =
            terms.recurrence(phi).filter(|it| terms.graph.as_constant(it.0).is_some())
        {
            present.insert(own, start);
            nexts.push((own, next));
        }
    }
    for _ in 0..MAX_ITERATIONS {
        let mut known = present.clone();
        let mut constant = |value| {
            let found = replaced(&mut terms.graph, value, &mut known)?;
            Some((found, terms.graph.as_constant(found)?))
        };
        if (constant(test)?.1 != 0) == (yes == to) {
            return Some(present);
        }
        present = nexts.iter().filter_map(|&(phi, next)| Some((phi, constant(next)?.0))).collect();
    }
    None
}
