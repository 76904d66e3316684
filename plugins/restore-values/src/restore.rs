//! Spells a record over machine operands that exist.

use crate::homes::Homes;
use crate::selected::is_computed;
use mirpipe_analysis::expressions::computes;
use mirpipe_analysis::selection::{Context, DagValue, Order};
use mirpipe_analysis::source::{
    OPAQUE_BITS, Sized, as_debug_value, constant, meaning, operation, spell, unit_bits,
};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{DebugForm, DebugOperand, DebugValue, Expression, Reg, Slot};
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
        let is_sure = is_computed(source) && !homes.is_suspect(source);
        given.get(index).copied().filter(|_| is_sure && homes.slot(source).is_none())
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
        let holds = |leaf: &Leaf| {
            leaf.low_bits.is_none_or(|held| bits <= held) && graph.agree(leaf.value, part, bits)
        };
        let index = leaves.iter().position(holds)?;
        Some(Formula::reg(Reg::new(index)))
    })?;
    let mut spelled = as_debug_value((value.var, fragment, bits), place, |reg| {
        let leaf = &leaves[reg.index()];
        leaf.low_bits.unwrap_or(graph.width(leaf.value))
    });
    for operand in spelled.operands.iter_mut() {
        match *operand {
            DebugOperand::Reg(reg, _) => *operand = leaves[reg.index()].home,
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

struct Leaf {
    value: Value,
    home: DebugOperand,
    /// How many bits the home has, if not all.
    low_bits: Option<u16>,
}

struct Builder<'a> {
    context: &'a Context<'a>,
    homes: &'a Homes,
    usable: &'a dyn Fn(DebugOperand) -> bool,
    graph: Graph,
    leaves: SmallVec<[Leaf; 4]>,
    budget: u32,
}

impl Builder<'_> {
    fn value(&mut self, value: SourceValue) -> Sized {
        let slot = self.context.dag.node(value).and_then(|node| node.source.slot.get());
        let home = self.homes.get(value).filter(|&home| (self.usable)(home));
        match (slot.map(DebugOperand::Slot).or(home), value) {
            // LLVM moves and repeats the load from there freely, so the slot is the surer place.
            _ if let Some(slot) = self.homes.slot(value) => self.stack_parameter(value, slot),
            (Some(home), _) => self.leaf(value, home),
            _ if let Some((home, held)) =
                self.homes.low_part(value).filter(|it| (self.usable)(it.0)) =>
            {
                (self.opaque(home, self.bits(value), Some(held)), self.bits(value))
            }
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
        (self.opaque(home, held, None), bits)
    }

    fn opaque(&mut self, home: DebugOperand, bits: u16, low_bits: Option<u16>) -> Value {
        let is_same = |leaf: &&Leaf| {
            (leaf.home, self.graph.width(leaf.value), leaf.low_bits) == (home, bits, low_bits)
        };
        self.leaves.iter().find(is_same).map(|leaf| leaf.value).unwrap_or_else(|| {
            let value = self.graph.opaque(bits, None);
            self.leaves.push(Leaf { value, home, low_bits });
            value
        })
    }

    fn stack_parameter(&mut self, value: SourceValue, slot: Slot) -> Sized {
        let (address, bits) = (self.opaque(DebugOperand::Slot(slot), 64, None), self.bits(value));
        let loaded = self.graph.load(address, bits.div_ceil(8) as u8);
        (self.graph.low(loaded, bits), bits)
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
