//! What mirpipe reports: one model, shown as a summary, as full text or as JSON.
//!
//! [`FunctionReport::new`] turns a function's facts into names and numbers, so that a report
//! outlives the function and can be read back from its JSON.

#![warn(missing_docs)]

mod advice;
mod build;
mod causes;
mod compare;
mod entry_values;
mod explain;
mod extents;
mod files;
mod gaps;
mod html;
mod listing;
mod model;
pub mod names;
mod notation;
mod text;
mod totals;

pub use build::Detail;
pub use causes::EarlyLoss;
pub use compare::Comparison;
pub use entry_values::{Callers, Canonical};
pub use explain::{Question, Stop};
pub use listing::Listing;
pub use model::{
    ArgumentReport, Artifact, Blame, CallReport, Extent, Finding, FunctionReport, Gap, InputReport,
    LabelReport, PassRun, RangeReport, Report, Unit, VariableReport,
};
pub use totals::Totals;
