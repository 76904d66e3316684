//! Finds the assignments whose register was overwritten by its last reader.
//!
//! In SSA form a `DBG_VALUE` may follow the last use of its register. If that use becomes a
//! two-address instruction, the coalescer gives its result the same register, and the `DBG_VALUE`
//! then names the result. So the readers are noted after selection, and such a result is refused.

use crate::user_values::virtual_register;
use mirpipe_plugin_api::ir::{DebugValue, Expression, Function, Instruction, Loc, Reg, Sym, Var};
use mirpipe_plugin_api::{Fact, Output};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Assignments, each with the opcode and location of the last instruction before it that computes
/// something from its register.
#[derive(Default, Serialize, Deserialize)]
pub struct Readers(FxHashSet<(Var, Expression, Sym, Loc)>);

impl Fact for Readers {
    const NAME: &'static str = "live-debug-variables.readers";
}

impl Readers {
    /// Notes the readers, after selection.
    pub fn remember(function: &Function, output: &mut Output) {
        let values = function.insts().filter_map(|(_, it)| it.debug_value());
        if !values.flat_map(|it| it.operands.iter()).any(|it| virtual_register(it).is_some()) {
            return;
        }
        let (mut readers, mut copied) = (Self::default(), FxHashMap::<Reg, Reg>::default());
        let mut last = FxHashMap::<Reg, (Sym, Loc)>::default();
        for (_, instruction) in function.insts() {
            let root = |reg| copied.get(&reg).copied().unwrap_or(reg);
            if let Some(value) = instruction.debug_value() {
                let named = value.operands.iter().filter_map(virtual_register);
                for &(opcode, location) in named.filter_map(|reg| last.get(&root(reg))) {
                    readers.0.insert((value.var, value.expression.clone(), opcode, location));
                }
            }
            let Some((_, def)) = instruction.defs().find(|(_, it)| it.reg.is_virtual()) else {
                continue;
            };
            let read = instruction.uses().filter(|(_, it)| it.reg.is_virtual());
            let read: SmallVec<[Reg; 4]> = read.map(|(_, it)| root(it.reg)).collect();
            if function.opcode(instruction) == "COPY" {
                copied.extend(read.first().map(|&source| (def.reg, source)));
            } else {
                last.extend(
                    read.into_iter().map(|reg| (reg, (instruction.opcode, instruction.location))),
                );
            }
        }
        output.publish(&readers);
    }

    /// Whether `value` meant what `writer` read from `reg`, and not what it wrote there.
    pub fn overwrote(&self, value: &DebugValue, reg: Reg, writer: &Instruction) -> bool {
        let key = || (value.var, value.expression.clone(), writer.opcode, writer.location);
        writer.uses().any(|(_, used)| used.reg == reg) && self.0.contains(&key())
    }
}
