//! The values that instruction references mean.

use crate::chains::{Chain, Chains};
use crate::claim::{Cause, Claim, Position, Step};
use crate::flow::{Flow, Solver};
use mirpipe_analysis::values::{Machine, Node, Trace, Value};
use mirpipe_analysis::{Cfg, Dominators};
use mirpipe_plugin_api::facts::{Definition, Definitions};
use mirpipe_plugin_api::ir::{DebugOperand, DebugPhi, Function, InstrRef, Instruction, Slot, Var};
use mirpipe_plugin_api::{Op, RegisterFile, Resolved};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many dropped definitions deep a value is rebuilt.
const MAX_REBUILT: u32 = 6;

/// A value, and the width of the operand that holds it.
pub type Sized = (Value, u16);

/// The debug value that makes a reference.
#[derive(Clone, Copy)]
pub struct User {
    pub var: Var,
    pub at: Position,
}

/// Everywhere that one numbered value is defined, in layout order.
#[derive(Default)]
struct Sites {
    steps: SmallVec<[Step; 1]>,
    bits: u16,
    /// Whether `DBG_PHI`s define it, which a reference never precedes.
    is_phi: bool,
    /// Whether it is in a loop, and a reference follows it in its block. One that comes before it
    /// may then mean its previous run.
    in_place: bool,
    /// Whether its value is described in terms of others. Those of a sunk definition may stand in
    /// for its operands only on its own path, as a register that a branch has tested does for zero.
    derived: bool,
    /// The variables that refer to it before it runs. In a loop, a copy of such a reference may
    /// come after it and still mean its next run.
    early: SmallVec<[Var; 2]>,
    flow: Option<Box<Flow>>,
}

pub struct References {
    sites: FxHashMap<InstrRef, Sites>,
    chains: Chains,
    definitions: Vec<Definition>,
    /// The position of each value in `definitions`.
    selected: FxHashMap<InstrRef, u32>,
    /// By block, whether it may run twice.
    repeats: Vec<bool>,
}

impl References {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let Definitions(definitions) = function.fact().unwrap_or_default();
        let selected = definitions.iter().zip(0..).map(|(each, at)| (each.defines, at)).collect();
        let mut sites = FxHashMap::default();
        sites.reserve(function.instructions.len() / 4);
        let mut repeats = vec![false; cfg.block_count()];
        let looped = cfg.regions().filter(|region| cfg.is_header(region[0]));
        looped.flatten().for_each(|block| repeats[block.index()] = true);
        Self { sites, chains: Chains::new(&function.substitutions), definitions, selected, repeats }
    }

    /// Notes what `instruction` has defined under `number`, given the `state` after it.
    pub fn note_instruction(
        &mut self,
        machine: &mut Machine<'_>,
        state: &[Value],
        instruction: &Instruction,
        number: u32,
        at: Position,
    ) {
        for (operand, def) in instruction.defs().filter(|(_, def)| def.reg.is_physical()) {
            let value = (machine.read_register(state, def.reg), machine.registers[def.reg].bits);
            let reference = InstrRef { number, operand: operand as u32 };
            let is_copy = || state.iter().filter(|&&held| held == value.0).count() > 1;
            self.note(reference, at, value, false).derived |=
                machine.graph.node(value.0) != Node::Opaque || is_copy();
        }
        if let Some(access) =
            instruction.memory.iter().find(|access| access.store && access.slot != Slot::NONE)
        {
            let bytes = access.size.min(64) as u16;
            let value = (machine.read_slot(state, access.slot, bytes), bytes * 8);
            self.note(InstrRef { number, operand: InstrRef::MEMORY }, at, value, false);
        }
    }

    /// Notes that what `instruction` defines under `number` may or may not be redefined at `at`.
    pub fn note_doubt(&mut self, instruction: &Instruction, number: u32, at: Position) {
        for (operand, _) in instruction.defs() {
            self.note(InstrRef { number, operand: operand as u32 }, at, (Value::NOTHING, 0), false);
        }
    }

    /// Forgets the definitions of `numbers`, which may have copies anywhere.
    pub fn abandon(&mut self, mut numbers: Vec<u32>) {
        numbers.sort_unstable();
        self.sites.retain(|reference, _| numbers.binary_search(&reference.number).is_err());
    }

    /// Notes what a `DBG_PHI` reads in `state`.
    pub fn note_phi(
        &mut self,
        machine: &mut Machine<'_>,
        state: &[Value],
        phi: &DebugPhi,
        at: Position,
    ) {
        let value = match phi.place {
            DebugOperand::Reg(reg, _) if reg.is_physical() => {
                (machine.read_register(state, reg), machine.registers[reg].bits)
            }
            DebugOperand::Slot(slot) => {
                let bits = if phi.bits == 0 {
                    machine.function[slot].size.saturating_mul(8)
                } else {
                    phi.bits.into()
                };
                let bits = bits.min(512) as u16;
                (machine.read_slot(state, slot, bits / 8), bits)
            }
            _ => (Value::NOTHING, 0),
        };
        self.note(InstrRef { number: phi.number, operand: 0 }, at, value, true);
    }

    /// Notes a use of `reference`, once every definition has been noted.
    pub fn note_use(
        &mut self,
        dominators: &Dominators,
        registers: &RegisterFile,
        reference: InstrRef,
        user: User,
    ) {
        let chain = self.chain(reference, registers);
        let Some(sites) = chain.and_then(|chain| self.sites.get_mut(&chain.end.definition)) else {
            return;
        };
        match sites.steps.as_slice() {
            [only] if !self.repeats[only.at.block.index()] => {}
            [only] if reaches(dominators, only.at, user.at) => {
                sites.in_place |= only.at.block == user.at.block
            }
            [only] if !sites.is_phi && only.at.block != user.at.block => sites.early.push(user.var),
            _ => {}
        }
    }

    fn chain(&mut self, reference: InstrRef, registers: &RegisterFile) -> Option<Chain> {
        self.chains.follow(reference, registers, |link| self.selected.contains_key(&link))
    }

    fn note(
        &mut self,
        reference: InstrRef,
        at: Position,
        (value, bits): Sized,
        is_phi: bool,
    ) -> &mut Sites {
        let sites = self.sites.entry(reference).or_default();
        let cause = if is_phi { Cause::EmptyPlace } else { Cause::Duplicated };
        sites.steps.push(Step { at, claim: Claim::of(Claim::Value, value, cause) });
        sites.bits = sites.bits.max(bits);
        sites.is_phi |= is_phi;
        sites
    }

    /// The value of `reference` for `user`.
    pub fn resolve(
        &mut self,
        trace: &mut Trace<'_>,
        solver: &mut Solver<'_>,
        reference: InstrRef,
        user: User,
    ) -> Result<Sized, Cause> {
        self.resolve_within(trace, solver, reference, user, MAX_REBUILT)
    }

    fn resolve_within(
        &mut self,
        trace: &mut Trace<'_>,
        solver: &mut Solver<'_>,
        reference: InstrRef,
        user: User,
        depth: u32,
    ) -> Result<Sized, Cause> {
        let Chain { end, marked: selected } =
            self.chain(reference, trace.machine.registers).ok_or(Cause::Expression)?;
        match (self.defined(trace, solver, end.definition, user), selected) {
            (Ok(whole), _) => part(&mut trace.machine, whole, end),
            (Err(cause), Some(link)) if depth > 0 => {
                let whole =
                    self.rebuild(trace, solver, link.definition, user, depth - 1).ok_or(cause)?;
                part(&mut trace.machine, whole, link)
            }
            (Err(cause), _) => Err(cause),
        }
    }

    fn defined(
        &mut self,
        trace: &mut Trace<'_>,
        solver: &mut Solver<'_>,
        definition: InstrRef,
        user: User,
    ) -> Result<Sized, Cause> {
        let User { var, at } = user;
        let sites = self.sites.get_mut(&definition).ok_or(Cause::Dropped)?;
        let ahead = |step: &&Step| step.at.block == at.block && step.at > at && !sites.is_phi;
        let claim = match sites.steps.as_slice() {
            // Elsewhere, the operands of a definition that LLVM moved or copied may be other values.
            [only] => {
                let valid = if reaches(&solver.dominators, only.at, at) {
                    !sites.early.contains(&var)
                } else {
                    let sunk = !sites.in_place
                        && !sites.derived
                        && solver.dominators.dominates(at.block, only.at.block);
                    !sites.is_phi && (sunk || at.block == only.at.block)
                };
                if valid { only.claim } else { Claim::Lost(Cause::Duplicated) }
            }
            steps
                if !steps.iter().any(|step| step.at.block == at.block && step.at < at)
                    && let Some(step) = steps.iter().find(ahead) =>
            {
                step.claim
            }
            steps => {
                let flow = sites
                    .flow
                    .get_or_insert_with(|| Box::new(solver.solve(trace, steps, sites.bits)));
                flow.before(&solver.dominators, steps, at)
            }
        };
        match claim {
            Claim::Value(value) => Ok((trace.machine.graph.low(value, sites.bits), sites.bits)),
            Claim::Lost(Cause::Unassigned) => Err(Cause::Duplicated),
            Claim::Lost(cause) => Err(cause),
            _ => Err(Cause::Dropped),
        }
    }

    /// Computes a value as it was computed when it was selected.
    fn rebuild(
        &mut self,
        trace: &mut Trace<'_>,
        solver: &mut Solver<'_>,
        definition: InstrRef,
        user: User,
        depth: u32,
    ) -> Option<Sized> {
        let Definition { value, inputs, .. } =
            self.definitions[*self.selected.get(&definition)? as usize].clone();
        let mut values = SmallVec::<[Value; 4]>::new();
        for &input in &inputs {
            values.push(self.resolve_within(trace, solver, input, user, depth).ok()?.0);
        }
        let rebuilt = trace.machine.graph.evaluate(value.ops(), |_, op, _| match op {
            Op::Reg(reg) => reg
                .virtual_number()
                .and_then(|index| values.get(index as usize).copied())
                .unwrap_or(Value::NOTHING),
            _ => Value::NOTHING,
        });
        let bits = match value.ops().last() {
            Some(&Op::ZeroExtend(bits @ (8 | 16 | 32))) => bits.into(),
            _ => 64,
        };
        (rebuilt != Value::NOTHING).then_some((rebuilt, bits))
    }
}

/// Whether every path to `to` has passed `from`.
fn reaches(dominators: &Dominators, from: Position, to: Position) -> bool {
    dominators.dominates(from.block, to.block) && (from.block != to.block || from < to)
}

/// The bits of a definition that a chain of substitutions selects.
fn part(
    machine: &mut Machine<'_>,
    (value, bits): Sized,
    selected: Resolved,
) -> Result<Sized, Cause> {
    match (selected.offset, selected.bits) {
        (0, None) => Ok((value, bits)),
        // A sub-register as wide as the definition is how LLVM records a zero extension.
        (0, Some(wanted)) if wanted >= bits => Ok((value, bits.max(64))),
        (offset, Some(wanted)) if offset.saturating_add(wanted) <= bits => {
            Ok((machine.graph.field(value, offset, wanted), wanted))
        }
        _ => Err(Cause::Expression),
    }
}
