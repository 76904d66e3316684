//! Runs a function symbolically, and each of its loops again until it settles.

use super::join::{self, Guess};
use super::program::{Action, Program};
use super::states::States;
use super::step::Step;
use super::{Cell, Layout, Machine, Value};
use crate::Cfg;
use crate::dataflow::{self, Analysis};
use mirpipe_plugin_api::ir::{Block, Flags, Function, Inst};
use mirpipe_plugin_api::value::Mark;
use mirpipe_plugin_api::{Formula, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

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
    program: Program,
    states: States,
    writes: Vec<Write>,
    /// By instruction, where in `writes` it starts, its results start, and it ends.
    bounds: Vec<[u32; 3]>,
}

impl<'f> Trace<'f> {
    /// Traces `function`, which is at the final stage.
    pub fn new(function: &'f Function, target: &'f dyn Target, cfg: &Cfg) -> Self {
        let mut machine = Machine::new(function, target.registers());
        let program = Program::new(&machine, target);
        machine.graph.reserve(program.line_count());
        let states = States::new(function, machine.cells.count());
        let writes = Vec::with_capacity(2 * program.line_count());
        let bounds = vec![[0; 3]; function.instructions.len()];
        let mut trace = Self { machine, program, states, writes, bounds };
        trace.enter_function();
        let mut state = vec![Value::NOTHING; trace.machine.cells.count()];
        for region in cfg.regions() {
            let Self { machine, writes, .. } = &trace;
            let before = (machine.graph.mark(), machine.layout.clone(), writes.len());
            let (trace, state, guesses) = (&mut trace, &mut state[..], FxHashMap::default());
            dataflow::settle(cfg, region, &mut Region { trace, cfg, state, guesses, before });
        }
        trace
    }

    fn enter_block(&mut self, cfg: &Cfg, block: Block, guesses: &[Guess], state: &mut [Value]) {
        let Self { machine, states, .. } = self;
        let abnormal = machine.function[block].abnormal_entry;
        let forward = cfg.forward_and_back(block).0.iter();
        let mut edges: SmallVec<[_; 4]> =
            forward.map(|&from| states.leaving(from, abnormal)).collect();
        edges.extend((block == Block(0)).then(|| states.on_entry()));
        join::merge(&mut machine.graph, &machine.cells, &edges, guesses, state);
        drop(edges);
        if abnormal {
            self.define_live_ins(block, state);
            self.machine.pop_arguments(state);
        }
        self.states.at_start_mut(block).copy_from_slice(state);
    }

    fn enter_function(&mut self) {
        let Machine { graph, cells, layout, registers, stack_pointer, function, .. } =
            &mut self.machine;
        let state = self.states.on_entry_mut();
        for cell in cells.all() {
            state[cell.index()] = match (cells.register(cell), cells.slot(cell)) {
                (Some(root), _) => graph.entry(root, cells.width(cell)),
                (_, Some(slot)) if function[slot].fixed => graph.opaque(cells.width(cell), None),
                _ => Value::NOTHING,
            };
        }
        layout.enter(stack_pointer.map_or(Value::NOTHING, |cell| state[cell.index()]), registers);
    }

    /// The unwinder hands a landing pad new values, in registers that the call had clobbered or
    /// returned its result in.
    fn define_live_ins(&mut self, block: Block, state: &mut [Value]) {
        let Machine { graph, cells, registers, function, .. } = &mut self.machine;
        let live_ins = function[block].live_ins.iter();
        for cell in live_ins.filter_map(|&reg| cells.of_register(reg, registers)) {
            if cells.is_volatile(cell) || state[cell.index()] == Value::NOTHING {
                state[cell.index()] = graph.opaque(cells.width(cell), None);
            }
        }
    }

    fn run_block(&mut self, block: Block, state: &mut [Value]) {
        let function = self.machine.function;
        let leaves_early = function[block].successors.iter().any(|&to| function[to].abnormal_entry);
        let exit = leaves_early.then(|| early_exit(function, block));
        let Self { machine, program, states, writes, bounds } = self;
        for line in program.lines(block) {
            let instruction = &function[line.inst];
            let mut run = |actions: &[Action]| {
                let first = writes.len();
                let mut step = Step { machine, state, instruction, writes, first };
                actions.iter().for_each(|action| step.act(action, program));
                writes[first..].iter().for_each(|write| state[write.cell.index()] = write.value);
                first as u32
            };
            let (start, results) =
                (run(program.actions(&line.on_call)), run(program.actions(&line.results)));
            bounds[line.inst.index()] = [start, results, writes.len() as u32];
            if exit == Some(line.inst) {
                let left = states.set_early_exit(block, state);
                if line.flags.intersects(Flags::CALL) {
                    machine.unwind(left);
                }
            }
            if line.flags.intersects(Flags::FRAME_SETUP) {
                machine.follow_prologue(state);
            }
        }
        states.at_end_mut(block).copy_from_slice(state);
        if exit == Some(Inst::NONE) {
            machine.unwind(states.set_early_exit(block, state));
        }
    }

    /// The cells' contents on entry to the function.
    pub fn on_entry(&self) -> &[Value] {
        self.states.on_entry()
    }

    /// The cells' contents at the start of `block`.
    #[inline]
    pub fn at_start(&self, block: Block) -> &[Value] {
        self.states.at_start(block)
    }

    /// The cells' contents as control passes from one block to another.
    #[inline]
    pub fn on_edge(&self, from: Block, to: Block) -> &[Value] {
        self.states.leaving(from, self.machine.function[to].abnormal_entry)
    }

    /// What a call has clobbered by the time its callee runs. Other instructions have none.
    #[inline]
    pub fn call_clobbers(&self, inst: Inst) -> &[Write] {
        let [start, results, _] = self.bounds[inst.index()];
        &self.writes[start as usize..results as usize]
    }

    /// What `inst` writes, after any [`Self::call_clobbers`].
    #[inline]
    pub fn results(&self, inst: Inst) -> &[Write] {
        let [_, results, end] = self.bounds[inst.index()];
        &self.writes[results as usize..end as usize]
    }

    /// Both of those, in order.
    #[inline]
    pub fn writes(&self, inst: Inst) -> &[Write] {
        let [start, _, end] = self.bounds[inst.index()];
        &self.writes[start as usize..end as usize]
    }

    /// The address that the indirect call `inst` goes to.
    pub fn call_target(&self, inst: Inst) -> Option<&Formula> {
        self.program.call_target(inst)
    }
}

/// The trace of one region of the graph, of which only the last run is kept.
struct Region<'a, 'f> {
    trace: &'a mut Trace<'f>,
    cfg: &'a Cfg,
    state: &'a mut [Value],
    /// By loop header, a guess for each cell.
    guesses: FxHashMap<Block, Vec<Guess>>,
    /// The graph, the layout and the number of writes before the region.
    before: (Mark, Layout, usize),
}

impl Analysis for Region<'_, '_> {
    const MAX_RUNS: u32 = 12;

    fn visit(&mut self, block: Block) {
        let guesses: &[Guess] = match self.cfg.is_header(block) {
            true => self
                .guesses
                .entry(block)
                .or_insert_with(|| vec![Guess::UNCHANGED; self.state.len()]),
            false => &[],
        };
        self.trace.enter_block(self.cfg, block, guesses, self.state);
        self.trace.run_block(block, self.state);
    }

    fn revise(&mut self, header: Block) -> bool {
        let (trace, back) = (&*self.trace, self.cfg.forward_and_back(header).1.iter());
        let edges: SmallVec<[_; 4]> = back.map(|&from| trace.on_edge(from, header)).collect();
        let guesses = self.guesses.entry(header).or_default();
        join::refine(&trace.machine.graph, trace.at_start(header), &edges, guesses)
    }

    fn give_up(&mut self, header: Block) {
        self.guesses.insert(header, (0..self.state.len()).map(Guess::weakest).collect());
    }

    fn restart(&mut self) {
        let (values, layout, writes) = self.before.clone();
        self.trace.machine.graph.rewind(values);
        self.trace.machine.layout = layout;
        self.trace.writes.truncate(writes);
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
