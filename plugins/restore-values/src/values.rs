//! Emits each variable record at its place in source order.

use crate::arguments;
use crate::entries::{self, Entry};
use crate::homes::{Homes, is_argument_register, is_byval};
use crate::restore::express;
use crate::selected::{Selected, is_verbatim};
use mirpipe_analysis::expressions::computation;
use mirpipe_analysis::selection::{Context, Cursor, DagValue, Kind, Match, Order, Spot};
use mirpipe_plugin_api::facts::{Loss, Losses, RecordKind, SourceValue};
use mirpipe_plugin_api::ir::{
    DebugForm, DebugOperand, DebugValue, Expression, Fragment, Inst, Loc, Var, dw,
};
use mirpipe_plugin_api::{Anchor, Output, Result, Stage};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

/// Replaces LLVM's debug values.
pub fn emit(context: &Context, matches: &[Match], output: &mut Output) -> Result<()> {
    let selected = Selected::new(context);
    arguments::publish(context, &selected, output);
    let homes = Homes::new(context, &selected, matches);
    let mut emitter = Emitter {
        context,
        selected: &selected,
        homes: &homes,
        entries: Vec::with_capacity(context.dag.values.len()),
        variables: FxHashMap::default(),
        kept: FxHashSet::default(),
        losses: context.function.fact().unwrap_or_default(),
        restored: 0,
    };
    for block in 0..context.dag.blocks.len() {
        emitter.block(block, matches, output);
    }
    let Emitter { entries, kept, losses, restored, .. } = emitter;
    selected
        .replaced
        .iter()
        .filter(|inst| !kept.contains(inst))
        .for_each(|&inst| output.remove(inst));
    output.count("values restored", restored);
    output.publish(&losses);
    entries::insert(context, entries, output)
}

/// One variable's records so far in the current block.
#[derive(Default)]
struct Track {
    /// The last one's point.
    point: usize,
    /// The last one's index in the side table.
    value: Option<usize>,
    /// The entries that a later one may yet supersede.
    entries: SmallVec<[usize; 2]>,
    /// The fragments that stay at the function's start.
    arguments: SmallVec<[Option<Fragment>; 1]>,
}

struct Emitter<'a> {
    context: &'a Context<'a>,
    selected: &'a Selected,
    homes: &'a Homes,
    entries: Vec<Entry>,
    variables: FxHashMap<Var, Track>,
    /// LLVM's instructions that stay.
    kept: FxHashSet<Inst>,
    losses: Losses,
    restored: usize,
}

impl Emitter<'_> {
    fn block(&mut self, block: usize, matches: &[Match], output: &mut Output) {
        let Context { dag, layout, .. } = self.context;
        let mut cursor = Cursor::new(matches, layout.blocks[block].clone());
        let is_statement = |&at: &Order| {
            let node = &dag.nodes[at as usize];
            node.source.location != Loc::NONE && node.kind != Kind::Pure
        };
        let first_statement = dag.blocks[block].nodes.clone().find(is_statement);
        self.variables =
            FxHashMap::with_capacity_and_hasher(dag.blocks[block].values.len(), Default::default());
        for index in dag.blocks[block].values.clone() {
            let value = &dag.values[index];
            let Some(place) = cursor.place(value.order) else { break };
            if !self.selected.is_ours(block, value.var) || self.is_shadow(value.var) {
                continue;
            }
            let track = self.variables.entry(value.var).or_default();
            let previous = track.value.replace(index).map(|previous| dag.values[previous].record);
            if previous.is_some_and(|previous| {
                previous.operands == value.record.operands
                    && previous.expression == value.record.expression
            }) && self.selected.by_value[index].is_empty()
            {
                continue;
            }
            let at_entry = block == 0
                && track.entries.is_empty()
                && !track
                    .arguments
                    .iter()
                    .any(|&kept| Fragment::overlap(kept, value.record.expression.fragment()))
                && first_statement.is_none_or(|first| value.order <= first);
            if !(at_entry && self.keep_argument(index, place, output)) {
                self.record(block, index, place);
            }
        }
    }

    /// A shadow only shows which register LLVM gave a value.
    fn is_shadow(&self, var: Var) -> bool {
        let metadata = &self.context.function.metadata;
        &metadata[metadata[var].name] == RecordKind::SHADOW
    }

    /// Leaves a parameter's first location at the function's start, ahead of the prologue.
    fn keep_argument(&mut self, index: usize, place: Spot, output: &mut Output) -> bool {
        let Context { function, dag, layout, .. } = self.context;
        let value = &dag.values[index];
        if !matches!(value.operands[..], [only @ SourceValue::Parameter(_)] if !is_byval(self.context, only))
        {
            return false;
        }
        let mut any = false;
        for &inst in &self.selected.by_value[index] {
            let Some(theirs) = function[inst].debug_value() else { continue };
            if layout.after(inst, 0).is_none_or(|point| point > place.point) {
                continue;
            }
            any = true;
            match self
                .verbatim(value, theirs)
                .filter(|ours| !computation(&ours.expression).eq(computation(&theirs.expression)))
            {
                Some(ours) if matches!(theirs.operands[..], [DebugOperand::Reg(..)]) => {
                    output.insert_value(Anchor::Before(inst), ours, function[inst].location);
                }
                Some(_) => return false,
                None => drop(self.kept.insert(inst)),
            }
        }
        let track = self.variables.entry(value.var).or_default();
        track.point = place.point;
        track.arguments.push(value.record.expression.fragment());
        any
    }

    /// The record with LLVM's operands, and their widths spelled out.
    fn verbatim(&self, value: &DagValue, theirs: &DebugValue) -> Option<DebugValue> {
        is_verbatim(value, theirs)
            .then(|| express(self.context, self.homes, value, &theirs.operands, &|_| true))?
    }

    fn record(&mut self, block: usize, index: usize, place: Spot) {
        let Context { dag, layout, .. } = self.context;
        let value = &dag.values[index];
        // Among the instructions of one location, as in a macro, only LLVM knows the order.
        let location = dag.nodes[value.order as usize].source.location;
        let is_among_them = |&at: &usize| {
            (place.earliest..place.point).contains(&at)
                && layout.points[at]
                    .inst
                    .get()
                    .is_some_and(|inst| self.context.function[inst].location == location)
        };
        let theirs =
            self.selected.by_value[index].last().and_then(|&inst| layout.after(inst, block));
        let point = theirs.filter(is_among_them).unwrap_or(place.point);
        let track = self.variables.entry(value.var).or_default();
        track.point = track.point.max(point);
        let (point, fragment) = (track.point, value.record.expression.fragment());
        track.entries.retain(|&mut earlier| {
            let entry = &mut self.entries[earlier];
            let part = entry.value.expression.fragment();
            // One that is overwritten at once stays, for an instruction that LLVM moves from between.
            entry.superseded = entry.point > point && Fragment::overlap(part, fragment);
            !entry.superseded && entry.point > point
        });
        let pieces = self.pieces(index);
        let location = value.record.location;
        if pieces.iter().all(|piece| piece.expression.fragment() != fragment) {
            let whole = Expression::default().with_fragment(fragment);
            let undef = DebugValue::new(value.var, DebugForm::Direct, whole, [DebugOperand::Undef]);
            self.push(point, undef, location, false);
        }
        if pieces.is_empty() {
            self.lose(value);
        }
        for piece in pieces {
            self.place(block, point, value, piece);
        }
    }

    /// The value of a record, in several fragments if selection split it.
    fn pieces(&mut self, index: usize) -> SmallVec<[DebugValue; 1]> {
        let Context { function, dag, .. } = self.context;
        let value = &dag.values[index];
        let mut theirs = SmallVec::<[&DebugValue; 2]>::new();
        // Of several for one fragment the last is the best: an argument's copy, not its register.
        for each in self.selected.by_value[index]
            .iter()
            .rev()
            .filter_map(|&inst| function[inst].debug_value())
        {
            if theirs.iter().all(|later| later.expression.fragment() != each.expression.fragment())
            {
                theirs.push(each);
            }
        }
        if let [only] = theirs[..]
            && let Some(ours) = self.verbatim(value, only)
        {
            return smallvec![ours];
        }
        let narrow = value.operands.iter().any(|&operand| (1..32).contains(&dag.bits(operand)))
            || theirs.iter().any(|each| converts_narrow(each));
        let suspect = value
            .operands
            .iter()
            .any(|&operand| self.homes.is_suspect(operand) || is_byval(self.context, operand));
        let reliable = !theirs.is_empty()
            && !suspect
            && !theirs.iter().any(|each| may_be_wider(self.context, value, each))
            && (!narrow || theirs.iter().all(|each| ignores_width(each)));
        let is_constant =
            value.operands.iter().all(|each| matches!(each, SourceValue::Constant(_)));
        if (!reliable || is_constant)
            && let Some(ours) = express(self.context, self.homes, value, &[], &|_| true)
        {
            self.restored += usize::from(theirs.is_empty());
            return smallvec![ours];
        }
        theirs.into_iter().rev().filter(|_| reliable).cloned().collect()
    }

    /// Emits one piece of `record` at `point`, and again once its registers are all defined.
    fn place(&mut self, block: usize, point: usize, record: &DagValue, piece: DebugValue) {
        let Context { function, layout, .. } = self.context;
        let location = record.record.location;
        if piece.operands.iter().any(|&operand| is_argument_register(operand)) {
            return self.push(point, piece, location, true);
        }
        // A reference may stand before its definition, but cannot name a stack object.
        let refers = function.uses_instr_refs
            && !piece.operands.iter().any(|operand| matches!(operand, DebugOperand::Slot(_)));
        let ready = |operand| layout.after(self.context.definition(operand)?, block);
        let last = piece.operands.iter().filter_map(|&operand| ready(operand)).max();
        let Some(last) = last.filter(|&last| last > point && !refers) else {
            return self.push(point, piece, location, false);
        };
        let usable = |home| !is_argument_register(home) && ready(home).is_none_or(|at| at <= point);
        let meanwhile = express(self.context, self.homes, record, &[], &usable);
        match meanwhile.filter(|it| it.expression.fragment() == piece.expression.fragment()) {
            Some(recomputed) => self.push(point, recomputed, location, false),
            None => self.push(point, piece.clone(), location, true),
        }
        if last < layout.blocks[block].end {
            self.push(last, piece, location, false);
        }
    }

    fn push(&mut self, point: usize, value: DebugValue, location: Loc, is_early: bool) {
        self.variables.entry(value.var).or_default().entries.push(self.entries.len());
        self.entries.push(Entry { point, value, location, is_early, superseded: false });
    }

    fn lose(&mut self, value: &DagValue) {
        let Context { function, dag, .. } = self.context;
        let cause = if value.operands.contains(&SourceValue::Undef) {
            "optimised out in the IR"
        } else if value.invalid {
            "dead at instruction selection"
        } else {
            "dropped by instruction selection"
        };
        let blamed = value.operands.iter().find_map(|&operand| dag.node(operand));
        let location = blamed.unwrap_or(&dag.nodes[value.order as usize]).source.location;
        let line = location.get().map_or(0, |location| function.metadata[location].line);
        let loss =
            Loss { stage: Stage::Isel, cause: cause.into(), from: None, inst: Inst::NONE, line };
        self.losses.0.push((value.var, loss));
    }
}

/// Whether it has a narrow step. Selection may have spelled a wide value over a narrow register.
fn converts_narrow(value: &DebugValue) -> bool {
    value.expression.ops().any(|op| matches!((op.code, op.args), (dw::LLVM_CONVERT, [..32, _])))
}

/// Whether LLVM may compute `value` at a greater width than its operands in `theirs` have. Their
/// references look through a zero-extension, and nothing in the expression then tells of that.
fn may_be_wider(context: &Context, value: &DagValue, theirs: &DebugValue) -> bool {
    let widest = value.operands.iter().map(|&it| context.dag.bits(it)).max().unwrap_or(0);
    let is_narrower = |&it: &DebugOperand| (1..widest).contains(&context.bits(it).into());
    let first = computation(&theirs.expression).find(|op| op.code != dw::LLVM_ARG);
    first.is_some_and(|op| op.code != dw::LLVM_CONVERT || theirs.operands.len() > 1)
        && theirs.operands.iter().any(is_narrower)
}

/// Whether the low bits of its result depend only on the low bits of its operands.
fn ignores_width(value: &DebugValue) -> bool {
    let sees_upper_bits =
        [dw::SHR, dw::SHRA, dw::DIV, dw::MOD, dw::EQ, dw::NE, dw::LT, dw::LE, dw::GT, dw::GE];
    !value.expression.ops().any(|op| sees_upper_bits.contains(&op.code))
}
