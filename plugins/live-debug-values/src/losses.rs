//! Records why variables in scope have no place, and totals the gaps by cause.

use crate::claim::Cause;
use mirpipe_plugin_api::facts::{Loss, Losses, Point};
use mirpipe_plugin_api::ir::{Function, Inst, Var};
use mirpipe_plugin_api::{Output, Stage};

pub struct Gaps<'f> {
    function: &'f Function,
    /// By unit, the cause of its present gap and where it began.
    open: Vec<Option<(Cause, Point)>>,
    /// By cause, the instructions that gaps have lasted.
    totals: [Option<(Cause, usize)>; Cause::COUNT],
    losses: Losses,
}

impl<'f> Gaps<'f> {
    pub fn new(function: &'f Function, units: usize) -> Self {
        Self {
            function,
            open: vec![None; units],
            totals: [None; Cause::COUNT],
            losses: function.fact().unwrap_or_default(),
        }
    }

    /// The cause of the gap that `unit` is in.
    pub fn cause(&self, unit: u32) -> Option<Cause> {
        self.open[unit as usize].map(|(cause, _)| cause)
    }

    pub fn begin(&mut self, unit: u32, var: Var, cause: Cause, at: Point, inst: Inst) {
        if self.cause(unit) == Some(cause) {
            return;
        }
        self.end(unit, at);
        self.open[unit as usize] = Some((cause, at));
        let location = inst.get().and_then(|inst| self.function[inst].location.get());
        let line = location.map_or(0, |location| self.function.metadata[location].line);
        self.losses.0.push((
            var,
            Loss { stage: Stage::Final, cause: cause.phrase().into(), from: Some(at), inst, line },
        ));
    }

    pub fn end(&mut self, unit: u32, at: Point) {
        if let Some((cause, start)) = self.open[unit as usize].take() {
            self.totals[cause as usize].get_or_insert((cause, 0)).1 +=
                at.ordinal().saturating_sub(start.ordinal()) as usize;
        }
    }

    pub fn publish(self, output: &mut Output) {
        for (cause, instructions) in self.totals.into_iter().flatten() {
            output
                .count(&format!("instructions without a place: {}", cause.phrase()), instructions);
        }
        output.publish(&self.losses);
    }
}
