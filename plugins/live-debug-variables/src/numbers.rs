//! Finds new homes for the numbered values whose instructions the allocator replaces.
//!
//! If the register is still written at the same position, a `DBG_PHI` there takes the number over.
//! If the instruction was rematerialised elsewhere, references become the constant that it made.

use crate::saved::{Definition, Marks};
use mirpipe_analysis::SlotIndexes;
use mirpipe_plugin_api::ir::{
    Constant, DebugForm, DebugOperand, DebugValue, Function, Inst, InstrRef, Instruction,
    RegOperand,
};
use mirpipe_plugin_api::{Effect, Effects, Op, RegisterFile, Substitutions, Target};
use rustc_hash::{FxHashMap, FxHashSet};

/// The numbered writes of virtual registers before allocation, and those of the `unfolded`
/// instructions under the numbers that they have lost.
pub fn definitions(
    function: &Function,
    target: &dyn Target,
    indexes: &SlotIndexes,
    marks: &Marks<'_>,
    unfolded: &[(Inst, u32)],
) -> Vec<Definition> {
    let mut definitions = Vec::new();
    let numbered = function.insts().filter(|(_, it)| it.number != 0 && !it.is_debug());
    for (inst, number) in
        numbered.map(|(inst, it)| (inst, it.number)).chain(unfolded.iter().copied())
    {
        let instruction = &function[inst];
        // Only the first result of an unfolded instruction is known to be the old one's.
        let is_known = |operand: usize| operand == 0 || instruction.number != 0;
        for (operand, def) in
            instruction.defs().filter(|(at, def)| def.reg.is_virtual() && is_known(*at))
        {
            definitions.push(Definition {
                name: InstrRef { number, operand: operand as u32 },
                at: marks.mark(indexes.before(inst) + 1),
                reg: def.reg,
                sub: def.sub,
                constant: constant(function, target, instruction, def),
            });
        }
    }
    definitions
}

/// What `instruction` writes to `def`, if that is a constant or a stack object's address.
fn constant(
    function: &Function,
    target: &dyn Target,
    instruction: &Instruction,
    def: RegOperand,
) -> Option<DebugOperand> {
    if instruction.uses().any(|(_, used)| used.reg.is_virtual()) {
        return None;
    }
    let mut effects = Effects::default();
    target.describe(function, instruction, &mut effects);
    let value = effects.0.iter().find_map(|effect| match effect {
        Effect::Write { reg, bits: 0, value } if *reg == def.reg => Some(value),
        _ => None,
    })?;
    match *value.ops() {
        [Op::Slot(slot)] => Some(DebugOperand::Slot(slot)),
        [Op::Const(value)] => {
            let bits =
                width(function, target.registers(), def).filter(|it| (1..=64).contains(it))?;
            let words = [value as u64 & u64::MAX >> (64 - bits), 0];
            Some(DebugOperand::Constant(Constant { words, bits, float: false }))
        }
        _ => None,
    }
}

fn width(function: &Function, registers: &RegisterFile, def: RegOperand) -> Option<u16> {
    if let Some(sub) = def.sub.get() {
        return Some(registers.sub_index(sub)?.bits);
    }
    let class = function.classes.get(def.reg.virtual_number()? as usize)?;
    registers.class_width(&function.metadata[*class])
}

/// Keeps the definitions that no reference can find any longer, or soon will not: a `COPY` is
/// deleted or lowered without its number.
pub fn retain_dropped(definitions: &mut Vec<Definition>, function: &Function) {
    let numbered = function.insts().map(|(_, it)| it).filter(|it| it.number != 0);
    let lasting: FxHashSet<u32> =
        numbered.filter(|it| function.opcode(it) != "COPY").map(|it| it.number).collect();
    definitions.retain(|definition| !lasting.contains(&definition.name.number));
    if !definitions.is_empty() {
        let sources: FxHashSet<_> = function.substitutions.iter().map(|it| it.source).collect();
        definitions.retain(|definition| !sources.contains(&definition.name));
    }
}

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
        let needed = if values.is_empty() { &[] } else { function.substitutions.as_slice() };
        Self { registers, substitutions: Substitutions::of(needed), values }
    }

    /// Replaces the references in `value` to constants. Returns whether one to a homeless
    /// definition remains.
    pub fn replace(&self, value: &mut DebugValue) -> bool {
        if self.values.is_empty() || value.form != DebugForm::InstrRef {
            return false;
        }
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
