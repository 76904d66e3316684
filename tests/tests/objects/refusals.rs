//! What the writer leaves alone or refuses.

use crate::Build;
use mirpipe_object::{Error, Unsupported, rewrite};
use mirpipe_tests::dwarf::Summary;
use mirpipe_tests::{Result, Target, assert_same_code, corpus, run, stock, tool, verify_dwarf};
use std::fs;
use std::path::Path;

fn refusal(object: &Path) -> Result<Unsupported> {
    match rewrite(&fs::read(object)?, &[]) {
        Err(Error::Unsupported(what)) => Ok(what),
        other => Err(format!("{:?}", other.map(|_| "accepted")).into()),
    }
}

#[test]
fn unsupported_objects_are_named() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    let (source, object) = (build.path("a.c"), build.path("a.o"));
    fs::write(&source, "int twice(int number) { return number * 2; }")?;
    for (option, expected) in [
        ("-gz", Unsupported::Compression),
        ("-gdwarf64", Unsupported::Dwarf64),
        ("-gdwarf-3", Unsupported::Version(3)),
        ("-gsplit-dwarf", Unsupported::SplitDwarf),
        ("--target=riscv64-linux-gnu", Unsupported::Machine(243)),
        ("--target=i686-linux-gnu", Unsupported::Format),
        ("--target=x86_64-windows-gnu", Unsupported::Format),
    ] {
        // A section is compressed only if that makes it smaller.
        let padding = format!("-fdebug-compilation-dir=/{}", "a".repeat(200));
        run(tool("clang-22")
            .args(["-c", "-O2", "-g", option, &padding])
            .arg(&source)
            .arg("-o")
            .arg(&object))?;
        assert_eq!(refusal(&object)?, expected, "{option}");
    }
    Ok(())
}

#[test]
fn a_refused_compile_gives_llvms_own_object() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    let [ours, theirs] =
        build.compile_both(&build.ir("program.c", &["-gdwarf64"], "a.ll")?, &[])?;
    assert!(fs::read(ours)? == fs::read(theirs)?);
    Ok(())
}

#[test]
fn other_functions_keep_their_locations() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    let ir = corpus::ir("stb_sprintf", Target::X86_64)?;
    let (before, after) = (corpus::stock_object(&ir, &[])?, build.path("after.o"));
    fs::write(&after, rewrite(&fs::read(&before)?, &[])?)?;
    assert_same_code(&before, &after)?;
    verify_dwarf(&after)?;
    let entities = |object| build.summary(object).map(|it: Summary| it.entities);
    assert!(entities(&before)? == entities(&after)?);

    let types = |object: &Path| -> Result<Vec<String>> {
        let dump = run(tool("llvm-dwarfdump-22").arg(object))?;
        let converts = dump.split("DW_OP_convert").skip(1);
        Ok(converts.filter_map(|rest| Some(rest.split('"').nth(1)?.to_owned())).collect())
    };
    assert!(types(&before)?.iter().any(|name| name.starts_with("DW_ATE_")));
    assert_eq!(types(&before)?, types(&after)?);
    Ok(())
}

#[test]
fn a_damaged_object_never_causes_a_panic() -> Result<()> {
    let (build, mut rng) = (Build::new(Target::X86_64)?, fastrand::Rng::with_seed(1));
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let ir = build.ir("program.c", &[version, "-gpubnames"], "a.ll")?;
        stock(&ir, &["-addrsig"], &build.path("a.o"))?;
        let whole = fs::read(build.path("a.o"))?;
        assert!((0..whole.len()).step_by(7).all(|end| rewrite(&whole[..end], &[]).is_err()));
        let mut refused = 0;
        for _ in 0..10_000 {
            let mut damaged = whole.clone();
            for _ in 0..3 {
                damaged[rng.usize(..whole.len())] = [0, 0xff, rng.u8(..)][rng.usize(..3)];
            }
            refused += usize::from(rewrite(&damaged, &[]).is_err());
        }
        assert!(refused > 1000, "{refused}");
    }
    Ok(())
}
