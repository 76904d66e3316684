//! `restore-values`: undoes what instruction selection did to the variables' records.
//!
//! **Computes** every debug value anew, in source order. A value that selection dropped is spelled
//! over those that have a register.
//!
//! **Assumes** that the IR's records are right, and that selection keeps the order of calls and gives
//! a call, load or store the location of its node.
//!
//! **Sound** because a guessed match never gives a value: it only moves a record between the same
//! two calls. A register stands for an IR value on one of three grounds. LLVM's record names it,
//! and the program reads the value in full or the two are proved equal. Or it is the result of a
//! matched call or `PHI`. Or it is loaded at full width by the only load of its location, or by one
//! whose address is proved to be the node's. The last two never take a register that holds another
//! value. A narrower load from a proved address stands for the low bits. A record that cannot be
//! expressed still ends the variable's previous value.

mod arguments;
mod demand;
mod entries;
mod homes;
mod proofs;
mod restore;
mod selected;
mod stack;
mod values;

use mirpipe_analysis::Ssa;
use mirpipe_analysis::selection::{Context, matches};
use mirpipe_plugin_api::facts::{
    ConstantArguments, ConstantParameters, EarlyValues, Losses, SourceFunction,
};
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, Result, Stage, Target};

/// The pass.
pub struct RestoreValues;

mirpipe_plugin_api::register_pass!(RestoreValues);

impl Pass for RestoreValues {
    fn info() -> PassInfo {
        let summary = "Emits variable records in source order, and restores dropped values";
        PassInfo::new("restore-values", summary, &[Stage::Isel])
            .uses::<SourceFunction>()
            .uses::<ConstantParameters>()
            .provides::<ConstantArguments>()
            .provides::<EarlyValues>()
            .provides::<Losses>()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        let Some(source) = function.fact::<SourceFunction>() else {
            output.count("functions without IR", 1);
            return Ok(());
        };
        let ssa = Ssa::new(function, target.registers());
        let context = Context::new(&ssa, target, &source);
        values::emit(&context, &matches(&context), output)
    }
}
