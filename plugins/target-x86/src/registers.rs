//! What the processor's manual and the psABI add to LLVM's register tables.

use mirpipe_plugin_api::{Register, RegisterFile, TargetTables, WriteKind};

pub fn complete(tables: &TargetTables) -> RegisterFile {
    let mut file = tables.registers();
    for register in &mut file.registers {
        let name = register.name.as_str();
        // A write to xmm or ymm keeps the rest of zmm in the SSE encoding, and zeroes it in others.
        register.write = match register.bits {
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
    file
}
