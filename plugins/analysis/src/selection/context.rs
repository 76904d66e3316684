//! What every step knows about the function.

use super::dag::Dag;
use super::layout::Layout;
use crate::{References, Ssa};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::SourceFunction;
use mirpipe_plugin_api::ir::{DebugOperand, Function, Inst, InstKind, InstrRef, Operand, Reg, Sym};
use rustc_hash::{FxHashMap, FxHashSet};

/// A function just after selection, beside its IR.
pub struct Context<'a> {
    /// The machine code.
    pub function: &'a Function,
    /// Its target.
    pub target: &'a dyn Target,
    /// The definitions and uses of its virtual registers.
    pub ssa: &'a Ssa<'a>,
    /// Its IR, as selection saw it.
    pub dag: Dag<'a>,
    /// Where each IR block's debug instructions may stand.
    pub layout: Layout,
    /// The symbols whose address the code has, or the debug info can name without changing what is linked.
    pub addresses: FxHashSet<Sym>,
    /// LLVM's own numbering, which stays as it is while ours grows.
    pub numbering: References<'a>,
    /// The register of each `DBG_PHI`, by number.
    phis: FxHashMap<u32, Reg>,
}

impl<'a> Context<'a> {
    /// Relates the function of `ssa` to `source`, which is its IR.
    pub fn new(ssa: &'a Ssa<'a>, target: &'a dyn Target, source: &'a SourceFunction) -> Self {
        let function = ssa.function;
        let mut used = FxHashSet::default();
        let mut phis = FxHashMap::default();
        for (_, instruction) in function.insts() {
            if let InstKind::Phi(phi) = instruction.kind
                && let DebugOperand::Reg(reg, _) = phi.place
            {
                phis.insert(phi.number, reg);
            }
            used.extend(instruction.operands.iter().filter_map(|operand| match operand {
                Operand::Symbol(symbol) => Some(symbol.name),
                _ => None,
            }));
        }
        let symbols = function.metadata.symbols.iter();
        let linked =
            symbols.filter(|each| each.fixed_address && each.defined || used.contains(&each.name));
        Self {
            function,
            target,
            ssa,
            dag: Dag::new(source, &function.metadata),
            layout: Layout::new(function, source),
            addresses: linked.map(|symbol| symbol.name).collect(),
            numbering: References::new(ssa),
            phis,
        }
    }

    /// The instruction that defines a virtual register or a reference.
    pub fn definition(&self, operand: DebugOperand) -> Option<Inst> {
        match operand {
            DebugOperand::Reg(reg, _) => Some(self.ssa.def(reg)?.inst),
            DebugOperand::Ref(reference) => Some(self.numbering.definition(reference)?.1),
            _ => None,
        }
    }

    /// The width of a register or a reference, or 0 if it is unknown.
    pub fn bits(&self, operand: DebugOperand) -> u16 {
        let DebugOperand::Ref(reference) = operand else { return self.ssa.operand_bits(operand) };
        let whole = self.register(reference).map(|(reg, _)| self.ssa.bits(reg));
        let part = self.numbering.resolve(reference).and_then(|resolved| resolved.bits);
        [whole, part].into_iter().flatten().min().unwrap_or(0)
    }

    /// The register that a reference means all or part of, and the instruction that writes it,
    /// which is [`Inst::NONE`] for a `DBG_PHI`.
    pub fn register(&self, reference: InstrRef) -> Option<(Reg, Inst)> {
        match self.numbering.definition(reference) {
            Some((def, inst)) => {
                Some((self.function[inst].reg(def.operand as usize)?.reg.get()?, inst))
            }
            None => {
                let number = self.numbering.resolve(reference)?.definition.number;
                Some((*self.phis.get(&number)?, Inst::NONE))
            }
        }
    }
}
