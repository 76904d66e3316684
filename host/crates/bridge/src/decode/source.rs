//! A function's IR, and the captures that come with it before instruction selection.

use super::function::{Context, constant, expression};
use crate::wire::{Reader, Result};
use mirpipe_plugin_api::Stage;
use mirpipe_plugin_api::facts::{
    Capture, CapturedCopy, Captures, Culprits, MemoryUse, RecordKind, SourceBlock, SourceFunction,
    SourceInstruction, SourceParameter, SourceRecord, SourceValue,
};
use mirpipe_plugin_api::ir::{Block, Label, Scope, Var};

/// Reads a function at a stage before selection.
pub fn read(input: &mut Reader, context: &mut Context) -> Result<()> {
    context.function.name = input.text()?.into();
    context.function.scope = Scope(input.id(context.function.metadata.scopes.len())?);
    let mut source = source(input, context)?;
    let instructions = source.blocks.iter_mut().flat_map(|block| &mut block.instructions);
    for (record, origin) in instructions.flat_map(|each| &mut each.records).zip(0..) {
        record.origin = Some(origin);
    }
    context.function.facts.set(&source);
    if context.function.stage != Stage::Source {
        let (captures, culprits) = captures(input, context)?;
        context.function.facts.set(&captures);
        if !culprits.0.is_empty() {
            context.function.facts.set(&culprits);
        }
    }
    Ok(())
}

fn captures(input: &mut Reader, context: &Context) -> Result<(Captures, Culprits)> {
    let mut culprits = Culprits::default();
    let (metadata, mut captures) = (&context.function.metadata, Captures::default());
    let constants = Source { context, parameters: 0, instructions: 0, blocks: 0 };
    for function in 0..input.count()? as u32 {
        let facts = input.list(|input| Ok((input.text()?, input.bytes()?.into())))?;
        captures
            .functions
            .push(Capture { facts, globals: input.list(|input| constants.value(input))? });
        for _ in 0..input.count()? {
            let scope = Scope(input.id(metadata.scopes.len())?);
            let variables =
                input.list(|input| input.optional_id(metadata.variables.len()).map(Var))?;
            let copy = captures.copies.len() as u32;
            culprits.0.extend(
                input.list::<_, Vec<_>>(|input| Ok(((copy, input.small()?), input.text()?)))?,
            );
            captures.copies.push(CapturedCopy { function, scope, variables });
        }
    }
    Ok((captures, culprits))
}

pub fn source(input: &mut Reader, context: &Context) -> Result<SourceFunction> {
    let parameters: Vec<_> = input.list(|input| {
        let (bits, byval) = (input.small()?, input.flag()?);
        let overwritten = (input.small()?, input.small()?);
        Ok(SourceParameter { bits, byval, overwritten, is_spare: input.flag()? })
    })?;
    let (instructions, blocks) = (input.count()?, input.count()?);
    let source = Source { context, parameters: parameters.len(), instructions, blocks };
    let block = |input: &mut Reader| {
        Ok(SourceBlock {
            name: context.sym(input)?,
            selected: input.list(|input| input.id(context.function.blocks.len()).map(Block))?,
            instructions: input.list(|input| source.instruction(input))?,
        })
    };
    let blocks = (0..blocks).map(|_| block(input)).collect::<Result<Vec<_>>>()?;
    if blocks.iter().map(|block| block.instructions.len()).sum::<usize>() != source.instructions {
        return input.malformed("the IR's instructions are miscounted");
    }
    Ok(SourceFunction { parameters, blocks })
}

struct Source<'a> {
    context: &'a Context<'a>,
    parameters: usize,
    instructions: usize,
    blocks: usize,
}

impl Source<'_> {
    fn instruction(&self, input: &mut Reader) -> Result<SourceInstruction> {
        Ok(SourceInstruction {
            records: input.list(|input| self.record(input))?,
            opcode: self.context.sym(input)?,
            bits: input.small()?,
            operands: input.short_list(|input| self.value(input))?,
            location: self.context.location(input)?,
            is_displaced: input.flag()?,
            ordered: input.flag()?,
            slot: self.context.optional_slot(input)?,
            offset: input.flag()?.then(|| input.integer()).transpose()?,
            strides: input.list(|input| input.integer())?,
            blocks: input.list(|input| input.id(self.blocks).map(Block))?,
            origin: Some(input.optional_id(usize::MAX)?).filter(|&origin| origin != u32::MAX),
            memory: MemoryUse {
                writes: input.flag()?,
                stored: input.small()?,
                reads_escaped: input.flag()?,
                reads: input.small()?,
                keeps: input.small()?,
            },
        })
    }

    fn record(&self, input: &mut Reader) -> Result<SourceRecord> {
        let location = self.context.location(input)?;
        let kind = match input.number()? {
            0 => RecordKind::Value(self.context.var(input)?),
            1 => RecordKind::Declare(self.context.var(input)?),
            2 => RecordKind::Assign(self.context.var(input)?),
            3 => RecordKind::Label(Label(input.id(self.context.function.metadata.labels.len())?)),
            4 => RecordKind::Shadow(input.id(usize::MAX)?),
            _ => return input.malformed("an unknown kind of record"),
        };
        let (operands, expression) = match kind {
            RecordKind::Label(_) => Default::default(),
            _ => (input.short_list(|input| self.value(input))?, expression(input)?),
        };
        let (address, is_detached) = match kind {
            RecordKind::Assign(_) => (self.value(input)?, input.flag()?),
            _ => (SourceValue::Undef, false),
        };
        Ok(SourceRecord {
            kind,
            operands,
            expression,
            location,
            address,
            is_detached,
            origin: None,
        })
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
