//! What a coroutine's frame holds: values in its slots, and variables in memory.
//!
//! Only the coroutine writes to a slot, so a value outlasts its register there. The scheduler moves
//! a store anywhere between two calls, and meanwhile its place holds nothing.

use crate::ghosts::parts;
use crate::lapses::Lapses;
use mirpipe_analysis::source::{Body, Step, Terms, Timeline, is_call, replaced};
use mirpipe_plugin_api::value::{Node, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeMap;

/// Of how many parts a value that the frame keeps may be computed.
const MAX_PARTS: usize = 64;

#[derive(Clone, Copy)]
struct Store {
    index: u32,
    value: Value,
    /// Its address, as a value and the bytes past that.
    at: (Value, i64),
    bytes: u32,
    /// The step after which it may have run, and the one after which it has.
    steps: (Step, Step),
}

#[derive(Default)]
pub struct Frame {
    /// In order.
    stores: Vec<Store>,
    /// Those that may have left a loop, or stand for several.
    strays: Vec<Store>,
    /// By the load of each slot that is stored to, what that holds: itself, if nothing more is known.
    slots: FxHashMap<Value, Timeline<Value>>,
    /// The slot that each value is stored to.
    homes: FxHashMap<Value, Value>,
}

impl Frame {
    /// Of a part of a coroutine. The slots are those that its shadows' `claims` read.
    pub fn new(terms: &mut Terms, lapses: &Lapses, claims: impl Iterator<Item = Value>) -> Self {
        let claims = claims.filter(|&claim| is_in_frame(terms, claim));
        let loads: Vec<_> = claims.flat_map(|claim| parts(&terms.graph, claim)).collect();
        let slot = |load| match terms.graph.node(load) {
            Node::Load(address, bytes) => Some((terms.graph.strip(address, 64), (bytes, load))),
            _ => None,
        };
        let slots: BTreeMap<_, _> = loads.into_iter().filter_map(slot).collect();
        let (stores, mut homes) = (stores(terms), FxHashMap::default());
        let mut changes = FxHashMap::<Value, Vec<(Step, Value)>>::default();
        for &Store { value, at, bytes, steps: (from, to), .. } in &stores {
            for (&own, &(size, load)) in slots.range(at..(at.0, at.1.saturating_add(bytes.into())))
            {
                let is_kept = (own, size.into()) == (at, bytes) && terms.leaf(value).is_some();
                homes.extend(is_kept.then_some((value, load)));
                let own = changes.entry(load).or_insert_with(|| vec![(0, load)]);
                if own.pop_if(|last| last.0 == to).is_none() {
                    own.push((from.max(1), Value::NOTHING));
                }
                own.push((to, if is_kept { value } else { load }));
            }
        }
        let solved = |(load, own): (_, Vec<_>)| {
            (load, Timeline::solve(terms.body, &own, Value::NOTHING, |_, _| load))
        };
        let is_stray = |store: &Store| {
            let location = terms.body.instruction(store.index).location.get();
            location.is_none_or(|it| terms.body.metadata[it].line == 0)
                || lapses.has_left_its_loop(store.index)
        };
        let strays = stores.iter().copied().filter(is_stray).collect();
        Self { stores, strays, slots: changes.into_iter().map(solved).collect(), homes }
    }

    /// `value` over the slots that hold its parts at `step`, or nothing if one that it reads is
    /// changing. Lowers `until` to the first step at which that is different.
    pub fn rehome(&self, terms: &mut Terms, value: Value, step: Step, until: &mut Step) -> Value {
        if self.slots.is_empty() {
            return value;
        }
        let mut moved = FxHashMap::default();
        for part in parts(&terms.graph, value) {
            let load = self.homes.get(&part).copied().unwrap_or(part);
            let Some((held, steps)) = self.slots.get(&load).map(|it| it.at(step)) else { continue };
            *until = steps.end.min(*until);
            match held {
                None if load == part => return Value::NOTHING,
                held => moved.extend((held == Some(part)).then_some((part, load))),
            }
        }
        replaced(&mut terms.graph, value, &mut moved).unwrap_or(value)
    }

    /// Whether no store to the `bytes` at `address` may be under way at `step`, or has strayed.
    pub fn is_at_rest(&self, terms: &mut Terms, address: Value, bytes: u64, step: Step) -> bool {
        let (frame, start) = terms.graph.strip(address, 64);
        let later = &self.stores[self.stores.partition_point(|store| store.steps.1 < step)..];
        let under_way = later.iter().take_while(|store| store.steps.0 < step);
        !under_way.chain(&self.strays).any(|store| match store.at {
            (base, own) if base == frame => {
                own < start.saturating_add_unsigned(bytes)
                    && start < own.saturating_add(store.bytes.into())
            }
            (base, _) => parts(&terms.graph, base).any(|part| part == frame),
        })
    }
}

fn stores(terms: &mut Terms) -> Vec<Store> {
    let (body, mut all) = (terms.body, Vec::new());
    for &block in body.blocks() {
        let (mut from, own) = (body.start(block), Vec::from_iter(body.instructions_of(block)));
        for run in own.split_inclusive(|&index| ends_run(body, index)) {
            let last = run[run.len() - 1];
            let to = body.step(last) - Step::from(ends_run(body, last));
            all.extend(run.iter().filter_map(|&index| store(terms, index, (from, to))));
            from = body.step(last);
        }
    }
    all
}

/// The back end turns a short `memset` or `memcpy` into stores.
fn ends_run(body: &Body, index: u32) -> bool {
    is_call(body, index) && body.instruction(index).memory.stored == 0
}

fn store(terms: &mut Terms, index: u32, steps: (Step, Step)) -> Option<Store> {
    let (own, is_plain) = (terms.body.instruction(index), terms.body.opcode(index) == "store");
    let bytes = Some(own.memory.stored).filter(|&bytes| bytes > 0)?;
    let (address, _) = terms.of(*own.operands.get(usize::from(is_plain))?);
    let value = if is_plain { terms.of(own.operands[0]).0 } else { Value::NOTHING };
    Some(Store { index, value, at: terms.graph.strip(address, 64), bytes, steps })
}

/// Whether `value` is computed from the frame's slots alone. Only a settled shadow can say so.
pub fn is_in_frame(terms: &Terms, value: Value) -> bool {
    let (mut pending, mut has_slot): (SmallVec<[Value; 8]>, _) = (smallvec![value], false);
    for _ in 0..MAX_PARTS {
        match pending.pop().map(|part| (part, terms.graph.node(part))) {
            None => return has_slot,
            Some((_, Node::Load(..))) => has_slot = true,
            Some((part, _)) if terms.leaf(part).is_some() => break,
            Some((_, node)) => pending.extend(node.operands()),
        }
    }
    false
}
