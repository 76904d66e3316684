//! RISC-V 64 as a mirpipe target: its registers and opcodes, and the arithmetic of RV64IM.

mod describe;

use mirpipe_plugin_api::describe::Describer;
use mirpipe_plugin_api::ir::{Flags, Function, Instruction, Reg};
use mirpipe_plugin_api::{Effects, RegisterFile, Relocations, Target, TargetTables};

struct RiscV64 {
    tables: TargetTables,
    registers: RegisterFile,
    zero: [Reg; 1],
}

mirpipe_plugin_api::register_target!(RiscV64);

impl Default for RiscV64 {
    fn default() -> Self {
        let tables = TargetTables::new(include_str!("tables.txt"));
        let mut registers = tables.registers();
        let [zero, sp, fp] =
            ["x0", "x2", "x8"].map(|name| registers.find(name).unwrap_or_default());
        // A call pushes nothing and there is no red zone, as the defaults say.
        registers.stack_pointer = sp;
        registers.frame_pointer = fp;
        registers.unwound = registers.mask("csr_ilp32d_lp64d").cloned().unwrap_or_default();
        Self { tables, registers, zero: [zero] }
    }
}

impl Target for RiscV64 {
    fn name(&self) -> &str {
        "riscv64"
    }

    fn supports(&self, triple: &str) -> bool {
        triple.split('-').next() == Some("riscv64")
    }

    fn registers(&self) -> &RegisterFile {
        &self.registers
    }

    fn opcode(&self, name: &str) -> Option<Flags> {
        self.tables.opcode(name)
    }

    fn relocations(&self) -> Option<Relocations> {
        // R_RISCV_64 and R_RISCV_32, then R_RISCV_ALIGN and R_RISCV_RELAX.
        Some(Relocations { absolute64: 2, absolute32: 1, relaxing: vec![43, 51].into() })
    }

    fn describe(&self, function: &Function, instruction: &Instruction, effects: &mut Effects) {
        let (registers, zero_registers) = (&self.registers, &self.zero);
        let mut describer = Describer { function, instruction, registers, zero_registers, effects };
        describe::describe(&mut describer);
    }
}
