//! Joins a variable's ranges and fits them to its scope.

use mirpipe_plugin_api::facts::{Range, Span};

/// Joins the ranges that continue one another, drops those outside `scope`, and cuts the rest
/// back to it at both ends. A range may bridge a gap in the scope, which keeps lists short.
pub fn finish(mut ranges: Vec<Range>, scope: &[Span]) -> Vec<Range> {
    ranges.retain(|range| range.span.start < range.span.end);
    ranges.sort_by_key(|range| (range.fragment, range.span.start));
    ranges.dedup_by(|next, range| {
        let continues = range.span.end == next.span.start
            && range.fragment == next.fragment
            && range.place == next.place;
        if continues {
            range.span.end = next.span.end;
        }
        continues
    });
    ranges.retain_mut(|range| clip(range.span, scope).map(|span| range.span = span).is_some());
    ranges.sort_by_key(|range| range.span.start);
    ranges
}

fn clip(span: Span, scope: &[Span]) -> Option<Span> {
    let from = scope.partition_point(|part| part.end <= span.start);
    let to = scope.partition_point(|part| part.start < span.end);
    let touched = scope.get(from..to)?;
    Some(Span {
        start: span.start.max(touched.first()?.start),
        end: span.end.min(touched.last()?.end),
    })
}
