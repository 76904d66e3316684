//! What each variable means along one path, by the assignments that have run.

use crate::definitions::{Definitions, Missing, Numbering};
use crate::expression::{Bits, Evaluated, evaluate};
use crate::machine::Machine;
use crate::trail::Trail;
use crate::walk::Position;
use mirpipe_plugin_api::ir::{
    DebugForm, DebugOperand, DebugPhi, DebugValue, Fragment, Function, Inst, Instruction, Reg,
    StackVariable, Var, dw,
};
use mirpipe_plugin_api::value::Value;
use mirpipe_plugin_api::{Register, RegisterFile};
use rustc_hash::FxHashMap;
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
    Memory(Value),
    Ended,
}

/// What is the same on every path.
pub struct Index {
    origin: Origin,
    numbering: Numbering,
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
        let mut fragments = FxHashMap::<_, SmallVec<_>>::default();
        for value in blocks.iter().flatten().filter_map(|&inst| function[inst].debug_value()) {
            let (known, fragment) =
                (fragments.entry(value.var).or_default(), value.expression.fragment());
            if !known.contains(&fragment) {
                known.push(fragment);
            }
        }
        Self { origin, numbering: Numbering::new(function, registers, blocks), fragments }
    }
}

pub struct Variables<'a> {
    index: &'a Index,
    meanings: Trail<(Var, Option<Fragment>), Meaning>,
    definitions: Definitions<'a>,
    /// The assignments in this block that await a definition, by its number.
    awaiting: FxHashMap<u32, Vec<Inst>>,
    /// Those that live in a stack object, whatever is assigned to them.
    on_stack: FxHashMap<Var, Vec<(Option<Fragment>, Meaning)>>,
}

impl<'a> Variables<'a> {
    pub fn new(index: &'a Index, machine: &mut Machine<'_>) -> Self {
        let mut on_stack = FxHashMap::<_, Vec<_>>::default();
        for variable in machine.function.frame.variables.iter() {
            let object = (variable.expression.fragment(), stack_meaning(variable, machine));
            on_stack.entry(variable.var).or_default().push(object);
        }
        let definitions = Definitions::new(&index.numbering);
        Self {
            index,
            meanings: Trail::new(),
            definitions,
            awaiting: FxHashMap::default(),
            on_stack,
        }
    }

    pub fn mark(&self) -> (usize, usize) {
        (self.meanings.mark(), self.definitions.mark())
    }

    /// Goes back to `mark`, to start a block.
    pub fn rewind(&mut self, mark: (usize, usize)) {
        self.meanings.rewind(mark.0);
        self.definitions.rewind(mark.1);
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

    /// Follows the debug value `inst`.
    pub fn assign(&mut self, inst: Inst, at: Position, machine: &mut Machine<'_>) {
        let instruction = &machine.function[inst];
        let Some(value) = instruction.debug_value().filter(|value| value.var != Var::NONE) else {
            return;
        };
        let fragment = value.expression.fragment();
        let (meaning, is_spilled) = self.assigned(inst, value, at, machine);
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
                let meaning = if other == fragment { meaning } else { Meaning::Unknown };
                self.meanings.set((value.var, other), meaning);
            }
        }
    }

    /// The meaning that `value` gives, and whether it was read from a spill slot.
    fn assigned(
        &mut self,
        inst: Inst,
        value: &DebugValue,
        at: Position,
        machine: &mut Machine<'_>,
    ) -> (Meaning, bool) {
        if value.is_undef() && self.index.origin == Origin::Recorded {
            return (Meaning::Ended, false);
        }
        let operands = value.operands.iter().map(|&each| self.operand(each, value, at, machine));
        let meaning = match operands.collect::<Result<SmallVec<[Bits; 2]>, _>>() {
            Err(Missing::Unknown) => Meaning::Unknown,
            Err(Missing::Until(number)) => {
                self.awaiting.entry(number).or_default().push(inst);
                Meaning::Awaiting(inst)
            }
            Ok(operands) => match evaluate(value, &operands, machine) {
                None => Meaning::Unknown,
                Some(Evaluated::Value(bits)) => Meaning::Bits(bits),
                // A spill slot is only where the value is kept for now.
                Some(Evaluated::Address(address))
                    if machine.fixed(address).is_some_and(|it| machine.frame.is_private(it)) =>
                {
                    return (Meaning::Bits(Bits::new(machine.load(address, 16), 128)), true);
                }
                Some(Evaluated::Address(address)) => Meaning::Memory(address),
            },
        };
        (meaning, false)
    }

    fn operand(
        &self,
        operand: DebugOperand,
        value: &DebugValue,
        at: Position,
        machine: &mut Machine<'_>,
    ) -> Result<Bits, Missing> {
        let bits = match operand {
            DebugOperand::Undef => None,
            DebugOperand::Ref(reference) => {
                return self.definitions.value(reference, at, machine);
            }
            DebugOperand::Imm(number) => {
                Some(Bits::literal(&mut machine.terms.graph, number as u64))
            }
            DebugOperand::Constant(it) => Some(Bits::new(machine.constant(it), it.bits)),
            DebugOperand::Slot(slot) => {
                machine.frame.address(slot).map(|address| Bits::new(machine.address(address), 64))
            }
            DebugOperand::Symbol(name, offset) => {
                let symbol = machine.terms.graph.symbol(name);
                Some(Bits::new(machine.terms.graph.offset(symbol, offset), 64))
            }
            DebugOperand::Reg(reg, sub) if reg.is_physical() => {
                let part = machine.registers.sub_register(reg, sub);
                part.and_then(|part| register_operand(part, value, machine))
            }
            DebugOperand::Reg(..) => None,
        };
        bits.ok_or(Missing::Unknown)
    }

    /// Follows the instruction `inst`, which has just run, if it defines a number.
    pub fn define(&mut self, inst: Inst, at: Position, machine: &mut Machine<'_>) {
        let instruction = &machine.function[inst];
        let own = (instruction.number != 0).then_some((instruction.number, true));
        let copied = self.index.numbering.copies.get(&inst).into_iter().flatten().copied();
        for (number, is_sure) in own.into_iter().chain(copied) {
            self.definitions.define(instruction, number, is_sure, machine);
            self.wake(number, at, machine);
        }
    }

    pub fn define_phi(&mut self, phi: &DebugPhi, at: Position, machine: &mut Machine<'_>) {
        self.definitions.define_phi(phi, machine);
        self.wake(phi.number, at, machine);
    }

    /// Follows again each assignment that still awaits the definition `number`.
    fn wake(&mut self, number: u32, at: Position, machine: &mut Machine<'_>) {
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

fn stack_meaning(variable: &StackVariable, machine: &mut Machine<'_>) -> Meaning {
    let value = DebugValue::new(variable.var, DebugForm::Indirect, variable.expression.clone(), []);
    let slot = machine.frame.address(variable.slot).map(|it| Bits::new(machine.address(it), 64));
    match slot.and_then(|slot| evaluate(&value, &[slot], machine)) {
        // A pointer in the slot may change.
        Some(Evaluated::Address(address)) if !value.expression.has(dw::DEREF) => {
            Meaning::Memory(address)
        }
        _ => Meaning::Unknown,
    }
}

/// What `reg` stands for in `value`, if a debugger can read it.
fn register_operand(reg: Reg, value: &DebugValue, machine: &mut Machine<'_>) -> Option<Bits> {
    let register = &machine.registers[reg];
    if register.dwarf == Register::NO_DWARF {
        return None;
    }
    let content = match value.expression.has(dw::LLVM_ENTRY_VALUE) {
        true => machine.register_on_entry(reg),
        // LLVM names a stack object by the body's frame register, wherever it stands.
        false => match machine.frame.base(reg) {
            Some(base) => machine.address(base),
            None => machine.register(reg),
        },
    };
    Some(Bits::new(content, register.bits))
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
    let names_register = value.operands.iter().any(|operand| match *operand {
        DebugOperand::Reg(reg, _) => !machine.addresses_frame(reg),
        _ => false,
    });
    let has_no_line =
        instruction.location.get().is_none_or(|location| function.metadata[location].line == 0);
    value.expression.has(dw::LLVM_ENTRY_VALUE)
        || function.uses_instr_refs && has_no_line && (names_register || is_spilled)
}
