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
        let Some(place) =
            place_of(value, self.rules.doubtful(), self.registers).filter(|_| !value.is_undef())
        else {
            return;
        };
        let id = (value.var, ranges.len());
        open.push(id.1);
        self.since_last_close.push(id);
        for root in registers_read(&place).map(|reg| self.registers[reg].root) {
            match self.by_root.iter_mut().find(|entry| entry.0 == root) {
                Some((_, readers)) => readers.push(id),
                None => self.by_root.push((root, vec![id])),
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
        let has_mask =
            instruction.operands.iter().any(|operand| matches!(operand, Operand::Mask(_)));
        let written = written_roots(instruction, self.registers);
        let mut by_root = std::mem::take(&mut self.by_root);
        for (root, readers) in &mut by_root {
            if !readers.is_empty()
                && (written.contains(root) || (has_mask && self.may_change(instruction, *root)))
            {
                readers.retain(|&id| self.survives(id, instruction, end));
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

/// The roots of the registers that `instruction` defines; a tuple stands for its members.
fn written_roots(instruction: &Instruction, registers: &RegisterFile) -> SmallVec<[Reg; 8]> {
    let mut roots = SmallVec::new();
    for (_, def) in instruction.defs().filter(|(_, def)| def.reg.is_physical()) {
        let register = &registers[def.reg];
        roots.push(register.root);
        let members = register.sub_registers.iter().map(|&part| registers[part].root);
        roots.extend(members.filter(|&root| root != register.root));
    }
    roots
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
