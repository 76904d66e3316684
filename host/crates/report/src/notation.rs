//! Places and formulas as people read them.

use mirpipe_plugin_api::facts::Place;
use mirpipe_plugin_api::ir::{Constant, Function, Reg, Slot};
use mirpipe_plugin_api::{BinaryOp, Formula, Op, RegisterFile};

/// Knows the names of one function's registers, symbols and stack objects.
#[derive(Clone, Copy)]
pub struct Notation<'a> {
    pub function: &'a Function,
    pub registers: &'a RegisterFile,
}

/// Part of a formula, and whether it needs parentheses as an operand.
struct Term {
    text: String,
    compound: bool,
}

impl Term {
    fn atom(text: String) -> Self {
        Self { text, compound: false }
    }

    fn operand(self) -> String {
        if self.compound { format!("({})", self.text) } else { self.text }
    }
}

impl Notation<'_> {
    pub fn place(self, place: &Place) -> String {
        match place {
            Place::Register(reg) => self.register(*reg),
            Place::Memory(address) => format!("[{}]", self.formula(address)),
            Place::Value(value) => format!("= {}", self.formula(value)),
            Place::Constant(value) => format!("= {}", constant(value)),
        }
    }

    pub fn register(self, reg: Reg) -> String {
        match (reg.virtual_number(), self.registers.registers.get(reg.index())) {
            (Some(number), _) => format!("%{number}"),
            (None, Some(register)) => format!("${}", register.name),
            (None, None) => "$noreg".into(),
        }
    }

    fn slot(self, slot: Slot) -> String {
        match self.function.frame.objects.get(slot.index()) {
            Some(object) if object.fixed => format!("%fixed-stack.{}", object.id),
            Some(object) => format!("%stack.{}", object.id),
            None => "%stack.?".into(),
        }
    }

    /// A formula in infix form. An operand that is missing shows as `?`.
    pub fn formula(self, formula: &Formula) -> String {
        let mut stack = Vec::new();
        let pop = |stack: &mut Vec<Term>| stack.pop().unwrap_or_else(|| Term::atom("?".into()));
        for &op in formula.ops() {
            let mut call = |name: String| Term::atom(format!("{name}({})", pop(&mut stack).text));
            let term = match op {
                Op::Const(value) => Term::atom(number(value)),
                Op::Reg(reg) => Term::atom(self.register(reg)),
                Op::Entry(reg) => Term::atom(format!("entry({})", self.register(reg))),
                Op::Symbol(name) => Term::atom(format!("@{}", &self.function.metadata[name])),
                Op::Slot(slot) => Term::atom(self.slot(slot)),
                Op::Load(bytes) => call(format!("load{}", u32::from(bytes) * 8)),
                Op::ZeroExtend(bits) => call(format!("zext{bits}")),
                Op::SignExtend(bits) => call(format!("sext{bits}")),
                Op::Test(relation) => call(format!("test{}", symbol(relation))),
                Op::Binary(op) => {
                    let right = pop(&mut stack);
                    infix(pop(&mut stack), symbol(op), right)
                }
                Op::Wide(op) => {
                    let right = pop(&mut stack);
                    infix(pop(&mut stack), &format!("{}128", symbol(op)), right)
                }
                Op::Float(op, format) => {
                    let right = pop(&mut stack);
                    infix(
                        pop(&mut stack),
                        &format!("f{op:?}{}", format.bits()).to_lowercase(),
                        right,
                    )
                }
                Op::Convert(from, to) => call(format!("{from:?}_to_{to:?}").to_lowercase()),
                Op::Compare(bits) => {
                    let right = pop(&mut stack);
                    infix(pop(&mut stack), &format!("cmp{bits}"), right)
                }
            };
            stack.push(term);
        }
        pop(&mut stack).text
    }
}

fn infix(left: Term, symbol: &str, right: Term) -> Term {
    let (mut text, right) = (left.operand(), right.operand());
    text += &match right.strip_prefix('-') {
        Some(magnitude) if symbol == "+" => format!(" - {magnitude}"),
        _ => format!(" {symbol} {right}"),
    };
    Term { text, compound: true }
}

fn number(value: i64) -> String {
    if value.unsigned_abs() < 1 << 16 { value.to_string() } else { format!("{value:#x}") }
}

fn constant(constant: &Constant) -> String {
    let [low, high] = constant.words;
    match (constant.float, constant.bits) {
        (true, 32) => format!("{:?}", f32::from_bits(low as u32)),
        (true, 64) => format!("{:?}", f64::from_bits(low)),
        (false, ..=64) => number(low as i64),
        _ => format!("{:#x}", u128::from(high) << 64 | u128::from(low)),
    }
}

fn symbol(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Add => "+",
        BinaryOp::Sub => "-",
        BinaryOp::Mul => "*",
        BinaryOp::SDiv => "/s",
        BinaryOp::URem => "%u",
        BinaryOp::And => "&",
        BinaryOp::Or => "|",
        BinaryOp::Xor => "^",
        BinaryOp::Shl => "<<",
        BinaryOp::LShr => ">>u",
        BinaryOp::AShr => ">>s",
        BinaryOp::Eq => "==",
        BinaryOp::Ne => "!=",
        BinaryOp::Slt => "<s",
        BinaryOp::Sle => "<=s",
        BinaryOp::Sgt => ">s",
        BinaryOp::Sge => ">=s",
        BinaryOp::Ult => "<u",
        BinaryOp::Ule => "<=u",
        BinaryOp::Ugt => ">u",
        BinaryOp::Uge => ">=u",
    }
}
