//! What the processor's manual and the psABI add to LLVM's register tables.

use mirpipe_plugin_api::ir::Reg;
use mirpipe_plugin_api::{Register, RegisterFile, TargetTables, WriteKind};

pub fn complete(tables: &TargetTables) -> RegisterFile {
    let mut file = tables.registers();
    for (index, register) in file.registers.iter_mut().enumerate() {
        let name = register.name.as_str();
        // A write to xmm or ymm keeps the rest of zmm in the SSE encoding, and zeroes it in others.
        register.write = match register.bits {
            _ if register.root.index() == index => WriteKind::Unspecified,
            8 | 16 => WriteKind::Keeps,
            32 => WriteKind::Zeroes,
            _ => WriteKind::Unspecified,
        };
        if name.ends_with("flags") {
            register.dwarf = Register::NO_DWARF;
        }
        // LLVM gives no width to a register that is in no class.
        if register.bits == 0 {
            register.bits = if matches!(name, "mxcsr" | "eiz" | "_eflags") { 32 } else { 64 };
        }
    }
    file.stack_pointer = file.find("rsp").unwrap_or_default();
    file.frame_pointer = file.find("rbp").unwrap_or_default();
    file.return_address_bytes = 8;
    file.red_zone_bytes = 128;
    file.unwound = file.mask("csr_64").cloned().unwrap_or_default();
    file
}

/// The registers that opcodes imply.
pub struct Implied {
    pub eflags: Reg,
    pub rip: Reg,
    pub rsp: Reg,
    pub rbp: Reg,
    pub cl: Reg,
    accumulator: [Reg; 4],
    data: [Reg; 4],
}

impl Implied {
    pub fn new(file: &RegisterFile) -> Self {
        let find = |name| file.find(name).unwrap_or_default();
        Self {
            eflags: find("eflags"),
            rip: find("rip"),
            rsp: find("rsp"),
            rbp: find("rbp"),
            cl: find("cl"),
            accumulator: ["al", "ax", "eax", "rax"].map(find),
            data: ["ah", "dx", "edx", "rdx"].map(find),
        }
    }

    /// The low and high halves of a product or dividend, each 8, 16, 32 or 64 `bits` wide.
    pub fn halves(&self, bits: u8) -> (Reg, Reg) {
        let index = (bits / 8).ilog2() as usize;
        (self.accumulator[index], self.data[index])
    }
}
