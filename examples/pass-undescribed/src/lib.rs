//! Counts, by opcode, the instructions that compute something which their target does not
//! describe. It shows the author of a target what to describe next.

use mirpipe_plugin_api::ir::{Flags, Function, Instruction, RegOperand};
use mirpipe_plugin_api::{Effects, Options, Output, Pass, PassInfo, Result, Stage, Target};

struct Undescribed {
    strict: bool,
}

mirpipe_plugin_api::register_pass!(Undescribed);

impl Pass for Undescribed {
    fn info() -> PassInfo {
        PassInfo::new("undescribed", "Counts what the target does not describe", &[Stage::Final])
            .option("strict", false, "Reports each such instruction as a finding")
    }

    fn new(options: &Options) -> Result<Self> {
        Ok(Self { strict: options.bool("strict")? })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        for (inst, instruction) in function.insts().filter(|(_, it)| computes(it)) {
            let opcode = function.opcode(instruction);
            let mut effects = Effects::default();
            target.describe(function, instruction, &mut effects);
            let described = !effects.0.is_empty() || opcode == "COPY";
            output.count(if described { "described" } else { opcode }, 1);
            if self.strict && !described {
                output.finding(inst, format!("{} does not describe {opcode}", target.name()));
            }
        }
        Ok(())
    }
}

fn computes(instruction: &Instruction) -> bool {
    let defines = instruction.defs().any(|(_, def)| !def.is(RegOperand::DEAD));
    (defines || instruction.is(Flags::MAY_STORE))
        && !instruction.is(Flags::META | Flags::CALL | Flags::RETURN)
}

#[cfg(test)]
mod tests {
    use super::*;
    use mirpipe_mir::testing::Snippet;
    use mirpipe_target_x86::X86;

    #[test]
    fn counts_by_opcode() {
        let body = "bb.0:
            $eax = MOV32ri 1
            $xmm0 = SQRTSSr $xmm1, implicit $mxcsr
            RET64";
        let output = Snippet::body(X86, body).run::<Undescribed>();
        assert_eq!(output.counts().collect::<Vec<_>>(), [("described", 1), ("SQRTSSr", 1)]);
    }
}
