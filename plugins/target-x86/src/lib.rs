//! The x86-64 target: its registers and opcodes, and what its instructions compute.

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

/// x86-64, with 64-bit pointers.
#[derive(Clone, Copy, Debug, Default)]
pub struct X86;

mirpipe_plugin_api::register_target!(X86);

impl Target for X86 {
    fn name(&self) -> &str {
        "x86_64"
    }

    fn supports(&self, triple: &str) -> bool {
        matches!(triple.split('-').next(), Some("x86_64" | "x86_64h" | "amd64"))
            && !triple.ends_with("x32")
    }

    fn registers(&self) -> &RegisterFile {
        &REGISTERS
    }

    fn opcode(&self, name: &str) -> Option<Flags> {
        TABLES.opcode(name).or_else(|| TABLES.opcode(&renamed(name)))
    }

    fn relocations(&self) -> Option<Relocations> {
        // R_X86_64_64 and R_X86_64_32.
        Some(Relocations { absolute64: 1, absolute32: 10, ..Relocations::default() })
    }

    fn describe(&self, function: &Function, instruction: &Instruction, effects: &mut Effects) {
        let (registers, zero_registers) = (self.registers(), &[]);
        describe::describe(&mut Describer {
            function,
            instruction,
            registers,
            zero_registers,
            effects,
        });
    }
}

/// Today's name for an opcode of an older LLVM.
fn renamed(name: &str) -> String {
    match name {
        "RETQ" => "RET64".into(),
        "RETIQ" => "RETI64".into(),
        "Int_MemBarrier" => "MEMBARRIER".into(),
        "ADD16ri8_DB" | "ADD32ri8_DB" | "ADD64ri8_DB" => "ADD32ri_DB".into(),
        // Many vector opcodes have since gained an `i` for their immediate.
        _ => match name.strip_suffix("_Int") {
            Some(base) => format!("{base}i_Int"),
            None => format!("{name}i"),
        },
    }
}
