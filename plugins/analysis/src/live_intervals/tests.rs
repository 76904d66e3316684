use super::*;
use mirpipe_plugin_api::ir::{BasicBlock, Inst, Instruction, Operand};
use std::collections::BTreeSet;

const REG: Reg = Reg::new_virtual(0);

/// Blocks in which each instruction reads the register, writes it, does both or does neither.
fn random_function(random: &mut fastrand::Rng) -> Function {
    let mut function = Function::default();
    let count = random.usize(1..9);
    for _ in 0..count {
        let mut block = BasicBlock::default();
        for _ in 0..random.usize(0..4) {
            let roles = [RegOperand::DEF, 0].into_iter().filter(|_| random.u8(..4) == 0);
            let operands = roles
                .map(|flags| Operand::Reg(RegOperand { reg: REG, sub: SubReg::NONE, flags }))
                .collect();
            block.insts.push(Inst::new(function.instructions.len()));
            function.instructions.push(Instruction { operands, ..Instruction::default() });
        }
        block.successors.extend((0..random.usize(1..3)).map(|_| Block::new(random.usize(..count))));
        function.blocks.push(block);
    }
    function
}

/// The indexes that control reaches from `start` before it passes a write or arrives at `stop`.
fn reached(function: &Function, start: SlotIndex, stop: Option<SlotIndex>) -> BTreeSet<SlotIndex> {
    let indexes = SlotIndexes::new(function);
    let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(at) = pending.pop() {
        if Some(at) == stop || !seen.insert(at) {
            continue;
        }
        match indexes.following(at) {
            Some(inst) if function[inst].defs().next().is_some() => {}
            Some(_) => pending.push(at + 1),
            None => {
                let successors = function[indexes.block(at)].successors.iter();
                pending.extend(successors.map(|&next| indexes.of_block(next).start));
            }
        }
    }
    seen
}

#[test]
fn intervals_and_values_match_their_definitions() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut merged = 0;
    for _ in 0..500 {
        let function = random_function(&mut random);
        let (cfg, indexes) = (Cfg::new(&function), SlotIndexes::new(&function));
        let intervals = LiveIntervals::new(&function, &cfg, &indexes, |_| true);
        let reads = |at| indexes.following(at).is_some_and(|i| function[i].uses().count() > 0);
        let written = |at| indexes.preceding(at).is_some_and(|i| function[i].defs().count() > 0);
        let all = || cfg.reverse_post_order().iter().flat_map(|&block| indexes.of_block(block));
        for at in all() {
            let live = written(at) || reached(&function, at, None).into_iter().any(reads);
            let segment = intervals.of(REG).at(at);
            assert_eq!(segment.is_some(), live);
            let Some(Segment { value, .. }) = segment else { continue };
            // No write, and no path from outside, gets here without passing the value's start.
            for source in all().filter(|&source| source == 0 || written(source)) {
                assert!(!reached(&function, source, Some(value)).contains(&at));
            }
            merged += usize::from(value != 0 && !written(value));
        }
    }
    assert!(merged > 100);
}

#[test]
fn a_loop_that_does_not_write_starts_no_value() {
    let access = |at, writes: bool| Access { at, sub: SubReg::NONE, reads: !writes, writes };
    let block = |inst, successors: &[u32]| BasicBlock {
        insts: vec![Inst(inst)].into(),
        successors: successors.iter().copied().map(Block).collect(),
        ..BasicBlock::default()
    };
    let function = Function {
        blocks: vec![block(0, &[1]), block(1, &[2]), block(2, &[1, 2, 3]), block(3, &[])].into(),
        instructions: vec![Instruction::default(); 4].into(),
        ..Function::default()
    };
    let (cfg, indexes) = (Cfg::new(&function), SlotIndexes::new(&function));
    let interval = LiveInterval::new(&[access(0, true), access(6, false)], &cfg, &indexes);
    assert_eq!(interval.0.iter().map(|segment| segment.value).collect::<Vec<_>>(), [1; 4]);
}
