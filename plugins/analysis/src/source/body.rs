//! A function's IR, indexed.

use crate::{Cfg, Dominators};
use mirpipe_plugin_api::facts::{SourceFunction, SourceInstruction, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Block, Loc, Metadata};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Range;

/// A block's start or end, a record or an instruction. Steps are numbered along the dominator tree,
/// so those that one step dominates follow it without a gap.
pub type Step = u32;

/// The reachable part of an IR function.
pub struct Body<'a> {
    /// The IR.
    pub source: &'a SourceFunction,
    /// Its names.
    pub metadata: &'a Metadata,
    /// Its control-flow graph.
    pub cfg: Cfg,
    /// Its dominator tree.
    pub dominators: Dominators,
    frontiers: Vec<SmallVec<[Block; 2]>>,
    /// By instruction: it, its block and its step.
    instructions: Vec<(&'a SourceInstruction, Block, Step)>,
    /// By block, its instructions, and the steps that its start dominates.
    blocks: Vec<(Range<u32>, Range<Step>)>,
    /// The reachable blocks, in the order of their steps.
    order: Vec<Block>,
}

impl<'a> Body<'a> {
    /// Indexes `source`.
    pub fn new(source: &'a SourceFunction, metadata: &'a Metadata) -> Self {
        let count = source.blocks.len();
        let cfg = Cfg::of(count, |block| {
            let last = source.blocks[block.index()].instructions.last();
            last.map_or(&[][..], |terminator| &terminator.blocks)
        });
        let dominators = Dominators::new(&cfg);
        let (mut instructions, mut blocks) = (Vec::new(), Vec::with_capacity(count));
        for (index, block) in source.blocks.iter().enumerate() {
            let first = instructions.len() as u32;
            instructions
                .extend(block.instructions.iter().map(|it| (it, Block::new(index), Step::MAX)));
            blocks.push((first..instructions.len() as u32, 0..0));
        }
        let mut order = cfg.reverse_post_order().to_vec();
        order.sort_unstable_by_key(|&block| dominators.subtree(block).start);
        let frontiers = dominators.frontiers(&cfg);
        let mut body =
            Self { source, metadata, cfg, dominators, frontiers, instructions, blocks, order };
        body.number_steps();
        body
    }

    fn number_steps(&mut self) {
        let mut next = 0;
        for &block in &self.order {
            let (own, steps) = &mut self.blocks[block.index()];
            steps.start = next;
            for (instruction, _, step) in
                &mut self.instructions[own.start as usize..own.end as usize]
            {
                next += instruction.records.len() as Step + 1;
                *step = next;
            }
            next += 2;
        }
        for &block in &self.order {
            let after = self.order.get(self.dominators.subtree(block).end as usize);
            self.blocks[block.index()].1.end = after.map_or(next, |&after| self.start(after));
        }
    }

    /// How many instructions there are, reachable or not.
    pub fn count(&self) -> usize {
        self.instructions.len()
    }

    /// The reachable blocks, each after its dominators.
    pub fn blocks(&self) -> &[Block] {
        &self.order
    }

    /// The instructions of `block`.
    pub fn instructions_of(&self, block: Block) -> Range<u32> {
        self.blocks[block.index()].0.clone()
    }

    /// The reachable instructions, in the order of their steps.
    pub fn instructions(&self) -> impl Iterator<Item = u32> + use<'_, 'a> {
        self.order.iter().flat_map(|&block| self.instructions_of(block))
    }

    /// The reachable records, in the order of their steps.
    pub fn records(&self) -> impl Iterator<Item = (Step, &'a SourceRecord)> + use<'_, 'a> {
        self.instructions().flat_map(|index| {
            let records = &self.instruction(index).records;
            (self.step(index) - records.len() as Step..).zip(records)
        })
    }

    /// An instruction.
    pub fn instruction(&self, index: u32) -> &'a SourceInstruction {
        self.instructions[index as usize].0
    }

    /// An instruction's opcode.
    pub fn opcode(&self, index: u32) -> &'a str {
        &self.metadata[self.instruction(index).opcode]
    }

    /// An instruction's block.
    pub fn block(&self, index: u32) -> Block {
        self.instructions[index as usize].1
    }

    /// An instruction's step.
    pub fn step(&self, index: u32) -> Step {
        self.instructions[index as usize].2
    }

    /// The instruction of its block that comes just before the record at `step`.
    pub fn before(&self, step: Step) -> Option<u32> {
        let own = self.instructions_of(self.block_at(step));
        let all = &self.instructions[own.start as usize..own.end as usize];
        Some(own.start + all.partition_point(|it| it.2 < step).checked_sub(1)? as u32)
    }

    /// The first step of `block`.
    pub fn start(&self, block: Block) -> Step {
        self.blocks[block.index()].1.start
    }

    /// The last step of `block`, after its terminator.
    pub fn end(&self, block: Block) -> Step {
        let last = self.instructions_of(block).next_back();
        last.map_or(self.start(block), |last| self.step(last)) + 1
    }

    /// The block that has `step`.
    pub fn block_at(&self, step: Step) -> Block {
        self.order[self.order.partition_point(|&block| self.start(block) <= step) - 1]
    }

    /// The steps that are reached only through `step`, which is the first of them.
    pub fn dominated(&self, step: Step) -> Range<Step> {
        step..self.blocks[self.block_at(step).index()].1.end
    }

    /// The blocks that `block` leads to.
    pub fn successors(&self, block: Block) -> &'a [Block] {
        self.source.blocks[block.index()].instructions.last().map_or(&[], |last| &last.blocks)
    }

    /// The `phi`s of `block`.
    pub fn phis(&self, block: Block) -> impl Iterator<Item = u32> + use<'_, 'a> {
        self.instructions_of(block).take_while(|&index| self.opcode(index) == "phi")
    }

    /// What a `phi` takes on the edge from the block `from`.
    pub fn incoming(&self, phi: u32, from: Block) -> SourceValue {
        let SourceInstruction { blocks, operands, .. } = self.instruction(phi);
        let found = blocks.iter().zip(operands.iter()).find(|(block, _)| **block == from);
        found.map_or(SourceValue::Undef, |(_, &operand)| operand)
    }

    /// The first instruction of `block` before which a record may stand.
    pub fn first_place(&self, block: Block) -> Option<u32> {
        self.instructions_of(block).find(|&at| !matches!(self.opcode(at), "phi" | "landingpad"))
    }

    /// The first instruction of `block` that has a place in the source, or else its last.
    pub fn first_position(&self, block: Block) -> Option<u32> {
        let is_placed =
            |&at: &u32| self.instruction(at).location != Loc::NONE && is_position(self, at);
        self.instructions_of(block).find(is_placed).or(self.instructions_of(block).next_back())
    }

    /// The line and column of the last instruction with a place in the source that certainly runs
    /// before `block` ends, or zeroes.
    pub fn last_place(&self, block: Block) -> (u32, u32) {
        let only = |&block: &Block| match *self.cfg.predecessors(block) {
            [only] if self.cfg.is_reachable(block) => Some(only),
            _ => None,
        };
        let earlier = std::iter::successors(Some(block), only).take(MAX_EMPTY_BLOCKS);
        let last =
            earlier.flat_map(|it| self.instructions_of(it).rev()).find(|&it| is_position(self, it));
        let location = last.and_then(|index| self.instruction(index).location.get());
        location.map_or((0, 0), |it| (self.metadata[it].line, self.metadata[it].column))
    }

    /// The first instruction before which a record may name `value`.
    pub fn place_after(&self, value: SourceValue) -> Option<u32> {
        let SourceValue::Instruction(index) = value else { return self.first_place(Block(0)) };
        let block = self.block(index);
        if index + 1 < self.instructions_of(block).end {
            return self.first_place(block).map(|first| first.max(index + 1));
        }
        let &normal = self.instruction(index).blocks.first()?;
        self.first_place(normal).filter(|_| self.cfg.predecessors(normal) == [block])
    }

    /// The blocks at which something that changes at `steps` may arrive with different values. Those
    /// that some path reaches without any of the steps are left out.
    pub fn joins(&self, steps: impl Iterator<Item = Step>) -> Vec<Block> {
        let mut pending: SmallVec<[Block; 4]> = steps.map(|step| self.block_at(step)).collect();
        pending.dedup();
        let top = pending.iter().copied().reduce(|a, b| self.dominators.common(a, b));
        let (mut joins, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some((block, top)) = pending.pop().zip(top) {
            for &join in &self.frontiers[block.index()] {
                if join != top && self.dominators.dominates(top, join) && seen.insert(join) {
                    joins.push(join);
                    pending.push(join);
                }
            }
        }
        joins
    }

    /// The name of the function that an instruction calls directly, or nothing.
    pub fn callee(&self, index: u32) -> &'a str {
        match self.instruction(index).operands.last() {
            Some(&SourceValue::Global(name, 0)) if self.opcode(index) == "call" => {
                &self.metadata[name]
            }
            _ => "",
        }
    }
}

/// Whether a function is a coroutine that has yet to be cut at its suspensions.
pub fn is_coroutine(source: &SourceFunction, metadata: &Metadata) -> bool {
    let mut callees =
        source.blocks.iter().flat_map(|block| &block.instructions).map(|it| it.operands.last());
    callees.any(|it| matches!(it, Some(&SourceValue::Global(name, 0)) if &metadata[name] == "llvm.coro.begin"))
}

/// Whether an instruction is a call that a backtrace can show.
pub fn is_call(body: &Body, index: u32) -> bool {
    let intrinsic = body.callee(index).strip_prefix("llvm.");
    matches!(body.opcode(index), "call" | "invoke" | "callbr")
        && intrinsic.is_none_or(|name| name.starts_with("mem"))
}

/// Whether an instruction may write a local variable's memory.
pub fn is_write(body: &Body, index: u32) -> bool {
    let own = body.instruction(index);
    let is_local = || !own.ordered && !matches!(own.operands.get(1), Some(SourceValue::Global(..)));
    own.memory.writes && (is_call(body, index) || body.opcode(index) == "store" && is_local())
}

/// How many blocks back the last place before an edge is looked for.
const MAX_EMPTY_BLOCKS: usize = 8;

/// Whether an instruction is a jump with a line, such as that of a `break`.
pub fn is_jump(body: &Body, index: u32) -> bool {
    let own = body.instruction(index);
    body.opcode(index) == "br"
        && own.operands.is_empty()
        && own.location.get().is_some_and(|it| body.metadata[it].line != 0)
}

/// Whether an instruction's location says where the program is. These others make no code of their
/// own, or only lead from one place to the next.
pub fn is_position(body: &Body, index: u32) -> bool {
    match body.opcode(index) {
        "phi" | "landingpad" | "alloca" | "unreachable" => false,
        "br" => !body.instruction(index).operands.is_empty(),
        _ => !["llvm.lifetime.", "llvm.assume", "llvm.experimental.noalias"]
            .iter()
            .any(|marker| body.callee(index).starts_with(marker)),
    }
}
