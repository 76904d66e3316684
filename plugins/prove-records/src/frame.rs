//! The slots of a coroutine's frame, as homes for what is stored there.
//!
//! Only the coroutine writes to a slot, so a value outlasts its register there. The scheduler moves
//! a store anywhere between two calls, and meanwhile its slot holds nothing.

use crate::ghosts::parts;
use mirpipe_analysis::source::{Body, Step, Terms, Timeline, is_call, replaced};
use mirpipe_plugin_api::value::{Node, Value};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// Of how many parts a value that the frame keeps may be computed.
const MAX_PARTS: usize = 64;

#[derive(Default)]
pub struct Frame {
    /// By the load of each slot that is stored to, what that holds: itself, if nothing more is known.
    slots: FxHashMap<Value, Timeline<Value>>,
    /// The slot that each value is stored to.
    homes: FxHashMap<Value, Value>,
}

impl Frame {
    /// The slots are those that the shadows' `claims` read.
    pub fn new(terms: &mut Terms, claims: impl Iterator<Item = Value>) -> Self {
        let (body, mut frame) = (terms.body, Self::default());
        let read =
            claims.filter(|&it| is_in_frame(terms, it)).flat_map(|it| parts(&terms.graph, it));
        let mut slots = BTreeSet::new();
        for load in read {
            if let Node::Load(address, bytes) = terms.graph.node(load) {
                slots.insert((address, bytes, load));
            }
        }
        let slots: BTreeMap<_, _> =
            slots.into_iter().map(|it| (terms.graph.strip(it.0, 64), (it.1, it.2))).collect();
        let mut changes = FxHashMap::<Value, Vec<(Step, Value)>>::default();
        let stores = body.instructions().take_while(|_| !slots.is_empty());
        for index in stores.filter(|&index| body.opcode(index) == "store") {
            let store = body.instruction(index);
            let [(value, _), (address, _)] = [0, 1].map(|at| terms.of(store.operands[at]));
            let (base, start) = terms.graph.strip(address, 64);
            let end = start.saturating_add(store.memory.stored.into());
            for (&(_, offset), &(bytes, load)) in slots.range((base, start)..(base, end)) {
                let is_whole = (offset, u32::from(bytes)) == (start, store.memory.stored);
                let is_kept = is_whole && terms.leaf(value).is_some();
                frame.homes.extend(is_kept.then_some((value, load)));
                let (from, to) = between_calls(body, index);
                let held = if is_kept { value } else { load };
                let own = changes.entry(load).or_insert_with(|| vec![(0, load)]);
                own.pop_if(|last| last.0 == to);
                own.extend([(from.max(1), Value::NOTHING), (to, held)]);
            }
        }
        for (load, mut own) in changes {
            own.dedup();
            frame.slots.insert(load, Timeline::solve(body, &own, Value::NOTHING, |_, _| load));
        }
        frame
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
}

/// The steps after which the instruction `index` may have run, and after which it has.
fn between_calls(body: &Body, index: u32) -> (Step, Step) {
    let (block, own) = (body.block(index), body.instructions_of(body.block(index)));
    let previous = (own.start..index).rfind(|&it| is_call(body, it));
    let next = (index..own.end).find(|&it| is_call(body, it));
    let last = next.map_or(body.end(block), |it| body.step(it)) - 1;
    (previous.map_or(body.start(block), |it| body.step(it)), last)
}

/// Whether `value` is computed from the frame's slots alone. Only a settled shadow can say so.
pub fn is_in_frame(terms: &Terms, value: Value) -> bool {
    let (mut pending, mut has_slot) =
        (smallvec::SmallVec::<[Value; 8]>::from_elem(value, 1), false);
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
