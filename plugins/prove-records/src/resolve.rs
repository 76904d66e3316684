//! What a captured term is at a step of the optimised function.

use crate::copies::{Copies, CopyId};
use crate::frame::Frame;
use crate::ghosts::Ghosts;
use crate::iterations::Iterations;
use crate::lapses::Lapses;
use crate::passed::{across, passed};
use crate::shadows::{self, Claims};
use crate::tails;
use crate::trust::Trust;
use mirpipe_analysis::source::{
    Leaf, LeafKind, Loop, Reaching, Step, Term, TermId, Terms, Timeline,
};
use mirpipe_plugin_api::value::{Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// How deep a term is followed. Terms are remembered, so a long chain is met a link at a time.
const MAX_DEPTH: u32 = 200;

/// A value, and the steps at which it is the answer.
pub type Resolved = (Value, Range<Step>);

struct State {
    /// For a leaf, what each of its shadows claims.
    claims: Claims,
    reaching: Option<Box<Reaching>>,
    latest: Option<Resolved>,
    is_unrolled: Option<bool>,
}

pub struct Resolver<'a> {
    pub terms: Terms<'a>,
    pub copies: &'a Copies<'a>,
    pub trust: Trust,
    pub ghosts: Ghosts,
    pub frame: Frame,
    pub lapses: Lapses<'a>,
    iterations: Option<Iterations>,
    /// By copy and term.
    states: Vec<Vec<State>>,
    depth: u32,
}

impl<'a> Resolver<'a> {
    pub fn new(mut terms: Terms<'a>, copies: &'a Copies<'a>) -> Self {
        let state = |claims| State { claims, reaching: None, latest: None, is_unrolled: None };
        let trust = Trust::new(&mut terms);
        let mut claims = shadows::claims(&mut terms, copies, &trust);
        let ghosts = Ghosts::new(&mut terms, copies, &mut claims);
        let lapses = Lapses::new(terms.body, copies);
        let frame =
            copies.own().filter(|&own| copies.is_part(own)).map_or_else(Frame::default, |own| {
                Frame::new(&mut terms, &lapses, claims[own].iter().flatten().map(|claim| claim.1))
            });
        let states = claims.into_iter().map(|copy| copy.into_iter().map(state).collect()).collect();
        Self { lapses, iterations: None, terms, copies, trust, ghosts, frame, states, depth: 0 }
    }

    pub fn leaf(&self, copy: CopyId, term: TermId) -> Option<&'a Leaf> {
        match self.copies.all[copy].assignments.terms.get(term as usize)? {
            Term::Leaf(leaf) => Some(leaf),
            Term::Computed(_) => None,
        }
    }

    /// What the shadows of a leaf claim. A change counts after [`Self::forget`].
    pub fn claims(&mut self, copy: CopyId, term: TermId) -> &mut Claims {
        &mut self.states[copy][term as usize].claims
    }

    pub fn claimed(&self, copy: CopyId, term: TermId) -> &[(Step, Value)] {
        &self.states[copy][term as usize].claims
    }

    /// By copy and source loop, the `phi`s of its header that have several claims.
    pub fn loop_phis(&self) -> FxHashMap<(CopyId, Loop), Vec<TermId>> {
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for (copy, states) in self.states.iter().enumerate() {
            for (_, term) in states.iter().zip(0..).filter(|it| it.0.claims.len() > 1) {
                if let Some(leaf @ &Leaf { inside: Some(inside), .. }) = self.leaf(copy, term)
                    && matches!(leaf.kind, LeafKind::Phi { latches: 1.., .. })
                    && self.is_loop_phi(copy, leaf)
                {
                    all.entry((copy, inside)).or_default().push(term);
                }
            }
        }
        all
    }

    /// Forgets all that was worked out from the claims.
    pub fn forget(&mut self) {
        for state in self.states.iter_mut().flatten() {
            (state.reaching, state.latest) = (None, None);
        }
    }

    /// The value of `term`, or nothing.
    pub fn value(&mut self, copy: CopyId, term: Option<TermId>, step: Step) -> Value {
        term.map_or(Value::NOTHING, |term| self.resolve(copy, term, step).0)
    }

    /// Whether `term` depends on a leaf that has several iterations side by side. A call that was
    /// merged from two of them belongs to neither.
    pub fn is_unrolled(&mut self, copy: CopyId, term: TermId) -> bool {
        let Some(state) = self.states[copy].get(term as usize).filter(|_| self.depth < MAX_DEPTH)
        else {
            return true;
        };
        if let Some(known) = state.is_unrolled {
            return known;
        }
        self.depth += 1;
        let found = match &self.copies.all[copy].assignments.terms[term as usize] {
            Term::Computed(formula) => operands(formula.ops()).any(|it| self.is_unrolled(copy, it)),
            Term::Leaf(_) => shadows::are_unrolled(&self.terms, &state.claims),
        };
        self.depth -= 1;
        *self.states[copy][term as usize].is_unrolled.insert(found)
    }

    pub fn resolve(&mut self, copy: CopyId, term: TermId, step: Step) -> Resolved {
        let Some(state) = self.states[copy].get(term as usize).filter(|_| self.depth < MAX_DEPTH)
        else {
            return (Value::NOTHING, step..step + 1);
        };
        if let Some(latest) = state.latest.as_ref().filter(|latest| latest.1.contains(&step)) {
            return latest.clone();
        }
        self.depth += 1;
        let resolved = match &self.copies.all[copy].assignments.terms[term as usize] {
            Term::Computed(formula) => self.compute(copy, formula.ops(), step),
            Term::Leaf(leaf) => self.follow(copy, term, leaf, step),
        };
        self.depth -= 1;
        self.states[copy][term as usize].latest = Some(resolved.clone());
        resolved
    }

    fn compute(&mut self, copy: CopyId, formula: &[Op], step: Step) -> Resolved {
        if let [Op::Symbol(global)] = formula {
            let global = self.copies.all[copy].globals.get(global.index());
            return (
                global.map_or(Value::NOTHING, |&global| self.terms.of(global).0),
                0..Step::MAX,
            );
        }
        let (mut operands, mut steps) = (SmallVec::<[Value; 2]>::new(), 0..Step::MAX);
        for op in formula {
            if let Op::Reg(operand) = op {
                let (value, own) = self.resolve(copy, operand.0, step);
                operands.push(value);
                steps = shared(&steps, &own);
            }
        }
        let mut operands = operands.into_iter();
        let value = self.terms.graph.evaluate(formula, |graph, op, address| match op {
            Op::Load(bytes) => graph.load(address, bytes),
            _ => operands.next().unwrap_or(Value::NOTHING),
        });
        (value, steps)
    }

    fn follow(&mut self, copy: CopyId, term: TermId, leaf: &Leaf, step: Step) -> Resolved {
        if self.states[copy][term as usize].reaching.is_none() {
            // A leaf that depends on itself is unknown meanwhile.
            self.states[copy][term as usize].reaching = Some(Box::new(Timeline(Vec::new())));
            self.states[copy][term as usize].reaching =
                Some(Box::new(self.solve(copy, term, leaf)));
        }
        let reaching =
            self.states[copy][term as usize].reaching.as_ref().expect("it was just solved");
        let (shadowed, steps) = reaching.at(step);
        let equal = match leaf.kind {
            _ if shadowed.is_some() => None,
            LeafKind::Phi { gated, .. } => gated.map(|gated| (copy, gated)),
            ref kind => across(self.copies, copy, kind),
        };
        let Some((copy, term)) = equal else { return (shadowed.unwrap_or(Value::NOTHING), steps) };
        let (value, own) = self.resolve(copy, term, step);
        (self.terms.graph.low(value, leaf.bits), shared(&steps, &own))
    }

    fn solve(&mut self, copy: CopyId, term: TermId, leaf: &Leaf) -> Reaching {
        let mut claims = self.states[copy][term as usize].claims.to_vec();
        let steps: SmallVec<[Step; 4]> = claims.iter().map(|claim| claim.0).collect();
        let (body, mut stale) = (self.terms.body, Vec::new());
        for (at, (step, claim)) in claims.iter_mut().enumerate() {
            let Some((passed, until)) = passed(self, (copy, leaf), *step, *claim) else { continue };
            // In a block, LLVM keeps only the first of several shadows that say the same.
            let last = body.end(body.block_at(*step)).min(*steps.get(at + 1).unwrap_or(&Step::MAX));
            stale.extend((until < last).then_some(until));
            *claim = self.terms.graph.low(passed, leaf.bits);
        }
        stale.extend(self.stale(copy, leaf, &mut claims));
        if let Some(inside) = leaf.inside.filter(|_| self.is_loop_phi(copy, leaf)) {
            tails::delay((&self.terms, self.copies), (copy, inside), &mut claims);
        }
        claims.extend(stale.into_iter().map(|step| (step - 1, Value::NOTHING)));
        if !steps.is_empty() {
            claims.extend(
                self.lapses
                    .of(copy, leaf.inside, &steps)
                    .into_iter()
                    .map(|step| (step, Value::NOTHING)),
            );
            claims.sort_unstable();
        }
        Reaching::of_values(&mut self.terms, &claims, leaf.bits)
    }

    /// Whether `leaf` may be a `phi` of a loop's header, in a function that has since been optimised.
    fn is_loop_phi(&self, copy: CopyId, leaf: &Leaf) -> bool {
        matches!(leaf.kind, LeafKind::Phi { gated: None, .. })
            && !self.copies.all[copy].assignments.has_origins
    }

    /// Where an unrolled loop goes on without the next value of its `phi`.
    fn stale(&mut self, copy: CopyId, leaf: &Leaf, claims: &mut Vec<(Step, Value)>) -> Vec<Step> {
        let (terms, copies) = (&mut self.terms, self.copies);
        let (LeafKind::Phi { gated: None, .. }, Some(inside), [_, ..]) =
            (&leaf.kind, leaf.inside, &claims[..])
        else {
            return Vec::new();
        };
        let all = self.iterations.get_or_insert_with(|| Iterations::new(terms.body, copies));
        let iterates = self.lapses.iterates(copy, inside);
        if iterates && !all.has_repeats(copy, inside) {
            return Vec::new();
        }
        // Where LLVM copies a loop's one block, the copy repeats the first iteration's shadows.
        claims.dedup_by(|later, earlier| {
            later.1 == earlier.1 && terms.body.block_at(later.0) == terms.body.block_at(earlier.0)
        });
        all.end_hastened(terms, (copy, inside), claims, iterates);
        all.repeated(terms.body, (copy, inside), claims)
    }
}

/// The terms that a computed one is made from.
pub fn operands(formula: &[Op]) -> impl Iterator<Item = TermId> {
    formula.iter().filter_map(|op| match op {
        Op::Reg(operand) => Some(operand.0),
        _ => None,
    })
}

/// The steps that are in both ranges.
pub fn shared(a: &Range<Step>, b: &Range<Step>) -> Range<Step> {
    a.start.max(b.start)..a.end.min(b.end)
}
