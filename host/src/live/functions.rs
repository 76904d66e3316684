//! Each function's way through a live compile: the passes, then its place in the object.

use super::module::Stop;
use crate::recording::Recorder;
use crate::runner::{Finished, Runner, Trace};
use mirpipe_bridge::{Client, Layout, Object};
use mirpipe_object::{Address, Compiled, Encoded, Global, Placement, Stamp, Unsupported};
use mirpipe_plugin_api::abi::LoadedTarget;
use mirpipe_plugin_api::facts::{CallSites, FactTable, History};
use mirpipe_plugin_api::ir::{Function, dw};
use mirpipe_plugin_api::{Fact, Relocations, Target};
use mirpipe_report::{Detail, Extent, Finding};
use std::path::Path;

/// Runs the pipeline on what the bridge sends.
pub struct Passes<'a> {
    pub runner: &'a Runner,
    pub recorder: Option<&'a Recorder>,
    pub target: &'a LoadedTarget,
    pub triple: &'a str,
}

/// What is kept of a function until the object exists.
pub struct Done {
    outline: Function,
    trace: Trace,
    encoded: Result<Encoded, Unsupported>,
}

impl Client for Passes<'_> {
    type State = Trace;
    type Done = Done;
    type Error = Stop;

    fn edit(&self, function: &mut Function, trace: &mut Trace) -> Result<(), Stop> {
        if let Some(recorder) = self.recorder {
            recorder.received(function, self.target, self.triple);
        }
        self.runner.run(function, self.target, trace).map(drop).map_err(Stop::Failed)
    }

    fn finish(&self, mut function: Function, mut trace: Trace) -> Result<Done, Stop> {
        self.edit(&mut function, &mut trace)?;
        let encoded = match obstacle(&function) {
            Some(what) => Err(Unsupported::Code(what)),
            None => Ok(mirpipe_object::encode(&function, self.target.registers())),
        };
        let quotes_code = self.runner.settings.detail > Detail::Totals;
        Ok(Done { outline: if quotes_code { function } else { outline(function) }, trace, encoded })
    }
}

/// What the passes' results would be wrong or incomplete for.
fn obstacle(function: &Function) -> Option<&'static str> {
    let Function { frame, instructions, .. } = function;
    let values = instructions.iter().filter_map(|each| Some(&each.debug_value()?.expression));
    let mut expressions = frame.variables.iter().map(|each| &each.expression).chain(values);
    expressions.any(|it| it.has(dw::LLVM_TAG_OFFSET)).then_some("variables in tagged memory")
}

/// Only what totals need, given the addresses. Every function of the module is held at once.
fn outline(function: Function) -> Function {
    let mut facts = FactTable::default();
    for (name, bytes) in function.facts.encoded() {
        if [History::NAME, CallSites::NAME].contains(&name) {
            facts.set_encoded(name, bytes.to_vec());
        }
    }
    Function { name: function.name, stage: function.stage, facts, ..Function::default() }
}

/// The functions of a compile that has ended.
pub struct Served {
    pub target: LoadedTarget,
    pub functions: Vec<(Done, Layout)>,
    /// Whether LLVM's object has markers in place of locations.
    pub has_markers: bool,
}

impl Served {
    /// Fails with the first finding, for a caller that shows no report.
    pub fn check(&self) -> crate::Result<()> {
        for (Done { outline, trace, .. }, _) in &self.functions {
            if let Some(Finding { pass, message, .. }) = trace.findings.first() {
                let name = mirpipe_report::names::short(&outline.name);
                return Err(crate::Error::new(format!(
                    "{pass} found a fault in {name}: {message}"
                )));
            }
        }
        Ok(())
    }

    /// What puts the results into the object, for a caller that shows no report.
    pub fn rewriter(self) -> Rewriter {
        self.split().0
    }

    /// Likewise, and what the report is made from.
    pub fn split(self) -> (Rewriter, Unreported) {
        let Self { target, functions, has_markers } = self;
        let (mut for_object, mut for_report) = (Vec::new(), Vec::new());
        for (Done { outline, trace, encoded }, layout) in functions {
            for_report.push((outline, trace, extents(&layout)));
            for_object.push(encoded.map(|encoded| (encoded, placement(layout))));
        }
        let relocations =
            target.relocations().ok_or_else(|| Unsupported::Target(target.name().into()));
        let results = || Ok((for_object.into_iter().collect::<Result<_, _>>()?, relocations?));
        (Rewriter(has_markers.then(results)), Unreported { target, functions: for_report })
    }
}

type Results = (Vec<(Encoded, Placement)>, Relocations);

/// The results that go into an object, or why they cannot. `None` if LLVM's own are to stay.
pub struct Rewriter(Option<Result<Results, Unsupported>>);

impl Rewriter {
    /// LLVM's `object`, with the results of `pipeline` as its debug info.
    pub fn rewrite(&self, object: Object, pipeline: &str) -> Result<Object, mirpipe_object::Error> {
        let Some(results) = &self.0 else { return Ok(object) };
        let (functions, relocations) = results.as_ref().map_err(Unsupported::clone)?;
        // Without its folder, so that the object is the same wherever it is built.
        let pipeline = Path::new(pipeline).file_stem().unwrap_or_default().to_string_lossy().into();
        let stamp = Stamp { version: env!("CARGO_PKG_VERSION").into(), pipeline };
        let compiled = Compiled { object: &object.elf[..], split: object.dwo.as_deref() };
        let written = mirpipe_object::rewrite(compiled, functions, relocations, &stamp)?;
        Ok(Object { elf: written.object, dwo: written.split })
    }
}

/// The functions with their addresses.
pub struct Unreported {
    target: LoadedTarget,
    functions: Vec<(Function, Trace, Vec<Extent>)>,
}

impl Unreported {
    pub fn report(self, runner: &Runner, recorder: Option<&Recorder>) -> Vec<Finished> {
        let report = |(function, trace, extents): (Function, Trace, Vec<Extent>)| {
            if let Some(recorder) = recorder {
                recorder.addresses(&function.name, &extents);
            }
            runner.finish(&function, &self.target, trace, Some(&extents))
        };
        self.functions.into_iter().filter_map(report).collect()
    }
}

/// The bytes of each instruction from the function's start, as if its sections were one.
fn extents(layout: &Layout) -> Vec<Extent> {
    let mut extents = Vec::<Extent>::with_capacity(layout.code.len());
    for part in layout.code.chunk_by(|a, b| a.section == b.section) {
        let before = extents.last().map_or(0, |last| last.end);
        let shift = |offset: u64| before + offset.saturating_sub(part[0].start);
        extents.extend(part.iter().map(|at| Extent { start: shift(at.start), end: shift(at.end) }));
    }
    extents
}

fn placement(layout: Layout) -> Placement {
    let Layout { code, symbols, markers } = layout;
    let extent = |mirpipe_bridge::Extent { section, start, end }| mirpipe_object::Extent {
        section,
        start,
        end,
    };
    let global = |mirpipe_bridge::Symbol { name, place, float_parameters }| {
        let address = place.map(|(section, offset)| Address { section, offset });
        Global { name, address, float_parameters }
    };
    Placement {
        code: code.into_iter().map(extent).collect(),
        markers,
        symbols: symbols.into_iter().map(|(name, symbol)| (name, global(symbol))).collect(),
    }
}
