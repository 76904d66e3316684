//! The assignments to each unit: a variable, or a fragment of one.

use crate::claim::{Cause, Claim, Position, Step};
use crate::meaning::{claim_of, unit_bits};
use mirpipe_analysis::values::{Trace, early_exit};
use mirpipe_plugin_api::ir::{
    Block, DebugForm, DebugOperand, DebugValue, Fragment, Function, Inst, StackVariable, Var,
};
use smallvec::SmallVec;

/// A variable, or a fragment of one that is assigned as a whole.
pub struct Unit {
    pub var: Var,
    pub fragment: Option<Fragment>,
    pub bits: u16,
    /// Its assignments, and those to overlapping units as losses, in layout order.
    pub steps: SmallVec<[Step; 2]>,
    /// The other units that share a bit with it.
    pub overlaps: SmallVec<[u32; 2]>,
}

pub struct Assignments {
    pub units: Vec<Unit>,
    /// By instruction, the unit that it assigns and its claim.
    pub by_inst: Vec<Option<(u32, Claim)>>,
    /// By variable, its units.
    pub by_var: Vec<SmallVec<[u32; 1]>>,
}

impl Assignments {
    pub fn new(function: &Function) -> Self {
        let variables = function.metadata.variables.len();
        Self {
            units: Vec::with_capacity(variables),
            by_inst: vec![None; function.instructions.len()],
            by_var: vec![SmallVec::new(); variables],
        }
    }

    /// Adds the assignment that `inst` makes to `unit`. They come in layout order.
    pub fn add(&mut self, inst: Inst, unit: u32, step: Step) {
        self.by_inst[inst.index()] = Some((unit, step.claim));
        self.add_step(unit, step);
    }

    /// The unit that `value` assigns, which is added if it is new.
    pub fn unit(&mut self, function: &Function, value: &DebugValue) -> u32 {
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
            steps: SmallVec::new(),
            overlaps,
        });
        new
    }

    /// Widens a unit of unknown size, such as a scalable vector, to a value that it is given.
    pub fn fit(&mut self, function: &Function, unit: u32, bits: u16) {
        let unit = &mut self.units[unit as usize];
        if unit.fragment.is_none() && function.metadata[unit.var].bits == 0 {
            unit.bits = unit.bits.max(bits);
        }
    }

    fn add_step(&mut self, unit: u32, step: Step) {
        for position in 0..self.units[unit as usize].overlaps.len() {
            let other = self.units[unit as usize].overlaps[position];
            self.units[other as usize]
                .steps
                .push(Step { claim: Claim::Lost(Cause::Ended), ..step });
        }
        self.units[unit as usize].steps.push(step);
    }

    pub fn add_stack_variable(&mut self, trace: &mut Trace<'_>, variable: &StackVariable) {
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
    pub fn end_late_assignments(&mut self, function: &Function) {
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
