//! What each instruction number stands for.

use mirpipe_plugin_api::Output;
use mirpipe_plugin_api::facts::PhiTable;
use mirpipe_plugin_api::ir::{Flags, Function, Inst, InstKind, Instruction};
use rustc_hash::FxHashMap;

/// What has a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Instruction(Inst),
    /// `DBG_PHI`s, or a PHI that has been lowered and awaits one.
    Phi,
}

/// The first owner of each live number.
pub struct Numbers(FxHashMap<u32, Owner>);

impl Numbers {
    /// Collects the numbers, and reports those that are shared or misplaced.
    pub fn check(function: &Function, output: &mut Output) -> Self {
        let lowered = function.fact::<PhiTable>().unwrap_or_default().0;
        let mut numbers = Self(lowered.iter().map(|phi| (phi.number, Owner::Phi)).collect());
        for (inst, instruction) in function.insts() {
            match instruction.kind {
                InstKind::Phi(phi) if phi.number == 0 => {
                    output.finding(inst, "the DBG_PHI uses the instruction number zero");
                }
                InstKind::Phi(phi) => numbers.claim(phi.number, Owner::Phi, inst, output),
                _ => {}
            }
            let number = instruction.number;
            if number == 0 {
                continue;
            }
            if !may_be_numbered(function, instruction) {
                output.finding(inst, format!("a meta instruction has the number {number}"));
            }
            numbers.claim(number, Owner::Instruction(inst), inst, output);
        }
        output.count("numbers", numbers.0.len());
        numbers
    }

    fn claim(&mut self, number: u32, owner: Owner, inst: Inst, output: &mut Output) {
        let first = match *self.0.entry(number).or_insert(owner) {
            first if first == owner => return,
            Owner::Instruction(_) => "an earlier instruction",
            Owner::Phi => "a DBG_PHI",
        };
        output.finding(inst, format!("the number {number} already belongs to {first}"));
    }

    pub fn owner(&self, number: u32) -> Option<Owner> {
        self.0.get(&number).copied()
    }
}

fn may_be_numbered(function: &Function, instruction: &Instruction) -> bool {
    !instruction.is(Flags::META) || function.opcode(instruction) == "PHI"
}
