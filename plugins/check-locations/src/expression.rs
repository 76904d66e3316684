//! What a `DIExpression` means, given its operands' values.
//!
//! LLVM writes the same operator for IR operations of any width, so each number keeps its width.
//! Where the sign that was meant would change the result, there is no result.

use crate::machine::Machine;
use mirpipe_plugin_api::BinaryOp::{self, *};
use mirpipe_plugin_api::ir::{DebugForm, DebugValue, dw};
use mirpipe_plugin_api::value::{FloatOp, Format, Graph, Value};

/// The low bits of a term.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub value: Value,
    /// [`Self::ANY_WIDTH`] for a literal, which takes the width of what it meets.
    pub width: u16,
    /// The floating-point format in which the next operator reads it.
    float: Option<Format>,
}

impl Bits {
    const ANY_WIDTH: u16 = 0;

    pub fn literal(graph: &mut Graph, value: u64) -> Self {
        Self { value: graph.constant(value as i64), width: Self::ANY_WIDTH, float: None }
    }

    pub fn new(value: Value, width: u16) -> Self {
        Self { value, width: width.min(128), float: None }
    }

    pub fn known(self) -> u16 {
        if self.width == Self::ANY_WIDTH { 64 } else { self.width }
    }
}

pub enum Evaluated {
    Value(Bits),
    Address(Value),
}

/// `None` if the expression is malformed, or its meaning is uncertain.
pub fn evaluate(
    value: &DebugValue,
    operands: &[Bits],
    machine: &mut Machine<'_>,
) -> Option<Evaluated> {
    let mut stack = Vec::new();
    if matches!(value.form, DebugForm::Direct | DebugForm::Indirect) {
        stack.push(*operands.first()?);
    }
    // Whether an operator has run, and the address that the last one read.
    let (mut computes, mut read) = (false, None);
    for op in value.expression.ops() {
        match (op.code, op.args) {
            (
                dw::LLVM_FRAGMENT | dw::LLVM_TAG_OFFSET | dw::STACK_VALUE | dw::LLVM_ENTRY_VALUE,
                _,
            ) => {}
            (dw::LLVM_ARG, &[index]) => stack.push(*operands.get(usize::try_from(index).ok()?)?),
            (code, arguments) => {
                computes = true;
                read = if code == dw::DEREF { pointer(*stack.last()?) } else { None };
                let result = apply(code, arguments, &mut stack, machine)?;
                stack.push(result);
            }
        }
    }
    let (result, has) = (stack.pop()?, |code| value.expression.has(code));
    Some(match (has(dw::STACK_VALUE), value.form, read) {
        (true, DebugForm::Indirect, _) => return None,
        (true, ..) => Evaluated::Value(result),
        (false, DebugForm::Indirect, _) => Evaluated::Address(pointer(result)?),
        (false, _, Some(address)) => Evaluated::Address(address),
        (false, ..) if !computes => Evaluated::Value(result),
        // LLVM means an address by some of the rest, and a value by others.
        (false, ..) if has(dw::LLVM_CONVERT) || has(dw::LLVM_ENTRY_VALUE) => return None,
        (false, ..) => Evaluated::Address(pointer(result)?),
    })
}

/// Takes an operator's inputs from `stack`, and returns what it pushes.
fn apply(
    code: u64,
    arguments: &[u64],
    stack: &mut Vec<Bits>,
    machine: &mut Machine<'_>,
) -> Option<Bits> {
    let graph = &mut machine.terms.graph;
    let mut literal = |number| Bits::literal(graph, number);
    let (op, left, right) = match (code, arguments) {
        (dw::CONSTU | dw::CONSTS, &[number]) => return Some(literal(number)),
        (dw::LIT0..=dw::LIT31, _) => return Some(literal(code - dw::LIT0)),
        (dw::DUP, _) => return stack.last().copied(),
        (dw::SWAP, _) => return Some(stack.remove(stack.len().checked_sub(2)?)),
        (dw::DEREF, _) | (dw::DEREF_SIZE, &[1..=8]) => {
            let bytes = arguments.first().map_or(8, |&bytes| bytes as u16);
            return Some(Bits::new(machine.load(pointer(stack.pop()?)?, bytes), bytes * 8));
        }
        (dw::OVER, _) => return stack.get(stack.len().checked_sub(2)?).copied(),
        (dw::LLVM_CONVERT, &[width @ 1..=128, encoding]) => {
            return convert(graph, stack.pop()?, width as u16, encoding);
        }
        (dw::PLUS_UCONST, &[number]) => (Add, stack.pop()?, literal(number)),
        (dw::NOT, _) => (Xor, stack.pop()?, literal(u64::MAX)),
        (dw::NEG, _) => (Sub, literal(0), stack.pop()?),
        _ => {
            let (&(_, op), right) = (OPERATORS.iter().find(|it| it.0 == code)?, stack.pop()?);
            (op, stack.pop()?, right)
        }
    };
    binary(graph, op, left, right)
}

#[rustfmt::skip]
const OPERATORS: [(u64, BinaryOp); 17] = [
    (dw::PLUS, Add), (dw::MINUS, Sub), (dw::MUL, Mul), (dw::DIV, SDiv), (dw::MOD, URem),
    (dw::AND, And), (dw::OR, Or), (dw::XOR, Xor), (dw::SHL, Shl), (dw::SHR, LShr), (dw::SHRA, AShr),
    (dw::EQ, Eq), (dw::NE, Ne), (dw::LT, Ult), (dw::LE, Ule), (dw::GT, Ugt), (dw::GE, Uge),
];

fn convert(graph: &mut Graph, from: Bits, width: u16, encoding: u64) -> Option<Bits> {
    let (format, signed) = (Format::floating(width.into()), encoding == dw::ATE_SIGNED);
    let value = match (encoding, from.float) {
        (dw::ATE_FLOAT_BITS, _) => {
            return Some(Bits { float: Some(format?), ..Bits::new(from.value, width) });
        }
        (dw::ATE_FLOAT, Some(float)) => graph.convert(float, format?, from.value),
        (dw::ATE_FLOAT, None) => graph.convert(Format::Signed, format?, pointer(from)?),
        (_, Some(float)) if signed && width == 64 => {
            graph.convert(float, Format::Signed, from.value)
        }
        (_, Some(_)) => return None,
        (_, None) => graph.resize(from.value, from.known(), width, signed),
    };
    Some(Bits::new(value, width))
}

fn pointer(bits: Bits) -> Option<Value> {
    (bits.known() == 64).then_some(bits.value)
}

fn binary(graph: &mut Graph, op: BinaryOp, left: Bits, right: Bits) -> Option<Bits> {
    if let Some(format) = right.float {
        let all =
            [(Add, FloatOp::Add), (Sub, FloatOp::Sub), (Mul, FloatOp::Mul), (SDiv, FloatOp::Div)];
        let (_, op) = all.into_iter().find(|each| each.0 == op)?;
        return Some(Bits::new(graph.float(op, format, left.value, right.value), format.bits()));
    }
    let (width, widest) = (left.known().min(right.known()), left.width.max(right.width));
    let is_mixed = left.width != right.width && left.width.min(right.width) != Bits::ANY_WIDTH;
    let mut is_positive = |bits: Bits| {
        let low = graph.low(bits.value, width);
        graph.width(low) < width
    };
    let is_certain = match op {
        Add | Sub | Mul | And | Or | Xor | Shl => true,
        // The rest depend on bits that the narrower operand lacks.
        _ if is_mixed => false,
        URem | Ult | Ule | Ugt | Uge => is_positive(left) && is_positive(right),
        _ => true,
    };
    let width_of_result = if op.is_comparison() { Bits::ANY_WIDTH } else { width.min(widest) };
    (is_certain && widest <= 64)
        .then(|| Bits::new(graph.integer(op, width, left.value, right.value), width_of_result))
}
