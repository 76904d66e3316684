//! Random formulas and their values, for property tests.

use mirpipe_plugin_api::ir::Reg;
use mirpipe_plugin_api::value::{BinaryOp, FloatOp, Format, Formula, Graph, Op};

const INPUTS: u32 = 2;

pub fn random_formula(random: &mut fastrand::Rng, depth: u32) -> Formula {
    use BinaryOp::*;
    let bits = [1, 8, 16, 32][random.usize(..4)];
    let constants = [0, 1, -1, 4, 31, 255, 256, 0xffff_ffff, 1 << 32, i64::MIN, -128];
    let formats = [Format::Signed, Format::Float, Format::Double];
    match random.u32(if depth == 0 { 0..2 } else { 0..11 }) {
        0 => Formula::reg(Reg(random.u32(..INPUTS))),
        1 => Formula::constant(constants[random.usize(..constants.len())]),
        2 | 3 => random_formula(random, depth - 1).zero_extend(bits),
        4 => random_formula(random, depth - 1).sign_extend(bits),
        5 => {
            let op = [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div][random.usize(..4)];
            let op = Op::Float(op, formats[random.usize(1..3)]);
            random_formula(random, depth - 1).join(random_formula(random, depth - 1), op)
        }
        6 => {
            let from = random.usize(..3);
            let op = Op::Convert(formats[from], formats[(from + random.usize(1..3)) % 3]);
            random_formula(random, depth - 1).then(op)
        }
        _ => {
            let ops = [Add, Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, SDiv, URem, Ult, Slt, Eq];
            let op = ops[random.usize(..ops.len())];
            random_formula(random, depth - 1).binary(op, random_formula(random, depth - 1))
        }
    }
}

/// The value of `formula` when register `i` holds `inputs[i]`, unless it is undefined.
pub fn run(formula: &Formula, inputs: &[i64]) -> Option<i128> {
    let mut graph = Graph::default();
    let value = graph.evaluate(formula.ops(), |graph, op, address| match op {
        Op::Reg(reg) => graph.constant(inputs[reg.index()]),
        // Each byte of memory holds the low byte of the address that it is read from.
        Op::Load(bytes) => {
            let byte = graph.low(address, 8);
            graph.vector(8, &vec![byte; bytes.into()])
        }
        _ => unreachable!(),
    });
    let number = graph.as_wide_constant(value)?;
    Some(if formula.is_wide() { number as i128 } else { (number as i64).into() })
}
