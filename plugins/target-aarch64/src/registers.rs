//! What the processor's manual and the AAPCS64 add to LLVM's register tables.

use mirpipe_plugin_api::ir::Reg;
use mirpipe_plugin_api::{Register, RegisterFile, TargetTables, WriteKind};

/// An SVE vector has up to 2048 bits, in units of 128.
const MAX_VECTOR_SCALE: u16 = 16;

pub fn complete(tables: &TargetTables) -> RegisterFile {
    let mut file = tables.registers();
    for (index, register) in file.registers.iter_mut().enumerate() {
        if register.root.index() != index && register.offset == 0 {
            register.write = WriteKind::Zeroes;
        }
        // The zero register has the stack pointer's number.
        if matches!(register.name.as_str(), "xzr" | "wzr" | "wzr_hi" | "nzcv") {
            register.dwarf = Register::NO_DWARF;
        }
        // LLVM gives SVE's vectors and predicates their least width.
        if matches!(register.name.as_bytes(), [b'z' | b'p', b'0'..=b'9', ..] | [b'p', b'n', ..]) {
            register.bits *= MAX_VECTOR_SCALE;
        }
        // LLVM gives no width to a register that is in no class.
        if register.bits == 0 {
            register.bits = 64;
        }
    }
    file.stack_pointer = file.find("sp").unwrap_or_default();
    file.frame_pointer = file.find("fp").unwrap_or_default();
    file.unwound = file.mask("csr_aarch64_aapcs").cloned().unwrap_or_default();
    file
}

/// The registers that have a meaning of their own.
pub struct Implied {
    pub nzcv: Reg,
    pub zeros: [Reg; 2],
}

impl Implied {
    pub fn new(file: &RegisterFile) -> Self {
        let find = |name| file.find(name).unwrap_or_default();
        Self { nzcv: find("nzcv"), zeros: ["wzr", "xzr"].map(find) }
    }
}
