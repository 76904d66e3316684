//! Where each virtual register is live, and which of its values it holds there.
//!
//! A register is live from a write to each read that the write reaches. Every write starts a
//! value, and so does the start of a block at which different values meet. The start of a value
//! therefore dominates every index at which the value is live.

use crate::{Cfg, SlotIndex, SlotIndexes};
use mirpipe_plugin_api::ir::{Block, Function, Reg, RegOperand, SubReg};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::ops::Range;

/// One read or write of a register, or of anything else that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The index before the instruction.
    pub at: SlotIndex,
    /// The part that is named.
    pub sub: SubReg,
    /// Whether the old value matters, as it does to a write of a part.
    pub reads: bool,
    /// Whether there is a new value afterwards.
    pub writes: bool,
}

impl Access {
    fn of(operand: RegOperand, at: SlotIndex) -> Self {
        let (sub, writes) = (operand.sub, operand.is(RegOperand::DEF));
        let reads = !operand.is(RegOperand::UNDEF) && (!writes || sub != SubReg::NONE);
        Self { at, sub, reads, writes }
    }
}

/// A run of indexes within one block at which a register holds one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The first index.
    pub start: SlotIndex,
    /// The index after the last.
    pub end: SlotIndex,
    /// The value's number: the index after its write, or at the start of its block.
    pub value: SlotIndex,
}

/// The segments of one register, in order. A value that nothing reads is live for one index.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveInterval(pub Vec<Segment>);

impl LiveInterval {
    /// The interval of something with these `accesses`, which are in layout order.
    pub fn new(accesses: &[Access], cfg: &Cfg, indexes: &SlotIndexes) -> Self {
        let mut segments = Vec::new();
        if is_local(accesses, indexes) {
            add_segments(accesses, 0..0, &Summary::default(), &mut segments);
            return Self(segments);
        }
        let mut blocks = summarise(accesses, indexes);
        let live_in = spread(&mut blocks, cfg);
        number_entries(&mut blocks, &live_in, cfg, indexes);
        let mut order: Vec<_> = blocks.into_iter().collect();
        order.sort_unstable_by_key(|&(block, _)| block);
        segments.reserve(order.len());
        let mut rest = accesses;
        for (block, summary) in order {
            let range = indexes.of_block(block);
            let (own, later) = rest.split_at(rest.partition_point(|access| access.at < range.end));
            add_segments(own, range, &summary, &mut segments);
            rest = later;
        }
        Self(segments)
    }

    /// The segment that covers `index`.
    pub fn at(&self, index: SlotIndex) -> Option<Segment> {
        self.from(index).filter(|segment| segment.start <= index)
    }

    /// The first segment that covers `index` or follows it.
    pub fn from(&self, index: SlotIndex) -> Option<Segment> {
        self.0.get(self.0.partition_point(|segment| segment.end <= index)).copied()
    }
}

/// The intervals of a function's virtual registers, each computed when first asked for.
pub struct LiveIntervals<'a> {
    cfg: &'a Cfg,
    indexes: &'a SlotIndexes,
    /// Sorted by register, and then in layout order.
    accesses: Vec<Access>,
    /// By virtual register, where its accesses start; then their number.
    starts: Vec<u32>,
    intervals: Vec<OnceCell<LiveInterval>>,
}

impl<'a> LiveIntervals<'a> {
    /// Finds the accesses of the virtual registers that are `wanted`. The function has no PHIs.
    pub fn new(
        function: &Function,
        cfg: &'a Cfg,
        indexes: &'a SlotIndexes,
        wanted: impl Fn(Reg) -> bool,
    ) -> Self {
        let mut found = Vec::with_capacity(function.instructions.len());
        for (inst, instruction) in function.insts() {
            for operand in instruction.operands.iter().filter_map(|operand| operand.reg()) {
                let number = operand.reg.virtual_number().filter(|_| wanted(operand.reg));
                found.extend(
                    number.map(|it| (it as usize, Access::of(operand, indexes.before(inst)))),
                );
            }
        }
        let count = found.iter().map(|&(number, _)| number + 1).max().unwrap_or(0);
        // A counting sort, which fills each register's share from its end.
        let mut starts = vec![0; count + 1];
        found.iter().for_each(|&(number, _)| starts[number] += 1);
        (1..=count).for_each(|number| starts[number] += starts[number - 1]);
        let mut accesses: Vec<_> = found.iter().map(|&(_, access)| access).collect();
        for &(number, access) in found.iter().rev() {
            starts[number] -= 1;
            accesses[starts[number] as usize] = access;
        }
        Self { cfg, indexes, accesses, starts, intervals: vec![OnceCell::new(); count] }
    }

    /// The accesses of `reg`, in layout order.
    pub fn accesses(&self, reg: Reg) -> &[Access] {
        match reg.virtual_number().and_then(|number| self.starts.get(number as usize..)) {
            Some(&[start, end, ..]) => &self.accesses[start as usize..end as usize],
            _ => &[],
        }
    }

    /// The interval of `reg`, which is empty if no instruction names it.
    pub fn of(&self, reg: Reg) -> &LiveInterval {
        static EMPTY: LiveInterval = LiveInterval(Vec::new());
        let interval = reg.virtual_number().and_then(|number| self.intervals.get(number as usize));
        interval.map_or(&EMPTY, |interval| {
            interval.get_or_init(|| LiveInterval::new(self.accesses(reg), self.cfg, self.indexes))
        })
    }
}

/// What one block does with a register.
#[derive(Clone, Copy, Default)]
struct Summary {
    live_in: bool,
    live_out: bool,
    /// The value on entry, if it is live.
    entry: Option<SlotIndex>,
    /// The value of its last write.
    written: Option<SlotIndex>,
}

type Summaries = FxHashMap<Block, Summary>;

/// Each instruction's index, and whether it reads and writes.
fn by_instruction(accesses: &[Access]) -> impl Iterator<Item = (SlotIndex, bool, bool)> + '_ {
    accesses.chunk_by(|a, b| a.at == b.at).map(|all| {
        // In a bundle that builds a register from parts, the first write leaves nothing to read.
        let afresh = all.iter().any(|access| access.writes && !access.reads);
        let reads = all.iter().any(|access| access.reads && !(access.writes && afresh));
        (all[0].at, reads, all.iter().any(|access| access.writes))
    })
}

/// Whether the accesses lie in one block and start with a write, as most registers' do.
fn is_local(accesses: &[Access], indexes: &SlotIndexes) -> bool {
    by_instruction(accesses).next().is_none_or(|(at, reads, writes)| {
        let end = indexes.of_block(indexes.block(at)).end;
        writes && !reads && accesses.last().is_some_and(|last| last.at < end)
    })
}

/// Adds the segments of the `block` that has these `accesses`.
fn add_segments(
    accesses: &[Access],
    block: Range<SlotIndex>,
    summary: &Summary,
    segments: &mut Vec<Segment>,
) {
    let starting = |start, value| Segment { start, end: start + 1, value };
    let mut open = summary.entry.map(|value| starting(block.start, value));
    for (at, reads, writes) in by_instruction(accesses) {
        if let Some(segment) = open.as_mut().filter(|_| reads) {
            segment.end = at + 1;
        }
        if writes {
            segments.extend(open.replace(starting(at + 1, at + 1)));
        }
    }
    let end = summary.live_out.then_some(block.end);
    segments.extend(open.map(|last| Segment { end: end.unwrap_or(last.end), ..last }));
}

fn summarise(accesses: &[Access], indexes: &SlotIndexes) -> Summaries {
    let mut blocks = Summaries::with_capacity_and_hasher(14, Default::default());
    for (at, reads, writes) in by_instruction(accesses) {
        let summary = blocks.entry(indexes.block(at)).or_default();
        summary.live_in |= reads && summary.written.is_none();
        if writes {
            summary.written = Some(at + 1);
        }
    }
    blocks
}

/// Carries liveness backwards to the writes. Returns the live-in blocks in reverse post-order.
fn spread(blocks: &mut Summaries, cfg: &Cfg) -> Vec<Block> {
    let mut live_in: Vec<Block> =
        blocks.iter().filter(|(_, summary)| summary.live_in).map(|(&block, _)| block).collect();
    let mut done = 0;
    while let Some(&block) = live_in.get(done) {
        done += 1;
        for &predecessor in cfg.predecessors(block) {
            let summary = blocks.entry(predecessor).or_default();
            summary.live_out = true;
            if summary.written.is_none() && !std::mem::replace(&mut summary.live_in, true) {
                live_in.push(predecessor);
            }
        }
    }
    live_in.sort_unstable_by_key(|&block| cfg.rank(block));
    live_in
}

/// Starts a value in every live-in block, then drops those that only one other value reaches.
fn number_entries(blocks: &mut Summaries, live_in: &[Block], cfg: &Cfg, indexes: &SlotIndexes) {
    let own = |block| indexes.of_block(block).start;
    let mut replaced = FxHashMap::<SlotIndex, SlotIndex>::default();
    let resolve = |replaced: &FxHashMap<_, _>, value| {
        std::iter::successors(Some(value), |value| replaced.get(value).copied()).last()
    };
    // The function's entry is also reached from outside.
    let mut joins: Vec<Block> = live_in.iter().copied().filter(|block| block.0 != 0).collect();
    loop {
        let before = joins.len();
        joins.retain(|&block| {
            let leaving = |from: &Block| blocks[from].written.unwrap_or_else(|| own(*from));
            let arriving = cfg.predecessors(block).iter().map(leaving);
            let mut others = arriving
                .filter_map(|value| resolve(&replaced, value))
                .filter(|&value| value != own(block));
            let only = others.next().filter(|&first| others.all(|value| value == first));
            replaced.extend(only.map(|value| (own(block), value)));
            only.is_none()
        });
        if joins.len() == before {
            break;
        }
    }
    for &block in live_in {
        blocks.entry(block).or_default().entry = resolve(&replaced, own(block));
    }
}

#[cfg(test)]
mod tests;
