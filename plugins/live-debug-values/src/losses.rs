//! Records why variables in scope have no place, and totals the gaps by cause.

use crate::claim::Cause;
use mirpipe_analysis::helpers::is_helper;
use mirpipe_plugin_api::facts::{Loss, Losses, Point};
use mirpipe_plugin_api::ir::{Function, Inst, Var};
use mirpipe_plugin_api::{Output, Stage};
use rustc_hash::FxHashMap;

pub struct Gaps<'f> {
    function: &'f Function,
    /// The losses of earlier stages, by variable and line.
    earlier: Vec<(Var, Loss)>,
    /// By ordinal, the latest source line.
    lines: Vec<u32>,
    /// By unit, the cause of its present gap and its place in `losses`.
    open: Vec<Option<(Cause, usize)>>,
    losses: Vec<(Var, Loss)>,
    /// For each of `losses`, the instructions that it lasts.
    lengths: Vec<u32>,
}

impl<'f> Gaps<'f> {
    pub fn new(function: &'f Function, units: usize) -> Self {
        let Losses(mut earlier) = function.fact().unwrap_or_default();
        earlier.sort_by_key(|(var, loss)| (*var, loss.line));
        let code = function.insts().filter(|(_, instruction)| instruction.emits_code());
        let lines = code.scan(0, |latest, (inst, _)| {
            *latest = Some(line_of(function, inst)).filter(|&line| line != 0).unwrap_or(*latest);
            Some(*latest)
        });
        Self {
            function,
            earlier,
            lines: lines.collect(),
            open: vec![None; units],
            losses: Vec::with_capacity(2 * units),
            lengths: Vec::with_capacity(2 * units),
        }
    }

    pub fn begin(&mut self, unit: u32, var: Var, cause: Cause, at: Point, inst: Inst) {
        if self.open[unit as usize].is_some_and(|open| open.0 == cause)
            || is_helper(&self.function.metadata, var)
        {
            return;
        }
        self.end(unit, at);
        let own = || Loss {
            stage: Stage::Final,
            cause: cause.phrase().into(),
            from: None,
            inst,
            line: line_of(self.function, inst),
        };
        let loss = self.earlier_loss(var, cause, at).map_or_else(own, Loss::clone);
        self.open[unit as usize] = Some((cause, self.losses.len()));
        self.losses.push((var, Loss { from: Some(at), ..loss }));
        self.lengths.push(0);
    }

    /// What an earlier stage said about a value that arrives here already lost: of its losses of
    /// `var`, the last one above the line at `at`.
    fn earlier_loss(&self, var: Var, cause: Cause, at: Point) -> Option<&Loss> {
        (cause == Cause::Ended).then_some(())?;
        let own = &self.earlier[self.earlier.partition_point(|loss| loss.0 < var)..];
        let own = &own[..own.partition_point(|loss| loss.0 == var)];
        let line = self.lines.get(at.ordinal() as usize).copied().unwrap_or(0);
        let nearest = own.partition_point(|loss| loss.1.line <= line).saturating_sub(1);
        own.get(nearest).map(|loss| &loss.1)
    }

    pub fn end(&mut self, unit: u32, at: Point) {
        if let Some((_, index)) = self.open[unit as usize].take() {
            let start = self.losses[index].1.from.unwrap_or(at);
            self.lengths[index] = at.ordinal().saturating_sub(start.ordinal());
        }
    }

    pub fn publish(self, output: &mut Output) {
        let mut totals = FxHashMap::<&str, usize>::default();
        for ((_, loss), &length) in self.losses.iter().zip(&self.lengths) {
            *totals.entry(&loss.cause).or_default() += length as usize;
        }
        for (cause, instructions) in totals {
            output.count(&format!("instructions without a place: {cause}"), instructions);
        }
        output.publish(&Losses(self.losses));
    }
}

fn line_of(function: &Function, inst: Inst) -> u32 {
    let location = inst.get().and_then(|inst| function[inst].location.get());
    location.map_or(0, |location| function.metadata[location].line)
}
