//! From virtual registers to instruction references.
//!
//! A reference names the instruction that first computed the bits, because the allocator deletes
//! copies. Taking part of a register becomes a substitution, and a physical register that no
//! instruction of the block wrote becomes a `DBG_PHI`.

use crate::Ssa;
use crate::expressions::{computes, convert, rewrite_arguments};
use mirpipe_plugin_api::ir::{
    Block, DebugForm, DebugOperand, DebugPhi, DebugValue, Flags, Inst, InstKind, InstrRef, Operand,
    Reg, RegOperand, SubReg, Substitution,
};
use mirpipe_plugin_api::{Anchor, Output, Resolved, Result, Substitutions};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The numbered value that a register holds in its low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Numbered {
    /// The value.
    pub reference: InstrRef,
    /// Its width, or 0 if unknown.
    pub bits: u16,
    /// Whether the register's bits above it are undefined, rather than zero.
    pub undefined_above: bool,
}

/// How a copy-like instruction makes its result from its source.
#[derive(Clone, Copy)]
struct Step {
    result: Reg,
    source: RegOperand,
    undefined_above: bool,
}

/// Numbers definitions on demand, each once.
#[derive(Clone)]
pub struct References<'a> {
    ssa: &'a Ssa<'a>,
    known: FxHashMap<Reg, Option<Numbered>>,
    parts: FxHashMap<(InstrRef, SubReg), InstrRef>,
    /// For each copy from a physical register, the operand of its block that last wrote it.
    writers: FxHashMap<Inst, (Inst, u32)>,
    /// The `DBG_PHI`s of argument registers.
    arguments: FxHashMap<Reg, u32>,
    numbered: FxHashMap<u32, Inst>,
    substitutions: Substitutions,
}

impl<'a> References<'a> {
    /// Prepares to number the function that `ssa` indexes.
    pub fn new(ssa: &'a Ssa<'a>) -> Self {
        let function = ssa.function;
        let mut writers = FxHashMap::default();
        let mut arguments = FxHashMap::default();
        let mut numbered = FxHashMap::default();
        let mut written = FxHashMap::default();
        for block in function.block_ids() {
            written.clear();
            for (inst, instruction) in function.block_insts(block) {
                if let InstKind::Phi(DebugPhi { place: DebugOperand::Reg(reg, _), number, .. }) =
                    instruction.kind
                    && block == Block(0)
                    && written.is_empty()
                {
                    arguments.insert(reg, number);
                }
                if instruction.number != 0 {
                    numbered.insert(instruction.number, inst);
                }
                if let Some(source) = instruction.reg(1).filter(|source| source.reg.is_physical())
                    && let Some(&writer) = written.get(&ssa.registers[source.reg].root)
                {
                    writers.insert(inst, writer);
                }
                if instruction.operands.iter().any(|operand| matches!(operand, Operand::Mask(_))) {
                    written.values_mut().for_each(|writer| *writer = (inst, u32::MAX));
                }
                for (operand, def) in instruction.defs().filter(|def| def.1.reg.is_physical()) {
                    written.insert(ssa.registers[def.reg].root, (inst, operand as u32));
                }
            }
        }
        let (known, parts) = Default::default();
        let substitutions = Substitutions::of(&function.substitutions);
        Self { ssa, known, parts, writers, arguments, numbered, substitutions }
    }

    /// Where the substitutions lead from `reference`.
    pub fn resolve(&self, reference: InstrRef) -> Option<Resolved> {
        self.substitutions.resolve(reference, self.ssa.registers)
    }

    /// The definition that `reference` means all or part of, unless that is a `DBG_PHI`.
    pub fn definition(&self, reference: InstrRef) -> Option<(InstrRef, Inst)> {
        let definition = self.resolve(reference)?.definition;
        Some((definition, *self.numbered.get(&definition.number)?))
    }

    /// The instruction of its block that wrote the physical register which `copy` reads.
    pub fn writer(&self, copy: Inst) -> Option<Inst> {
        self.writers.get(&copy).map(|writer| writer.0)
    }

    fn number(&mut self, inst: Inst, out: &mut Output) -> Result<u32> {
        let number = out.number(self.ssa.function, inst)?;
        self.numbered.insert(number, inst);
        Ok(number)
    }

    /// `value` as a `DBG_INSTR_REF`, or as undefined if one of its registers is. A physical
    /// register means what it held on entry to the function. `None` if a reference cannot say it.
    pub fn convert(&mut self, value: &DebugValue, out: &mut Output) -> Result<Option<DebugValue>> {
        // Frame lowering takes a stack object in a `DBG_INSTR_REF` for an operand of code.
        if value.operands.iter().any(|operand| matches!(operand, DebugOperand::Slot(_))) {
            return Ok(None);
        }
        let mut operands = value.operands.clone();
        let mut widths = SmallVec::<[_; 2]>::new();
        for operand in operands.iter_mut() {
            let mut change = None;
            if let DebugOperand::Reg(reg, sub) = *operand {
                let Some(found) = self.part_of(reg, sub, out)? else {
                    return Ok(Some(value.to_undef()));
                };
                let bits = self.ssa.operand_bits(*operand);
                let seen = if computes(&value.expression) { bits } else { self.size(value, bits) };
                if found.bits != 0 && found.bits < seen {
                    if seen > 64 || (found.undefined_above && !computes(&value.expression)) {
                        return Ok(Some(value.to_undef()));
                    }
                    change = Some((found.bits, bits));
                }
                *operand = DebugOperand::Ref(found.reference);
            }
            widths.push(change);
        }
        let expression = rewrite_arguments(value, |index, elements| {
            if let Some(&Some((from, to))) = widths.get(index) {
                elements.extend(convert(from.into(), false));
                elements.extend(convert(to.into(), false));
            }
        });
        Ok(Some(DebugValue {
            var: value.var,
            form: DebugForm::InstrRef,
            for_call: false,
            expression,
            operands,
        }))
    }

    /// How many bits of a register of `bits` the variable of `value` takes.
    fn size(&self, value: &DebugValue, bits: u16) -> u16 {
        let variable = self.ssa.function.metadata.variables.get(value.var.index());
        let size = value.expression.fragment().map(|part| part.bits).or(variable.map(|v| v.bits));
        size.filter(|&size| size > 0 && size < bits.into()).map_or(bits, |size| size as u16)
    }

    /// The value in the part `sub` of `reg`, or `None` if it is undefined.
    pub fn part_of(&mut self, reg: Reg, sub: SubReg, out: &mut Output) -> Result<Option<Numbered>> {
        let whole =
            if reg.is_physical() { Some(self.argument(reg, out)?) } else { self.of(reg, out)? };
        whole.map_or(Ok(None), |whole| self.narrow(whole, sub, out))
    }

    fn of(&mut self, mut reg: Reg, out: &mut Output) -> Result<Option<Numbered>> {
        let mut path = SmallVec::<[Step; 4]>::new();
        let mut value = loop {
            if let Some(&known) = self.known.get(&reg) {
                break known;
            }
            // Also ends a cycle of copies, which only malformed input has.
            self.known.insert(reg, None);
            match self.step(reg) {
                Some(step) if step.source.reg.is_virtual() => {
                    path.push(step);
                    reg = step.source.reg;
                }
                step => {
                    let value = self.origin(reg, step, out)?;
                    self.known.insert(reg, value);
                    break value;
                }
            }
        };
        for step in path.iter().rev() {
            let Some(source) = value.filter(|_| !step.source.is(RegOperand::UNDEF)) else {
                return Ok(None);
            };
            value = self.narrow(source, step.source.sub, out)?.map(|part| Numbered {
                undefined_above: part.undefined_above || step.undefined_above,
                ..part
            });
            self.known.insert(step.result, value);
        }
        Ok(value)
    }

    /// The copy that defines `result`, if one does.
    fn step(&self, result: Reg) -> Option<Step> {
        let function = self.ssa.function;
        let instruction = &function[self.ssa.def(result)?.inst];
        let into_low_bits = || {
            let sub = SubReg::from_llvm(u32::try_from(instruction.imm(3)?).ok()?);
            self.ssa.registers.sub_index(sub).filter(|sub| sub.offset == 0)?;
            instruction.reg(2)
        };
        let (source, undefined_above) = match function.opcode(instruction) {
            "COPY" => (instruction.reg(1)?, false),
            "SUBREG_TO_REG" => (into_low_bits()?, false),
            "INSERT_SUBREG" => {
                let rest = &function[self.ssa.def(instruction.reg(1)?.reg)?.inst];
                (into_low_bits().filter(|_| function.opcode(rest) == "IMPLICIT_DEF")?, true)
            }
            _ => return None,
        };
        Some(Step { result, source, undefined_above })
    }

    /// Numbers a register that is no copy of another virtual one.
    fn origin(
        &mut self,
        reg: Reg,
        copy: Option<Step>,
        out: &mut Output,
    ) -> Result<Option<Numbered>> {
        let function = self.ssa.function;
        let Some(def) = self.ssa.def(reg) else { return Ok(None) };
        let Some(source) = copy.map(|copy| copy.source.reg) else {
            if function[def.inst].is(Flags::META) {
                return Ok(None);
            }
            let number = self.number(def.inst, out)?;
            return Ok(Some(self.whole(number, def.operand, reg)));
        };
        if !source.is_physical() {
            return Ok(None);
        }
        match self.writers.get(&def.inst) {
            Some(&(writer, operand)) => {
                if let Some(written) = function[writer].reg(operand as usize)
                    && let Some(sub) = self.index_of(source, written.reg)
                    && !function[writer].is(Flags::META)
                    && function.opcode(&function[writer]) != "COPY"
                {
                    let number = self.number(writer, out)?;
                    let whole = self.whole(number, operand, written.reg);
                    return self.narrow(whole, sub, out);
                }
            }
            None if def.block == Block(0) && function[def.block].live_ins.contains(&source) => {
                return self.argument(source, out).map(Some);
            }
            None => {}
        }
        let number = phi(Anchor::Before(def.inst), source, out)?;
        Ok(Some(self.whole(number, 0, source)))
    }

    /// The index that selects `part` of `whole`.
    fn index_of(&self, part: Reg, whole: Reg) -> Option<SubReg> {
        let register = &self.ssa.registers[whole];
        let position = register.sub_registers.iter().position(|&each| each == part);
        position
            .map(|at| register.sub_indices.as_slice()[at])
            .or((part == whole).then_some(SubReg::NONE))
    }

    fn argument(&mut self, reg: Reg, out: &mut Output) -> Result<Numbered> {
        let block = Block(0);
        let number = match self.arguments.get(&reg) {
            Some(&number) => number,
            None => {
                let first = self.ssa.function[block].insts.first();
                phi(first.map_or(Anchor::End(block), |&inst| Anchor::Before(inst)), reg, out)?
            }
        };
        self.arguments.insert(reg, number);
        Ok(self.whole(number, 0, reg))
    }

    fn whole(&self, number: u32, operand: u32, reg: Reg) -> Numbered {
        let reference = InstrRef { number, operand };
        Numbered { reference, bits: self.ssa.bits(reg), undefined_above: false }
    }

    fn narrow(
        &mut self,
        value: Numbered,
        sub: SubReg,
        out: &mut Output,
    ) -> Result<Option<Numbered>> {
        if sub == SubReg::NONE {
            return Ok(Some(value));
        }
        let Some(index) = self.ssa.registers.sub_index(sub).filter(|index| index.bits > 0) else {
            return Ok(None);
        };
        if value.bits != 0 && index.offset.saturating_add(index.bits) >= value.bits {
            if index.offset == 0 {
                let undefined_above = value.undefined_above && index.bits > value.bits;
                return Ok(Some(Numbered { undefined_above, ..value }));
            }
            if index.offset.saturating_add(index.bits) > value.bits {
                return Ok(None);
            }
        }
        let destination = value.reference;
        let reference = match self.parts.get(&(destination, sub)) {
            Some(&known) => known,
            None => {
                let source = InstrRef { number: out.fresh_number()?, operand: 0 };
                let substitution = Substitution { source, destination, sub, line: 0 };
                self.substitutions.add(substitution)?;
                out.substitute(substitution);
                self.parts.insert((destination, sub), source);
                source
            }
        };
        Ok(Some(Numbered { reference, bits: index.bits, undefined_above: false }))
    }
}

fn phi(at: Anchor, reg: Reg, out: &mut Output) -> Result<u32> {
    let number = out.fresh_number()?;
    out.insert_phi(at, DebugPhi { place: DebugOperand::Reg(reg, SubReg::NONE), number, bits: 0 });
    Ok(number)
}
