//! The selection DAG of each IR block, and its debug side table.
//!
//! The nodes of all blocks share one table. A node's index is also its source order, and a
//! record has the order of the node that it stands before.

use mirpipe_plugin_api::facts::{
    RecordKind, SourceFunction, SourceInstruction, SourceRecord, SourceValue,
};
use mirpipe_plugin_api::ir::{Label, Loc, Metadata, Var};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// A node's index and source order.
pub type Order = u32;

/// What a node does, as far as order goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A call.
    Call,
    /// A store.
    Store,
    /// A load.
    Load,
    /// Any other node on the chain, such as a terminator or a fence.
    Effect,
    /// A `phi`.
    Phi,
    /// A node that is not on the chain.
    Pure,
}

/// What has become of a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// It is still there.
    Live,
    /// It changed no bit, so its users read this value instead.
    Replaced(SourceValue),
    /// Nothing reads it.
    Deleted,
}

/// An IR instruction in its DAG.
pub struct Node<'a> {
    /// The instruction.
    pub source: &'a SourceInstruction,
    /// The IR's name for its opcode.
    pub opcode: &'a str,
    /// What it does.
    pub kind: Kind,
    /// The index of its IR block.
    pub block: usize,
    /// The last earlier node of the block with an effect, for a node on the chain.
    pub chain: Option<Order>,
    /// How many operands of the IR name it.
    pub uses: u32,
    /// What has become of it.
    pub state: State,
}

/// A variable's record in the side table.
pub struct DagValue<'a> {
    /// The IR's record.
    pub record: &'a SourceRecord,
    /// The variable that it assigns.
    pub var: Var,
    /// The node that it stands before.
    pub order: Order,
    /// The record's operands, after replacements.
    pub operands: SmallVec<[SourceValue; 2]>,
    /// Whether the node of an operand was deleted.
    pub invalid: bool,
}

/// A label in the side table.
pub struct DagLabel {
    /// The label.
    pub label: Label,
    /// Its record's location.
    pub location: Loc,
    /// The node that it stands before.
    pub order: Order,
}

/// One block's share of each table.
pub struct BlockDag {
    /// Of [`Dag::nodes`].
    pub nodes: Range<Order>,
    /// Of [`Dag::values`].
    pub values: Range<usize>,
    /// Of [`Dag::labels`].
    pub labels: Range<usize>,
}

/// The DAGs of all of a function's IR blocks.
pub struct Dag<'a> {
    /// The IR.
    pub source: &'a SourceFunction,
    /// By IR block, its share of the tables below.
    pub blocks: Vec<BlockDag>,
    /// By order.
    pub nodes: Vec<Node<'a>>,
    /// The variables' records, in source order.
    pub values: Vec<DagValue<'a>>,
    /// Parameters passed in memory. They hold from the function's start, whatever their order.
    pub byval: Vec<DagValue<'a>>,
    /// The labels, in source order.
    pub labels: Vec<DagLabel>,
    /// The indices in `values` that name each node.
    attached: FxHashMap<Order, SmallVec<[u32; 2]>>,
}

impl<'a> Dag<'a> {
    /// Builds the DAGs, then folds the casts that change no bit and deletes dead nodes, as
    /// selection does.
    pub fn new(source: &'a SourceFunction, metadata: &'a Metadata) -> Self {
        let (blocks, nodes, values, byval, labels, attached) = Default::default();
        let mut dag = Self { source, blocks, nodes, values, byval, labels, attached };
        let instructions = || source.blocks.iter().flat_map(|block| &block.instructions);
        let records = instructions().map(|each| each.records.len()).sum();
        dag.nodes.reserve(instructions().count());
        dag.values.reserve(records);
        dag.attached.reserve(records);
        for (index, block) in source.blocks.iter().enumerate() {
            dag.add_block(index, &block.instructions, metadata);
        }
        for instruction in instructions() {
            for operand in instruction.operands.iter().filter_map(|&each| order_of(each)) {
                if let Some(node) = dag.nodes.get_mut(operand as usize) {
                    node.uses += 1;
                }
            }
        }
        dag.delete_dead_nodes();
        dag.fold_casts();
        dag
    }

    fn add_block(&mut self, block: usize, all: &'a [SourceInstruction], metadata: &'a Metadata) {
        let (nodes, values, labels) = (self.next_order(), self.values.len(), self.labels.len());
        let mut root = None;
        for (index, source) in all.iter().enumerate() {
            source.records.iter().for_each(|record| self.add_record(record));
            let opcode = &metadata[source.opcode];
            let kind = kind_of(opcode, index + 1 == all.len());
            let chain = root.filter(|_| !matches!(kind, Kind::Pure | Kind::Phi));
            if matches!(kind, Kind::Call | Kind::Store | Kind::Effect) || source.ordered {
                root = Some(self.next_order());
            }
            let state = State::Live;
            self.nodes.push(Node { source, opcode, kind, block, chain, uses: 0, state });
        }
        self.blocks.push(BlockDag {
            nodes: nodes..self.next_order(),
            values: values..self.values.len(),
            labels: labels..self.labels.len(),
        });
    }

    fn next_order(&self) -> Order {
        self.nodes.len() as Order
    }

    fn add_record(&mut self, record: &'a SourceRecord) {
        let order = self.next_order();
        let var = match record.kind {
            RecordKind::Label(label) => {
                return self.labels.push(DagLabel { label, location: record.location, order });
            }
            RecordKind::Value(var) | RecordKind::Assign(var) | RecordKind::Declare(var) => var,
            RecordKind::Shadow(_) => return,
        };
        let operands = SmallVec::from_slice(&record.operands);
        let value = DagValue { record, var, order, operands, invalid: false };
        if let (RecordKind::Declare(_), [SourceValue::Parameter(index)]) =
            (record.kind, &record.operands[..])
            && self.source.parameters.get(*index as usize).is_some_and(|each| each.byval)
        {
            return self.byval.push(value);
        }
        for node in record.operands.iter().filter_map(|&operand| order_of(operand)) {
            self.attached.entry(node).or_default().push(self.values.len() as u32);
        }
        self.values.push(value);
    }

    fn delete_dead_nodes(&mut self) {
        let mut uses: Vec<u32> = self.nodes.iter().map(|node| node.uses).collect();
        for order in (0..self.next_order()).rev() {
            let node = &self.nodes[order as usize];
            let removable = matches!(node.kind, Kind::Pure | Kind::Phi | Kind::Load);
            if uses[order as usize] > 0 || !removable || node.source.ordered {
                continue;
            }
            for operand in node.source.operands.iter().filter_map(|&each| order_of(each)) {
                // A value that leaves its block is copied to a register, whoever reads it.
                if self.blocks[node.block].nodes.contains(&operand) && node.kind != Kind::Phi {
                    uses[operand as usize] -= 1;
                }
            }
            self.delete(order);
        }
    }

    fn fold_casts(&mut self) {
        for order in 0..self.next_order() {
            let node = &self.nodes[order as usize];
            let copies = matches!(node.opcode, "bitcast" | "ptrtoint" | "inttoptr" | "freeze")
                || (node.opcode == "getelementptr"
                    && node.source.offset == Some(0)
                    && node.source.strides.is_empty());
            let Some(operand) = self.operand(order, 0).filter(|_| copies) else { continue };
            let distinct = operand != SourceValue::Instruction(order);
            if distinct && node.source.bits != 0 && node.source.bits == self.bits(operand) {
                self.replace(order, operand);
            }
        }
    }

    /// Replaces a node by `with`. Its values move along.
    pub fn replace(&mut self, order: Order, with: SourceValue) {
        self.nodes[order as usize].state = State::Replaced(with);
        let moved = self.attached.remove(&order).unwrap_or_default();
        let invalid = self.node(with).is_some_and(|node| node.state == State::Deleted);
        for &index in &moved {
            let value = &mut self.values[index as usize];
            let named = value.operands.iter_mut().filter(|each| order_of(**each) == Some(order));
            named.for_each(|operand| *operand = with);
            value.invalid = invalid;
        }
        if let Some(node) = order_of(with) {
            self.attached.entry(node).or_default().extend(moved);
        }
    }

    /// Deletes a node, which invalidates its values.
    pub fn delete(&mut self, order: Order) {
        self.nodes[order as usize].state = State::Deleted;
        for &index in self.attached.get(&order).into_iter().flatten() {
            self.values[index as usize].invalid = true;
        }
    }

    /// The node that computes `value`.
    pub fn node(&self, value: SourceValue) -> Option<&Node<'a>> {
        self.nodes.get(order_of(value)? as usize)
    }

    /// The data edge `index` of a node.
    pub fn operand(&self, order: Order, index: usize) -> Option<SourceValue> {
        let operand = *self.nodes.get(order as usize)?.source.operands.get(index)?;
        Some(match self.node(operand).map(|node| node.state) {
            Some(State::Replaced(with)) => with,
            _ => operand,
        })
    }

    /// The data edges of a node.
    pub fn operands(&self, order: Order) -> impl Iterator<Item = SourceValue> {
        (0..).map_while(move |index| self.operand(order, index))
    }

    /// What `value` is a truncation or extension of, through a few of them, or else itself.
    pub fn uncast(&self, value: SourceValue) -> SourceValue {
        let inner = |&value: &SourceValue| {
            self.node(value).filter(|node| matches!(node.opcode, "trunc" | "zext" | "sext"))?;
            self.operand(order_of(value)?, 0)
        };
        std::iter::successors(Some(value), inner).take(8).last().unwrap_or(value)
    }

    /// The width of a scalar, or 0.
    pub fn bits(&self, value: SourceValue) -> u32 {
        match value {
            SourceValue::Instruction(_) => self.node(value).map_or(0, |node| node.source.bits),
            SourceValue::Parameter(index) => {
                self.source.parameters.get(index as usize).map_or(0, |each| each.bits)
            }
            SourceValue::Constant(constant) => constant.bits.into(),
            SourceValue::Global(..) => 64,
            SourceValue::Undef | SourceValue::Other => 0,
        }
    }
}

/// The node that computes `value`, if it is an instruction.
pub fn order_of(value: SourceValue) -> Option<Order> {
    match value {
        SourceValue::Instruction(order) => Some(order),
        _ => None,
    }
}

fn kind_of(opcode: &str, is_last: bool) -> Kind {
    match opcode {
        "call" | "invoke" | "callbr" => Kind::Call,
        "store" | "atomicrmw" | "cmpxchg" => Kind::Store,
        "load" => Kind::Load,
        "phi" => Kind::Phi,
        "fence" | "va_arg" | "landingpad" => Kind::Effect,
        _ if is_last => Kind::Effect,
        _ => Kind::Pure,
    }
}
