//! What the writer leaves alone or refuses.

use crate::Build;
use mirpipe_object::{Compiled, Error, Stamp, Unsupported};
use mirpipe_plugin_api::Relocations;
use mirpipe_tests::dwarf::Summary;
use mirpipe_tests::{Result, Target, assert_same_code, corpus, run, tool, verify_dwarf};
use std::fs;
use std::path::Path;

/// Rewrites an object for x86-64, in which no function is ours.
fn rewrite(object: &[u8]) -> std::result::Result<Vec<u8>, Error> {
    let relocations = Relocations { absolute64: 1, absolute32: 10, ..Relocations::default() };
    let compiled = Compiled { object, split: None };
    Ok(mirpipe_object::rewrite(compiled, &[], &relocations, &Stamp::default())?.object)
}

fn refusal(object: &Path) -> Result<Unsupported> {
    match rewrite(&fs::read(object)?) {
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
        ("-gdwarf-3", Unsupported::Version(3)),
        ("--target=i686-linux-gnu", Unsupported::Format),
        ("--target=x86_64-windows-gnu", Unsupported::Format),
    ] {
        run(tool("clang-22")
            .args(["-c", "-O2", "-g", option])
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
        build.compile_both(&build.ir("program.c", &["-gdwarf-3"], "a.ll")?, &[])?;
    assert!(fs::read(ours)? == fs::read(theirs)?);
    Ok(())
}

#[test]
fn other_functions_keep_their_locations() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    let ir = corpus::ir("stb_sprintf", Target::X86_64)?;
    let (before, after) = (corpus::stock_object(&ir, &[])?, build.path("after.o"));
    fs::write(&after, rewrite(&fs::read(&before)?)?)?;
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
    for shape in ["-gdwarf-4", "-gdwarf64", "-gz=zlib", "-gsplit-dwarf=single"] {
        let whole = fs::read(build.cc("clang", "program.c", &[shape, "-gpubnames"], "a.o")?)?;
        assert!((0..whole.len()).step_by(7).all(|end| rewrite(&whole[..end]).is_err()));
        let mut refused = 0;
        for _ in 0..5_000 {
            let mut damaged = whole.clone();
            for _ in 0..3 {
                damaged[rng.usize(..whole.len())] = [0, 0xff, rng.u8(..)][rng.usize(..3)];
            }
            drop(mirpipe_object::units(&damaged));
            refused += usize::from(rewrite(&damaged).is_err());
        }
        assert!(refused > 500, "{refused}");
    }
    Ok(())
}
