//! Encodes what the passes changed in a function. `cpp/edits.cpp` applies it.
//!
//! LLVM trusts what it is given, so whatever could crash it or change its code stops here.

use crate::decode::Registers;
use crate::wire::Writer;
use crate::{Error, Result};
use mirpipe_plugin_api::ir::{
    Block, DebugForm, DebugOperand, DebugValue, Flags, Function, Inst, InstKind, InstrRef,
    Instruction, Loc, SubReg,
};

/// What a function was like when it was decoded.
pub struct Baseline {
    /// By [`Inst`]. Instructions beyond these are new.
    numbers: Vec<u32>,
    substitutions: usize,
    /// The last instruction number, and whether references were in use.
    counter: (u32, bool),
    /// By [`Block`], how many PHIs and labels start it. LLVM inserts code just past them, and a
    /// debug instruction among them would move that place.
    leaders: Vec<usize>,
}

impl Baseline {
    pub fn of(function: &Function) -> Self {
        let numbers = function.instructions.iter().map(|each| each.number).collect();
        let leads = |(_, each): &(Inst, &Instruction)| {
            matches!(function.opcode(each), "PHI" | "EH_LABEL" | "GC_LABEL" | "ANNOTATION_LABEL")
        };
        let leaders = |block| function.block_insts(block).take_while(leads).count();
        let leaders = function.block_ids().map(leaders).collect();
        Self {
            numbers,
            substitutions: function.substitutions.len(),
            counter: (function.last_number, function.uses_instr_refs),
            leaders,
        }
    }

    fn has(&self, inst: Inst) -> bool {
        inst.index() < self.numbers.len()
    }
}

pub struct Editor<'a> {
    pub function: &'a Function,
    pub baseline: &'a Baseline,
    pub registers: &'a Registers,
    /// Whether LLVM's LiveDebugValues is off. It cannot cope with a symbol as a location.
    pub keeps_symbols: bool,
}

impl Editor<'_> {
    pub fn encode(&self) -> Result<Writer> {
        let mut out = Writer::new();
        out.number(self.function.uses_instr_refs);
        out.number(self.function.last_number);
        let substitutions = &self.function.substitutions.as_slice()[self.baseline.substitutions..];
        out.count(substitutions.len());
        for each in substitutions {
            reference(&mut out, each.source);
            reference(&mut out, each.destination);
            out.number(self.sub(each.sub)?);
        }
        self.numbers(&mut out);
        self.insertions(&mut out)?;
        self.removals(&mut out);
        Ok(out)
    }

    /// Checks that the edit which the bridge has made unasked is the one that the passes made.
    pub fn check_collected(&self) -> Result<()> {
        let Self { function, baseline, .. } = *self;
        // Numbering an instruction moves the counter.
        let unchanged = (function.last_number, function.uses_instr_refs) == baseline.counter
            && function.substitutions.len() == baseline.substitutions;
        if unchanged && !function.insts().any(|(_, each)| each.is_debug()) {
            return Ok(());
        }
        Err(Error::NotCollected(function.name.to_string()))
    }

    fn numbers(&self, out: &mut Writer) {
        let pairs = self.function.instructions.iter().zip(&self.baseline.numbers).zip(0..);
        let changed: Vec<_> = pairs.filter(|((now, before), _)| now.number != **before).collect();
        out.count(changed.len());
        for ((now, _), index) in changed {
            out.id(index);
            out.number(now.number);
        }
    }

    fn removals(&self, out: &mut Writer) {
        let mut removed = vec![true; self.baseline.numbers.len()];
        for (inst, _) in self.function.insts().filter(|&(inst, _)| self.baseline.has(inst)) {
            removed[inst.index()] = false;
        }
        let removed = (0..).zip(&removed).filter(|(_, removed)| **removed);
        out.count(removed.clone().count());
        removed.for_each(|(index, _)| out.id(index));
    }

    fn insertions(&self, out: &mut Writer) -> Result<()> {
        out.count(self.function.insts().filter(|&(inst, _)| !self.baseline.has(inst)).count());
        let grew =
            |&block: &Block| self.function[block].insts.iter().any(|&it| !self.baseline.has(it));
        for block in self.function.block_ids().filter(grew) {
            for (inst, before) in self.anchors(block) {
                out.id(block.0);
                out.id(before.0);
                self.instruction(out, &self.function[inst])?;
            }
        }
        Ok(())
    }

    /// Each new instruction of `block` with the old one that it goes before, or [`Inst::NONE`].
    /// Nothing may come among the leaders, into a bundle or after a terminator.
    fn anchors(&self, block: Block) -> Vec<(Inst, Inst)> {
        let mut anchors = Vec::with_capacity(self.function[block].insts.len());
        let (mut anchored, mut anchor) = (0, Inst::NONE);
        let mut leaders = self.baseline.leaders[block.index()];
        for (inst, instruction) in self.function.block_insts(block) {
            if !self.baseline.has(inst) {
                anchors.push((inst, anchor));
            } else if leaders > 0 {
                leaders -= 1;
            } else if anchor == Inst::NONE && !instruction.is(Flags::BUNDLED) {
                anchors[anchored..].iter_mut().for_each(|new| new.1 = inst);
                anchored = anchors.len();
                anchor = if instruction.is(Flags::TERMINATOR) { inst } else { Inst::NONE };
            }
        }
        anchors
    }

    fn instruction(&self, out: &mut Writer, instruction: &Instruction) -> Result<()> {
        let metadata = &self.function.metadata;
        let location = instruction.location;
        let known = location == Loc::NONE || location.index() < metadata.locations.len();
        self.require(known, "an unknown location")?;
        match &instruction.kind {
            InstKind::Code => self.refuse("code in it"),
            InstKind::Value(value) => self.value(out, value, location),
            InstKind::Label(label) => {
                self.require(label.label.index() < metadata.labels.len(), "an unknown label")?;
                out.id(location.0);
                out.number(2u8);
                out.id(label.label.0);
                Ok(())
            }
            InstKind::Phi(phi) => {
                use DebugOperand::{Reg, Slot, Undef};
                let placed = matches!(phi.place, Undef | Reg(..) | Slot(_));
                self.require(placed, "a DBG_PHI of neither a register nor a slot")?;
                out.id(location.0);
                out.number(3u8);
                self.operand(out, phi.place)?;
                out.integer(phi.number.into());
                out.integer(phi.bits.into());
                Ok(())
            }
        }
    }

    fn value(&self, out: &mut Writer, value: &DebugValue, location: Loc) -> Result<()> {
        let metadata = &self.function.metadata;
        let Some(variable) = metadata.variables.get(value.var.index()) else {
            return self.refuse("an unknown variable");
        };
        let single = matches!(value.form, DebugForm::Direct | DebugForm::Indirect);
        self.require(!single || value.operands.len() == 1, "the wrong number of operands")?;
        let symbolic = value.operands.iter().any(|each| matches!(each, DebugOperand::Symbol(..)));
        let undef = (symbolic && !self.keeps_symbols).then(|| value.to_undef());
        let value = undef.as_ref().unwrap_or(value);
        // LLVM tells the inlined copies of a variable apart by the instruction's location.
        let copy = |at: Loc| metadata[metadata[at].scope].inlined_at;
        let suits = location != Loc::NONE && copy(location) == copy(variable.location);
        out.id(if suits { location.0 } else { variable.location.0 });
        out.number(1u8);
        out.id(value.var.0);
        out.number(value.form as u8);
        out.count(value.expression.0.len());
        value.expression.0.iter().for_each(|&element| out.number(element));
        out.count(value.operands.len());
        value.operands.iter().try_for_each(|&operand| self.operand(out, operand))
    }

    fn operand(&self, out: &mut Writer, operand: DebugOperand) -> Result<()> {
        match operand {
            DebugOperand::Undef => out.number(0u8),
            DebugOperand::Reg(reg, sub) => {
                let code = self.registers.encode(reg, self.function.classes.len());
                let Some(code) = code else { return self.refuse("an unknown register") };
                out.number(1u8);
                out.number(code);
                out.number(self.sub(sub)?);
            }
            DebugOperand::Imm(value) => {
                out.number(2u8);
                out.integer(value);
            }
            DebugOperand::Constant(constant) => {
                self.require((1..=128).contains(&constant.bits), "a constant of no usable width")?;
                out.number(3u8);
                out.number(constant.bits);
                out.number(constant.float);
                constant.words.into_iter().for_each(|word| out.number(word));
            }
            DebugOperand::Slot(slot) => {
                let known = slot.index() < self.function.frame.objects.len();
                self.require(known, "an unknown stack object")?;
                out.number(4u8);
                out.id(slot.0);
            }
            DebugOperand::Symbol(name, offset) => {
                let known = name.index() < self.function.metadata.strings.len();
                self.require(known, "an unknown symbol")?;
                out.number(5u8);
                out.id(name.0);
                out.integer(offset);
            }
            DebugOperand::Ref(to) => {
                out.number(6u8);
                reference(out, to);
            }
        }
        Ok(())
    }

    fn sub(&self, sub: SubReg) -> Result<u32> {
        let number = self.registers.encode_sub(sub);
        number.map_or_else(|| self.refuse("an unknown sub-register index"), Ok)
    }

    fn require(&self, holds: bool, otherwise: &'static str) -> Result<()> {
        if holds { Ok(()) } else { self.refuse(otherwise) }
    }

    fn refuse<T>(&self, what: &'static str) -> Result<T> {
        Err(Error::Edit { function: self.function.name.to_string(), what })
    }
}

fn reference(out: &mut Writer, to: InstrRef) {
    out.number(to.number);
    out.number(to.operand);
}
