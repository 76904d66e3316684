//! Checks what the shadows of `phi`s claim.
//!
//! The optimiser changes a `phi`'s inputs where their users cannot tell, and loop strength reduction
//! guesses at the counters that it replaces. So a claim stands only if, on each edge that leads to
//! it, it is proved equal to an input that the source has there. For a loop that is an induction.
//! Edges are not always told apart, so every input must also be met on some edge: one that was
//! changed into another is not.
//!
//! The inputs of a `phi` that the program reads whole cannot have been changed, so it needs no proof.

mod exempt;
mod misplaced;

use crate::copies::CopyId;
use crate::counters::counted;
use crate::frame::is_in_frame;
use crate::resolve::Resolver;
use mirpipe_analysis::source::{Counter, Leaf, LeafKind, Step, Term, TermId, Terms, replaced};
use mirpipe_plugin_api::Output;
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::Block;
use mirpipe_plugin_api::value::{Graph, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// How many joins or choices back a claim is followed, and how many `phi`s deep the inputs are.
const MAX_DEPTH: u32 = 4;
/// How many edges one claim may be checked on.
const MAX_EDGES: u32 = 600;
/// How often the claims are checked anew, because some that others rest on have fallen.
const MAX_ROUNDS: u32 = 12;

/// One claim of a `phi`'s shadow.
struct Claim {
    copy: CopyId,
    phi: TermId,
    /// Its position among that `phi`'s claims.
    index: usize,
    bits: u16,
    counter: Option<Counter>,
    /// Whether it is still LLVM's, and has held so far.
    stands: bool,
}

/// Ends each claim that is not proved, or replaces it by a count of iterations. A proof assumes the
/// other claims, so it counts only once they have all stopped changing.
pub fn check(resolver: &mut Resolver, output: &mut Output) {
    let mut claims = claims(resolver);
    if !(0..MAX_ROUNDS).any(|_| is_settled(resolver, &mut claims)) {
        claims.iter().for_each(|it| resolver.claims(it.copy, it.phi)[it.index].1 = Value::NOTHING);
        resolver.forget();
    }
    for claim in claims {
        let is_lost = resolver.claims(claim.copy, claim.phi)[claim.index].1 == Value::NOTHING;
        let outcome = match (is_lost, claim.stands) {
            (true, _) => "phis not proved",
            (_, true) => "phis proved",
            (_, false) => "phis counted",
        };
        output.count(outcome, 1);
    }
}

fn claims(resolver: &mut Resolver) -> Vec<Claim> {
    let mut all = Vec::new();
    for (copy, info) in resolver.copies.all.iter().enumerate() {
        for phi in 0..info.assignments.terms.len() as TermId {
            if let Some(&Leaf { bits, kind: LeafKind::Phi { counter, .. }, .. }) =
                resolver.leaf(copy, phi)
            {
                let claim = |index| Claim { copy, phi, index, bits, counter, stands: true };
                all.extend((0..resolver.claims(copy, phi).len()).map(claim));
            }
        }
    }
    all
}

/// Checks each claim once, and tells whether none had to change.
fn is_settled(resolver: &mut Resolver, claims: &mut [Claim]) -> bool {
    let mut revised = Vec::new();
    for own in claims.chunk_by_mut(|a, b| (a.copy, a.phi) == (b.copy, b.phi)) {
        let Claim { copy, phi, bits, counter, .. } = own[0];
        let (met, has_met_constant) = Default::default();
        let mut check = Check { resolver, copy, phi, bits, edges: 0, met, has_met_constant };
        check.all(own);
        for &Claim { index, .. } in own.iter().filter(|claim| !claim.stands) {
            let (step, value) = check.resolver.claims(copy, phi)[index];
            let counted = counter
                .and_then(|it| counted(check.resolver, copy, (it, bits), step))
                .unwrap_or(Value::NOTHING);
            revised.extend((counted != value).then_some((copy, phi, index, counted)));
        }
    }
    for &(copy, phi, index, value) in &revised {
        resolver.claims(copy, phi)[index].1 = value;
    }
    if !revised.is_empty() {
        resolver.forget();
    }
    revised.is_empty()
}

/// The values that a `phi` may take at one step.
#[derive(Default)]
struct Inputs {
    known: SmallVec<[(TermId, Value); 8]>,
    has_undefined: bool,
    has_lost: bool,
}

/// The line and column after which a claim is checked, where that tells the source's edge.
type After = Option<(u32, u32)>;

/// The input on each edge of a `phi`, and the line and column before each.
type Edges<'a> = (&'a [Option<TermId>], &'a [(u32, u32)]);

struct Check<'r, 'a> {
    resolver: &'r mut Resolver<'a>,
    copy: CopyId,
    phi: TermId,
    bits: u16,
    edges: u32,
    /// The inputs that a claim has been found equal to.
    met: FxHashSet<TermId>,
    has_met_constant: bool,
}

impl<'a> Check<'_, 'a> {
    /// Lets those of one `phi`'s claims fall that are not proved.
    fn all(&mut self, claims: &mut [Claim]) {
        let (mut fallen, mut by_edges) = (FxHashSet::default(), Vec::new());
        let mut is_intact = false;
        for claim in claims {
            let (step, value) = self.resolver.claims(self.copy, self.phi)[claim.index];
            // The repeats of a fallen claim would otherwise fall one in each round.
            claim.stands &= value != Value::NOTHING && !fallen.contains(&value);
            if !claim.stands || is_in_frame(&self.resolver.terms, value) {
                continue;
            }
            self.edges = MAX_EDGES;
            let is_of_own_edge = !self.is_of_other_edge(value, step) && !self.restarts(claim.index);
            let is_trusted = is_of_own_edge && self.is_trusted(value, step);
            let holds = !is_trusted && is_of_own_edge && self.holds(value, (step, None), MAX_DEPTH);
            is_intact |= is_trusted;
            if !is_trusted && !self.is_gated(value, step) && !self.is_merged_load(value, step) {
                claim.stands = holds;
                let is_constant = self.resolver.terms.graph.as_constant(value).is_some();
                fallen.extend((!holds && !is_constant).then_some(value));
                by_edges.push(claim);
            }
        }
        if !is_intact && !self.are_met(self.phi, &mut Vec::new()) {
            by_edges.into_iter().for_each(|claim| claim.stands = false);
        }
    }

    fn inputs(&self, phi: TermId) -> Option<Edges<'a>> {
        match &self.resolver.leaf(self.copy, phi)?.kind {
            LeafKind::Phi { inputs, after, .. } => Some((inputs, after)),
            _ => None,
        }
    }

    /// Whether each input of `phi` was met, or is a `phi` of such. `open` has those under way.
    fn are_met(&self, phi: TermId, open: &mut Vec<TermId>) -> bool {
        let Some((inputs, _)) = self.inputs(phi).filter(|_| open.len() < MAX_DEPTH as usize) else {
            return false;
        };
        open.push(phi);
        let mut inputs = inputs.iter().flatten();
        let all = inputs.all(|it| {
            self.met.contains(it)
                || open.contains(it)
                || self.is_excused(*it)
                || self.are_met(*it, open)
        });
        open.pop();
        all
    }

    /// Whether an input that no edge brings must have lost its edge. Arithmetic can be changed into
    /// any other input, but a constant or a leaf only into a constant.
    fn is_excused(&self, input: TermId) -> bool {
        !self.has_met_constant
            && match &self.resolver.copies.all[self.copy].assignments.terms[input as usize] {
                Term::Computed(formula) => matches!(formula.ops(), [Op::Const(_)]),
                Term::Leaf(leaf) => !matches!(leaf.kind, LeafKind::Phi { .. }),
            }
    }

    fn holds(&mut self, claim: Value, (step, after): (Step, After), depth: u32) -> bool {
        self.edges = self.edges.saturating_sub(1);
        let mut inputs = Inputs::default();
        if after.is_none() {
            inputs.known.push((self.phi, self.resolver.value(self.copy, Some(self.phi), step)));
        }
        self.gather(self.phi, (step, after), MAX_DEPTH, &mut inputs);
        if claim == Value::NOTHING {
            return inputs.has_undefined;
        }
        let (terms, bits) = (&mut self.resolver.terms, self.bits);
        inputs.known.retain(|input| terms.proves_equal(claim, input.1, bits));
        self.met.extend(inputs.known.iter().map(|input| input.0));
        self.has_met_constant |=
            !inputs.known.is_empty() && terms.graph.as_constant(claim).is_some();
        let is_inductive = depth < MAX_DEPTH || !self.is_of_outer_loop(claim, step);
        !inputs.known.is_empty()
            || (depth > 0
                && self.edges > 0
                && (is_inductive && self.on_each_edge(claim, after, depth - 1)
                    || self.in_each_case(claim, (step, after), depth - 1)))
    }

    /// Whether `step` is in a loop that the claim does not change in, inside one that it does.
    /// An induction would then count the iterations of the wrong loop.
    fn is_of_outer_loop(&mut self, claim: Value, step: Step) -> bool {
        let Resolver { terms, lapses, .. } = &mut *self.resolver;
        let (body, loops) = (terms.body, &lapses.loops);
        let join = body.block_at(terms.latest(claim));
        loops.of(join).is_some_and(|own| loops.headers[own as usize] == join)
            && loops.of(body.block_at(step)).is_some_and(|inner| !loops.contains(inner, join))
    }

    /// Adds what `phi` may take to `found`. In place of a `phi` that is lost, it may take its inputs.
    fn gather(
        &mut self,
        phi: TermId,
        (step, after): (Step, After),
        depth: u32,
        found: &mut Inputs,
    ) {
        let Some((inputs, places)) = self.inputs(phi).filter(|_| depth > 0) else { return };
        let edges = inputs.iter().zip(places).filter(|edge| after.is_none_or(|it| it == *edge.1));
        for (&input, _) in edges {
            match (input, self.resolver.value(self.copy, input, step)) {
                (None, _) => found.has_undefined = true,
                (Some(lost), Value::NOTHING) => {
                    found.has_lost = true;
                    self.gather(lost, (step, None), depth - 1, found);
                }
                (Some(input), value) => found.known.push((input, value)),
            }
        }
    }

    /// Whether the claim holds on each edge into the block of its latest leaf, which is a `phi`.
    fn on_each_edge(&mut self, claim: Value, after: After, depth: u32) -> bool {
        let terms = &mut self.resolver.terms;
        let (body, latest) = (terms.body, terms.latest(claim));
        let (join, places) = (body.block_at(latest), self.inputs(self.phi).unwrap_or_default().1);
        body.phis(join).any(|phi| body.step(phi) == latest)
            && body.cfg.predecessors(join).iter().all(|&from| {
                let terms = &mut self.resolver.terms;
                let mut taken: FxHashMap<_, _> = body
                    .phis(join)
                    .map(|phi| {
                        (
                            terms.of(SourceValue::Instruction(phi)).0,
                            terms.of(body.incoming(phi, from)).0,
                        )
                    })
                    .collect();
                let place =
                    Some(body.last_place(from)).filter(|it| it.0 != 0 && places.contains(it));
                let at = (body.end(from), after.or(place));
                replaced(&mut terms.graph, claim, &mut taken).is_some_and(|it| {
                    let tested = tested_equal(&mut self.resolver.terms, (from, join), it);
                    tested.into_iter().chain([it]).any(|it| self.holds(it, at, depth))
                })
            })
    }

    /// Whether the claim is a choice, and holds either way.
    fn in_each_case(&mut self, claim: Value, at: (Step, After), depth: u32) -> bool {
        let Some(condition) = condition(&self.resolver.terms.graph, claim, self.bits) else {
            return false;
        };
        [0, 1].into_iter().all(|case| {
            let graph = &mut self.resolver.terms.graph;
            let mut assumed = [(condition, graph.constant(case))].into_iter().collect();
            replaced(graph, claim, &mut assumed).is_some_and(|chosen| self.holds(chosen, at, depth))
        })
    }
}

/// What a branch just before an edge has found equal to `constant`. LLVM puts the constant in its place.
fn tested_equal(terms: &mut Terms, edge: (Block, Block), constant: Value) -> Option<Value> {
    let body = terms.body;
    terms.graph.as_constant(constant)?;
    let earlier = |&(from, _): &(Block, Block)| match *body.cfg.predecessors(from) {
        [only] => Some((only, from)),
        _ => None,
    };
    std::iter::successors(Some(edge), earlier).take(MAX_DEPTH as usize).find_map(|(from, to)| {
        let branch = body.instruction(body.instructions_of(from).next_back()?);
        let (&[SourceValue::Instruction(test)], &[yes, no]) =
            (&branch.operands[..], &branch.blocks[..])
        else {
            return None;
        };
        let (equal, other) = match body.opcode(test) {
            "icmp eq" => (yes, no),
            "icmp ne" => (no, yes),
            _ => return None,
        };
        let &[left, right] = &body.instruction(test).operands[..] else { return None };
        (equal == to && other != to && terms.of(right).0 == constant).then(|| terms.of(left).0)
    })
}

/// The condition of the choice that `value` is, or is a constant away from.
fn condition(graph: &Graph, value: Value, bits: u16) -> Option<Value> {
    let (base, _) = graph.strip(value, bits);
    let near = std::iter::once(base).chain(graph.node(base).operands());
    let mut parts = near.flat_map(|part| std::iter::once(part).chain(graph.node(part).operands()));
    parts.find(|&part| graph.width(part) == 1 && graph.as_constant(part).is_none())
}
