//! The object writer, under each option that changes the shape of an object or its DWARF.

mod refusals;

use mirpipe_tests::dwarf::Summary;
use mirpipe_tests::{
    Result, Target, assert_same_code, compile, gdb, root, run, stock, tool, verify_dwarf,
};
use std::fs;
use std::path::{Path, PathBuf};

/// A scratch folder for one target's files.
struct Build {
    folder: tempfile::TempDir,
    target: Target,
}

impl Build {
    fn new(target: Target) -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir()?, target })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn ir(&self, source: &str, clang: &[&str], name: &str) -> Result<PathBuf> {
        let source = root().join("tests/tests/objects").join(source);
        self.target.emit_ir(&source, clang, &self.path(name))?;
        Ok(self.path(name))
    }

    /// Compiles `ir` with o2-debug and with llc alone, both with more arguments for llc.
    fn compile_both(&self, ir: &Path, llc: &[&str]) -> Result<[PathBuf; 2]> {
        let [ours, theirs, pipeline] = ["o", "stock.o", "toml"].map(|it| ir.with_extension(it));
        let more: String = llc.iter().map(|argument| format!("{argument:?}, ")).collect();
        let text = fs::read_to_string(root().join("pipelines/o2-debug.toml"))?;
        fs::write(&pipeline, text.replace("llc-args = [", &format!("llc-args = [{more}")))?;
        compile(&pipeline.to_string_lossy(), ir, &[], &ours)?;
        stock(ir, llc, &theirs)?;
        assert_same_code(&theirs, &ours)?;
        Ok([ours, theirs])
    }

    /// Our object of `ir`, which has been checked against stock's.
    fn object(&self, ir: &Path, llc: &[&str]) -> Result<PathBuf> {
        let [ours, theirs] = self.compile_both(ir, llc)?;
        assert_ne!(fs::read(&ours)?, fs::read(&theirs)?, "the compile was left to LLVM");
        verify_dwarf(&ours)?;
        self.summary(&ours)?.assert_keeps(&self.summary(&theirs)?)?;
        Ok(ours)
    }

    fn summary(&self, object: &Path) -> Result<Summary> {
        Summary::of_object(object, self.target)
    }

    /// Runs the program of `objects` to `stop`, and checks what each command prints.
    fn expect(&self, objects: &[&Path], expected: &[(&str, &str)]) -> Result<()> {
        self.target.link(objects, &self.path("program"))?;
        let commands: Vec<_> = expected.iter().map(|it| it.0).collect();
        let shown = gdb(self.target, &self.path("program"), "stop", &commands)?;
        for (command, text) in expected {
            assert!(shown.contains(text), "{}: `{command}` lacks `{text}`:\n{shown}", self.target);
        }
        Ok(())
    }
}

const IN_PROGRAM: [(&str, &str); 8] = [
    ("up", "in leaf"),
    ("print kept", "$1 = 15"),
    ("print limit", "$2 = -9"),
    ("print pair", "$3 = {first = 5, second = 7}"),
    ("print number@entry", "$4 = -77"),
    ("print text", "<greeting> \"hello\""),
    ("backtrace", "in relay"),
    ("break leaf:again", "Breakpoint 2 at"),
];

/// Checks program.c on both targets, and returns the x86-64 object's dump.
fn check_program(clang: &[&str], llc: &[&str]) -> Result<String> {
    let mut dump = String::new();
    for target in [Target::Aarch64, Target::X86_64] {
        let build = Build::new(target)?;
        let object = build.object(&build.ir("program.c", clang, "a.ll")?, llc)?;
        build.expect(&[&object], &IN_PROGRAM)?;
        dump = run(tool("llvm-dwarfdump-22").arg("--all").arg(&object))?;
    }
    Ok(dump)
}

#[test]
fn dwarf_5() -> Result<()> {
    let dump = check_program(&[], &[])?;
    assert!(dump.contains("\"memset\")"), "a library call has no site:\n{dump}");
    Ok(())
}

#[test]
fn dwarf_4() -> Result<()> {
    let dump = check_program(&["-gdwarf-4"], &[])?;
    assert!(dump.contains("DW_OP_GNU_entry_value") && !dump.contains("DW_TAG_call_site"), "{dump}");
    Ok(())
}

#[test]
fn function_sections_and_significant_addresses() -> Result<()> {
    let llc = ["-function-sections", "-data-sections", "-addrsig"];
    check_program(&[], &llc)?;
    check_program(&["-gdwarf-4"], &llc).map(drop)
}

#[test]
fn name_index_and_address_ranges() -> Result<()> {
    let llc = ["-accel-tables=Dwarf", "-generate-arange-section"];
    let dump = check_program(&["-gpubnames"], &llc)?;
    assert!(dump.contains("DW_IDX_die_offset") && dump.contains("Address Range Header"), "{dump}");
    Ok(())
}

#[test]
fn public_names_point_at_their_dies() -> Result<()> {
    for (option, section) in
        [("-gpubnames", "--debug-pubnames"), ("-ggnu-pubnames", "--debug-gnu-pubnames")]
    {
        let build = Build::new(Target::X86_64)?;
        let object = build.object(&build.ir("program.c", &["-gdwarf-4", option], "a.ll")?, &[])?;
        let dump = |what: &str| run(tool("llvm-dwarfdump-22").arg(what).arg(&object));
        let names = dump(section)?;
        assert!(names.contains("\"main\""), "{names}");
        for line in names.lines().filter(|line| line.starts_with("0x")) {
            let die = dump(&format!("--debug-info={}", &line[..10]))?;
            assert!(die.contains(line.rsplit(' ').next().unwrap()), "{line} is\n{die}");
        }
    }
    Ok(())
}

const IN_SHARED: [(&str, &str); 2] = [("up", "in scaled<7>"), ("print product", "$1 = 72")];

#[test]
fn comdat_and_thread_locals() -> Result<()> {
    for (target, version) in
        Target::ALL.into_iter().flat_map(|it| [(it, "-gdwarf-4"), (it, "-gdwarf-5")])
    {
        let build = Build::new(target)?;
        let first = build.object(&build.ir("shared.cpp", &[version, "-DFIRST"], "a.ll")?, &[])?;
        let second = build.object(&build.ir("shared.cpp", &[version], "b.ll")?, &[])?;
        build.expect(&[&first, &second], &IN_SHARED)?;
        build.expect(&[&second, &first], &IN_SHARED)?;
        // LLVM gives a thread-local a location on x86-64 only.
        if target == Target::X86_64 {
            let relocations = run(tool("llvm-readelf-22").arg("-r").arg(&first))?;
            assert!(relocations.contains("R_X86_64_DTPOFF64"), "{relocations}");
        }
    }
    Ok(())
}

#[test]
fn several_units_in_one_object() -> Result<()> {
    for (target, version) in [(Target::X86_64, "-gdwarf-4"), (Target::Aarch64, "-gdwarf-5")] {
        let build = Build::new(target)?;
        let first = build.ir("shared.cpp", &[version, "-DFIRST"], "a.ll")?;
        let (second, both) = (build.ir("shared.cpp", &[version], "b.ll")?, build.path("both.ll"));
        run(tool("llvm-link-22").arg("-S").args([&first, &second]).arg("-o").arg(&both))?;
        build.expect(&[&build.object(&both, &[])?], &IN_SHARED)?;
    }
    Ok(())
}

#[test]
fn type_units() -> Result<()> {
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let dump = check_program(&["-xc++", version], &["-generate-type-units"])?;
        assert!(dump.contains("DW_TAG_type_unit"), "{dump}");
    }
    Ok(())
}
