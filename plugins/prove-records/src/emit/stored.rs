//! Describes the variables that were in memory at the capture, whether or not they still are.

use super::Emitter;
use crate::copies::CopyId;
use crate::displaced::Displaced;
use crate::memory::{Content, Lagging};
use crate::position::Position;
use crate::promoted::Promoted;
use crate::resolve::Resolver;
use crate::track::Description;
use mirpipe_analysis::source::{Cell, Step, Stores, is_call, unit_bits};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{Fragment, Scope, Var};
use mirpipe_plugin_api::value::Value;
use smallvec::SmallVec;
use std::ops::Range;

impl Emitter<'_> {
    /// Whether the instruction is a call of the function that has `var`, or is inlined there.
    pub(super) fn is_in_call(&self, index: u32, var: Var) -> bool {
        let metadata = self.body.metadata;
        let inlined_at = |scope: Scope| metadata[scope].inlined_at;
        let own = self.body.instruction(index).location.get();
        is_call(self.body, index)
            || own
                .is_some_and(|it| inlined_at(metadata[it].scope) != inlined_at(metadata[var].scope))
    }

    fn is_displaced(&self, copy: CopyId, index: u32) -> bool {
        self.displaced[copy].past_writes.binary_search(&index).is_ok() || self.sunk.contains(&index)
    }

    /// The value of a promoted piece, and the steps of the source that it serves.
    pub(super) fn promoted(
        &mut self,
        promoted: &Promoted,
        position: &Position,
        during: Option<&Position>,
        index: u32,
    ) -> (Value, Range<Step>) {
        let step = self.body.step(index);
        let at = |position: &Position| {
            promoted.cell.map_or((None, 0..Step::MAX), |(cell, _)| position.at(&cell.values))
        };
        let (term, served) = match during.map(at) {
            Some((_, served)) if served.is_empty() => Some(at(&position.after_call()))
                .filter(|it| it.0.is_none())
                .unwrap_or((None, served)),
            agreed => agreed.unwrap_or_else(|| at(position)),
        };
        if let Some((_, offset)) = promoted.cell.filter(|_| term.is_some() || served.is_empty()) {
            let bits = unit_bits(&self.body.metadata[promoted.var], promoted.fragment);
            let cell = self.value(promoted.copy, term, step);
            return (self.resolver.terms.graph.field(cell, offset as u16, bits), served);
        }
        let is_unwritten =
            |(cell, _): (&Cell, u64)| position.at(&cell.stores).0 == Some(Stores::FIRST);
        let is_recorded = promoted.is_tracked || promoted.cell.is_none_or(is_unwritten);
        let Displaced { past_writes, overtaken } = &self.displaced[promoted.copy];
        let is_overtaken = overtaken.binary_search(&index).is_ok();
        if !is_recorded || is_overtaken || self.is_displaced(promoted.copy, index) {
            return (Value::NOTHING, 0..0);
        }
        let (value, steps) = promoted.recorded.at(step);
        self.homes.until = self.homes.until.min(steps.end);
        let is_in_turn = promoted.is_tracked && past_writes.is_empty() && overtaken.is_empty();
        let value =
            promoted.trusted(&mut self.resolver, value.unwrap_or(Value::NOTHING), (position, step));
        (value, if is_in_turn { served } else { 0..0 })
    }

    /// Where a lagging variable's memory is at `step`, or nothing.
    fn address(&mut self, lagging: usize, step: Step) -> Value {
        let Lagging { copy, resident, framed, .. } = self.lagging[lagging];
        let framed = framed.map(|(leaf, _)| self.resolver.value(copy, Some(leaf), step));
        let Resolver { terms, frame, ghosts, .. } = &mut self.resolver;
        let address = framed.unwrap_or_else(|| terms.of(resident.object).0);
        let is_there = match framed {
            Some(_) => {
                let bits = resident.bits(self.body);
                !ghosts.are_in(&terms.graph, address)
                    && frame.is_at_rest(terms, address, (bits.end - bits.start).div_ceil(8), step)
            }
            // A variable-length array has no address until it is allocated.
            None => !resident.is_unsized(self.body) || terms.is_ready(address, step - 1),
        };
        if is_there { address } else { Value::NOTHING }
    }

    /// A variable's memory where that is up to date, and elsewhere the values that were stored.
    pub(super) fn in_memory(
        &mut self,
        lagging: usize,
        position: &Position,
        index: u32,
    ) -> Description {
        let object = self.address(lagging, self.body.step(index));
        let is_lost = object == Value::NOTHING && self.lagging[lagging].framed.is_some();
        let is_displaced = is_lost || self.is_displaced(self.lagging[lagging].copy, index);
        // Where the function has allocated the frame itself, LLVM knows that no call can read it.
        let (base, _) = self.resolver.terms.graph.strip(object, 64);
        let is_exposed = self.body.instruction(index).memory.reads_escaped
            && matches!(self.resolver.terms.leaf(base), Some(SourceValue::Parameter(_)));
        let (lagging, step) = (&mut self.lagging[lagging], self.body.step(index));
        let contents = lagging.contents(self.body, position, (index, is_displaced, is_exposed));
        let (resident, whole) = (lagging.resident, lagging.resident.bits(self.body));
        let mut parts = SmallVec::<[(Range<u64>, Option<Value>); 4]>::new();
        for (piece, content) in lagging.pieces.iter().zip(contents) {
            let value = match content {
                Content::Memory => None,
                Content::Term(term) => {
                    let cell = self.resolver.value(lagging.copy, term, step);
                    let (offset, bits) = (
                        piece.bits.start - piece.cell.bits.start,
                        piece.bits.end - piece.bits.start,
                    );
                    Some(self.resolver.terms.graph.field(cell, offset as u16, bits as u16))
                }
            };
            match parts.last_mut() {
                Some(last) if last.1 == value && value.is_none_or(|it| it == Value::NOTHING) => {
                    last.0.end = piece.bits.end
                }
                _ => parts.push((piece.bits.clone(), value)),
            }
        }
        let record = |(bits, value): (Range<u64>, Option<Value>)| {
            let part = Fragment { offset: bits.start, bits: bits.end - bits.start };
            let value = value.unwrap_or_else(|| {
                let terms = &mut self.resolver.terms;
                let address = terms.graph.offset(object, ((bits.start - whole.start) / 8) as i64);
                terms.graph.load(address, part.bits.div_ceil(8).min(u8::MAX.into()) as u8)
            });
            self.record(
                resident.var,
                if bits == whole { resident.fragment } else { Some(part) },
                value,
                step,
            )
        };
        parts.into_iter().map(record).collect()
    }
}
