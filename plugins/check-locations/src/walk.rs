//! A depth-first walk that takes each edge a few times, so its work is linear in the function.

use crate::claims::{Claims, Sweep, Visit};
use crate::frame::Frame;
use crate::machine::Machine;
use crate::variables::{Index, Origin, Variables};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::Point;
use mirpipe_plugin_api::ir::{Block, Flags, Function, Inst, InstKind};
use rustc_hash::FxHashMap;

/// With two, each loop's body also runs on the values that it made itself.
const TIMES_PER_EDGE: u8 = 2;

pub struct Walk<'a> {
    function: &'a Function,
    target: &'a dyn Target,
    /// By block, its instructions with the assignments among them.
    blocks: &'a [Vec<Inst>],
    frame: Frame,
    index: Index,
}

/// A place among a block's instructions, with the assignments counted.
#[derive(Clone, Copy)]
pub struct Position {
    pub block: Block,
    pub index: usize,
}

/// A moment on the current path. Earlier ones compare less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    machine: usize,
    variables: (usize, usize),
}

struct Path<'a> {
    machine: Machine<'a>,
    variables: Variables<'a>,
}

impl Path<'_> {
    fn mark(&self) -> Mark {
        Mark { machine: self.machine.mark(), variables: self.variables.mark() }
    }

    fn rewind(&mut self, mark: Mark) {
        self.machine.rewind(mark.machine);
        self.variables.rewind(mark.variables);
    }

    /// Runs a call, and reads the claims inside it. Returns that moment, unless it is a tail call.
    fn call(&mut self, before: Visit, sweep: &mut Sweep, claims: &mut Claims<'_>) -> Option<Mark> {
        let Self { machine, variables } = self;
        let call = &machine.function[before.inst];
        let visit = Visit { point: Point::in_call(before.point.ordinal()), ..before };
        let (mark, passed) = (machine.mark(), claims.passed(visit, machine));
        machine.enter(call);
        claims.read_ranges(sweep, visit, machine, variables);
        claims.read_call_site(visit, &passed, machine);
        if call.is(Flags::RETURN) {
            // Control goes on only if a conditional tail call is not taken.
            machine.rewind(mark);
            return None;
        }
        Some(self.mark())
    }
}

/// The states in which control leaves a block.
struct Exits {
    at_end: Mark,
    in_last_call: Option<Mark>,
}

impl<'a> Walk<'a> {
    pub fn new(
        function: &'a Function,
        target: &'a dyn Target,
        blocks: &'a [Vec<Inst>],
        origin: Origin,
    ) -> Self {
        Self {
            function,
            target,
            blocks,
            frame: Frame::new(function, target),
            index: Index::new(function, target.registers(), blocks, origin),
        }
    }

    pub fn run(&self, seed: u64, claims: &mut Claims<'_>) {
        let mut machine = Machine::new(self.function, self.target, &self.frame, seed);
        let mut path = Path { variables: Variables::new(&self.index, &mut machine), machine };
        let mut taken: FxHashMap<(Option<Block>, Block), u8> = FxHashMap::default();
        let mut edges = vec![(path.mark(), None, Block::new(0))];
        while let Some((mark, from, block)) = edges.pop() {
            let times = taken.entry((from, block)).or_default();
            if *times == TIMES_PER_EDGE {
                continue;
            }
            *times += 1;
            path.rewind(mark);
            let Some(exits) = self.block(block, from, &mut path, claims) else { continue };
            let first = edges.len();
            for &next in self.function[block].successors.iter() {
                let mark = exits.in_last_call.filter(|_| self.function[next].abnormal_entry);
                edges.push((mark.unwrap_or(exits.at_end), Some(block), next));
            }
            // A rewind cannot be undone, so the earlier mark must be taken last.
            let shuffled = |next| path.machine.terms.random((taken.len(), first, next));
            edges[first..].sort_by_cached_key(|&(mark, _, next)| (mark, shuffled(next)));
        }
    }

    /// Runs one block. `None` if the stack pointer is lost, and with it every slot's address.
    fn block(
        &self,
        block: Block,
        from: Option<Block>,
        path: &mut Path<'_>,
        claims: &mut Claims<'_>,
    ) -> Option<Exits> {
        let stack_pointer = self.target.registers().stack_pointer;
        if self.function[block].abnormal_entry {
            let jumps = |(_, it)| self.function.opcode(it) == "INLINEASM_BR";
            if !from.is_some_and(|from| self.function.block_insts(from).any(jumps)) {
                path.machine.unwind();
            }
            // The unwinder also pops the call's stack arguments.
            if let Some(top) = self.frame.base(stack_pointer) {
                let top = path.machine.address(top);
                path.machine.write(stack_pointer, top);
            }
        }
        let (mut ordinal, mut sweep) = claims.start(block);
        let mut in_last_call = None;
        for (index, &inst) in self.blocks[block.index()].iter().enumerate() {
            let (instruction, at) = (&self.function[inst], Position { block, index });
            let Path { machine, variables } = path;
            match &instruction.kind {
                InstKind::Value(_) => {
                    claims.moved.keep(inst, variables);
                    variables.assign(inst, at, machine);
                    claims.catch_up(inst, machine, variables);
                }
                InstKind::Phi(phi) => variables.define_phi(phi, at, machine),
                InstKind::Code if instruction.emits_code() => {
                    let visit = Visit { inst, point: Point::before(ordinal), from };
                    claims.read_ranges(&mut sweep, visit, machine, variables);
                    if instruction.is(Flags::CALL) {
                        in_last_call = path.call(visit, &mut sweep, claims).or(in_last_call);
                    } else if !machine.execute(instruction) {
                        return None;
                    }
                    ordinal += 1;
                }
                _ => {}
            }
            path.variables.define(inst, at, &mut path.machine);
        }
        claims.finish();
        Some(Exits { at_end: path.mark(), in_last_call })
    }
}
