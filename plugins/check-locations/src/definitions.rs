//! What numbered instructions and `DBG_PHI`s gave along one path, and so what a reference means:
//! rule 5.

use crate::copies;
use crate::expression::Bits;
use crate::machine::Machine;
use crate::trail::Trail;
use crate::walk::Position;
use mirpipe_plugin_api::ir::{
    Block, DebugOperand, DebugPhi, Function, Inst, InstKind, InstrRef, Instruction,
};
use mirpipe_plugin_api::{RegisterFile, Substitutions};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Where each number is defined, which is the same on every path.
pub struct Numbering {
    substitutions: Substitutions,
    /// What [`copies::find`] gives.
    pub copies: FxHashMap<Inst, Vec<(u32, bool)>>,
    /// By number, each instruction, sure copy or `DBG_PHI` that has it.
    positions: FxHashMap<u32, SmallVec<[Position; 1]>>,
    /// The numbers with a reference that their definitions do not dominate. A copy of that
    /// reference further round a loop means the next run, though the latest one dominates it.
    sunk: FxHashSet<u32>,
    /// The numbers of `DBG_PHI`s.
    phis: FxHashSet<u32>,
}

impl Numbering {
    pub fn new(function: &Function, registers: &RegisterFile, blocks: &[Vec<Inst>]) -> Self {
        let mut numbering = Self {
            substitutions: Substitutions::of(&function.substitutions),
            copies: copies::find(function, blocks),
            positions: FxHashMap::default(),
            sunk: FxHashSet::default(),
            phis: FxHashSet::default(),
        };
        for (block, insts) in function.block_ids().zip(blocks) {
            for (index, &inst) in insts.iter().enumerate() {
                let number = match &function[inst].kind {
                    InstKind::Value(_) => continue,
                    InstKind::Phi(phi) => {
                        numbering.phis.insert(phi.number);
                        phi.number
                    }
                    _ => function[inst].number,
                };
                let sure = numbering.copies.get(&inst).into_iter().flatten().filter(|it| it.1);
                for number in sure.map(|it| it.0).chain((number != 0).then_some(number)) {
                    numbering.positions.entry(number).or_default().push(Position { block, index });
                }
            }
        }
        numbering.find_sunk(function, registers, blocks);
        numbering
    }

    fn find_sunk(&mut self, function: &Function, registers: &RegisterFile, blocks: &[Vec<Inst>]) {
        let mut predecessors = vec![Vec::new(); function.blocks.len()];
        for block in function.block_ids() {
            function[block].successors.iter().for_each(|to| predecessors[to.index()].push(block));
        }
        let mut behind = FxHashMap::default();
        for (block, insts) in function.block_ids().zip(blocks) {
            let values = insts.iter().filter_map(|&inst| function[inst].debug_value());
            for operand in values.flat_map(|value| value.operands.iter()) {
                if let &DebugOperand::Ref(reference) = operand
                    && let Some(resolved) = self.substitutions.resolve(reference, registers)
                    && let number = resolved.definition.number
                    && !self.is_shared_phi(number)
                    && let Some(homes) = self.positions.get(&number)
                    && !dominates(
                        &predecessors,
                        homes,
                        block,
                        behind
                            .entry(homes.iter().map(|it| it.block).collect::<Vec<_>>())
                            .or_default(),
                    )
                {
                    self.sunk.insert(number);
                }
            }
        }
    }

    fn is_shared_phi(&self, number: u32) -> bool {
        self.phis.contains(&number) && self.only_position(number).is_none()
    }

    fn only_position(&self, number: u32) -> Option<Position> {
        match self.positions.get(&number)?[..] {
            [only] => Some(only),
            _ => None,
        }
    }
}

/// Whether every path from the entry to `block` passes one of `homes`. `behind` has the blocks for which
/// that is known already.
fn dominates(
    predecessors: &[Vec<Block>],
    homes: &[Position],
    block: Block,
    behind: &mut FxHashSet<Block>,
) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![block]);
    while let Some(block) = pending.pop() {
        if homes.iter().all(|home| home.block != block)
            && !behind.contains(&block)
            && seen.insert(block)
        {
            if block.index() == 0 {
                return false;
            }
            pending.extend(&predecessors[block.index()]);
        }
    }
    behind.extend(seen);
    true
}

/// Why an operand has no value.
pub enum Missing {
    Unknown,
    /// It has one once the definition with this number has run.
    Until(u32),
}

pub struct Definitions<'a> {
    numbering: &'a Numbering,
    /// What each last gave.
    results: Trail<InstrRef, Option<Bits>>,
}

impl<'a> Definitions<'a> {
    pub fn new(numbering: &'a Numbering) -> Self {
        Self { numbering, results: Trail::new() }
    }

    pub fn mark(&self) -> usize {
        self.results.mark()
    }

    pub fn rewind(&mut self, mark: usize) {
        self.results.rewind(mark);
    }

    /// What `reference` means where it stands.
    pub fn value(
        &self,
        reference: InstrRef,
        at: Position,
        machine: &mut Machine<'_>,
    ) -> Result<Bits, Missing> {
        let Numbering { substitutions, sunk, .. } = self.numbering;
        let resolved =
            substitutions.resolve(reference, machine.registers).ok_or(Missing::Unknown)?;
        let number = resolved.definition.number;
        let homes = self.numbering.positions.get(&number).into_iter().flatten();
        let here = homes.filter(|home| home.block == at.block).map(|home| home.index).min();
        match here {
            Some(index) if index > at.index && !self.numbering.is_shared_phi(number) => {
                return Err(Missing::Until(number));
            }
            None if sunk.contains(&number) => return Err(Missing::Unknown),
            _ => {}
        }
        let whole = self.results.get(resolved.definition).flatten().ok_or(Missing::Unknown)?;
        match whole.width.saturating_sub(resolved.offset) {
            0 => Err(Missing::Unknown),
            available => {
                let width = resolved.bits.map_or(available, |bits| bits.min(available));
                Ok(Bits::new(machine.terms.graph.field(whole.value, resolved.offset, width), width))
            }
        }
    }

    /// Notes the results of an instruction that has just run, and has or perhaps has `number`.
    pub fn define(
        &mut self,
        instruction: &Instruction,
        number: u32,
        is_sure: bool,
        machine: &mut Machine<'_>,
    ) {
        if machine.function.opcode(instruction) != "IMPLICIT_DEF" {
            for (operand, def) in instruction.defs().filter(|(_, def)| def.reg.is_physical()) {
                let bits = Bits::new(machine.register(def.reg), machine.registers[def.reg].bits);
                self.results
                    .set(InstrRef { number, operand: operand as u32 }, is_sure.then_some(bits));
            }
        }
        let mut stores = instruction.memory.iter().filter(|access| access.store && access.size > 0);
        let stored = stores.find_map(|access| {
            let address = machine.frame.address(access.slot)?.wrapping_add_signed(access.offset);
            let (address, bytes) = (machine.address(address), access.size.min(16) as u16);
            Some(Bits::new(machine.load(address, bytes), bytes * 8))
        });
        self.results
            .set(InstrRef { number, operand: InstrRef::MEMORY }, stored.filter(|_| is_sure));
    }

    pub fn define_phi(&mut self, phi: &DebugPhi, machine: &mut Machine<'_>) {
        let bits = match phi.place {
            DebugOperand::Reg(reg, _) if reg.is_physical() => {
                Some(Bits::new(machine.register(reg), machine.registers[reg].bits))
            }
            DebugOperand::Slot(slot) => machine.frame.address(slot).map(|address| {
                let width = match phi.bits {
                    0 => machine.function[slot].size.saturating_mul(8),
                    bits => bits.into(),
                };
                let (address, width) = (machine.address(address), width.min(128) as u16);
                Bits::new(machine.load(address, width.div_ceil(8)), width)
            }),
            _ => None,
        };
        self.results.set(InstrRef { number: phi.number, operand: 0 }, bits);
    }
}
