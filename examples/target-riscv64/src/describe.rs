//! What RISC-V instructions compute. Operand 0 is the destination, or what a store stores.

use mirpipe_plugin_api::describe::{Describer, constant};
use mirpipe_plugin_api::{BinaryOp, Formula};

pub fn describe(d: &mut Describer) -> Option<()> {
    match d.opcode() {
        "SB" => store(d, 1),
        "SH" => store(d, 2),
        "SW" | "FSW" => store(d, 4),
        "SD" | "FSD" => store(d, 8),
        "PseudoCALLIndirect" | "PseudoTAILIndirect" => d.call(d.value(0)?),
        "SUBREG_TO_REG" | "INSERT_SUBREG" => d.generic(),
        _ => d.write(0, result(d)?),
    }
}

fn result(d: &Describer) -> Option<Formula> {
    // An immediate is an operand like any other, so `ADD` and `ADDI` are one family.
    let (a, b) = (|| d.value(1), || d.value(2));
    let count = |bits: i64| Some(b()? & constant(bits - 1));
    let load = |bytes| d.load(sum(d)?, bytes);
    Some(match d.opcode() {
        "LUI" => (a()? << constant(12)).sign_extend(32),
        "PseudoMovImm" | "FMV_D_X" | "FMV_X_D" | "FMV_W_X" => a()?,
        "PseudoLLA" => d.symbol(1, "")?,
        "ADD" | "ADDI" => sum(d)?,
        "SUB" => a()? - b()?,
        "MUL" => a()? * b()?,
        "AND" | "ANDI" => a()? & b()?,
        "OR" | "ORI" => a()? | b()?,
        "XOR" | "XORI" => a()? ^ b()?,
        "SLT" | "SLTI" => a()?.binary(BinaryOp::Slt, b()?),
        "SLTU" | "SLTIU" => a()?.binary(BinaryOp::Ult, b()?),
        "SLL" | "SLLI" => a()? << count(64)?,
        "SRL" | "SRLI" => a()? >> count(64)?,
        "SRA" | "SRAI" => a()?.binary(BinaryOp::AShr, count(64)?),
        // The word forms compute in 32 bits, and extend the sign of the result.
        "ADDW" | "ADDIW" => (a()? + b()?).sign_extend(32),
        "SUBW" => (a()? - b()?).sign_extend(32),
        "MULW" => (a()? * b()?).sign_extend(32),
        "SLLW" | "SLLIW" => (a()? << count(32)?).sign_extend(32),
        "SRLW" | "SRLIW" => (a()?.zero_extend(32) >> count(32)?).sign_extend(32),
        "SRAW" | "SRAIW" => a()?.sign_extend(32).binary(BinaryOp::AShr, count(32)?),
        "FSGNJ_S" | "FSGNJ_D" if d.same(1, 2) => a()?,
        "LB" => load(1)?.sign_extend(8),
        "LH" => load(2)?.sign_extend(16),
        "LW" => load(4)?.sign_extend(32),
        "LBU" => load(1)?,
        "LHU" => load(2)?,
        "LWU" | "FLW" => load(4)?,
        "LD" | "FLD" => load(8)?,
        _ => return None,
    })
}

/// The sum of operands 1 and 2. LLVM adds `%lo` of a symbol only to `%hi` of the same one.
fn sum(d: &Describer) -> Option<Formula> {
    d.symbol(2, "riscv-lo").or_else(|| Some(d.value(1)? + d.value(2)?))
}

fn store(d: &mut Describer, bytes: u8) -> Option<()> {
    d.store(sum(d)?, bytes, d.value(0))
}
