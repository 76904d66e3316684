//! Which node each selected instruction came from.
//!
//! Calls are matched first, by location and callee. Between two calls, the loads or stores of one
//! location pair up in chain order if both sides have equally many. Any other instruction gets a
//! node of its location: the one that the data edges from its users lead to, or else the first
//! since the last call or store. Only calls, and accesses that are alone at their location,
//! count as exact: a load that is folded into its user changes places with the others.

use super::Context;
use super::dag::{Kind, Order, State, order_of};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{Flags, Instruction, Loc, Operand};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// How many calls of one location may lack machine code before the search gives up.
const LOOKAHEAD: usize = 32;

/// What is known about the instruction at a point.
#[derive(Clone, Copy, Default)]
pub struct Match {
    /// The node that it stems from, if that is known.
    pub order: Option<Order>,
    /// Whether the instruction is the call, load or store of that node.
    pub exact: bool,
    /// Whether it is one of several loads or stores that were paired by position alone.
    pub paired: bool,
    /// Whether records must keep their side of it: a store, or part of a call's sequence.
    pub barrier: bool,
}

/// The match of every point of the layout.
pub fn matches(context: &Context) -> Vec<Match> {
    let matches = vec![Match::default(); context.layout.points.len()];
    let mut matcher = Matcher { context, matches, by_location: FxHashMap::default() };
    for block in 0..context.dag.blocks.len() {
        matcher.block(block);
    }
    matcher.matches
}

struct Matcher<'a> {
    context: &'a Context<'a>,
    matches: Vec<Match>,
    /// The live nodes of the current block in order, by location and then by kind or all kinds.
    by_location: FxHashMap<(Loc, Option<Kind>), SmallVec<[Order; 4]>>,
}

impl<'a> Matcher<'a> {
    fn block(&mut self, block: usize) {
        let Context { dag, layout, .. } = self.context;
        let (nodes, points) = (dag.blocks[block].nodes.clone(), layout.blocks[block].clone());
        // Clearing would cost each block as much as the largest one.
        self.by_location =
            FxHashMap::with_capacity_and_hasher(nodes.len() * 3 / 2, Default::default());
        for order in nodes.clone() {
            let node = &dag.nodes[order as usize];
            if node.state == State::Live && node.kind != Kind::Phi {
                let location = node.source.location;
                self.by_location.entry((location, None)).or_default().push(order);
                if matches!(node.kind, Kind::Call | Kind::Load | Kind::Store) {
                    self.by_location.entry((location, Some(node.kind))).or_default().push(order);
                }
            }
        }
        let (mut first_point, mut first_node) = (points.start, nodes.start);
        for point in points.clone() {
            if let Some(order) = self.call(point, first_node) {
                self.accesses(first_point..point, first_node..order);
                self.call_sequence(point, order, &points);
                (first_point, first_node) = (point + 1, order + 1);
            }
        }
        self.accesses(first_point..points.end, first_node..nodes.end);
        self.follow_data_edges(block);
        self.remaining(points, nodes.start);
    }

    fn instruction(&self, point: usize) -> Option<&'a Instruction> {
        Some(&self.context.function[self.context.layout.points[point].inst.get()?])
    }

    fn nodes(&self, location: Loc, kind: Option<Kind>, within: Range<Order>) -> &[Order] {
        let all = self.by_location.get(&(location, kind)).map_or(&[][..], |all| all);
        let all = &all[all.partition_point(|&order| order < within.start)..];
        &all[..all.partition_point(|&order| order < within.end)]
    }

    fn call(&self, point: usize, from: Order) -> Option<Order> {
        let Context { function, dag, .. } = self.context;
        let instruction = self.instruction(point)?;
        let is_assembly = function.opcode(instruction).starts_with("INLINEASM");
        if !instruction.is(Flags::CALL) && !is_assembly {
            return None;
        }
        let symbol = instruction.operands.iter().find_map(|operand| match operand {
            Operand::Symbol(symbol) => Some(&function.metadata[symbol.name]),
            _ => None,
        });
        let fits = |order: &Order| match dag.nodes[*order as usize].source.operands.last() {
            Some(SourceValue::Other) => is_assembly || symbol.is_none(),
            _ if is_assembly => false,
            Some(&SourceValue::Global(name, _)) => {
                let callee = &function.metadata[name];
                match callee.strip_prefix("llvm.") {
                    Some(intrinsic) => {
                        symbol.is_some_and(|s| intrinsic.split('.').next() == Some(s))
                    }
                    None => symbol.is_none_or(|symbol| symbol == callee),
                }
            }
            // The load of the callee may be folded in, with the symbol of its table.
            _ => symbol.is_none() || instruction.is(Flags::MAY_LOAD),
        };
        let calls = self.nodes(instruction.location, Some(Kind::Call), from..Order::MAX);
        calls.iter().copied().take(LOOKAHEAD).find(fits)
    }

    /// Marks a call, with the copies and stack adjustments on both sides of it.
    fn call_sequence(&mut self, call: usize, order: Order, block: &Range<usize>) {
        let Context { function, ssa, .. } = self.context;
        let location = self.instruction(call).map(|instruction| instruction.location);
        // `physical` is the operand by which a copy passes an argument or a result.
        let belongs = |matcher: &Self, point: usize, physical: usize| {
            let Some(instruction) = matcher.instruction(point) else { return false };
            let copies = function.opcode(instruction) == "COPY"
                && instruction.reg(physical).is_some_and(|operand| operand.reg.is_physical());
            let adjusts = instruction.defs().any(|(_, def)| def.reg == ssa.registers.stack_pointer);
            (copies || (adjusts && !instruction.is(Flags::CALL)))
                && Some(instruction.location) == location
                && matcher.matches[point].order.is_none()
        };
        let before = (block.start..call).rev().take_while(|&point| belongs(self, point, 0)).count();
        let mut adjustments = 0;
        let after = (call + 1..block.end).take_while(|&point| {
            // A second adjustment opens the next call's sequence.
            let opcode = self.instruction(point).map(|instruction| function.opcode(instruction));
            adjustments += usize::from(opcode != Some("COPY"));
            adjustments < 2 && belongs(self, point, 1)
        });
        for point in call - before..=call + after.count() {
            self.matches[point] =
                Match { order: Some(order), exact: point == call, paired: false, barrier: true };
        }
    }

    /// Matches the loads and stores between two calls.
    fn accesses(&mut self, points: Range<usize>, nodes: Range<Order>) {
        let mut selected = SmallVec::<[(Loc, bool, usize); 16]>::new();
        for point in points.filter(|&point| self.matches[point].order.is_none()) {
            let Some(instruction) = self.instruction(point) else { continue };
            if instruction.location != Loc::NONE && self.accesses_data(instruction) {
                selected.push((instruction.location, instruction.is(Flags::MAY_STORE), point));
            }
        }
        selected.sort_unstable();
        for group in selected.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (location, barrier, _) = group[0];
            let kind = if barrier { Kind::Store } else { Kind::Load };
            let candidates =
                SmallVec::<[_; 4]>::from(self.nodes(location, Some(kind), nodes.clone()));
            let pairs_up = candidates.len() == group.len();
            let (exact, paired) = (pairs_up && group.len() == 1, pairs_up && group.len() > 1);
            for (index, &(.., point)) in group.iter().enumerate() {
                let order = match candidates[..] {
                    _ if pairs_up => candidates[index],
                    [split] if barrier => split,
                    _ => continue,
                };
                self.matches[point] = Match { order: Some(order), exact, paired, barrier };
            }
        }
    }

    /// Whether it loads or stores what the program does, unlike a load of an address or constant.
    fn accesses_data(&self, instruction: &Instruction) -> bool {
        let invented = |operand: &Operand| match operand {
            Operand::Pool { .. } => true,
            Operand::Symbol(symbol) => self.context.function.metadata[symbol.flags].contains("got"),
            _ => false,
        };
        instruction.is(Flags::MAY_LOAD | Flags::MAY_STORE)
            && !instruction.is(Flags::CALL)
            && !instruction.memory.is_empty()
            && !instruction.operands.iter().any(invented)
    }

    /// Leads from each matched instruction to the definitions of its operands.
    fn follow_data_edges(&mut self, block: usize) {
        let Context { dag, layout, ssa, function, .. } = self.context;
        for point in layout.blocks[block].clone().rev() {
            let (Some(user), Some(instruction)) =
                (self.matches[point].order, self.instruction(point))
            else {
                continue;
            };
            for def in instruction.uses().filter_map(|(_, operand)| ssa.def(operand.reg)) {
                let Some(at) = layout.before(def.inst, block).filter(|&at| at < point) else {
                    continue;
                };
                let location = function[def.inst].location;
                let Match { exact, paired, barrier, .. } = self.matches[at];
                let fixed = exact || paired || barrier;
                if fixed
                    || location == Loc::NONE
                    || self.nodes(location, None, 0..Order::MAX).len() < 2
                {
                    continue;
                }
                let fits = |order: &Order| {
                    let node = dag.nodes.get(*order as usize);
                    node.is_some_and(|node| {
                        node.block == block
                            && node.kind == Kind::Pure
                            && node.source.location == location
                    })
                };
                let operand =
                    dag.operands(user).take(LOOKAHEAD).filter_map(order_of).filter(fits).min();
                let own = (dag.nodes[user as usize].source.location == location).then_some(user);
                let guesses = [self.matches[at].order, operand.or(own)];
                self.matches[at].order = guesses.into_iter().flatten().min();
            }
        }
    }

    fn remaining(&mut self, points: Range<usize>, mut from: Order) {
        for point in points {
            let location =
                self.instruction(point).and_then(|instruction| instruction.location.get());
            match (self.matches[point], location) {
                (Match { order: Some(order), barrier: true, .. }, _) => from = order + 1,
                (Match { order: None, .. }, Some(location)) => {
                    let next = self.nodes(location, None, from..Order::MAX).first();
                    self.matches[point].order =
                        next.or(self.nodes(location, None, 0..from).last()).copied();
                }
                _ => {}
            }
        }
    }
}
