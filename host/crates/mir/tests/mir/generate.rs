//! Random functions. Their ids are in range, and nothing else about them makes sense.

use crate::TARGET;
use fastrand::Rng;
use mirpipe_plugin_api::facts::*;
use mirpipe_plugin_api::ir::*;
use mirpipe_plugin_api::{List, Stage, Target};

/// The number of entries in each of a generated function's tables.
const SIZE: u32 = 4;

/// The strings that are fit for opcodes and target flags come first.
const STRINGS: [&str; 14] = [
    "MOV32rr",
    "NOVEL",
    "INLINEASM",
    "CFI_INSTRUCTION",
    "",
    "7",
    "7up",
    "a, b: c;",
    "x:",
    "größe ✓",
    "\"quoted\" 'twice' \\41",
    "line\nbreak\r\t\0",
    "# /* {[(<",
    "\n---\n...\n",
];

pub struct Generator(pub Rng);

impl Generator {
    fn id(&mut self) -> u32 {
        self.0.u32(..SIZE)
    }

    fn optional(&mut self) -> u32 {
        if self.0.bool() { self.id() } else { u32::MAX }
    }

    fn integer(&mut self) -> i64 {
        [0, 1, -1, i64::MIN, i64::MAX, self.0.i64(..)][self.0.usize(..6)]
    }

    fn sym(&mut self) -> Sym {
        Sym::new(self.0.usize(..STRINGS.len()))
    }

    fn physical(&mut self) -> Reg {
        Reg::new(self.0.usize(..TARGET.registers().registers.len()))
    }

    fn part(&mut self) -> (Reg, SubReg) {
        if self.0.bool() {
            (self.physical(), SubReg::NONE)
        } else {
            (Reg::new_virtual(self.id()), SubReg(self.optional()))
        }
    }

    fn some<T, C: FromIterator<T>>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> C {
        (0..self.id()).map(|_| make(self)).collect()
    }

    fn table<T, C: FromIterator<T>>(&mut self, mut make: impl FnMut(&mut Self, u32) -> T) -> C {
        (0..SIZE).map(|index| make(self, index)).collect()
    }

    fn constant(&mut self) -> Constant {
        let float = self.0.bool();
        let bits =
            if float { [16, 32, 64, 80, 128][self.0.usize(..5)] } else { self.0.u16(1..=128) };
        let value =
            (self.0.u128(..) | if self.0.bool() { 0x7ff8 << 112 } else { 0 }) >> (128 - bits);
        Constant { words: [value as u64, (value >> 64) as u64], bits, float }
    }

    fn expression(&mut self) -> Expression {
        let codes = [dw::DEREF, dw::CONSTS, dw::LLVM_CONVERT, dw::LIT31, dw::BREG0, 0x51, 0xfff];
        let ops: Vec<Vec<u64>> = self.some(|g| {
            let code = codes[g.0.usize(..codes.len())];
            [code]
                .into_iter()
                .chain((0..dw::argument_count(code)).map(|_| g.integer() as u64))
                .collect()
        });
        Expression::new(ops.concat())
    }

    fn operand(&mut self) -> Operand {
        match self.0.u8(..8) {
            0 => Operand::Imm(self.integer()),
            1 => Operand::Block(Block(self.id())),
            2 => Operand::Slot(Slot(self.id())),
            3 => Operand::Symbol(SymbolOperand {
                name: self.sym(),
                flags: Sym(self.optional()),
                offset: self.integer(),
            }),
            4 => Operand::Pool {
                index: self.id(),
                flags: Sym(self.optional()),
                offset: self.integer(),
            },
            5 => Operand::Mask(self.id()),
            6 => Operand::Other(self.sym()),
            _ => {
                let (reg, sub) = if self.id() == 0 { Default::default() } else { self.part() };
                Operand::Reg(RegOperand { reg, sub, flags: self.0.u8(..64) })
            }
        }
    }

    fn debug_operand(&mut self) -> DebugOperand {
        let (reg, sub) = self.part();
        match self.0.u8(..7) {
            0 => DebugOperand::Undef,
            1 => DebugOperand::Reg(reg, sub),
            2 => DebugOperand::Imm(self.integer()),
            3 => DebugOperand::Constant(self.constant()),
            4 => DebugOperand::Slot(Slot(self.id())),
            5 => DebugOperand::Symbol(self.sym(), self.integer()),
            _ => DebugOperand::Ref(InstrRef { number: self.id(), operand: self.0.u32(..) }),
        }
    }

    fn instruction(&mut self) -> Instruction {
        use DebugForm::{Direct, Indirect};
        let location = Loc(self.optional());
        let kind = match self.0.u8(..6) {
            0 => InstKind::Label(DebugLabel { label: Label(self.id()) }),
            1 => InstKind::Phi(DebugPhi {
                place: DebugOperand::Slot(Slot(self.id())),
                number: self.id(),
                bits: self.id(),
            }),
            2 | 3 => {
                let form =
                    [Direct, Indirect, DebugForm::List, DebugForm::InstrRef][self.id() as usize];
                let count = if matches!(form, Direct | Indirect) { 1 } else { self.id() };
                let operands = (0..count).map(|_| self.debug_operand()).collect();
                let (var, for_call, expression) =
                    (Var(self.optional()), self.0.bool(), self.expression());
                InstKind::Value(DebugValue { var, form, for_call, expression, operands })
            }
            _ => return Instruction { location, ..self.code() },
        };
        Instruction::debug(kind, location)
    }

    fn code(&mut self) -> Instruction {
        let memory = self.some(|g| {
            let [load, store, ordered] = [(); 3].map(|()| g.0.bool());
            MemoryAccess {
                slot: Slot(g.optional()),
                size: g.integer() as u32,
                offset: g.integer(),
                load,
                store,
                ordered,
            }
        });
        let (opcode, flags, number) = (Sym(self.id()), Flags(self.0.u32(..) & 0x7_03ff), self.id());
        Instruction {
            opcode,
            flags,
            number,
            operands: self.some(Self::operand),
            memory,
            ..Default::default()
        }
    }

    fn metadata(&mut self) -> Metadata {
        Metadata {
            strings: STRINGS.iter().map(|&each| each.into()).collect(),
            scopes: self.table(|g, index| {
                let outer = index.wrapping_sub(1);
                let kind = if g.0.bool() { ScopeKind::Block } else { ScopeKind::Subprogram };
                ScopeInfo {
                    kind,
                    parent: Scope(outer),
                    inlined_at: Loc(outer),
                    name: g.sym(),
                    line: g.id(),
                    node: g.optional(),
                }
            }),
            locations: self.table(|g, index| Location {
                scope: Scope(index),
                file: Sym(g.optional()),
                line: g.0.u32(..),
                column: g.id(),
            }),
            variables: self.table(|g, node| {
                let (name, scope, location) = (g.sym(), Scope(g.id()), Loc(g.id()));
                Variable {
                    name,
                    scope,
                    location,
                    line: g.id(),
                    argument: g.id(),
                    node,
                    bits: g.integer() as u64,
                    signed: g.0.bool(),
                }
            }),
            labels: self.table(|g, node| LabelInfo {
                name: g.sym(),
                scope: Scope(g.id()),
                line: g.id(),
                node,
            }),
            symbols: self.some(|g| SymbolInfo {
                name: g.sym(),
                defined: g.0.bool(),
                fixed_address: g.0.bool(),
            }),
        }
    }

    fn frame(&mut self) -> Frame {
        use SlotKind::{Argument, Object, Spill, Unplaced};
        Frame {
            no_red_zone: self.0.bool(),
            objects: self.table(|g, index| FrameObject {
                kind: [Object, Spill, Argument, Unplaced][g.id() as usize],
                fixed: index % 2 == 0,
                id: index / 2,
                offset: g.integer(),
                size: g.integer() as u64,
                saves: Reg(g.optional()),
                base: Reg(g.optional()),
                base_offset: g.integer(),
            }),
            variables: self.some(|g| StackVariable {
                var: Var(g.id()),
                slot: Slot(g.id()),
                expression: g.expression(),
                location: Loc(g.optional()),
            }),
            stack_size: self.integer() as u64,
        }
    }

    fn source_value(&mut self) -> SourceValue {
        match self.0.u8(..6) {
            0 => SourceValue::Instruction(self.id()),
            1 => SourceValue::Parameter(self.id()),
            2 => SourceValue::Constant(self.constant()),
            3 => SourceValue::Global(self.sym(), self.integer()),
            4 => SourceValue::Undef,
            _ => SourceValue::Other,
        }
    }

    fn source_instruction(&mut self) -> SourceInstruction {
        use RecordKind::{Assign, Declare, Value};
        SourceInstruction {
            blocks: Vec::new(),
            memory: Default::default(),
            origin: Some(self.id()).filter(|&origin| origin > 0),
            records: self.some(|g| {
                let var = Var(g.id());
                let kind = [Value(var), Declare(var), Assign(var), RecordKind::Label(Label(var.0))]
                    [g.id() as usize];
                SourceRecord {
                    kind,
                    address: SourceValue::Undef,
                    is_detached: g.id() == 0,
                    origin: None,
                    operands: g.some(Self::source_value),
                    expression: g.expression(),
                    location: Loc(g.optional()),
                }
            }),
            opcode: self.sym(),
            bits: self.id(),
            operands: self.some(Self::source_value),
            location: Loc(self.optional()),
            is_displaced: self.0.bool(),
            ordered: self.0.bool(),
            slot: Slot(self.optional()),
            offset: self.0.bool().then(|| self.integer()),
            strides: self.some(Self::integer),
        }
    }

    fn facts(&mut self) -> FactTable {
        let mut facts = FactTable::default();
        for _ in 0..6 {
            match self.0.u8(..6) {
                0 => facts.set(&SourceFunction {
                    parameters: self.table(|g, bits| SourceParameter {
                        bits,
                        byval: g.0.bool(),
                        overwritten: (0, bits),
                        is_spare: false,
                    }),
                    blocks: self.table(|g, _| SourceBlock {
                        name: Sym(g.optional()),
                        selected: g.some(|g| Block(g.id())),
                        instructions: vec![g.source_instruction()],
                    }),
                }),
                1 => facts.set(&Positions {
                    instructions: self.some(|g| (Inst(g.id()), g.0.u32(..))),
                    blocks: (0..=SIZE).collect(),
                }),
                2 => facts.set(&PhiTable(self.some(|g| {
                    let (reg, sub) = g.part();
                    PhiPosition { number: g.id(), block: Block(g.id()), reg, sub }
                }))),
                3 => facts.set(&Allocation {
                    registers: self.some(|g| {
                        let [reg, origin] = [g.id(), g.id()].map(Reg::new_virtual);
                        Assignment {
                            reg,
                            origin,
                            physical: Reg(g.optional()),
                            slot: Slot(g.optional()),
                        }
                    }),
                    moved: self.some(|g| (g.id(), g.0.u32(..))),
                }),
                4 => facts.set(&LayoutOrder),
                _ => facts.set_encoded(STRINGS[self.sym().index()], self.some(|g| g.0.u8(..))),
            }
        }
        facts
    }

    pub fn function(&mut self) -> Function {
        let mut instructions = List::new();
        let blocks = self.table(|g, index| {
            let first = instructions.len();
            instructions.extend((0..=g.id()).map(|_| g.instruction()));
            BasicBlock {
                number: (index * 3 + 1) % 7,
                name: if g.0.bool() { g.sym() } else { Sym::NONE },
                insts: (first..instructions.len()).map(Inst::new).collect(),
                successors: g.some(|g| Block(g.id())),
                live_ins: g.some(Self::physical),
                abnormal_entry: g.0.bool(),
            }
        });
        let reference = |g: &mut Self| InstrRef { number: g.id(), operand: g.id() };
        Function {
            name: STRINGS[self.sym().index()].into(),
            stage: Stage::MACHINE[self.id() as usize],
            scope: Scope(self.optional()),
            blocks,
            instructions,
            metadata: self.metadata(),
            frame: self.frame(),
            classes: self.table(|g, _| if g.0.bool() { g.sym() } else { Sym::NONE }),
            live_ins: self.some(Self::physical),
            calls: self.some(|g| CallInfo {
                inst: Inst(g.id()),
                arguments: g.some(|g| CallArgument { position: g.id(), reg: g.physical() }),
            }),
            masks: self.table(|g, _| {
                let known = TARGET.registers().masks[g.id() as usize].clone();
                let name = if g.0.bool() { known.name.clone() } else { "".into() };
                if g.0.bool() {
                    known
                } else {
                    RegMask { name, preserved: (0..g.id()).map(Reg).collect() }
                }
            }),
            pool: self.table(|g, _| PoolEntry { bytes: g.some(|g| g.0.u8(..)) }),
            uses_instr_refs: self.0.bool(),
            last_number: SIZE + self.id(),
            substitutions: self.some(|g| Substitution {
                source: reference(g),
                destination: reference(g),
                sub: SubReg(g.optional()),
                line: 0,
            }),
            facts: self.facts(),
        }
    }
}
