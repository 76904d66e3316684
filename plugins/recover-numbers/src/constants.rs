//! Turns the references to rematerialised instructions into the constants that those made.

use mirpipe_plugin_api::facts::{Loss, Losses};
use mirpipe_plugin_api::ir::{
    Constant, DebugForm, DebugOperand, DebugValue, Function, Inst, InstrRef,
};
use mirpipe_plugin_api::{Anchor, Output, RegisterFile, Stage, Substitutions};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

const CAUSE: &str = "in no register or slot after allocation";

/// The dropped definitions that are in no place, each with its constant if it has one.
pub struct Homeless<'a> {
    registers: &'a RegisterFile,
    substitutions: Substitutions,
    values: FxHashMap<InstrRef, Option<DebugOperand>>,
}

impl<'a> Homeless<'a> {
    pub fn new(
        function: &Function,
        registers: &'a RegisterFile,
        values: FxHashMap<InstrRef, Option<DebugOperand>>,
    ) -> Self {
        Self { registers, substitutions: Substitutions::of(&function.substitutions), values }
    }

    /// Rewrites the references that can be, and notes a loss for the others.
    pub fn rewrite(&self, function: &Function, output: &mut Output) {
        let mut lost = BTreeSet::new();
        for (inst, instruction) in function.insts() {
            let Some(old) = instruction.debug_value().filter(|it| self.concerns(it)) else {
                continue;
            };
            let mut value = old.clone();
            if self.replace(&mut value) {
                let line = instruction.location.get().map_or(0, |at| function.metadata[at].line);
                lost.extend(value.var.get().map(|var| (var, line)));
            }
            if value != *old {
                output.remove(inst);
                output.insert_value(Anchor::Before(inst), value, instruction.location);
            }
        }
        output.count(&format!("losses: {CAUSE}"), lost.len());
        let mut losses = function.fact::<Losses>().unwrap_or_default();
        losses.0.extend(lost.into_iter().map(|(var, line)| {
            let (stage, cause) = (Stage::PostRegalloc, CAUSE.into());
            (var, Loss { stage, cause, from: None, inst: Inst::NONE, line })
        }));
        output.publish(&losses);
    }

    fn concerns(&self, value: &DebugValue) -> bool {
        !self.values.is_empty() && value.form == DebugForm::InstrRef
    }

    /// Replaces the references in `value` to constants. Returns whether one to a homeless
    /// definition remains.
    fn replace(&self, value: &mut DebugValue) -> bool {
        // LLVM lays out the frame without looking inside a `DBG_INSTR_REF`.
        let alone = value.operands.len() == 1;
        let mut remains = false;
        for operand in value.operands.iter_mut() {
            let DebugOperand::Ref(reference) = *operand else { continue };
            let Some(end) = self.substitutions.resolve(reference, self.registers) else { continue };
            match self.values.get(&end.definition) {
                Some(&Some(DebugOperand::Constant(whole))) if end.offset < whole.bits => {
                    let bits = end.bits.unwrap_or(whole.bits).min(whole.bits - end.offset);
                    let words = [whole.words[0] >> end.offset & u64::MAX >> (64 - bits), 0];
                    *operand = DebugOperand::Constant(Constant { words, bits, float: false });
                }
                Some(&Some(slot @ DebugOperand::Slot(_))) if alone && end.bits.is_none() => {
                    *operand = slot;
                    value.form = DebugForm::List;
                }
                found => remains |= found.is_some(),
            }
        }
        remains
    }
}
