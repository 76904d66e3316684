//! A machine that knows nothing of opcodes, and follows effects to the letter of their rustdoc.

use super::STATE;
use mirpipe_plugin_api::ir::{Flags, Function, Instruction, Reg};
use mirpipe_plugin_api::value::{Graph, Value};
use mirpipe_plugin_api::{Effect, Effects, Formula, Op, Register, Target, WriteKind};
use std::ops::Range;

// A state is the general registers by DWARF number, the case's number, vectors, and memory.
pub const VECTORS: usize = 320;
const VECTOR_BYTES: usize = 32;
pub const MEMORY: Range<usize> = 512..STATE_BYTES;
pub const STATE_BYTES: usize = 1280;
/// The address of `@g`.
pub const SYMBOL: u64 = STATE + MEMORY.start as u64;

/// Little-endian, with `None` for a byte that is unknown.
type Bytes = Vec<Option<u8>>;

#[derive(Clone)]
pub struct Model<'a> {
    target: &'a dyn Target,
    first_vector: u16,
    state: Bytes,
    flags: Value,
}

impl<'a> Model<'a> {
    pub fn new(target: &'a dyn Target, first_vector: u16, state: &[u8]) -> Self {
        let state = state.iter().copied().map(Some).collect();
        Self { target, first_vector, state, flags: Value::NOTHING }
    }

    /// Whether the case's last instruction is described, and every known byte ends as `actual`.
    pub fn check(mut self, function: &Function, actual: &[u8]) -> Result<(), String> {
        let (mut effects, mut graph) = (Effects::default(), Graph::default());
        for (_, instruction) in function.insts().filter(|(_, it)| !it.is(Flags::RETURN)) {
            effects.0.clear();
            self.target.describe(function, instruction, &mut effects);
            self.step(&mut graph, instruction, &effects);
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

    fn step(&mut self, graph: &mut Graph, instruction: &Instruction, effects: &Effects) {
        let before = self.clone();
        let stores = effects.0.iter().any(|effect| matches!(effect, Effect::Store { .. }));
        if instruction.is(Flags::MAY_STORE) && !stores {
            self.state[MEMORY].fill(None);
        }
        for (_, def) in instruction.defs() {
            self.write(def.reg, 0, &[None; VECTOR_BYTES]);
        }
        for effect in &effects.0 {
            match effect {
                Effect::Write { reg, value, .. } if self.is_flags(*reg) => {
                    self.flags = before.value(graph, value.ops());
                }
                Effect::Write { reg, bits, value } => {
                    self.write(*reg, *bits, &before.bytes(graph, value))
                }
                Effect::Store { address, bytes, value } => {
                    let (address, value) =
                        (before.value(graph, address.ops()), before.bytes(graph, value));
                    self.state[memory(graph, address, *bytes)]
                        .copy_from_slice(&value[..(*bytes).into()]);
                }
                Effect::Call { .. } => {}
                other => panic!("{other:?} is not modelled"),
            }
        }
    }

    fn is_flags(&self, reg: Reg) -> bool {
        matches!(self.target.registers()[reg].name.as_str(), "eflags" | "nzcv")
    }

    fn write(&mut self, reg: Reg, bits: u16, value: &[Option<u8>]) {
        let register = &self.target.registers()[reg];
        if self.is_flags(reg) {
            self.flags = Value::NOTHING;
            return;
        }
        let Some((root, own)) = self.place(register) else { return };
        match register.write {
            WriteKind::Keeps => {}
            WriteKind::Zeroes => self.state[root].fill(Some(0)),
            WriteKind::Unspecified => self.state[root].fill(None),
        }
        for (index, at) in own.enumerate() {
            self.state[at] = value[index].filter(|_| bits == 0 || index < usize::from(bits / 8));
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

    /// What `formula` gives, as wide as a vector. A lone register or load is copied byte by byte,
    /// since it may be wider than any number, or only partly known.
    fn bytes(&self, graph: &mut Graph, formula: &Formula) -> Bytes {
        let mut bytes = match *formula.ops() {
            [op @ Op::Reg(_)] => self.read(graph, op, Value::NOTHING),
            [ref address @ .., op @ Op::Load(_)] => {
                let address = self.value(graph, address);
                self.read(graph, op, address)
            }
            ref ops => {
                let value = self.value(graph, ops);
                let number = graph.as_wide_constant(value);
                number.map_or(vec![None; VECTOR_BYTES], |it| it.to_le_bytes().map(Some).into())
            }
        };
        bytes.resize(VECTOR_BYTES, Some(0));
        bytes
    }

    fn value(&self, graph: &mut Graph, ops: &[Op]) -> Value {
        let placed = |&op| if matches!(op, Op::Symbol(_)) { Op::Const(SYMBOL as i64) } else { op };
        graph.evaluate(&ops.iter().map(placed).collect::<Vec<_>>(), |graph, op, address| {
            if matches!(op, Op::Reg(reg) if self.is_flags(reg)) {
                assert_ne!(self.flags, Value::NOTHING, "the flags are undescribed");
                return self.flags;
            }
            let bytes = self.read(graph, op, address);
            let low =
                bytes.iter().take(8).rev().try_fold(0, |low, &it| Some(low << 8 | i64::from(it?)));
            low.map_or(Value::NOTHING, |low| graph.constant(low))
        })
    }

    fn read(&self, graph: &Graph, op: Op, address: Value) -> Bytes {
        let range = match op {
            Op::Reg(reg) => self.place(&self.target.registers()[reg]).map(|(_, own)| own),
            Op::Load(bytes) => Some(memory(graph, address, bytes)),
            _ => panic!("no case reads {op:?}"),
        };
        range.map_or(vec![None; VECTOR_BYTES], |range| self.state[range].into())
    }
}

fn memory(graph: &Graph, address: Value, bytes: u8) -> Range<usize> {
    let start = (graph.as_constant(address).expect("the address is known") as u64 - STATE) as usize;
    assert!(MEMORY.contains(&start), "the address is outside the memory");
    start..start + usize::from(bytes)
}
