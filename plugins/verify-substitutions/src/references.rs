//! Whether each reference leads to a definition.

use crate::numbers::{Numbers, Owner};
use mirpipe_plugin_api::ir::{DebugOperand, Flags, Function, InstrRef, Reg, RegOperand};
use mirpipe_plugin_api::{Output, Substitutions};
use rustc_hash::FxHashMap;

/// Reports each reference that names something other than a definition.
pub fn check(
    function: &Function,
    numbers: &Numbers,
    substitutions: &Substitutions,
    output: &mut Output,
) {
    let mut chains = Chains { substitutions, ends: FxHashMap::default() };
    let (mut references, mut deleted) = (0, 0);
    for (inst, instruction) in function.insts() {
        for operand in instruction.debug_value().iter().flat_map(|value| value.operands.iter()) {
            let &DebugOperand::Ref(reference) = operand else { continue };
            references += 1;
            let end = chains.end(reference);
            let fault = match numbers.owner(end.number) {
                Some(owner) => fault(function, owner, end.operand),
                None if end.number == 0 => Some("uses the instruction number zero"),
                None => {
                    deleted += 1;
                    None
                }
            };
            if let Some(fault) = fault {
                output.finding(inst, format!("the reference {} {fault}", spell(reference, end)));
            }
        }
    }
    output.count("references", references);
    output.count("references to deleted instructions", deleted);
}

/// Why `operand` of `owner` is no definition.
fn fault(function: &Function, owner: Owner, operand: u32) -> Option<&'static str> {
    let Owner::Instruction(inst) = owner else {
        return (operand != 0).then_some("names an operand other than 0 of a DBG_PHI");
    };
    let instruction = &function[inst];
    if operand == InstrRef::MEMORY {
        let stores =
            instruction.is(Flags::MAY_STORE) || instruction.memory.iter().any(|at| at.store);
        return (!stores)
            .then_some("names the memory operand of an instruction that stores nothing");
    }
    let Some(named) = instruction.operands.get(operand as usize) else {
        return Some("names an operand that the instruction does not have");
    };
    let defines = named.reg().is_some_and(|it| it.is(RegOperand::DEF) && it.reg != Reg::NONE);
    (!defines).then_some("names an operand that defines nothing")
}

fn spell(reference: InstrRef, end: InstrRef) -> String {
    let pair = |it: InstrRef| format!("({}, {})", it.number, it.operand);
    if reference == end {
        pair(reference)
    } else {
        format!("{}, substituted by {},", pair(reference), pair(end))
    }
}

/// Remembers where chains end, so that many references to one long chain walk it once.
struct Chains<'a> {
    substitutions: &'a Substitutions,
    ends: FxHashMap<InstrRef, InstrRef>,
}

impl Chains<'_> {
    fn end(&mut self, start: InstrRef) -> InstrRef {
        let (mut at, mut walked) = (start, Vec::new());
        while let Some(link) = self.substitutions.get(at) {
            walked.push(at);
            at = self.ends.get(&at).copied().unwrap_or(link.destination);
        }
        self.ends.extend(walked.into_iter().map(|source| (source, at)));
        at
    }
}
