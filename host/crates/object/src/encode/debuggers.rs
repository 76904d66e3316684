//! Random formulas must mean the same to gdb and lldb as they do by definition.
//!
//! One program has them all: as the variables of `callee`, and as the arguments of the call to it,
//! which those variables read as entry values. A debugger only matches the register of an entry
//! value with the call's, so each argument gets a made-up register of its own.

use super::tests::{REGISTERS, XMM0, with_registers};
use super::{Call, Encoded, arguments, variable};
use crate::{Compiled, Extent, Global, Placement, Stamp, rewrite};
use fastrand::Rng;
use mirpipe_plugin_api::facts::{Argument, Place, Point, Range, Span};
use mirpipe_plugin_api::ir::{Loc, Reg, Scope, Slot, Sym, Var, Variable};
use mirpipe_plugin_api::value::{FloatOp, Format};
use mirpipe_plugin_api::{BinaryOp, Formula, Op, Relocations};
use mirpipe_tests::{Result, Target, gdb, lldb, run, tool, verify_dwarf};
use std::collections::HashMap;

const WORDS: [u64; 4] = [0x8899_aabb_ccdd_eeff, 0xf011_2233_8455_6677, 0x80, 0x4004_0000_3fc0_0000];
const RBX: u64 = 0xfedc_ba98_8765_c3a1;
const R12: u64 = 0x1_0000_0007;
/// They follow [`WORDS`] in memory, each as a `double` and then as a `float` in eight bytes.
const NUMBERS: [f64; 14] =
    [0.0, -0.0, 1.0, -1.0, 0.1, 2.5, -3e7, 3e-19, -9e18, 1e-30, 1e-40, 3e38, 1e-160, 1e300];
const FIRST_MARKER: u64 = 1 << 32;

/// A formula and what is known of it.
#[derive(Clone)]
struct Term {
    formula: Formula,
    value: u128,
    /// Whether it computes with types, so that lldb may show nothing.
    is_typed: bool,
    /// Whether a step underflows or has an extreme operand, so that gdb may show nothing.
    may_fail: bool,
}

impl Term {
    fn new(formula: impl Into<Formula>, value: u64) -> Self {
        Self { formula: formula.into(), value: value.into(), is_typed: false, may_fail: false }
    }

    fn word(&self) -> i64 {
        self.value as i64
    }

    fn then(self, op: Op, value: i64) -> Self {
        Self { formula: self.formula.then(op), value: u128::from(value as u64), ..self }
    }

    fn join(self, right: Self, op: Op, value: u128) -> Self {
        Self {
            formula: self.formula.join(right.formula, op),
            value,
            is_typed: self.is_typed || right.is_typed,
            may_fail: self.may_fail || right.may_fail,
        }
    }
}

fn low(value: u128, bits: u32) -> u128 {
    value << (128 - bits) >> (128 - bits)
}

fn data() -> impl Iterator<Item = u64> {
    WORDS
        .into_iter()
        .chain(NUMBERS.into_iter().flat_map(|it| [it.to_bits(), (it as f32).to_bits().into()]))
}

fn memory(offset: usize, bytes: usize) -> u128 {
    let all: Vec<_> = data().flat_map(u64::to_le_bytes).collect();
    all[offset..][..bytes].iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte))
}

fn load(offset: usize, bytes: u8) -> Term {
    let address = Formula::from(Op::Slot(Slot(0))) + Formula::constant(offset as i64 - 4);
    Term { value: memory(offset, bytes.into()), ..Term::new(address.load(bytes), 0) }
}

struct Generator {
    rng: Rng,
    /// The made-up registers.
    registers: Vec<(Reg, u16, u16, u16)>,
    arguments: Vec<Argument>,
    float_widths: Vec<u16>,
    /// Whether the formula is evaluated in the caller's frame, which has no entry values and whose
    /// vector registers are gone.
    is_argument: bool,
}

impl Generator {
    fn integer(&mut self, depth: u32) -> Term {
        use BinaryOp::*;
        const OPERATORS: [BinaryOp; 21] = [
            Add, Sub, Mul, SDiv, URem, And, Or, Xor, Shl, LShr, AShr, Eq, Ne, Slt, Sle, Sgt, Sge,
            Ult, Ule, Ugt, Uge,
        ];
        if depth == 0 {
            return self.leaf();
        }
        let left = self.integer(depth - 1);
        let (word, bits) = (left.word(), [1, 8, 16, 32, self.rng.u8(1..64)][self.rng.usize(..5)]);
        match self.rng.u8(..6) {
            0 => left.then(Op::ZeroExtend(bits), word & !(-1 << bits)),
            1 => left.then(Op::SignExtend(bits), word << (64 - bits) >> (64 - bits)),
            _ => loop {
                let (op, depth) = (OPERATORS[self.rng.usize(..21)], self.rng.u32(..depth));
                let right = self.integer(depth);
                if let Some(result) = op.apply(word, right.word()) {
                    break left.join(right, Op::Binary(op), u128::from(result as u64));
                }
            },
        }
    }

    fn leaf(&mut self) -> Term {
        let rng = &mut self.rng;
        match rng.u8(..16) {
            0..6 => {
                let value = [rng.i64(0..64), rng.i64(..) >> rng.u8(..64)][rng.usize(..2)];
                Term::new(Op::Const(value), value as u64)
            }
            6 | 7 => load(rng.usize(..12), 1 << rng.u8(..4)),
            8 | 9 if !self.is_argument => self.entry(64, |it| {
                let depth = it.rng.u32(..3);
                it.integer(depth)
            }),
            _ => {
                let index = rng.usize(..XMM0.index() + usize::from(!self.is_argument));
                let (_, offset, bits, number) = REGISTERS[index];
                let whole = [(3, RBX), (12, R12)]
                    .iter()
                    .find(|it| it.0 == number)
                    .map_or(WORDS[3], |it| it.1);
                Term::new(
                    Op::Reg(Reg::new(index)),
                    low((whole >> offset).into(), bits.into()) as u64,
                )
            }
        }
    }

    /// The entry value of a new register of `bits`, in which the caller passes what `make` gives.
    fn entry(&mut self, bits: u16, make: impl FnOnce(&mut Self) -> Term) -> Term {
        self.is_argument = true;
        let passed = make(self);
        self.is_argument = false;
        let (count, reg) =
            (self.registers.len() as u16, Reg::new(REGISTERS.len() + self.registers.len()));
        self.registers.push((reg, 0, bits, 200 + count));
        self.arguments.push(Argument { position: 0, reg, value: Ok(passed.formula.clone()) });
        Term { formula: Op::Entry(reg).into(), ..passed }
    }

    fn float(&mut self, format: Format, depth: u32) -> Term {
        let other = if format == Format::Float { Format::Double } else { Format::Float };
        let (mut term, is_exact_zero) = match self.rng.u8(..6) + if depth == 0 { 10 } else { 0 } {
            0 => {
                let from = self.integer(1);
                let (value, is_zero) =
                    (Format::Signed.convert(format, from.word()), from.value == 0);
                (from.then(Op::Convert(Format::Signed, format), value.unwrap()), is_zero)
            }
            1 => {
                let from = self.operand(other, depth - 1);
                let (value, is_zero) =
                    (other.convert(format, from.word()), number(other, &from) == 0.0);
                (from.then(Op::Convert(other, format), value.unwrap()), is_zero)
            }
            2..6 => {
                let op =
                    [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div][self.rng.usize(..4)];
                let (left, right) = (self.operand(format, depth - 1), self.operand(format, 0));
                let (a, b) = (number(format, &left), number(format, &right));
                let value = op.apply(format, left.word(), right.word()).unwrap() as u64;
                let is_zero = match op {
                    FloatOp::Add => a == -b,
                    FloatOp::Sub => a == b,
                    FloatOp::Mul => a == 0.0 || b == 0.0,
                    FloatOp::Div => a == 0.0,
                };
                (left.join(right, Op::Float(op, format), value.into()), is_zero)
            }
            10 | 13 => {
                let word = WORDS.len()
                    + 2 * self.rng.usize(..NUMBERS.len())
                    + usize::from(format == Format::Float);
                return load(8 * word, format.bits() as u8 / 8);
            }
            11 if !self.is_argument => {
                let bits = low(WORDS[3].into(), format.bits().into()) as i64;
                return Term::new(Op::Reg(XMM0), 0).then(Op::ZeroExtend(format.bits() as u8), bits);
            }
            12 if !self.is_argument => {
                let depth = self.rng.u32(..2);
                let entry = self.entry(128, |it| it.float(format, depth));
                self.float_widths.push(format.bits());
                return entry;
            }
            _ => {
                let double = NUMBERS[self.rng.usize(..NUMBERS.len())].to_bits() as i64;
                let bits = Format::Double.convert(format, double).unwrap();
                return Term::new(Op::Const(bits), bits as u64);
            }
        };
        let result = number(format, &term);
        let least =
            if format == Format::Float { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        term.is_typed = true;
        term.may_fail |= result.abs() < least && !is_exact_zero;
        if result.is_nan() { self.float(format, depth) } else { term }
    }

    /// A number that is computed with.
    fn operand(&mut self, format: Format, depth: u32) -> Term {
        let term = self.float(format, depth);
        let size = number(format, &term).abs();
        let is_extreme = size != 0.0 && !(2f64.powi(-62)..2f64.powi(63)).contains(&size);
        Term { is_typed: true, may_fail: term.may_fail || is_extreme, ..term }
    }

    /// A number that is made an integer, or else has its sign flipped, and the result's width.
    fn of_float(&mut self, format: Format) -> (Term, u32) {
        let depth = self.rng.u32(..2);
        let from = self.operand(format, depth);
        if let Some(value) = format.convert(Format::Signed, from.word()).filter(|_| self.rng.bool())
        {
            return (from.then(Op::Convert(format, Format::Signed), value), 64);
        }
        let sign = 1u64 << (format.bits() - 1);
        let value = from.value ^ u128::from(sign);
        (
            from.join(Term::new(Op::Const(sign as i64), sign), Op::Binary(BinaryOp::Xor), value),
            format.bits().into(),
        )
    }

    fn wide(&mut self, depth: u32) -> Term {
        use BinaryOp::*;
        let shift = |term: Term, op, by: u32| {
            let value = match op {
                Shl => term.value << by,
                LShr => term.value >> by,
                _ => (term.value as i128 >> by) as u128,
            };
            term.join(Term::new(Op::Const(by.into()), by.into()), Op::Wide(op), value)
        };
        if depth == 0 && self.rng.u8(..4) == 0 {
            return load(self.rng.usize(..16), 16);
        }
        if depth == 0 {
            let (first, second) = (self.leaf(), shift(self.leaf(), Shl, 64));
            let (value, word) = (first.value | second.value, first.word());
            return first.then(Op::ZeroExtend(64), word).join(second, Op::Wide(Or), value);
        }
        let (left, right) = (self.wide(depth - 1), self.wide(0));
        let (a, b) = (left.value, right.value);
        let results =
            [(Add, a.wrapping_add(b)), (Sub, a.wrapping_sub(b)), (And, a & b), (Xor, a ^ b)];
        match results.get(self.rng.usize(..6)) {
            Some(&(op, value)) => left.join(right, Op::Wide(op), value),
            None => shift(left, [Shl, LShr, AShr][self.rng.usize(..3)], self.rng.u32(..128)),
        }
    }

    /// A variable's value and width.
    fn variable(&mut self) -> (Term, u32) {
        let (depth, format) =
            (self.rng.u32(..5), [Format::Float, Format::Double][self.rng.usize(..2)]);
        match self.rng.u8(..12) {
            0 | 1 => (self.float(format, depth / 2), format.bits().into()),
            2 => self.of_float(format),
            3 => (self.wide(depth.min(1)), 128),
            _ => (self.integer(depth), [8, 16, 32, 64, 64, 64][self.rng.usize(..6)]),
        }
    }
}

fn number(format: Format, term: &Term) -> f64 {
    f64::from_bits(format.convert(Format::Double, term.word()).unwrap() as u64)
}

/// `callee` is the bytes 0 to 2 of `.text`, section 2. `main` starts at 16, and calls at 64.
fn assembly(variables: &[(Term, u32)]) -> String {
    let words = data().map(|it| it.to_string()).collect::<Vec<_>>().join(",");
    let widths = [8, 16, 32, 64, 128];
    let types = widths.map(|it| format!("u{it}: .byte 4; .asciz \"u{it}\"; .byte {}, 7\n", it / 8));
    let variables = variables.iter().zip(0..).map(|((_, bits), index)| {
        format!(
            ".byte 3; .asciz \"v{index}\"; .long u{bits} - unit; .uleb128 {}\n",
            FIRST_MARKER + index
        )
    });
    let (types, variables) = (types.concat(), variables.collect::<String>());
    format!(
        r#".file 1 "a.c"; .globl main; .type callee, @function; .type main, @function
        callee: .cfi_startproc; .loc 1 1
        ud2; .cfi_endproc; .size callee, 2; .org 16
        main: .cfi_startproc; .loc 1 2
        movabs ${RBX}, %rbx; movabs ${R12}, %r12; lea words(%rip), %r13; movq 24(%r13), %xmm0
        .org main + 48, 0x90; call callee; ud2; .cfi_endproc; end: .size main, end - main
        .data; words: .quad {words}
        .section .note.GNU-stack
        .section .debug_line
        .section .debug_abbrev
        # A unit, a function that lists its calls, a variable with a constant, and a base type.
        .byte 1, 0x11, 1, 3, 8, 0x11, 1, 0x12, 0xb, 0x13, 0xb, 0x10, 0x17, 0, 0
        .byte 2, 0x2e, 1, 3, 8, 0x11, 1, 0x12, 0xb, 0x7a, 0x19, 0, 0
        .byte 3, 0x34, 0, 3, 8, 0x49, 0x13, 0x1c, 0xf, 0, 0
        .byte 4, 0x24, 0, 3, 8, 0xb, 0xb, 0x3e, 0xb, 0, 0, 0
        .section .debug_info
        unit: .long 1f - unit - 4; .short 5; .byte 1, 8; .long .debug_abbrev
        .byte 1; .asciz "a.c"; .quad callee; .byte end - callee, 12; .long .debug_line
        {types}
        .byte 2; .asciz "callee"; .quad callee; .byte 2
        {variables}
        .byte 0, 2; .asciz "main"; .quad main; .byte end - main, 0, 0
        1:
        "#
    )
}

fn functions(generator: &Generator, variables: &[(Term, u32)]) -> [(Encoded, Placement); 2] {
    let code = |start, end| vec![Extent { section: 2, start, end }];
    let span = Span { start: Point::before(0), end: Point::before(1) };
    let (mut callee, mut markers) =
        (Encoded { name: "callee".into(), ..Encoded::default() }, Vec::new());
    let parameters = with_registers(&generator.registers, |machine| {
        for (index, (term, bits)) in variables.iter().enumerate() {
            let (name, scope, location, bits) =
                (Sym::NONE, Scope::NONE, Loc::NONE, u64::from(*bits));
            let declared = Variable {
                name,
                scope,
                location,
                line: 0,
                argument: 0,
                node: 0,
                bits,
                signed: false,
            };
            let range = Range { span, fragment: None, place: Place::Value(term.formula.clone()) };
            callee.variables.insert(
                Var::new(index),
                variable::location(machine, &declared, (&[range], &[]), &[span]),
            );
            markers.push((FIRST_MARKER + index as u64, Var::new(index)));
        }
        arguments::parameters(machine, &generator.arguments, &[])
    });
    let (name, symbol) = (callee.name.clone(), Sym(0));
    let call = Call {
        ordinal: 0,
        callee: Some(name.clone()),
        symbol,
        target: None,
        tail: false,
        parameters,
    };
    let main = Encoded { name: "main".into(), calls: Some(vec![call]), ..Encoded::default() };
    let symbols = vec![(
        symbol,
        Global { name, address: None, float_parameters: generator.float_widths.clone() },
    )];
    [
        (callee, Placement { code: code(0, 2), markers, symbols: Vec::new() }),
        (main, Placement { code: code(64, 69), markers: Vec::new(), symbols }),
    ]
}

/// Checks the lines `vN = VALUE` of `shown`. Only a variable that `may_lack` can be without a value.
fn assert_shown(
    debugger: &str,
    shown: &str,
    variables: &[(Term, u32)],
    may_lack: fn(&Term) -> bool,
) {
    let entry = |line| {
        let (name, value) = str::split_once(line, " = ")?;
        Some((name.rsplit_once('v')?.1.parse().ok()?, value))
    };
    let values: HashMap<usize, &str> = shown.lines().filter_map(entry).collect();
    let absent = if debugger == "gdb" { "<optimized out>" } else { "<" };
    for (index, (term, bits)) in variables.iter().enumerate() {
        let text = values.get(&index).unwrap_or_else(|| panic!("no v{index} in\n{shown:.2000}"));
        let value =
            text.strip_prefix("0x").and_then(|digits| u128::from_str_radix(digits, 16).ok());
        let expected = low(term.value, *bits);
        assert!(
            value == Some(expected) || (text.starts_with(absent) && may_lack(term)),
            "{debugger} shows {text} for {expected:#x}, {bits} bits of {:?}",
            term.formula
        );
    }
}

#[test]
fn gdb_and_lldb_agree() -> Result<()> {
    let (registers, arguments, float_widths) = Default::default();
    let rng = Rng::with_seed(1);
    let mut generator = Generator { rng, registers, arguments, float_widths, is_argument: false };
    let variables: Vec<_> = (0..5000).map(|_| generator.variable()).collect();

    let folder = tempfile::tempdir()?;
    let [source, object, program] = ["a.s", "a.o", "a"].map(|name| folder.path().join(name));
    std::fs::write(&source, assembly(&variables))?;
    run(tool("clang-22").arg("-c").arg(&source).arg("-o").arg(&object))?;
    let compiled = Compiled { object: &std::fs::read(&object)?[..], split: None };
    let relocations = Relocations { absolute64: 1, absolute32: 10, ..Relocations::default() };
    let written =
        rewrite(compiled, &functions(&generator, &variables), &relocations, &Stamp::default())?;
    std::fs::write(&object, written.object)?;
    Target::X86_64.link(&[&object], &program)?;
    verify_dwarf(&program)?;

    let shown = gdb(Target::X86_64, &program, "*callee", &["set output-radix 16", "info locals"])?;
    assert_shown("gdb", &shown, &variables, |it| it.may_fail);
    let shown = lldb(&program, "&callee", &["frame variable -f x"])?;
    assert_shown("lldb", &shown, &variables, |it| it.is_typed);
    Ok(())
}
