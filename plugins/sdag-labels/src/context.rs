//! What every step knows about the function.

use crate::dag::Dag;
use crate::layout::Layout;
use mirpipe_analysis::{References, Ssa};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::SourceFunction;
use mirpipe_plugin_api::ir::{DebugOperand, Function, Inst, InstKind, Operand, Sym};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Context<'a> {
    pub function: &'a Function,
    pub target: &'a dyn Target,
    pub ssa: &'a Ssa<'a>,
    pub dag: Dag<'a>,
    pub layout: Layout,
    /// The symbols whose address the debug info can name without changing what is linked.
    pub addresses: FxHashSet<Sym>,
    /// LLVM's own numbering, which stays as it is while ours grows.
    numbering: References<'a>,
    /// The width of each `DBG_PHI`, by number.
    phis: FxHashMap<u32, u16>,
}

impl<'a> Context<'a> {
    pub fn new(ssa: &'a Ssa<'a>, target: &'a dyn Target, source: &'a SourceFunction) -> Self {
        let function = ssa.function;
        let mut used = FxHashSet::default();
        let mut phis = FxHashMap::default();
        for (_, instruction) in function.insts() {
            if let InstKind::Phi(phi) = instruction.kind {
                phis.insert(phi.number, ssa.operand_bits(phi.place));
            }
            used.extend(instruction.operands.iter().filter_map(|operand| match operand {
                Operand::Symbol(symbol) => Some(symbol.name),
                _ => None,
            }));
        }
        let symbols = function.metadata.symbols.iter();
        let linked = symbols
            .filter(|each| each.fixed_address && (each.defined || used.contains(&each.name)));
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
        let Some(resolved) = self.numbering.resolve(reference) else { return 0 };
        let whole = match self.numbering.definition(reference) {
            Some((def, inst)) => {
                self.function[inst].reg(def.operand as usize).map(|def| self.ssa.bits(def.reg))
            }
            None => self.phis.get(&resolved.definition.number).copied(),
        };
        [whole, resolved.bits].into_iter().flatten().min().unwrap_or(0)
    }
}
