//! What x86-64 instructions compute.
//!
//! LLVM names an integer opcode by mnemonic, width and form, as in `ADD` `64` `ri32`. The form has
//! a letter for each source: `r` is a register, `i` an immediate and `m` memory.

mod integer;
mod operands;
mod stack;
mod vector;

use crate::IMPLIED;
use mirpipe_plugin_api::Formula;
use mirpipe_plugin_api::describe::{Describer, constant};
use operands::{RegMemImm, immediate};

/// Endings that choose an encoding or a register class, and change nothing that is computed.
const VARIANTS: [&str; 8] = ["_REV", "_NOREX", "_DB", "_TC", "_alt", "_NT", "_REX", "_NOVLX"];

pub fn describe(d: &mut Describer) -> Option<()> {
    let name = d.opcode();
    let (stem, ending) = name.split_at(name.bytes().rposition(|byte| byte == b'_').unwrap_or(0));
    let name = if !stem.is_empty() && VARIANTS.contains(&ending) { stem } else { name };
    match name {
        "MOV32r0" | "V_SET0" | "AVX_SET0" | "AVX512_128_SET0" | "AVX512_256_SET0"
        | "AVX512_512_SET0" | "FsFLD0SH" | "FsFLD0SS" | "FsFLD0SD" | "FsFLD0F128"
        | "AVX512_FsFLD0SH" | "AVX512_FsFLD0SS" | "AVX512_FsFLD0SD" | "AVX512_FsFLD0F128" => {
            d.write(0, constant(0))
        }
        "MOV32r1" => d.write(0, constant(1)),
        "MOV32r_1" => d.write(0, constant(-1)),
        "MOV32ri64" => d.write(0, immediate(d, 1, 32)?.zero_extend(32)),
        "MOV32ImmSExti8" | "MOV64ImmSExti8" => d.write(0, d.value(1)?),
        // x86-64 selects this for a 32-bit value only after an instruction that zeroed the rest.
        "SUBREG_TO_REG" if inserts_low_half(d) => d.write(0, d.value(2)?.zero_extend(32)),
        "SUBREG_TO_REG" | "INSERT_SUBREG" => d.generic(),
        "LEA64r" => d.write(0, operands::address(d, 1)?),
        "LEA64_32r" | "LEA32r" => d.write(0, operands::effective_address(d, 1)?),
        "SETCCr" => d.write(0, operands::condition(d.imm(1)?)?),
        "SETCCm" => RegMemImm::Memory(0).write(d, 8, d.imm(5).and_then(operands::condition)),
        "SETB_C32r" | "SETB_C64r" => d.write(0, constant(0) - operands::carry()),
        "CWD" => spread_sign(d, 16),
        "CDQ" => spread_sign(d, 32),
        "CQO" => spread_sign(d, 64),
        "CBW" => widen_accumulator(d, 8),
        "CWDE" => widen_accumulator(d, 16),
        "CDQE" => widen_accumulator(d, 32),
        "CALL64r" | "TAILJMPr64" | "TCRETURNri64" => d.call(d.value(0)?),
        "CALL64m" | "TAILJMPm64" | "TCRETURNmi64" => d.call(RegMemImm::Memory(0).read(d, 64)?),
        _ if name.starts_with("PUSH") || name.starts_with("POP") || name == "LEAVE64" => {
            stack::describe(d, name)
        }
        _ => match integer::Opcode::parse(name) {
            Some(opcode) => integer::describe(d, opcode),
            None => vector::describe(d, name),
        },
    }
}

fn inserts_low_half(d: &Describer) -> bool {
    let index = d.imm(3).and_then(|number| usize::try_from(number).ok()?.checked_sub(1));
    index.and_then(|index| d.registers.sub_indices.get(index)).is_some_and(|sub| sub.bits == 32)
}

fn spread_sign(d: &mut Describer, bits: u8) -> Option<()> {
    let (low, high) = IMPLIED.halves(bits);
    // LLVM lists the accumulator as a definition, though it does not change.
    let accumulator = IMPLIED.halves(64).0;
    d.write_implied(accumulator, Formula::reg(accumulator));
    d.write_implied(high, integer::shift_signed(Formula::reg(low), constant(63), bits))
}

fn widen_accumulator(d: &mut Describer, bits: u8) -> Option<()> {
    let (narrow, wide) = (IMPLIED.halves(bits).0, IMPLIED.halves(2 * bits).0);
    d.write_implied(wide, Formula::reg(narrow).sign_extend(bits))
}
