//! From a [`Formula`] to operators on DWARF's stack.
//!
//! A backward pass finds how many low bits of each step's result are ever read. The forward pass
//! leaves out the masks and extensions that could only change other bits.

use super::expression::{Expression, Hole, REMOVED_ARGUMENTS};
use super::integer::Item;
use crate::append::Append;
use gimli::constants::*;
use mirpipe_plugin_api::ir::{FrameObject, Reg};
use mirpipe_plugin_api::value::{FloatOp, Format};
use mirpipe_plugin_api::{BinaryOp, Formula, Op, Register, RegisterFile};
use smallvec::SmallVec;

/// What a formula's registers and stack objects are.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    pub registers: &'a RegisterFile,
    pub frame: &'a [FrameObject],
}

/// What becomes of an expression's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    /// Its bits are a variable's, so its type does not matter.
    Variable,
    /// It is an address, or a call value that the callee computes with. So it must be generic.
    Operand,
    /// Likewise for lldb alone, which gets no typed value from a caller.
    UntypedOperand,
}

/// A value on the stack.
enum Operand<'a> {
    Integer(Item),
    /// What a register holds or held on entry. Its spelling waits for the step that reads it.
    Register {
        register: &'a Register,
        on_entry: bool,
        read: u32,
    },
    Float(Expression, Format),
}

impl<'a> Machine<'a> {
    /// A register that a debugger can read.
    pub fn register(self, reg: Reg) -> Option<&'a Register> {
        self.registers.registers.get(reg.index()).filter(|it| it.dwarf != Register::NO_DWARF)
    }

    /// Whether `register` is part of one for floating-point numbers and vectors.
    pub fn is_floating(self, register: &Register) -> bool {
        self.registers.registers.get(register.root.index()).unwrap_or(register).bits > 64
    }

    /// The low and the high word of the formula `ops`, as formulas of 64 bits.
    pub fn words(self, ops: &[Op]) -> Option<[Formula; 2]> {
        let width = |reg| self.register(reg).map_or(64, |it| it.bits);
        let words = Formula(ops.iter().copied().collect()).words(width)?;
        Some(words.map(|word| {
            let mut ops = Vec::new();
            for &op in word.ops() {
                ops.push(op);
                if let [.., Op::Load(bytes @ 9..), Op::Const(64), Op::Wide(BinaryOp::LShr)] =
                    ops[..]
                {
                    let high = [Op::Const(8), Op::Binary(BinaryOp::Add), Op::Load(bytes - 8)];
                    ops.splice(ops.len() - 3.., high);
                }
            }
            Formula(ops.into_iter().collect())
        }))
    }

    /// An expression whose result has the same low `bits` as the formula `ops`. `None` if the
    /// formula is malformed or needs something that a debugger cannot do.
    pub fn value(self, ops: &[Op], bits: u32, usage: Use) -> Option<Expression> {
        match self.result(ops, bits, usage)? {
            Operand::Float(code, format)
                if usage == Use::Variable && bits <= format.bits().into() =>
            {
                Some(code)
            }
            result => Some(self.integer(result, usage)?.written()),
        }
    }

    /// A call value: the typed number in `format` that has the bits of the formula `ops`.
    pub fn typed_value(self, ops: &[Op], format: Format) -> Option<Expression> {
        let result = self.result(ops, format.bits().into(), Use::Operand)?;
        self.typed(result, format, Expression::reinterpret)
    }

    fn result(self, ops: &[Op], bits: u32, usage: Use) -> Option<Operand<'a>> {
        let is_wide = ops.iter().any(|op| matches!(op, Op::Wide(_)));
        let words = if is_wide { Some(self.words(ops)?) } else { None };
        let ops = words.as_ref().map_or(ops, |[low, _]| low.ops());
        let mut stack = SmallVec::<[Operand; 4]>::new();
        for (at, (&op, read)) in ops.iter().zip(bits_read(ops, bits)?).enumerate() {
            let may_be_narrow = usage == Use::Variable && at + 1 == ops.len() && read <= 32;
            let usage = if usage == Use::Variable { Use::Operand } else { usage };
            let operand = match op {
                Op::ZeroExtend(bits) | Op::SignExtend(bits) if read <= bits.into() => continue,
                Op::Entry(reg) if reg == self.registers.stack_pointer => {
                    let frame = Item::computed(|code| code.op(DW_OP_call_frame_cfa));
                    Operand::Integer(frame.plus(-i64::from(self.registers.return_address_bytes)))
                }
                Op::Entry(reg) if let Some(position) = reg.virtual_number() => {
                    let number = REMOVED_ARGUMENTS + u16::from(u8::try_from(position).ok()?);
                    Operand::Integer(Item::computed(|code| code.entry_value(number)))
                }
                Op::Reg(reg) | Op::Entry(reg) => Operand::Register {
                    register: self.register(reg)?,
                    on_entry: op == Op::Entry(reg),
                    read,
                },
                Op::Float(..) | Op::Convert(..) if usage == Use::UntypedOperand => return None,
                Op::Float(op, format) => self.float(op, format, &mut stack)?,
                Op::Convert(from, to) => self.convert(stack.pop()?, from, to)?,
                Op::Binary(BinaryOp::Xor)
                    if let Some(format) = self.negated(&stack, read, usage) =>
                {
                    let minus_one = Format::Signed.convert(format, -1)?;
                    *stack.last_mut()? = Operand::Integer(Item::Constant(minus_one));
                    self.float(FloatOp::Mul, format, &mut stack)?
                }
                _ => {
                    let pop = || self.integer(stack.pop()?, usage);
                    Operand::Integer(self.integer_step(op, read, may_be_narrow, pop)?)
                }
            };
            stack.push(operand);
        }
        stack.pop()
    }

    fn integer_step(
        self,
        op: Op,
        read: u32,
        may_be_narrow: bool,
        mut pop: impl FnMut() -> Option<Item>,
    ) -> Option<Item> {
        Some(match op {
            Op::Const(value) => Item::constant(value, read),
            Op::Symbol(symbol) => Item::computed(|code| code.hole(Hole::Address(symbol))),
            Op::Slot(slot) => {
                let object = self.frame.get(slot.index())?;
                Item::RegisterPlus(self.register(object.base)?.dwarf, object.base_offset)
            }
            Op::Load(bytes @ 1..) => pop()?.load(bytes),
            Op::ZeroExtend(bits) => pop()?.zero_extend(bits.into()),
            Op::SignExtend(bits @ 1..) => pop()?.sign_extend(bits.into()),
            Op::Binary(op) => {
                let right = pop()?;
                pop()?.binary(op, right, may_be_narrow)?
            }
            // Among these is the high word of a vector register, with which no debugger computes.
            _ => return None,
        })
    }

    /// The bits of `operand` as a generic value. A typed number has none that LLVM's tools can
    /// decode, and a caller gives one for a floating-point register.
    fn integer(self, operand: Operand, usage: Use) -> Option<Item> {
        let (register, on_entry, read) = match operand {
            Operand::Integer(item) => return Some(item),
            Operand::Float(..) => return None,
            Operand::Register { register, on_entry, read } => (register, on_entry, read),
        };
        let (offset, bits) = (u32::from(register.offset), u32::from(register.bits).min(64));
        let is_result = usage == Use::Variable && offset == 0 && read <= bits;
        let is_cut = self.is_floating(register) && !is_result;
        if offset + bits > 64 || (is_cut && on_entry && usage != Use::UntypedOperand) {
            return None;
        }
        let mut item = Item::RegisterPlus(register.dwarf, 0);
        if on_entry {
            item = Item::computed(|code| code.entry_value(register.dwarf));
        }
        if is_cut {
            item = item.with(64, |code| code.op(DW_OP_convert).uleb(0));
        }
        item = item.binary(BinaryOp::LShr, Item::Constant(offset.into()), false)?;
        Some(if read > bits { item.zero_extend(bits) } else { item })
    }

    /// `operand` as a number in `format`. `of_bits` makes one of a generic value.
    fn typed(
        self,
        operand: Operand,
        format: Format,
        of_bits: fn(&mut Expression, Format) -> &mut Expression,
    ) -> Option<Expression> {
        let mut code = Expression::default();
        match operand {
            _ if format == Format::Signed => {
                return Some(self.integer(operand, Use::Operand)?.written());
            }
            Operand::Float(code, held) => return (held == format).then_some(code),
            Operand::Register { register, on_entry, .. }
                if self.is_floating(register)
                    && register.offset == 0
                    && register.bits >= format.bits() =>
            {
                code.float_register(register.dwarf, on_entry, format)
            }
            Operand::Integer(Item::Constant(bits)) if code.float_constant(bits, format) => {
                &mut code
            }
            _ => of_bits(code.append(&self.integer(operand, Use::Operand)?.written()), format),
        };
        Some(code)
    }

    fn float(
        self,
        op: FloatOp,
        format: Format,
        stack: &mut SmallVec<[Operand; 4]>,
    ) -> Option<Operand<'a>> {
        let mut pop = || {
            self.typed(
                stack.pop().filter(|_| format != Format::Signed)?,
                format,
                Expression::decode,
            )
        };
        let (right, mut code) = (pop()?, pop()?);
        code.append(&right).float_operation(op, format);
        Some(Operand::Float(code, format))
    }

    fn convert(self, operand: Operand, from: Format, to: Format) -> Option<Operand<'a>> {
        let mut number = self.typed(operand, from, Expression::decode)?;
        number.float_conversion(from, to);
        Some(match to {
            Format::Signed => Operand::Integer(Item::computed(|code| code.append(&number))),
            _ => Operand::Float(number, to),
        })
    }

    /// The format of a typed number whose sign an exclusive or of the top of `stack` flips.
    fn negated(self, stack: &[Operand], read: u32, usage: Use) -> Option<Format> {
        let [.., number, Operand::Integer(Item::Constant(mask))] = stack else { return None };
        let is_typed = match number {
            Operand::Register { register, on_entry, .. } => *on_entry && self.is_floating(register),
            other => matches!(other, Operand::Float(..)),
        };
        Format::floating(read)
            .filter(|_| is_typed && usage != Use::UntypedOperand && *mask == -1 << (read - 1))
    }
}

/// How many low bits of each step's result can reach the low `bits` of the formula's.
fn bits_read(ops: &[Op], bits: u32) -> Option<SmallVec<[u32; 16]>> {
    use BinaryOp::*;
    let mut result = SmallVec::from_elem(0, ops.len());
    let mut wanted = SmallVec::<[u32; 8]>::from_slice(&[bits.clamp(1, 64)]);
    for (at, &op) in ops.iter().enumerate().rev() {
        let read = wanted.pop()?;
        result[at] = read;
        match (op, ops[..at].last()) {
            (Op::Load(_), _) => wanted.push(64),
            (Op::ZeroExtend(bits) | Op::SignExtend(bits), _) => {
                wanted.push(read.min(bits.max(1).into()));
            }
            (Op::Binary(Add | Sub | Mul | And | Or | Xor), _) => wanted.extend([read, read]),
            (Op::Binary(Shl), _) => wanted.extend([read, 64]),
            (Op::Binary(LShr | AShr), Some(&Op::Const(by @ 0..64))) => {
                wanted.extend([(read + by as u32).min(64), 64]);
            }
            (Op::Binary(_), _) => wanted.extend([64, 64]),
            (Op::Float(_, format), _) => wanted.extend([format.bits().into(); 2]),
            (Op::Convert(from, _), _) => wanted.push(from.bits().into()),
            _ => {}
        }
    }
    wanted.is_empty().then_some(result)
}
