//! Which bits of each instruction can show in what the program does. The masks err towards fewer.

use mirpipe_analysis::source::{Body, is_call};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::value::mask;

/// By instruction, whether the program reads every bit of its result.
pub fn read_whole(body: &Body) -> Vec<bool> {
    let own = |index: u32| mask(body.instruction(index).bits.min(64) as u16) as u64;
    let mut demanded = vec![0; body.count()];
    let mut pending: Vec<u32> = body.instructions().collect();
    while let Some(user) = pending.pop() {
        for (position, &operand) in body.instruction(user).operands.iter().enumerate() {
            if let SourceValue::Instruction(index) = operand {
                let read = reads(body, user, position, demanded[user as usize]) & own(index);
                pending.extend((read & !demanded[index as usize] != 0).then_some(index));
                demanded[index as usize] |= read;
            }
        }
    }
    let is_whole = |(read, index): (u64, u32)| read != 0 && read == own(index);
    demanded.into_iter().zip(0..).map(is_whole).collect()
}

/// The bits of the operand at `position` that `user` reads, for its effects and its bits `wanted`.
fn reads(body: &Body, user: u32, position: usize, wanted: u64) -> u64 {
    let (instruction, opcode) = (body.instruction(user), body.opcode(user));
    let other = match instruction.operands.get(position ^ 1) {
        Some(SourceValue::Constant(constant)) => Some(constant.words[0]),
        _ => None,
    };
    let from = |bit: u32| u64::MAX.checked_shl(bit).unwrap_or(0);
    let (carried, shift) = (!from(u64::BITS - wanted.leading_zeros()), other.filter(|&by| by < 64));
    match opcode {
        _ if matches!(opcode, "store" | "ret" | "switch" | "br") || is_call(body, user) => u64::MAX,
        _ if wanted == 0 || instruction.bits > 64 => 0,
        "select" if position == 0 => u64::MAX,
        // Where a test has found a value equal to a constant, LLVM puts that constant into the arm.
        "select" if tests_equality(body, instruction.operands[0]) => 0,
        "phi" | "select" | "xor" | "trunc" | "zext" | "freeze" | "ptrtoint" | "inttoptr" => wanted,
        "sext" | "add" | "sub" | "getelementptr" => carried,
        "mul" => carried >> other.map_or(0, |factor| factor.trailing_zeros().min(63)),
        "and" => wanted & other.unwrap_or(0),
        "or" => wanted & !other.unwrap_or(0),
        "shl" | "lshr" | "ashr" if position == 1 => u64::MAX,
        "shl" => shift.map_or(carried, |by| wanted >> by),
        "lshr" | "ashr" => shift.map_or(from(wanted.trailing_zeros()), |by| wanted << by),
        "icmp slt" | "icmp ult" => from(other.map_or(0, u64::trailing_zeros)),
        "icmp sgt" | "icmp ugt" => from(other.map_or(0, u64::trailing_ones)),
        "icmp eq" | "icmp ne" | "load" => u64::MAX,
        "fadd" | "fsub" | "fmul" | "fdiv" | "sitofp" | "uitofp" => u64::MAX,
        "fptosi" | "fptoui" | "fpext" | "fptrunc" | "fneg" => u64::MAX,
        // An even divisor may become a shift or a mask.
        "sdiv" | "udiv" | "srem" | "urem" if other.is_some_and(|it| it & 1 == 1) => u64::MAX,
        _ if other.is_none() && opcode.starts_with("icmp") => u64::MAX,
        _ => 0,
    }
}

fn tests_equality(body: &Body, condition: SourceValue) -> bool {
    matches!(condition, SourceValue::Instruction(at) if matches!(body.opcode(at), "icmp eq" | "icmp ne" | "fcmp"))
}

/// By instruction, whether it is only tested for zero. LLVM may give such a `phi` any other number for an
/// input that is not zero.
pub fn only_tested(body: &Body) -> Vec<bool> {
    let mut is_tested = vec![true; body.count()];
    for user in body.instructions() {
        let is_zero =
            |it: &SourceValue| matches!(it, SourceValue::Constant(it) if it.words == [0; 2]);
        let tests = match body.opcode(user) {
            "icmp eq" | "icmp ne" => body.instruction(user).operands.iter().any(is_zero),
            opcode => opcode == "or",
        };
        computed_operands(body, user).for_each(|operand| is_tested[operand as usize] &= tests);
    }
    is_tested
}

pub fn computed_operands<'a>(body: &Body<'a>, user: u32) -> impl Iterator<Item = u32> + use<'a> {
    body.instruction(user).operands.iter().filter_map(|operand| match *operand {
        SourceValue::Instruction(index) => Some(index),
        _ => None,
    })
}
