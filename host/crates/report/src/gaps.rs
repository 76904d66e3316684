//! Where in its scope a variable has no range, and why.

use crate::files::Files;
use crate::listing::instruction_text;
use crate::{Blame, Extent, Gap};
use mirpipe_plugin_api::facts::{Loss, Losses, Point, Span, VariableHistory};
use mirpipe_plugin_api::ir::{Function, Inst, Loc, Var};
use mirpipe_plugin_api::{Stage, Target};

pub(crate) struct Gaps<'a> {
    function: &'a Function,
    target: &'a dyn Target,
    files: &'a Files<'a>,
    /// The instructions that emit code.
    code: Vec<Inst>,
    /// The losses in final code, by variable and start.
    losses: Vec<(Var, Point, Loss)>,
}

impl<'a> Gaps<'a> {
    pub fn new(function: &'a Function, target: &'a dyn Target, files: &'a Files<'a>) -> Self {
        let Losses(all) = function.fact().unwrap_or_default();
        let mut losses: Vec<_> =
            all.into_iter().filter_map(|(var, loss)| Some((var, loss.from?, loss))).collect();
        losses.sort_by_key(|&(var, from, _)| (var, from));
        let code = function.insts().filter(|(_, instruction)| instruction.emits_code());
        Self { function, target, files, code: code.map(|(inst, _)| inst).collect(), losses }
    }

    /// The gaps of a variable, split wherever the cause changes.
    pub fn of(&self, history: &VariableHistory, extent: impl Fn(Span) -> Extent) -> Vec<Gap> {
        let losses = &self.losses[self.losses.partition_point(|loss| loss.0 < history.var)..];
        let losses = &losses[..losses.partition_point(|loss| loss.0 == history.var)];
        let declared = self.function.metadata.variables.get(history.var.index());
        let file = declared.map_or("", |variable| self.files.of_variable(variable));
        let mut gaps = Vec::new();
        for Span { mut start, end } in uncovered(history) {
            while start < end {
                let (before, after) =
                    losses.split_at(losses.partition_point(|loss| loss.1 <= start));
                let span = Span { start, end: after.first().map_or(end, |next| next.1.min(end)) };
                let blame = before.last().map_or_else(
                    || self.unexplained(history, start),
                    |loss| self.blame(&loss.2, file),
                );
                gaps.push(Gap {
                    extent: extent(span),
                    lines: self.lines(history.var, file, span),
                    blame,
                });
                start = span.end;
            }
        }
        gaps.retain(|gap| gap.extent.size() > 0);
        gaps
    }

    /// `home` is the file of the variable.
    fn blame(&self, loss: &Loss, home: &'a str) -> Blame {
        let inst = if loss.stage == Stage::Final { loss.inst } else { Inst::NONE };
        let instruction = instruction_text(self.function, inst, self.target);
        let file = self.file(inst).or_else(|| self.files.of_line(loss.line, home));
        Blame {
            stage: loss.stage,
            pass: None,
            cause: loss.cause.to_string(),
            instruction,
            file: file.unwrap_or_default().into(),
            line: file.map_or(0, |_| loss.line),
        }
    }

    fn file(&self, inst: Inst) -> Option<&'a str> {
        let location = self.function.instructions.get(inst.index())?.location.get()?;
        Some(&self.function.metadata[self.function.metadata[location].file])
    }

    /// The blame for a gap that no pass has explained.
    fn unexplained(&self, history: &VariableHistory, start: Point) -> Blame {
        let ended = history.ranges.iter().any(|range| range.span.end == start);
        let last = (start.0.checked_sub(1).filter(|_| ended))
            .and_then(|at| self.code.get(Point(at).ordinal() as usize));
        let cause = if ended {
            "its range ends, and no DBG_VALUE follows"
        } else {
            "no DBG_VALUE reaches this code"
        };
        let location = last.and_then(|&inst| self.function[inst].location.get());
        Blame {
            stage: Stage::Final,
            pass: None,
            file: last.and_then(|&inst| self.file(inst)).unwrap_or_default().into(),
            cause: cause.into(),
            instruction: last.and_then(|&inst| instruction_text(self.function, inst, self.target)),
            line: location.map_or(0, |location| self.function.metadata[location].line),
        }
    }

    /// The lines of `file` in `span`, where code inlined into the variable's function counts
    /// as the line of its call.
    fn lines(&self, var: Var, file: &str, span: Span) -> Vec<u32> {
        let metadata = &self.function.metadata;
        let Some(variable) = metadata.variables.get(var.index()) else { return Vec::new() };
        let inlined_at = |scope: mirpipe_plugin_api::ir::Scope| {
            metadata.scopes.get(scope.index()).map_or(Loc::NONE, |scope| scope.inlined_at)
        };
        let own_line = |&inst: &Inst| {
            let mut calls = std::iter::successors(self.function[inst].location.get(), |&at| {
                inlined_at(metadata[at].scope).get()
            });
            calls
                .find(|&at| inlined_at(metadata[at].scope) == inlined_at(variable.scope))
                .filter(|&at| &metadata[metadata[at].file] == file)
                .map(|at| metadata[at].line)
        };
        let code = self
            .code
            .get(span.start.ordinal() as usize..span.end.0.div_ceil(2) as usize)
            .unwrap_or(&[]);
        let mut lines: Vec<u32> =
            code.iter().filter_map(own_line).filter(|&line| line != 0).collect();
        lines.sort_unstable();
        lines.dedup();
        lines
    }
}

/// The parts of a variable's scope that no range touches.
fn uncovered(history: &VariableHistory) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut ranges = history.ranges.iter().map(|range| range.span).peekable();
    let mut reach = Point(0);
    for scope in &history.scope {
        reach = reach.max(scope.start);
        while let Some(range) = ranges.next_if(|range| range.start < scope.end) {
            spans.push(Span { start: reach, end: range.start });
            reach = reach.max(range.end);
        }
        spans.push(Span { start: reach, end: scope.end });
    }
    spans.retain(|span| span.start < span.end);
    spans
}
