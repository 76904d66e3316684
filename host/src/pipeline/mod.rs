//! Pipelines. A [`Spec`] is what the user wrote; [`Spec::check`] turns it into a [`Pipeline`]
//! whose passes exist, are set up, and come after what they need.

mod check;
mod file;
mod migration;

pub use check::{Pipeline, Step};

use crate::plugins::Registry;
use crate::{Error, Result};
use migration::{SPLITS, Split, Splits};
use mirpipe_plugin_api::{OptionValue, Options, Stage};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The version of the pipeline format.
const VERSION: i64 = 2;

/// What llc gets from a pipeline that has no `llc-args`.
const DEFAULT_LLC_ARGS: [&str; 3] = ["-O2", "-relocation-model=pic", "-emit-call-site-info"];

/// The pipelines that work by name, each with its text.
pub const SHIPPED: [(&str, &str); 5] = [
    ("late-only", include_str!("../../../pipelines/late-only.toml")),
    ("o2-checked", include_str!("../../../pipelines/o2-checked.toml")),
    ("o2-debug", include_str!("../../../pipelines/o2-debug.toml")),
    ("o2-varloc", include_str!("../../../pipelines/o2-varloc.toml")),
    ("verify", include_str!("../../../pipelines/verify.toml")),
];

/// Bytes of the pipeline's text, or `None` for what came from the command line.
type Span = Option<Range<usize>>;

/// A pipeline as it was written.
#[derive(Clone, Debug)]
pub struct Spec {
    /// Its path or name, as the user gave it.
    pub name: String,
    /// One line on what it is for.
    pub description: String,
    /// The arguments for llc.
    pub llc_args: Vec<String>,
    text: String,
    plugins: Vec<(PathBuf, Span)>,
    entries: Vec<Entry>,
    splits: &'static Splits,
}

#[derive(Clone, Debug)]
struct Entry {
    name: String,
    span: Span,
    stages: Option<Vec<(Stage, Span)>>,
    settings: Vec<Setting>,
    /// The split that it came from, whose pass `stages` then speaks of.
    split: Option<&'static Split>,
    /// False if it is skipped, or an option of that pass switches it off.
    enabled: bool,
}

#[derive(Clone, Debug)]
struct Setting {
    name: String,
    value: OptionValue,
    span: Span,
}

impl Entry {
    fn new(name: &str, span: Span) -> Self {
        Self {
            name: name.into(),
            span,
            stages: None,
            settings: Vec::new(),
            split: None,
            enabled: true,
        }
    }
}

/// The text of the shipped pipeline called `name`.
pub fn shipped_text(name: &str) -> Result<&'static str> {
    let found = SHIPPED.iter().find(|each| each.0 == name).map(|each| each.1);
    found.ok_or_else(|| Error::unknown("pipeline", name, SHIPPED.map(|each| each.0)))
}

/// The stage called `name`.
pub fn parse_stage(name: &str) -> Result<Stage> {
    let found = Stage::ALL.into_iter().find(|stage| stage.name() == name);
    found.ok_or_else(|| Error::unknown("stage", name, Stage::ALL.map(Stage::name)))
}

impl Spec {
    fn empty(name: &str) -> Self {
        Self {
            name: name.into(),
            description: String::new(),
            llc_args: DEFAULT_LLC_ARGS.map(Into::into).into(),
            text: String::new(),
            plugins: Vec::new(),
            entries: Vec::new(),
            splits: &SPLITS,
        }
    }

    /// Reads the pipeline file at `path`, or else the shipped pipeline of that name.
    pub fn load(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy();
        let bare = name.strip_suffix(".toml").unwrap_or(&name);
        let is_name = !name.contains(['/', '.']) || SHIPPED.iter().any(|each| each.0 == bare);
        if is_name && !path.is_file() {
            return Self::shipped(bare);
        }
        if path.extension().is_some_and(|end| ["mir", "ll", "bc"].iter().any(|each| end == *each)) {
            return Err(Error::new(format!("{name} is an input, but the pipeline comes first"))
                .help(format!("try `mirpipe run o2-debug {name}`")));
        }
        let text = std::fs::read_to_string(path)
            .map_err(|error| Error::io("read the pipeline", path, error))?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
        Self::parse(&name, text, path.parent().unwrap_or(path))
    }

    /// The shipped pipeline called `name`.
    pub fn shipped(name: &str) -> Result<Self> {
        Self::parse(name, shipped_text(name)?, Path::new(""))
    }

    /// The pipeline of these passes, with their default options.
    pub fn of_passes(names: &[String]) -> Self {
        let named = names.iter().filter(|name| !name.is_empty());
        let entries = named.map(|name| Entry::new(name, None)).collect();
        let mut spec = Self { entries, ..Self::empty(&names.join(",")) };
        spec.migrate().expect("only an option can fail to migrate");
        spec
    }

    /// Loads the plugins `first`, then its own, then those that are always loaded.
    pub fn registry(&self, first: &[PathBuf]) -> Result<Registry> {
        if let Some((path, span)) = self.plugins.iter().find(|plugin| !plugin.0.exists()) {
            let error = Error::new(format!("the plugin {} does not exist", path.display()));
            return Err(self.locate(error.help("the path starts from the pipeline's folder"), span));
        }
        let own = self.plugins.iter().map(|plugin| &plugin.0);
        Registry::load(&first.iter().chain(own).cloned().collect::<Vec<_>>())
    }

    /// Sets an option from text of the form `PASS.OPTION=VALUE`.
    pub fn set(&mut self, assignment: &str, registry: &Registry) -> Result<()> {
        let malformed = || Error::new(format!("`{assignment}` is not PASS.OPTION=VALUE"));
        let (key, text) = assignment.split_once('=').ok_or_else(malformed)?;
        let (pass, name) = key.rsplit_once('.').ok_or_else(malformed)?;
        self.position(pass)?;
        let default = if self.splits.switched(pass, name).is_empty() {
            let owner = self.splits.owner(pass, name);
            self.position(owner)?;
            Options::defaults(&registry.pass(owner)?.0).0.remove(name)
        } else {
            Some(true.into())
        };
        // Text that does not suit the option stays a string, which the check then rejects.
        let typed = match default {
            Some(OptionValue::Bool(_)) => text.parse().ok().map(OptionValue::Bool),
            Some(OptionValue::Integer(_)) => text.parse().ok().map(OptionValue::Integer),
            _ => None,
        };
        let setting =
            Setting { name: name.into(), value: typed.unwrap_or(text.into()), span: None };
        self.splits.apply(pass, &setting, &mut self.entries)
    }

    /// Leaves out the pass called `name`, and those that were split from it.
    pub fn skip(&mut self, name: &str) -> Result<()> {
        self.position(name)?;
        let skipped = self.entries.iter_mut().filter(|it| self.splits.covers(name, &it.name));
        skipped.for_each(|entry| entry.enabled = false);
        Ok(())
    }

    /// Leaves out the passes that are listed after the one called `name`, but for those next to it
    /// that were split from it.
    pub fn stop_after(&mut self, name: &str) -> Result<()> {
        let next = self.position(name)? + 1;
        let is_part = |it: &&Entry| it.name != name && self.splits.covers(name, &it.name);
        let parts = self.entries[next..].iter().take_while(is_part).count();
        self.entries.truncate(next + parts);
        Ok(())
    }

    /// Where the pass called `name` is first listed.
    pub fn position(&self, name: &str) -> Result<usize> {
        let names = || self.entries.iter().map(|entry| entry.name.as_str());
        let found = names().position(|each| each == name);
        found.ok_or_else(|| Error::unknown("pass", name, names()).context(&self.name))
    }

    fn locate(&self, error: Error, span: &Span) -> Error {
        match span {
            Some(span) => error.at(&self.name, &self.text, span.clone()),
            None => error,
        }
    }
}
