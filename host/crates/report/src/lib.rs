//! What mirpipe reports: one model, shown as a summary, as full text or as JSON.
//!
//! [`FunctionReport::new`] turns a function's facts into names and numbers, so that a report
//! outlives the function and can be read back from its JSON.

#![warn(missing_docs)]

mod build;
mod compare;
mod explain;
mod gaps;
mod html;
mod listing;
mod model;
mod notation;
mod text;
mod totals;

pub use build::Detail;
pub use compare::Comparison;
pub use explain::Question;
pub use listing::Listing;
pub use model::{
    ArgumentReport, Artifact, Blame, CallReport, Extent, Finding, FunctionReport, Gap, InputReport,
    LabelReport, PassRun, RangeReport, Report, Unit, VariableReport,
};
pub use totals::Totals;
