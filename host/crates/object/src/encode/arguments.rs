//! From a call's arguments to the parameters of its call site.
//!
//! A callee's expression goes on computing with what the caller's gives. GCC's callees expect a
//! typed number for a floating-point register, which lldb cannot evaluate. So such an argument gets
//! two entries. gdb takes the first whose register has the right number. lldb takes the first whose
//! register has the same bytes as the callee's, which the padded number of the typed one never has.

use super::expression::{Expression, REMOVED_ARGUMENTS};
use super::formula::{Machine, Use};
use crate::append::Append;
use gimli::constants::*;
use mirpipe_plugin_api::facts::{Argument, RemovedArgument};
use mirpipe_plugin_api::value::Format;

/// An argument that has a value.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    /// The DWARF number of its register.
    register: u16,
    value: Value,
}

#[derive(Clone, Debug)]
enum Value {
    Integer(Expression),
    Floating {
        /// How many floating-point registers the call passes before it.
        position: usize,
        /// Its width, if the register tells.
        bits: Option<u16>,
        /// Its value if it is a `float`, and if it is a `double`.
        typed: Box<[Option<Expression>; 2]>,
        untyped: Option<Expression>,
    },
}

pub(super) fn parameters(
    machine: Machine,
    arguments: &[Argument],
    removed: &[RemovedArgument],
) -> Vec<Parameter> {
    let mut floating = 0..;
    let parameter = |argument: &Argument| {
        let register = machine.register(argument.reg)?;
        let position = machine.is_floating(register).then(|| floating.next()).flatten();
        let ops = argument.value.as_ref().ok().filter(|_| register.offset == 0)?.ops();
        let value = |usage| machine.value(ops, register.bits.min(64).into(), usage);
        let value = match position {
            None => Value::Integer(value(Use::Operand)?),
            Some(position) => Value::Floating {
                position,
                bits: Some(register.bits).filter(|&bits| bits <= 64),
                typed: Box::new(
                    [Format::Float, Format::Double].map(|it| machine.typed_value(ops, it)),
                ),
                untyped: value(Use::UntypedOperand),
            },
        };
        Some(Parameter { register: register.dwarf, value })
    };
    let unpassed = |RemovedArgument { position, value, .. }: &RemovedArgument| {
        let value = Value::Integer(machine.value(value.ops(), 64, Use::Operand)?);
        Some(Parameter { register: REMOVED_ARGUMENTS + u16::from(*position), value })
    };
    arguments.iter().filter_map(parameter).chain(removed.iter().filter_map(unpassed)).collect()
}

impl Parameter {
    /// The location and value of each of its entries. `widths` are those of the callee's first
    /// floating-point parameters. A number whose type is unknown gets no entry.
    pub fn entries(&self, widths: &[u16]) -> impl Iterator<Item = (Expression, Expression)> {
        let (mut name, mut padded) = (Expression::default(), Expression::default());
        name.register(self.register);
        let entries = match &self.value {
            Value::Integer(value) => [Some((name, value.clone())), None],
            Value::Floating { position, bits, typed, untyped } => {
                let typed = match bits.or(widths.get(*position).copied()) {
                    Some(32) => typed[0].clone(),
                    Some(64) => typed[1].clone(),
                    _ => None,
                };
                let [low, high] = [self.register & 0x7f, self.register >> 7].map(|it| it as u8);
                padded.op(DW_OP_regx).raw(&[0x80 | low, 0x80 | high, 0]);
                let untyped = untyped.clone().filter(|_| typed.is_some());
                [typed.map(|it| (padded, it)), untyped.map(|it| (name, it))]
            }
        };
        entries.into_iter().flatten()
    }
}
