//! `sdag-labels`: puts labels and variable records where the source has them.
//!
//! **Computes** the selection DAG of each IR block with its debug side table, matches LLVM's
//! selected instructions to its nodes, and emits every `DBG_LABEL` and debug value anew, in source
//! order. A value that selection dropped is restored if the DAG can express it.
//!
//! **Assumes** that the IR's records are right, and that selection keeps the order of calls and
//! gives a call, load or store the location of its node.
//!
//! **Sound** because a guess only ever moves a record between the same two calls or stores. A
//! register stands for an IR value only after an exact match, and a record that cannot be
//! expressed still ends the variable's previous value.

mod context;
mod cursor;
mod dag;
mod demand;
mod entries;
mod graphviz;
mod homes;
mod labels;
mod layout;
mod matching;
mod restore;
mod samples;
mod selected;
mod values;

use context::Context;
use mirpipe_analysis::Ssa;
use mirpipe_plugin_api::facts::{EarlyValues, Losses, SourceFunction};
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, Result, Stage, Target};

/// The pass.
pub struct SdagLabels {
    values: bool,
    graphviz: bool,
}

mirpipe_plugin_api::register_pass!(SdagLabels);

impl Pass for SdagLabels {
    fn info() -> PassInfo {
        let summary =
            "Emits labels and variable records in source order, and restores dropped values";
        PassInfo::new("sdag-labels", summary, &[Stage::Isel])
            .option("values", true, "Mend variables as well as labels")
            .option("graphviz", false, "Write each function's DAG as dag.dot")
            .provides::<EarlyValues>()
            .provides::<Losses>()
    }

    fn new(options: &Options) -> Result<Self> {
        Ok(Self { values: options.bool("values")?, graphviz: options.bool("graphviz")? })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        let Some(source) = function.fact::<SourceFunction>() else {
            output.count("functions without IR", 1);
            return Ok(());
        };
        let ssa = Ssa::new(function, target.registers());
        let context = Context::new(&ssa, target, &source);
        if self.graphviz {
            output.artifact("dag.dot", graphviz::Graph(&context.dag, function).to_string());
        }
        let matches = matching::run(&context);
        labels::emit(&context, &matches, output);
        if self.values {
            values::emit(&context, &matches, output)?;
        }
        Ok(())
    }
}
