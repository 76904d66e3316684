//! What LLVM's selection made of each variable record.
//!
//! A debug instruction has the location of its record. In a live compile each record has a
//! location of its own, which settles the match. Where records share one, as in MIR text, they
//! pair up in order if nothing is missing, and are otherwise left as LLVM placed them.

use crate::homes::is_argument_register;
use mirpipe_analysis::expressions::computation;
use mirpipe_analysis::selection::{Context, DagValue, Node};
use mirpipe_plugin_api::facts::{RecordKind, SourceValue};
use mirpipe_plugin_api::ir::{DebugForm, DebugOperand, DebugValue, Inst, Loc, Slot, Var, dw};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub struct Selected {
    /// By value of the side table, LLVM's instructions for it that give a location.
    pub by_value: Vec<SmallVec<[Inst; 2]>>,
    /// LLVM's instructions that ours replace.
    pub replaced: Vec<Inst>,
    /// By variable: whether the IR describes it by values alone. The instructions of any other
    /// come from LLVM's analysis of its memory, which the records do not show.
    by_values: Vec<bool>,
    ambiguous: FxHashSet<(usize, Var)>,
}

#[derive(Default)]
struct Group {
    records: SmallVec<[usize; 1]>,
    insts: SmallVec<[Inst; 2]>,
}

impl Group {
    /// Whether LLVM reads an argument from the slot that it came in, although that slot has become
    /// a variable's memory. That is right only for this variable, on entry.
    fn is_overwritten(
        &self,
        context: &Context,
        elided: &Elided,
        value: &DebugValue,
        at_entry: bool,
    ) -> bool {
        let mut operands = self.records.iter().flat_map(|&it| &context.dag.values[it].operands);
        value.operands.iter().any(|operand| matches!(operand, DebugOperand::Slot(_)))
            && operands.any(|it| elided.get(it).is_some_and(|&var| !at_entry || var != value.var))
    }
}

/// The arguments whose slots LLVM uses in place of a copy, each with the variable that lives there.
type Elided = FxHashMap<SourceValue, Var>;

fn elided_copies(context: &Context) -> Elided {
    let dag = &context.dag;
    let has_no_slot = |object| {
        dag.node(object).is_some_and(|it| it.opcode == "alloca" && it.source.slot == Slot::NONE)
    };
    let copy = |node: &Node| match (node.opcode, &node.source.operands[..]) {
        ("store", &[argument @ SourceValue::Parameter(_), object]) if has_no_slot(object) => {
            let resident = dag.values.iter().find(|value| value.operands[..] == [object]);
            Some((argument, resident.map_or(Var::NONE, |value| value.var)))
        }
        _ => None,
    };
    dag.nodes.iter().take_while(|node| node.block == 0).filter_map(copy).collect()
}

impl Selected {
    pub fn new(context: &Context) -> Self {
        let Context { function, dag, layout, .. } = context;
        let mut selected = Self {
            by_value: vec![SmallVec::new(); dag.values.len()],
            replaced: Vec::new(),
            by_values: described_by_values(context),
            ambiguous: FxHashSet::default(),
        };
        let mut groups = FxHashMap::<(usize, Var, Loc), Group>::default();
        groups.reserve(dag.values.len());
        for (index, value) in dag.values.iter().enumerate() {
            let key = (dag.nodes[value.order as usize].block, value.var, value.record.location);
            groups.entry(key).or_default().records.push(index);
        }
        let (mut all, elided) = (Vec::new(), elided_copies(context));
        let mut at_entry = true;
        for (inst, instruction) in function.insts() {
            at_entry &= instruction.is_debug();
            let (Some(value), Some(block)) = (instruction.debug_value(), layout.block_of(inst))
            else {
                continue;
            };
            all.push((inst, block, value.var));
            match groups.get_mut(&(block, value.var, instruction.location)) {
                _ if value.is_undef() || misses_a_load(value) => {}
                // LLVM follows an argument into the register of a call, where it does not stay.
                _ if !at_entry && value.operands.iter().any(|&each| is_argument_register(each)) => {
                }
                Some(group) if group.is_overwritten(context, &elided, value, at_entry) => {}
                Some(group) => group.insts.push(inst),
                None => drop(selected.ambiguous.insert((block, value.var))),
            }
        }
        for (&(block, var, _), group) in &groups {
            if selected.pair(context, group).is_none() {
                selected.ambiguous.insert((block, var));
            }
        }
        all.retain(|&(_, block, var)| selected.is_ours(block, var));
        selected.replaced = all.into_iter().map(|(inst, ..)| inst).collect();
        selected
    }

    /// Whether the records of `var` in `block` are emitted anew.
    pub fn is_ours(&self, block: usize, var: Var) -> bool {
        self.by_values.get(var.index()) == Some(&true) && !self.ambiguous.contains(&(block, var))
    }

    fn pair(&mut self, context: &Context, group: &Group) -> Option<()> {
        if let [only] = group.records[..] {
            self.by_value[only] = group.insts.clone();
            return Some(());
        }
        let value_of = |inst: Inst| context.function[inst].debug_value();
        let is_constant =
            |each: &DebugOperand| matches!(each, DebugOperand::Imm(_) | DebugOperand::Constant(_));
        let mut insts = group.insts.clone();
        insts.retain(|inst| value_of(*inst).is_some_and(|v| !v.operands.iter().all(is_constant)));
        let mut records = group.records.clone();
        records.retain(|index| {
            let operands = &context.dag.values[*index].operands;
            !operands.contains(&SourceValue::Undef)
                && operands.iter().any(|&each| is_computed(each))
        });
        let pairs = || records.iter().zip(&insts);
        let agree = |(&index, &inst): (&usize, &Inst)| {
            value_of(inst).is_some_and(|value| is_verbatim(&context.dag.values[index], value))
        };
        (insts.is_empty() || (insts.len() == records.len() && pairs().all(agree)))
            .then(|| pairs().for_each(|(&index, &inst)| self.by_value[index].push(inst)))
    }
}

/// Whether LLVM has put an argument's stack slot in the place of a pointer that is in that slot.
/// An offset then moves to another slot.
fn misses_a_load(value: &DebugValue) -> bool {
    let mut ops = computation(&value.expression).map(|op| op.code);
    value.form == DebugForm::Indirect
        && matches!(value.operands[..], [DebugOperand::Slot(_)])
        && !value.expression.has(dw::STACK_VALUE)
        && ops.next().is_some_and(|first| first != dw::DEREF)
        && ops.any(|later| later == dw::DEREF)
}

fn described_by_values(context: &Context) -> Vec<bool> {
    let mut all = vec![None; context.function.metadata.variables.len()];
    for value in context.dag.values.iter().chain(&context.dag.byval) {
        if let Some(known) = all.get_mut(value.var.index()) {
            *known =
                Some(known.unwrap_or(true) && matches!(value.record.kind, RecordKind::Value(_)));
        }
    }
    all.into_iter().map(|known| known == Some(true)).collect()
}

/// Whether only the running program knows it.
pub fn is_computed(value: SourceValue) -> bool {
    matches!(value, SourceValue::Instruction(_) | SourceValue::Parameter(_))
}

/// Whether `selected` has the record's expression, so that their operands correspond.
pub fn is_verbatim(value: &DagValue, selected: &DebugValue) -> bool {
    let (ours, theirs) = (&value.record.expression, &selected.expression);
    selected.form != DebugForm::Indirect
        && selected.operands.len() == value.operands.len()
        && ours.fragment() == theirs.fragment()
        && ours.has(dw::STACK_VALUE) == theirs.has(dw::STACK_VALUE)
        && computation(ours).eq(computation(theirs))
}
