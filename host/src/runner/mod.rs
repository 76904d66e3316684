//! The one loop that runs passes, with its dumps, timing and verification.

mod trace;

pub use trace::Trace;

use crate::pipeline::{Pipeline, Step};
use crate::plugins::Registry;
use crate::{Error, Result};
use mirpipe_plugin_api::abi::LoadedTarget;
use mirpipe_plugin_api::facts::{CallSites, FactTable, History, LayoutOrder, Losses};
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Options, Output, Stage};
use mirpipe_report::{Detail, Extent, Finding, FunctionReport, names};
use std::collections::HashSet;
use std::fmt::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// How to run a pipeline.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The target's name or triple, in place of the input's.
    pub target: Option<String>,
    /// The passes before which to dump a function.
    pub print_before: Vec<String>,
    /// The passes after which to dump a function.
    pub print_after: Vec<String>,
    /// Whether to dump a function after each pass.
    pub print_after_all: bool,
    /// Whether to dump a function after each pass that edits it.
    pub print_changed: bool,
    /// The only functions to dump and report, or none for all.
    pub filter: Vec<String>,
    /// Whether the checks also run on each stage's input and after each edit.
    pub verify_each: bool,
    /// Whether to time the passes, which takes a system call each time.
    pub time_passes: bool,
    /// How much to report about each function.
    pub detail: Detail,
}

/// Runs a pipeline on functions, from any number of threads.
pub struct Runner {
    /// The loaded plugins.
    pub registry: Registry,
    /// The pipeline.
    pub pipeline: Pipeline,
    /// How it is run.
    pub settings: Settings,
    checks: Vec<Step>,
    progress: AtomicUsize,
}

/// A function that has been through its last stage.
#[derive(Debug)]
pub struct Finished {
    /// Its report.
    pub report: FunctionReport,
    /// The time of each of the report's runs, if that was asked for.
    pub times: Vec<Duration>,
    /// Its dumps.
    pub dumps: String,
}

impl Runner {
    /// A runner for `pipeline`, which was checked against `registry`.
    pub fn new(registry: Registry, pipeline: Pipeline, settings: Settings) -> Result<Self> {
        settings.target.as_deref().map(|name| registry.target(name)).transpose()?;
        // A check that needs facts can only run where a pipeline places it.
        let checks = (registry.passes.iter())
            .filter(|(info, _)| settings.verify_each && info.check && info.needs.is_empty())
            .map(|(info, origin)| Step::new(info.clone(), origin, &Options::defaults(info)))
            .collect::<Result<_>>()?;
        Ok(Self { registry, pipeline, settings, checks, progress: AtomicUsize::new(0) })
    }

    /// The target for an input with this triple, unless the user has named one.
    pub fn target(&self, triple: Option<&str>) -> Result<LoadedTarget> {
        match self.settings.target.as_deref().or(triple) {
            Some(name) => self.registry.target(name),
            None => Err(Error::new("the input names no target").help("name one with --target")),
        }
    }

    /// Whether anything runs at `stage`.
    pub fn uses(&self, stage: Stage) -> bool {
        self.pipeline.uses(stage)
    }

    /// How many runs of a pass have ended so far.
    pub fn progress(&self) -> usize {
        self.progress.load(Ordering::Relaxed)
    }

    /// Whether the function called `name` is dumped and reported.
    pub fn selects(&self, name: &str) -> bool {
        self.settings.filter.is_empty()
            || self.settings.filter.iter().any(|each| names::is_called(name, each))
    }

    /// Runs the passes of the stage that `function` is at, and returns whether they edited it.
    /// Every stage of one function takes the same `trace`.
    pub fn run(
        &self,
        function: &mut Function,
        target: &LoadedTarget,
        trace: &mut Trace,
    ) -> Result<bool> {
        let stage = function.stage;
        let mut known = HashSet::new();
        self.verify(None, function, target, trace, &mut known)?;
        let mut any = false;
        for step in self.pipeline.steps.iter().filter(|step| step.runs_at(stage)) {
            let name = &step.info.name;
            if self.settings.print_before.contains(name) {
                self.dump("before", name, function, target, trace);
            }
            let start = self.settings.time_passes.then(thread_time);
            let mut output = call(step, function, target)?;
            let found = trace::findings(name, function, &output);
            let edited = output.apply(function).map_err(|error| failure(step, function, error))?;
            trace.times.extend(start.map(|start| thread_time().saturating_sub(start)));
            self.progress.fetch_add(1, Ordering::Relaxed);
            trace.add_run(name, stage, &output, edited);
            if self.settings.detail > Detail::Totals {
                trace.add_losses(name, function);
            }
            add_new(found, trace, &mut known);
            let Settings { print_after, print_after_all, print_changed, .. } = &self.settings;
            if print_after.contains(name) || *print_after_all || (edited && *print_changed) {
                self.dump("after", name, function, target, trace);
            }
            if edited {
                self.verify(Some(name), function, target, trace, &mut known)?;
            }
            any |= edited;
        }
        check_results(&function.facts).map_err(|error| {
            Error::new(error)
                .context(format!("function `{}` ({stage})", names::short(&function.name)))
        })?;
        Ok(any)
    }

    /// Reports on `function` after its last stage, unless the filter leaves it out. A live compile
    /// gives the `addresses` of the instructions that emit code, so that coverage is in bytes.
    pub fn finish(
        &self,
        function: &Function,
        target: &LoadedTarget,
        trace: Trace,
        addresses: Option<&[Extent]>,
    ) -> Option<Finished> {
        self.selects(&function.name).then(|| {
            let detail = self.settings.detail;
            let mut report = FunctionReport::new(function, target, addresses, detail);
            trace.blame(&mut report);
            (report.runs, report.findings) = (trace.runs, trace.findings);
            Finished { report, times: trace.times, dumps: trace.dumps }
        })
    }

    /// Runs the checks of `--verify-each`, and blames the pass `after` for what is new.
    fn verify(
        &self,
        after: Option<&str>,
        function: &Function,
        target: &LoadedTarget,
        trace: &mut Trace,
        known: &mut HashSet<Known>,
    ) -> Result<()> {
        for check in self.checks.iter().filter(|check| check.runs_at(function.stage)) {
            let output = call(check, function, target)?;
            let mut found = trace::findings(&check.info.name, function, &output);
            found.iter_mut().for_each(|finding| finding.after = after.map(Into::into));
            add_new(found, trace, known);
        }
        Ok(())
    }

    fn dump(
        &self,
        when: &str,
        pass: &str,
        function: &Function,
        target: &LoadedTarget,
        trace: &mut Trace,
    ) {
        if self.selects(&function.name) {
            let (name, stage) = (names::demangled(&function.name), function.stage);
            let _ = writeln!(trace.dumps, "# *** {name} {when} {pass} ({stage}) ***");
            trace.dumps += &mirpipe_mir::print(function, target);
        }
    }
}

/// The report and the object read these facts, and have nobody to tell if they are malformed.
fn check_results(facts: &FactTable) -> mirpipe_plugin_api::Result<()> {
    facts.decode::<History>()?;
    facts.decode::<CallSites>()?;
    facts.decode::<Losses>()?;
    facts.decode::<LayoutOrder>().map(drop)
}

/// A finding's pass, message and line, which edits do not change.
type Known = (String, String, Option<u32>);

/// Keeps the findings that no earlier run at this stage has reported.
fn add_new(mut found: Vec<Finding>, trace: &mut Trace, known: &mut HashSet<Known>) {
    let key = |finding: &Finding| (finding.pass.clone(), finding.message.clone(), finding.line);
    found.retain(|finding| !known.contains(&key(finding)));
    known.extend(found.iter().map(key));
    trace.findings.append(&mut found);
}

/// The CPU time of this thread, which leaves out whatever else the machine is doing.
fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn call(step: &Step, function: &Function, target: &LoadedTarget) -> Result<Output> {
    let _span =
        tracing::warn_span!(target: "plugin", "run", pass = %step.info.name, function = %function.name)
            .entered();
    let mut output = Output::new(function);
    step.pass.run(function, target, &mut output).map_err(|error| failure(step, function, error))?;
    Ok(output)
}

fn failure(step: &Step, function: &Function, error: mirpipe_plugin_api::Error) -> Error {
    let Step { info, origin, .. } = step;
    let (pass, name, stage) = (&info.name, names::short(&function.name), function.stage);
    Error::new(format!("plugin {origin}, pass `{pass}`, function `{name}` ({stage}): {error}"))
}
