//! `sdag-labels`: puts each source label where the source has it.
//!
//! **Computes** the selection DAG of each IR block with its debug side table, matches LLVM's
//! selected instructions to its nodes, and emits every `DBG_LABEL` anew, in source order.
//!
//! **Assumes** that selection keeps the order of calls, and gives a call, load or store the location
//! of its node.
//!
//! **Sound** because a guessed match only moves a label between the same two calls.

mod graphviz;
mod labels;

use mirpipe_analysis::Ssa;
use mirpipe_analysis::selection::{Context, matches};
use mirpipe_plugin_api::facts::SourceFunction;
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, Result, Stage, Target};

/// The pass.
pub struct SdagLabels {
    graphviz: bool,
}

mirpipe_plugin_api::register_pass!(SdagLabels);

impl Pass for SdagLabels {
    fn info() -> PassInfo {
        PassInfo::new("sdag-labels", "Emits labels in source order", &[Stage::Isel])
            .option("graphviz", false, "Write each function's DAG as dag.dot")
            .uses::<SourceFunction>()
    }

    fn new(options: &Options) -> Result<Self> {
        Ok(Self { graphviz: options.bool("graphviz")? })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        if function.metadata.labels.is_empty() && !self.graphviz {
            return Ok(());
        }
        let Some(source) = function.fact::<SourceFunction>() else {
            output.count("functions without IR", 1);
            return Ok(());
        };
        let ssa = Ssa::new(function, target.registers());
        let context = Context::new(&ssa, target, &source);
        if self.graphviz {
            output.artifact("dag.dot", graphviz::Graph(&context.dag, function).to_string());
        }
        labels::emit(&context, &matches(&context), output);
        Ok(())
    }
}
