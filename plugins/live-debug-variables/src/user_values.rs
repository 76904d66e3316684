//! Where each assignment from virtual registers holds.
//!
//! A user value is a variable or a fragment of one, and those of one variable form an equivalence
//! class, in which an assignment ends those that it overlaps. An assignment is extended into a
//! block only if it arrives from *every* predecessor: being dominated by it is not enough, since
//! another assignment may lie on one of the paths to a join.
//!
//! It lasts while its operands' values are live, in their own registers or in copies. A copy
//! cannot be left over from an earlier turn of a loop: the value dominates the copy, and the copy
//! dominates every place where it is live.

use crate::readers::{self, Readers};
use crate::saved::Piece;
use mirpipe_analysis::{Cfg, LiveIntervals, Scopes, SlotIndex, SlotIndexes};
use mirpipe_plugin_api::RegisterFile;
use mirpipe_plugin_api::ir::{
    Block, DebugOperand, DebugValue, Fragment, Function, Inst, Reg, RegOperand, Scope, SubReg, Var,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::cell::OnceCell;

/// The steps of extension allowed for each instruction, which keeps time and output linear. Once
/// they are spent, assignments stay where they are and later passes carry them on.
const STEPS_PER_INSTRUCTION: usize = 16;

/// The most registers in which one value is followed.
const MAX_HOLDERS: usize = 8;

/// The registers that hold one value, each with the number that the value has in it.
type Holders = SmallVec<[(Reg, SlotIndex); 2]>;

/// One member of a class being assigned.
struct Assignment {
    at: SlotIndex,
    fragment: Option<Fragment>,
}

/// The assignment that is being extended.
struct Subject<'a> {
    value: &'a DebugValue,
    fragment: Option<Fragment>,
    /// By operand; empty unless it is a virtual register.
    holders: SmallVec<[Holders; 1]>,
}

/// A function's assignments, by class.
pub struct UserValues<'a> {
    function: &'a Function,
    registers: &'a RegisterFile,
    cfg: &'a Cfg,
    indexes: &'a SlotIndexes,
    intervals: &'a LiveIntervals<'a>,
    /// The assignments of each variable that is ever in a virtual register, in layout order.
    classes: FxHashMap<Var, Vec<Assignment>>,
    /// The position in its class of each assignment from virtual registers.
    ranks: FxHashMap<Inst, usize>,
    holders: FxHashMap<(Reg, SlotIndex), Holders>,
    scopes: OnceCell<Scopes>,
    scope_blocks: FxHashMap<Scope, Vec<Block>>,
    readers: Option<Readers>,
    steps: usize,
}

/// The virtual register that `operand` names.
pub fn virtual_register(operand: &DebugOperand) -> Option<Reg> {
    match *operand {
        DebugOperand::Reg(reg, _) if reg.is_virtual() => Some(reg),
        _ => None,
    }
}

fn names_virtual(value: &DebugValue) -> bool {
    value.operands.iter().any(|operand| virtual_register(operand).is_some())
}

impl<'a> UserValues<'a> {
    pub fn new(
        function: &'a Function,
        registers: &'a RegisterFile,
        cfg: &'a Cfg,
        indexes: &'a SlotIndexes,
        intervals: &'a LiveIntervals<'a>,
    ) -> Self {
        let values = || function.insts().filter_map(|(inst, it)| Some((inst, it.debug_value()?)));
        let in_registers = values().filter(|(_, value)| names_virtual(value));
        let mut classes: FxHashMap<_, _> = in_registers.map(|(_, it)| (it.var, vec![])).collect();
        let mut ranks = FxHashMap::default();
        for (inst, value) in values() {
            let Some(class) = classes.get_mut(&value.var) else { continue };
            ranks.extend(names_virtual(value).then_some((inst, class.len())));
            let fragment = value.expression.fragment();
            class.push(Assignment { at: indexes.before(inst), fragment });
        }
        Self {
            function,
            registers,
            cfg,
            indexes,
            intervals,
            classes,
            ranks,
            holders: FxHashMap::default(),
            scopes: OnceCell::new(),
            scope_blocks: FxHashMap::default(),
            readers: Readers::of(function),
            steps: STEPS_PER_INSTRUCTION * (function.instructions.len() + 1024),
        }
    }

    /// The pieces of the assignment `inst`, starting with the one where it stands. There are none
    /// unless it names virtual registers, all of them live.
    pub fn extend(&mut self, inst: Inst) -> Vec<Piece<SlotIndex>> {
        let Some(&rank) = self.ranks.get(&inst) else { return Vec::new() };
        let start = self.indexes.before(inst);
        let Some(subject) = self.subject(inst, start) else { return Vec::new() };
        let home = self.indexes.block(start);
        if start > self.indexes.exit(home) {
            return self.hoisted(&subject, self.indexes.exit(home)).into_iter().collect();
        }
        let mut pieces = Vec::new();
        if self.walk(&subject, start, rank + 1, &mut pieces) {
            pieces.extend(self.spread(&subject, home));
        }
        if pieces.is_empty() {
            pieces.push(Piece {
                start,
                end: Some(start),
                operands: subject.value.operands.to_vec(),
            });
        }
        pieces
    }

    fn subject(&mut self, inst: Inst, at: SlotIndex) -> Option<Subject<'a>> {
        let value = self.function[inst].debug_value()?;
        let mut holders = SmallVec::new();
        for operand in value.operands.iter() {
            holders.push(match virtual_register(operand) {
                Some(reg) => {
                    let number = self.intervals.of(reg).at(at)?.value;
                    let writer = self.indexes.preceding(number).map(|it| &self.function[it]);
                    if writer
                        .is_some_and(|it| readers::overwrote(self.readers.as_ref(), value, reg, it))
                    {
                        return None;
                    }
                    self.holders_of(reg, number)
                }
                None => Holders::new(),
            });
        }
        Some(Subject { value, fragment: value.expression.fragment(), holders })
    }

    /// An assignment among the terminators moves ahead of them, if its values exist by then.
    fn hoisted(&self, subject: &Subject<'_>, start: SlotIndex) -> Option<Piece<SlotIndex>> {
        let (operands, _) = self.operands_at(subject, start)?;
        Some(Piece { start, end: Some(start), operands })
    }

    /// `reg` and the registers that its `value` is copied to, directly or not.
    fn holders_of(&mut self, reg: Reg, value: SlotIndex) -> Holders {
        if let Some(known) = self.holders.get(&(reg, value)) {
            return known.clone();
        }
        let mut holders: Holders = smallvec::smallvec![(reg, value)];
        let mut done = 0;
        while let Some(&(source, value)) = holders.get(done) {
            done += 1;
            let interval = self.intervals.of(source);
            let accesses = self.intervals.accesses(source);
            if !self.spend(accesses.len().div_ceil(8)) {
                break;
            }
            let copies = accesses
                .iter()
                .filter(|access| access.reads && !access.writes)
                .filter_map(|access| Some((self.copy_at(access.at, source)?, access.at)))
                .filter(|&(_, at)| interval.at(at).is_some_and(|live| live.value == value));
            let room = MAX_HOLDERS - holders.len();
            holders.extend(copies.map(|(copy, at)| (copy, at + 1)).take(room));
        }
        self.holders.insert((reg, value), holders.clone());
        holders
    }

    /// The virtual register that the instruction at `index` copies all of `source` to. Copies to
    /// physical registers set up calls and returns, and are about to be clobbered.
    fn copy_at(&self, index: SlotIndex, source: Reg) -> Option<Reg> {
        let instruction = &self.function[self.indexes.following(index)?];
        if self.function.opcode(instruction) != "COPY" {
            return None;
        }
        let (to, from) = (instruction.reg(0)?, instruction.reg(1)?);
        let whole = |it: RegOperand| it.reg.is_virtual() && it.sub == SubReg::NONE;
        let class = |reg: Reg| self.function.classes.get(reg.virtual_number()? as usize).copied();
        let width = |reg| self.registers.class_width(&self.function.metadata[class(reg)?]);
        let alike = || class(to.reg) == class(source) || width(to.reg) == width(source);
        (whole(to) && whole(from) && from.reg == source && alike()).then_some(to.reg)
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.saturating_sub(steps);
        self.steps > 0
    }

    /// The operands with a holder for each value at `index`, and how long those all last.
    fn operands_at(
        &self,
        subject: &Subject<'_>,
        index: SlotIndex,
    ) -> Option<(Vec<DebugOperand>, SlotIndex)> {
        let (mut operands, mut end) = (subject.value.operands.to_vec(), SlotIndex::MAX);
        for (operand, holders) in operands.iter_mut().zip(&subject.holders) {
            let (DebugOperand::Reg(reg, _), false) = (operand, holders.is_empty()) else {
                continue;
            };
            let (holder, segment) = holders.iter().find_map(|&(holder, value)| {
                Some((holder, self.intervals.of(holder).at(index).filter(|it| it.value == value)?))
            })?;
            (*reg, end) = (holder, end.min(segment.end));
        }
        Some((operands, end))
    }

    /// Adds the pieces from `start` on in its block, where the class's assignments from `rank` on
    /// lie ahead. Returns whether the subject still holds at the end of the block.
    fn walk(
        &mut self,
        subject: &Subject<'_>,
        mut start: SlotIndex,
        rank: usize,
        pieces: &mut Vec<Piece<SlotIndex>>,
    ) -> bool {
        let block_end = self.indexes.of_block(self.indexes.block(start)).end;
        let ahead = &self.classes[&subject.value.var][rank..];
        let ahead = &ahead[..ahead.partition_point(|next| next.at < block_end).min(self.steps)];
        let ending = ahead.iter().position(|it| Fragment::overlap(it.fragment, subject.fragment));
        let limit = ending.map_or(block_end, |position| ahead[position].at);
        if !self.spend(1 + ending.unwrap_or(ahead.len())) {
            return false;
        }
        while start < limit {
            let Some((operands, end)) = self.operands_at(subject, start) else { return false };
            let end = end.min(limit);
            pieces.push(Piece { start, end: (end < block_end).then_some(end), operands });
            start = end;
        }
        ending.is_none()
    }

    /// The pieces in other blocks of an assignment that holds at the end of `home`.
    fn spread(&mut self, subject: &Subject<'_>, home: Block) -> Vec<Piece<SlotIndex>> {
        let function = self.function;
        let (mut pieces, mut pending) = (Vec::new(), vec![home]);
        let (mut entered, mut passes) = (FxHashSet::default(), FxHashSet::default());
        while let Some(block) = pending.pop() {
            passes.insert(block);
            for &next in function[block].successors.iter() {
                // An abnormal edge may leave before the assignment is made.
                let closed = next == home || next == Block(0) || function[next].abnormal_entry;
                if closed || !entered.insert(next) {
                    continue;
                }
                let start = self.indexes.of_block(next).start;
                let rank = self.classes[&subject.value.var].partition_point(|it| it.at < start);
                if self.walk(subject, start, rank, &mut pieces) {
                    pending.push(next);
                }
            }
        }

        // So far it reaches these blocks along some path. Drop those that another path enters.
        let is_join =
            |block: &Block| self.cfg.predecessors(*block).iter().any(|it| !passes.contains(it));
        pending.extend(entered.iter().copied().filter(is_join));
        while let Some(block) = pending.pop() {
            if entered.remove(&block) && passes.contains(&block) {
                pending.extend(function[block].successors.iter());
            }
        }
        let indexes = self.indexes;
        let scope = self.blocks_in_scope(subject.value.var);
        pieces.retain(|piece| {
            let block = indexes.block(piece.start);
            entered.contains(&block) && scope.binary_search(&block).is_ok()
        });
        pieces.sort_by_key(|piece| piece.start);
        pieces
    }

    fn blocks_in_scope(&mut self, var: Var) -> &[Block] {
        let scope = var.get().map_or(self.function.scope, |var| self.function.metadata[var].scope);
        let scopes = self.scopes.get_or_init(|| Scopes::new(self.function));
        self.scope_blocks.entry(scope).or_insert_with(|| scopes.blocks(scope))
    }
}
