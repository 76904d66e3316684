//! What LLVM knows beside the instructions at each early stage.

use super::function::Context;
use super::source::source;
use crate::wire::{Reader, Result};
use mirpipe_plugin_api::Stage;
use mirpipe_plugin_api::facts::{
    Allocation, Assignment, ConstantParameters, PhiPosition, PhiTable, Positions,
};
use mirpipe_plugin_api::ir::{Block, Function, Reg};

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
