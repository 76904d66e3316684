//! Runs a pipeline on a recording.

use super::folding::Outline;
use super::{Listed, Recording, copy_supplied_facts, file_name};
use crate::input::{Outcome, mir_error};
use crate::runner::{Finished, Runner, Trace};
use crate::{Error, Result};
use mirpipe_mir::Module;
use mirpipe_plugin_api::abi::LoadedTarget;
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Stage, Target};
use mirpipe_report::{Extent, Unit};
use rayon::prelude::*;
use std::collections::HashMap;

impl Recording {
    /// Runs each stage's passes on what that stage received. Facts pass from stage to stage as in
    /// a live compile, but edits cannot: LLVM's reaction to them is part of the recording.
    /// The `output` is each function as each stage left it.
    pub fn replay(&self, runner: &Runner, output: bool) -> Result<Outcome> {
        let here = |error: Error| error.context(&self.name);
        let listed = &self.manifest.functions;
        if listed.is_empty() {
            return Err(here(Error::new("the recording has no function")));
        }
        let target = runner.target(Some(&self.manifest.triple)).map_err(here)?;
        self.warn_of_differences(runner);
        let in_bytes =
            listed.iter().all(|function| function.addresses.is_some() || !function.has_code());
        let has_markers = self.manifest.version == 1;
        let replay = Replay { runner, target, in_bytes, has_markers, output };
        let results: Vec<_> = (self.functions(&target)?.into_par_iter().zip(listed))
            .map(|(stages, listed)| replay.function(stages, listed))
            .collect();
        let (finished, text): (Vec<_>, String) =
            results.into_iter().collect::<Result<_>>().map_err(here)?;
        Ok(Outcome {
            target: target.name().into(),
            unit: if in_bytes { Unit::Bytes } else { Unit::Instructions },
            functions: finished.into_iter().flatten().collect(),
            output: output.then(|| text.into_bytes()),
        })
    }

    fn warn_of_differences(&self, runner: &Runner) {
        let Self { name, manifest, .. } = self;
        // What passes do to the IR has shaped the later stages, whether or not it was recorded.
        for stage in Stage::MACHINE {
            if runner.uses(stage) && !manifest.stages.contains(&stage) {
                tracing::warn!("{name} has no {stage} stage, so its passes do not run");
            }
        }
        let replaced = runner.pipeline.replaces();
        for pass in manifest.replaced.iter().filter(|pass| !replaced.contains(pass.as_str())) {
            tracing::warn!(
                "{name} was recorded without LLVM's {pass}, which this pipeline relies on"
            );
        }
    }

    /// For each function of the manifest, its stages in order.
    fn functions(&self, target: &LoadedTarget) -> Result<Vec<Vec<Function>>> {
        let listed = &self.manifest.functions;
        let index: HashMap<_, _> =
            listed.iter().enumerate().map(|(index, each)| (each.name.as_str(), index)).collect();
        let mut functions = vec![Vec::new(); listed.len()];
        for (&stage, text) in self.manifest.stages.iter().zip(&self.texts) {
            let name = format!("{}/{}", self.name, file_name(stage));
            let read = Module::parse(text).and_then(|module| module.functions(target, Some(stage)));
            for function in read.map_err(|error| mir_error(&name, text, error))? {
                let Some(&index) = index.get(function.name.as_str()) else {
                    let message = format!("the manifest does not list `{}`", function.name);
                    return Err(Error::new(message).context(name));
                };
                functions[index].push(function);
            }
        }
        for (stages, listed) in functions.iter().zip(listed) {
            self.check_stages(listed, stages)?;
        }
        Ok(functions)
    }

    /// Notices a stage's file that ends between two functions. In version 1 a function has every
    /// stage, unless LLVM made it late, by outlining.
    fn check_stages(&self, listed: &Listed, stages: &[Function]) -> Result<()> {
        let is_late = matches!(stages, [only] if only.stage == Stage::Final);
        let usual: &[Stage] = if is_late { &[] } else { &self.manifest.stages };
        let (name, expected) = (&listed.name, listed.stages.as_deref().unwrap_or(usual));
        let lacks = |stage: &&Stage| stages.iter().all(|function| function.stage != **stage);
        match expected.iter().find(lacks) {
            Some(&stage) if !stages.is_empty() => {
                let error = Error::new(format!("the file is cut short: it lacks `{name}`"));
                Err(error.context(format!("{}/{}", self.name, file_name(stage))))
            }
            _ => Ok(()),
        }
    }
}

impl Listed {
    fn has_code(&self) -> bool {
        self.stages.as_ref().is_none_or(|stages| !stages.iter().all(|stage| stage.is_ir()))
    }
}

struct Replay<'a> {
    runner: &'a Runner,
    target: LoadedTarget,
    in_bytes: bool,
    /// Whether the final code needs the migration of [`Outline`].
    has_markers: bool,
    output: bool,
}

impl Replay<'_> {
    fn function(
        &self,
        stages: Vec<Function>,
        listed: &Listed,
    ) -> Result<(Option<Finished>, String)> {
        let (mut trace, mut text) = (Trace::default(), String::new());
        let mut last: Option<Function> = None;
        let mut outline = self.has_markers.then(Outline::default);
        for mut function in stages {
            if let Some(Function { mut facts, .. }) = last {
                copy_supplied_facts(&function.facts, &mut facts);
                function.facts = facts;
            }
            if let Some(outline) = &mut outline {
                outline.received(&mut function).map_err(|error| Error::new(error.to_string()))?;
            }
            self.runner.run(&mut function, &self.target, &mut trace)?;
            if let Some(outline) = &mut outline {
                outline.edited(&function, self.target.registers());
            }
            if self.output {
                text += &mirpipe_mir::print(&function, &self.target);
            }
            last = Some(function);
        }
        let last = last.ok_or_else(|| Error::new(format!("no stage has `{}`", listed.name)))?;
        if !listed.has_code() {
            return Ok((None, text));
        }
        let addresses: Option<Vec<_>> = (listed.addresses.as_ref().filter(|_| self.in_bytes))
            .map(|all| all.iter().map(|&[start, end]| Extent { start, end }).collect());
        Ok((self.runner.finish(&last, &self.target, trace, addresses.as_deref()), text))
    }
}
