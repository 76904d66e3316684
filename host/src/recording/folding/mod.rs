//! The migration of a version 1 recording's final code, which LLVM's branch folding has harmed.
//!
//! That LLVM saw the debug instructions. It deleted blocks that held no code, assignments and all,
//! and merged equal tails into one that kept a single path's assignments. To show where, each block
//! had a marker at its start and its end: a `DBG_PHI` of nothing. Markers that follow each other as
//! their blocks did in the [`Outline`] show that nothing between them was harmed. Elsewhere the
//! variables concerned are ended.

mod markers;
mod mend;
#[cfg(test)]
mod tests;

use mirpipe_plugin_api::facts::{Allocation, Loss, Losses};
use mirpipe_plugin_api::ir::{
    Block, DebugOperand, DebugValue, Flags, Fragment, Function, Inst, InstKind, Instruction,
    Operand, Reg, Var,
};
use mirpipe_plugin_api::{Output, RegisterFile, Result, Stage};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use std::hash::{Hash, Hasher};

/// The blocks as they were just after allocation.
#[derive(Default)]
pub struct Outline {
    /// The function's last number before the markers were made.
    last_number: u32,
    /// The number of the first block's start marker. Its end's and the other blocks' follow.
    first_marker: u32,
    blocks: Vec<BlockOutline>,
    /// What each block assigned before allocation, which restates values in further blocks.
    assigned: FxHashSet<(Block, Unit)>,
}

struct BlockOutline {
    successors: Vec<Block>,
    /// A digest that blocks with equal code share, unless it has none.
    code: Option<u64>,
    /// Its assignments and restatements.
    assignments: Vec<Assignment>,
    /// The last of those for each variable or fragment to which it gives a new value.
    changes: Vec<Assignment>,
}

/// Enough of an assignment to know it again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Assignment {
    unit: Unit,
    /// A digest of its value, unless laying out the frame will respell that.
    value: Option<u64>,
}

/// A variable, or a fragment of one.
type Unit = (Var, Option<Fragment>);

impl Assignment {
    fn of(value: &DebugValue) -> Self {
        let lasts = !value.operands.iter().any(|it| matches!(it, DebugOperand::Slot(_)));
        let mut digest = FxHasher::default();
        (&value.expression, &value.operands).hash(&mut digest);
        Self {
            unit: (value.var, value.expression.fragment()),
            value: lasts.then(|| digest.finish()),
        }
    }
}

fn assignments(function: &Function, block: Block) -> impl Iterator<Item = Assignment> {
    function.block_insts(block).filter_map(|(_, it)| it.debug_value().map(Assignment::of))
}

impl Outline {
    /// Looks at a stage before its passes run, and mends the final one.
    pub fn received(&mut self, function: &mut Function) -> Result<()> {
        match function.stage {
            Stage::PreRegalloc => {
                for block in function.block_ids() {
                    self.assigned.extend(assignments(function, block).map(|it| (block, it.unit)));
                }
            }
            Stage::PostRegalloc => self.last_number = function.last_number,
            Stage::Final => return self.mend(function),
            _ => {}
        }
        Ok(())
    }

    /// Looks at a stage after its passes have run.
    pub fn edited(&mut self, function: &Function, registers: &RegisterFile) {
        if function.stage != Stage::PostRegalloc {
            return;
        }
        let allocation = function.facts.get::<Allocation>().unwrap_or_default();
        let physical = allocation.registers.iter().map(|it| (it.reg, it.physical)).collect();
        for block in function.block_ids() {
            let assignments: Vec<_> = assignments(function, block).collect();
            let changes = assignments.iter().rev();
            let changes = changes.filter(|it| self.assigned.remove(&(block, it.unit)));
            self.blocks.push(BlockOutline {
                successors: function[block].successors.to_vec(),
                code: digest(function, block, registers, &physical),
                changes: changes.copied().collect(),
                assignments,
            });
        }
    }

    fn mend(&mut self, function: &mut Function) -> Result<()> {
        let numbers = function.insts().filter_map(|(_, it)| match it.kind {
            InstKind::Phi(phi) if phi.place == DebugOperand::Undef => Some(phi.number),
            _ => None,
        });
        let Some(first) = numbers.filter(|&number| number > self.last_number).min() else {
            return Ok(());
        };
        self.first_marker = first;
        let mut output = Output::new(function);
        let mut losses = function.facts.get::<Losses>().unwrap_or_default();
        for var in mend::mend(function, self, &mut output) {
            let (stage, cause) = (Stage::Final, "assigned in a block that was merged or deleted");
            let loss = Loss { stage, cause: cause.into(), from: None, inst: Inst::NONE, line: 0 };
            losses.0.push((var, loss));
        }
        function.facts.set(&losses);
        output.apply(function).map(drop)
    }
}

/// The digest of a block's code. Copies count only where there is nothing else, since many are
/// about to be deleted.
fn digest(
    function: &Function,
    block: Block,
    registers: &RegisterFile,
    physical: &FxHashMap<Reg, Reg>,
) -> Option<u64> {
    let (mut code, mut copies) = (None::<FxHasher>, None::<FxHasher>);
    for (_, instruction) in function.block_insts(block).filter(|(_, it)| it.emits_code()) {
        let register = |index| {
            let operand = instruction.reg(index)?;
            let reg = physical.get(&operand.reg).copied().unwrap_or(operand.reg);
            let is_known = reg.is_physical() && reg.index() < registers.registers.len();
            is_known.then(|| registers.sub_register(reg, operand.sub))
        };
        if function.opcode(instruction) == "COPY" {
            if register(0) != register(1) {
                (register(0), register(1)).hash(copies.get_or_insert_default());
            }
        } else if !is_jump(instruction) {
            let digest = code.get_or_insert_default();
            instruction.opcode.hash(digest);
            for operand in instruction.operands.iter() {
                match operand {
                    Operand::Imm(value) => value.hash(digest),
                    Operand::Symbol(symbol) => symbol.name.hash(digest),
                    _ => {}
                }
            }
        }
    }
    code.or(copies).map(|digest| digest.finish())
}

fn is_jump(instruction: &Instruction) -> bool {
    instruction.is(Flags::BRANCH) && matches!(*instruction.operands, [Operand::Block(_)])
}
