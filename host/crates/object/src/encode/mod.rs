//! From one function's facts to DWARF expressions.

mod arguments;
#[cfg(test)]
mod debuggers;
mod expression;
mod float;
mod formula;
mod integer;
#[cfg(test)]
mod tests;
mod variable;

pub use expression::REMOVED_ARGUMENTS;
pub(crate) use expression::{BaseType, Expression, Hole};
pub(crate) use variable::Location;

use arguments::Parameter;
use formula::{Machine, Use};
use mirpipe_plugin_api::RegisterFile;
use mirpipe_plugin_api::facts::{
    self, CallSites, History, Indirections, Point, RemovedArgument, Span,
};
use mirpipe_plugin_api::ir::{Function, Label, Metadata, Scope, Sym, Var};
use rustc_hash::{FxHashMap, FxHashSet};

/// One function's variables, labels and call sites, not yet tied to addresses.
#[derive(Clone, Debug, Default)]
pub struct Encoded {
    pub(crate) name: String,
    pub(crate) variables: FxHashMap<Var, Location>,
    pub(crate) labels: Vec<(LabelKey, Point)>,
    /// `None` if no pass described the calls, which leaves LLVM's DIEs as they are.
    pub(crate) calls: Option<Vec<Call>>,
    /// The symbols whose addresses the loader cannot change.
    pub(crate) fixed: FxHashSet<Sym>,
}

/// What tells a label's DIE from the others in its function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LabelKey {
    pub name: Vec<u8>,
    pub line: u64,
    /// The line and column of each call that it was inlined through, innermost first.
    pub inlined_at: Vec<(u64, u64)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub ordinal: u32,
    pub callee: Option<String>,
    /// The callee among the placement's symbols.
    pub symbol: Sym,
    pub target: Option<Expression>,
    pub tail: bool,
    /// The arguments that have a value.
    pub parameters: Vec<Parameter>,
}

/// Encodes the `History` and `CallSites` facts of a final-stage function. A stack object is
/// addressed by its `base` and `base_offset`. What DWARF cannot express is left out.
pub fn encode(function: &Function, registers: &RegisterFile) -> Encoded {
    let machine = Machine { registers, frame: &function.frame.objects };
    let metadata = &function.metadata;
    let history = function.fact::<History>().unwrap_or_default();
    // A function's DIE covers its prologue too, which belongs to no scope.
    let emitted = function.insts().filter(|(_, it)| it.emits_code()).count() as u32;
    let all_code = [Span { start: Point::before(0), end: Point::before(emitted) }];

    let Indirections { ranges: mut indirect, arguments: removed } =
        function.fact().unwrap_or_default();
    indirect.sort_by_key(|range| range.var);

    let variables = history.variables.iter().filter_map(|history| {
        let variable = metadata.variables.get(history.var.index())?;
        let scope = if variable.scope == function.scope { &all_code[..] } else { &history.scope };
        let ranges = (&history.ranges[..], those_of(&indirect, history.var, |range| range.var));
        Some((history.var, variable::location(machine, variable, ranges, scope)))
    });
    let labels = history.labels.iter().filter_map(|&(it, at)| Some((key(metadata, it)?, at)));
    let calls = |sites: CallSites| {
        let removed = |site: &facts::CallSite| those_of(&removed, site.ordinal, |it| it.ordinal);
        sites.0.iter().map(|it| call(machine, metadata, it, removed(it))).collect()
    };
    Encoded {
        name: function.name.to_string(),
        variables: variables.collect(),
        labels: labels.collect(),
        calls: function.fact().map(calls),
        fixed: metadata.symbols.iter().filter(|it| it.fixed_address).map(|it| it.name).collect(),
    }
}

/// The items of `sorted` that have `wanted` as their `key`.
fn those_of<T, K: Ord>(sorted: &[T], wanted: K, key: impl Fn(&T) -> K) -> &[T] {
    let rest = &sorted[sorted.partition_point(|it| key(it) < wanted)..];
    &rest[..rest.partition_point(|it| key(it) == wanted)]
}

fn key(metadata: &Metadata, label: Label) -> Option<LabelKey> {
    let label = metadata.labels.get(label.index())?;
    let caller = |scope: Scope| {
        metadata.locations.get(metadata.scopes.get(scope.index())?.inlined_at.index())
    };
    let calls = std::iter::successors(caller(label.scope), |call| caller(call.scope));
    let calls = calls.take(metadata.scopes.len()).map(|it| (it.line.into(), it.column.into()));
    let name = metadata[label.name].as_bytes().to_vec();
    Some(LabelKey { name, line: label.line.into(), inlined_at: calls.collect() })
}

fn call(
    machine: Machine,
    metadata: &Metadata,
    site: &facts::CallSite,
    removed: &[RemovedArgument],
) -> Call {
    Call {
        ordinal: site.ordinal,
        callee: site.callee.get().map(|callee| metadata[callee].to_owned()),
        symbol: site.callee,
        target: site
            .target
            .as_ref()
            .and_then(|target| machine.value(target.ops(), 64, Use::Operand)),
        tail: site.tail,
        parameters: arguments::parameters(machine, &site.arguments, removed),
    }
}
