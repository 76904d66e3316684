//! Recomputes a loop's counter from another that LLVM has kept.

use crate::copies::CopyId;
use crate::resolve::Resolver;
use mirpipe_analysis::source::{Counter, Step};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::value::{BinaryOp, Value};
use smallvec::SmallVec;

/// A word that goes in steps of at most this is taken not to wrap around, which needs 2^50 of them.
const MAX_STEP: u64 = 1 << 13;

/// Whether a `phi` of `bits` that changes `by` so much has the low `width` bits of the iterations' number.
fn tells(by: i64, bits: u16, width: u16) -> bool {
    match bits {
        64 if by.count_ones() == 1 && by > 0 && by.ilog2() + u32::from(width) <= 64 => true,
        64 => (1..=MAX_STEP).contains(&by.unsigned_abs()),
        _ => (width..64).contains(&bits) && by.unsigned_abs() == 1,
    }
}

/// The value of a counter of `width` bits whose shadow, at `step`, is still in the header of its loop.
pub fn counted(
    resolver: &mut Resolver,
    copy: CopyId,
    (counter, width): (Counter, u16),
    step: Step,
) -> Option<Value> {
    let body = resolver.terms.body;
    let header = body.block_at(step);
    let [start, stride] =
        [counter.start, counter.stride].map(|it| resolver.value(copy, Some(it), step));
    let terms = &mut resolver.terms;
    let candidates: SmallVec<[_; 4]> = body
        .phis(header)
        .filter_map(|phi| {
            let (own, bits) = terms.of(SourceValue::Instruction(phi));
            let (first, next) = terms.recurrence(phi)?;
            let by = terms.graph.distance(own, next, bits)?;
            tells(by, bits, width).then(|| {
                ((terms.graph.as_constant(first).is_none(), by.unsigned_abs()), own, first, by)
            })
        })
        .collect();
    let &(_, own, first, by) = candidates.iter().min()?;
    let graph = &mut terms.graph;
    let gone = graph.binary(BinaryOp::Sub, own, first);
    let change = match graph.as_constant(stride) {
        Some(stride) if stride.checked_rem(by) == Some(0) => {
            graph.with_constant(BinaryOp::Mul, gone, stride / by)
        }
        _ => {
            let iterations = match by {
                -1 => graph.binary(BinaryOp::Sub, first, own),
                1.. if by.count_ones() == 1 => {
                    graph.with_constant(BinaryOp::AShr, gone, by.ilog2().into())
                }
                _ => graph.with_constant(BinaryOp::SDiv, gone, by),
            };
            graph.binary(BinaryOp::Mul, iterations, stride)
        }
    };
    let value = graph.binary(BinaryOp::Add, start, change);
    Some(graph.low(value, width)).filter(|&value| value != Value::NOTHING)
}
