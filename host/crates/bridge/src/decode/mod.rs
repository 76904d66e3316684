//! Turns the bridge's messages into functions. Every id is checked, so any bytes are safe.

mod code;
mod facts;
mod function;
mod layout;
mod registers;
mod source;
mod tables;

pub(crate) use function::Decoded;
pub(crate) use layout::Placed;
pub use layout::{Extent, Layout, Symbol};
pub(crate) use registers::Registers;

use crate::wire::{self, Reader, Result};
use crate::{Greeting, Object};
use mirpipe_plugin_api::facts::{Allocation, FactTable, PhiTable, Positions, SourceFunction};
use mirpipe_plugin_api::ir::{Function, Metadata};
use mirpipe_plugin_api::{Fact, Stage, Target};
use rustc_hash::FxHashMap;

/// What lasts from one machine stage of a function to the next.
#[derive(Default)]
pub(crate) struct Carried {
    metadata: Metadata,
    facts: FactTable,
}

impl From<Function> for Carried {
    fn from(mut function: Function) -> Self {
        if function.stage.is_ir() {
            return Self::default();
        }
        // These name instructions and blocks, which each stage numbers afresh.
        for name in [SourceFunction::NAME, Positions::NAME, PhiTable::NAME, Allocation::NAME] {
            function.facts.remove(name);
        }
        Self { metadata: function.metadata, facts: function.facts }
    }
}

/// What a message is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Hello,
    Registers,
    /// Which function, and at which stage.
    Function(u32, Stage),
    Layout,
    /// The code generator starts.
    Generating,
    Object,
}

pub(crate) fn read_kind(bytes: &[u8]) -> Result<Kind> {
    open(bytes).map(|(kind, _)| kind)
}

/// A message's kind, and a reader of the rest.
fn open(bytes: &[u8]) -> Result<(Kind, Reader<'_>)> {
    let mut input = Reader::new(bytes);
    let kind = match input.number()? {
        0 => Kind::Hello,
        1 => Kind::Registers,
        2 => Kind::Function(input.small()?, read_stage(&mut input)?),
        3 => Kind::Layout,
        4 => Kind::Generating,
        5 => Kind::Object,
        _ => return input.malformed("an unknown message"),
    };
    Ok((kind, input))
}

fn read_stage(input: &mut Reader) -> Result<Stage> {
    let number: u8 = input.small()?;
    let stage = Stage::ALL.into_iter().find(|&stage| stage as u8 == number);
    stage.map_or_else(|| input.malformed("an unknown stage"), Ok)
}

pub(crate) fn read_greeting(bytes: &[u8]) -> Result<Greeting> {
    let (kind, mut input) = open(bytes)?;
    if kind != Kind::Hello || input.number()? != wire::VERSION {
        return input.malformed("no greeting in this version of the protocol");
    }
    Ok(Greeting { name: input.text()?, triple: input.text()?, is_optimised: input.flag()? })
}

/// What keeps the code generator from serving the host, if anything does.
pub(crate) fn read_obstacle(bytes: &[u8]) -> Result<Option<String>> {
    Ok(Some(open(bytes)?.1.text()?).filter(|why| !why.is_empty()))
}

pub(crate) fn read_object(bytes: &[u8]) -> Result<Object> {
    let (Kind::Object, mut input) = open(bytes)? else {
        return Reader::new(bytes).malformed("no object follows the addresses");
    };
    let (elf, dwo) = (input.bytes()?, input.bytes()?);
    Ok(Object { elf: elf.into(), dwo: (!dwo.is_empty()).then(|| dwo.into()) })
}

pub(crate) fn read_registers(bytes: &[u8], target: &dyn Target) -> Result<Registers> {
    Registers::read(&mut open(bytes)?.1, target.registers())
}

pub(crate) fn read_layout(bytes: &[u8]) -> Result<Vec<Placed>> {
    layout::read(&mut open(bytes)?.1)
}

pub(crate) fn read_function(
    bytes: &[u8],
    carried: Carried,
    registers: &Registers,
    target: &dyn Target,
) -> Result<Decoded> {
    let (kind, mut input) = open(bytes)?;
    let Kind::Function(_, stage) = kind else { return input.malformed("no function") };
    let Carried { mut metadata, facts } = carried;
    tables::read(&mut input, &mut metadata)?;
    let function = Function { stage, metadata, facts, ..Function::default() };
    let decoded = if stage.is_ir() {
        let mut context = function::Context { function, registers };
        source::read(&mut input, &mut context)?;
        Decoded { function: context.function, first_marker: 0 }
    } else {
        function::read(&mut input, function, registers, target)?
    };
    input.end().map(|()| decoded)
}

/// Decodes all that a bridge sent, and returns each function at each of its stages.
pub fn decode_stream(mut stream: &[u8], target: &dyn Target) -> crate::Result<Vec<Function>> {
    let mut registers = Registers::default();
    let mut carried = FxHashMap::default();
    let mut functions = Vec::new();
    while let Some(bytes) = wire::receive(&mut stream) {
        match read_kind(&bytes)? {
            Kind::Hello => drop(read_greeting(&bytes)?),
            Kind::Registers => registers = read_registers(&bytes, target)?,
            Kind::Function(number, _) => {
                let before = carried.remove(&number).unwrap_or_default();
                let function = read_function(&bytes, before, &registers, target)?.function;
                carried.insert(number, Carried::from(function.clone()));
                functions.push(function);
            }
            Kind::Layout => drop(read_layout(&bytes)?),
            Kind::Generating => drop(read_obstacle(&bytes)?),
            Kind::Object => drop(read_object(&bytes)?),
        }
    }
    Ok(functions)
}
