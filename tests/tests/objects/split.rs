//! Split DWARF: in `.dwo` files, in the object itself, and in a package.

use crate::{Build, IN_PROGRAM};
use mirpipe_tests::{Result, Target, assert_same_code, lldb, run, tool, verify_dwarf};
use std::fs;

/// Builds `program.c` behind another unit, so that its own is not at the start of any section.
fn build(target: Target, options: &[&str]) -> Result<Build> {
    let build = Build::new(target)?;
    let theirs = build.cc("clang", "program.c", options, "stock.o")?;
    let first =
        build.cc("mirpipe", "numbers.c", &[options, &["-Dout=other_out"]].concat(), "a.o")?;
    let ours = build.cc("mirpipe", "program.c", options, "b.o")?;
    assert_same_code(&theirs, &ours)?;
    verify_dwarf(&ours)?;
    let mut link = target.gnu("g++");
    link.args(["-static", "-Wl,--defsym=other_out=out"]).args([&first, &ours]);
    run(link.arg("-o").arg(build.path("program")))?;
    build.expect_linked(&IN_PROGRAM)?;
    let units = mirpipe_object::units(&fs::read(build.path("program"))?)?;
    assert!(units.len() == 2 && units.iter().all(|it| it.stamp.is_some()), "{units:?}");
    Ok(build)
}

#[test]
fn beside_the_object_and_in_a_package() -> Result<()> {
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let build = build(Target::X86_64, &["-gsplit-dwarf", version])?;
        let program = build.path("program");
        run(tool("llvm-dwp-22").arg("-e").arg(&program).arg("-o").arg(build.path("program.dwp")))?;
        verify_dwarf(&build.path("program.dwp"))?;
        ["a.dwo", "b.dwo"].iter().try_for_each(|it| fs::remove_file(build.path(it)))?;
        // gdb 13 crashes on any package of DWARF 5.
        if version == "-gdwarf-4" {
            build.expect_linked(&IN_PROGRAM)?;
        }
        let shown = lldb(&program, "stop", &["up", "frame variable"])?;
        assert!(shown.contains("number = -77") && shown.contains("kept = 15"), "{shown}");
    }
    Ok(())
}

#[test]
fn with_other_options() -> Result<()> {
    build(Target::Aarch64, &["-gsplit-dwarf", "-gz=zlib", "-ffunction-sections"])?;
    build(
        Target::X86_64,
        &["-gsplit-dwarf=single", "-fsplit-dwarf-inlining", "-fbasic-block-sections=all"],
    )?;
    build(Target::X86_64, &["-gsplit-dwarf", "-gdwarf-4", "-fbasic-block-sections=all"]).map(drop)
}

#[test]
fn with_type_units_an_index_or_64_bits() -> Result<()> {
    for more in [&["-xc++", "-fdebug-types-section", "-glldb"][..], &["-gdwarf64"]] {
        let build = Build::new(Target::X86_64)?;
        let object =
            build.cc("mirpipe", "program.c", &[&["-gsplit-dwarf"], more].concat(), "a.o")?;
        [&object, &build.path("a.dwo")].iter().try_for_each(|it| verify_dwarf(it))?;
        Target::X86_64.link(&[&object], &build.path("program"))?;
        let shown = lldb(&build.path("program"), "stop", &["up", "frame variable"])?;
        assert!(shown.contains("number = -77") && shown.contains("first = 5"), "{more:?}: {shown}");
    }
    Ok(())
}
