//! The AArch64 target: its registers and opcodes, and what its instructions compute.

mod describe;
mod registers;

use mirpipe_plugin_api::describe::Describer;
use mirpipe_plugin_api::ir::{Flags, Function, Instruction};
use mirpipe_plugin_api::{Effects, RegisterFile, Relocations, Target, TargetTables};
use registers::Implied;
use std::sync::LazyLock;

static TABLES: LazyLock<TargetTables> =
    LazyLock::new(|| TargetTables::new(include_str!("tables.txt")));
static REGISTERS: LazyLock<RegisterFile> = LazyLock::new(|| registers::complete(&TABLES));
static IMPLIED: LazyLock<Implied> = LazyLock::new(|| Implied::new(&REGISTERS));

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
        // Older versions of LLVM have other names for a few.
        TABLES.opcode(match name {
            "TCRETURNriBTI" => "TCRETURNrix16x17",
            "CompilerBarrier" => "MEMBARRIER",
            _ => name,
        })
    }

    fn relocations(&self) -> Option<Relocations> {
        // R_AARCH64_ABS64 and R_AARCH64_ABS32.
        Some(Relocations { absolute64: 257, absolute32: 258, ..Relocations::default() })
    }

    fn describe(&self, function: &Function, instruction: &Instruction, effects: &mut Effects) {
        let (registers, zero_registers) = (self.registers(), &IMPLIED.zeros);
        describe::describe(&mut Describer {
            function,
            instruction,
            registers,
            zero_registers,
            effects,
        });
    }
}
