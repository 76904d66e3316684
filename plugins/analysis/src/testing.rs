//! Random formulas and their plain evaluation, for property tests.

use mirpipe_plugin_api::ir::Reg;
use mirpipe_plugin_api::{BinaryOp, Formula, Op};

const INPUTS: u32 = 2;

pub fn random_formula(random: &mut fastrand::Rng, depth: u32) -> Formula {
    use BinaryOp::*;
    let bits = [1, 8, 16, 32][random.usize(..4)];
    let constants = [0, 1, -1, 4, 31, 255, 256, 0xffff_ffff, 1 << 32, i64::MIN, -128];
    match random.u32(if depth == 0 { 0..2 } else { 0..9 }) {
        0 => Formula::reg(Reg(random.u32(..INPUTS))),
        1 => Formula::constant(constants[random.usize(..constants.len())]),
        2 | 3 => random_formula(random, depth - 1).zero_extend(bits),
        4 => random_formula(random, depth - 1).sign_extend(bits),
        _ => {
            let ops = [Add, Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, SDiv, URem, Ult, Slt, Eq];
            let op = ops[random.usize(..ops.len())];
            random_formula(random, depth - 1).binary(op, random_formula(random, depth - 1))
        }
    }
}

/// The value of `formula` when register `i` holds `inputs[i]`, unless it is undefined.
pub fn run(formula: &Formula, inputs: &[i64]) -> Option<i64> {
    let mut stack = Vec::new();
    for &op in formula.ops() {
        let value = match op {
            Op::Const(constant) => constant,
            Op::Reg(reg) => inputs[reg.index()],
            Op::ZeroExtend(bits) => stack.pop()? & !(-1 << bits),
            Op::SignExtend(bits) => stack.pop()? << (64 - bits) >> (64 - bits),
            Op::Binary(op) => {
                let right = stack.pop()?;
                op.apply(stack.pop()?, right)?
            }
            _ => unreachable!(),
        };
        stack.push(value);
    }
    stack.pop()
}
