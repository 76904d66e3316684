//! The call-site values in an executable's DWARF, and their evaluation by gimli.

use std::collections::HashMap;
use std::ops::Range;

use gimli::{AttributeValue, EvaluationResult, Expression, Location, Operation, Value, ValueType};
use object::{Object, ObjectSection, SectionKind};

use crate::Result;

type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// Why an expression has no value.
pub(super) enum Failure {
    /// It reads something that the callee may change.
    Destroyed(String),
    Unreadable(String),
}

impl From<gimli::Error> for Failure {
    fn from(error: gimli::Error) -> Self {
        Failure::Unreadable(error.to_string())
    }
}

pub(super) type Reading = std::result::Result<u64, Failure>;

/// The caller's frame, as an expression sees it.
pub(super) trait Machine {
    fn register(&mut self, register: u16) -> Reading;
    fn entry_value(&mut self, register: u16) -> Reading;
    fn memory(&mut self, address: u64, size: u8) -> Reading;
    fn canonical_frame_address(&mut self) -> Reading;
}

/// A `DW_AT_call_value`.
pub(super) struct CallValue<'a> {
    unit: usize,
    expression: Expression<Reader<'a>>,
    frame_base: Option<Expression<Reader<'a>>>,
}

pub(super) struct CallSites<'a> {
    dwarf: gimli::Dwarf<Reader<'a>>,
    units: Vec<gimli::Unit<Reader<'a>>>,
    /// By the call's address or return address, then by register.
    values: HashMap<(Anchor, u16), CallValue<'a>>,
    /// The sections that a callee can write to.
    pub(super) writable: Vec<Range<u64>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Anchor {
    Call(u64),
    Return(u64),
}

impl<'a> CallSites<'a> {
    pub(super) fn read(executable: &'a [u8]) -> Result<Self> {
        let file = object::File::parse(executable)?;
        let dwarf = gimli::Dwarf::load(|id| {
            let data =
                file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
            data.map(|data| Reader::new(data, gimli::LittleEndian))
        })?;
        let writable = file
            .sections()
            .filter(|section| {
                matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData)
            })
            .filter(|section| !matches!(section.name(), Ok(".data.rel.ro" | ".got")))
            .map(|section| section.address()..section.address() + section.size())
            .collect();
        let mut headers = dwarf.units();
        let mut sites = CallSites { dwarf, units: Vec::new(), values: HashMap::new(), writable };
        while let Some(header) = headers.next()? {
            let unit = sites.dwarf.unit(header)?;
            sites.read_unit(&unit)?;
            sites.units.push(unit);
        }
        Ok(sites)
    }

    fn read_unit(&mut self, unit: &gimli::Unit<Reader<'a>>) -> Result<()> {
        let (mut frame_base, mut anchor) = (None, None);
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let expression = |name| entry.attr_value(name).and_then(|value| value.exprloc_value());
            let address = |name| {
                entry
                    .attr_value(name)
                    .and_then(|value| self.dwarf.attr_address(unit, value).ok()?)
            };
            match entry.tag() {
                gimli::DW_TAG_subprogram => frame_base = expression(gimli::DW_AT_frame_base),
                gimli::DW_TAG_call_site => {
                    let call = address(gimli::DW_AT_call_pc).map(Anchor::Call);
                    anchor = address(gimli::DW_AT_call_return_pc).map(Anchor::Return).or(call);
                }
                gimli::DW_TAG_call_site_parameter => {
                    let register = expression(gimli::DW_AT_location)
                        .and_then(|place| only_register(place, unit));
                    if let (Some(anchor), Some(register), Some(expression)) =
                        (anchor, register, expression(gimli::DW_AT_call_value))
                    {
                        let value = CallValue { unit: self.units.len(), expression, frame_base };
                        self.values.insert((anchor, register), value);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn value(&self, pc: u64, return_pc: u64, register: u16) -> Option<&CallValue<'a>> {
        [Anchor::Return(return_pc), Anchor::Call(pc)]
            .iter()
            .find_map(|&anchor| self.values.get(&(anchor, register)))
    }

    pub(super) fn evaluate(&self, value: &CallValue<'a>, machine: &mut impl Machine) -> Reading {
        let unit = &self.units[value.unit];
        let typed = |offset, bits| base_type(unit, offset).map(|kind| typed_value(kind, bits));
        let mut evaluation = value.expression.evaluation(unit.encoding());
        evaluation.set_max_iterations(10_000);
        let mut state = evaluation.evaluate()?;
        loop {
            state = match state {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresRegister { register, base_type } => evaluation
                    .resume_with_register(typed(base_type, machine.register(register.0)?)?),
                EvaluationResult::RequiresMemory { address, size, base_type, .. } => {
                    evaluation.resume_with_memory(typed(base_type, machine.memory(address, size)?)?)
                }
                EvaluationResult::RequiresEntryValue(inner) => {
                    let register = only_register(inner, unit).ok_or_else(|| unsupported(&inner))?;
                    evaluation
                        .resume_with_entry_value(Value::Generic(machine.entry_value(register)?))
                }
                EvaluationResult::RequiresFrameBase => {
                    let expression =
                        value.frame_base.ok_or_else(|| unsupported(&"a missing frame base"))?;
                    let base = CallValue { unit: value.unit, expression, frame_base: None };
                    evaluation.resume_with_frame_base(self.evaluate(&base, machine)?)
                }
                EvaluationResult::RequiresCallFrameCfa => {
                    evaluation.resume_with_call_frame_cfa(machine.canonical_frame_address()?)
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address)
                }
                EvaluationResult::RequiresIndexedAddress { index, .. } => {
                    evaluation.resume_with_indexed_address(self.dwarf.address(unit, index)?)
                }
                EvaluationResult::RequiresBaseType(offset) => {
                    evaluation.resume_with_base_type(base_type(unit, offset)?)
                }
                other => return Err(unsupported(&other)),
            }?;
        }
        match evaluation.as_result().first().map(|piece| &piece.location) {
            Some(&Location::Address { address }) => Ok(address),
            Some(Location::Value { value: Value::F32(real) }) => Ok(real.to_bits().into()),
            Some(Location::Value { value: Value::F64(real) }) => Ok(real.to_bits()),
            Some(Location::Value { value }) => Ok(value.to_u64(u64::MAX)?),
            Some(Location::Register { register }) => machine.register(register.0),
            other => Err(unsupported(&other)),
        }
    }
}

fn unsupported(what: &dyn std::fmt::Debug) -> Failure {
    Failure::Unreadable(format!("cannot evaluate {what:?}"))
}

fn typed_value(kind: ValueType, bits: u64) -> Value {
    let bytes = bits.to_le_bytes();
    Value::parse(kind, Reader::new(&bytes, gimli::LittleEndian)).unwrap_or(Value::Generic(bits))
}

fn only_register(
    expression: Expression<Reader<'_>>,
    unit: &gimli::Unit<Reader<'_>>,
) -> Option<u16> {
    match expression.operations(unit.encoding()).next() {
        Ok(Some(Operation::Register { register })) => Some(register.0),
        _ => None,
    }
}

fn base_type(
    unit: &gimli::Unit<Reader<'_>>,
    offset: gimli::UnitOffset,
) -> std::result::Result<ValueType, Failure> {
    if offset.0 == 0 {
        return Ok(ValueType::Generic);
    }
    let entry = unit.entry(offset)?;
    let size = entry.attr_value(gimli::DW_AT_byte_size).and_then(|size| size.udata_value());
    let found = match (entry.attr_value(gimli::DW_AT_encoding), size) {
        (Some(AttributeValue::Encoding(encoding)), Some(size)) => {
            ValueType::from_encoding(encoding, size)
        }
        _ => None,
    };
    found.ok_or_else(|| Failure::Unreadable("an unusual base type".into()))
}
