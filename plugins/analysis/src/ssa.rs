//! Where each virtual register of a function in SSA form is defined.

use mirpipe_plugin_api::RegisterFile;
use mirpipe_plugin_api::ir::{Block, DebugOperand, Function, Inst, Reg, SubReg};
use rustc_hash::FxHashMap;

/// The one definition of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Def {
    /// The instruction.
    pub inst: Inst,
    /// The operand's index.
    pub operand: u32,
    /// The instruction's block.
    pub block: Block,
}

/// The definitions and widths of virtual registers.
pub struct Ssa<'a> {
    /// The function.
    pub function: &'a Function,
    /// The target's registers.
    pub registers: &'a RegisterFile,
    defs: Vec<Option<Def>>,
    widths: Vec<u16>,
}

impl<'a> Ssa<'a> {
    /// Indexes `function`.
    pub fn new(function: &'a Function, registers: &'a RegisterFile) -> Self {
        let mut defs = vec![None; function.classes.len()];
        let mut seen = vec![false; defs.len()];
        for block in function.block_ids() {
            for (inst, instruction) in function.block_insts(block) {
                for (operand, def) in instruction.defs() {
                    let Some(index) = index(def.reg).filter(|&at| at < defs.len()) else {
                        continue;
                    };
                    let only =
                        !std::mem::replace(&mut seen[index], true) && def.sub == SubReg::NONE;
                    defs[index] = only.then_some(Def { inst, operand: operand as u32, block });
                }
            }
        }
        let mut by_class = FxHashMap::default();
        let width = |&class| {
            let look_up = || registers.class_width(&function.metadata[class]).unwrap_or(0);
            *by_class.entry(class).or_insert_with(look_up)
        };
        Self { function, registers, defs, widths: function.classes.iter().map(width).collect() }
    }

    /// The definition of `reg`, if it is a virtual register with exactly one.
    pub fn def(&self, reg: Reg) -> Option<Def> {
        *self.defs.get(index(reg)?)?
    }

    /// The width of a register, or 0 if it is unknown.
    pub fn bits(&self, reg: Reg) -> u16 {
        match index(reg) {
            Some(index) => self.widths.get(index).copied(),
            None => self.registers.registers.get(reg.index()).map(|register| register.bits),
        }
        .unwrap_or(0)
    }

    /// The width of a register operand of a debug instruction, or 0.
    pub fn operand_bits(&self, operand: DebugOperand) -> u16 {
        match operand {
            DebugOperand::Reg(reg, SubReg::NONE) => self.bits(reg),
            DebugOperand::Reg(_, sub) => self.registers.sub_index(sub).map_or(0, |sub| sub.bits),
            _ => 0,
        }
    }
}

fn index(reg: Reg) -> Option<usize> {
    reg.virtual_number().map(|number| number as usize)
}
