//! Turns the ranges of the helper variables into what they stand for.

use mirpipe_analysis::helpers::{Key, Purpose, declaration, enclosing};
use mirpipe_analysis::is_inlined;
use mirpipe_analysis::source::name_digest;
use mirpipe_plugin_api::facts::{
    EntryValues, Indirect, IndirectRange, Indirections, Place, Point, Range, RemovedArgument, Span,
    VariableHistory,
};
use mirpipe_plugin_api::ir::{Flags, Function, Instruction, Operand, Scope, Var};
use mirpipe_plugin_api::{Formula, Op};
use rustc_hash::FxHashMap;

/// By scope and declaration, the one variable that has them.
type Declared<'a> = FxHashMap<(Scope, (&'a str, u32, u32)), Option<Var>>;

/// By the digest of a callee, the position and the ranges of each argument that was removed.
type Arguments<'a> = FxHashMap<u64, Vec<(u8, &'a [Range])>>;

pub fn resolve(
    function: &Function,
    helpers: &[VariableHistory],
    variables: &[VariableHistory],
) -> Indirections {
    let (metadata, mut declared) = (&function.metadata, Declared::default());
    for &VariableHistory { var, .. } in variables {
        let key = (metadata[var].scope, declaration(metadata, var));
        declared.entry(key).and_modify(|twice| *twice = None).or_insert(Some(var));
    }
    let (mut ranges, mut arguments) = (Vec::new(), Arguments::default());
    for helper in helpers {
        let find = |Key { outwards, declaration: (name, line, argument) }: &Key| {
            let scope = enclosing(metadata, metadata[helper.var].scope).nth(*outwards)?;
            *declared.get(&(scope, (name, *line, *argument)))?
        };
        match Purpose::of(metadata, helper.var) {
            Some(Purpose::Argument(callee, position)) => {
                arguments.entry(callee).or_default().push((position, &helper.ranges))
            }
            Some(Purpose::Variable { subject, fragment, values }) => {
                ranges.extend(helper.ranges.iter().filter_map(|range| {
                    let value = match values.get(constant(&range.place)?)? {
                        Indirect::Pointer(target, at) => Indirect::Pointer(find(target)?, *at),
                        Indirect::Removed(formula) => Indirect::Removed(formula.clone()),
                    };
                    Some(IndirectRange { var: find(&subject)?, fragment, span: range.span, value })
                }))
            }
            None => {}
        }
    }
    if function.fact::<EntryValues>().is_none() {
        ranges.retain(|range| matches!(range.value, Indirect::Pointer(..)));
    }
    Indirections {
        ranges: without_misread(function, ranges, variables),
        arguments: removed_arguments(function, &arguments),
    }
}

fn constant(place: &Place) -> Option<usize> {
    match place {
        Place::Constant(constant) => constant.words[0].try_into().ok(),
        Place::Value(formula) if let [Op::Const(number)] = *formula.ops() => number.try_into().ok(),
        _ => None,
    }
}

fn has_entry_value(place: &Place) -> bool {
    matches!(place, Place::Memory(it) | Place::Value(it) if it.ops().iter().any(|op| matches!(op, Op::Entry(_))))
}

/// Leaves out the code in which an inlined pointer may lead to an entry value. A debugger follows the
/// pointer in that frame, where gdb 13 misreads those.
fn without_misread(
    function: &Function,
    ranges: Vec<IndirectRange>,
    variables: &[VariableHistory],
) -> Vec<IndirectRange> {
    let is_inlined = |var: Var| is_inlined(function, function.metadata[var].scope);
    let mut misread = FxHashMap::<Var, Vec<Span>>::default();
    for history in variables.iter().filter(|it| !is_inlined(it.var)) {
        let own = history.ranges.iter().filter(|range| has_entry_value(&range.place));
        misread.insert(history.var, own.map(|range| range.span).collect());
    }
    for range in ranges.iter().filter(|range| !is_inlined(range.var)) {
        misread.entry(range.var).or_default().push(range.span);
    }
    misread.values_mut().for_each(|spans| *spans = union(std::mem::take(spans)));
    let safe = |range: IndirectRange| {
        let gaps = match range.value {
            Indirect::Pointer(target, _) if is_inlined(range.var) => misread.get(&target),
            _ => None,
        };
        let spans = without(range.span, gaps.map_or(&[], Vec::as_slice));
        spans.into_iter().map(move |span| IndirectRange { span, ..range.clone() })
    };
    ranges.into_iter().flat_map(safe).collect()
}

fn union(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, span| {
        let touches = next.start <= span.end;
        span.end = if touches { span.end.max(next.end) } else { span.end };
        touches
    });
    spans
}

/// The parts of `span` between the `gaps`, which are apart and in order.
fn without(span: Span, gaps: &[Span]) -> Vec<Span> {
    let gaps = gaps[gaps.partition_point(|gap| gap.end <= span.start)..].iter();
    let gaps = gaps.take_while(|gap| gap.start < span.end);
    let starts = [span.start].into_iter().chain(gaps.clone().map(|gap| gap.end));
    let ends = gaps.map(|gap| gap.start).chain([span.end]);
    starts
        .zip(ends)
        .map(|(start, end)| Span { start, end })
        .filter(|it| it.start < it.end)
        .collect()
}

fn removed_arguments(function: &Function, arguments: &Arguments) -> Vec<RemovedArgument> {
    let mut all = Vec::new();
    let code = function.insts().map(|it| it.1).filter(|it| it.emits_code());
    for (call, ordinal) in code.zip(0..).filter(|it| it.0.is(Flags::CALL)) {
        let Some(Operand::Symbol(callee)) = call.operands.first() else { continue };
        let own = arguments.get(&name_digest(&function.metadata[callee.name]));
        all.extend(own.into_iter().flatten().filter_map(|&(position, ranges)| {
            let value = during(function, (call, ordinal), ranges)?;
            Some(RemovedArgument { ordinal, position, value })
        }));
    }
    all
}

/// What `ranges` say while the callee runs.
fn during(
    function: &Function,
    (call, ordinal): (&Instruction, u32),
    ranges: &[Range],
) -> Option<Formula> {
    let is_tail = call.is(Flags::RETURN);
    let point = if is_tail { Point::before(ordinal) } else { Point::in_call(ordinal) };
    let range = ranges[..ranges.partition_point(|range| range.span.start <= point)].last()?;
    let formula = match range.place.clone() {
        Place::Register(reg) => Formula::reg(reg),
        Place::Memory(address) => address.load(8),
        Place::Value(formula) => formula,
        Place::Constant(constant) => Formula::constant(constant.words[0] as i64),
    };
    let is_inlined = is_inlined(function, function.metadata[call.location.get()?].scope);
    let lasts = |op: &Op| match op {
        Op::Reg(_) | Op::Slot(_) | Op::Load(_) => !is_tail,
        Op::Entry(_) => !is_inlined,
        _ => true,
    };
    (point < range.span.end && formula.ops().iter().all(lasts)).then_some(formula)
}

#[test]
fn a_span_loses_exactly_the_points_of_its_gaps() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut span = || {
        let start = random.u32(0..30);
        Span { start: Point(start), end: Point(start + random.u32(1..12)) }
    };
    let has =
        |spans: &[Span], at| spans.iter().filter(|it| (it.start..it.end).contains(&at)).count();
    for count in (0..5).cycle().take(500) {
        let (whole, gaps) = (span(), Vec::from_iter((0..count).map(|_| span())));
        let left = without(whole, &union(gaps.clone()));
        for at in (0..45).map(Point) {
            let expected = has(&[whole], at) == 1 && has(&gaps, at) == 0;
            assert_eq!(has(&left, at), usize::from(expected), "{whole:?} {gaps:?}");
        }
    }
}
