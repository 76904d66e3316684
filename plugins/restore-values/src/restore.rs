//! Spells a record over machine operands that exist.

use crate::homes::Homes;
use crate::selected::is_computed;
use mirpipe_analysis::expressions::computes;
use mirpipe_analysis::selection::{Context, DagValue, Order};
use mirpipe_analysis::source::{
    OPAQUE_BITS, Sized, as_debug_value, constant, meaning, operation, spell, unit_bits,
};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{DebugForm, DebugOperand, DebugValue, Expression, Reg};
use mirpipe_plugin_api::value::{Formula, Graph, Value};
use smallvec::SmallVec;

/// How many nodes one value may be recomputed through.
const MAX_NODES: u32 = 12;

/// The record of `value` as a debug instruction. `given` has LLVM's choice for each operand, or
/// is empty. Only the homes that are `usable` are used.
pub fn express(
    context: &Context,
    homes: &Homes,
    value: &DagValue,
    given: &[DebugOperand],
    usable: &dyn Fn(DebugOperand) -> bool,
) -> Option<DebugValue> {
    let variable = context.function.metadata.variables.get(value.var.index())?;
    let fragment = value.record.expression.fragment();
    let bits = unit_bits(variable, fragment);
    let trusted = |index: usize| {
        let source = value.operands[index];
        given.get(index).copied().filter(|_| is_computed(source) && !homes.is_suspect(source))
    };
    if let ([source], Some(home)) = (&value.operands[..], trusted(0))
        && !computes(&value.record.expression)
        && fills(context, *source, home, bits)
    {
        let whole = Expression::default().with_fragment(fragment);
        return Some(DebugValue::new(value.var, DebugForm::Direct, whole, [home]));
    }
    let (graph, leaves) = Default::default();
    let mut builder = Builder { context, homes, usable, graph, leaves, budget: MAX_NODES };
    let operand = |(index, &source)| match trusted(index) {
        Some(home) => builder.leaf(source, home),
        None => builder.value(source),
    };
    let operands: SmallVec<[_; 2]> = value.operands.iter().enumerate().map(operand).collect();
    let Builder { mut graph, leaves, .. } = builder;
    let meant = meaning(&mut graph, value.record, &operands, (bits, variable.signed));
    let place = spell(&mut graph, meant, bits, &mut |graph, part, bits| {
        let index = leaves.iter().position(|leaf| graph.agree(leaf.0, part, bits))?;
        Some(Formula::reg(Reg::new(index)))
    })?;
    let mut spelled = as_debug_value((value.var, fragment, bits), place, |reg| {
        graph.width(leaves[reg.index()].0)
    });
    for operand in spelled.operands.iter_mut() {
        match *operand {
            DebugOperand::Reg(reg, _) => *operand = leaves[reg.index()].1,
            DebugOperand::Symbol(name, _) if !context.addresses.contains(&name) => return None,
            _ => {}
        }
    }
    Some(spelled)
}

/// Whether `source` in `home` has all the `bits` of a variable, so that nothing needs extending.
fn fills(context: &Context, source: SourceValue, home: DebugOperand, bits: u16) -> bool {
    let (own, width) = (context.dag.bits(source), u32::from(context.bits(home)));
    (own == 0 || own > 64 || own >= bits.into()) && (width == 0 || width >= own)
}

struct Builder<'a> {
    context: &'a Context<'a>,
    homes: &'a Homes,
    usable: &'a dyn Fn(DebugOperand) -> bool,
    graph: Graph,
    leaves: SmallVec<[(Value, DebugOperand); 4]>,
    budget: u32,
}

impl Builder<'_> {
    fn value(&mut self, value: SourceValue) -> Sized {
        let slot = self.context.dag.node(value).and_then(|node| node.source.slot.get());
        let home = self.homes.get(value).filter(|&home| (self.usable)(home));
        match (slot.map(DebugOperand::Slot).or(home), value) {
            (Some(home), _) => self.leaf(value, home),
            (None, SourceValue::Instruction(order)) => {
                (self.node(order).unwrap_or(Value::NOTHING), self.bits(value))
            }
            _ => constant(&mut self.graph, value),
        }
    }

    fn bits(&self, value: SourceValue) -> u16 {
        let bits = self.context.dag.bits(value);
        if (1..=128).contains(&bits) { bits as u16 } else { OPAQUE_BITS }
    }

    fn leaf(&mut self, value: SourceValue, home: DebugOperand) -> Sized {
        let (bits, width) = (self.bits(value), self.context.bits(home));
        let held = match width {
            _ if width == 0 || width >= bits || bits == OPAQUE_BITS => bits,
            // A reference looks through the zero-extension that writing a register implies.
            _ if bits <= 64 && matches!(home, DebugOperand::Ref(_)) => width,
            _ => return (Value::NOTHING, bits),
        };
        let known =
            self.leaves.iter().find(|leaf| leaf.1 == home && self.graph.width(leaf.0) == held);
        let leaf = known.map(|leaf| leaf.0).unwrap_or_else(|| {
            self.leaves.push((self.graph.opaque(held, None), home));
            self.leaves[self.leaves.len() - 1].0
        });
        (leaf, bits)
    }

    fn node(&mut self, order: Order) -> Option<Value> {
        self.budget = self.budget.checked_sub(1)?;
        let Context { function, dag, .. } = self.context;
        let operands: SmallVec<[_; 4]> = dag.operands(order).map(|each| self.value(each)).collect();
        operation(
            &mut self.graph,
            &function.metadata,
            dag.nodes.get(order as usize)?.source,
            &operands,
        )
    }
}
