//! What a pass plugin provides.

use crate::ir::Function;
use crate::{Fact, Output, Stage, Target};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

/// A step of a pipeline. One value serves every function, on any thread, so whatever it must
/// remember about a function until a later stage goes into a [`Fact`].
pub trait Pass: Send + Sync + 'static {
    /// Its name, stages, options and facts.
    fn info() -> PassInfo
    where
        Self: Sized;

    /// Sets it up. The host has checked `options` against [`Pass::info`] and added the defaults.
    fn new(options: &Options) -> Result<Self>
    where
        Self: Sized;

    /// Runs it on one function, once at each of its stages.
    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()>;
}

/// What the host knows about a pass before running it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PassInfo {
    /// Its name in pipelines.
    pub name: String,
    /// One line on what it does.
    pub summary: String,
    /// When it runs.
    pub stages: Vec<Stage>,
    /// Its options.
    pub options: Vec<OptionSpec>,
    /// The facts that an earlier pass must provide.
    pub needs: Vec<String>,
    /// The facts that it reads if they are there.
    pub uses: Vec<String>,
    /// The facts that it publishes, and may read back.
    pub provides: Vec<String>,
    /// Those of them that a pass at a later stage must need, or its work is lost.
    pub hands_over: Vec<String>,
    /// The LLVM passes whose work it takes over, such as `livedebugvalues`.
    pub replaces: Vec<String>,
    /// Whether its only edit at `pre-regalloc` is to remove every debug instruction.
    pub collects: bool,
    /// Whether it only judges its input. `--verify-each` runs such passes after every edit.
    pub check: bool,
}

impl PassInfo {
    /// A pass without options or facts.
    pub fn new(name: &str, summary: &str, stages: &[Stage]) -> Self {
        Self {
            name: name.into(),
            summary: summary.into(),
            stages: stages.into(),
            ..Self::default()
        }
    }

    /// Adds an option, whose type is that of its default.
    pub fn option(mut self, name: &str, default: impl Into<OptionValue>, help: &str) -> Self {
        self.options.push(OptionSpec {
            name: name.into(),
            default: default.into(),
            help: help.into(),
        });
        self
    }

    /// Requires an earlier pass to provide `T`.
    pub fn needs<T: Fact>(mut self) -> Self {
        self.needs.push(T::NAME.into());
        self
    }

    /// Declares that it reads `T`, and can do without it.
    pub fn uses<T: Fact>(mut self) -> Self {
        self.uses.push(T::NAME.into());
        self
    }

    /// Declares that it publishes `T`. It may then read `T` too.
    pub fn provides<T: Fact>(mut self) -> Self {
        self.provides.push(T::NAME.into());
        self
    }

    /// Declares that it publishes `T` in place of something that it removes, so that a pipeline is
    /// refused unless a pass at a later stage needs `T`.
    pub fn hands_over<T: Fact>(mut self) -> Self {
        self.hands_over.push(T::NAME.into());
        self.provides::<T>()
    }

    /// Takes over the work of the LLVM pass called `name`.
    pub fn replaces(mut self, name: &str) -> Self {
        self.replaces.push(name.into());
        self
    }

    /// Declares that its only edit at `pre-regalloc` is to remove every debug instruction, or
    /// that it edits nothing there and needs a pass that does so. LLVM can then do that itself,
    /// and allocate registers while the pass runs.
    pub fn collects(mut self) -> Self {
        self.collects = true;
        self
    }

    /// Declares that it only judges its input, and edits nothing.
    pub fn check(mut self) -> Self {
        self.check = true;
        self
    }
}

/// An option of a pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OptionSpec {
    /// Its key in pipelines.
    pub name: String,
    /// Its default, which also gives its type.
    pub default: OptionValue,
    /// One line on what it does.
    pub help: String,
}

/// The value of an option.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum OptionValue {
    /// `true` or `false`.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// A string.
    String(String),
}

impl From<bool> for OptionValue {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for OptionValue {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl From<&str> for OptionValue {
    fn from(value: &str) -> Self {
        Self::String(value.into())
    }
}

/// The options of one pass in a pipeline, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options(pub BTreeMap<String, OptionValue>);

impl Options {
    /// The defaults of a pass.
    pub fn defaults(info: &PassInfo) -> Self {
        Self(info.options.iter().map(|spec| (spec.name.clone(), spec.default.clone())).collect())
    }

    /// A boolean option.
    pub fn bool(&self, name: &str) -> Result<bool> {
        match self.0.get(name) {
            Some(OptionValue::Bool(value)) => Ok(*value),
            _ => Err(Error::new(format!("there is no boolean option `{name}`"))),
        }
    }

    /// An integer option.
    pub fn integer(&self, name: &str) -> Result<i64> {
        match self.0.get(name) {
            Some(OptionValue::Integer(value)) => Ok(*value),
            _ => Err(Error::new(format!("there is no integer option `{name}`"))),
        }
    }

    /// A string option.
    pub fn string(&self, name: &str) -> Result<&str> {
        match self.0.get(name) {
            Some(OptionValue::String(value)) => Ok(value),
            _ => Err(Error::new(format!("there is no string option `{name}`"))),
        }
    }
}

/// Why a pass could not do its work. The host adds the plugin, pass and function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

/// The result of a pass's work.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
