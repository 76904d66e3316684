//! `source-order`: notes the order of the IR's instructions and records, before LLVM schedules them.
//!
//! **Computes** the [`SourceOrder`], by which `live-debug-values` gives an instruction that was moved
//! the values that belong to its own place.
//!
//! **Assumes** that a machine instruction keeps the location of the IR instruction that it stems from.
//!
//! **Sound** because it only reports that order, and only if each record has a location of its own.

use mirpipe_analysis::source::{Body, Objects, SourceOrder, Timeline};
use mirpipe_plugin_api::facts::{RecordKind, SourceFunction};
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, Result, Stage, Target};

/// The pass.
pub struct NoteSourceOrder;

mirpipe_plugin_api::register_pass!(NoteSourceOrder);

impl Pass for NoteSourceOrder {
    fn info() -> PassInfo {
        PassInfo::new("source-order", "Notes the order of instructions and records", &[Stage::Isel])
            .uses::<SourceFunction>()
            .provides::<SourceOrder>()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        let Some(source) = function.fact::<SourceFunction>() else { return Ok(()) };
        let order = order(&Body::new(&source, &function.metadata));
        if order.records.is_sorted_by(|a, b| a.0 < b.0) {
            output.count("records ordered", order.records.len());
            output.publish(&order);
        }
        Ok(())
    }
}

fn order(body: &Body) -> SourceOrder {
    let mut order = SourceOrder::default();
    let mut assignments = vec![Vec::new(); body.metadata.variables.len()];
    for (step, record) in body.records() {
        if let RecordKind::Value(var) = record.kind {
            order.records.push((record.location, step));
            assignments[var.index()].push(step + 1);
        }
    }
    let located = |index| Some((body.instruction(index).location.get()?, body.step(index)));
    order.instructions = body.instructions().filter_map(located).collect();
    let displaced = body.instructions().map(|at| body.instruction(at)).filter(|it| it.is_displaced);
    order.displaced = displaced.map(|it| it.location).collect();
    order.displaced.sort_unstable();
    order.blocks = body
        .blocks()
        .iter()
        .map(|&it| (body.start(it), body.source.blocks[it.index()].name))
        .collect();
    let changes = |steps: Vec<_>| {
        let joins = body.joins(steps.iter().copied()).into_iter().map(|join| body.start(join));
        Timeline::nearest(body, joins.chain(steps))
    };
    order.assignments = assignments.into_iter().map(changes).collect();
    let objects = Objects::new(body);
    for resident in &objects.residents {
        let placed = |at| (body.step(at), body.instruction(at).location, resident.var);
        let stores = objects.uses(resident).stores.iter();
        order.stores_in_turn.extend(stores.map(|store| placed(store.index)));
    }
    order.stores_in_turn.sort_unstable();
    order.stores = order.stores_in_turn.iter().map(|&(_, location, var)| (location, var)).collect();
    order.stores.sort_unstable();
    order.stores.dedup();
    order.records.sort_unstable();
    order.instructions.sort_unstable();
    order
}
