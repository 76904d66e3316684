//! The `note-readers` pass, which finds the assignments whose register was overwritten by its last reader.
//!
//! In SSA form a `DBG_VALUE` may follow the last use of its register. If that use becomes a
//! two-address instruction, the coalescer gives its result the same register, and the `DBG_VALUE`
//! then names the result. So the readers are noted after selection, and such a result is refused.
//! Without the notes, every result that replaces one of its operands is.

use crate::user_values::virtual_register;
use mirpipe_plugin_api::facts::Positions;
use mirpipe_plugin_api::ir::{DebugValue, Expression, Function, Instruction, Loc, Reg, Sym, Var};
use mirpipe_plugin_api::{Fact, Options, Output, Pass, PassInfo, Result, Stage, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Assignments, each with the opcode and location of the last instruction before it that computes
/// something from its register.
#[derive(Default, Serialize, Deserialize)]
pub struct Readers(FxHashSet<(Var, Expression, Sym, Loc)>);

impl Fact for Readers {
    const NAME: &'static str = "last-readers";
}

/// The `note-readers` pass.
pub struct NoteReaders;

impl Pass for NoteReaders {
    fn info() -> PassInfo {
        let summary = "Notes what last read the virtual register that each assignment names";
        PassInfo::new("note-readers", summary, &[Stage::Isel]).provides::<Readers>()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        output.publish(&Readers::note(function));
        Ok(())
    }
}

impl Readers {
    /// The notes on `function`. A lone file has no past, so its assignments mean what they say.
    pub fn of(function: &Function) -> Option<Self> {
        function.fact().or_else(|| function.fact::<Positions>().is_none().then(Self::default))
    }

    fn note(function: &Function) -> Self {
        let values = function.insts().filter_map(|(_, it)| it.debug_value());
        if !values.flat_map(|it| it.operands.iter()).any(|it| virtual_register(it).is_some()) {
            return Self::default();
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
        readers
    }
}

/// Whether `value` may have meant what `writer` read from `reg`, and not what it wrote there.
pub fn overwrote(
    readers: Option<&Readers>,
    value: &DebugValue,
    reg: Reg,
    writer: &Instruction,
) -> bool {
    let key = || (value.var, value.expression.clone(), writer.opcode, writer.location);
    writer.uses().any(|(_, used)| used.reg == reg) && readers.is_none_or(|it| it.0.contains(&key()))
}
