//! Proves the value language right with z3, which shares nothing with it.

mod prover;
mod term;

use mirpipe_plugin_api::value::{BinaryOp, FloatOp, Format, Graph, Node, Value};
use term::{Solver, Term};

const CONSTANTS: [&str; 6] = ["1", "-1", "255", "256", "4294967296", "-9223372036854775808"];
const COUNTS: [&str; 6] = ["1", "7", "8", "31", "32", "63"];

fn instances(rule: &str) -> Vec<String> {
    let parameters = [("K", CONSTANTS), ("J", CONSTANTS), ("N", COUNTS), ("M", COUNTS)];
    parameters.iter().filter(|it| rule.contains(it.0)).fold(
        vec![rule.into()],
        |all, (name, values)| {
            all.iter().flat_map(|text| values.map(|value| text.replace(name, value))).collect()
        },
    )
}

#[test]
fn each_rule_is_applied_and_true() {
    let mut solver = Solver::default();
    let rules = include_str!("rules.txt").lines().filter(|line| line.contains("=>"));
    for instance in rules.flat_map(instances) {
        let (left, right) = instance.split_once("=>").unwrap();
        let [left, right] = [left, right].map(Term::parse);
        assert_eq!(solver.value(&left), solver.value(&right), "{instance} is not applied");
        solver.claim(&instance, &left.smt(), &right.smt(), 128);
    }
    solver.prove();
}

#[test]
fn integers_of_each_width_are_the_solver_s() {
    let mut solver = Solver::default();
    for bits in [1, 7, 32, 64, 65, 100, 128] {
        let linear = ["add", "sub", "and", "or", "xor", "eq", "ne", "slt", "sle", "sgt", "sge"];
        for op in linear.into_iter().chain(["ult", "ule", "ugt", "uge"]) {
            solver.claim_normal_form(&Term::parse(&format!("(integer_{op} {bits} x y)")));
        }
        for count in [0, 1, 33, 63, 64, 65, 127].into_iter().filter(|&count| count < bits) {
            for op in ["shl", "lshr", "ashr"] {
                solver.claim_normal_form(&Term::parse(&format!("(integer_{op} {bits} x {count})")));
            }
        }
        solver
            .claim_normal_form(&Term::parse(&format!("(select p (low {bits} x) (low {bits} y))")));
    }
    solver.prove();
}

/// Solvers cannot prove wide products and quotients, but these are the same at every width.
#[test]
fn products_and_quotients_are_rust_s() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut graph = Graph::default();
    for _ in 0..20_000 {
        let bits = [3, 8, 32, 63, 64, 128][random.usize(..6)];
        let cut = |number: u128| number & (u128::MAX >> (128 - bits));
        let [a, b] = [(); 2].map(|()| cut(random.u128(..) >> random.u32(..128)));
        let [left, right] = [a, b].map(|number| graph.wide_constant(number));
        let signed = |number: u128| (number << (128 - bits)) as i128 >> (128 - bits);
        let results = [
            (graph.integer(BinaryOp::Mul, bits, left, right), Some(a.wrapping_mul(b))),
            (graph.integer(BinaryOp::URem, bits, left, right), a.checked_rem(b)),
            (graph.unsigned_quotient(bits, left, right), a.checked_div(b)),
            (
                graph.signed_remainder(bits, left, right),
                signed(a).checked_rem(signed(b)).map(|it| it as u128),
            ),
        ];
        assert_ne!(results[0].0, Value::NOTHING);
        for (value, expected) in results {
            if value != Value::NOTHING || (bits < 64 && b != 0) {
                assert_eq!(
                    graph.as_wide_constant(value),
                    expected.map(cut),
                    "{a} and {b} at {bits}"
                );
            }
        }
    }
}

#[test]
fn floating_point_and_vectors_have_their_values() {
    let mut graph = Graph::default();
    let [tenth, three] = [0.1f32, 3.0].map(|number| graph.constant(number.to_bits().into()));
    let product = graph.float(FloatOp::Mul, Format::Float, tenth, three);
    let double = graph.convert(Format::Float, Format::Double, product);
    assert_eq!(graph.as_constant(double), Some(f64::from(0.1f32 * 3.0).to_bits() as i64));
    let infinite = graph.float(FloatOp::Div, Format::Double, double, Value::ZERO);
    assert_eq!(graph.convert(Format::Double, Format::Signed, infinite), Value::NOTHING);

    let lanes = [(); 4].map(|()| graph.opaque(32, None));
    let vector = graph.vector(32, &lanes);
    for (&lane, index) in lanes.iter().zip(0..) {
        let found = graph.field(vector, 32 * index, 32);
        assert!(graph.proves_equal(found, lane, 64));
    }
}

#[test]
fn a_quotient_stays_one_unless_the_inverse_is_exact() {
    let mut solver = Solver::default();
    // The last is a power of two, whose inverse is too large for a float.
    for divisor in ["32 a 3.0", "64 a 0.1", "64 a 0.0", "32 a 1.4e-45"] {
        let value = solver.value(&Term::parse(&format!("(float_div {divisor})")));
        assert!(matches!(solver.graph.node(value), Node::Float(FloatOp::Div, ..)), "{divisor}");
    }
}

#[test]
fn normal_forms_widths_and_links_keep_their_meaning() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut solver = Solver::default();
    for _ in 0..300 {
        solver.claim_normal_form(&Term::random(&mut random, 3));
    }
    solver.prove();
}
