//! Checks a pipeline against the loaded plugins, before any work is done.

use super::{Entry, Spec};
use crate::plugins::{Origin, Registry};
use crate::{Error, Result};
use mirpipe_plugin_api::abi::LoadedPass;
use mirpipe_plugin_api::facts::{History, SUPPLIED};
use mirpipe_plugin_api::{Fact, OptionValue, Options, PassInfo, Stage};
use std::collections::BTreeSet;

/// A checked pipeline, ready to run.
pub struct Pipeline {
    /// Its path or name, as the user gave it.
    pub name: String,
    /// Everything that llc gets, apart from its files, the target and the bridge.
    pub llc_args: Vec<String>,
    /// Its passes. Within a stage they run in this order.
    pub steps: Vec<Step>,
}

/// One pass of a pipeline, set up with its options.
pub struct Step {
    /// What the pass declares, with only the stages at which this step runs.
    pub info: PassInfo,
    /// Its plugin.
    pub origin: Origin,
    /// The pass.
    pub pass: LoadedPass,
}

impl Step {
    /// Sets up a pass.
    pub fn new(info: PassInfo, origin: &Origin, options: &Options) -> Result<Self> {
        let pass = origin.plugin.new_pass(&info.name, options).map_err(|error| {
            Error::new(format!("plugin {origin}, pass `{}`: {error}", info.name))
        })?;
        Ok(Self { info, origin: origin.clone(), pass })
    }

    /// Whether it runs at `stage`.
    pub fn runs_at(&self, stage: Stage) -> bool {
        self.info.stages.contains(&stage)
    }
}

impl Pipeline {
    /// Whether all that happens at `pre-regalloc` is that the debug instructions are removed.
    pub fn collects(&self) -> bool {
        let mut editors = self
            .steps
            .iter()
            .filter(|it| it.runs_at(Stage::PreRegalloc) && !it.info.check)
            .peekable();
        editors.peek().is_some() && editors.all(|each| each.info.collects)
    }

    /// Whether a pass may change what LLVM goes on to work with.
    pub fn edits_for_llvm(&self) -> bool {
        let is_early = |step: &Step| step.info.stages.iter().any(|&stage| stage < Stage::Final);
        self.steps.iter().any(|step| is_early(step) && !step.info.check)
    }

    /// Whether any pass runs at `stage`.
    pub fn uses(&self, stage: Stage) -> bool {
        self.steps.iter().any(|step| step.runs_at(stage))
    }

    /// The LLVM passes whose work its passes take over.
    pub fn replaces(&self) -> BTreeSet<&str> {
        self.steps.iter().flat_map(|step| &step.info.replaces).map(String::as_str).collect()
    }

    /// Whether any pass publishes `T`.
    pub fn provides<T: Fact>(&self) -> bool {
        self.steps.iter().flat_map(|step| &step.info.provides).any(|name| name == T::NAME)
    }

    /// Checks that an object made with it gets locations, from LLVM or from a pass. Edits at the
    /// final stage never go back to LLVM, so only ranges can take their results to the object.
    pub fn check_for_object(&self, registry: &Registry) -> Result<()> {
        let replaces = |step: &&Step| step.info.replaces.iter().any(|it| it == "livedebugvalues");
        let Some(step) = self.steps.iter().find(replaces).filter(|_| !self.provides::<History>())
        else {
            return Ok(());
        };
        let name = &step.info.name;
        let add = provider(History::NAME, registry).map(|it| format!("add `{}`, or ", it.name));
        let error = Error::new(format!(
            "the object would have no locations: `{name}` takes the place of LLVM's \
             livedebugvalues, and no pass turns its results into ranges"
        ));
        Err(error.help(format!("{}leave out `{name}` too", add.unwrap_or_default())))
    }
}

impl Spec {
    /// Checks it, and sets up its passes.
    pub fn check(&self, registry: &Registry) -> Result<Pipeline> {
        let (mut steps, mut spans) = (Vec::new(), Vec::new());
        for entry in self.entries.iter().filter(|entry| entry.enabled) {
            steps.extend(self.step(entry, registry)?);
            spans.resize(steps.len(), &entry.span);
        }
        for (index, span) in spans.into_iter().enumerate() {
            check_needs(&steps, index, registry).map_err(|error| self.locate(error, span))?;
            check_handover(&steps, index, registry).map_err(|error| self.locate(error, span))?;
        }
        Ok(Pipeline { name: self.name.clone(), llc_args: self.llc_args.clone(), steps })
    }

    /// `None` for a part of a split pass that has none of the stages which were asked for.
    fn step(&self, entry: &Entry, registry: &Registry) -> Result<Option<Step>> {
        let here = |error| self.locate(error, &entry.span);
        let (info, origin) = registry.pass(&entry.name).map_err(here)?;
        let options = self.options(entry, info)?;
        let mut info = info.clone();
        if entry.stages.as_ref().map_or(info.stages.is_empty(), Vec::is_empty) {
            return Err(here(Error::new(format!("`{}` runs at no stage", info.name))));
        }
        if let Some(stages) = &entry.stages {
            let (name, own) = match entry.split {
                Some(split) => (&split.pass, &split.stages),
                None => (&info.name, &info.stages),
            };
            if let Some((stage, span)) = stages.iter().find(|each| !own.contains(&each.0)) {
                let own: Vec<_> = own.iter().map(|stage| stage.name()).collect();
                let error = Error::new(format!("`{name}` does not run at {stage}"));
                return Err(self.locate(error.help(format!("it runs at {}", own.join(", "))), span));
            }
            // Version 1 had no stage before `isel`.
            let first = if entry.split.is_some() { Stage::Isel } else { Stage::Source };
            info.stages.retain(|&stage| stages.iter().any(|each| each.0 == stage.max(first)));
        }
        (!info.stages.is_empty())
            .then(|| Step::new(info, origin, &options).map_err(here))
            .transpose()
    }

    fn options(&self, entry: &Entry, info: &PassInfo) -> Result<Options> {
        let mut options = Options::defaults(info);
        for setting in &entry.settings {
            let here = |error: Error| {
                self.locate(error.context(format!("pass `{}`", info.name)), &setting.span)
            };
            let Some(value) = options.0.get_mut(&setting.name) else {
                let names = info.options.iter().map(|spec| spec.name.as_str());
                return Err(here(Error::unknown("option", &setting.name, names)));
            };
            let (wanted, given) = (kind(value), kind(&setting.value));
            if wanted != given {
                let name = &setting.name;
                return Err(here(Error::new(format!("`{name}` takes {wanted}, not {given}"))));
            }
            *value = setting.value.clone();
        }
        Ok(options)
    }
}

fn kind(value: &OptionValue) -> &'static str {
    match value {
        OptionValue::Bool(_) => "true or false",
        OptionValue::Integer(_) => "an integer",
        _ => "a string",
    }
}

/// What a step needs must exist by its last stage, since it need not read it at every one.
fn check_needs(steps: &[Step], index: usize, registry: &Registry) -> Result<()> {
    let info = &steps[index].info;
    let last = info.stages.iter().copied().max().unwrap_or_default();
    for fact in &info.needs {
        let providers =
            || steps.iter().enumerate().filter(|each| each.1.info.provides.contains(fact));
        let in_time = |(at, step): (usize, &Step)| {
            step.info.stages.iter().any(|&stage| (stage, at) < (last, index))
        };
        if providers().any(in_time) || SUPPLIED.iter().any(|host| host.0 == fact && host.1 <= last)
        {
            continue;
        }
        let name = &info.name;
        let listed = providers().map(|(_, step)| &step.info).find(|other| other.name != *name);
        let help = match (listed, provider(fact, registry)) {
            (Some(other), _) if other.stages.contains(&last) => {
                format!("move `{name}` after `{}`", other.name)
            }
            (Some(other), _) => format!("`{}` provides it only at a later stage", other.name),
            (None, Some(other)) => format!("add `{}` before `{name}`", other.name),
            (None, None) => "no loaded pass provides it".into(),
        };
        let message = format!("`{name}` needs `{fact}`, which no earlier pass provides");
        return Err(Error::new(message).help(help));
    }
    Ok(())
}

/// What a step hands over must be taken before its next stage replaces it.
fn check_handover(steps: &[Step], index: usize, registry: &Registry) -> Result<()> {
    let PassInfo { name, stages, hands_over, .. } = &steps[index].info;
    for (fact, &stage) in hands_over.iter().flat_map(|fact| stages.iter().map(move |it| (fact, it)))
    {
        let next = Stage::ALL
            .into_iter()
            .find(|&next| next > stage && steps.iter().any(|it| it.runs_at(next)));
        let takes = |(at, step): (usize, &Step)| {
            let is_in_time = |next| step.runs_at(next) && (at < index || !stages.contains(&next));
            step.info.needs.contains(fact) && next.is_some_and(is_in_time)
        };
        if !steps.iter().enumerate().any(takes) {
            let taker =
                registry.passes.iter().map(|pass| &pass.0).find(|it| it.needs.contains(fact));
            let add = taker
                .map(|it| format!("run `{}` at the next stage, listed before it, or ", it.name));
            let error = Error::new(format!(
                "no pass takes the `{fact}` that `{name}` hands over at {stage}"
            ));
            return Err(error.help(format!("{}leave out `{name}` too", add.unwrap_or_default())));
        }
    }
    Ok(())
}

/// A loaded pass that publishes `fact`.
fn provider<'a>(fact: &str, registry: &'a Registry) -> Option<&'a PassInfo> {
    registry.passes.iter().map(|pass| &pass.0).find(|it| it.provides.iter().any(|it| it == fact))
}
