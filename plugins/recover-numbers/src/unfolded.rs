//! Finds again the numbered instructions whose load LLVM splits off between selection and
//! allocation, as it does to hoist a floating-point constant out of a loop.
//!
//! The new instruction has no number, but keeps the source location and computes the same value.
//! It is recognised only where nothing else could be meant: it alone writes the same register at
//! that location, or it alone has that location in its block, as the old one did.

use mirpipe_plugin_api::ir::{Flags, Function, Inst, Instruction, Loc, Reg, Sym};
use mirpipe_plugin_api::{Fact, Output};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The numbered instructions that load, as they were selected.
#[derive(Serialize, Deserialize)]
pub struct Loads(Vec<Load>);

impl Fact for Loads {
    const NAME: &'static str = "recover-numbers.loads";
}

#[derive(Serialize, Deserialize)]
struct Load {
    number: u32,
    reg: Reg,
    site: Site,
    /// Whether nothing else was computed at its site.
    alone: bool,
}

/// An IR block and a source location.
type Site = (Sym, Loc);

/// The instructions, other than copies, whose first operand defines a virtual register.
fn computations(function: &Function) -> impl Iterator<Item = (Site, Inst, Reg)> + '_ {
    let of_block = move |block| {
        function.block_insts(block).filter_map(move |(inst, instruction)| {
            let (_, def) =
                instruction.defs().next().filter(|(at, it)| *at == 0 && it.reg.is_virtual())?;
            let site = (function[block].name, instruction.location.get()?);
            (function.opcode(instruction) != "COPY").then_some((site, inst, def.reg))
        })
    };
    function.block_ids().flat_map(of_block)
}

fn reads_virtual(instruction: &Instruction) -> bool {
    instruction.uses().any(|(_, used)| used.reg.is_virtual())
}

/// Remembers the candidates, after selection.
pub fn remember(function: &Function, output: &mut Output) {
    let mut loads = Vec::new();
    for (site, inst, reg) in computations(function) {
        let instruction = &function[inst];
        if instruction.number != 0 && instruction.is(Flags::MAY_LOAD) && reads_virtual(instruction)
        {
            loads.push(Load { number: instruction.number, reg, site, alone: false });
        }
    }
    if loads.is_empty() {
        return;
    }
    let mut counts: FxHashMap<Site, u32> = loads.iter().map(|load| (load.site, 0)).collect();
    for (site, ..) in computations(function) {
        counts.entry(site).and_modify(|count| *count += 1);
    }
    loads.iter_mut().for_each(|load| load.alone = counts[&load.site] == 1);
    output.publish(&Loads(loads));
}

/// Before allocation, the instructions that stand for a number which has gone since.
pub fn recognise(function: &Function) -> Vec<(Inst, u32)> {
    let Some(Loads(mut loads)) = function.fact() else { return Vec::new() };
    let substituted = function.substitutions.iter().map(|it| it.source.number);
    let known: FxHashSet<u32> = function
        .insts()
        .map(|(_, it)| it.number)
        .filter(|&it| it != 0)
        .chain(substituted)
        .collect();
    loads.retain(|load| !known.contains(&load.number));
    if loads.is_empty() {
        return Vec::new();
    }
    let mut found = FxHashMap::<(Site, Option<Reg>), SmallVec<[Inst; 2]>>::default();
    for (site, inst, reg) in computations(function) {
        found.entry((site, None)).or_default().push(inst);
        found.entry((site, Some(reg))).or_default().push(inst);
    }
    let successor = |load: Load| {
        let &[inst] = found.get(&(load.site, (!load.alone).then_some(load.reg)))?.as_slice() else {
            return None;
        };
        let instruction = &function[inst];
        let computes = !instruction.is(Flags::MAY_LOAD | Flags::META) && reads_virtual(instruction);
        (instruction.number == 0 && computes).then_some((inst, load.number))
    };
    loads.into_iter().filter_map(successor).collect()
}
