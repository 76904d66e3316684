//! A moved instruction's ranges are proved against the assignments of the point that it came from.

use mirpipe_check_locations::{CheckLocations, RecordAssignments};
use mirpipe_mir::testing::Snippet;
use mirpipe_plugin_api::facts::{
    CallSites, History, LayoutOrder, Move, Moves, Place, Point, Range, Span, VariableHistory,
};
use mirpipe_plugin_api::ir::Var;
use mirpipe_plugin_api::{Formula, Target};
use mirpipe_target_x86::X86;

/// `c` is `$rdi`, and then `$rsi + 1`, which is computed after the first `NOOP`.
const BODY: &str = "bb.0:
    successors: %bb.1
    DBG_VALUE $rdi, $noreg, !12, !DIExpression(), debug-location !5
    NOOP debug-location !5
    $rax = LEA64r $rsi, 1, $noreg, 1, $noreg, debug-location !5
    DBG_VALUE $rax, $noreg, !12, !DIExpression(), debug-location !5
    NOOP debug-location !5
    bb.1:
    RET64 debug-location !5";

/// The verdict on `c` being `reg + offset` at the instruction `ordinal`. `moved` has the positions
/// in [`BODY`] of that instruction and of the assignment that it has passed.
fn verdict(ordinal: u32, (reg, offset): (&str, i64), moved: Option<[usize; 2]>) -> String {
    let mut test = Snippet::body(X86, BODY);
    test.run::<RecordAssignments>();
    let insts: Vec<_> = test.function.insts().map(|each| each.0).collect();
    let var: Var = test.function[insts[0]].debug_value().unwrap().var;
    let moved =
        moved.map(|at| Move { inst: insts[at[0]], passed: insts[at[1]], part: (var, None) });
    let span = Span { start: Point::before(ordinal), end: Point::before(ordinal + 1) };
    let value = Formula::reg(X86.registers().find(reg).unwrap()) + Formula::constant(offset);
    let ranges = vec![Range { span, fragment: None, place: Place::Value(value) }];
    let variables = vec![VariableHistory { var, scope: vec![span], ranges }];
    let facts = &mut test.function.facts;
    facts.set(&History { variables, labels: Vec::new() });
    facts.set(&CallSites(Vec::new()));
    facts.set(&LayoutOrder);
    facts.set(&Moves(Vec::from_iter(moved)));
    let output = test.run::<CheckLocations>();
    output.counts().map(|(name, _)| name.rsplit(' ').next().unwrap()).collect()
}

#[test]
fn a_hoisted_instruction_has_the_later_value() {
    assert_eq!(verdict(0, ("rsi", 1), None), "wrong");
    assert_eq!(verdict(0, ("rsi", 1), Some([1, 3])), "right");
    assert_eq!(verdict(0, ("rdi", 0), Some([1, 3])), "wrong");
    // The register gets that value only later.
    assert_eq!(verdict(0, ("rax", 0), Some([1, 3])), "wrong");
}

#[test]
fn a_sunk_instruction_has_the_earlier_value() {
    assert_eq!(verdict(2, ("rdi", 0), None), "wrong");
    assert_eq!(verdict(2, ("rdi", 0), Some([4, 3])), "right");
    assert_eq!(verdict(2, ("rax", 0), Some([4, 3])), "wrong");
}

#[test]
fn a_move_from_another_block_excuses_nothing() {
    assert_eq!(verdict(3, ("rdi", 0), Some([5, 3])), "wrong");
}
