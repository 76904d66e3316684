//! A machine that knows nothing of opcodes, and follows effects to the letter of their rustdoc.

use super::STATE;
use mirpipe_plugin_api::ir::{Flags, Function, Instruction, Reg};
use mirpipe_plugin_api::{BinaryOp, Effect, Effects, Formula, Op, Register, Target, WriteKind};
use std::ops::Range;

// A state is the general registers by DWARF number, the case's number, vectors, and memory.
pub const VECTORS: usize = 320;
const VECTOR_BYTES: usize = 32;
pub const MEMORY: Range<usize> = 512..STATE_BYTES;
pub const STATE_BYTES: usize = 1280;
/// The address of `@g`.
pub const SYMBOL: u64 = STATE + MEMORY.start as u64;

#[derive(Clone)]
enum Value {
    /// Little-endian, with `None` for a byte that is unknown.
    Bytes(Vec<Option<u8>>),
    Comparison(i64, i64, u8),
    Unknown,
}

impl Value {
    fn of(number: Option<i64>) -> Self {
        number.map_or(Self::Unknown, |number| Self::Bytes(number.to_le_bytes().map(Some).into()))
    }

    fn byte(&self, index: usize) -> Option<u8> {
        let Self::Bytes(bytes) = self else { return None };
        bytes.get(index).copied().unwrap_or(Some(0))
    }

    fn number(&self) -> Option<i64> {
        (0..8).rev().try_fold(0, |number, index| Some(number << 8 | i64::from(self.byte(index)?)))
    }
}

#[derive(Clone)]
pub struct Model<'a> {
    target: &'a dyn Target,
    first_vector: u16,
    state: Vec<Option<u8>>,
    flags: Value,
}

impl<'a> Model<'a> {
    pub fn new(target: &'a dyn Target, first_vector: u16, state: &[u8]) -> Self {
        let state = state.iter().copied().map(Some).collect();
        Self { target, first_vector, state, flags: Value::Unknown }
    }

    /// Whether the case's last instruction is described, and every known byte ends as `actual`.
    pub fn check(mut self, function: &Function, actual: &[u8]) -> Result<(), String> {
        let mut effects = Effects::default();
        for (_, instruction) in function.insts().filter(|(_, it)| !it.is(Flags::RETURN)) {
            effects.0.clear();
            self.target.describe(function, instruction, &mut effects);
            self.step(instruction, &effects);
        }
        let changes =
            |effect: &Effect| matches!(effect, Effect::Write { .. } | Effect::Store { .. });
        if !effects.0.iter().any(changes) {
            return Err("is not described".into());
        }
        let differs = |&at: &usize| self.state[at].is_some_and(|byte| byte != actual[at]);
        match (0..STATE_BYTES).find(differs) {
            Some(at) => Err(format!("byte {at} of the state is {}: {:?}", actual[at], effects.0)),
            None => Ok(()),
        }
    }

    fn step(&mut self, instruction: &Instruction, effects: &Effects) {
        let before = self.clone();
        let stores = effects.0.iter().any(|effect| matches!(effect, Effect::Store { .. }));
        if instruction.is(Flags::MAY_STORE) && !stores {
            self.state[MEMORY].fill(None);
        }
        for (_, def) in instruction.defs() {
            self.write(def.reg, 0, Value::Unknown);
        }
        for effect in &effects.0 {
            match effect {
                Effect::Write { reg, bits, value } => self.write(*reg, *bits, before.value(value)),
                Effect::Store { address, bytes, value } => {
                    let value = before.value(value);
                    let place = memory(&before.value(address), *bytes);
                    place.zip(0..).for_each(|(at, index)| self.state[at] = value.byte(index));
                }
                Effect::Call { .. } => {}
                other => panic!("{other:?} is not modelled"),
            }
        }
    }

    fn write(&mut self, reg: Reg, bits: u16, value: Value) {
        let register = &self.target.registers()[reg];
        if matches!(register.name.as_str(), "eflags" | "nzcv") {
            self.flags = value;
            return;
        }
        let Some((root, own)) = self.place(register) else { return };
        match register.write {
            WriteKind::Keeps => {}
            WriteKind::Zeroes => self.state[root].fill(Some(0)),
            WriteKind::Unspecified => self.state[root].fill(None),
        }
        for (index, at) in own.enumerate() {
            self.state[at] =
                value.byte(index).filter(|_| bits == 0 || index < usize::from(bits / 8));
        }
    }

    /// The bytes of the state that hold a register's root, and the register.
    fn place(&self, register: &Register) -> Option<(Range<usize>, Range<usize>)> {
        let start = match register.dwarf.checked_sub(self.first_vector) {
            None => 8 * usize::from(register.dwarf),
            Some(vector @ 0..4) => VECTORS + VECTOR_BYTES * usize::from(vector),
            Some(_) => return None,
        };
        let root = usize::from(self.target.registers()[register.root].bits / 8).min(VECTOR_BYTES);
        let own = start + usize::from(register.offset / 8);
        Some((start..start + root, own..own + usize::from(register.bits / 8).min(root)))
    }

    fn value(&self, formula: &Formula) -> Value {
        let mut stack: Vec<Value> = Vec::new();
        for &op in formula.ops() {
            let mut pop = || stack.pop().expect("a formula is well formed");
            let value = match op {
                Op::Const(value) => Value::of(Some(value)),
                Op::Symbol(_) => Value::of(Some(SYMBOL as i64)),
                Op::Reg(reg) => match self.place(&self.target.registers()[reg]) {
                    Some((_, own)) => Value::Bytes(self.state[own].into()),
                    None => self.flags.clone(),
                },
                Op::Load(bytes) => Value::Bytes(self.state[memory(&pop(), bytes)].into()),
                Op::ZeroExtend(bits) => Value::of(pop().number().map(|n| extend(n, bits, false))),
                Op::SignExtend(bits) => Value::of(pop().number().map(|n| extend(n, bits, true))),
                Op::Binary(op) => {
                    let operands = pop().number().zip(pop().number());
                    Value::of(operands.and_then(|(right, left)| op.apply(left, right)))
                }
                Op::Compare(bits) => {
                    let (right, left) = pop().number().zip(pop().number()).expect("both are known");
                    Value::Comparison(left, right, bits)
                }
                Op::Test(op) => test(op, &pop()),
                _ => panic!("no case computes {op:?}"),
            };
            stack.push(value);
        }
        stack.pop().unwrap_or(Value::Unknown)
    }
}

fn test(relation: BinaryOp, flags: &Value) -> Value {
    let &Value::Comparison(left, right, bits) = flags else { panic!("the flags are undescribed") };
    // Extending the sign keeps the unsigned order too.
    Value::of(relation.apply(extend(left, bits, true), extend(right, bits, true)))
}

fn extend(number: i64, bits: u8, signed: bool) -> i64 {
    let high = number << (64 - bits);
    if signed { high >> (64 - bits) } else { (high as u64 >> (64 - bits)) as i64 }
}

fn memory(address: &Value, bytes: u8) -> Range<usize> {
    let start = (address.number().expect("the address is known") as u64 - STATE) as usize;
    assert!(MEMORY.contains(&start), "the address is outside the memory");
    start..start + usize::from(bytes)
}
