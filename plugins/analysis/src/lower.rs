//! From a `DIExpression` to a [`Formula`].
//!
//! LLVM writes `DW_OP_shra` or `DW_OP_lt` for IR operations of any width and sign, and leaves the
//! debugger to evaluate them on 64 bits. Here each value keeps the width of its operand, and is
//! extended just before an operator that would see the difference.

use crate::expressions::{bytes_extracted_from, is_extraction};
use crate::typed_stack::{Item, Stack};
use mirpipe_plugin_api::facts::Place;
use mirpipe_plugin_api::ir::{Constant, DebugForm, DebugOperand, DebugValue, ExprOp, Reg, dw};
use mirpipe_plugin_api::{Formula, Op, Register, RegisterFile};

/// What a debug value says about its variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lowered {
    /// It is its first operand, of whatever width.
    Operand,
    /// It is the low bits of this value.
    Value(Formula),
    /// It is in memory at this address.
    Memory(Formula),
}

/// What to do with a division by a variable, or of a sum of two widths. Loop strength reduction
/// writes these, and they are not always the variable's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubtful {
    /// Give no value.
    Drop,
    /// Take them as written, like LLVM.
    Keep,
}

/// An operand, as the caller wants it to appear in the formula.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its value, zero-extended unless it is an immediate.
    pub value: Formula,
    /// Its width, or 0 for an immediate, which takes the width of what it meets.
    pub bits: u16,
}

impl Input {
    /// An operand that is a number or a symbol's address.
    pub fn constant(operand: DebugOperand) -> Option<Self> {
        let (value, bits) = match operand {
            DebugOperand::Imm(value) => (Formula::constant(value), 0),
            DebugOperand::Constant(Constant { words, bits: bits @ 1..=64, .. }) => {
                (Formula::constant(words[0] as i64), bits)
            }
            DebugOperand::Symbol(name, 0) => (Op::Symbol(name).into(), 64),
            DebugOperand::Symbol(name, offset) => {
                (Formula::from(Op::Symbol(name)) + Formula::constant(offset), 64)
            }
            _ => return None,
        };
        Some(Self { value, bits })
    }
}

/// Lowers `value`, with `input` giving each operand by its index. `None` if the expression is
/// malformed, or its meaning is uncertain.
pub fn lower(
    value: &DebugValue,
    doubtful: Doubtful,
    mut input: impl FnMut(usize) -> Option<Input>,
) -> Option<Lowered> {
    // Most are just their operand, which shows without parsing them.
    if matches!(*value.expression.0, [] | [dw::LLVM_ARG, 0]) && value.form != DebugForm::Indirect {
        return (!value.operands.is_empty()).then_some(Lowered::Operand);
    }
    let is_list = matches!(value.form, DebugForm::List | DebugForm::InstrRef);
    let ops = || {
        let ignored = [dw::LLVM_FRAGMENT, dw::LLVM_TAG_OFFSET, dw::STACK_VALUE];
        value.expression.ops().filter(move |op| !ignored.contains(&op.code))
    };
    let computes =
        ops().enumerate().any(|(at, op)| (at, op.code, op.args) != (0, dw::LLVM_ARG, &[0]));
    let is_value = value.expression.has(dw::STACK_VALUE) || ops().any(is_extraction);
    let mut is_address = value.form == DebugForm::Indirect;
    if !computes && (is_value || value.form != DebugForm::Indirect) {
        return (!value.operands.is_empty()).then_some(Lowered::Operand);
    }
    let mut stack = Stack(Default::default(), doubtful);
    if !is_list {
        stack.0.push(Item::of(input(0)?));
    }
    let mut last = 0;
    for op in ops() {
        last = op.code;
        if is_extraction(op) && std::mem::take(&mut is_address) {
            stack.step(ExprOp { code: dw::DEREF_SIZE, args: &[bytes_extracted_from(op)] })?;
        }
        match (op.code, op.args) {
            (dw::LLVM_ARG, &[index]) if index < value.operands.len() as u64 => {
                stack.0.push(Item::of(input(index as usize)?));
            }
            _ => stack.step(op)?,
        }
    }
    let mut result = stack.0.pop()?.settled();
    Some(if is_value {
        Lowered::Value(result)
    } else if value.form == DebugForm::Indirect {
        Lowered::Memory(result)
    } else if last == dw::DEREF {
        result.0.pop();
        Lowered::Memory(result)
    } else if value.expression.has(dw::LLVM_ENTRY_VALUE) || last == dw::LLVM_CONVERT {
        Lowered::Value(result)
    } else {
        Lowered::Memory(result)
    })
}

/// The place that a final `DBG_VALUE` or `DBG_VALUE_LIST` names, if a debugger can read it.
pub fn place_of(value: &DebugValue, doubtful: Doubtful, registers: &RegisterFile) -> Option<Place> {
    let readable = |reg: Reg, sub| {
        let reg = reg.is_physical().then(|| registers.sub_register(reg, sub))??;
        (registers[reg].dwarf != Register::NO_DWARF).then_some(reg)
    };
    let input = |index: usize| match *value.operands.get(index)? {
        DebugOperand::Reg(reg, sub) => readable(reg, sub)
            .map(|reg| Input { value: Formula::reg(reg), bits: registers[reg].bits }),
        DebugOperand::Slot(slot) => Some(Input { value: Op::Slot(slot).into(), bits: 64 }),
        operand => Input::constant(operand),
    };
    Some(match (lower(value, doubtful, input)?, value.operands.first()) {
        (Lowered::Operand, Some(&DebugOperand::Reg(reg, sub))) => {
            Place::Register(readable(reg, sub)?)
        }
        (Lowered::Operand, Some(&DebugOperand::Constant(constant))) => Place::Constant(constant),
        (Lowered::Operand, _) => Place::Value(input(0)?.value),
        (Lowered::Value(value), _) => Place::Value(value),
        (Lowered::Memory(address), _) => Place::Memory(address),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::run;
    use dw::*;
    use mirpipe_plugin_api::ir::{Expression, Var};

    /// The value of a list expression whose operands have these values and widths.
    fn value(operands: &[(i64, u16)], elements: &[u64]) -> Option<i128> {
        let expression =
            Expression::new([LLVM_ARG, 0].iter().chain(elements).chain(&[STACK_VALUE]).copied());
        let value = DebugValue::new(
            Var(0),
            DebugForm::List,
            expression,
            operands.iter().map(|_| DebugOperand::Undef),
        );
        let input =
            |index| Some(Input { value: Formula::reg(Reg::new(index)), bits: operands[index].1 });
        let Lowered::Value(formula) = lower(&value, Doubtful::Drop, input)? else {
            panic!("not a value")
        };
        run(&formula, &operands.iter().map(|operand| operand.0).collect::<Vec<_>>())
    }

    #[test]
    fn narrow_operands_wrap_and_keep_their_sign() {
        let minus_seven = (0xffff_fff9, 32);
        assert_eq!(value(&[minus_seven], &[CONSTU, 1, SHRA]), Some(-4));
        assert_eq!(value(&[minus_seven], &[CONSTU, 2, DIV]), Some(-3));
        assert_eq!(value(&[minus_seven], &[CONSTU, 4, MOD]), Some(-3));
        assert_eq!(value(&[minus_seven], &[PLUS_UCONST, 9, CONSTU, 1, SHR]), Some(1));
        assert_eq!(value(&[minus_seven], &[CONSTS, 0, LT]), Some(1));
        assert_eq!(value(&[minus_seven], &[CONSTU, 5, LT]), Some(0));
        assert_eq!(value(&[minus_seven], &[CONSTU, -7i64 as u64, EQ]), Some(1));
    }

    #[test]
    fn operands_of_two_widths_meet_at_the_wider() {
        let widen = [LLVM_CONVERT, 32, ATE_SIGNED, LLVM_CONVERT, 64, ATE_SIGNED, LLVM_ARG, 1, PLUS];
        assert_eq!(value(&[(0xffff_ffff, 32), (5 << 32, 64)], &widen), Some((5 << 32) - 1));
    }

    #[test]
    fn a_value_of_128_bits_is_computed_in_full() {
        let widen = [LLVM_CONVERT, 64, ATE_SIGNED, LLVM_CONVERT, 128, ATE_SIGNED];
        assert_eq!(value(&[(-5, 64)], &widen), Some(-5));
        let square = [&widen[..], &[DUP, MUL]].concat();
        assert_eq!(value(&[(i64::MIN, 64)], &square), Some(1 << 126));
    }

    #[test]
    fn a_bit_field_is_extracted_from_memory_and_is_a_value() {
        let expression = Expression::new([PLUS_UCONST, 1, LLVM_EXTRACT_BITS_SEXT, 4, 12]);
        let mut field =
            DebugValue::new(Var(0), DebugForm::Indirect, expression, [DebugOperand::Undef]);
        for _ in 0..2 {
            let input = |_| Some(Input { value: Formula::reg(Reg(0)), bits: 64 });
            let Some(Lowered::Value(formula)) = lower(&field, Doubtful::Drop, input) else {
                panic!("not a value")
            };
            assert_eq!(run(&formula, &[0xfa]), Some(0xfbf - 0x1000));
            field.expression = crate::expressions::rewrite_arguments(&field, |_, _| {});
            field.form = DebugForm::List;
        }
    }

    #[test]
    fn an_uncertain_or_malformed_expression_has_no_value() {
        assert_eq!(value(&[(1, 32), (2, 32)], &[LLVM_ARG, 1, LT]), None);
        assert_eq!(value(&[(6, 32), (2, 32)], &[LLVM_ARG, 1, DIV]), None);
        assert_eq!(value(&[(6, 32), (2, 64)], &[LLVM_ARG, 1, MINUS, CONSTS, 2, DIV]), None);
        assert_eq!(value(&[(1, 32)], &[PLUS]), None);
        assert_eq!(value(&[(1, 32)], &[LLVM_ARG, 7, PLUS]), None);
        assert_eq!(value(&[(1, 32)], &[DUP, PLUS].repeat(40)), None);
    }
}
