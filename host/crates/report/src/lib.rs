//! What mirpipe reports: one model, shown as a summary, as full text or as JSON.
//!
//! [`FunctionReport::new`] turns a function's facts into names and numbers, so that a report
//! outlives the function and can be read back from its JSON.

#![warn(missing_docs)]

mod build;
mod model;
mod notation;
mod text;
mod totals;

pub use build::Detail;
pub use model::{
    ArgumentReport, Artifact, CallReport, Extent, Finding, FunctionReport, InputReport,
    LabelReport, PassRun, RangeReport, Report, Unit, VariableReport,
};
pub use totals::Totals;
