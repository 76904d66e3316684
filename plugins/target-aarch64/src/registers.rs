//! What the processor's manual and the AAPCS64 add to LLVM's register tables.

use mirpipe_plugin_api::ir::Reg;
use mirpipe_plugin_api::{Register, RegisterFile, TargetTables, WriteKind};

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
        // LLVM gives no width to a register that is in no class.
        if register.bits == 0 {
            register.bits = 64;
        }
    }
    file.stack_pointer = file.find("sp").unwrap_or_default();
    file.frame_pointer = file.find("fp").unwrap_or_default();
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
