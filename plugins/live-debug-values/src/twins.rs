//! Finds the copies that tail duplication makes of numbered instructions.
//!
//! A copy has no number, while the references beside it still name the original. Read literally,
//! a reference in the copy of a loop's header would mean the first iteration's value.

use crate::claim::Position;
use mirpipe_plugin_api::ir::{
    Block, DebugOperand, Flags, Function, Inst, InstKind, Instruction, Loc, Operand, Sym,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many numbered instructions with one opcode and location are told apart.
const MAX_ALIKE: usize = 8;
/// How far two blocks are compared.
const MAX_COMPARED: usize = 64;

/// An unnumbered instruction that looks like a numbered one in another block.
#[derive(Clone, Copy)]
pub struct Twin {
    pub number: u32,
    /// Whether what follows it, references included, shows it to be a copy.
    pub certain: bool,
}

pub struct Twins<'f> {
    function: &'f Function,
    numbered: FxHashMap<(Sym, Loc), SmallVec<[(Inst, Position); 1]>>,
}

impl<'f> Twins<'f> {
    pub fn new(function: &'f Function) -> Self {
        let mut numbered = FxHashMap::<_, SmallVec<_>>::default();
        for block in function.block_ids() {
            for ((inst, instruction), index) in function.block_insts(block).zip(1..) {
                if instruction.number != 0 && instruction.emits_code() {
                    numbered
                        .entry((instruction.opcode, instruction.location))
                        .or_default()
                        .push((inst, Position { block, index }));
                }
            }
        }
        Self { function, numbered }
    }

    /// What the unnumbered `instruction` at `at` may be a copy of.
    pub fn of(&self, instruction: &Instruction, at: Position) -> SmallVec<[Twin; 1]> {
        let alike = self
            .numbered
            .get(&(instruction.opcode, instruction.location))
            .map_or(&[][..], |alike| alike.as_slice());
        let originals = alike.iter().take(MAX_ALIKE).filter(|(inst, original)| {
            original.block != at.block && same_code(&self.function[*inst], instruction)
        });
        let twin = |&(inst, original): &(Inst, Position)| {
            let number = self.function[inst].number;
            Twin { number, certain: self.same_tail(original, at) }
        };
        originals.map(twin).collect()
    }

    /// Whether the same instructions follow both positions, with a reference among them. The
    /// iterations of an unrolled loop look alike too, but each has references of its own.
    fn same_tail(&self, a: Position, b: Position) -> bool {
        let mut refers = false;
        for (a, b) in
            self.tail(a.block, a.index).zip(self.tail(b.block, b.index)).take(MAX_COMPARED)
        {
            if a.kind != b.kind || !same_code(a, b) {
                return false;
            }
            refers |= matches!(&a.kind, InstKind::Value(value) if value.operands.iter().any(|operand| matches!(operand, DebugOperand::Ref(_))));
        }
        refers
    }

    fn tail(&self, block: Block, from: u32) -> impl Iterator<Item = &'f Instruction> + use<'f> {
        let function = self.function;
        let after = function[block].insts.as_slice()[from as usize..]
            .iter()
            .map(move |&inst| &function[inst]);
        after.take_while(|instruction| !instruction.is(Flags::TERMINATOR))
    }
}

fn same_code(a: &Instruction, b: &Instruction) -> bool {
    let same_operand = |(a, b): (&Operand, &Operand)| match (a, b) {
        (Operand::Reg(a), Operand::Reg(b)) => a.reg == b.reg,
        _ => a == b,
    };
    a.opcode == b.opcode
        && a.location == b.location
        && a.operands.iter().zip(b.operands.iter()).all(same_operand)
}
