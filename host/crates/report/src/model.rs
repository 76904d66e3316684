//! The report as data. Its JSON is these types' fields, so a change of meaning takes a new
//! [`Report::VERSION`]; a new field takes a default.

use crate::{Listing, Totals};
use mirpipe_plugin_api::Stage;
use serde::de::Error;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One run of a pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The version of the format.
    pub version: u32,
    /// The pipeline's path or name.
    pub pipeline: String,
    /// The inputs, in the order given.
    pub inputs: Vec<InputReport>,
}

impl Report {
    /// The version that is written and read.
    pub const VERSION: u32 = 1;

    /// A report of the current version.
    pub fn new(pipeline: &str, inputs: Vec<InputReport>) -> Self {
        Self { version: Self::VERSION, pipeline: pipeline.into(), inputs }
    }

    /// Every function of every input.
    pub fn functions(&self) -> impl Iterator<Item = &FunctionReport> {
        self.inputs.iter().flat_map(|input| &input.functions)
    }

    /// The report as JSON.
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    /// Reads what [`Self::json`] wrote.
    pub fn from_json(text: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        match serde_json::from_str::<Header>(text)?.version {
            Self::VERSION => serde_json::from_str(text),
            other => Err(Error::custom(format!(
                "this mirpipe reads report version {}, not {other}",
                Self::VERSION
            ))),
        }
    }
}

/// One file or recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputReport {
    /// Its path, as the user gave it.
    pub path: String,
    /// The target's name.
    pub target: String,
    /// What its addresses and sizes count.
    pub unit: Unit,
    /// The sum over its functions.
    pub totals: Totals,
    /// Its functions, in order.
    pub functions: Vec<FunctionReport>,
}

impl InputReport {
    /// The report on an input with these functions.
    pub fn new(path: &str, target: &str, unit: Unit, functions: Vec<FunctionReport>) -> Self {
        let totals = functions.iter().map(|function| function.totals).sum();
        Self { path: path.into(), target: target.into(), unit, totals, functions }
    }
}

/// What addresses and sizes count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Bytes from the function's start. Only a live compile knows them.
    Bytes,
    /// Instructions that emit code, from 0.
    Instructions,
}

impl Unit {
    /// Its name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Instructions => "instructions",
        }
    }
}

/// The code from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Extent {
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
}

impl Extent {
    /// How much code it holds.
    pub fn size(self) -> u64 {
        self.end.saturating_sub(self.start)
    }
}

/// One function, after its last stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FunctionReport {
    /// Its name in the IR.
    pub name: String,
    /// Its name in the source, if `name` is mangled.
    pub source_name: Option<String>,
    /// The file that defines it.
    pub file: String,
    /// The last stage that it reached.
    pub stage: Stage,
    /// The size of its code.
    pub size: u64,
    /// The sum over its variables, labels and calls.
    pub totals: Totals,
    /// Every variable whose scope has code.
    pub variables: Vec<VariableReport>,
    /// The labels that have an address.
    pub labels: Vec<LabelReport>,
    /// Its calls.
    pub calls: Vec<CallReport>,
    /// Each run of a pass, in order.
    pub runs: Vec<PassRun>,
    /// The faults that passes found.
    pub findings: Vec<Finding>,
    /// Its instructions, at [`crate::Detail::Listing`].
    #[serde(skip)]
    pub listing: Listing,
    /// What the optimiser lost, if a live compile was asked to tell.
    #[serde(skip)]
    pub early_losses: Vec<crate::EarlyLoss>,
    /// How much coverage [`Report::discount_entry_values`] has taken out of `totals`.
    #[serde(skip)]
    pub unsupplied: u64,
    /// In a linked program, the number of its compilation unit.
    #[serde(skip)]
    pub compilation_unit: usize,
}

/// One variable, in one inlined copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VariableReport {
    /// Its name.
    pub name: String,
    /// The file that declares it.
    pub file: String,
    /// The line that declares it.
    pub line: u32,
    /// Whether it is a parameter.
    pub parameter: bool,
    /// The inlined calls around it, innermost first, each as `FUNCTION at LINE:COLUMN`.
    pub inlined: Vec<String>,
    /// The file of each of those calls.
    pub inlined_files: Vec<String>,
    /// The code of its scope.
    pub scope: Vec<Extent>,
    /// The size of `scope`.
    pub scope_size: u64,
    /// How much of `scope` has a range for at least part of the variable.
    pub covered: u64,
    /// Where it is.
    pub ranges: Vec<RangeReport>,
    /// The parts of `scope` that have no range.
    pub gaps: Vec<Gap>,
}

/// Code in which a variable is optimised out, for one reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The code.
    #[serde(flatten)]
    pub extent: Extent,
    /// Its lines in the variable's function and file, in order.
    pub lines: Vec<u32>,
    /// Why.
    #[serde(flatten)]
    pub blame: Blame,
}

/// What lost a value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Blame {
    /// The stage.
    pub stage: Stage,
    /// The pass that gave up the location, if one said so.
    #[serde(default)]
    pub pass: Option<String>,
    /// The cause.
    pub cause: String,
    /// The instruction, if it is one of the final code.
    pub instruction: Option<String>,
    /// The file of `line`.
    #[serde(default)]
    pub file: String,
    /// The source line, or 0.
    pub line: u32,
}

/// One place of a variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RangeReport {
    /// The code for which it holds.
    #[serde(flatten)]
    pub extent: Extent,
    /// The bits of the variable that it holds, or `None` for all.
    pub fragment: Option<Extent>,
    /// The place, such as `$rdi`, `[$rsp + 8]` or `= entry($rsi) + 1`.
    pub place: String,
}

/// One label, in one inlined copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LabelReport {
    /// Its name.
    pub name: String,
    /// The file that declares it.
    #[serde(default)]
    pub file: String,
    /// The line that declares it.
    pub line: u32,
    /// As in [`VariableReport::inlined`].
    pub inlined: Vec<String>,
    /// The file of each of those calls.
    #[serde(default)]
    pub inlined_files: Vec<String>,
    /// Its address.
    pub address: u64,
}

/// One call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallReport {
    /// The call instruction's address.
    pub address: u64,
    /// Its source file.
    #[serde(default)]
    pub file: String,
    /// Its source line, or 0.
    pub line: u32,
    /// The function that a direct call names.
    pub callee: Option<String>,
    /// That function's name in the source, if `callee` is mangled.
    #[serde(default)]
    pub callee_source_name: Option<String>,
    /// Where an indirect call goes, if that can be described.
    pub target: Option<String>,
    /// Whether it is a tail call.
    pub tail: bool,
    /// The arguments that it passes in registers.
    pub arguments: Vec<ArgumentReport>,
}

/// An argument in a register.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArgumentReport {
    /// Its position, from 0.
    pub position: u32,
    /// Its register.
    pub register: String,
    /// Its value, if that can be described.
    pub value: Option<String>,
    /// Otherwise, why not.
    pub cause: Option<String>,
    /// And the instruction that sets the register, if it is in the call's block.
    #[serde(default)]
    pub set_by: Option<String>,
}

/// One run of one pass on one function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PassRun {
    /// The pass.
    pub pass: String,
    /// The stage.
    pub stage: Stage,
    /// Whether it edited the function.
    pub edited: bool,
    /// Its statistics.
    pub counts: BTreeMap<String, u64>,
    /// The texts that it made for people.
    pub artifacts: Vec<Artifact>,
}

/// A text that a pass made for people, such as a graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    /// Its kind, as a file name.
    pub name: String,
    /// Its contents.
    pub text: String,
}

/// A fault that a pass found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The pass that found it.
    pub pass: String,
    /// The stage.
    pub stage: Stage,
    /// Under `--verify-each`, the pass whose edits brought it.
    pub after: Option<String>,
    /// What is wrong.
    pub message: String,
    /// Its line in the MIR text.
    pub line: Option<u32>,
    /// The instruction at fault, as `bb.N, instruction I`.
    pub instruction: Option<String>,
}
