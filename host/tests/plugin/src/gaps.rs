//! Changes the debug instructions as much as a pass can, to show that the code does not change.

use mirpipe_plugin_api::ir::{
    DebugForm, DebugOperand, DebugPhi, DebugValue, Expression, Function, Var,
};
use mirpipe_plugin_api::{
    Anchor, Options, Output, Pass, PassInfo, Result, Stage, Target, register_pass,
};

struct Gaps {
    fill: bool,
}

impl Pass for Gaps {
    fn info() -> PassInfo {
        let stages = [Stage::Isel, Stage::PostRegalloc];
        PassInfo::new("gaps", "Fills or empties every gap between instructions", &stages).option(
            "fill",
            true,
            "Fill them",
        )
    }

    fn new(options: &Options) -> Result<Self> {
        Ok(Self { fill: options.bool("fill")? })
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        let (debug, code): (Vec<_>, _) = function.insts().partition(|(_, it)| it.is_debug());
        if !self.fill {
            debug.into_iter().for_each(|(inst, _)| output.remove(inst));
            return Ok(());
        }
        let before = code.into_iter().map(|(inst, _)| Anchor::Before(inst));
        for at in before.chain(function.block_ids().map(Anchor::End)) {
            let number = output.fresh_number()?;
            output.insert_phi(at, DebugPhi { place: DebugOperand::Undef, number, bits: 0 });
            if let Some(variable) = function.metadata.variables.first() {
                let constant = [DebugOperand::Imm(number.into())];
                let value =
                    DebugValue::new(Var(0), DebugForm::Direct, Expression::default(), constant);
                output.insert_value(at, value, variable.location);
            }
        }
        Ok(())
    }
}

register_pass!(Gaps);
