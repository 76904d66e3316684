//! Runs a function symbolically until its loops settle, and keeps the last run.

use super::join::{self, Guess};
use super::step::Step;
use super::{Cell, Graph, Machine, Node, Value};
use crate::Cfg;
use mirpipe_plugin_api::ir::{Block, Flags, Function, Inst, Instruction, Reg};
use mirpipe_plugin_api::{Effect, Effects, Formula, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// After this many runs a loop that has not settled assumes nothing.
const MAX_RUNS: u32 = 12;

/// A cell gets a value, which may be the one that it had.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    /// The cell.
    pub cell: Cell,
    /// Its new contents.
    pub value: Value,
}

/// The cells' contents at each block's ends, and every write in between.
pub struct Trace<'f> {
    /// What the contents refer to.
    pub machine: Machine<'f>,
    effects: Effects,
    /// By instruction, its part of `effects`.
    described: Vec<Range<u32>>,
    /// A row of cells for the function's entry, then two for each block: its start and its end.
    states: Vec<Value>,
    /// The state in which a block is left for a successor with an abnormal entry.
    early_exits: FxHashMap<Block, Vec<Value>>,
    writes: Vec<Write>,
    /// By instruction, where in `writes` it starts, its results start, and it ends.
    bounds: Vec<[u32; 3]>,
}

impl<'f> Trace<'f> {
    /// Traces `function`, which is at the final stage.
    pub fn new(function: &'f Function, target: &'f dyn Target, cfg: &Cfg) -> Self {
        let machine = Machine::new(function, target.registers());
        let states = vec![Value::NOTHING; (2 * function.blocks.len() + 1) * machine.cells.count()];
        let (effects, described) = describe_all(function, target);
        let bounds = vec![[0; 3]; function.instructions.len()];
        let early_exits = FxHashMap::default();
        let mut trace =
            Self { machine, effects, described, states, early_exits, writes: Vec::new(), bounds };
        trace.solve(cfg);
        trace
    }

    fn solve(&mut self, cfg: &Cfg) {
        let count = self.machine.cells.count();
        let is_header = |&block: &Block| !cfg.forward_and_back(block).1.is_empty();
        let headers = cfg.reverse_post_order().iter().copied().filter(is_header);
        let mut guesses: FxHashMap<_, _> =
            headers.map(|block| (block, vec![Guess::UNCHANGED; count])).collect();
        for _ in 0..MAX_RUNS {
            self.run(cfg, &guesses);
            let mut changed = false;
            for (&block, guesses) in &mut guesses {
                let back = cfg.forward_and_back(block).1;
                let edges: SmallVec<[_; 4]> =
                    back.iter().map(|&from| self.on_edge(from, block)).collect();
                changed |= join::refine(&self.machine.graph, self.at_start(block), &edges, guesses);
            }
            if !changed {
                return;
            }
        }
        guesses
            .values_mut()
            .for_each(|guesses| *guesses = (0..count).map(Guess::weakest).collect());
        self.run(cfg, &guesses);
    }

    fn run(&mut self, cfg: &Cfg, guesses: &FxHashMap<Block, Vec<Guess>>) {
        self.machine.graph.clear();
        self.writes.clear();
        self.enter_function();
        let mut state = vec![Value::NOTHING; self.machine.cells.count()];
        let mut graph = Graph::default();
        for &block in cfg.reverse_post_order() {
            // The edges borrow the trace while the join adds to its graph.
            std::mem::swap(&mut graph, &mut self.machine.graph);
            let forward = cfg.forward_and_back(block).0.iter();
            let mut edges: SmallVec<[_; 4]> =
                forward.map(|&from| self.on_edge(from, block)).collect();
            if block == Block(0) {
                edges.push(self.row(0));
            }
            let guesses = guesses.get(&block).map_or(&[][..], Vec::as_slice);
            join::merge(&mut graph, &self.machine.cells, &edges, guesses, &mut state);
            drop(edges);
            std::mem::swap(&mut graph, &mut self.machine.graph);
            if self.machine.function[block].abnormal_entry {
                self.define_live_ins(block, &mut state);
                self.machine.pop_arguments(&mut state);
            }
            self.row_mut(2 * block.index() + 1).copy_from_slice(&state);
            self.run_block(block, &mut state);
            self.row_mut(2 * block.index() + 2).copy_from_slice(&state);
        }
    }

    fn enter_function(&mut self) {
        let Machine { graph, cells, layout, registers, stack_pointer, function, .. } =
            &mut self.machine;
        for cell in cells.all() {
            self.states[cell.index()] = match (cells.register(cell), cells.slot(cell)) {
                (Some(root), _) => graph.intern(Node::Entry(root), cells.width(cell), None),
                (_, Some(slot)) if function[slot].fixed => graph.opaque(cells.width(cell), None),
                _ => Value::NOTHING,
            };
        }
        layout.enter(
            stack_pointer.map_or(Value::NOTHING, |cell| self.states[cell.index()]),
            registers,
        );
    }

    /// The unwinder hands a landing pad new values, in registers that the call had clobbered or
    /// returned its result in.
    fn define_live_ins(&mut self, block: Block, state: &mut [Value]) {
        let Machine { graph, cells, registers, function, .. } = &mut self.machine;
        let live_ins = function[block].live_ins.iter();
        for cell in live_ins.filter_map(|&reg| cells.of_register(reg, registers)) {
            if cells.is_volatile(cell) {
                state[cell.index()] = graph.opaque(cells.width(cell), None);
            }
        }
    }

    fn run_block(&mut self, block: Block, state: &mut [Value]) {
        let function = self.machine.function;
        let leaves_early = function[block].successors.iter().any(|&to| function[to].abnormal_entry);
        let exit = leaves_early.then(|| early_exit(function, block));
        for (inst, instruction) in function.block_insts(block).filter(|(_, i)| i.emits_code()) {
            let start = self.writes.len();
            if instruction.is(Flags::CALL) {
                self.step(inst, state, |step, _| step.enter_call());
            }
            let results = self.writes.len();
            match instruction.is(Flags::CALL) {
                true => self.step(inst, state, |step, _| step.leave_call()),
                false => self.step(inst, state, |step, effects| step.ordinary(effects)),
            }
            if exit == Some(inst) {
                self.early_exits.insert(block, state.to_vec());
            }
            self.bounds[inst.index()] = [start, results, self.writes.len()].map(|at| at as u32);
            if instruction.is(Flags::FRAME_SETUP) {
                self.machine.follow_prologue(state);
            }
        }
    }

    fn step(
        &mut self,
        inst: Inst,
        state: &mut [Value],
        run: impl FnOnce(&mut Step<'_, 'f>, &[Effect]),
    ) {
        let first = self.writes.len();
        let instruction = &self.machine.function[inst];
        let range = &self.described[inst.index()];
        let effects = &self.effects.0.as_slice()[range.start as usize..range.end as usize];
        run(
            &mut Step { machine: &mut self.machine, state, instruction, writes: &mut self.writes },
            effects,
        );
        for write in &self.writes[first..] {
            state[write.cell.index()] = write.value;
        }
    }

    fn row(&self, row: usize) -> &[Value] {
        let count = self.machine.cells.count();
        &self.states[row * count..][..count]
    }

    fn row_mut(&mut self, row: usize) -> &mut [Value] {
        let count = self.machine.cells.count();
        &mut self.states[row * count..][..count]
    }

    /// The cells' contents on entry to the function.
    pub fn on_entry(&self) -> &[Value] {
        self.row(0)
    }

    /// The cells' contents at the start of `block`.
    pub fn at_start(&self, block: Block) -> &[Value] {
        self.row(2 * block.index() + 1)
    }

    /// The cells' contents as control passes from one block to another.
    pub fn on_edge(&self, from: Block, to: Block) -> &[Value] {
        let abnormal = self.machine.function[to].abnormal_entry;
        match abnormal.then(|| self.early_exits.get(&from)).flatten() {
            Some(state) => state,
            None => self.row(2 * from.index() + 2),
        }
    }

    /// What a call has clobbered by the time its callee runs. Other instructions have none.
    pub fn call_clobbers(&self, inst: Inst) -> &[Write] {
        let [start, results, _] = self.bounds[inst.index()];
        &self.writes[start as usize..results as usize]
    }

    /// What `inst` writes, after any [`Self::call_clobbers`].
    pub fn results(&self, inst: Inst) -> &[Write] {
        let [_, results, end] = self.bounds[inst.index()];
        &self.writes[results as usize..end as usize]
    }

    /// The address that the indirect call `inst` goes to.
    pub fn call_target(&self, inst: Inst) -> Option<&Formula> {
        let range = &self.described[inst.index()];
        self.effects.0.as_slice()[range.start as usize..range.end as usize].iter().find_map(
            |effect| match effect {
                Effect::Call { target } => Some(target),
                _ => None,
            },
        )
    }
}

/// The instruction at which `block` may be left for an abnormal successor: an `asm goto`, or the
/// call between two `EH_LABEL`s. [`Inst::NONE`] if there is none.
pub fn early_exit(function: &Function, block: Block) -> Inst {
    let (mut exit, mut announced) = (Inst::NONE, false);
    for (inst, instruction) in function.block_insts(block).filter(|(_, i)| !i.is_debug()) {
        match function.opcode(instruction) {
            "EH_LABEL" => announced = !announced,
            "INLINEASM_BR" => exit = inst,
            _ if announced && instruction.is(Flags::CALL) => exit = inst,
            _ => {}
        }
    }
    exit
}

fn describe_all(function: &Function, target: &dyn Target) -> (Effects, Vec<Range<u32>>) {
    let mut effects = Effects::default();
    let mut described = vec![0..0; function.instructions.len()];
    for (inst, instruction) in function.insts().filter(|(_, instruction)| instruction.emits_code())
    {
        let start = effects.0.len() as u32;
        match as_copy(function, instruction) {
            Some((to, from)) => effects.write(to, Formula::reg(from)),
            None => target.describe(function, instruction, &mut effects),
        }
        described[inst.index()] = start..effects.0.len() as u32;
    }
    (effects, described)
}

fn as_copy(function: &Function, instruction: &Instruction) -> Option<(Reg, Reg)> {
    (function.opcode(instruction) == "COPY").then_some(())?;
    Some((instruction.reg(0)?.reg, instruction.reg(1)?.reg))
}
