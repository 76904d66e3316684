//! The AArch64 target: its registers and opcodes, and what its instructions compute.

mod registers;

use mirpipe_plugin_api::ir::{Flags, Function, Instruction};
use mirpipe_plugin_api::{Effects, RegisterFile, Target, TargetTables};
use std::sync::LazyLock;

static TABLES: LazyLock<TargetTables> =
    LazyLock::new(|| TargetTables::new(include_str!("tables.txt")));
static REGISTERS: LazyLock<RegisterFile> = LazyLock::new(|| registers::complete(&TABLES));

/// Little-endian AArch64, with 64-bit pointers.
#[derive(Clone, Copy, Debug, Default)]
pub struct AArch64;

mirpipe_plugin_api::register_target!(AArch64);

impl Target for AArch64 {
    fn name(&self) -> &str {
        "aarch64"
    }

    fn supports(&self, triple: &str) -> bool {
        matches!(triple.split('-').next(), Some("aarch64" | "arm64" | "arm64e"))
            && !triple.ends_with("ilp32")
    }

    fn registers(&self) -> &RegisterFile {
        &REGISTERS
    }

    fn opcode(&self, name: &str) -> Option<Flags> {
        TABLES.opcode(name)
    }

    fn describe(&self, _: &Function, _: &Instruction, _: &mut Effects) {}
}
