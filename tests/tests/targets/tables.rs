//! The register files and opcode properties.

use mirpipe_plugin_api::ir::{Flags, Reg};
use mirpipe_plugin_api::{Register, Target, WriteKind};
use mirpipe_target_aarch64::AArch64;
use mirpipe_target_x86::X86;
use mirpipe_tests::{mirpipe, root, run};
use std::fs::read_to_string;

const X86_TABLES: &str = "plugins/target-x86/src/tables.txt";
const AARCH64_TABLES: &str = "plugins/target-aarch64/src/tables.txt";

/// Each target, with the name of every opcode in its tables.
pub fn opcodes() -> [(&'static dyn Target, Vec<String>); 2] {
    let names = |path| {
        let text = read_to_string(root().join(path)).unwrap();
        let mut names = Vec::new();
        for line in text.split_once("\nopcodes\n").unwrap().1.lines() {
            let (stem, groups) = line.split_once(' ').unwrap();
            let endings = groups.split(' ').flat_map(|it| it.split_once(':').unwrap().1.split(','));
            names.extend(endings.map(|ending| format!("{stem}{ending}")));
        }
        names
    };
    [(&X86, names(X86_TABLES)), (&AArch64, names(AARCH64_TABLES))]
}

#[test]
fn regenerating_changes_nothing() {
    let tables = [
        ("x86_64-linux-gnu", X86_TABLES),
        ("aarch64-linux-gnu", AARCH64_TABLES),
        ("riscv64-linux-gnu", "examples/target-riscv64/src/tables.txt"),
    ];
    for (triple, path) in tables {
        // Only RISC-V has such opcodes.
        let fresh = run(mirpipe().args(["target-tables", "--omit", "PseudoV", triple])).unwrap();
        assert!(fresh == read_to_string(root().join(path)).unwrap(), "run `make tables`: {path}");
    }
}

#[test]
fn an_unknown_target_leaves_the_old_tables() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "old").unwrap();
    let output =
        mirpipe().args(["target-tables", "abacus", "-o"]).arg(file.path()).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains("abacus"), "{message}");
    assert_eq!(read_to_string(&file).unwrap(), "old");
}

#[test]
fn registers_have_their_places() {
    use WriteKind::{Keeps, Unspecified, Zeroes};
    let none = Register::NO_DWARF;
    let x86: &dyn Target = &X86;
    let arm: &dyn Target = &AArch64;
    for (target, name, expected) in [
        (x86, "eax", ("rax", 0, 32, 0, Zeroes)),
        (x86, "ax", ("rax", 0, 16, 0, Keeps)),
        (x86, "dh", ("rdx", 8, 8, 1, Keeps)),
        (x86, "r9b", ("r9", 0, 8, 9, Keeps)),
        (x86, "xmm1", ("zmm1", 0, 128, 18, Unspecified)),
        (x86, "ymm16", ("zmm16", 0, 256, 67, Unspecified)),
        (x86, "eflags", ("eflags", 0, 32, none, Unspecified)),
        (arm, "w29", ("fp", 0, 32, 29, Zeroes)),
        (arm, "b3", ("q3", 0, 8, 67, Zeroes)),
        (arm, "d8", ("q8", 0, 64, 72, Zeroes)),
        (arm, "z0", ("z0", 0, 2048, 96, Unspecified)),
        (arm, "d0_d1", ("d0_d1", 0, 128, none, Unspecified)),
        (arm, "wzr", ("xzr", 0, 32, none, Zeroes)),
        (arm, "nzcv", ("nzcv", 0, 32, none, Unspecified)),
    ] {
        let file = target.registers();
        let it = &file[file.find(name).unwrap()];
        let found = (file[it.root].name.as_str(), it.offset, it.bits, it.dwarf, it.write);
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn registers_of_one_root_are_aliases_if_their_bits_overlap() {
    for file in [X86.registers(), AArch64.registers()] {
        for (a, first) in (0..).map(Reg).zip(&file.registers) {
            assert!(first.bits > 0 && !first.aliases.contains(&a), "{}", first.name);
            assert_eq!(first.dwarf, file[first.root].dwarf, "{}", first.name);
            assert!(first.aliases.iter().all(|&b| file.overlap(b, a)), "{}", first.name);
            for (b, second) in (0..).map(Reg).zip(&file.registers) {
                if first.root == second.root {
                    let meet = first.offset < second.offset + second.bits
                        && second.offset < first.offset + first.bits;
                    assert_eq!(file.overlap(a, b), meet, "{} {}", first.name, second.name);
                }
            }
        }
    }
    let file = AArch64.registers();
    let overlap = |a, b| file.overlap(file.find(a).unwrap(), file.find(b).unwrap());
    assert!(overlap("s1", "q0_q1") && overlap("s1", "z1") && !overlap("s2", "q0_q1"));
}

#[test]
fn masks_preserve_what_the_conventions_say() {
    let x86 = (X86.registers(), "csr_64", "rbx bh r12d rbp", "rax rdi r11 xmm8");
    let arm = (AArch64.registers(), "csr_aarch64_aapcs", "x19 w28 fp d8 s15", "x0 x18 q8 d16");
    for (file, name, kept, lost) in [x86, arm] {
        let mask = file.masks.iter().find(|mask| mask.name == name).unwrap();
        assert!(kept.split(' ').all(|name| mask.preserves(file.find(name).unwrap())));
        assert!(!lost.split(' ').any(|name| mask.preserves(file.find(name).unwrap())));
    }
}

#[test]
fn opcodes_have_their_properties() {
    for (target, names) in opcodes() {
        assert!(names.iter().all(|name| target.opcode(name).is_some()));
        for name in ["KILL", "CFI_INSTRUCTION", "BUNDLE", "IMPLICIT_DEF", "EH_LABEL"] {
            assert_eq!(target.opcode(name), Some(Flags::META), "{name}");
        }
        assert!(target.opcode("INLINEASM").unwrap().intersects(Flags::MAY_STORE));
        for name in ["", "A", "ZZZ", "COPYx", "é", "copy"] {
            assert_eq!(target.opcode(name), None, "{name}");
        }
    }
    let tail_call = Flags::CALL | Flags::RETURN | Flags::TERMINATOR | Flags::BARRIER;
    assert_eq!(X86.opcode("TAILJMPd64"), Some(tail_call | Flags::SIDE_EFFECTS));
    assert_eq!(X86.opcode("ADD32mr"), Some(Flags::MAY_LOAD | Flags::MAY_STORE));
    assert_eq!(AArch64.opcode("CBZW"), Some(Flags::BRANCH | Flags::TERMINATOR));
}

#[test]
fn older_opcode_names_are_known() {
    assert!(X86.opcode("RETQ").unwrap().intersects(Flags::RETURN));
    assert_eq!(X86.opcode("ADD64ri8_DB"), Some(Flags::default()));
    assert_eq!(X86.opcode("PINSRWrm"), Some(Flags::MAY_LOAD));
    assert_eq!(X86.opcode("CMPSDrr_Int"), Some(Flags::default()));
    assert!(AArch64.opcode("TCRETURNriBTI").unwrap().intersects(Flags::CALL));
}
