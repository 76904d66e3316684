//! Turns the final debug instructions into each variable's ranges and each label's address.
//!
//! It assumes that a `DBG_VALUE` is right where it stands. A range then lasts until an assignment
//! to an overlapping fragment, an instruction that may change a register which it reads, or the
//! end of its block. It does not look at memory: whoever names a stack slot also ends its use.

mod indirect;
mod open;
mod trim;

use mirpipe_analysis::helpers::is_helper;
use mirpipe_analysis::{Scopes, place_of};
use mirpipe_plugin_api::facts::{
    EntryValues, History, Indirections, LayoutOrder, Place, Point, Range, Span, VariableHistory,
};
use mirpipe_plugin_api::ir::{
    DebugForm, DebugOperand, DebugValue, Fragment, Function, InstKind, Label, StackVariable, Var,
};
use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, RegisterFile, Result, Stage, Target};
use open::{OpenRanges, Rules};

/// The `history` pass.
pub struct HistoryPass {
    corrections: bool,
}

mirpipe_plugin_api::register_pass!(HistoryPass);

impl Pass for HistoryPass {
    fn info() -> PassInfo {
        PassInfo::new("history", "Computes each variable's ranges and each label's address", &[Stage::Final])
            .option("corrections", true, "End ranges where LLVM's would show a wrong value: in calls and while the frame changes")
            .uses::<LayoutOrder>()
            .uses::<EntryValues>()
            .provides::<History>()
            .provides::<Indirections>()
    }

    fn new(options: &Options) -> Result<Self> {
        Ok(Self { corrections: options.bool("corrections")? })
    }

    fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        let registers = target.registers();
        let rules = Rules {
            corrections: self.corrections,
            layout_order: function.fact::<LayoutOrder>().is_some(),
        };
        let (mut ranges, labels) = walk(function, registers, rules);
        let scopes = Scopes::new(function);
        add_stack_variables(function, registers, rules, scopes.end(), &mut ranges);
        let histories = ranges.into_iter().enumerate().filter_map(|(index, ranges)| {
            let var = Var::new(index);
            let scope = scopes.spans(function.metadata[var].scope);
            (!scope.is_empty()).then(|| VariableHistory {
                var,
                scope: scope.to_vec(),
                ranges: trim::finish(ranges, scope),
            })
        });
        let (helpers, variables): (Vec<_>, Vec<_>) =
            histories.partition(|history| is_helper(&function.metadata, history.var));
        if !helpers.is_empty() {
            let indirections = indirect::resolve(function, &helpers, &variables);
            output.count("indirect ranges", indirections.ranges.len());
            output.count("removed arguments", indirections.arguments.len());
            output.publish(&indirections);
        }
        let history = History { variables, labels };
        output
            .count("ranges", history.variables.iter().map(|variable| variable.ranges.len()).sum());
        output.count("labels", history.labels.len());
        output.publish(&history);
        Ok(())
    }
}

/// The untrimmed ranges by variable, and the labels' addresses.
fn walk(
    function: &Function,
    registers: &RegisterFile,
    rules: Rules,
) -> (Vec<Vec<Range>>, Vec<(Label, Point)>) {
    let mut open = OpenRanges::new(function, registers, rules);
    let mut labels = vec![None; function.metadata.labels.len()];
    let mut ordinal = 0;
    for block in function.block_ids() {
        for (_, instruction) in function.block_insts(block) {
            match &instruction.kind {
                // A resolved reference is followed by the value that it resolved to.
                InstKind::Value(value)
                    if value.form == DebugForm::InstrRef && rules.layout_order => {}
                InstKind::Value(value) if value.var != Var::NONE => open.assign(value, ordinal),
                InstKind::Label(mark) if mark.label != Label::NONE => {
                    labels[mark.label.index()] = Some(Point::before(ordinal));
                }
                InstKind::Code if instruction.emits_code() => {
                    open.execute(instruction, ordinal);
                    ordinal += 1;
                }
                _ => {}
            }
        }
        if !rules.layout_order {
            open.close_all(Point::before(ordinal));
        }
    }
    open.close_all(Point::before(ordinal));
    let labels = labels
        .into_iter()
        .enumerate()
        .filter_map(|(index, point)| Some((Label::new(index), point?)));
    (open.into_ranges(), labels.collect())
}

/// A variable that lives in a stack object is there throughout, unless a pass has followed it.
fn add_stack_variables(
    function: &Function,
    registers: &RegisterFile,
    rules: Rules,
    end: Point,
    ranges: &mut [Vec<Range>],
) {
    let unfollowed =
        |variable: &&StackVariable| !rules.layout_order || ranges[variable.var.index()].is_empty();
    let variables: Vec<_> = function.frame.variables.iter().filter(unfollowed).collect();
    variables.iter().for_each(|variable| ranges[variable.var.index()].clear());
    for StackVariable { var, slot, expression, .. } in variables {
        let value = DebugValue::new(
            *var,
            DebugForm::Indirect,
            expression.clone(),
            [DebugOperand::Slot(*slot)],
        );
        let fragment = expression.fragment();
        let ranges = &mut ranges[var.index()];
        let is_new = !ranges.iter().any(|range| Fragment::overlap(range.fragment, fragment));
        let place: Option<Place> = place_of(&value, rules.doubtful(), registers).filter(|_| is_new);
        ranges.extend(place.map(|place| Range {
            span: Span { start: Point::before(0), end },
            fragment,
            place,
        }));
    }
}
