//! From a [`Place`] to the debug value that [`place_of`](crate::place_of) reads back as it.

use mirpipe_plugin_api::facts::Place;
use mirpipe_plugin_api::ir::{
    DebugForm, DebugOperand, DebugValue, Expression, Fragment, SubReg, Var, dw,
};
use mirpipe_plugin_api::value::{BinaryOp, FloatOp, Format, Op, mask};
use smallvec::SmallVec;

/// The assignment of `place` to `var`. It is a `DBG_VALUE_LIST` if it must be or `as_list` is set.
/// Formulas must name only registers of at least 64 bits, and nothing that is for describers only.
pub fn raise(var: Var, fragment: Option<Fragment>, place: &Place, as_list: bool) -> DebugValue {
    let lone = |operand| assign_operand(var, fragment, operand, as_list);
    let mut builder = Builder::default();
    match place {
        Place::Register(reg) => return lone(DebugOperand::Reg(*reg, SubReg::NONE)),
        Place::Constant(constant) => return lone(DebugOperand::Constant(*constant)),
        Place::Value(formula) | Place::Memory(formula) => builder.formula(formula.ops()),
    }
    let Builder { mut elements, operands, pushes } = builder;
    let is_entry = |formula: &[Op]| matches!(formula, [Op::Entry(_)]);
    let single = pushes == 1 && elements.starts_with(&[dw::LLVM_ARG, 0]);
    let form = match place {
        Place::Value(formula) if is_entry(formula.ops()) => DebugForm::Direct,
        _ if as_list || !single => DebugForm::List,
        Place::Memory(_) => DebugForm::Indirect,
        _ => DebugForm::Direct,
    };
    match place {
        Place::Memory(_) if form == DebugForm::List => elements.push(dw::DEREF),
        Place::Value(formula) if !is_entry(formula.ops()) => elements.push(dw::STACK_VALUE),
        _ => {}
    }
    let skipped = if form == DebugForm::List { 0 } else { 2 };
    let expression = Expression(elements[skipped..].into()).with_fragment(fragment);
    DebugValue::new(var, form, expression, operands)
}

/// The assignment that leaves `var` without a place.
pub fn raise_undef(var: Var, fragment: Option<Fragment>, as_list: bool) -> DebugValue {
    assign_operand(var, fragment, DebugOperand::Undef, as_list)
}

fn assign_operand(
    var: Var,
    fragment: Option<Fragment>,
    operand: DebugOperand,
    as_list: bool,
) -> DebugValue {
    let (form, elements) = if as_list {
        (DebugForm::List, &[dw::LLVM_ARG, 0][..])
    } else {
        (DebugForm::Direct, &[][..])
    };
    DebugValue::new(var, form, Expression(elements.into()).with_fragment(fragment), [operand])
}

#[derive(Default)]
struct Builder {
    elements: SmallVec<[u64; 32]>,
    operands: SmallVec<[DebugOperand; 4]>,
    pushes: u32,
}

impl Builder {
    fn operand(&mut self, operand: DebugOperand) {
        let index = self.operands.iter().position(|&known| known == operand).unwrap_or_else(|| {
            self.operands.push(operand);
            self.operands.len() - 1
        });
        self.elements.extend([dw::LLVM_ARG, index as u64]);
        self.pushes += 1;
    }

    fn formula(&mut self, mut ops: &[Op]) {
        while let [op, rest @ ..] = ops {
            ops = rest;
            match (*op, rest) {
                (Op::Const(offset), [Op::Binary(BinaryOp::Add), after @ ..]) => {
                    match offset {
                        0.. => self.elements.extend([dw::PLUS_UCONST, offset as u64]),
                        _ => self.elements.extend([dw::CONSTU, offset.unsigned_abs(), dw::MINUS]),
                    }
                    ops = after;
                }
                (Op::Const(value), _) if self.elements.is_empty() => {
                    self.operand(DebugOperand::Imm(value))
                }
                (op, _) => self.op(op),
            }
        }
    }

    fn op(&mut self, op: Op) {
        match op {
            Op::Const(value) => self.elements.extend([dw::CONSTU, value as u64]),
            Op::Reg(reg) => self.operand(DebugOperand::Reg(reg, SubReg::NONE)),
            Op::Entry(reg) => {
                self.operand(DebugOperand::Reg(reg, SubReg::NONE));
                self.elements.extend([dw::LLVM_ENTRY_VALUE, 1]);
            }
            Op::Symbol(name) => self.operand(DebugOperand::Symbol(name, 0)),
            Op::Slot(slot) => self.operand(DebugOperand::Slot(slot)),
            Op::Load(8) => self.elements.push(dw::DEREF),
            Op::Load(bytes) => {
                self.elements.extend([dw::DEREF_SIZE, bytes.into()]);
                self.convert(64, false);
            }
            Op::ZeroExtend(bits) => {
                self.elements.extend([dw::CONSTU, mask(bits.into()) as u64, dw::AND])
            }
            Op::SignExtend(bits) => {
                self.convert(bits.into(), true);
                self.convert(64, true);
            }
            Op::Binary(op) => self.binary(op),
            // These two join the words of a wide value.
            Op::Wide(op @ (BinaryOp::Shl | BinaryOp::Or)) => {
                self.convert(128, false);
                self.binary(op);
            }
            Op::Float(op, format) => {
                self.read_as(format);
                self.elements.push(match op {
                    FloatOp::Add => dw::PLUS,
                    FloatOp::Sub => dw::MINUS,
                    FloatOp::Mul => dw::MUL,
                    FloatOp::Div => dw::DIV,
                });
            }
            Op::Convert(from, to) => {
                self.read_as(from);
                let encoding = if to == Format::Signed { dw::ATE_SIGNED } else { dw::ATE_FLOAT };
                self.elements.extend([dw::LLVM_CONVERT, to.bits().into(), encoding]);
            }
            Op::Compare(_) | Op::Test(_) | Op::Wide(_) => self.operand(DebugOperand::Undef),
        }
    }

    fn read_as(&mut self, format: Format) {
        let encoding = if format == Format::Signed { dw::ATE_SIGNED } else { dw::ATE_FLOAT_BITS };
        self.elements.extend([dw::LLVM_CONVERT, format.bits().into(), encoding]);
    }

    fn convert(&mut self, bits: u64, signed: bool) {
        self.elements.extend([
            dw::LLVM_CONVERT,
            bits,
            if signed { dw::ATE_SIGNED } else { dw::ATE_UNSIGNED },
        ]);
    }

    /// DWARF has one operator for both signs, so the right operand's type says which is meant.
    fn binary(&mut self, op: BinaryOp) {
        use BinaryOp::*;
        match op {
            Slt | Sle | Sgt | Sge | SDiv => self.convert(64, true),
            Ult | Ule | Ugt | Uge | URem => self.convert(64, false),
            _ => {}
        }
        self.elements.push(match op {
            Add => dw::PLUS,
            Sub => dw::MINUS,
            Mul => dw::MUL,
            SDiv => dw::DIV,
            URem => dw::MOD,
            And => dw::AND,
            Or => dw::OR,
            Xor => dw::XOR,
            Shl => dw::SHL,
            LShr => dw::SHR,
            AShr => dw::SHRA,
            Eq => dw::EQ,
            Ne => dw::NE,
            Slt | Ult => dw::LT,
            Sle | Ule => dw::LE,
            Sgt | Ugt => dw::GT,
            Sge | Uge => dw::GE,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{random_formula, run};
    use crate::{Doubtful, place_of};
    use mirpipe_plugin_api::ir::Reg;
    use mirpipe_plugin_api::{Register, RegisterFile};

    #[test]
    fn a_raised_formula_reads_back_with_the_same_value() {
        let register = |index| Register { bits: 64, root: Reg(index), ..Register::default() };
        let registers =
            RegisterFile { registers: (0..2).map(register).collect(), ..RegisterFile::default() };
        let mut random = fastrand::Rng::with_seed(3);
        let mut compared = 0;
        for _ in 0..10_000 {
            let mut formula = random_formula(&mut random, 4);
            let is_wide = random.u8(..8) == 0;
            if is_wide {
                formula = formula.below(random_formula(&mut random, 2));
            }
            let inputs = [random.i64(..), random.i64(-70..70)];
            let Some(expected) = run(&formula, &inputs) else { continue };
            let place = if is_wide || random.bool() {
                Place::Value(formula)
            } else {
                Place::Memory(formula)
            };
            match (
                &place,
                place_of(&raise(Var(0), None, &place, random.bool()), Doubtful::Drop, &registers),
            ) {
                (Place::Value(_), Some(Place::Value(back)))
                | (Place::Memory(_), Some(Place::Memory(back))) => {
                    assert_eq!(run(&back, &inputs), Some(expected), "{place:?}");
                }
                (Place::Value(_), Some(Place::Register(reg))) => {
                    assert_eq!(i128::from(inputs[reg.index()]), expected)
                }
                (_, back) => panic!("{place:?} came back as {back:?}"),
            }
            compared += 1;
        }
        assert!(compared > 4_000);
    }
}
