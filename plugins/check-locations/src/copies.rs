//! Which unnumbered instructions are, or may be, copies of numbered ones.

use mirpipe_plugin_api::ir::{DebugOperand, Function, Inst, Instruction, Operand};
use rustc_hash::FxHashMap;

/// An instruction, with its block and what follows it there.
type Tail<'a> = (Inst, usize, &'a [Inst]);

/// By unnumbered instruction, each number that it looks like, and whether it surely is a copy.
pub fn find(function: &Function, blocks: &[Vec<Inst>]) -> FxHashMap<Inst, Vec<(u32, bool)>> {
    let mut alike = FxHashMap::<_, [Vec<Tail<'_>>; 2]>::default();
    for (block, insts) in blocks.iter().enumerate() {
        for (index, &inst) in insts.iter().enumerate().filter(|it| function[*it.1].emits_code()) {
            let Instruction { opcode, location, number, .. } = function[inst];
            let group = &mut alike.entry((opcode, location)).or_default()[usize::from(number != 0)];
            group.push((inst, block, &insts[index + 1..]));
        }
    }
    let mut copies = FxHashMap::<_, Vec<_>>::default();
    for [unnumbered, numbered] in alike.values() {
        for &(copy, block, after_copy) in unnumbered {
            for &(original, _, after) in numbered.iter().filter(|it| it.1 != block) {
                let (a, b) = (&function[original], &function[copy]);
                if !is_alike(a, b) {
                    continue;
                }
                let is_sure = leads_to_same_reference(function, after, after_copy);
                let is_named =
                    || after_copy.iter().any(|&it| refers(&function[it], Some(a.number)));
                if is_sure || a.operands == b.operands || is_named() {
                    copies.entry(copy).or_default().push((a.number, is_sure));
                }
            }
        }
    }
    copies
}

/// Duplication copies references as they are, while code that was selected twice has its own.
fn leads_to_same_reference(function: &Function, a: &[Inst], b: &[Inst]) -> bool {
    let pairs = a.iter().zip(b).map(|(&a, &b)| (&function[a], &function[b]));
    pairs.take_while(|(a, b)| is_alike(a, b)).any(|(a, _)| refers(a, None))
}

/// Whether `instruction` refers to `number`, or to any for `None`.
fn refers(instruction: &Instruction, number: Option<u32>) -> bool {
    let mut operands = instruction.debug_value().into_iter().flat_map(|value| &value.operands);
    operands
        .any(|it| matches!(it, DebugOperand::Ref(to) if number.is_none_or(|it| it == to.number)))
}

/// Whether two instructions differ at most in their registers.
fn is_alike(a: &Instruction, b: &Instruction) -> bool {
    let is_fixed = |operand: &&Operand| operand.reg().is_none();
    (a.opcode, a.location, &a.kind) == (b.opcode, b.location, &b.kind)
        && a.operands.iter().filter(is_fixed).eq(b.operands.iter().filter(is_fixed))
}
