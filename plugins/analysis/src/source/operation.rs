//! What an IR instruction computes.

use super::OPAQUE_BITS;
use mirpipe_plugin_api::facts::{SourceInstruction, SourceValue};
use mirpipe_plugin_api::ir::Metadata;
use mirpipe_plugin_api::value::BinaryOp::{self, *};
use mirpipe_plugin_api::value::{FloatOp, Format, Graph, Value};

/// A value, and the width of its type.
pub type Sized = (Value, u16);

/// The value of an operand that is a number or an address, else nothing.
pub fn constant(graph: &mut Graph, operand: SourceValue) -> Sized {
    match operand {
        SourceValue::Constant(number) => {
            let [low, high] = number.words.map(|word| graph.constant(word as i64));
            (graph.pair(low, high), number.bits)
        }
        SourceValue::Global(name, offset) => {
            let symbol = graph.symbol(name);
            (graph.offset(symbol, offset), 64)
        }
        _ => (Value::NOTHING, 0),
    }
}

/// The result of `instruction`, if the language can express it in terms of its `operands`.
pub fn operation(
    graph: &mut Graph,
    metadata: &Metadata,
    instruction: &SourceInstruction,
    operands: &[Sized],
) -> Option<Value> {
    let bits = u16::try_from(instruction.bits).ok().filter(|bits| (1..=128).contains(bits))?;
    let opcode = &metadata[instruction.opcode];
    let value = match (opcode, operands) {
        _ if operands.iter().any(|operand| operand.1 == OPAQUE_BITS) => return None,
        ("getelementptr", [(base, _), indices @ ..]) => {
            element(graph, instruction, *base, indices)?
        }
        ("call", [arguments @ .., _]) => {
            let &SourceValue::Global(callee, 0) = instruction.operands.last()? else { return None };
            let name = metadata[callee].strip_prefix("llvm.")?.split('.').next()?;
            intrinsic(graph, name, bits, arguments)?
        }
        ("select", &[(condition, _), (yes, _), (no, _)]) => graph.select(condition, yes, no),
        (_, &[operand]) => unary(graph, opcode, operand, bits)?,
        (_, &[(left, from), (right, _)]) => binary(graph, opcode, from, left, right)?,
        _ => return None,
    };
    Some(graph.low(value, bits)).filter(|&value| value != Value::NOTHING)
}

fn element(
    graph: &mut Graph,
    instruction: &SourceInstruction,
    base: Value,
    indices: &[Sized],
) -> Option<Value> {
    let mut address = base;
    for (&(index, bits), &stride) in indices.iter().zip(&instruction.strides) {
        let index = graph.resize(index, bits, 64, true);
        let distance = graph.with_constant(Mul, index, stride);
        address = graph.binary(Add, address, distance);
    }
    Some(graph.offset(address, instruction.offset?))
}

fn unary(graph: &mut Graph, opcode: &str, (value, from): Sized, to: u16) -> Option<Value> {
    let format = |bits: u16| Format::floating(bits.into());
    Some(match opcode {
        "trunc" | "zext" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "freeze" => value,
        "sext" => graph.resize(value, from, to, true),
        "fneg" => {
            let sign = graph.wide_constant(1 << (to - 1));
            graph.integer(Xor, to, value, sign)
        }
        "fpext" | "fptrunc" => graph.convert(format(from)?, format(to)?, value),
        // A narrower unsigned number is a signed word too.
        "sitofp" | "uitofp" if from < 64 || (from == 64 && opcode == "sitofp") => {
            let word = graph.resize(value, from, 64, opcode == "sitofp");
            graph.convert(Format::Signed, format(to)?, word)
        }
        "fptosi" | "fptoui" if to < 64 || (to == 64 && opcode == "fptosi") => {
            graph.convert(format(from)?, Format::Signed, value)
        }
        _ => return None,
    })
}

fn binary(graph: &mut Graph, opcode: &str, bits: u16, left: Value, right: Value) -> Option<Value> {
    let mut float = |op| Some(graph.float(op, Format::floating(bits.into())?, left, right));
    let op = match opcode {
        "fadd" => return float(FloatOp::Add),
        "fsub" => return float(FloatOp::Sub),
        "fmul" => return float(FloatOp::Mul),
        "fdiv" => return float(FloatOp::Div),
        "udiv" => return Some(graph.unsigned_quotient(bits, left, right)),
        "srem" => return Some(graph.signed_remainder(bits, left, right)),
        "add" => Add,
        "sub" => Sub,
        "mul" => Mul,
        "sdiv" => SDiv,
        "urem" => URem,
        "and" => And,
        "or" => Or,
        "xor" => Xor,
        "shl" => Shl,
        "lshr" => LShr,
        "ashr" => AShr,
        "icmp eq" => Eq,
        "icmp ne" => Ne,
        "icmp slt" => Slt,
        "icmp sle" => Sle,
        "icmp sgt" => Sgt,
        "icmp sge" => Sge,
        "icmp ult" => Ult,
        "icmp ule" => Ule,
        "icmp ugt" => Ugt,
        "icmp uge" => Uge,
        _ => return None,
    };
    Some(graph.integer(op, bits, left, right))
}

fn intrinsic(graph: &mut Graph, name: &str, bits: u16, arguments: &[Sized]) -> Option<Value> {
    let mut choose = |relation: BinaryOp, a, b| {
        let holds = graph.integer(relation, bits, a, b);
        graph.select(holds, a, b)
    };
    Some(match (name, arguments) {
        ("smax", &[(a, _), (b, _)]) => choose(Sgt, a, b),
        ("smin", &[(a, _), (b, _)]) => choose(Slt, a, b),
        ("umax", &[(a, _), (b, _)]) => choose(Ugt, a, b),
        ("umin", &[(a, _), (b, _)]) => choose(Ult, a, b),
        ("expect", &[(a, _), ..]) => a,
        ("abs", &[(a, _), _]) => {
            let [negative, negated] = [(Slt, a, Value::ZERO), (Sub, Value::ZERO, a)]
                .map(|(op, left, right)| graph.integer(op, bits, left, right));
            graph.select(negative, negated, a)
        }
        ("fabs", &[(a, _)]) => graph.low(a, bits - 1),
        ("bswap", &[(a, _)]) => {
            let bytes: Vec<_> = (0..bits / 8).rev().map(|at| graph.field(a, 8 * at, 8)).collect();
            graph.vector(8, &bytes)
        }
        ("fshl" | "fshr", &[(high, _), (low, _), (count, _)]) => {
            let count =
                graph.as_constant(count).filter(|count| (1..bits.into()).contains(count))?;
            let up = if name == "fshl" { count } else { i64::from(bits) - count };
            let [up, down] = [up, i64::from(bits) - up].map(|count| graph.constant(count));
            let (high, low) =
                (graph.integer(Shl, bits, high, up), graph.integer(LShr, bits, low, down));
            graph.integer(Or, bits, high, low)
        }
        _ => return None,
    })
}
