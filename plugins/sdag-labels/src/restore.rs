//! Spells an IR value as a debug expression over operands that exist.
//!
//! Every item on the expression's stack has exactly the width of its IR value, so that division,
//! shifts and extensions see the same bits as the IR does.

use crate::Context;
use crate::dag::{DagValue, Order};
use crate::homes::Homes;
use crate::selected::is_computed;
use mirpipe_analysis::expressions::{Elements, computation, computes, convert, replace_arguments};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{
    Constant, DebugForm, DebugOperand, DebugValue, Expression, Slot, Sym, dw,
};
use smallvec::SmallVec;

/// How many nodes one value may be recomputed through.
const MAX_NODES: u32 = 12;

/// The record of `value` as a debug instruction. `given` has LLVM's choice for each operand, or
/// is empty. Only the homes that are `usable` are used.
pub fn express(
    context: &Context,
    homes: &Homes,
    value: &DagValue,
    given: &[DebugOperand],
    usable: &dyn Fn(DebugOperand) -> bool,
) -> Option<DebugValue> {
    let expression = &value.record.expression;
    if expression.has(dw::LLVM_ENTRY_VALUE) || expression.has(dw::LLVM_IMPLICIT_POINTER) {
        return None;
    }
    let variable = context.function.metadata.variables.get(value.var.index())?;
    let size = expression.fragment().map_or(variable.bits, |fragment| fragment.bits);
    let is_list = expression.has(dw::LLVM_ARG);
    let mut builder =
        Builder { context, homes, usable, operands: SmallVec::new(), budget: MAX_NODES };
    let push = |index: usize, out: &mut Elements| {
        let source = *value.operands.get(index)?;
        let bits = context.dag.bits(source);
        let widens = !computes(expression) && bits > 0 && u64::from(bits) < size && size <= 64;
        let leads_with_conversion = !is_list
            && computation(expression).next().is_some_and(|op| {
                op.code == dw::LLVM_CONVERT && op.args.first() == Some(&bits.into())
            });
        let is_constant = matches!(source, SourceValue::Constant(_));
        let typed = (computes(expression) && !leads_with_conversion) || (widens && !is_constant);
        match given.get(index) {
            Some(&home) if is_computed(source) && !homes.is_suspect(source) => {
                builder.home(home, bits, typed, out)?;
            }
            _ => builder.value(source, typed, out)?,
        }
        if widens && !is_constant {
            out.extend(convert(size as u32, variable.signed && bits > 1));
        }
        Some(())
    };
    let expression = replace_arguments(expression, is_list, false, push)?;
    Some(simplest_form(DebugValue::new(value.var, DebugForm::List, expression, builder.operands)))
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

struct Builder<'a> {
    context: &'a Context<'a>,
    homes: &'a Homes,
    usable: &'a dyn Fn(DebugOperand) -> bool,
    operands: SmallVec<[DebugOperand; 2]>,
    budget: u32,
}

impl Builder<'_> {
    fn operand(&mut self, operand: DebugOperand, out: &mut Elements) {
        let index = self.operands.iter().position(|&each| each == operand).unwrap_or_else(|| {
            self.operands.push(operand);
            self.operands.len() - 1
        });
        out.extend([dw::LLVM_ARG, index as u64]);
    }

    /// Pushes `value`. Unless `typed`, the bits above its width may be anything.
    fn value(&mut self, value: SourceValue, typed: bool, out: &mut Elements) -> Option<()> {
        let dag = &self.context.dag;
        let bits = dag.bits(value);
        let slot = dag.node(value).map_or(Slot::NONE, |node| node.source.slot);
        match (value, self.homes.get(value).filter(|&home| (self.usable)(home))) {
            _ if slot != Slot::NONE => self.operand(DebugOperand::Slot(slot), out),
            (_, Some(home)) => self.home(home, bits, typed, out)?,
            (SourceValue::Instruction(order), None) if (1..=64).contains(&bits) => {
                self.budget = self.budget.checked_sub(1)?;
                self.node(order, typed, out)?;
            }
            (SourceValue::Global(name, offset), _) if self.has_address(name) => {
                self.operand(DebugOperand::Symbol(name, offset), out);
            }
            (SourceValue::Constant(constant), _) if (constant.float && !typed) || bits > 64 => {
                (!typed).then(|| self.operand(DebugOperand::Constant(constant), out))?;
            }
            (SourceValue::Constant(constant), _) => {
                self.operand(DebugOperand::Imm(integer(constant)), out);
                if typed && bits < 64 {
                    out.extend(convert(bits, false));
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn home(
        &mut self,
        home: DebugOperand,
        bits: u32,
        typed: bool,
        out: &mut Elements,
    ) -> Option<()> {
        let width = u32::from(self.context.bits(home));
        self.operand(home, out);
        if width != 0 && width < bits {
            // A reference looks through the zero-extension that writing a register implies.
            (bits <= 64 && matches!(home, DebugOperand::Ref(_))).then_some(())?;
            out.extend(convert(width, false));
            out.extend(convert(bits, false));
        } else if typed && (1..64).contains(&bits) {
            out.extend(convert(bits, false));
        }
        Some(())
    }

    fn has_address(&self, name: Sym) -> bool {
        self.context.addresses.contains(&name)
    }

    fn node(&mut self, order: Order, typed: bool, out: &mut Elements) -> Option<()> {
        let dag = &self.context.dag;
        let node = &dag.nodes[order as usize];
        let (first, bits) = (dag.operand(order, 0)?, node.source.bits);
        let from = Some(dag.bits(first)).filter(|from| (1..=64).contains(from))?;
        match node.opcode {
            "trunc" | "zext" | "sext" | "ptrtoint" | "inttoptr" => {
                let signed = node.opcode == "sext";
                self.value(first, false, out)?;
                if from < bits {
                    out.extend(convert(from, signed));
                }
                if from < bits || typed {
                    out.extend(convert(bits, signed));
                }
            }
            "getelementptr" => {
                self.value(first, true, out)?;
                add(node.source.offset?, out);
                for (index, &stride) in dag.operands(order).skip(1).zip(&node.source.strides) {
                    if stride != 0 {
                        self.extended(index, true, out)?;
                        if stride != 1 {
                            out.extend([dw::CONSTS, stride as u64, dw::MUL]);
                        }
                        out.push(dw::PLUS);
                    }
                }
            }
            "fneg" => {
                self.value(first, true, out)?;
                out.extend([dw::CONSTU, 1 << (bits - 1), dw::XOR]);
            }
            // otherwise ^ ((otherwise ^ then) * condition)
            "select" => {
                self.value(dag.operand(order, 2)?, true, out)?;
                out.push(dw::DUP);
                self.value(dag.operand(order, 1)?, true, out)?;
                out.push(dw::XOR);
                self.value(first, true, out)?;
                out.extend(convert(bits, false));
                out.extend([dw::MUL, dw::XOR]);
            }
            opcode if opcode.starts_with("icmp ") => {
                self.comparison(&opcode[5..], first, dag.operand(order, 1)?, out)?
            }
            opcode => self.binary(opcode, first, dag.operand(order, 1)?, bits, out)?,
        }
        Some(())
    }

    /// Pushes `value`, extended to 64 bits.
    fn extended(&mut self, value: SourceValue, signed: bool, out: &mut Elements) -> Option<()> {
        let bits = Some(self.context.dag.bits(value)).filter(|bits| (1..=64).contains(bits))?;
        self.value(value, true, out)?;
        if bits < 64 {
            out.extend(convert(64, signed));
        }
        Some(())
    }

    fn comparison(
        &mut self,
        predicate: &str,
        left: SourceValue,
        right: SourceValue,
        out: &mut Elements,
    ) -> Option<()> {
        let signed = predicate.starts_with('s');
        let code = match predicate.trim_start_matches(['s', 'u']) {
            "eq" => dw::EQ,
            "ne" => dw::NE,
            "lt" => dw::LT,
            "le" => dw::LE,
            "gt" => dw::GT,
            "ge" => dw::GE,
            _ => return None,
        };
        for operand in [left, right] {
            self.extended(operand, signed, out)?;
            // DWARF has one operator for both signs, and takes the sign from the operands' type.
            out.extend(convert(64, signed));
        }
        out.push(code);
        out.extend(convert(1, false));
        Some(())
    }

    fn binary(
        &mut self,
        opcode: &str,
        left: SourceValue,
        right: SourceValue,
        bits: u32,
        out: &mut Elements,
    ) -> Option<()> {
        // DWARF divides signed numbers, so unsigned ones need a bit to spare.
        let (code, widen) = match opcode {
            "add" => (dw::PLUS, false),
            "sub" => (dw::MINUS, false),
            "mul" => (dw::MUL, false),
            "and" => (dw::AND, false),
            "or" => (dw::OR, false),
            "xor" => (dw::XOR, false),
            "shl" => (dw::SHL, false),
            "lshr" => (dw::SHR, false),
            "ashr" => (dw::SHRA, false),
            "sdiv" => (dw::DIV, false),
            "srem" => (dw::MOD, false),
            "udiv" if bits < 64 => (dw::DIV, true),
            "urem" => (dw::MOD, true),
            _ => return None,
        };
        self.value(left, true, out)?;
        if widen {
            out.extend(convert(64, false));
        }
        match right {
            SourceValue::Constant(constant) if widen => {
                out.extend([dw::CONSTU, constant.words[0]]);
                // Without this, a remainder is read as LLVM's signed one.
                if code == dw::MOD {
                    out.extend(convert(64, false));
                }
            }
            SourceValue::Constant(constant) => out.extend([dw::CONSTS, integer(constant) as u64]),
            _ => {
                self.value(right, true, out)?;
                if widen {
                    out.extend(convert(64, false));
                } else if code == dw::MOD {
                    out.extend(convert(bits, true));
                }
            }
        }
        out.push(code);
        // A conversion that changes no width would make the next operator unsigned too.
        if widen && bits < 64 {
            out.extend(convert(bits, false));
        }
        Some(())
    }
}

fn add(offset: i64, out: &mut Elements) {
    match offset {
        0 => {}
        1.. => out.extend([dw::PLUS_UCONST, offset as u64]),
        _ => out.extend([dw::CONSTU, offset.unsigned_abs(), dw::MINUS]),
    }
}

/// An integer as LLVM's immediates have it: sign-extended, except that `true` is 1.
fn integer(constant: Constant) -> i64 {
    let unused = if constant.bits > 1 { 64u16.saturating_sub(constant.bits) } else { 0 };
    (constant.words[0] as i64) << unused >> unused
}
