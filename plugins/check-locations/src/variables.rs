//! What each variable means along one path, by the assignments that have run.

use crate::expression::{Bits, Evaluated, evaluate};
use crate::machine::Machine;
use crate::trail::Trail;
use mirpipe_analysis::{Cfg, Dominators};
use mirpipe_plugin_api::ir::{
    Block, DebugForm, DebugOperand, DebugPhi, DebugValue, Fragment, Function, Inst, InstKind,
    InstrRef, Instruction, Var, dw,
};
use mirpipe_plugin_api::{Op, Register, RegisterFile, Substitutions};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Who wrote the debug values.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Each is an assignment.
    Recorded,
    /// LLVM's LiveDebugValues may have run, so some only restate where a value has gone.
    Llvm,
}

#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    Unassigned,
    Unknown,
    /// This assignment refers to an instruction that has yet to run.
    Awaiting(Inst),
    Bits(Bits),
    Memory(u64),
    Ended,
}

/// What is the same on every path.
pub struct Index {
    origin: Origin,
    substitutions: Substitutions,
    dominators: Dominators,
    /// By number, the block and position of each instruction or `DBG_PHI` that has it.
    definitions: FxHashMap<u32, SmallVec<[(Block, usize); 1]>>,
    /// The numbers with a reference that their one definition does not dominate. A copy of that
    /// reference further round a loop means the next run, though the latest one dominates it.
    sunk: FxHashSet<u32>,
    /// By variable, the fragments that are assigned.
    fragments: FxHashMap<Var, SmallVec<[Option<Fragment>; 1]>>,
}

impl Index {
    pub fn new(
        function: &Function,
        registers: &RegisterFile,
        blocks: &[Vec<Inst>],
        origin: Origin,
    ) -> Self {
        let mut index = Self {
            origin,
            substitutions: Substitutions::of(&function.substitutions),
            dominators: Dominators::new(&Cfg::new(function)),
            definitions: FxHashMap::default(),
            sunk: FxHashSet::default(),
            fragments: FxHashMap::default(),
        };
        for (block, insts) in function.block_ids().zip(blocks) {
            for (position, &inst) in insts.iter().enumerate() {
                let number = match &function[inst].kind {
                    InstKind::Value(value) => {
                        let fragments = index.fragments.entry(value.var).or_default();
                        fragments.extend(
                            Some(value.expression.fragment())
                                .filter(|new| !fragments.contains(new)),
                        );
                        continue;
                    }
                    InstKind::Phi(phi) => phi.number,
                    _ => function[inst].number,
                };
                if number != 0 {
                    index.definitions.entry(number).or_default().push((block, position));
                }
            }
        }
        index.find_sunk(function, blocks, registers);
        index
    }

    fn find_sunk(&mut self, function: &Function, blocks: &[Vec<Inst>], registers: &RegisterFile) {
        for (block, insts) in function.block_ids().zip(blocks) {
            let values = insts.iter().filter_map(|&inst| function[inst].debug_value());
            for operand in values.flat_map(|value| value.operands.iter()) {
                if let &DebugOperand::Ref(reference) = operand
                    && let Some(resolved) = self.substitutions.resolve(reference, registers)
                    && let Some(&[(home, _)]) =
                        self.definitions.get(&resolved.definition.number).map(SmallVec::as_slice)
                    && !self.dominators.dominates(home, block)
                {
                    self.sunk.insert(resolved.definition.number);
                }
            }
        }
    }
}

pub struct Variables<'a> {
    index: &'a Index,
    meanings: Trail<(Var, Option<Fragment>), Meaning>,
    /// What each numbered definition last gave.
    results: Trail<InstrRef, Option<Bits>>,
    /// The assignments in this block that await a definition, by its number.
    awaiting: FxHashMap<u32, Vec<Inst>>,
    /// Those that live in a stack object, whatever is assigned to them.
    on_stack: FxHashMap<Var, Vec<(Option<Fragment>, Meaning)>>,
}

/// Why an operand has no value.
enum Missing {
    Unknown,
    Until(u32),
}

impl<'a> Variables<'a> {
    pub fn new(index: &'a Index, machine: &Machine<'_>) -> Self {
        let (meanings, results) = (Trail::new(), Trail::new());
        let mut variables = Self {
            index,
            meanings,
            results,
            awaiting: FxHashMap::default(),
            on_stack: FxHashMap::default(),
        };
        for variable in machine.function.frame.variables.iter() {
            let value =
                DebugValue::new(variable.var, DebugForm::Indirect, variable.expression.clone(), []);
            let slot = machine.frame.address(variable.slot).map(Bits::literal);
            let meaning = match slot.and_then(|slot| evaluate(&value, &[slot], machine)) {
                // A pointer in the slot may change.
                Some(Evaluated::Address(address)) if !value.expression.has(dw::DEREF) => {
                    Meaning::Memory(address)
                }
                _ => Meaning::Unknown,
            };
            variables
                .on_stack
                .entry(variable.var)
                .or_default()
                .push((value.expression.fragment(), meaning));
        }
        variables
    }

    pub fn mark(&self) -> (usize, usize) {
        (self.meanings.mark(), self.results.mark())
    }

    /// Goes back to `mark`, to start a block.
    pub fn rewind(&mut self, mark: (usize, usize)) {
        self.meanings.rewind(mark.0);
        self.results.rewind(mark.1);
        self.awaiting.clear();
    }

    pub fn meaning(&self, var: Var, fragment: Option<Fragment>) -> Meaning {
        let Some(objects) = self.on_stack.get(&var) else {
            return self.meanings.get((var, fragment)).unwrap_or(Meaning::Unassigned);
        };
        let mut objects = objects.iter().filter(|object| object.0 == fragment);
        match (objects.next(), objects.next()) {
            (Some(&(_, meaning)), None) => meaning,
            _ => Meaning::Unknown,
        }
    }

    /// Follows the debug value `inst`, at `position` in `block`.
    pub fn assign(&mut self, inst: Inst, at: (Block, usize), machine: &Machine<'_>) {
        let instruction = &machine.function[inst];
        let Some(value) = instruction.debug_value().filter(|value| value.var != Var::NONE) else {
            return;
        };
        let fragment = value.expression.fragment();
        let operands: Result<SmallVec<[Bits; 2]>, _> = value
            .operands
            .iter()
            .map(|&operand| self.operand(operand, value, at, machine))
            .collect();
        let (meaning, is_spilled) = match operands {
            _ if value.is_undef() && self.index.origin == Origin::Recorded => {
                (Meaning::Ended, false)
            }
            Err(Missing::Unknown) => (Meaning::Unknown, false),
            Err(Missing::Until(number)) => {
                self.awaiting.entry(number).or_default().push(inst);
                (Meaning::Awaiting(inst), false)
            }
            Ok(operands) => match evaluate(value, &operands, machine) {
                None => (Meaning::Unknown, false),
                Some(Evaluated::Value(bits)) => (Meaning::Bits(bits), false),
                // A spill slot is only where the value is kept for now.
                Some(Evaluated::Address(address)) if machine.frame.is_private(address) => {
                    (Meaning::Bits(Bits::new(machine.load(address, 16), 128)), true)
                }
                Some(Evaluated::Address(address)) => (Meaning::Memory(address), false),
            },
        };
        let is_known =
            matches!(self.meaning(value.var, fragment), Meaning::Bits(_) | Meaning::Awaiting(_));
        if is_known
            && self.index.origin == Origin::Llvm
            && restates(instruction, value, is_spilled, machine)
        {
            return;
        }
        for &other in self.index.fragments.get(&value.var).into_iter().flatten() {
            if Fragment::overlap(other, fragment) {
                self.meanings.set(
                    (value.var, other),
                    if other == fragment { meaning } else { Meaning::Unknown },
                );
            }
        }
    }

    fn operand(
        &self,
        operand: DebugOperand,
        value: &DebugValue,
        at: (Block, usize),
        machine: &Machine<'_>,
    ) -> Result<Bits, Missing> {
        let bits = match operand {
            DebugOperand::Undef => None,
            DebugOperand::Ref(reference) => return self.reference(reference, at, machine),
            DebugOperand::Imm(number) => Some(Bits::literal(number as u64)),
            DebugOperand::Constant(constant) => Some(Bits::new(
                u128::from(constant.words[1]) << 64 | u128::from(constant.words[0]),
                constant.bits,
            )),
            DebugOperand::Slot(slot) => {
                machine.frame.address(slot).map(|address| Bits::new(address.into(), 64))
            }
            DebugOperand::Symbol(name, offset) => Some(Bits::new(
                machine.named(Op::Symbol(name)).wrapping_add_signed(offset.into()),
                64,
            )),
            DebugOperand::Reg(reg, sub) => {
                let reg =
                    reg.is_physical().then(|| machine.registers.sub_register(reg, sub)).flatten();
                reg.filter(|&reg| machine.registers[reg].dwarf != Register::NO_DWARF).map(|reg| {
                    // LLVM names a stack object by the body's frame register, wherever it stands.
                    let content = match value.expression.has(dw::LLVM_ENTRY_VALUE) {
                        true => machine.register_on_entry(reg),
                        false => machine
                            .frame
                            .base(reg)
                            .map_or_else(|| machine.register(reg), u128::from),
                    };
                    Bits::new(content, machine.registers[reg].bits)
                })
            }
        };
        bits.ok_or(Missing::Unknown)
    }

    fn reference(
        &self,
        reference: InstrRef,
        (block, position): (Block, usize),
        machine: &Machine<'_>,
    ) -> Result<Bits, Missing> {
        let resolved = self
            .index
            .substitutions
            .resolve(reference, machine.registers)
            .ok_or(Missing::Unknown)?;
        let number = resolved.definition.number;
        match self.index.definitions.get(&number).map(SmallVec::as_slice) {
            Some(&[(home, later)]) if home == block && later > position => {
                return Err(Missing::Until(number));
            }
            Some(&[(home, _)]) if home != block && self.index.sunk.contains(&number) => {
                return Err(Missing::Unknown);
            }
            _ => {}
        }
        let whole = self.results.get(resolved.definition).flatten().ok_or(Missing::Unknown)?;
        let available = whole
            .width
            .checked_sub(resolved.offset)
            .filter(|&bits| bits > 0)
            .ok_or(Missing::Unknown)?;
        Ok(Bits::new(
            whole.value >> resolved.offset,
            resolved.bits.map_or(available, |bits| bits.min(available)),
        ))
    }

    /// Notes the results of a numbered instruction that has just run.
    pub fn define(&mut self, instruction: &Instruction, at: (Block, usize), machine: &Machine<'_>) {
        let number = instruction.number;
        let is_defined = machine.function.opcode(instruction) != "IMPLICIT_DEF";
        for (operand, def) in
            instruction.defs().filter(|(_, def)| def.reg.is_physical() && is_defined)
        {
            let bits = Bits::new(machine.register(def.reg), machine.registers[def.reg].bits);
            self.results.set(InstrRef { number, operand: operand as u32 }, Some(bits));
        }
        let stored =
            instruction.memory.iter().filter(|access| access.store && access.size > 0).find_map(
                |access| {
                    let address =
                        machine.frame.address(access.slot)?.wrapping_add_signed(access.offset);
                    let bytes = access.size.min(16) as u16;
                    Some(Bits::new(machine.load(address, bytes), bytes * 8))
                },
            );
        self.results.set(InstrRef { number, operand: InstrRef::MEMORY }, stored);
        self.wake(number, at, machine);
    }

    pub fn define_phi(&mut self, phi: &DebugPhi, at: (Block, usize), machine: &Machine<'_>) {
        let bits = match phi.place {
            DebugOperand::Reg(reg, _) if reg.is_physical() => {
                Some(Bits::new(machine.register(reg), machine.registers[reg].bits))
            }
            DebugOperand::Slot(slot) => machine.frame.address(slot).map(|address| {
                let width = if phi.bits == 0 {
                    machine.function[slot].size.saturating_mul(8)
                } else {
                    phi.bits.into()
                };
                Bits::new(machine.load(address, 16), width.min(128) as u16)
            }),
            _ => None,
        };
        self.results.set(InstrRef { number: phi.number, operand: 0 }, bits);
        self.wake(phi.number, at, machine);
    }

    fn wake(&mut self, number: u32, at: (Block, usize), machine: &Machine<'_>) {
        for inst in self.awaiting.remove(&number).unwrap_or_default() {
            let meaning = machine.function[inst]
                .debug_value()
                .map(|value| self.meaning(value.var, value.expression.fragment()));
            if matches!(meaning, Some(Meaning::Awaiting(waiter)) if waiter == inst) {
                self.assign(inst, at, machine);
            }
        }
    }
}

/// Whether LiveDebugValues surely wrote `value`, so that it must agree with the variable's meaning.
///
/// Only that pass writes entry values. Where assignments are references, it is also the one that
/// names registers and spill slots, on line 0. Elsewhere its copies look like assignments.
fn restates(
    instruction: &Instruction,
    value: &DebugValue,
    is_spilled: bool,
    machine: &Machine<'_>,
) -> bool {
    let function = machine.function;
    let names_register = value.operands.iter().any(|operand| matches!(*operand, DebugOperand::Reg(reg, _) if machine.frame.base(reg).is_none() && reg != machine.registers.stack_pointer));
    let has_no_line =
        instruction.location.get().is_none_or(|location| function.metadata[location].line == 0);
    value.expression.has(dw::LLVM_ENTRY_VALUE)
        || function.uses_instr_refs && has_no_line && (names_register || is_spilled)
}
