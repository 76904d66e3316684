//! Turns the bridge's messages into functions. Every id is checked, so any bytes are safe.

mod code;
mod facts;
mod function;
mod layout;
mod registers;
mod tables;

pub(crate) use function::Decoded;
pub use layout::{Extent, Layout, Symbol};
pub(crate) use layout::{Placed, read as read_layout};
pub(crate) use registers::Registers;

use crate::Result;
use crate::wire::{self, Reader, message};
use mirpipe_plugin_api::facts::{Allocation, FactTable, PhiTable, Positions, SourceFunction};
use mirpipe_plugin_api::ir::{Function, Metadata};
use mirpipe_plugin_api::{Fact, Stage, Target};
use rustc_hash::FxHashMap;

/// What lasts from one stage of a function to the next.
#[derive(Default)]
pub(crate) struct Carried {
    metadata: Metadata,
    facts: FactTable,
}

impl From<Function> for Carried {
    fn from(mut function: Function) -> Self {
        // These name instructions and blocks, which each stage numbers afresh.
        for name in [SourceFunction::NAME, Positions::NAME, PhiTable::NAME, Allocation::NAME] {
            function.facts.remove(name);
        }
        Self { metadata: function.metadata, facts: function.facts }
    }
}

/// The start of a function's message: which function, and at which stage.
pub(crate) fn read_head(input: &mut Reader) -> Result<(u32, Stage)> {
    Ok((input.small()?, input.choice(&Stage::ALL)?))
}

/// Decodes a whole message of the kind [`message::FUNCTION`].
pub(crate) fn read_function(
    bytes: &[u8],
    carried: Carried,
    registers: &Registers,
    target: &dyn Target,
) -> Result<Decoded> {
    let mut input = Reader::new(bytes);
    input.number()?;
    let (_, stage) = read_head(&mut input)?;
    let Carried { mut metadata, facts } = carried;
    tables::read(&mut input, &mut metadata)?;
    let function = Function { stage, metadata, facts, ..Function::default() };
    let decoded = function::read(&mut input, function, registers, target)?;
    input.end().map(|()| decoded)
}

/// Decodes all that a bridge sent, and returns each function at each of its stages.
pub fn decode_stream(mut stream: &[u8], target: &dyn Target) -> Result<Vec<Function>> {
    let mut registers = Registers::default();
    let mut carried = FxHashMap::default();
    let mut functions = Vec::new();
    while let Some(bytes) = wire::receive(&mut stream) {
        let mut input = Reader::new(&bytes);
        match input.number()? {
            message::HELLO => drop(crate::Greeting::read(&mut input)?),
            message::REGISTERS => registers = Registers::read(&mut input, target.registers())?,
            message::FUNCTION => {
                let (number, _) = read_head(&mut input)?;
                let before = carried.remove(&number).unwrap_or_default();
                let function = read_function(&bytes, before, &registers, target)?.function;
                carried.insert(number, Carried::from(function.clone()));
                functions.push(function);
            }
            message::LAYOUT => drop(read_layout(&mut input)?),
            _ => return input.malformed("an unknown message"),
        }
    }
    Ok(functions)
}
