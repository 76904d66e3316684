//! What numbered instructions and `DBG_PHI`s gave along one path, and so what a reference means:
//! rule 5.

use crate::expression::Bits;
use crate::machine::Machine;
use crate::trail::Trail;
use crate::walk::Position;
use mirpipe_analysis::{Cfg, Dominators};
use mirpipe_plugin_api::ir::{
    DebugOperand, DebugPhi, Function, Inst, InstKind, InstrRef, Instruction,
};
use mirpipe_plugin_api::{RegisterFile, Substitutions};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Where each number is defined, which is the same on every path.
pub struct Numbering {
    substitutions: Substitutions,
    /// By number, each instruction or `DBG_PHI` that has it.
    positions: FxHashMap<u32, SmallVec<[Position; 1]>>,
    /// The numbers with a reference that their one definition does not dominate. A copy of that
    /// reference further round a loop means the next run, though the latest one dominates it.
    sunk: FxHashSet<u32>,
}

impl Numbering {
    pub fn new(function: &Function, registers: &RegisterFile, blocks: &[Vec<Inst>]) -> Self {
        let mut numbering = Self {
            substitutions: Substitutions::of(&function.substitutions),
            positions: FxHashMap::default(),
            sunk: FxHashSet::default(),
        };
        for (block, insts) in function.block_ids().zip(blocks) {
            for (index, &inst) in insts.iter().enumerate() {
                let number = match &function[inst].kind {
                    InstKind::Value(_) => continue,
                    InstKind::Phi(phi) => phi.number,
                    _ => function[inst].number,
                };
                if number != 0 {
                    numbering.positions.entry(number).or_default().push(Position { block, index });
                }
            }
        }
        numbering.find_sunk(function, registers, blocks);
        numbering
    }

    fn find_sunk(&mut self, function: &Function, registers: &RegisterFile, blocks: &[Vec<Inst>]) {
        let dominators = Dominators::new(&Cfg::new(function));
        for (block, insts) in function.block_ids().zip(blocks) {
            let values = insts.iter().filter_map(|&inst| function[inst].debug_value());
            for operand in values.flat_map(|value| value.operands.iter()) {
                if let &DebugOperand::Ref(reference) = operand
                    && let Some(resolved) = self.substitutions.resolve(reference, registers)
                    && let Some(home) = self.only_position(resolved.definition.number)
                    && !dominators.dominates(home.block, block)
                {
                    self.sunk.insert(resolved.definition.number);
                }
            }
        }
    }

    fn only_position(&self, number: u32) -> Option<Position> {
        match self.positions.get(&number)?[..] {
            [only] => Some(only),
            _ => None,
        }
    }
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
        registers: &RegisterFile,
    ) -> Result<Bits, Missing> {
        let Numbering { substitutions, sunk, .. } = self.numbering;
        let resolved = substitutions.resolve(reference, registers).ok_or(Missing::Unknown)?;
        let number = resolved.definition.number;
        match self.numbering.only_position(number) {
            Some(home) if home.block == at.block && home.index > at.index => {
                return Err(Missing::Until(number));
            }
            Some(home) if home.block != at.block && sunk.contains(&number) => {
                return Err(Missing::Unknown);
            }
            _ => {}
        }
        let whole = self.results.get(resolved.definition).flatten().ok_or(Missing::Unknown)?;
        match whole.width.saturating_sub(resolved.offset) {
            0 => Err(Missing::Unknown),
            available => {
                let width = resolved.bits.map_or(available, |bits| bits.min(available));
                Ok(Bits::new(whole.value >> resolved.offset, width))
            }
        }
    }

    /// Notes the results of a numbered instruction that has just run.
    pub fn define(&mut self, instruction: &Instruction, machine: &Machine<'_>) {
        let number = instruction.number;
        if machine.function.opcode(instruction) != "IMPLICIT_DEF" {
            for (operand, def) in instruction.defs().filter(|(_, def)| def.reg.is_physical()) {
                let bits = Bits::new(machine.register(def.reg), machine.registers[def.reg].bits);
                self.results.set(InstrRef { number, operand: operand as u32 }, Some(bits));
            }
        }
        let mut stores = instruction.memory.iter().filter(|access| access.store && access.size > 0);
        let stored = stores.find_map(|access| {
            let address = machine.frame.address(access.slot)?.wrapping_add_signed(access.offset);
            let bytes = access.size.min(16) as u16;
            Some(Bits::new(machine.load(address, bytes), bytes * 8))
        });
        self.results.set(InstrRef { number, operand: InstrRef::MEMORY }, stored);
    }

    pub fn define_phi(&mut self, phi: &DebugPhi, machine: &Machine<'_>) {
        let bits = match phi.place {
            DebugOperand::Reg(reg, _) if reg.is_physical() => {
                Some(Bits::new(machine.register(reg), machine.registers[reg].bits))
            }
            DebugOperand::Slot(slot) => machine.frame.address(slot).map(|address| {
                let width = match phi.bits {
                    0 => machine.function[slot].size.saturating_mul(8),
                    bits => bits.into(),
                };
                Bits::new(machine.load(address, 16), width.min(128) as u16)
            }),
            _ => None,
        };
        self.results.set(InstrRef { number: phi.number, operand: 0 }, bits);
    }
}
