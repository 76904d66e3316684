//! Where the allocator keeps the value of a register from before allocation.
//!
//! Splitting leaves a family of virtual registers, each with a physical one, and at most one spill
//! slot. The slot is live as a register is, from each store to the reloads that it reaches. Only
//! live places are named: a dead slot may be stale, or be shared once slots are coloured.

use crate::{Access, Cfg, LiveInterval, LiveIntervals, SlotIndex, SlotIndexes};
use mirpipe_plugin_api::facts::Allocation;
use mirpipe_plugin_api::ir::{
    DebugOperand, DebugPhi, Flags, Function, InstrRef, Instruction, Operand, Reg, Slot, SubReg,
    Substitution,
};
use mirpipe_plugin_api::{Output, RegisterFile, Result};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::OnceCell;

/// Where a value is after allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// A physical register.
    Register(Reg),
    /// Part or all of a spill slot.
    Spilled {
        /// The slot.
        slot: Slot,
        /// The index that selects the part.
        sub: SubReg,
        /// The part's first bit.
        offset: u16,
        /// The part's width.
        bits: u32,
    },
}

impl Home {
    /// The `DBG_PHI` that gives `number` to what is here.
    pub fn phi(self, number: u32, function: &Function, output: &mut Output) -> Result<DebugPhi> {
        Ok(match self {
            Self::Register(reg) => {
                DebugPhi { place: DebugOperand::Reg(reg, SubReg::NONE), number, bits: 0 }
            }
            Self::Spilled { slot, offset: 0, bits, .. } => {
                DebugPhi { place: DebugOperand::Slot(slot), number, bits }
            }
            // A `DBG_PHI` has no offset, so the number becomes part of the whole slot's.
            Self::Spilled { slot, sub, .. } => {
                let source = InstrRef { number, operand: 0 };
                let destination = InstrRef { number: output.fresh_number()?, operand: 0 };
                output.substitute(Substitution { source, destination, sub, line: 0 });
                let bits = function[slot].size as u32 * 8;
                DebugPhi { place: DebugOperand::Slot(slot), number: destination.number, bits }
            }
        })
    }
}

/// What one register became.
#[derive(Default)]
struct Family {
    /// The virtual registers that have a physical one.
    members: SmallVec<[Reg; 2]>,
    slot: Slot,
    slot_accesses: Vec<Access>,
    slot_interval: OnceCell<LiveInterval>,
    /// The members' segments: start, end and register, by start.
    segments: OnceCell<Vec<(SlotIndex, SlotIndex, Reg)>>,
}

/// The families of a function's registers.
pub struct Homes<'a> {
    function: &'a Function,
    registers: &'a RegisterFile,
    cfg: &'a Cfg,
    indexes: &'a SlotIndexes,
    intervals: LiveIntervals<'a>,
    families: FxHashMap<Reg, Family>,
    physical: FxHashMap<Reg, Reg>,
}

impl<'a> Homes<'a> {
    /// Prepares to answer for the `origins`.
    pub fn new(
        function: &'a Function,
        registers: &'a RegisterFile,
        cfg: &'a Cfg,
        indexes: &'a SlotIndexes,
        allocation: &Allocation,
        origins: impl Iterator<Item = Reg>,
    ) -> Self {
        let mut families: FxHashMap<_, _> = origins.map(|reg| (reg, Family::default())).collect();
        let by_register =
            || FxHashMap::with_capacity_and_hasher(allocation.registers.len(), Default::default());
        let (mut physical, mut origin_of) = (by_register(), by_register());
        for assignment in &allocation.registers {
            let placed = assignment.physical.index() < registers.registers.len();
            physical.extend(placed.then_some((assignment.reg, assignment.physical)));
            let Some(family) = families.get_mut(&assignment.origin) else { continue };
            origin_of.insert(assignment.reg, assignment.origin);
            family.members.extend(placed.then_some(assignment.reg));
            if assignment.slot.index() < function.frame.objects.len() {
                family.slot = assignment.slot;
            }
        }
        find_slot_accesses(function, indexes, &origin_of, &mut families);
        let intervals =
            LiveIntervals::new(function, cfg, indexes, |reg| origin_of.contains_key(&reg));
        Self { function, registers, cfg, indexes, intervals, families, physical }
    }

    /// The physical register that `reg` is or was given.
    pub fn physical(&self, reg: Reg) -> Option<Reg> {
        if reg.is_physical() { Some(reg) } else { self.physical.get(&reg).copied() }
    }

    /// The physical destination and source of a `COPY`. The rewriter deletes it if they are one.
    pub fn copied(&self, instruction: &Instruction) -> Option<(Reg, Reg)> {
        let physical = |index| {
            let operand = instruction.reg(index)?;
            self.registers.sub_register(self.physical(operand.reg)?, operand.sub)
        };
        (self.function.opcode(instruction) == "COPY").then(|| physical(0).zip(physical(1)))?
    }

    /// Where the part `sub` of `origin` is at `index`, at which it was live before allocation,
    /// and the first index of the block at which that place may no longer hold it.
    pub fn find(&self, origin: Reg, sub: SubReg, index: SlotIndex) -> Option<(Home, SlotIndex)> {
        let family = self.families.get(&origin)?;
        self.in_register(family, sub, index).or_else(|| self.in_slot(family, sub, index))
    }

    /// The next index after `index` at which a register takes up `origin`.
    pub fn next_start(&self, origin: Reg, index: SlotIndex) -> Option<SlotIndex> {
        let segments = self.segments(self.families.get(&origin)?);
        Some(segments.get(segments.partition_point(|&(start, ..)| start <= index))?.0)
    }

    /// The segments of all members, without those that lie within another, so that the ends rise.
    fn segments<'f>(&self, family: &'f Family) -> &'f [(SlotIndex, SlotIndex, Reg)] {
        family.segments.get_or_init(|| {
            let of = |&reg| self.intervals.of(reg).0.iter().map(move |it| (it.start, it.end, reg));
            let mut all: Vec<_> = family.members.iter().flat_map(of).collect();
            all.sort_unstable_by_key(|&(start, end, reg)| (start, std::cmp::Reverse(end), reg));
            all.dedup_by(|later, kept| later.1 <= kept.1);
            all
        })
    }

    fn in_register(
        &self,
        family: &Family,
        sub: SubReg,
        index: SlotIndex,
    ) -> Option<(Home, SlotIndex)> {
        let segments = self.segments(family);
        let started = segments.partition_point(|&(start, ..)| start <= index);
        let &(_, end, member) = segments[..started].last().filter(|last| index < last.1)?;
        let reg = self.registers.sub_register(self.physical(member)?, sub)?;
        Some((Home::Register(reg), end))
    }

    fn in_slot(&self, family: &Family, sub: SubReg, index: SlotIndex) -> Option<(Home, SlotIndex)> {
        let slot = family.slot.get()?;
        let compute = || LiveInterval::new(&family.slot_accesses, self.cfg, self.indexes);
        let end = family.slot_interval.get_or_init(compute).at(index)?.end;
        let size = u32::try_from(self.function[slot].size.checked_mul(8)?).ok()?;
        // A register is stored with its lowest bits first.
        let (offset, bits) = match sub.get() {
            None => (0, size),
            Some(sub) => self.registers.sub_index(sub).map(|it| (it.offset, it.bits.into()))?,
        };
        let fits = bits > 0 && offset % 8 == 0 && u32::from(offset) + bits <= size;
        fits.then_some((Home::Spilled { slot, sub, offset, bits }, end))
    }
}

fn find_slot_accesses(
    function: &Function,
    indexes: &SlotIndexes,
    origin_of: &FxHashMap<Reg, Reg>,
    families: &mut FxHashMap<Reg, Family>,
) {
    let owners: FxHashMap<Slot, Reg> =
        families.iter().filter_map(|(&origin, it)| Some((it.slot.get()?, origin))).collect();
    if owners.is_empty() {
        return;
    }
    for (inst, instruction) in function.insts() {
        let mut note = |origin: Option<&Reg>, (reads, writes)| {
            if let Some(family) = origin.and_then(|origin| families.get_mut(origin)) {
                let at = indexes.before(inst);
                family.slot_accesses.push(Access { at, sub: SubReg::NONE, reads, writes });
            }
        };
        for operand in instruction.operands.iter() {
            if let Operand::Slot(slot) = operand {
                note(owners.get(slot), slot_use(instruction, *slot));
            }
        }
        // An undefined value is never stored, yet what the slot held before it is not reloaded.
        if instruction.is(Flags::META) && function.opcode(instruction) == "IMPLICIT_DEF" {
            note(instruction.reg(0).and_then(|def| origin_of.get(&def.reg)), (false, true));
        }
    }
}

/// Whether `instruction` reads and writes `slot`. Without a memory operand it counts as a write,
/// which can only shorten the slot's interval.
fn slot_use(instruction: &Instruction, slot: Slot) -> (bool, bool) {
    let accesses = || instruction.memory.iter().filter(|access| access.slot == slot);
    let reads = accesses().any(|access| access.load);
    (reads, !reads || accesses().any(|access| access.store))
}
