//! Between debug records and values.

use super::{OPAQUE_BITS, Sized};
use crate::expressions::{computation, convert, rewrite_arguments};
use crate::{Doubtful, Input, Lowered, lower, raise};
use mirpipe_plugin_api::facts::{Place, SourceRecord};
use mirpipe_plugin_api::ir::{
    DebugForm, DebugOperand, DebugValue, Expression, Fragment, Reg, Var, Variable, dw,
};
use mirpipe_plugin_api::value::{Formula, Graph, Op, Value};

/// The width of a variable or of a fragment of it. A type of unknown size is taken for a word.
pub fn unit_bits(variable: &Variable, fragment: Option<Fragment>) -> u16 {
    match fragment.map_or(variable.bits, |fragment| fragment.bits) {
        0 => 64,
        bits => bits.min(OPAQUE_BITS.into()) as u16,
    }
}

/// The value of `bits` that `record` makes of its `operands`, or nothing. A narrower operand is
/// extended as `signed` says. Where the record names memory, the value is a load.
pub fn meaning(
    graph: &mut Graph,
    record: &SourceRecord,
    operands: &[Sized],
    (bits, signed): (u16, bool),
) -> Value {
    if let Some(member) = member(graph, &record.expression, operands, bits) {
        return member;
    }
    let form =
        if record.expression.has(dw::LLVM_ARG) { DebugForm::List } else { DebugForm::Direct };
    let places = operands.iter().map(|_| DebugOperand::Undef);
    let value = DebugValue::new(Var::NONE, form, record.expression.clone(), places);
    let input = |index: usize| {
        let bits = Some(operands.get(index)?.1).filter(|bits| (1..=64).contains(bits))?;
        Some(Input { value: Formula::reg(Reg::new(index)), bits })
    };
    let mut evaluate = |formula: Formula| {
        graph.evaluate(formula.ops(), |graph, op, address| match op {
            Op::Reg(reg) => operands[reg.index()].0,
            Op::Load(bytes) => graph.load(address, bytes),
            _ => Value::NOTHING,
        })
    };
    match lower(&value, Doubtful::Drop, input) {
        Some(Lowered::Operand) => {
            let (operand, own) = operands[0];
            graph.resize(operand, own, bits, signed && own > 1)
        }
        Some(Lowered::Value(formula)) if bits <= 64 || formula.is_wide() => {
            let value = evaluate(formula);
            graph.low(value, bits)
        }
        Some(Lowered::Memory(formula)) => {
            let address = evaluate(formula);
            graph.load(address, bits.div_ceil(8).min(u8::MAX.into()) as u8)
        }
        _ => Value::NOTHING,
    }
}

/// A name that is bound to a member of a struct keeps the member's offset in its expression, even
/// once the struct is no longer in memory.
fn member(
    graph: &mut Graph,
    expression: &Expression,
    operands: &[Sized],
    bits: u16,
) -> Option<Value> {
    let mut ops = computation(expression);
    let first = ops.next().filter(|_| !expression.has(dw::STACK_VALUE))?;
    let (dw::PLUS_UCONST, &[bytes @ ..16], &[(whole, size)]) = (first.code, first.args, operands)
    else {
        return None;
    };
    let (skipped, own, signed) = match ops.next().map(|op| (op.code, op.args)) {
        None => (0, bits, false),
        Some((dw::LLVM_EXTRACT_BITS_ZEXT, &[at @ ..128, own @ 1..=64])) => (at, own as u16, false),
        Some((dw::LLVM_EXTRACT_BITS_SEXT, &[at @ ..128, own @ 1..=64])) => (at, own as u16, true),
        Some(_) => return None,
    };
    let offset = (8 * bytes + skipped) as u16;
    let field = if offset + own <= size { graph.field(whole, offset, own) } else { Value::NOTHING };
    Some(graph.resize(field, own, bits, signed))
}

/// The assignment of `place` to a unit of `bits`, where `width` gives that of each register in it.
pub fn as_debug_value(
    (var, fragment, bits): (Var, Option<Fragment>, u16),
    place: Place,
    width: impl Fn(Reg) -> u16,
) -> DebugValue {
    let place = match place {
        Place::Value(ref formula) => match *formula.ops() {
            [Op::Reg(reg)] if width(reg) >= bits || bits > 64 && width(reg) > 64 => {
                Place::Register(reg)
            }
            [Op::Const(number)] if bits <= 64 => {
                let whole = Expression::default().with_fragment(fragment);
                return DebugValue::new(var, DebugForm::Direct, whole, [DebugOperand::Imm(number)]);
            }
            _ => place,
        },
        _ => place,
    };
    let is_lone = matches!(place, Place::Register(_) | Place::Constant(_));
    let mut value = raise(var, fragment, &place, !is_lone);
    if !is_lone {
        value.expression = rewrite_arguments(&value, |index, elements| {
            if let DebugOperand::Reg(reg, _) = value.operands[index]
                && width(reg) < 64
            {
                elements.extend(convert(width(reg).into(), false));
                elements.extend(convert(64, false));
            }
        });
    }
    simplest_form(value)
}

/// A plain `DBG_VALUE` where one will do, because more of LLVM's passes keep those up to date.
fn simplest_form(mut value: DebugValue) -> DebugValue {
    let pushes = value.expression.ops().filter(|op| op.code == dw::LLVM_ARG).count();
    if let ([dw::LLVM_ARG, 0, rest @ ..], 1) = (value.expression.0.as_slice(), pushes) {
        value.expression = Expression::new(rest.iter().copied());
        value.form = DebugForm::Direct;
    }
    value
}
