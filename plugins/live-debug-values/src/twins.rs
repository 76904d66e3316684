//! Finds the copies that tail duplication makes of numbered instructions.
//!
//! A copy has no number, while the references beside it still name the original. Read literally,
//! a reference in the copy of a loop's header would mean the first iteration's value.

use crate::claim::Position;
use mirpipe_plugin_api::ir::{
    Block, DebugOperand, Flags, Function, Inst, InstrRef, Instruction, Loc, Operand, Reg, Sym,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many numbered instructions with one opcode and location are told apart. If there are more,
/// and an unnumbered one looks like them, none of their numbers has a value.
const MAX_ALIKE: usize = 256;
/// How far two blocks are compared. If they are the same so far, the copy stays in doubt.
const MAX_COMPARED: usize = 256;

/// An unnumbered instruction that looks like a numbered one in another block.
#[derive(Clone, Copy)]
pub struct Twin {
    pub number: u32,
    /// Whether what follows it, references included, shows it to be a copy.
    pub certain: bool,
}

/// The numbered instructions with one opcode and location.
type Alike = SmallVec<[(Inst, Position); 1]>;

pub struct Twins<'f> {
    function: &'f Function,
    numbered: FxHashMap<(Sym, Loc), Alike>,
    /// Where in a block each number is last referred to.
    last_references: FxHashMap<(Block, u32), u32>,
    /// The numbers whose copies were not looked for.
    pub abandoned: Vec<u32>,
}

impl<'f> Twins<'f> {
    pub fn new(function: &'f Function) -> Self {
        let mut numbered = FxHashMap::<_, SmallVec<_>>::default();
        let mut last_references = FxHashMap::default();
        numbered.reserve(function.instructions.len() / 4);
        for block in function.block_ids() {
            for ((inst, instruction), index) in function.block_insts(block).zip(1..) {
                last_references
                    .extend(references(instruction).map(|to| ((block, to.number), index)));
                if instruction.number != 0 && instruction.emits_code() {
                    numbered
                        .entry((instruction.opcode, instruction.location))
                        .or_default()
                        .push((inst, Position { block, index }));
                }
            }
        }
        Self { function, numbered, last_references, abandoned: Vec::new() }
    }

    /// What the unnumbered `instruction` at `at` may be a copy of.
    #[inline]
    pub fn of(&mut self, instruction: &Instruction, at: Position) -> SmallVec<[Twin; 1]> {
        let key = (instruction.opcode, instruction.location);
        let Some(alike) = self.numbered.get(&key) else { return SmallVec::new() };
        if alike.len() > MAX_ALIKE {
            self.abandoned.extend(alike.iter().map(|&(inst, _)| self.function[inst].number));
            self.numbered.remove(&key);
            return SmallVec::new();
        }
        let twin = |&(inst, place): &(Inst, Position)| {
            let original = &self.function[inst];
            (place.block != at.block && same_code(original, instruction)).then_some(())?;
            // A copy made before allocation may have other registers.
            let same_registers = || {
                original.operands.iter().map(register).eq(instruction.operands.iter().map(register))
            };
            let named = || {
                let last = self.last_references.get(&(at.block, original.number));
                last.is_some_and(|&index| index > at.index)
            };
            let same = self.same_tail(place, at);
            (same != Some(false) || same_registers() || named())
                .then_some(Twin { number: original.number, certain: same == Some(true) })
        };
        alike.iter().filter_map(twin).collect()
    }

    /// Whether the same instructions follow both positions, with a reference among them. The
    /// iterations of an unrolled loop look alike too, but each has references of its own.
    /// `None` if they are too long to tell.
    fn same_tail(&self, a: Position, b: Position) -> Option<bool> {
        let mut refers = false;
        let mut pairs = self.tail(a.block, a.index).zip(self.tail(b.block, b.index));
        for (a, b) in pairs.by_ref().take(MAX_COMPARED) {
            if a.kind != b.kind || !same_code(a, b) {
                return Some(false);
            }
            refers |= references(a).next().is_some();
        }
        pairs.next().is_none().then_some(refers)
    }

    fn tail(&self, block: Block, from: u32) -> impl Iterator<Item = &'f Instruction> + use<'f> {
        let function = self.function;
        let after = function[block].insts.as_slice()[from as usize..]
            .iter()
            .map(move |&inst| &function[inst]);
        after.take_while(|instruction| !instruction.is(Flags::TERMINATOR))
    }
}

/// The references that `instruction` makes.
pub fn references(instruction: &Instruction) -> impl Iterator<Item = InstrRef> {
    let operands = instruction.debug_value().map_or(&[][..], |value| value.operands.as_slice());
    operands.iter().filter_map(|operand| match operand {
        DebugOperand::Ref(reference) => Some(*reference),
        _ => None,
    })
}

fn register(operand: &Operand) -> Option<Reg> {
    operand.reg().map(|operand| operand.reg)
}

/// Whether two instructions are the same but for their registers.
fn same_code(a: &Instruction, b: &Instruction) -> bool {
    let same_operand = |(a, b): (&Operand, &Operand)| match (a, b) {
        (Operand::Reg(_), Operand::Reg(_)) => true,
        _ => a == b,
    };
    a.opcode == b.opcode
        && a.location == b.location
        && a.operands.iter().zip(b.operands.iter()).all(same_operand)
}
