//! Which instructions end a place.

use mirpipe_plugin_api::facts::Place;
use mirpipe_plugin_api::ir::{Flags, Function, Instruction, Operand, Reg};
use mirpipe_plugin_api::{Op, RegisterFile};

/// The registers whose present contents `place` depends on. An entry value depends on none.
#[inline]
pub fn registers_read(place: &Place) -> impl Iterator<Item = Reg> + '_ {
    let (own, ops) = match place {
        Place::Register(reg) => (Some(*reg), &[][..]),
        Place::Memory(formula) | Place::Value(formula) => (None, formula.ops()),
        Place::Constant(_) => (None, &[][..]),
    };
    own.into_iter().chain(ops.iter().filter_map(|op| match op {
        Op::Reg(reg) => Some(*reg),
        _ => None,
    }))
}

/// Whether `instruction` may change `reg`, through an alias or a mask. A call never changes the
/// stack pointer, whatever its operands say.
pub fn clobbers(
    function: &Function,
    instruction: &Instruction,
    reg: Reg,
    registers: &RegisterFile,
) -> bool {
    if instruction.is(Flags::CALL) && registers[reg].root == registers.stack_pointer {
        return false;
    }
    let masked = |operand: &Operand| match operand {
        Operand::Mask(mask) => {
            !function.masks.get(*mask as usize).is_some_and(|mask| mask.preserves(reg))
        }
        _ => false,
    };
    instruction.defs().any(|(_, def)| def.reg.is_physical() && registers.overlap(def.reg, reg))
        || (registers[reg].root != registers.stack_pointer
            && instruction.operands.iter().any(masked))
}
