//! The object writer, under each option that changes the shape of an object or its DWARF.

mod numbers;
mod refusals;
mod split;
mod symbols;

use mirpipe_tests::dwarf::Summary;
use mirpipe_tests::{
    Result, Target, assert_same_code, compile, gdb, lldb, mirpipe, root, run, stock, tool,
    verify_dwarf,
};
use std::fs;
use std::path::{Path, PathBuf};

/// A debugger's name, and the value that it shows for each of some variables.
type Shown = (&'static str, Vec<Option<String>>);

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
        let (found, expected) = (self.summary(&ours)?, self.summary(&theirs)?);
        found.assert_same_rows(&expected)?;
        found.assert_keeps(&expected)?;
        Ok(ours)
    }

    /// Compiles a file of this folder to `name` with `compiler`, which may start with `mirpipe`.
    fn cc(&self, compiler: &str, source: &str, options: &[&str], name: &str) -> Result<PathBuf> {
        let mut command = if compiler == "gcc" { self.target.gnu("gcc") } else { tool("clang-22") };
        if compiler == "mirpipe" {
            command = mirpipe();
            command.args(["cc", "--strict", "clang-22"]);
        }
        command.args((compiler != "gcc").then(|| format!("--target={}-linux-gnu", self.target)));
        command
            .args(["-O2", "-g", "-c"])
            .args(options)
            .arg(root().join("tests/tests/objects").join(source));
        run(command.arg("-o").arg(self.path(name)))?;
        Ok(self.path(name))
    }

    /// What gdb and, on this machine, lldb show of `names` in the caller of `stop`.
    fn shown(&self, program: &Path, names: &[&str]) -> Result<Vec<Shown>> {
        let mut dumps =
            vec![("gdb", gdb(self.target, program, "stop", &["up", "info args", "info locals"])?)];
        if self.target == Target::X86_64 {
            dumps.push((
                "lldb",
                lldb(program, "stop", &["up", "script print('frame:')", "frame variable"])?,
            ));
        }
        let values = |dump: &str| {
            let dump = dump.rsplit("frame:").next().unwrap_or(dump);
            let value = |name: &&str| {
                let mut entries = dump.lines().filter_map(|line| line.split_once(" = "));
                let (_, text) = entries
                    .rfind(|it| it.0.rsplit([' ', '*']).next() == Some(name))
                    .unwrap_or_else(|| panic!("no {name} in\n{dump}"));
                assert!(!text.starts_with("<error"), "{name} = {text}");
                (!text.starts_with('<')).then(|| text.to_owned())
            };
            names.iter().map(value).collect()
        };
        Ok(dumps.into_iter().map(|(debugger, dump)| (debugger, values(&dump))).collect())
    }

    fn summary(&self, object: &Path) -> Result<Summary> {
        Summary::of_object(object, self.target)
    }

    /// Runs the program of `objects` to `stop`, and checks what each command prints.
    fn expect(&self, objects: &[&Path], expected: &[(&str, &str)]) -> Result<()> {
        self.target.link(objects, &self.path("program"))?;
        self.expect_linked(expected)
    }

    fn expect_linked(&self, expected: &[(&str, &str)]) -> Result<()> {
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
fn sixty_four_bit_dwarf() -> Result<()> {
    let dump = check_program(&["-gdwarf64", "-gpubnames"], &["-accel-tables=Dwarf"])?;
    assert!(dump.contains("DWARF64") && dump.contains("DW_IDX_die_offset"), "{dump}");
    check_program(&["-gdwarf64", "-gdwarf-4", "-ggnu-pubnames"], &[]).map(drop)
}

#[test]
fn a_section_for_each_block() -> Result<()> {
    let llc = ["-basic-block-sections=all", "-function-sections"];
    check_program(&[], &llc)?;
    check_program(&["-gdwarf-4"], &llc).map(drop)
}

/// The first stop is reached through the outlined code, in which `step` changes.
#[test]
fn outlined_code() -> Result<()> {
    let build = Build::new(Target::Aarch64)?;
    let ours = build.cc("mirpipe", "outlined.c", &["-Oz"], "a.o")?;
    assert_same_code(&build.cc("clang", "outlined.c", &["-Oz"], "b.o")?, &ours)?;
    verify_dwarf(&ours)?;
    let shown = [
        ("up", "in first (kept="),
        ("x/i $pc - 4", "<OUTLINED_FUNCTION_0>"),
        ("print step", "$1 = <optimized out>"),
        ("continue", ""),
        ("up", ""),
        ("print step", "$2 = 3"),
        ("print made", "$3 = 486"),
        ("print kept", "$4 = 4"),
    ];
    build.expect(&[&ours], &shown)
}

/// The profile names symbols by relocations, which a new local symbol renumbers.
#[test]
fn a_call_graph_profile_keeps_its_functions() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    let header = build.path("profile.h");
    fs::write(&header, r#"__asm__(".cg_profile main, relay, 70");"#)?;
    let object =
        build.cc("mirpipe", "program.c", &["-include", &header.to_string_lossy()], "a.o")?;
    let profile = run(tool("llvm-readobj-22").arg("--cg-profile").arg(&object))?;
    assert!(profile.contains("From: main") && profile.contains("To: relay"), "{profile}");
    build.expect(&[&object], &IN_PROGRAM)
}

#[test]
fn compressed_sections() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    for (option, kind) in [("-gz=zlib", 1), ("-gz=zstd", 2)] {
        let object = build.cc("mirpipe", "program.c", &[option], "a.o")?;
        verify_dwarf(&object)?;
        let bytes = run(tool("llvm-readelf-22").arg("--hex-dump=.debug_info").arg(&object))?;
        assert!(bytes.contains(&format!("0x00000000 0{kind}000000 00000000")), "{bytes}");
        build.expect(&[&object], &IN_PROGRAM)?;
    }
    Ok(())
}

/// Past 65,279 sections, a symbol's section is in another table. The sections' count may also pass
/// that limit only through those that the writer adds.
#[test]
fn very_many_sections() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    let header = build.path("sections.h");
    let compile = |count: u32| {
        let text =
            format!(r#".rept {count}\n.section .s,\"a\",@progbits,unique,\\+\n.endr\n.text"#);
        fs::write(&header, format!("__asm__(\"{text}\");"))?;
        build.cc("mirpipe", "program.c", &["-include", &header.to_string_lossy()], "a.o")
    };
    let few = fs::read(compile(0)?)?;
    let others = u32::from(u16::from_le_bytes([few[60], few[61]]));
    [0xff01 - others, 66_000]
        .into_iter()
        .try_for_each(|count| build.expect(&[&compile(count)?], &IN_PROGRAM))
}

#[test]
fn a_program_tells_what_made_each_unit() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    let first = build.cc("mirpipe", "shared.cpp", &["-DFIRST", "-gz"], "a.o")?;
    let second = build.cc("clang", "shared.cpp", &[], "b.o")?;
    let program = build.path("program");
    run(tool("clang++-22").arg("-gz=zstd").args([&first, &second]).arg("-o").arg(&program))?;
    let stamp = format!("mirpipe {}, pipeline o2-debug", env!("CARGO_PKG_VERSION"));
    for (file, expected) in
        [(&program, vec![Some(stamp.clone()), None]), (&first, vec![Some(stamp)])]
    {
        let units = mirpipe_object::units(&fs::read(file)?)?;
        assert!(units.iter().all(|it| it.name.ends_with("shared.cpp")), "{units:?}");
        let stamps: Vec<_> = units.into_iter().map(|it| Some(it.stamp?.to_string())).collect();
        assert_eq!(stamps, expected);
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
