//! From a function's facts to its report.

use mirpipe_plugin_api::facts::{History, Place, Point, Range, Span, VariableHistory};
use mirpipe_plugin_api::ir::{
    BasicBlock, Constant, Function, Inst, Instruction, Loc, Scope, Sym, Var, Variable,
};
use mirpipe_plugin_api::{Formula, Op, Target};
use mirpipe_report::{Detail, Extent, FunctionReport};
use mirpipe_target_x86::X86;

const LENGTH: u32 = 24;

/// A function of `LENGTH` instructions with one variable.
fn function(scope: Vec<Span>, ranges: Vec<Range>) -> Function {
    let mut function = Function::default();
    function.instructions.extend((0..LENGTH).map(|_| Instruction::default()));
    function
        .blocks
        .push(BasicBlock { insts: (0..LENGTH).map(Inst).collect(), ..Default::default() });
    function.metadata.variables.push(Variable {
        name: Sym::NONE,
        scope: Scope::NONE,
        location: Loc::NONE,
        line: 1,
        argument: 0,
        node: 0,
        bits: 64,
        signed: false,
    });
    let variables = vec![VariableHistory { var: Var(0), scope, ranges }];
    function.facts.set(&History { variables, labels: Vec::new() });
    function
}

#[test]
fn coverage_is_the_bytes_that_are_both_in_scope_and_in_some_range() {
    let target = X86;
    // Each instruction has four bytes, so a point inside a call is its fourth.
    let addresses: Vec<_> = (0..u64::from(LENGTH))
        .map(|index| Extent { start: index * 4, end: index * 4 + 4 })
        .collect();
    let byte = |point: Point| point.ordinal() * 4 + if point.is_in_call() { 3 } else { 0 };
    let holds = |span: &Span, at: u32| (byte(span.start)..byte(span.end)).contains(&at);
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let cuts: Vec<_> =
            (0..=LENGTH).filter(|_| random.u8(..3) == 0).map(Point::before).collect();
        let scope: Vec<_> =
            cuts.chunks_exact(2).map(|pair| Span { start: pair[0], end: pair[1] }).collect();
        let starts: Vec<_> = (0..2 * LENGTH).filter(|_| random.u8(..10) == 0).collect();
        let range = |start: u32| Range {
            span: Span { start: Point(start), end: Point(random.u32(start + 1..=2 * LENGTH)) },
            fragment: None,
            place: Place::Value(Formula::constant(0)),
        };
        let ranges: Vec<_> = starts.into_iter().map(range).collect();
        let in_scope = || (0..4 * LENGTH).filter(|&at| scope.iter().any(|span| holds(span, at)));
        let covered = in_scope().filter(|&at| ranges.iter().any(|range| holds(&range.span, at)));
        let expected = (in_scope().count() as u64, covered.count() as u64);

        let function = function(scope, ranges);
        let totals =
            FunctionReport::new(&function, &target, Some(&addresses), Detail::Totals).totals;
        assert_eq!((totals.scope_size, totals.covered), expected, "seed {seed}");
    }
}

#[test]
fn places_read_as_expressions() {
    let target = X86;
    let reg = |name| target.registers().find(name).unwrap();
    let (rsp, number) = (Formula::reg(reg("rsp")), Formula::constant);
    let entry = Formula::from(Op::Entry(reg("esi")));
    let half = Constant { words: [0.5f64.to_bits(), 0], bits: 64, float: true };
    let cases = [
        (Place::Register(reg("ah")), "$ah"),
        (Place::Memory(rsp.clone() + number(-8)), "[$rsp - 8]"),
        (Place::Value(rsp.load(4).sign_extend(32)), "= sext32(load32($rsp))"),
        (Place::Value((entry + number(1)) * number(1 << 20)), "= (entry($esi) + 1) * 0x100000"),
        (Place::Constant(half), "= 0.5"),
        (Place::Value(Op::Load(8).into()), "= load64(?)"),
    ];
    for (place, text) in cases {
        let span = Span { start: Point::before(0), end: Point::before(LENGTH) };
        let function = function(vec![span], vec![Range { span, fragment: None, place }]);
        let report = FunctionReport::new(&function, &target, None, Detail::Full);
        assert_eq!(report.variables[0].ranges[0].place, text);
    }
}
