//! Reads a function's debug values as claims.

use crate::assignments::Assignments;
use crate::claim::{Cause, Claim, Position, Step};
use crate::flow::Solver;
use crate::meaning::{claim_in, claim_of};
use crate::references::{References, Sized, User};
use crate::twins::{self, Twins};
use mirpipe_analysis::Cfg;
use mirpipe_analysis::Scopes;
use mirpipe_analysis::values::{Trace, Value};
use mirpipe_plugin_api::ir::{DebugOperand, DebugValue, Inst, InstKind};
use smallvec::SmallVec;

/// A debug value of a variable that is wanted.
struct Observed<'f> {
    inst: Inst,
    value: &'f DebugValue,
    at: Position,
    /// Its claim, unless that waits for references.
    claim: Option<Claim>,
}

/// Collects the assignments to the variables whose scope has code.
pub fn collect(trace: &mut Trace<'_>, solver: &mut Solver<'_>, scopes: &Scopes) -> Assignments {
    let function = trace.machine.function;
    let mut assignments = Assignments::new(function);
    let variables = function.metadata.variables.iter();
    let mut wanted: Vec<_> = variables.map(|each| !scopes.spans(each.scope).is_empty()).collect();
    for variable in function.frame.variables.iter().filter(|each| wanted[each.var.index()]) {
        assignments.add_stack_variable(trace, variable);
    }
    // As in LLVM, a variable that has a stack object is described by it alone.
    function.frame.variables.iter().for_each(|variable| wanted[variable.var.index()] = false);
    let (mut references, values) = observe(trace, solver.cfg, &wanted);
    // Each step also ends the units that overlap its own, so all must be known first.
    let mut units = Vec::with_capacity(values.len());
    for &Observed { inst, value, at, .. } in &values {
        for to in twins::references(&function[inst]) {
            let user = User { var: value.var, at };
            references.note_use(&solver.dominators, trace.machine.registers, to, user);
        }
        units.push(assignments.unit(function, value));
    }
    for (each, unit) in values.iter().zip(units) {
        let claim = each.claim.unwrap_or_else(|| resolve(trace, solver, &mut references, each));
        if let Claim::Value(value) = claim {
            assignments.fit(function, unit, trace.machine.graph.width(value));
        }
        assignments.add(each.inst, unit, Step { at: each.at, claim });
    }
    assignments.end_late_assignments(function);
    assignments
}

/// The claim of a debug value that makes references.
fn resolve(
    trace: &mut Trace<'_>,
    solver: &mut Solver<'_>,
    references: &mut References,
    &Observed { inst, value, at, .. }: &Observed<'_>,
) -> Claim {
    let resolved = value.operands.iter().map(|operand| match *operand {
        DebugOperand::Ref(to) => references.resolve(trace, solver, to, User { var: value.var, at }),
        _ => Ok((Value::NOTHING, 0)),
    });
    match resolved.collect::<Result<SmallVec<[Sized; 2]>, Cause>>() {
        Ok(operands) => claim_of(trace, None, inst, value, &operands),
        Err(cause) => Claim::Lost(cause),
    }
}

/// Replays the trace, to read the registers that debug and numbered instructions name.
fn observe<'f>(
    trace: &mut Trace<'f>,
    cfg: &Cfg,
    wanted: &[bool],
) -> (References, Vec<Observed<'f>>) {
    let function = trace.machine.function;
    let (mut references, mut twins) = (References::new(function, cfg), Twins::new(function));
    let (mut values, mut state) = (Vec::with_capacity(function.instructions.len()), Vec::new());
    for block in function.block_ids() {
        trace.at_start(block).clone_into(&mut state);
        for ((inst, instruction), index) in function.block_insts(block).zip(1..) {
            let at = Position { block, index };
            trace.writes(inst).iter().for_each(|write| state[write.cell.index()] = write.value);
            let (machine, number) = (&mut trace.machine, instruction.number);
            match &instruction.kind {
                InstKind::Value(value) if wanted.get(value.var.index()) == Some(&true) => {
                    let refers = twins::references(instruction).next().is_some();
                    let claim = (!refers).then(|| claim_in(trace, &state, inst, value));
                    values.push(Observed { inst, value, at, claim });
                }
                InstKind::Phi(phi) => references.note_phi(machine, &state, phi, at),
                InstKind::Code if number != 0 && function.opcode(instruction) != "IMPLICIT_DEF" => {
                    references.note_instruction(machine, &state, instruction, number, at);
                }
                InstKind::Code if instruction.emits_code() => {
                    for twins::Twin { number, certain } in twins.of(instruction, at) {
                        if certain {
                            references.note_instruction(machine, &state, instruction, number, at);
                        } else {
                            references.note_doubt(instruction, number, at);
                        }
                    }
                }
                _ => {}
            }
        }
    }
    references.abandon(twins.abandoned);
    (references, values)
}
