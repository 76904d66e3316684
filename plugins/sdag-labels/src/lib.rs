//! `sdag-labels`: puts labels and variable records where the source has them.
//!
//! **Computes** the selection DAG of each IR block with its debug side table, matches LLVM's
//! selected instructions to its nodes, and emits every `DBG_LABEL` and debug value anew, in source
//! order. A value that selection dropped is restored if the DAG can express it.
//!
//! **Assumes** that the IR's records are right, but for those of a masked load, and that selection
//! keeps the order of calls and gives a call, load or store the location of its node.
//!
//! **Sound** because a guessed match never gives a value: it only moves a record between the same
//! two calls. A register stands for an IR value on one of three grounds. LLVM's record names it,
//! and the value is read in full, cannot be simplified, is loaded at full width or agrees with it
//! on samples. Or it is the result of a matched call or `PHI`. Or it is loaded at full width by
//! the only load of its location, or by one whose address agrees with the node's on samples. The
//! last two never take a register that holds another value. A record that cannot be expressed
//! still ends the variable's previous value.

mod arguments;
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
use mirpipe_plugin_api::facts::{
    ConstantArguments, ConstantParameters, EarlyValues, Losses, SourceFunction,
};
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
            .uses::<SourceFunction>()
            .uses::<ConstantParameters>()
            .provides::<ConstantArguments>()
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
