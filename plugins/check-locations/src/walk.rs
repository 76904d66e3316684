//! A depth-first walk that takes each edge a few times, so its work is linear in the function.

use crate::claims::{Claims, Visit};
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

/// A moment on the current path.
#[derive(Clone, Copy)]
struct Mark(usize, (usize, usize));

struct Path<'a> {
    machine: Machine<'a>,
    variables: Variables<'a>,
}

impl Path<'_> {
    fn mark(&self) -> Mark {
        Mark(self.machine.mark(), self.variables.mark())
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
        let machine = Machine::new(self.function, self.target, &self.frame, seed);
        let mut path = Path { variables: Variables::new(&self.index, &machine), machine };
        let mut taken: FxHashMap<(Option<Block>, Block), u8> = FxHashMap::default();
        let mut edges = vec![(path.mark(), None, Block::new(0))];
        while let Some((mark, from, block)) = edges.pop() {
            let times = taken.entry((from, block)).or_default();
            if *times == TIMES_PER_EDGE {
                continue;
            }
            *times += 1;
            path.machine.rewind(mark.0);
            path.variables.rewind(mark.1);
            let Some(exits) = self.block(block, from, &mut path, claims) else { continue };
            let first = edges.len();
            for &next in self.function[block].successors.iter() {
                let mark = exits.in_last_call.filter(|_| self.function[next].abnormal_entry);
                edges.push((mark.unwrap_or(exits.at_end), Some(block), next));
            }
            // A rewind cannot be undone, so the earlier mark must be taken last.
            edges[first..]
                .sort_by_cached_key(|&(mark, ..)| (mark.0, mark.1, path.machine.unknown()));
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
        if self.function[block].abnormal_entry {
            // The unwinder also pops the call's stack arguments.
            let stack_pointer = self.target.registers().stack_pointer;
            self.frame
                .base(stack_pointer)
                .into_iter()
                .for_each(|top| path.machine.write(stack_pointer, top.into()));
        }
        let (mut ordinal, mut sweep) = claims.start(block);
        let mut in_last_call = None;
        for (position, &inst) in self.blocks[block.index()].iter().enumerate() {
            let (instruction, at) = (&self.function[inst], (block, position));
            let Path { machine, variables } = path;
            match &instruction.kind {
                InstKind::Value(_) => variables.assign(inst, at, machine),
                InstKind::Phi(phi) => variables.define_phi(phi, at, machine),
                InstKind::Code if instruction.emits_code() => {
                    let visit = Visit { inst, point: Point::before(ordinal), from };
                    claims.read_ranges(&mut sweep, visit, machine, variables);
                    if instruction.is(Flags::CALL) {
                        let visit = Visit { point: Point::in_call(ordinal), ..visit };
                        let (before, passed) = (machine.mark(), claims.passed(visit, machine));
                        machine.enter(instruction);
                        claims.read_ranges(&mut sweep, visit, machine, variables);
                        claims.read_call_site(visit, &passed, machine);
                        match instruction.is(Flags::RETURN) {
                            // Control goes on only if a conditional tail call is not taken.
                            true => machine.rewind(before),
                            false => in_last_call = Some(path.mark()),
                        }
                    } else if !machine.execute(instruction) {
                        return None;
                    }
                    ordinal += 1;
                }
                _ => {}
            }
            if instruction.number != 0 {
                path.variables.define(instruction, at, &path.machine);
            }
        }
        Some(Exits { at_end: path.mark(), in_last_call })
    }
}
