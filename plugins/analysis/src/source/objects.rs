//! What a function does with the memory of its own stack objects and pointer parameters.

use super::Body;
use crate::expressions::{computation, computes};
use mirpipe_plugin_api::facts::{RecordKind, SourceRecord, SourceValue};
use mirpipe_plugin_api::ir::{Fragment, Var, dw};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// An `alloca` or a parameter, and the bytes past it if they are a constant.
type Pointer = (SourceValue, Option<i64>);

/// A store, or a call of `memset` or `memcpy`.
#[derive(Clone, Debug)]
pub struct Store {
    /// The instruction.
    pub index: u32,
    /// The bits of the object that it writes, if those are always the same.
    pub bits: Option<Range<u64>>,
}

/// The uses of one object's address.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    /// The stores to it, in order.
    pub stores: Vec<Store>,
    /// The instructions that let the address out of sight, each with the operand's position.
    pub escapes: Vec<(u32, usize)>,
    /// Whether the function itself reads it.
    pub is_loaded: bool,
}

/// A variable, or a part of one, that lives at the start of an object.
#[derive(Clone, Copy, Debug)]
pub struct Resident {
    /// The variable.
    pub var: Var,
    /// Its part.
    pub fragment: Option<Fragment>,
    /// The `alloca` or parameter.
    pub object: SourceValue,
    /// Whether LLVM notes what becomes of the stores to it.
    pub is_tracked: bool,
}

impl Resident {
    /// The bits of the variable that it is.
    pub fn bits(&self, body: &Body) -> Range<u64> {
        bits_of(body, self.var, self.fragment)
    }

    /// Whether it is a variable-length array, which is shown whole or not at all.
    pub fn is_unsized(&self, body: &Body) -> bool {
        body.metadata[self.var].bits == 0 && self.fragment.is_none()
    }
}

/// The bits of `var` that `fragment` selects. A type of unknown size is taken for a word.
pub fn bits_of(body: &Body, var: Var, fragment: Option<Fragment>) -> Range<u64> {
    let whole = Some(body.metadata[var].bits).filter(|&bits| bits > 0).unwrap_or(64);
    fragment.map_or(0..whole, |it| it.offset..it.offset.saturating_add(it.bits))
}

/// The objects of one function.
pub struct Objects {
    /// The variables in them.
    pub residents: Vec<Resident>,
    uses: FxHashMap<SourceValue, Uses>,
    /// By instruction, where it points.
    pointers: Vec<Option<Pointer>>,
}

impl Objects {
    /// The objects of `body` that hold variables.
    pub fn new(body: &Body) -> Self {
        let mut residents = FxHashMap::<(Var, SourceValue), Resident>::default();
        for resident in body.records().filter_map(|(_, record)| resident(body, record)) {
            let known = residents.entry((resident.var, resident.object)).or_insert(resident);
            if resident.bits(body).end > known.bits(body).end {
                *known = resident;
            }
        }
        let mut residents: Vec<_> = residents.into_values().collect();
        residents.sort_by_key(|resident| (resident.var, resident.fragment));
        let uses = residents.iter().map(|resident| (resident.object, Uses::default())).collect();
        let mut objects = Self { residents, uses, pointers: vec![None; body.count()] };
        if !objects.residents.is_empty() {
            body.instructions()
                .for_each(|index| objects.pointers[index as usize] = objects.result(body, index));
            body.instructions().for_each(|index| objects.note_uses(body, index));
        }
        for resident in objects.residents.iter().filter(|it| it.is_unsized(body)) {
            let uses = objects.uses.entry(resident.object).or_default();
            uses.stores.iter_mut().for_each(|store| store.bits = None);
        }
        objects
    }

    /// The uses of the object of a resident.
    pub fn uses(&self, resident: &Resident) -> &Uses {
        &self.uses[&resident.object]
    }

    /// Whether `operand` points into one of the objects.
    pub fn is_inside(&self, operand: SourceValue) -> bool {
        self.pointer(operand).is_some()
    }

    fn pointer(&self, operand: SourceValue) -> Option<Pointer> {
        match operand {
            SourceValue::Instruction(index) => self.pointers[index as usize],
            _ => self.uses.contains_key(&operand).then_some((operand, Some(0))),
        }
    }

    fn result(&self, body: &Body, index: u32) -> Option<Pointer> {
        let (instruction, own) = (body.instruction(index), SourceValue::Instruction(index));
        match body.opcode(index) {
            "alloca" => self.uses.contains_key(&own).then_some((own, Some(0))),
            "getelementptr" => {
                let (object, before) = self.pointer(*instruction.operands.first()?)?;
                let added = instruction.offset.filter(|_| instruction.strides.is_empty());
                Some((object, before.zip(added).and_then(|(a, b)| a.checked_add(b))))
            }
            _ => None,
        }
    }

    fn note_uses(&mut self, body: &Body, index: u32) {
        let instruction = body.instruction(index);
        let intrinsic =
            body.callee(index).strip_prefix("llvm.").and_then(|it| it.split('.').next());
        for (position, &operand) in instruction.operands.iter().enumerate() {
            let Some((object, offset)) = self.pointer(operand) else { continue };
            let uses = self.uses.entry(object).or_default();
            match (intrinsic.unwrap_or(body.opcode(index)), position) {
                ("store", 1) | ("memset" | "memcpy" | "memmove", 0) => {
                    let start =
                        offset.and_then(|offset| u64::try_from(offset).ok()?.checked_mul(8));
                    let size =
                        Some(u64::from(instruction.memory.stored) * 8).filter(|&size| size > 0);
                    let bits =
                        start.zip(size).map(|(start, size)| start..start.saturating_add(size));
                    uses.stores.push(Store { index, bits });
                }
                ("load", 0) | ("memcpy" | "memmove", 1) => uses.is_loaded = true,
                ("getelementptr" | "lifetime" | "icmp eq" | "icmp ne", _) => {}
                _ => uses.escapes.push((index, position)),
            }
        }
    }
}

pub(super) fn resident(body: &Body, record: &SourceRecord) -> Option<Resident> {
    let (var, object) = match record.kind {
        RecordKind::Assign(var) => (var, record.address),
        RecordKind::Declare(var) if !computes(&record.expression) => {
            (var, *record.operands.first()?)
        }
        RecordKind::Value(var)
            if computation(&record.expression).map(|op| op.code).eq([dw::DEREF]) =>
        {
            (var, *record.operands.first()?)
        }
        _ => return None,
    };
    let is_object = match object {
        SourceValue::Instruction(index) => body.opcode(index) == "alloca",
        other => matches!(other, SourceValue::Parameter(_)),
    };
    let is_tracked = matches!(record.kind, RecordKind::Assign(_));
    let resident = Resident { var, fragment: record.expression.fragment(), object, is_tracked };
    (is_object && !resident.bits(body).is_empty()).then_some(resident)
}

/// The pieces into which the ends of `ranges` cut `whole`, in order.
pub fn pieces(whole: &Range<u64>, ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let ends = ranges.flat_map(|range| [range.start, range.end]).filter(|end| whole.contains(end));
    let mut cuts: Vec<u64> = ends.chain([whole.start, whole.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    cuts.windows(2).map(|cut| cut[0]..cut[1]).collect()
}
