//! From a function's facts to its report.

use crate::files::Files;
use crate::gaps::Gaps;
use crate::listing::instruction_text;
use crate::notation::Notation;
use crate::{
    ArgumentReport, CallReport, Extent, FunctionReport, LabelReport, Listing, RangeReport, Totals,
    VariableReport, names,
};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::{CallSite, CallSites, History, Point, Span, VariableHistory};
use mirpipe_plugin_api::ir::{Function, Label, Loc, Scope, ScopeKind, Var};

/// How much a report holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Only totals, which is all that a summary shows.
    #[default]
    Totals,
    /// Also each variable, label and call.
    Full,
    /// Also each instruction, with its source line.
    Listing,
}

impl FunctionReport {
    /// The report on the facts of `function`, without runs or findings. `addresses` has the bytes
    /// of each instruction that emits code, from the function's start; without it the report
    /// counts instructions.
    pub fn new(
        function: &Function,
        target: &dyn Target,
        addresses: Option<&[Extent]>,
        detail: Detail,
    ) -> Self {
        let code = function.insts().filter(|(_, instruction)| instruction.emits_code());
        let builder = Builder {
            function,
            notation: Notation { function, registers: target.registers() },
            target,
            files: Files::new(&function.metadata),
            locations: code.map(|(_, instruction)| instruction.location).collect(),
            addresses,
        };
        let count = addresses.map_or(builder.locations.len(), <[Extent]>::len);
        let history: History = function.fact().unwrap_or_default();
        let CallSites(calls) = function.fact().unwrap_or_default();
        let mut report = Self {
            name: function.name.to_string(),
            source_name: (detail >= Detail::Full)
                .then(|| names::source_name(&function.name))
                .flatten(),
            file: builder.files.of_scope(function.scope).into(),
            stage: function.stage,
            size: builder.address(Point::before(count as u32)),
            totals: builder.totals(&history, &calls),
            ..Self::default()
        };
        if detail >= Detail::Full {
            report.variables = builder.variables(&history);
            report.labels =
                history.labels.iter().map(|&(label, at)| builder.label(label, at)).collect();
            report.labels.sort_by_key(|label| (label.address, label.line));
            report.calls = calls.iter().map(|call| builder.call(call)).collect();
        }
        if detail >= Detail::Listing {
            report.listing = Listing::new(function, target, |point| builder.address(point));
        }
        report
    }
}

/// Parameters of one line compare equal, and so keep the order of their positions.
fn variable_order(variable: &VariableReport) -> impl Ord {
    let VariableReport { inlined, parameter, line, name, scope, .. } = variable;
    (inlined.len(), inlined, !parameter, line, (!parameter).then_some(name), scope)
}

struct Builder<'a> {
    function: &'a Function,
    notation: Notation<'a>,
    target: &'a dyn Target,
    files: Files<'a>,
    /// The location of each instruction that emits code.
    locations: Vec<Loc>,
    addresses: Option<&'a [Extent]>,
}

impl Builder<'_> {
    /// Counted in instructions, a point inside a call is the one after the call: a range that ends
    /// there holds at the call, and one that starts there does not.
    fn address(&self, point: Point) -> u64 {
        let Some(addresses) = self.addresses else {
            return u64::from(point.ordinal()) + u64::from(point.is_in_call());
        };
        match addresses.get(point.ordinal() as usize) {
            Some(call) if point.is_in_call() => call.end.saturating_sub(1),
            Some(instruction) => instruction.start,
            None => addresses.last().map_or(0, |last| last.end),
        }
    }

    fn extent(&self, span: Span) -> Extent {
        Extent { start: self.address(span.start), end: self.address(span.end) }
    }

    /// The size of a variable's scope, and how much of it has a range.
    fn coverage(&self, variable: &VariableHistory) -> (u64, u64) {
        let mut ranges = variable.ranges.iter().map(|range| self.extent(range.span)).peekable();
        let (mut size, mut covered, mut reach) = (0, 0, 0);
        for scope in variable.scope.iter().map(|&span| self.extent(span)) {
            size += scope.size();
            // Ranges come by start, so those seen cover everything from the last start to `reach`.
            covered += reach.min(scope.end).saturating_sub(scope.start);
            while let Some(range) = ranges.next_if(|range| range.start < scope.end) {
                let start = range.start.max(reach).max(scope.start);
                covered += range.end.min(scope.end).saturating_sub(start);
                reach = reach.max(range.end);
            }
        }
        (size, covered)
    }

    fn totals(&self, history: &History, calls: &[CallSite]) -> Totals {
        let arguments = || calls.iter().flat_map(|call| &call.arguments);
        let mut totals = Totals {
            variables: history.variables.len() as u64,
            labels: history.labels.len() as u64,
            calls: calls.len() as u64,
            arguments: arguments().count() as u64,
            described: arguments().filter(|argument| argument.value.is_ok()).count() as u64,
            ..Totals::default()
        };
        for (size, covered) in history.variables.iter().map(|each| self.coverage(each)) {
            totals.scope_size += size;
            totals.covered += covered;
            totals.located += u64::from(covered > 0);
        }
        totals
    }

    fn variables(&self, history: &History) -> Vec<VariableReport> {
        let gaps = Gaps::new(self.function, self.target, &self.files);
        let report = |each| VariableReport {
            gaps: gaps.of(each, |span| self.extent(span)),
            ..self.variable(each)
        };
        let declared = |var: Var| self.function.metadata.variables.get(var.index());
        let mut variables: Vec<_> = history.variables.iter().collect();
        variables.sort_by_key(|each| declared(each.var).map(|variable| variable.argument));
        let mut reports: Vec<_> = variables.into_iter().map(report).collect();
        // Ids depend on the order in which a reader met the metadata; this order does not.
        reports.sort_by(|a, b| variable_order(a).cmp(&variable_order(b)));
        reports
    }

    fn variable(&self, history: &VariableHistory) -> VariableReport {
        let metadata = &self.function.metadata;
        let Some(variable) = metadata.variables.get(history.var.index()) else {
            return VariableReport::default();
        };
        let (scope_size, covered) = self.coverage(history);
        let ranges = history.ranges.iter().map(|range| RangeReport {
            extent: self.extent(range.span),
            fragment: (range.fragment).map(|part| Extent {
                start: part.offset,
                end: part.offset.saturating_add(part.bits),
            }),
            place: names::within(&self.notation.place(&range.place)),
        });
        let (inlined, inlined_files) = self.inlined(variable.scope);
        VariableReport {
            name: metadata[variable.name].into(),
            file: self.files.of_variable(variable).into(),
            line: variable.line,
            parameter: variable.argument != 0,
            inlined,
            inlined_files,
            scope: history.scope.iter().map(|&span| self.extent(span)).collect(),
            scope_size,
            covered,
            ranges: ranges.collect(),
            gaps: Vec::new(),
        }
    }

    /// The inlined calls around `scope`, and their files.
    fn inlined(&self, scope: Scope) -> (Vec<String>, Vec<String>) {
        let metadata = &self.function.metadata;
        let info = |scope: Scope| metadata.scopes.get(scope.index());
        std::iter::successors(info(scope), |inner| info(inner.parent))
            .filter(|scope| scope.kind == ScopeKind::Subprogram)
            .filter_map(|scope| {
                let call = metadata[scope.inlined_at.get()?];
                let text = format!("{} at {}:{}", &metadata[scope.name], call.line, call.column);
                Some((text, metadata[call.file].to_owned()))
            })
            .collect()
    }

    fn label(&self, label: Label, point: Point) -> LabelReport {
        let metadata = &self.function.metadata;
        let Some(label) = metadata.labels.get(label.index()) else {
            return LabelReport::default();
        };
        let (inlined, inlined_files) = self.inlined(label.scope);
        LabelReport {
            file: self.files.of_scope(label.scope).into(),
            name: metadata[label.name].into(),
            line: label.line,
            inlined,
            inlined_files,
            address: self.address(point),
        }
    }

    fn call(&self, call: &CallSite) -> CallReport {
        let metadata = &self.function.metadata;
        let location = self.locations.get(call.ordinal as usize).and_then(|each| each.get());
        let arguments = call.arguments.iter().map(|argument| ArgumentReport {
            position: argument.position,
            register: self.notation.register(argument.reg),
            value: argument
                .value
                .as_ref()
                .ok()
                .map(|value| names::within(&self.notation.formula(value))),
            cause: argument.value.as_ref().err().map(|loss| loss.cause.to_string()),
            set_by: (argument.value.as_ref().err())
                .and_then(|loss| instruction_text(self.function, loss.inst, self.target)),
        });
        CallReport {
            address: self.address(Point::before(call.ordinal)),
            file: location.map_or("", |location| &metadata[metadata[location].file]).into(),
            line: location.map_or(0, |location| metadata[location].line),
            callee: call.callee.get().map(|name| metadata[name].into()),
            callee_source_name: names::source_name(&metadata[call.callee]),
            target: call
                .target
                .as_ref()
                .map(|target| names::within(&self.notation.formula(target))),
            tail: call.tail,
            arguments: arguments.collect(),
        }
    }
}
