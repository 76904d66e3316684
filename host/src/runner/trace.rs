//! What the passes said about one function, and what they cost.

use mirpipe_plugin_api::facts::{Loss, Losses};
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Output, Stage};
use mirpipe_report::{Artifact, Blame, EarlyLoss, Finding, FunctionReport, PassRun};
use std::collections::HashMap;
use std::time::Duration;

/// The record of one function's way through the stages. Nothing in it is printed until the
/// function is done, which keeps the output the same for any number of threads.
#[derive(Debug, Default)]
pub struct Trace {
    /// Each run of a pass, in order.
    pub runs: Vec<PassRun>,
    /// The time of each of `runs`, if that was asked for.
    pub times: Vec<Duration>,
    /// The faults that passes found.
    pub findings: Vec<Finding>,
    /// The dumps that were asked for.
    pub dumps: String,
    /// By cause of a loss, the first pass that gave it.
    losers: HashMap<String, String>,
    /// What the optimiser lost. The ids of that stage do not last, so these have names.
    early: Vec<EarlyLoss>,
}

impl Trace {
    /// Puts the causes that are new in `function` down to `pass`.
    pub(super) fn add_losses(&mut self, pass: &str, function: &Function) {
        let Losses(losses) = function.facts.decode().ok().flatten().unwrap_or_default();
        let is_early = function.stage == Stage::Optimised && self.early.is_empty();
        for (var, Loss { stage, cause, line, .. }) in losses {
            if let Some(variable) =
                function.metadata.variables.get(var.index()).filter(|_| is_early)
            {
                let (pass, cause) = (Some(pass.into()), cause.to_string());
                let blame = Blame { stage, pass, cause, line, ..Blame::default() };
                let name = function.metadata[variable.name].into();
                self.early.push(EarlyLoss { name, line: variable.line, blame });
            }
            self.losers.entry(cause.into()).or_insert_with(|| pass.into());
        }
    }

    /// Names the pass of each gap.
    pub(super) fn blame(&self, report: &mut FunctionReport) {
        report.early_losses.clone_from(&self.early);
        for gap in report.variables.iter_mut().flat_map(|variable| &mut variable.gaps) {
            gap.blame.pass = self.losers.get(&gap.blame.cause).cloned();
        }
    }

    pub(super) fn add_run(&mut self, pass: &str, stage: Stage, output: &Output, edited: bool) {
        let artifacts = output.artifacts().iter();
        self.runs.push(PassRun {
            pass: pass.into(),
            stage,
            edited,
            counts: output.counts().map(|(name, count)| (name.into(), count)).collect(),
            artifacts: artifacts
                .map(|each| Artifact { name: each.name.to_string(), text: each.text.to_string() })
                .collect(),
        });
    }
}

/// The findings of `output`, each with its place in `function`.
pub(super) fn findings(pass: &str, function: &Function, output: &Output) -> Vec<Finding> {
    if output.findings().is_empty() {
        return Vec::new();
    }
    let mut places = vec![None; function.instructions.len()];
    for block in function.blocks.iter() {
        for (index, inst) in block.insts.iter().enumerate() {
            places[inst.index()] = Some((block.number, index));
        }
    }
    let located = |finding: &mirpipe_plugin_api::Finding| {
        let instruction = function.instructions.get(finding.inst.index());
        let place = places.get(finding.inst.index()).copied().flatten();
        let lines = [finding.line, instruction.map_or(0, |instruction| instruction.line)];
        Finding {
            pass: pass.into(),
            stage: function.stage,
            after: None,
            message: finding.message.to_string(),
            line: lines.into_iter().find(|&line| line != 0),
            instruction: place.map(|(block, index)| format!("bb.{block}, instruction {index}")),
        }
    };
    output.findings().iter().map(located).collect()
}
