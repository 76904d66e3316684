//! What LLVM knows beside the instructions at each early stage.

use super::function::{Context, constant, expression};
use crate::wire::{Reader, Result};
use mirpipe_plugin_api::Stage;
use mirpipe_plugin_api::facts::{
    Allocation, Assignment, ConstantParameters, PhiPosition, PhiTable, Positions, RecordKind,
    SourceBlock, SourceFunction, SourceInstruction, SourceParameter, SourceRecord, SourceValue,
};
use mirpipe_plugin_api::ir::{Block, Function, Label, Reg};

pub fn read(input: &mut Reader, context: &mut Context) -> Result<()> {
    let mut facts = std::mem::take(&mut context.function.facts);
    match context.function.stage {
        Stage::Isel => {
            let source = source(input, context)?;
            let constant = source.parameters.iter().map(|_| input.flag()).collect::<Result<_>>()?;
            facts.set(&source);
            facts.set(&ConstantParameters(constant));
        }
        Stage::PreRegalloc => {
            facts.set(&positions(input, &context.function)?);
            facts.set(&phi_table(input, context)?);
        }
        Stage::PostRegalloc => {
            facts.set(&positions(input, &context.function)?);
            facts.set(&allocation(input, context)?);
        }
        _ => {}
    }
    context.function.facts = facts;
    Ok(())
}

fn positions(input: &mut Reader, function: &Function) -> Result<Positions> {
    let mut positions = Positions {
        instructions: Vec::with_capacity(function.instructions.len()),
        blocks: Vec::with_capacity(function.blocks.len() + 1),
    };
    for block in function.blocks.iter() {
        positions.blocks.push(input.id(usize::MAX)?);
        for &inst in block.insts.iter() {
            let position = input.optional_id(usize::MAX)?;
            positions.instructions.extend((position != u32::MAX).then_some((inst, position)));
        }
    }
    positions.blocks.push(input.id(usize::MAX)?);
    Ok(positions)
}

fn phi_table(input: &mut Reader, context: &Context) -> Result<PhiTable> {
    let mut table: Vec<_> = input.list(|input| {
        Ok(PhiPosition {
            number: input.small()?,
            block: Block(input.optional_id(context.function.blocks.len())?),
            reg: context.reg(input)?,
            sub: context.registers.sub(input)?,
        })
    })?;
    table.retain(|phi| phi.block != Block::NONE && phi.reg.is_virtual());
    table.sort_unstable_by_key(|phi| phi.number);
    Ok(PhiTable(table))
}

fn allocation(input: &mut Reader, context: &Context) -> Result<Allocation> {
    let assignment = |number| {
        Ok(Assignment {
            reg: Reg::new_virtual(number as u32),
            origin: context.reg(input)?,
            physical: context.registers.reg(input, 0)?,
            slot: context.optional_slot(input)?,
        })
    };
    let registers = (0..context.function.classes.len()).map(assignment).collect::<Result<_>>()?;
    Ok(Allocation { registers, moved: input.list(|input| Ok((input.small()?, input.small()?)))? })
}

fn source(input: &mut Reader, context: &Context) -> Result<SourceFunction> {
    let parameters: Vec<_> =
        input.list(|input| Ok(SourceParameter { bits: input.small()?, byval: input.flag()? }))?;
    let source = Source { context, parameters: parameters.len(), instructions: input.count()? };
    let blocks: Vec<_> = input.list(|input| {
        Ok(SourceBlock {
            name: context.sym(input)?,
            selected: input.list(|input| input.id(context.function.blocks.len()).map(Block))?,
            instructions: input.list(|input| source.instruction(input))?,
        })
    })?;
    if blocks.iter().map(|block| block.instructions.len()).sum::<usize>() != source.instructions {
        return input.malformed("the IR's instructions are miscounted");
    }
    Ok(SourceFunction { parameters, blocks })
}

struct Source<'a> {
    context: &'a Context<'a>,
    parameters: usize,
    instructions: usize,
}

impl Source<'_> {
    fn instruction(&self, input: &mut Reader) -> Result<SourceInstruction> {
        Ok(SourceInstruction {
            records: input.list(|input| self.record(input))?,
            opcode: self.context.sym(input)?,
            bits: input.small()?,
            operands: input.short_list(|input| self.value(input))?,
            location: self.context.location(input)?,
            ordered: input.flag()?,
            slot: self.context.optional_slot(input)?,
            offset: input.flag()?.then(|| input.integer()).transpose()?,
            strides: input.list(|input| input.integer())?,
        })
    }

    fn record(&self, input: &mut Reader) -> Result<SourceRecord> {
        let location = self.context.location(input)?;
        let kind = match input.number()? {
            0 => RecordKind::Value(self.context.var(input)?),
            1 => RecordKind::Declare(self.context.var(input)?),
            2 => RecordKind::Assign(self.context.var(input)?),
            3 => RecordKind::Label(Label(input.id(self.context.function.metadata.labels.len())?)),
            _ => return input.malformed("an unknown kind of record"),
        };
        let (operands, expression) = match kind {
            RecordKind::Label(_) => Default::default(),
            _ => (input.short_list(|input| self.value(input))?, expression(input)?),
        };
        Ok(SourceRecord { kind, operands, expression, location })
    }

    fn value(&self, input: &mut Reader) -> Result<SourceValue> {
        Ok(match input.number()? {
            0 => SourceValue::Instruction(input.id(self.instructions)?),
            1 => SourceValue::Parameter(input.id(self.parameters)?),
            2 => SourceValue::Constant(constant(input)?),
            3 => SourceValue::Global(self.context.sym(input)?, input.integer()?),
            4 => SourceValue::Undef,
            5 => SourceValue::Other,
            _ => return input.malformed("an unknown kind of IR value"),
        })
    }
}
