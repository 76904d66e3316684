//! The machine operand that certainly holds each IR value, where one is known.

use crate::demand;
use crate::proofs::Prover;
use crate::selected::{Selected, is_verbatim};
use crate::stack;
use mirpipe_analysis::selection::{Context, Kind, Match, Order, State, order_of};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{Block, DebugOperand, Inst, Reg, Slot, SubReg};
use mirpipe_plugin_api::{Effect, Effects, Op};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// By node, then by parameter: a register or a reference whose low bits are the value. A physical
/// register stands for what it held on entry.
pub struct Homes {
    all: Vec<Option<DebugOperand>>,
    nodes: usize,
    /// By node, whether LLVM may have computed only some of its bits.
    suspects: Vec<bool>,
    /// The loads that may have become one. Only its address tells which one an instruction does.
    chosen: FxHashSet<Order>,
    /// The value that each virtual register was first found to hold, looking through casts.
    owners: FxHashMap<Reg, SourceValue>,
    /// The loads that LLVM has narrowed, each with the register for its low bits, and how many those are.
    narrowed: FxHashMap<Order, (Reg, u16)>,
    slots: FxHashMap<SourceValue, Slot>,
}

/// A selected instruction that loads a node, or its low bits.
struct Load {
    /// The register whose low `bits` it loads.
    reg: Reg,
    bits: u32,
    address: SmallVec<[Op; 8]>,
}

impl Homes {
    pub fn new(context: &Context, selected: &Selected, matches: &[Match]) -> Self {
        let dag = &context.dag;
        let nodes = dag.nodes.len();
        let all = vec![None; nodes + dag.source.parameters.len()];
        let (mut suspects, chosen) =
            (demand::suspects(context, matches), demand::chosen_loads(dag));
        chosen.iter().for_each(|&order| suspects[order as usize] = true);
        let slots = stack::parameters(context, selected);
        let (owners, narrowed) = Default::default();
        let mut homes = Self { all, nodes, suspects, chosen, owners, narrowed, slots };
        let mut claims = homes.learn_from_records(context, selected);
        let mut paired = Vec::new();
        for block in 0..dag.blocks.len() {
            homes.learn_from_phis(context, block);
            homes.learn_from_chain(context, block, matches, &mut paired);
        }
        homes.learn_from_extensions(context);
        let mut prover = Prover::new(context, &homes);
        paired.retain(|(order, load)| prover.confirms_address(*order, &load.address));
        for (order, load) in paired {
            if load.bits == dag.nodes[order as usize].source.bits {
                homes.learn_register(context, order, load.reg);
            } else {
                homes.narrowed.insert(order, (load.reg, load.bits as u16));
            }
        }
        let mut prover = Prover::new(context, &homes);
        claims.retain(|&(order, home)| prover.confirms(order, home));
        for (order, home) in claims {
            homes.learn(context, SourceValue::Instruction(order), home);
        }
        homes.learn_from_extensions(context);
        homes
    }

    /// Whether LLVM's register for `value` must not be taken on trust.
    pub fn is_suspect(&self, value: SourceValue) -> bool {
        order_of(value).is_some_and(|order| self.suspects.get(order as usize) == Some(&true))
    }

    fn index(&self, value: SourceValue) -> Option<usize> {
        match value {
            SourceValue::Instruction(order) => Some(order as usize).filter(|&at| at < self.nodes),
            SourceValue::Parameter(index) => Some(self.nodes + index as usize),
            _ => None,
        }
        .filter(|&index| index < self.all.len())
    }

    pub fn get(&self, value: SourceValue) -> Option<DebugOperand> {
        self.all[self.index(value)?]
    }

    /// Where the low bits of a narrowed load are, and how many.
    pub fn low_part(&self, value: SourceValue) -> Option<(DebugOperand, u16)> {
        let &(reg, bits) = self.narrowed.get(&order_of(value)?)?;
        Some((DebugOperand::Reg(reg, SubReg::NONE), bits))
    }

    /// The stack slot that holds a parameter throughout.
    pub fn slot(&self, value: SourceValue) -> Option<Slot> {
        self.slots.get(&value).copied()
    }

    fn learn(&mut self, context: &Context, value: SourceValue, home: DebugOperand) {
        if let Some(index) = self.index(value)
            && self.all[index].is_none_or(is_argument_register)
        {
            self.all[index] = Some(home);
            if let Some(reg) = virtual_register(context, home) {
                self.owners.entry(reg).or_insert_with(|| context.dag.uncast(value));
            }
        }
    }

    /// Takes the register of a matched instruction, unless it holds another value.
    fn learn_register(&mut self, context: &Context, order: Order, reg: Reg) {
        let value = SourceValue::Instruction(order);
        if self.owners.get(&reg).is_none_or(|&owner| owner == value) {
            self.learn(context, value, DebugOperand::Reg(reg, SubReg::NONE));
        }
    }

    /// Returns the homes that LLVM claims for suspect nodes.
    fn learn_from_records(
        &mut self,
        context: &Context,
        selected: &Selected,
    ) -> Vec<(Order, DebugOperand)> {
        let mut claims = Vec::new();
        let Context { function, dag, layout, .. } = context;
        for (value, insts) in dag.values.iter().zip(&selected.by_value) {
            let block = dag.nodes[value.order as usize].block;
            if !selected.is_ours(block, value.var) {
                continue;
            }
            let theirs = insts.iter().filter_map(|&inst| function[inst].debug_value());
            if let ([source], Some([slot @ DebugOperand::Slot(_)])) =
                (&value.operands[..], theirs.clone().next().map(|theirs| &theirs.operands[..]))
                && is_byval(context, *source)
            {
                self.learn(context, *source, *slot);
            }
            for theirs in theirs.filter(|theirs| is_verbatim(value, theirs)) {
                for (&source, &operand) in value.operands.iter().zip(theirs.operands.iter()) {
                    // What another block computes again is not there on every path.
                    let own = dag.node(source).map_or(0, |node| node.block);
                    let defined =
                        context.definition(operand).and_then(|inst| layout.block_of(inst));
                    let in_register =
                        matches!(operand, DebugOperand::Reg(..) | DebugOperand::Ref(_));
                    match order_of(source) {
                        _ if !in_register || (own != block && defined == Some(block)) => {}
                        Some(order) if self.chosen.contains(&order) => {}
                        Some(order)
                            if self.is_suspect(source)
                                && !is_whole_load(context, order, operand) =>
                        {
                            claims.push((order, operand));
                        }
                        _ => self.learn(context, source, operand),
                    }
                }
            }
        }
        claims
    }

    /// Each `phi` that has a use becomes at least one `PHI`, in order.
    fn learn_from_phis(&mut self, context: &Context, block: usize) {
        let Context { function, dag, .. } = context;
        let Some(&head): Option<&Block> = dag.source.blocks[block].selected.first() else { return };
        let node = |order: &Order| &dag.nodes[*order as usize];
        let phis = dag.blocks[block].nodes.clone().take_while(|each| node(each).kind == Kind::Phi);
        let phis = phis.filter(|each| node(each).uses > 0);
        let selected = || {
            let all = function.block_insts(head).map(|(_, instruction)| instruction);
            all.take_while(|each| function.opcode(each) == "PHI").filter_map(|each| each.reg(0))
        };
        if phis.clone().all(|each| node(&each).source.bits > 0)
            && phis.clone().count() == selected().count()
        {
            for (order, def) in phis.zip(selected()) {
                self.learn_register(context, order, def.reg);
            }
        }
    }

    /// Loads that are narrower, or were only paired by position, go to `paired`, to have their addresses checked.
    fn learn_from_chain(
        &mut self,
        context: &Context,
        block: usize,
        matches: &[Match],
        paired: &mut Vec<(Order, Load)>,
    ) {
        let Context { dag, layout, .. } = context;
        let points = layout.blocks[block].clone();
        for point in points.clone() {
            let found = matches[point];
            let Some(order) = found.order.filter(|_| found.exact || found.paired) else { continue };
            let node = &dag.nodes[order as usize];
            let value = SourceValue::Instruction(order);
            if !(1..=64).contains(&node.source.bits) || self.get(value).is_some() {
                continue;
            }
            let widths =
                [node.source.bits, 32, 16, 8].into_iter().filter(|&it| it <= node.source.bits);
            let load =
                || widths.clone().find_map(|it| loaded(context, layout.points[point].inst, it));
            let result = match node.kind {
                Kind::Load if let Some(load) = load() => {
                    let is_doubtful = found.paired || self.chosen.contains(&order);
                    if is_doubtful || load.bits < node.source.bits {
                        paired.push((order, load));
                        continue;
                    }
                    Some(load.reg)
                }
                Kind::Call => {
                    let same =
                        |&at: &usize| matches[at].barrier && matches[at].order == Some(order);
                    let sequence = (point + 1..points.end).take_while(same);
                    returned(context, sequence.map(|at| layout.points[at].inst))
                }
                _ => None,
            };
            if let Some(reg) = result {
                self.learn_register(context, order, reg);
            }
        }
    }

    /// A value is the low bits of its extension, if that is in the same block.
    fn learn_from_extensions(&mut self, context: &Context) {
        let dag = &context.dag;
        for (order, node) in dag.nodes.iter().enumerate().rev() {
            if matches!(node.opcode, "zext" | "sext")
                && node.state == State::Live
                && node.source.bits > 0
                && let Some(home) = self.all[order]
                && let Some(narrow) = dag.operand(order as Order, 0)
                && dag.node(narrow).is_some_and(|narrow| narrow.block == node.block)
            {
                self.learn(context, narrow, home);
            }
        }
    }
}

/// Whether `value` is the address of a parameter's copy on the stack. LLVM describes that by what is
/// in the copy, as it would a parameter that was passed there.
pub fn is_byval(context: &Context, value: SourceValue) -> bool {
    matches!(value, SourceValue::Parameter(at) if context.dag.source.parameters[at as usize].byval)
}

pub fn is_argument_register(operand: DebugOperand) -> bool {
    matches!(operand, DebugOperand::Reg(reg, _) if reg.is_physical())
}

fn virtual_register(context: &Context, operand: DebugOperand) -> Option<Reg> {
    match operand {
        DebugOperand::Reg(reg, _) => Some(reg),
        DebugOperand::Ref(reference) => context.register(reference).map(|(reg, _)| reg),
        _ => None,
    }
    .filter(|reg| reg.is_virtual())
}

/// Whether the node is a load, and `home` is where its instruction loads the full width.
fn is_whole_load(context: &Context, order: Order, home: DebugOperand) -> bool {
    let node = &context.dag.nodes[order as usize];
    node.kind == Kind::Load
        && context
            .definition(home)
            .filter(|&inst| context.function[inst].location == node.source.location)
            .and_then(|inst| loaded(context, inst, node.source.bits))
            .is_some_and(|load| Some(load.reg) == virtual_register(context, home))
}

/// `inst`, if it loads exactly `bits` into a register.
fn loaded(context: &Context, inst: Inst, bits: u32) -> Option<Load> {
    let mut effects = Effects::default();
    context.target.describe(context.function, &context.function[inst], &mut effects);
    let mut loads = effects.0.iter().filter_map(|effect| {
        let Effect::Write { reg, value, .. } = effect else { return None };
        let keeps = |op: &Op| {
            matches!(op, Op::ZeroExtend(width) | Op::SignExtend(width) if u32::from(*width) >= bits)
        };
        let last = value.ops().iter().rposition(|op| !keeps(op))?;
        let Op::Load(bytes) = value.ops()[last] else { return None };
        Some((Load { reg: *reg, bits, address: value.ops()[..last].into() }, u32::from(bytes)))
    });
    let (load, bytes) = loads.next()?;
    (loads.next().is_none() && load.reg.is_virtual() && bytes == bits.div_ceil(8)).then_some(load)
}

/// The register that takes a call's result, if it has just one.
fn returned(context: &Context, sequence: impl Iterator<Item = Inst>) -> Option<Reg> {
    let function = context.function;
    let mut copies = sequence.filter(|&inst| function.opcode(&function[inst]) == "COPY");
    let result = function[copies.next()?].reg(0)?.reg;
    (copies.next().is_none() && result.is_virtual()).then_some(result)
}
