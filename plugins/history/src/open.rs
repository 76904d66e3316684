//! The ranges that have begun and not yet ended.

use mirpipe_analysis::{Doubtful, clobbers, place_of, registers_read};
use mirpipe_plugin_api::RegisterFile;
use mirpipe_plugin_api::facts::{Place, Point, Range, Span};
use mirpipe_plugin_api::ir::{
    DebugValue, Flags, Fragment, Function, Instruction, Operand, Reg, Var,
};
use smallvec::SmallVec;

/// What the ranges of one function follow.
#[derive(Clone, Copy)]
pub struct Rules {
    pub corrections: bool,
    pub layout_order: bool,
}

impl Rules {
    pub fn doubtful(self) -> Doubtful {
        if self.corrections { Doubtful::Drop } else { Doubtful::Keep }
    }
}

/// The end of a range that is still open.
const OPEN: Point = Point(u32::MAX);

/// A variable, and an index into its ranges.
type RangeId = (Var, usize);

pub struct OpenRanges<'a> {
    function: &'a Function,
    registers: &'a RegisterFile,
    rules: Rules,
    frame_register: Reg,
    /// By variable, all its ranges so far.
    ranges: Vec<Vec<Range>>,
    /// By variable, those that may be open.
    by_variable: Vec<SmallVec<[usize; 2]>>,
    /// The root registers that ranges read, each with those ranges. Some may have ended since.
    by_root: Vec<(Reg, Vec<RangeId>)>,
    /// By root register, its position in `by_root`, which is past the end if it has none.
    positions: Vec<u32>,
    since_last_close: Vec<RangeId>,
    after_call: bool,
}

impl<'a> OpenRanges<'a> {
    pub fn new(function: &'a Function, registers: &'a RegisterFile, rules: Rules) -> Self {
        let count = function.metadata.variables.len();
        Self {
            function,
            registers,
            rules,
            frame_register: frame_register(function, registers),
            ranges: vec![Vec::new(); count],
            by_variable: vec![SmallVec::new(); count],
            by_root: Vec::new(),
            positions: vec![u32::MAX; registers.registers.len()],
            since_last_close: Vec::new(),
            after_call: false,
        }
    }

    /// Follows a debug value that stands before instruction `ordinal`.
    pub fn assign(&mut self, value: &DebugValue, ordinal: u32) {
        let in_call = value.for_call && self.after_call;
        let start = if in_call { Point::in_call(ordinal - 1) } else { Point::before(ordinal) };
        let fragment = value.expression.fragment();
        let ranges = &mut self.ranges[value.var.index()];
        let open = &mut self.by_variable[value.var.index()];
        open.retain(|index| {
            let range = &mut ranges[*index];
            if Fragment::overlap(range.fragment, fragment) {
                range.span.end = range.span.end.min(start);
            }
            range.span.end == OPEN
        });
        let place =
            (!value.is_undef()).then(|| place_of(value, self.rules.doubtful(), self.registers));
        let Some(place) = place.flatten() else { return };
        let id = (value.var, ranges.len());
        open.push(id.1);
        self.since_last_close.push(id);
        for root in registers_read(&place).map(|reg| self.registers[reg].root) {
            match self.by_root.get_mut(self.positions[root.index()] as usize) {
                Some((_, readers)) => readers.push(id),
                None => {
                    self.positions[root.index()] = self.by_root.len() as u32;
                    self.by_root.push((root, vec![id]));
                }
            }
        }
        ranges.push(Range { span: Span { start, end: OPEN }, fragment, place });
    }

    /// Ends the ranges that instruction `ordinal` clobbers.
    pub fn execute(&mut self, instruction: &Instruction, ordinal: u32) {
        self.after_call = instruction.is(Flags::CALL);
        // An outer frame is looked up just before its return address, when the callee has run.
        let early = self.after_call && self.rules.corrections;
        let end = if early { Point::in_call(ordinal) } else { Point::before(ordinal + 1) };
        let mut by_root = std::mem::take(&mut self.by_root);
        for_each_written_root(instruction, self.registers, |root| {
            if let Some((_, readers)) = by_root.get_mut(self.positions[root.index()] as usize) {
                readers.retain(|&id| self.survives(id, instruction, end));
            }
        });
        if instruction.operands.iter().any(|operand| matches!(operand, Operand::Mask(_))) {
            for (root, readers) in by_root.iter_mut().filter(|(_, readers)| !readers.is_empty()) {
                if self.may_change(instruction, *root) {
                    readers.retain(|&id| self.survives(id, instruction, end));
                }
            }
        }
        self.by_root = by_root;
    }

    fn may_change(&self, instruction: &Instruction, reg: Reg) -> bool {
        clobbers(self.function, instruction, reg, self.registers)
    }

    /// Ends the range `id` at `end` if `instruction` clobbers it. Returns whether it is still open.
    fn survives(&mut self, (var, index): RangeId, instruction: &Instruction, end: Point) -> bool {
        let range = &self.ranges[var.index()][index];
        if range.span.end != OPEN {
            return false;
        }
        let hit: SmallVec<[Reg; 2]> =
            registers_read(&range.place).filter(|&reg| self.may_change(instruction, reg)).collect();
        if hit.is_empty() {
            return true;
        }
        // LLVM describes stack objects by the frame register of the function's body, so changing
        // it in the prologue or an epilogue is no clobber. Only the body has it right, though.
        let spared = !self.rules.layout_order
            && hit.iter().all(|&reg| reg == self.frame_register)
            && instruction.is(Flags::FRAME_SETUP | Flags::FRAME_DESTROY);
        let is_address = !matches!(range.place, Place::Register(_));
        let span = &mut self.ranges[var.index()][index].span;
        if spared && self.rules.corrections && instruction.is(Flags::FRAME_SETUP) && is_address {
            span.start = end;
        } else if !spared || self.rules.corrections {
            span.end = end;
        }
        span.end == OPEN
    }

    /// Ends every range at `end`.
    pub fn close_all(&mut self, end: Point) {
        for (var, index) in self.since_last_close.drain(..) {
            let span = &mut self.ranges[var.index()][index].span;
            span.end = span.end.min(end);
        }
        self.by_root.iter_mut().for_each(|(_, readers)| readers.clear());
    }

    pub fn into_ranges(self) -> Vec<Vec<Range>> {
        self.ranges
    }
}

/// Visits the roots of the registers that `instruction` defines; a tuple stands for its members.
fn for_each_written_root(
    instruction: &Instruction,
    registers: &RegisterFile,
    mut visit: impl FnMut(Reg),
) {
    for (_, def) in instruction.defs().filter(|(_, def)| def.reg.is_physical()) {
        let register = &registers[def.reg];
        visit(register.root);
        // A tuple is the root of none of its parts, and any other register's parts all share one.
        let members = register.sub_registers.iter().map(|&part| registers[part].root);
        members.take_while(|&root| root != register.root).for_each(&mut visit);
    }
}

/// The frame pointer if the prologue sets one, else the stack pointer.
fn frame_register(function: &Function, registers: &RegisterFile) -> Reg {
    let mut prologue =
        function.insts().filter(|(_, instruction)| instruction.is(Flags::FRAME_SETUP));
    match prologue.any(|(_, instruction)| {
        instruction.defs().any(|(_, def)| def.reg == registers.frame_pointer)
    }) {
        true => registers.frame_pointer,
        false => registers.stack_pointer,
    }
}
