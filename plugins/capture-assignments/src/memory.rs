//! The variables that live in memory: which stores reach each step, and what they stored.

use crate::export::Exporter;
use mirpipe_analysis::source::{
    Body, Cell, MAX_CELLS, Objects, Reaching, Resident, Step, Store, Stored, Stores, Terms,
    Timeline, Uses, pieces,
};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{Block, Loc};
use mirpipe_plugin_api::value::Value;
use std::ops::Range;

/// A variable with more cells than this is shown from memory or not at all.
const MAX_FOLLOWED: usize = 8;

pub fn export(exporter: &mut Exporter) -> Vec<Stored> {
    let body = exporter.terms.body;
    let objects = Objects::new(body);
    let is_own = |resident: &&Resident| {
        body.metadata[body.metadata[resident.var].scope].inlined_at == Loc::NONE
    };
    objects
        .residents
        .iter()
        .filter(is_own)
        .map(|resident| stored(exporter, &objects, resident))
        .collect()
}

fn stored(exporter: &mut Exporter, objects: &Objects, resident: &Resident) -> Stored {
    let (body, uses) = (exporter.terms.body, objects.uses(resident));
    if exporter.is_coroutine {
        // Only a shadow will tell where the object is in the frame.
        exporter.operand(resident.object);
    }
    let whole = resident.bits(body);
    let within = |store: &Store| {
        store.bits.clone().map(|it| whole.start + it.start..whole.start.saturating_add(it.end))
    };
    let mut cells = pieces(&whole, uses.stores.iter().filter_map(within));
    let place = |store: &Store| {
        exporter.own_location(store.index).map_or((0, 0), |it| (it.line, it.column))
    };
    let (mut regular, mut irregular): (Vec<_>, Vec<_>) = (Vec::new(), Vec::new());
    for store in &uses.stores {
        if store.bits.is_some() { &mut regular } else { &mut irregular }.push(place(store));
    }
    regular.sort_unstable();
    regular.dedup();
    if cells.len() > MAX_CELLS || regular.len() > Stores::MAX {
        irregular.append(&mut regular);
        cells = vec![whole.clone()];
    }
    let number =
        |store: &Store| regular.binary_search(&place(store)).ok().filter(|_| store.bits.is_some());
    let numbered: Vec<_> =
        uses.stores.iter().filter_map(|it| Some((it, within(it)?, number(it)?))).collect();
    let clobbers = (cells.len() <= MAX_FOLLOWED && !numbered.is_empty())
        .then(|| clobbers(body, objects, uses));
    let cell = |bits: Range<u64>| {
        let own = || numbered.iter().filter(|store| store.1.contains(&bits.start));
        let writes = own().map(|(store, _, number)| (body.step(store.index), Stores::one(*number)));
        let stores = Stores::reaching(body, Stores::FIRST, writes);
        let mut values = Timeline(Vec::new());
        if let Some(clobbers) = clobbers.as_ref().filter(|_| bits.end - bits.start <= 128) {
            let terms = &mut exporter.terms;
            let value = |(store, range, _): &(&Store, Range<u64>, _)| {
                let (offset, width) = (bits.start - range.start, (bits.end - bits.start) as u16);
                (body.step(store.index), written(terms, store.index, offset, width))
            };
            let mut all: Vec<_> = own()
                .map(value)
                .chain(clobbers.iter().map(|&step| (step, Value::NOTHING)))
                .collect();
            all.sort_unstable();
            values = Reaching::of_values(terms, &all, (bits.end - bits.start) as u16);
        }
        Cell { bits, stores, values: values.map(|value| exporter.number(value)) }
    };
    let cells = cells.into_iter().map(cell).collect();
    let is_passed = body.metadata[resident.var].argument != 0
        && matches!(resident.object, SourceValue::Parameter(_));
    Stored {
        var: resident.var,
        is_passed,
        is_tracked: resident.is_tracked,
        regular,
        irregular,
        cells,
    }
}

/// The `bits` from `offset` on of what the instruction `index` stores.
fn written(terms: &mut Terms, index: u32, offset: u64, bits: u16) -> Value {
    let (body, operands) = (terms.body, &terms.body.instruction(index).operands);
    if body.callee(index).starts_with("llvm.memset") {
        let (byte, _) = terms.of(operands[1]);
        return terms.graph.vector(8, &vec![byte; usize::from(bits / 8)]);
    }
    match terms.of(operands[0]) {
        (value, ..=128) if body.opcode(index) == "store" => {
            terms.graph.field(value, offset as u16, bits)
        }
        _ => Value::NOTHING,
    }
}

/// The steps after which the object may hold what no store of this function put there. Only the
/// first since a store or a block's start matters.
fn clobbers(body: &Body, objects: &Objects, uses: &Uses) -> Vec<Step> {
    // By block, the first instruction at which others may know the address.
    let mut known_from = vec![u32::MAX; body.cfg.block_count()];
    let mut pending: Vec<(Block, u32)> =
        uses.escapes.iter().map(|&(index, _)| (body.block(index), index)).collect();
    while let Some((block, from)) = pending.pop() {
        let known = &mut known_from[block.index()];
        if *known == u32::MAX {
            pending.extend(body.successors(block).iter().map(|&next| (next, 0)));
        }
        *known = from.min(*known);
    }
    let (mut stores, mut steps) = (uses.stores.iter().peekable(), Vec::new());
    for &block in body.blocks() {
        let mut is_lost = false;
        for index in body.instructions_of(block) {
            let clobbers = match stores.next_if(|store| store.index == index) {
                Some(store) => {
                    is_lost = false;
                    store.bits.is_none()
                }
                None => {
                    index >= known_from[block.index()] && may_write_elsewhere(body, objects, index)
                }
            };
            if clobbers && !std::mem::replace(&mut is_lost, true) {
                steps.push(body.step(index));
            }
        }
    }
    steps
}

/// Whether an instruction may write through a pointer that is not in sight.
fn may_write_elsewhere(body: &Body, objects: &Objects, index: u32) -> bool {
    let instruction = body.instruction(index);
    let target = if body.opcode(index) == "store" { instruction.operands.last() } else { None };
    let is_known =
        |&to: &SourceValue| objects.is_inside(to) || matches!(to, SourceValue::Global(..));
    instruction.memory.writes
        && !target.is_some_and(is_known)
        && !body.callee(index).starts_with("llvm.lifetime")
}
