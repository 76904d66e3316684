//! What surrounds a function's instructions, and the readers of its ids.

use super::{Registers, code, facts};
use crate::wire::{Reader, Result};
use mirpipe_plugin_api::ir::{
    Constant, Expression, FrameObject, Function, InstrRef, Loc, PoolEntry, Reg, Scope, Slot,
    SlotKind, StackVariable, Substitution, Sym, Var,
};
use mirpipe_plugin_api::{Stage, Target};

/// A function as the bridge sent it.
pub struct Decoded {
    pub function: Function,
    /// At the final stage, the marker of its first variable.
    pub first_marker: u64,
}

/// Reads ids, and checks them against what has been read of a function.
pub struct Context<'a> {
    pub function: Function,
    pub registers: &'a Registers,
}

pub fn read(
    input: &mut Reader,
    function: Function,
    registers: &Registers,
    target: &dyn Target,
) -> Result<Decoded> {
    let mut context = Context { function, registers };
    context.header(input)?;
    context.frame(input)?;
    context.function.pool = input.list(|input| Ok(PoolEntry { bytes: input.bytes()?.into() }))?;
    context.function.substitutions = input.list(|input| {
        let (source, destination) = (reference(input)?, reference(input)?);
        Ok(Substitution { source, destination, sub: registers.sub(input)?, line: 0 })
    })?;
    code::read(input, &mut context, target)?;
    facts::read(input, &mut context)?;
    let first_marker = if context.function.stage == Stage::Final { input.number()? } else { 0 };
    Ok(Decoded { function: context.function, first_marker })
}

impl Context<'_> {
    fn header(&mut self, input: &mut Reader) -> Result<()> {
        self.function.name = input.text()?.into();
        self.function.scope = Scope(input.id(self.function.metadata.scopes.len())?);
        self.function.uses_instr_refs = input.flag()?;
        self.function.last_number = input.small()?;
        self.function.classes = input.list(|input| self.sym(input))?;
        self.function.live_ins = input.list(|input| self.registers.physical(input))?;
        Ok(())
    }

    fn frame(&mut self, input: &mut Reader) -> Result<()> {
        use SlotKind::{Argument, Object, Spill, Unplaced};
        self.function.frame.stack_size = input.number()?;
        self.function.frame.no_red_zone = input.flag()?;
        self.function.frame.objects = input.list(|input| {
            Ok(FrameObject {
                kind: input.choice(&[Object, Spill, Argument, Unplaced])?,
                fixed: input.flag()?,
                id: input.small()?,
                offset: input.integer()?,
                size: input.number()?,
                saves: self.registers.reg(input, 0)?,
                base: self.registers.reg(input, 0)?,
                base_offset: input.integer()?,
            })
        })?;
        self.function.frame.variables = input.list(|input| {
            Ok(StackVariable {
                var: self.var(input)?,
                slot: self.slot(input)?,
                expression: expression(input)?,
                location: self.location(input)?,
            })
        })?;
        // MIR text lists them with their objects.
        self.function.frame.variables.sort_by_key(|each| each.slot);
        Ok(())
    }

    pub fn sym(&self, input: &mut Reader) -> Result<Sym> {
        input.optional_id(self.function.metadata.strings.len()).map(Sym)
    }

    pub fn location(&self, input: &mut Reader) -> Result<Loc> {
        input.optional_id(self.function.metadata.locations.len()).map(Loc)
    }

    pub fn var(&self, input: &mut Reader) -> Result<Var> {
        input.id(self.function.metadata.variables.len()).map(Var)
    }

    pub fn slot(&self, input: &mut Reader) -> Result<Slot> {
        input.id(self.function.frame.objects.len()).map(Slot)
    }

    pub fn optional_slot(&self, input: &mut Reader) -> Result<Slot> {
        input.optional_id(self.function.frame.objects.len()).map(Slot)
    }

    pub fn reg(&self, input: &mut Reader) -> Result<Reg> {
        self.registers.reg(input, self.function.classes.len())
    }
}

pub fn expression(input: &mut Reader) -> Result<Expression> {
    input.short_list(Reader::number).map(Expression)
}

pub fn reference(input: &mut Reader) -> Result<InstrRef> {
    Ok(InstrRef { number: input.small()?, operand: input.small()? })
}

pub fn constant(input: &mut Reader) -> Result<Constant> {
    let (bits, float) = (input.small()?, input.flag()?);
    if !(1..=128).contains(&bits) {
        return input.malformed("a constant's width is out of range");
    }
    Ok(Constant { bits, float, words: [input.number()?, input.number()?] })
}
