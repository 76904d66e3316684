//! The helper variables that take [ghosts](crate::ghosts) and removed arguments to the final stage.

use crate::ghosts::parts;
use crate::homes::Homes;
use crate::resolve::Resolver;
use crate::track::{Track, absent};
use mirpipe_analysis::helpers::{Key, Purpose};
use mirpipe_analysis::source::{Body, Terms, is_call, name_digest};
use mirpipe_plugin_api::facts::{Helper, Indirect, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Constant, Expression, Fragment, Sym, Var};
use mirpipe_plugin_api::value::{Node, Value};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// How many such values one variable may take.
const MAX_VALUES: usize = 16;

/// Follows where one variable, or a fragment of it, has a value that has no place.
pub struct Companion {
    track: Track,
    fragment: Option<Fragment>,
    values: Vec<Indirect<Key>>,
}

impl Companion {
    pub fn new(var: Var, fragment: Option<Fragment>) -> Self {
        Self { track: Track::new(var, None), fragment, values: Vec::new() }
    }

    /// Has `value`, or none, hold from the instruction `index` on.
    pub fn describe(&mut self, body: &Body, index: u32, value: Option<Indirect<Key>>) {
        let number = value.and_then(|value| {
            let known = self.values.iter().position(|it| *it == value);
            let number = Some(known.unwrap_or(self.values.len())).filter(|&it| it < MAX_VALUES)?;
            self.values.extend(known.is_none().then_some(value));
            Some(number as u64)
        });
        if !self.values.is_empty() {
            self.track.describe(body, index, [numbered(body, self.track.var, number)].into());
        }
    }

    pub fn finish(self, body: &Body) -> Option<Helper> {
        let (Self { track, fragment, values }, metadata) = (self, body.metadata);
        let beside = Some(track.var).filter(|_| !values.is_empty())?;
        let subject = Key::new(metadata, metadata[beside].scope, beside)?;
        Some(selector(body, Purpose::Variable { subject, fragment, values }.text(), track))
    }
}

/// The record that gives the helper of `var` a `number`, or none.
pub fn numbered(body: &Body, var: Var, number: Option<u64>) -> SourceRecord {
    let constant = |it| SourceValue::Constant(Constant { words: [it, 0], bits: 64, float: false });
    let operands = [number.map_or(SourceValue::Undef, constant)].into_iter().collect();
    SourceRecord { operands, ..absent(body.metadata, var, None) }
}

/// The helper that has the [`numbered`] records of `track`.
pub fn selector(body: &Body, purpose: String, track: Track) -> Helper {
    let plain = |(before, it): (u32, SourceRecord)| (before, it.operands.to_vec(), it.expression);
    Helper { purpose, beside: track.var, records: track.records(body).map(plain).collect() }
}

/// A helper for each argument that some calls no longer pass. Every call of that function has a
/// record, so none can get another's value.
pub fn arguments(resolver: &mut Resolver, homes: &mut Homes) -> Vec<Helper> {
    let (body, mut known) = (resolver.terms.body, BTreeMap::<_, BTreeMap<_, _>>::new());
    let calls = || body.instructions().filter_map(|index| Some((index, callee(body, index)?)));
    for (index, callee) in calls() {
        for (position, value) in removed(resolver, index, callee).unwrap_or_default() {
            let unit = (Var::NONE, None, 64);
            let spelled = homes.spell(&mut resolver.terms, unit, value, body.step(index));
            spelled.map(|it| known.entry((callee, position)).or_default().insert(index, it));
        }
    }
    let mut by_callee = FxHashMap::<_, Vec<u32>>::default();
    for (index, callee) in calls().take_while(|_| !known.is_empty()) {
        by_callee.entry(callee).or_default().push(index);
    }
    let helper = |((callee, position), mut known): ((Sym, u8), BTreeMap<u32, _>)| {
        let nothing = || (vec![SourceValue::Undef], Expression::default());
        let mut records = Vec::new();
        for &index in &by_callee[&callee] {
            let (operands, expression) = known.remove(&index).unwrap_or_else(nothing);
            records.push((index, operands, expression));
            let next = body.place_after(SourceValue::Instruction(index));
            records.extend(next.map(|next| (next, nothing().0, nothing().1)));
        }
        let purpose = Purpose::Argument(name_digest(&body.metadata[callee]), position).text();
        Helper { purpose, beside: Var::NONE, records }
    };
    known.into_iter().map(helper).collect()
}

/// The function that the instruction `index` calls directly.
pub fn callee(body: &Body, index: u32) -> Option<Sym> {
    match body.instruction(index).operands.last()? {
        &SourceValue::Global(name, 0) if is_call(body, index) => Some(name),
        _ => None,
    }
}

/// The position and value of each argument of the source that the call `index` does not pass.
fn removed(resolver: &mut Resolver, index: u32, callee: Sym) -> Option<Vec<(u8, Value)>> {
    let (body, copies) = (resolver.terms.body, resolver.copies);
    let (scope, location) = copies.scopes(index).next()?;
    let copy = copies.of(scope)?;
    let &[site] = &copies.sites(copy, index, location)[..] else { return None };
    let call = copies.site(copy, site).call.as_ref().filter(|it| !it.arguments.is_empty())?;
    let (_, passed) = body.instruction(index).operands.split_last()?;
    let are_chosen = copies.all[copy].assignments.has_origins;
    let is_short = passed.len() != call.arguments.len() || passed.contains(&SourceValue::Undef);
    (are_chosen || is_short && call.callee == Some(name_digest(&body.metadata[callee])))
        .then_some(())?;
    let is_computed = |it: &&SourceValue| !matches!(it, SourceValue::Constant(_));
    let passed: Vec<_> =
        passed.iter().filter(is_computed).map(|&it| resolver.terms.of(it).0).collect();
    let values = (0..=u8::MAX).zip(&call.arguments);
    let values = values.map(|(at, &term)| (at, resolver.value(copy, term, body.step(index))));
    let mut values: Vec<_> =
        values.filter(|it| it.1 != Value::NOTHING && !passed.contains(&it.1)).collect();
    values.retain(|it| are_chosen || !may_point_at_stale(&resolver.terms, index, it.1));
    Some(values)
}

/// Whether the optimiser is free to leave what `value` points at out of date during the call, which
/// no longer gets it. A debugger prints the referent of a reference, and the text of a string.
fn may_point_at_stale(terms: &Terms, call: u32, value: Value) -> bool {
    let (body, graph) = (terms.body, &terms.graph);
    let is_exposed = body.instruction(call).memory.reads_escaped;
    let is_stale = |part: Value| match (graph.node(part), terms.leaf(part)) {
        // clang's name for a literal, which nothing stores to.
        (Node::Symbol(name), _) => !body.metadata[name].starts_with(".str"),
        (_, Some(SourceValue::Instruction(at))) if body.opcode(at) == "alloca" => true,
        (_, leaf) => leaf.is_some() && graph.width(part) == 64 && !is_exposed,
    };
    graph.width(value) == 64 && parts(graph, value).any(is_stale)
}
