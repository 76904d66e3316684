//! Checks instruction numbers, substitutions and references, and reports every fault.
//!
//! - A number belongs to one instruction, or to any number of `DBG_PHI`s.
//! - A meta instruction has no number.
//! - No substitution, reference or `DBG_PHI` uses the number zero.
//! - A substitution leaves its instruction, does not start from the memory operand, shares its
//!   source with no other, closes no cycle, and names a sub-register index of the target.
//! - A reference, after substitutions, names an operand that defines something.
//!
//! A reference to a deleted instruction is what optimisation leaves behind, and is only counted.
//! Each instruction and substitution is visited a constant number of times.

mod numbers;
mod references;

use mirpipe_plugin_api::facts::PhiTable;
use mirpipe_plugin_api::ir::{Function, SubReg};
use mirpipe_plugin_api::{
    Options, Output, Pass, PassInfo, RegisterFile, Result, Stage, Substitutions, Target,
};
use numbers::Numbers;

/// The `verify-substitutions` pass.
pub struct VerifySubstitutions;

mirpipe_plugin_api::register_pass!(VerifySubstitutions);

impl Pass for VerifySubstitutions {
    fn info() -> PassInfo {
        let summary = "Checks instruction numbers, substitutions and references";
        PassInfo::new("verify-substitutions", summary, &Stage::MACHINE).uses::<PhiTable>().check()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        let numbers = Numbers::check(function, output);
        let substitutions = check_substitutions(function, target.registers(), output);
        references::check(function, &numbers, &substitutions, output);
        Ok(())
    }
}

/// Returns the substitutions that can be followed.
fn check_substitutions(
    function: &Function,
    registers: &RegisterFile,
    output: &mut Output,
) -> Substitutions {
    let mut table = Substitutions::default();
    for &substitution in function.substitutions.iter() {
        if let Err(fault) = table.add(substitution) {
            output.finding_at_line(substitution.line, fault.to_string());
        }
        if substitution.sub != SubReg::NONE && registers.sub_index(substitution.sub).is_none() {
            let message = format!(
                "the substitution from ({}, {}) names the sub-register index {}, \
                 which the target does not have",
                substitution.source.number,
                substitution.source.operand,
                substitution.sub.to_llvm()
            );
            output.finding_at_line(substitution.line, message);
        }
    }
    output.count("substitutions", function.substitutions.len());
    table
}
