//! What each instruction does to the cells, worked out once for all runs over the function.

use super::{Cell, Machine};
use mirpipe_plugin_api::ir::{Block, Flags, Inst, Instruction, Operand, Reg, RegOperand, Slot};
use mirpipe_plugin_api::{Effect, Effects, Formula, Op, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// One thing that an instruction does. Formulas are ranges of [`Program::ops`].
#[derive(Clone)]
pub(super) enum Action {
    /// The low `bits` of a register, or all for 0, get a value.
    Write {
        reg: Reg,
        cell: Cell,
        bits: u16,
        value: Range<u32>,
    },
    /// A register gets a new value, unless an earlier action wrote its cell. If the write is not
    /// `certain`, neither are the zeroes that it would put above the register.
    Define {
        reg: Reg,
        cell: Cell,
        certain: bool,
    },
    /// A register is lost, with all that overlaps it.
    Clobber(Reg),
    /// What this mask of the function does not preserve is lost.
    Mask(u32),
    Store {
        address: Range<u32>,
        bytes: u8,
        value: Range<u32>,
    },
    /// A store without a description.
    UnknownStore,
    /// The registers that any call may change are lost.
    ClobberVolatile,
    /// The stack objects are lost.
    ClobberStack,
    /// The stack pointer has been written, and may have risen above some objects.
    ReleaseStack,
}

/// An instruction that emits code, with its ranges of [`Program::actions`].
pub(super) struct Line {
    pub inst: Inst,
    pub flags: Flags,
    /// What a call has done by the time its callee runs.
    pub on_call: Range<u32>,
    pub results: Range<u32>,
}

/// A function's code, as actions.
#[derive(Default)]
pub(super) struct Program {
    lines: Vec<Line>,
    /// By block, its first line; then their number.
    starts: Vec<u32>,
    actions: Vec<Action>,
    ops: Vec<Op>,
    call_targets: FxHashMap<Inst, Formula>,
}

impl Program {
    pub fn new(machine: &Machine<'_>, target: &dyn Target) -> Self {
        let function = machine.function;
        let mut compiler = Compiler { machine, program: Self::default() };
        compiler.program.reserve(function.instructions.len());
        let mut effects = Effects::default();
        for block in function.block_ids() {
            compiler.program.starts.push(compiler.program.lines.len() as u32);
            for (inst, instruction) in function.block_insts(block).filter(|(_, i)| i.emits_code()) {
                effects.0.clear();
                match (function.opcode(instruction), instruction.reg(0), instruction.reg(1)) {
                    ("COPY", Some(to), Some(from)) => effects.write(to.reg, Formula::reg(from.reg)),
                    // Many instructions are branches, and have nothing to describe.
                    _ if instruction.is(Flags::BRANCH)
                        && !instruction.is(Flags::CALL)
                        && instruction.defs().next().is_none() => {}
                    _ => target.describe(function, instruction, &mut effects),
                }
                compiler.line(inst, instruction, &effects.0);
            }
        }
        compiler.program.starts.push(compiler.program.lines.len() as u32);
        compiler.program
    }

    fn reserve(&mut self, instructions: usize) {
        self.lines.reserve(instructions);
        self.actions.reserve(instructions);
        self.ops.reserve(instructions);
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    pub fn lines(&self, block: Block) -> &[Line] {
        part(&self.lines, &(self.starts[block.index()]..self.starts[block.index() + 1]))
    }

    pub fn actions(&self, range: &Range<u32>) -> &[Action] {
        part(&self.actions, range)
    }

    pub fn ops(&self, range: &Range<u32>) -> &[Op] {
        part(&self.ops, range)
    }

    pub fn call_target(&self, inst: Inst) -> Option<&Formula> {
        self.call_targets.get(&inst)
    }
}

fn part<'a, T>(all: &'a [T], range: &Range<u32>) -> &'a [T] {
    &all[range.start as usize..range.end as usize]
}

struct Compiler<'a, 'f> {
    machine: &'a Machine<'f>,
    program: Program,
}

impl Compiler<'_, '_> {
    fn line(&mut self, inst: Inst, instruction: &Instruction, effects: &[Effect]) {
        let start = self.next_action();
        if instruction.is(Flags::CALL) {
            self.enter_call(inst, instruction, effects);
        }
        let middle = self.next_action();
        if instruction.is(Flags::CALL) {
            self.undescribed_definitions(instruction, middle);
        } else {
            self.ordinary(instruction, effects);
        }
        let (on_call, results) = (start..middle, middle..self.next_action());
        self.program.lines.push(Line { inst, flags: instruction.flags, on_call, results });
    }

    fn next_action(&self) -> u32 {
        self.program.actions.len() as u32
    }

    fn push(&mut self, action: Action) {
        self.program.actions.push(action);
    }

    fn ordinary(&mut self, instruction: &Instruction, effects: &[Effect]) {
        let Machine { cells, registers, stack_pointer, .. } = self.machine;
        let (first, has_stack) = (self.next_action(), !cells.stack().is_empty());
        // A load gives nothing unless it is from a stack cell, which its memory operand would name.
        let names_slot = instruction.memory.iter().any(|access| access.slot != Slot::NONE);
        let may_load = has_stack && (names_slot || instruction.memory.is_empty());
        for effect in effects {
            match *effect {
                Effect::Write { reg, bits, ref value } => {
                    let Some(cell) = cells.of_register(reg, registers) else { continue };
                    let value = self.formula(value, may_load || cells.width(cell) > 64);
                    self.push(Action::Write { reg, cell, bits, value });
                }
                Effect::Store { ref address, bytes, ref value } if has_stack => {
                    let (address, value) = (self.formula(address, true), self.formula(value, true));
                    self.push(Action::Store { address, bytes, value });
                }
                _ => {}
            }
        }
        self.undescribed_definitions(instruction, first);
        self.masks(instruction);
        let stores = |effect: &Effect| matches!(effect, Effect::Store { .. });
        if has_stack && instruction.is(Flags::MAY_STORE) && !effects.iter().any(stores) {
            self.push(Action::UnknownStore);
        }
        if has_stack && stack_pointer.is_some_and(|cell| self.is_written(cell, first)) {
            self.push(Action::ReleaseStack);
        }
    }

    fn formula(&mut self, formula: &Formula, may_load: bool) -> Range<u32> {
        let ops = &mut self.program.ops;
        let start = ops.len() as u32;
        if may_load || !formula.ops().iter().any(|op| matches!(op, Op::Load(_))) {
            ops.extend(formula.ops().iter().copied());
        }
        start..ops.len() as u32
    }

    fn enter_call(&mut self, inst: Inst, call: &Instruction, effects: &[Effect]) {
        self.program.call_targets.extend(effects.iter().find_map(|effect| match effect {
            Effect::Call { target } => Some((inst, target.clone())),
            _ => None,
        }));
        self.masks(call);
        // A convention may return an argument register intact, and still use it meanwhile.
        let arguments = call.uses().filter(|(_, operand)| operand.is(RegOperand::IMPLICIT));
        for (_, RegOperand { reg, .. }) in call.defs().chain(arguments) {
            if reg.is_physical() && reg != self.machine.registers.stack_pointer {
                self.push(Action::Clobber(reg));
            }
        }
        let outlined = self.calls_outlined_code(call);
        if outlined {
            self.push(Action::ClobberVolatile);
        }
        if outlined || call.is(Flags::RETURN) {
            self.push(Action::ClobberStack);
        }
    }

    /// Whether this calls code that LLVM moved out of this function. That may spill to this
    /// frame, and may end in a call whose mask is not repeated here.
    fn calls_outlined_code(&self, call: &Instruction) -> bool {
        let Some(Operand::Symbol(callee)) = call.operands.first() else { return false };
        self.machine.function.metadata[callee.name].starts_with("OUTLINED_FUNCTION")
    }

    fn masks(&mut self, instruction: &Instruction) {
        for operand in instruction.operands.iter() {
            if let Operand::Mask(mask) = *operand {
                self.push(Action::Mask(mask));
            }
        }
    }

    /// Defines each cell that the actions from `first` on have left out.
    fn undescribed_definitions(&mut self, instruction: &Instruction, first: u32) {
        let Machine { cells, registers, stack_pointer, .. } = self.machine;
        // A callee or inline assembly need not have written the register that it returns.
        let is_opaque = instruction.is(Flags::CALL | Flags::UNKNOWN | Flags::SIDE_EFFECTS);
        let mut pending = SmallVec::<[(Cell, RegOperand); 4]>::new();
        for (_, def) in instruction.defs() {
            let Some(cell) = cells.of_register(def.reg, registers) else { continue };
            // A call's definition of the stack pointer only says that it moves in between.
            let is_restored = Some(cell) == *stack_pointer && instruction.is(Flags::CALL);
            match pending.iter_mut().find(|known| known.0 == cell) {
                None if is_restored || self.is_written(cell, first) => {}
                None => pending.push((cell, def)),
                // Beside an explicit definition, a wider implicit one only serves liveness.
                Some((_, known)) => {
                    if is_opaque && registers[known.reg].bits < registers[def.reg].bits {
                        *known = def;
                    }
                }
            }
        }
        // What reads and writes memory, as compare-and-swap does, may leave its result untouched.
        let certain = !is_opaque && !instruction.is(Flags::MAY_STORE);
        for (cell, def) in pending {
            // Most instructions set flags that nothing reads, and those need no value.
            let is_ignored = certain
                && def.is(RegOperand::DEAD)
                && def.is(RegOperand::IMPLICIT)
                && registers[def.reg].sub_registers.is_empty()
                && registers[def.reg].root == def.reg;
            self.push(match is_ignored {
                true => Action::Clobber(def.reg),
                false => Action::Define { reg: def.reg, cell, certain },
            });
        }
    }

    fn is_written(&self, written: Cell, first: u32) -> bool {
        self.program.actions[first as usize..].iter().any(|action| {
            matches!(*action, Action::Write { cell, .. } | Action::Define { cell, .. } if cell == written)
        })
    }
}
