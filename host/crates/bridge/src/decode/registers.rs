//! Matches LLVM's registers, sub-register indices and opcodes to the target plugin's, by name.

use crate::Error;
use crate::wire::{Reader, Result};
use mirpipe_plugin_api::ir::{Flags, Reg, SubReg};
use mirpipe_plugin_api::{List, RegisterFile, Target};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, PoisonError};

/// Both ways between LLVM's numbers, where 0 is none, and the target's.
#[derive(Default)]
pub struct Registers {
    registers: Numbering,
    sub_indices: Numbering,
    /// The target's answers about opcodes, which every function and stage would ask for again.
    opcodes: Mutex<FxHashMap<String, Flags>>,
}

#[derive(Default)]
struct Numbering {
    /// By LLVM's number less one: the target's index, or else the name that it lacks.
    ours: Vec<std::result::Result<u32, String>>,
    /// By the target's index: LLVM's number, or 0.
    llvm: Vec<u32>,
}

impl Numbering {
    fn read<'a>(input: &mut Reader, names: impl Iterator<Item = &'a str>) -> Result<Self> {
        let names: Vec<_> = names.collect();
        let known: FxHashMap<_, _> = names.iter().copied().zip(0u32..).collect();
        let ours: Vec<_> =
            input.list(|input| input.text().map(|name| known.get(&*name).copied().ok_or(name)))?;
        let mut llvm = vec![0; names.len()];
        for (number, index) in (1..).zip(&ours) {
            if let Ok(index) = index {
                llvm[*index as usize] = number;
            }
        }
        Ok(Self { ours, llvm })
    }

    #[inline(always)]
    fn ours(&self, input: &Reader, number: u64) -> Result<u32> {
        let Some(index) = number.checked_sub(1) else { return Ok(u32::MAX) };
        match self.ours.get(index as usize) {
            Some(Ok(index)) => Ok(*index),
            Some(Err(name)) => Err(unknown(name)),
            None => input.malformed("a register is out of range"),
        }
    }

    fn llvm(&self, index: u32) -> Option<u32> {
        match index {
            u32::MAX => Some(0),
            _ => self.llvm.get(index as usize).copied().filter(|&number| number != 0),
        }
    }
}

#[cold]
fn unknown(name: &str) -> Box<Error> {
    Box::new(Error::UnknownRegister(name.into()))
}

impl Registers {
    /// What `target` says about the opcode `name`.
    pub fn opcode(&self, name: &str, target: &dyn Target) -> Flags {
        let mut known = self.opcodes.lock().unwrap_or_else(PoisonError::into_inner);
        known.get(name).copied().unwrap_or_else(|| {
            *known.entry(name.into()).or_insert(target.opcode(name).unwrap_or(Flags::CONSERVATIVE))
        })
    }

    pub fn read(input: &mut Reader, file: &RegisterFile) -> Result<Self> {
        Ok(Self {
            registers: Numbering::read(input, file.registers.iter().map(|each| &*each.name))?,
            sub_indices: Numbering::read(input, file.sub_indices.iter().map(|each| &*each.name))?,
            opcodes: Mutex::default(),
        })
    }

    /// A physical register, one of `virtuals` virtual ones, or none.
    #[inline(always)]
    pub fn reg(&self, input: &mut Reader, virtuals: usize) -> Result<Reg> {
        let code = input.number()?;
        match (code % 2, code / 2) {
            (0, number) => self.registers.ours(input, number).map(Reg),
            (_, number) if number < virtuals as u64 => Ok(Reg::new_virtual(number as u32)),
            _ => input.malformed("a virtual register is out of range"),
        }
    }

    pub fn physical(&self, input: &mut Reader) -> Result<Reg> {
        self.reg(input, 0)?.get().map_or_else(|| input.malformed("a register is missing"), Ok)
    }

    #[inline]
    pub fn sub(&self, input: &mut Reader) -> Result<SubReg> {
        let number = input.number()?;
        self.sub_indices.ours(input, number).map(SubReg)
    }

    /// The registers whose bits are set in one of LLVM's masks, in ascending order.
    pub fn preserved(&self, words: &[u32]) -> List<Reg> {
        let set = |bit: usize| words.get(bit / 32).is_some_and(|word| word >> (bit % 32) & 1 == 1);
        let all = self.registers.llvm.iter().enumerate();
        all.filter(|&(_, &number)| number != 0 && set(number as usize))
            .map(|(index, _)| Reg::new(index))
            .collect()
    }

    /// The inverse of [`Self::reg`].
    pub fn encode(&self, reg: Reg, virtuals: usize) -> Option<u64> {
        match reg.virtual_number() {
            Some(number) => ((number as usize) < virtuals).then_some(u64::from(number) * 2 + 1),
            None => self.registers.llvm(reg.0).map(|number| u64::from(number) * 2),
        }
    }

    /// The inverse of [`Self::sub`].
    pub fn encode_sub(&self, sub: SubReg) -> Option<u32> {
        self.sub_indices.llvm(sub.0)
    }
}
