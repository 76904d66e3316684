//! `Graph::proves_equal` proves what optimisers do, and nothing that z3 refutes.

use crate::term::{Solver, Term};

fn proves(bits: u16, left: &str, right: &str) -> bool {
    let mut solver = Solver::default();
    let [left, right] = [left, right].map(|text| solver.value(&Term::parse(text)));
    solver.graph.proves_equal(left, right, bits)
}

#[test]
fn it_proves_common_rewrites() {
    for (bits, left, right) in [
        (64, "(sub (add (mul a 3) b) a)", "(add b (shl a 1))"),
        (32, "(add (sext 32 a) (low 32 b))", "(sub a (sub 0 b))"),
        (64, "(or (shl a 16) h)", "(add h (mul a 65536))"),
        (64, "(ashr (shl a 56) 56)", "(sext 8 a)"),
        (64, "(xor (and a b) -1)", "(or (xor a -1) (xor b -1))"),
        (64, "(xor (add a b) -1)", "(sub (sub -1 a) b)"),
        (64, "(ne (and a 4) 0)", "(low 1 (lshr a 2))"),
        (64, "(sge (sext 32 a) 0)", "(xor (lshr (low 32 a) 31) 1)"),
        (64, "(sle a b)", "(xor (slt b a) 1)"),
        (64, "(ugt h 9)", "(sge h 10)"),
        (64, "(select (slt a b) a b)", "(select (sge a b) b a)"),
        (64, "(select p (add a 1) a)", "(add a p)"),
        (32, "(mul (low 32 a) (sext 32 b))", "(mul b a)"),
        (32, "(lshr (add (sub a b) 4) 2)", "(add (lshr (sub a b) 2) 1)"),
        (128, "(integer_xor 128 (integer_xor 128 x y) y)", "x"),
    ] {
        assert!(proves(bits, left, right), "{left} and {right}");
    }
}

#[test]
fn it_does_not_prove_what_differs_on_one_input() {
    assert!(!proves(64, "(add a (eq b 81985529216486895))", "a"));
    assert!(!proves(64, "(sext 32 (add a 1))", "(add (sext 32 a) 1)"));
    assert!(!proves(64, "(lshr (add a 4) 2)", "(add (lshr a 2) 1)"));
    assert!(!proves(64, "(slt a b)", "(ult a b)"));
}

#[test]
fn the_solver_agrees_with_each_proof() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut solver = Solver::default();
    let terms: Vec<_> = (0..200).map(|at| Term::random(&mut random, 2 + at % 2)).collect();
    let values: Vec<_> = terms.iter().map(|term| solver.value(term)).collect();
    let mut proofs = 0;
    for (at, term) in terms.iter().enumerate() {
        for bits in [1, 3, 9, 33, 64] {
            let graph = &mut solver.graph;
            let mut is_new = |&other: &usize| {
                let (a, b) = (values[at], values[other]);
                !graph.agree(a, b, bits) && graph.proves_equal(a, b, bits)
            };
            if let Some(other) = (at.saturating_sub(40)..at).find(|other| is_new(other)) {
                let name = format!("{term:?} = {:?} in {bits} bits", terms[other]);
                solver.claim(&name, &term.smt(), &terms[other].smt(), bits);
                proofs += 1;
            }
        }
    }
    assert!(proofs > 100, "only {proofs} proofs");
    solver.prove();
}
