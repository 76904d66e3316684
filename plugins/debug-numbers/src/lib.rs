//! `debug-numbers`: makes variables refer to the instructions that compute them.
//!
//! **Computes** a `DBG_INSTR_REF` for each `DBG_VALUE` of virtual registers, with the numbers,
//! substitutions and `DBG_PHI`s that it needs, and the [`Definitions`] of the values referred to.
//!
//! **Assumes** SSA form, and that a later LLVM pass which changes what an instruction computes
//! drops its number or adds a substitution.
//!
//! **Sound** because in SSA form a virtual register always holds what its one definition wrote,
//! and a copy holds the same bits as its source.

mod definitions;

use mirpipe_analysis::{References, Ssa};
use mirpipe_plugin_api::facts::{Definitions, EarlyValue, EarlyValues};
use mirpipe_plugin_api::ir::{
    Block, DebugForm, DebugOperand, DebugValue, Fragment, Function, Inst, Loc, Var, dw,
};
use mirpipe_plugin_api::{Anchor, Options, Output, Pass, PassInfo, Result, Stage, Target};
use rustc_hash::FxHashMap;

/// The pass.
pub struct DebugNumbers {
    definitions: bool,
}

mirpipe_plugin_api::register_pass!(DebugNumbers);

impl Pass for DebugNumbers {
    fn info() -> PassInfo {
        let summary = "Numbers instructions, and makes variables refer to them";
        PassInfo::new("debug-numbers", summary, &[Stage::Isel])
            .option("definitions", true, "Record how values are computed, in case LLVM drops them")
            .uses::<EarlyValues>()
            .provides::<Definitions>()
    }

    fn new(options: &Options) -> Result<Self> {
        Ok(Self { definitions: options.bool("definitions")? })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        if !function.insts().any(|(_, instruction)| instruction.debug_value().is_some()) {
            return Ok(());
        }
        let ssa = Ssa::new(function, target.registers());
        let mut references = References::new(&ssa);
        let mut early = early_values(function);
        let mut wanted = Vec::new();
        let mut converted = 0;
        for block in function.block_ids() {
            let mut rest = function[block].insts.as_slice();
            while !rest.is_empty() {
                let length = rest.iter().take_while(|&&inst| function[inst].is_debug()).count();
                let next = rest.get(length).copied().unwrap_or(Inst::NONE);
                for &inst in &rest[..length] {
                    let Some(value) = function[inst].debug_value() else { continue };
                    let key = (
                        block,
                        next,
                        function[inst].location,
                        value.var,
                        value.expression.fragment(),
                    );
                    let meant = if value.is_undef() { early.remove(&key) } else { None };
                    let source = meant.as_ref().or(is_convertible(value).then_some(value));
                    let Some(new) =
                        source.map_or(Ok(None), |v| convert(&mut references, v, output))?
                    else {
                        wanted.extend(value.operands.iter().copied());
                        continue;
                    };
                    wanted.extend(new.operands.iter().copied());
                    output.insert_value(Anchor::Before(inst), new, function[inst].location);
                    output.remove(inst);
                    converted += 1;
                }
                rest = rest.get(length + 1..).unwrap_or_default();
            }
        }
        output.use_instr_refs();
        output.count("values turned into references", converted);
        if self.definitions {
            let found = definitions::describe(&ssa, target, &mut references, &wanted, output)?;
            output.count("definitions described", found.0.len());
            output.publish(&found);
        }
        Ok(())
    }
}

/// A physical register stays as it is: it already names a place in the final code. Constants and
/// undefined values are converted, because LLVM's schedulers move a `DBG_VALUE` with the
/// instruction before it, even past a later assignment, and leave references in order.
fn is_convertible(value: &DebugValue) -> bool {
    value.form != DebugForm::InstrRef
        && !value
            .operands
            .iter()
            .any(|each| matches!(each, DebugOperand::Reg(reg, _) if reg.is_physical()))
        && !value.expression.has(dw::LLVM_ENTRY_VALUE)
}

/// `value` as a `DBG_INSTR_REF`, even if it turns out to be undefined.
fn convert(
    references: &mut References,
    value: &DebugValue,
    output: &mut Output,
) -> Result<Option<DebugValue>> {
    match references.convert(value, output)? {
        Some(undefined) if undefined.form != DebugForm::InstrRef => {
            references.convert(&undefined, output)
        }
        converted => Ok(converted),
    }
}

type Key = (Block, Inst, Loc, Var, Option<Fragment>);

fn early_values(function: &Function) -> FxHashMap<Key, DebugValue> {
    let all = function.fact::<EarlyValues>().unwrap_or_default().0;
    let entry = |early: EarlyValue| {
        let place =
            (early.block, early.before, early.location, early.var, early.expression.fragment());
        (place, DebugValue::new(early.var, DebugForm::List, early.expression, early.operands))
    };
    all.into_iter().map(entry).collect()
}
