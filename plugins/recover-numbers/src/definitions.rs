//! The numbered writes of virtual registers before allocation.

use mirpipe_analysis::SlotIndexes;
use mirpipe_analysis::allocation::{Mark, Marks};
use mirpipe_plugin_api::facts::Positions;
use mirpipe_plugin_api::ir::{
    Constant, DebugOperand, Function, Inst, InstrRef, Instruction, Reg, RegOperand, SubReg,
};
use mirpipe_plugin_api::{Effect, Effects, Fact, Op, RegisterFile, Target};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Definitions(Vec<Definition>);

impl Fact for Definitions {
    const NAME: &'static str = "recover-numbers.definitions";
}

/// A numbered instruction's write of a virtual register.
#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub name: InstrRef,
    /// Just after the instruction.
    pub at: Mark,
    pub reg: Reg,
    pub sub: SubReg,
    /// The value, if it needs no register.
    pub constant: Option<DebugOperand>,
}

impl Definitions {
    /// Those of `function`, and those of the `unfolded` instructions under the numbers that they lost.
    pub fn of(
        function: &Function,
        target: &dyn Target,
        positions: &Positions,
        unfolded: &[(Inst, u32)],
    ) -> Self {
        let indexes = SlotIndexes::new(function);
        let marks = Marks::new(function, &indexes, positions);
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
        Self(definitions)
    }

    /// Those that no reference can find any longer, or soon will not: a `COPY` is deleted or lowered
    /// without its number.
    pub fn dropped(self, function: &Function) -> Vec<Definition> {
        let Self(mut definitions) = self;
        let numbered = function.insts().map(|(_, it)| it).filter(|it| it.number != 0);
        let lasting: FxHashSet<u32> =
            numbered.filter(|it| function.opcode(it) != "COPY").map(|it| it.number).collect();
        definitions.retain(|definition| !lasting.contains(&definition.name.number));
        if !definitions.is_empty() {
            let sources: FxHashSet<_> = function.substitutions.iter().map(|it| it.source).collect();
            definitions.retain(|definition| !sources.contains(&definition.name));
        }
        definitions
    }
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
    match *value.simplified().ops() {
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
