//! The places in each IR block's machine code where a debug instruction may stand.
//!
//! Selection can split a block: a `select` becomes a diamond, a `switch` a tree. Only the pieces
//! that every execution of the IR block passes through offer places.

use mirpipe_plugin_api::Anchor;
use mirpipe_plugin_api::facts::SourceFunction;
use mirpipe_plugin_api::ir::{Block, Flags, Function, Inst, Instruction};
use std::ops::Range;

/// The place just before an instruction, or at the end of a block that falls through.
#[derive(Clone, Copy)]
pub struct Gap {
    /// The machine block.
    pub block: Block,
    /// [`Inst::NONE`] at the end of a block.
    pub inst: Inst,
}

impl Gap {
    /// The same place, for an edit.
    pub fn anchor(self) -> Anchor {
        self.inst.get().map_or(Anchor::End(self.block), Anchor::Before)
    }
}

#[derive(Clone, Copy)]
struct Where {
    block: u32,
    next: u32,
}

/// The places for debug instructions, which are called points, by IR block.
pub struct Layout {
    /// The points of all blocks, each block's in order.
    pub points: Vec<Gap>,
    /// By IR block, its share of `points`.
    pub blocks: Vec<Range<usize>>,
    by_inst: Vec<Option<Where>>,
}

impl Layout {
    /// Finds the points of `function`, which was selected from `source`.
    pub fn new(function: &Function, source: &SourceFunction) -> Self {
        let by_inst = vec![None; function.instructions.len()];
        let mut layout = Self { points: Vec::new(), blocks: Vec::new(), by_inst };
        for block in &source.blocks {
            let start = layout.points.len();
            // The farthest piece that an earlier one jumps to.
            let mut reach = 0;
            for (index, &piece) in block.selected.iter().enumerate() {
                layout.add_piece(function, piece, reach <= index);
                for successor in function[piece].successors.iter() {
                    let inside = block.selected.binary_search(successor).ok().filter(|&at| at > 0);
                    reach = reach.max(inside.unwrap_or(usize::MAX));
                }
            }
            layout.blocks.push(start..layout.points.len());
        }
        layout
    }

    fn add_piece(&mut self, function: &Function, block: Block, always_runs: bool) {
        let mut open = always_runs;
        let mut in_header = true;
        for (inst, instruction) in function.block_insts(block) {
            if !instruction.is_debug() {
                in_header = in_header && is_header(function, block, instruction);
                if open && !in_header && !instruction.is(Flags::BUNDLED) {
                    self.points.push(Gap { block, inst });
                    open = !instruction.is(Flags::TERMINATOR);
                }
            }
            let (block, next) = (self.blocks.len() as u32, self.points.len() as u32);
            self.by_inst[inst.index()] = Some(Where { block, next });
        }
        if open {
            self.points.push(Gap { block, inst: Inst::NONE });
        }
    }

    /// The IR block that `inst` was selected from.
    pub fn block_of(&self, inst: Inst) -> Option<usize> {
        self.by_inst[inst.index()].map(|at| at.block as usize)
    }

    /// The first point after `inst`, if that lies in the IR block `block`. It may be the end of
    /// the block's range.
    pub fn after(&self, inst: Inst, block: usize) -> Option<usize> {
        let at = self.by_inst[inst.index()]?;
        (at.block as usize == block).then_some(at.next as usize)
    }

    /// The point just before `inst`, if there is one in the IR block `block`.
    pub fn before(&self, inst: Inst, block: usize) -> Option<usize> {
        self.after(inst, block)?.checked_sub(1).filter(|&at| self.points[at].inst == inst)
    }
}

/// Whether it must stay at the top of its block.
fn is_header(function: &Function, block: Block, instruction: &Instruction) -> bool {
    match function.opcode(instruction) {
        "PHI" => true,
        "EH_LABEL" => function[block].abnormal_entry,
        _ => false,
    }
}
