//! Blocks and instructions.

use super::function::{Context, constant, expression, reference};
use crate::wire::{Reader, Result};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::ir::{
    BasicBlock, Block, CallArgument, CallInfo, DebugForm, DebugLabel, DebugOperand, DebugPhi,
    DebugValue, Flags, Inst, InstKind, Instruction, Label, Loc, MemoryAccess, Operand, RegMask,
    RegOperand, SubReg, Sym, SymbolOperand,
};

/// The flags that the bridge sends for each instruction, lowest bit first.
const OWN_FLAGS: [Flags; 4] =
    [Flags::META, Flags::FRAME_SETUP, Flags::FRAME_DESTROY, Flags::BUNDLED];
/// The bit after those: the call's argument registers follow.
const HAS_ARGUMENTS: u8 = 1 << OWN_FLAGS.len();
/// The bit after a register operand's flags: a sub-register index follows.
const HAS_SUB: u8 = 1 << 6;

struct Code<'a, 'b> {
    context: &'a mut Context<'b>,
    target: &'a dyn Target,
    blocks: usize,
    /// By [`Sym`], the flags of the opcodes met so far.
    opcodes: Vec<Option<Flags>>,
}

pub fn read(input: &mut Reader, context: &mut Context, target: &dyn Target) -> Result<()> {
    // With room for what the passes insert, which costs nothing until it is used.
    context.function.instructions.reserve(2 * input.count()?);
    let opcodes = vec![None; context.function.metadata.strings.len()];
    let mut code = Code { context, target, blocks: input.count()?, opcodes };
    code.context.function.blocks.reserve(code.blocks);
    for _ in 0..code.blocks {
        let block = code.block(input)?;
        code.context.function.blocks.push(block);
    }
    Ok(())
}

impl Code<'_, '_> {
    fn block(&mut self, input: &mut Reader) -> Result<BasicBlock> {
        Ok(BasicBlock {
            number: input.small()?,
            name: self.context.sym(input)?,
            abnormal_entry: input.flag()?,
            successors: input.list(|input| input.id(self.blocks).map(Block))?,
            live_ins: input.list(|input| self.context.registers.physical(input))?,
            insts: input.list(|input| {
                let inst = Inst::new(self.context.function.instructions.len());
                self.instruction(input, inst).map(|()| inst)
            })?,
        })
    }

    /// Appends it to the function, since an instruction is too large to hand around.
    fn instruction(&mut self, input: &mut Reader, inst: Inst) -> Result<()> {
        use DebugForm::{Direct, Indirect, InstrRef, List};
        let location = self.context.location(input)?;
        let kind = match input.number()? {
            0 => return self.code(input, inst, location),
            1 => InstKind::Value(DebugValue {
                var: self.context.var(input)?,
                form: input.choice(&[Direct, Indirect, List, InstrRef])?,
                for_call: false,
                expression: expression(input)?,
                operands: input.short_list(|input| self.debug_operand(input))?,
            }),
            2 => InstKind::Label(DebugLabel {
                label: Label(input.id(self.context.function.metadata.labels.len())?),
            }),
            3 => InstKind::Phi(DebugPhi {
                place: self.debug_operand(input)?,
                number: input.small()?,
                bits: input.small()?,
            }),
            _ => return input.malformed("an unknown kind of instruction"),
        };
        self.context.function.instructions.push(Instruction::debug(kind, location));
        Ok(())
    }

    fn debug_operand(&self, input: &mut Reader) -> Result<DebugOperand> {
        let context = &self.context;
        Ok(match input.number()? {
            0 => DebugOperand::Undef,
            1 => match context.reg(input)?.get() {
                Some(reg) => DebugOperand::Reg(reg, context.registers.sub(input)?),
                None => return input.malformed("a register is missing"),
            },
            2 => DebugOperand::Imm(input.integer()?),
            3 => DebugOperand::Constant(constant(input)?),
            4 => DebugOperand::Slot(context.slot(input)?),
            5 => DebugOperand::Symbol(context.sym(input)?, input.integer()?),
            6 => DebugOperand::Ref(reference(input)?),
            _ => return input.malformed("an unknown kind of debug operand"),
        })
    }

    fn code(&mut self, input: &mut Reader, inst: Inst, location: Loc) -> Result<()> {
        let opcode = Sym(input.id(self.opcodes.len())?);
        let bits: u8 = input.small()?;
        let own = OWN_FLAGS.into_iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
        let flags = own.fold(self.opcode_flags(opcode), |flags, (_, flag)| flags | flag);
        let number = input.small()?;
        let operands = input.list(|input| self.operand(input))?;
        let memory = input.list(|input| self.memory(input))?;
        let (kind, line) = (InstKind::Code, 0);
        let instruction =
            Instruction { kind, opcode, flags, location, number, line, operands, memory };
        self.context.function.instructions.push(instruction);
        if bits & HAS_ARGUMENTS != 0 {
            let registers = self.context.registers;
            let arguments = input.list(|input| {
                Ok(CallArgument { position: input.small()?, reg: registers.physical(input)? })
            })?;
            self.context.function.calls.push(CallInfo { inst, arguments });
        }
        Ok(())
    }

    /// The target's flags, except [`Flags::META`]: the addresses follow LLVM's view of that.
    fn opcode_flags(&mut self, opcode: Sym) -> Flags {
        *self.opcodes[opcode.index()].get_or_insert_with(|| {
            let flags =
                self.context.registers.opcode(&self.context.function.metadata[opcode], self.target);
            Flags(flags.0 & !Flags::META.0)
        })
    }

    fn operand(&mut self, input: &mut Reader) -> Result<Operand> {
        let context = &self.context;
        Ok(match input.number()? {
            0 => Operand::Imm(input.integer()?),
            1 => Operand::Block(Block(input.id(self.blocks)?)),
            2 => Operand::Slot(context.slot(input)?),
            3 => Operand::Symbol(SymbolOperand {
                name: context.sym(input)?,
                flags: context.sym(input)?,
                offset: input.integer()?,
            }),
            4 => Operand::Pool {
                index: input.id(context.function.pool.len())?,
                flags: context.sym(input)?,
                offset: input.integer()?,
            },
            5 => Operand::Mask(self.mask(input)?),
            6 => Operand::Other(context.sym(input)?),
            tag @ 7..135 => Operand::Reg(self.register(input, (tag - 7) as u8)?),
            _ => return input.malformed("an unknown kind of operand"),
        })
    }

    #[inline]
    fn register(&self, input: &mut Reader, bits: u8) -> Result<RegOperand> {
        let reg = self.context.reg(input)?;
        let sub =
            if bits & HAS_SUB == 0 { SubReg::NONE } else { self.context.registers.sub(input)? };
        Ok(RegOperand { reg, sub, flags: bits & !HAS_SUB })
    }

    /// A mask's contents follow its first use.
    fn mask(&mut self, input: &mut Reader) -> Result<u32> {
        let index: u32 = input.small()?;
        let masks = &mut self.context.function.masks;
        if index as usize > masks.len() {
            return input.malformed("a mask is out of range");
        }
        if index as usize == masks.len() {
            let name = input.text()?.into();
            let words: Vec<u32> = input.list(Reader::small)?;
            masks.push(RegMask { name, preserved: self.context.registers.preserved(&words) });
        }
        Ok(index)
    }

    fn memory(&self, input: &mut Reader) -> Result<MemoryAccess> {
        let (slot, size) = (self.context.optional_slot(input)?, input.small()?);
        let (offset, bits) = (input.integer()?, input.number()?);
        let [load, store, ordered] = [1, 2, 4].map(|bit| bits & bit != 0);
        Ok(MemoryAccess { slot, size, offset, load, store, ordered })
    }
}
