//! Reads each debug value as a claim about a unit: a variable, or a fragment of one.

use crate::claim::{Cause, Claim, Position, Step};
use crate::flow::Solver;
use crate::references::{References, Sized, User};
use crate::twins::{self, Twins};
use mirpipe_analysis::values::{Machine, Trace, Value, early_exit};
use mirpipe_analysis::{Doubtful, Input, Lowered, Scopes, lower};
use mirpipe_plugin_api::ir::{
    Block, DebugForm, DebugOperand, DebugValue, Fragment, Function, Inst, InstKind, Reg, SlotKind,
    StackVariable, Var, dw,
};
use mirpipe_plugin_api::{Formula, Op};
use smallvec::SmallVec;

/// A variable, or a fragment of one that is assigned as a whole.
pub struct Unit {
    pub var: Var,
    pub fragment: Option<Fragment>,
    pub bits: u16,
    /// Its assignments, and those to overlapping units as losses, in layout order.
    pub steps: Vec<Step>,
    /// The other units that share a bit with it.
    pub overlaps: SmallVec<[u32; 2]>,
}

pub struct Assignments {
    pub units: Vec<Unit>,
    /// By instruction, the unit that it assigns and its claim.
    pub by_inst: Vec<Option<(u32, Claim)>>,
    /// By variable, its units.
    by_var: Vec<SmallVec<[u32; 1]>>,
}

/// Collects the assignments to the variables whose scope has code.
pub fn collect(trace: &mut Trace<'_>, solver: &mut Solver<'_>, scopes: &Scopes) -> Assignments {
    let function = trace.machine.function;
    let mut assignments = Assignments {
        units: Vec::new(),
        by_inst: vec![None; function.instructions.len()],
        by_var: vec![SmallVec::new(); function.metadata.variables.len()],
    };
    let mut wanted: Vec<bool> = function
        .metadata
        .variables
        .iter()
        .map(|variable| !scopes.spans(variable.scope).is_empty())
        .collect();
    for variable in function.frame.variables.iter().filter(|variable| wanted[variable.var.index()])
    {
        assignments.add_stack_variable(trace, variable);
    }
    // As in LLVM, a variable that has a stack object is described by it alone.
    function.frame.variables.iter().for_each(|variable| wanted[variable.var.index()] = false);
    let (mut references, values) = observe(trace, &wanted);
    for &(inst, value, at, _) in &values {
        let user = User { var: value.var, at };
        twins::references(&function[inst]).for_each(|to| {
            references.note_use(&solver.dominators, trace.machine.registers, to, user)
        });
        assignments.unit(function, value);
    }
    for (inst, value, at, claim) in values {
        let claim = claim.unwrap_or_else(|| {
            let resolved = value.operands.iter().map(|operand| match *operand {
                DebugOperand::Ref(reference) => {
                    references.resolve(trace, solver, reference, User { var: value.var, at })
                }
                _ => Ok((Value::NOTHING, 0)),
            });
            match resolved.collect::<Result<SmallVec<[Sized; 2]>, Cause>>() {
                Ok(operands) => claim_of(trace, None, inst, value, &operands),
                Err(cause) => Claim::Lost(cause),
            }
        });
        let unit = assignments.unit(function, value);
        assignments.by_inst[inst.index()] = Some((unit, claim));
        assignments.add_step(unit, Step { at, claim });
    }
    assignments.end_late_assignments(function);
    assignments
}

/// A debug value, where it stands, and its claim unless that waits for references.
type Observed<'f> = (Inst, &'f DebugValue, Position, Option<Claim>);

/// Replays the trace, to read the registers that debug and numbered instructions name.
fn observe<'f>(trace: &mut Trace<'f>, wanted: &[bool]) -> (References, Vec<Observed<'f>>) {
    let function = trace.machine.function;
    let (mut references, twins) = (References::new(function), Twins::new(function));
    let (mut values, mut state) = (Vec::new(), Vec::new());
    for block in function.block_ids() {
        state.clear();
        state.extend_from_slice(trace.at_start(block));
        for ((inst, instruction), index) in function.block_insts(block).zip(1..) {
            let at = Position { block, index };
            for write in trace.writes(inst) {
                state[write.cell.index()] = write.value;
            }
            let machine = &mut trace.machine;
            match &instruction.kind {
                InstKind::Value(value) if wanted.get(value.var.index()) == Some(&true) => {
                    let refers = twins::references(instruction).next().is_some();
                    values.push((
                        inst,
                        value,
                        at,
                        (!refers).then(|| claim_in(trace, &state, inst, value)),
                    ));
                }
                InstKind::Phi(phi) => references.note_phi(machine, &state, phi, at),
                InstKind::Code
                    if instruction.number != 0
                        && function.opcode(instruction) != "IMPLICIT_DEF" =>
                {
                    references.note_instruction(
                        machine,
                        &state,
                        instruction,
                        instruction.number,
                        at,
                    );
                }
                InstKind::Code if instruction.emits_code() => {
                    for twin in twins.of(instruction, at) {
                        match twin.certain {
                            true => references.note_instruction(
                                machine,
                                &state,
                                instruction,
                                twin.number,
                                at,
                            ),
                            false => references.note_doubt(instruction, twin.number, at),
                        }
                    }
                }
                _ => {}
            }
        }
    }
    (references, values)
}

/// The claim of a debug value that names registers or stack objects, given the `state` there.
fn claim_in(trace: &mut Trace<'_>, state: &[Value], inst: Inst, value: &DebugValue) -> Claim {
    let machine = &mut trace.machine;
    let read = |operand: &DebugOperand| match *operand {
        DebugOperand::Reg(reg, _) if reg.is_physical() => {
            (machine.read_debug_register(state, reg), machine.registers[reg].bits)
        }
        DebugOperand::Slot(slot) => (machine.slot_address(slot), 64),
        _ => (Value::NOTHING, 0),
    };
    let operands: SmallVec<[Sized; 2]> = value.operands.iter().map(read).collect();
    claim_of(trace, Some(state), inst, value, &operands)
}

/// The claim of `value`, whose operands that are not constants are `operands`. With a `state`, a
/// read of a spill slot means what the slot holds now.
fn claim_of(
    trace: &mut Trace<'_>,
    state: Option<&[Value]>,
    inst: Inst,
    value: &DebugValue,
    operands: &[Sized],
) -> Claim {
    let input = |index: usize| {
        let stand_in = Input {
            value: Formula::reg(Reg::new_virtual(index as u32)),
            bits: operands.get(index)?.1,
        };
        Input::constant(value.operands[index]).or((stand_in.bits > 0).then_some(stand_in))
    };
    let bits = unit_bits(trace.machine.function, value);
    let lowered =
        match (value.is_undef(), value.operands.first(), lower(value, Doubtful::Drop, input)) {
            (true, ..) => return Claim::Lost(Cause::Ended),
            _ if counts_from_computed_start(value) => return Claim::Lost(Cause::Expression),
            (_, Some(DebugOperand::Constant(wide)), Some(Lowered::Operand)) if wide.bits > 64 => {
                return Claim::Wide(inst);
            }
            (_, _, Some(Lowered::Operand)) if operands[0].1 > 0 => {
                return Claim::of(Claim::Value, operands[0].0, Cause::EmptyPlace);
            }
            (_, _, Some(Lowered::Operand)) => {
                input(0).map(|constant| Lowered::Value(constant.value))
            }
            (_, _, lowered) => lowered,
        };
    let mut evaluate = |formula: &Formula| evaluate(trace, state, value, operands, formula);
    match lowered {
        Some(Lowered::Value(formula)) if bits <= 64 => {
            Claim::of(Claim::Value, evaluate(&formula), Cause::EmptyPlace)
        }
        Some(Lowered::Memory(formula)) => {
            let address = evaluate(&formula);
            match state
                .and_then(|state| spilled(&mut trace.machine, state, address, bits.div_ceil(8)))
            {
                Some(content) => Claim::of(Claim::Value, content, Cause::EmptyPlace),
                None => Claim::of(Claim::Memory, address, Cause::EmptyPlace),
            }
        }
        _ => Claim::Lost(Cause::Expression),
    }
}

/// Whether loop strength reduction wrote `value` as an induction variable less a start that it
/// computes; only that pass uses `DW_OP_consts` in arithmetic. Such records have been seen to name
/// another loop's variable, and to lose operands.
fn counts_from_computed_start(value: &DebugValue) -> bool {
    let start = || value.expression.ops().map(|op| op.code).take_while(|&code| code != dw::MINUS);
    value.operands.len() > 1
        && value.expression.has(dw::MINUS)
        && start().any(|code| code == dw::CONSTS)
        && start().any(|code| code == dw::MUL)
}

fn evaluate(
    trace: &mut Trace<'_>,
    state: Option<&[Value]>,
    value: &DebugValue,
    operands: &[Sized],
    formula: &Formula,
) -> Value {
    let index = |reg: Reg| reg.virtual_number().unwrap_or(0) as usize;
    let on_entry = match formula.ops().iter().any(|op| matches!(op, Op::Entry(_))) {
        true => trace.on_entry().to_vec(),
        false => Vec::new(),
    };
    let Machine { graph, cells, layout, function, registers, .. } = &mut trace.machine;
    graph.evaluate(formula.ops(), |graph, op, address| match op {
        Op::Reg(reg) => operands[index(reg)].0,
        Op::Entry(reg) => match value.operands[index(reg)] {
            DebugOperand::Reg(reg, _) => cells.read_register(graph, &on_entry, reg, registers),
            _ => Value::NOTHING,
        },
        Op::Load(bytes) => match state.zip(layout.object_at(graph, function, address)) {
            // LLVM reads a whole word of a narrower slot, and uses its low bits.
            Some((state, (slot, offset))) => {
                let left = function[slot].size.saturating_sub(offset as u64).min(bytes.into());
                cells.read_slot(graph, state, slot, offset, left as u16)
            }
            None => graph.load(address, bytes),
        },
        _ => Value::NOTHING,
    })
}

/// The `bytes` at `address`, if that is in a tracked stack object.
fn spilled(
    machine: &mut Machine<'_>,
    state: &[Value],
    address: Value,
    bytes: u16,
) -> Option<Value> {
    let (slot, offset) = machine.layout.object_at(&machine.graph, machine.function, address)?;
    machine.cells.of_slot(slot)?;
    let left = machine.function[slot].size.saturating_sub(offset as u64).min(bytes.into());
    // An argument may go on in the next object, while a narrow spill is all of its value.
    (left == u64::from(bytes) || machine.function[slot].kind == SlotKind::Spill).then_some(())?;
    Some(machine.cells.read_slot(&mut machine.graph, state, slot, offset, left as u16))
}

/// The width of what `value` assigns. A type of unknown size is taken for a word.
fn unit_bits(function: &Function, value: &DebugValue) -> u16 {
    match value
        .expression
        .fragment()
        .map_or(function.metadata[value.var].bits, |fragment| fragment.bits)
    {
        0 => 64,
        bits => bits.min(1 << 14) as u16,
    }
}

impl Assignments {
    /// The unit that `value` assigns, which is added if it is new.
    fn unit(&mut self, function: &Function, value: &DebugValue) -> u32 {
        let (fragment, siblings) =
            (value.expression.fragment(), &mut self.by_var[value.var.index()]);
        if let Some(&known) =
            siblings.iter().find(|&&unit| self.units[unit as usize].fragment == fragment)
        {
            return known;
        }
        let new = self.units.len() as u32;
        let overlaps: SmallVec<_> = siblings
            .iter()
            .copied()
            .filter(|&unit| Fragment::overlap(self.units[unit as usize].fragment, fragment))
            .collect();
        overlaps.iter().for_each(|&other| self.units[other as usize].overlaps.push(new));
        siblings.push(new);
        self.units.push(Unit {
            var: value.var,
            fragment,
            bits: unit_bits(function, value),
            steps: Vec::new(),
            overlaps,
        });
        new
    }

    fn add_step(&mut self, unit: u32, step: Step) {
        for other in self.units[unit as usize].overlaps.clone() {
            self.units[other as usize]
                .steps
                .push(Step { claim: Claim::Lost(Cause::Ended), ..step });
        }
        self.units[unit as usize].steps.push(step);
    }

    fn add_stack_variable(&mut self, trace: &mut Trace<'_>, variable: &StackVariable) {
        let operands = [DebugOperand::Slot(variable.slot)];
        let value = DebugValue::new(
            variable.var,
            DebugForm::Indirect,
            variable.expression.clone(),
            operands,
        );
        let address = (trace.machine.slot_address(variable.slot), 64);
        let claim = claim_of(trace, None, Inst::NONE, &value, &[address]);
        let unit = self.unit(trace.machine.function, &value);
        self.add_step(unit, Step { at: Position { block: Block(0), index: 0 }, claim });
    }

    /// An assignment after a call that unwinds has not happened when the landing pad is entered.
    fn end_late_assignments(&mut self, function: &Function) {
        let mut late = Vec::new();
        for block in function.block_ids() {
            for &pad in function[block].successors.iter().filter(|&&to| function[to].abnormal_entry)
            {
                let exit = early_exit(function, block);
                let after = function[block].insts.iter().skip_while(|&&inst| inst != exit);
                late.extend(
                    after
                        .filter_map(|inst| self.by_inst[inst.index()])
                        .map(|(unit, _)| (unit, pad)),
                );
            }
        }
        for &(unit, block) in &late {
            self.add_step(
                unit,
                Step { at: Position { block, index: 0 }, claim: Claim::Lost(Cause::Join) },
            );
        }
        if !late.is_empty() {
            self.units.iter_mut().for_each(|unit| unit.steps.sort_by_key(|step| step.at));
        }
    }
}
