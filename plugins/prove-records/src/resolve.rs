//! What a captured term is at a step of the optimised function.

use crate::copies::{Copies, CopyId};
use crate::lapses::Lapses;
use mirpipe_analysis::source::{
    Leaf, LeafKind, Reaching, Step, Term, TermId, Terms, Timeline, is_call, meaning,
};
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::value::{Op, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// How deep a term is followed. Terms are remembered, so a long chain is met a link at a time.
const MAX_DEPTH: u32 = 200;

/// A value, and the steps at which it is the answer.
pub type Resolved = (Value, Range<Step>);

#[derive(Clone, Default)]
struct State {
    /// For a leaf, what each of its shadows claims.
    claims: SmallVec<[(Step, Value); 1]>,
    reaching: Option<Box<Reaching>>,
    latest: Option<Resolved>,
}

pub struct Resolver<'a> {
    pub terms: Terms<'a>,
    pub copies: &'a Copies<'a>,
    pub lapses: Lapses<'a>,
    /// By copy and term.
    states: Vec<Vec<State>>,
    depth: u32,
}

impl<'a> Resolver<'a> {
    pub fn new(terms: Terms<'a>, copies: &'a Copies<'a>) -> Self {
        let body = terms.body;
        let states = copies
            .all
            .iter()
            .map(|copy| vec![State::default(); copy.assignments.terms.len()])
            .collect();
        let mut resolver =
            Self { terms, copies, lapses: Lapses::new(body, copies), states, depth: 0 };
        for (step, record) in body.records() {
            resolver.note_shadow(step, record);
        }
        resolver.prefer_survivors();
        resolver
    }

    fn note_shadow(&mut self, step: Step, record: &SourceRecord) -> Option<()> {
        let RecordKind::Shadow(term) = record.kind else { return None };
        let copy = self.copies.of(self.terms.body.metadata[record.location.get()?].scope)?;
        let bits = self.leaf(copy, term)?.bits;
        let operands: SmallVec<[_; 2]> =
            record.operands.iter().map(|&each| self.terms.of(each)).collect();
        // LLVM leaves a record as it is when it finds that the upper bits are not read.
        let is_narrowed = record.expression.0.is_empty() && operands.iter().any(|it| it.1 < bits);
        let is_valid =
            !is_narrowed && operands.iter().all(|operand| self.terms.is_ready(operand.0, step));
        let claim = match is_valid {
            true => meaning(&mut self.terms.graph, record, &operands, (bits, false)),
            false => Value::NOTHING,
        };
        self.states[copy][term as usize].claims.push((step, claim));
        Some(())
    }

    /// A load that is still there is its own value, whatever LLVM has pointed its shadow at.
    fn prefer_survivors(&mut self) {
        let body = self.terms.body;
        let Some(copy) = self.copies.all.iter().position(|copy| copy.assignments.has_origins)
        else {
            return;
        };
        let mut loads = FxHashMap::default();
        for index in body.instructions().filter(|&index| body.opcode(index) == "load") {
            let only = body.instruction(index).origin.map(|origin| loads.entry(origin));
            only.map(|only| only.and_modify(|twice| *twice = None).or_insert(Some(index)));
        }
        for (term, state) in
            self.copies.all[copy].assignments.terms.iter().zip(&mut self.states[copy])
        {
            if let Term::Leaf(Leaf { kind: LeafKind::Load(origin), bits, .. }) = term
                && let Some(&Some(index)) = loads.get(origin)
                && let (value, own) = self.terms.of(SourceValue::Instruction(index))
                && own == *bits
            {
                state.claims = [(body.step(index), value)].into();
            }
        }
    }

    pub fn leaf(&self, copy: CopyId, term: TermId) -> Option<&'a Leaf> {
        match self.copies.all[copy].assignments.terms.get(term as usize)? {
            Term::Leaf(leaf) => Some(leaf),
            Term::Computed(_) => None,
        }
    }

    /// What the shadows of a leaf claim. A change counts after [`Self::forget`].
    pub fn claims(&mut self, copy: CopyId, term: TermId) -> &mut [(Step, Value)] {
        &mut self.states[copy][term as usize].claims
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
        match (reaching.at(step), &leaf.kind) {
            ((Some(value), steps), _) => (value, steps),
            ((None, steps), &LeafKind::Phi { gated: Some(gated), .. }) => {
                let (value, own) = self.resolve(copy, gated, step);
                (value, shared(&steps, &own))
            }
            ((None, steps), _) => (Value::NOTHING, steps),
        }
    }

    fn solve(&mut self, copy: CopyId, term: TermId, leaf: &Leaf) -> Reaching {
        let mut claims = self.states[copy][term as usize].claims.to_vec();
        for (step, claim) in &mut claims {
            let passed = self.passed(copy, leaf, *step, *claim);
            if passed != Value::NOTHING {
                *claim = self.terms.graph.low(passed, leaf.bits);
            }
        }
        let steps: SmallVec<[Step; 4]> = claims.iter().map(|claim| claim.0).collect();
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

    /// What the other side of an inlined call says of a parameter or a result. Inlining points its
    /// shadow at arithmetic, which the optimiser may then have changed.
    fn passed(&mut self, copy: CopyId, leaf: &Leaf, step: Step, claim: Value) -> Value {
        let copies = self.copies;
        match leaf.kind {
            LeafKind::Parameter(position) => {
                let Some((outer, site)) = copies.all[copy].call else { return Value::NOTHING };
                let arguments = copies.site(outer, site).call.as_deref().unwrap_or_default();
                self.value(outer, arguments.get(position as usize).copied().flatten(), step)
            }
            LeafKind::Call(site) if !self.is_call_result(claim) => {
                let Some(inner) = copies.inlined_at(copy, site) else { return Value::NOTHING };
                self.value(inner, copies.all[inner].assignments.result, step)
            }
            _ => Value::NOTHING,
        }
    }

    fn is_call_result(&self, value: Value) -> bool {
        matches!(self.terms.leaf(value), Some(SourceValue::Instruction(index)) if is_call(self.terms.body, index))
    }
}

/// The steps that are in both ranges.
pub fn shared(a: &Range<Step>, b: &Range<Step>) -> Range<Step> {
    a.start.max(b.start)..a.end.min(b.end)
}
