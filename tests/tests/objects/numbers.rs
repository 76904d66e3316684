//! Floating-point numbers: passed between our code and other compilers', and padded in memory.

use crate::Build;
use mirpipe_tests::{Result, Target};

const VALUES: [(&str, &str); 5] = [
    ("narrow", "1.5"),
    ("wide", "6.25"),
    ("negated", "-1.5"),
    ("doubled", "12.5"),
    ("exponent", "1025"),
];

/// A caller, a callee, and which of [`VALUES`] gdb and lldb must show.
const PAIRS: [(&str, &str, &[&str], &[&str]); 4] = [
    ("mirpipe", "mirpipe", &["narrow", "wide"], &["narrow", "wide"]),
    ("mirpipe", "gcc", &["narrow", "wide", "negated", "doubled"], &[]),
    ("mirpipe", "clang", &["narrow", "wide"], &["narrow", "wide"]),
    ("gcc", "mirpipe", &["narrow", "wide"], &[]),
];

#[test]
fn floating_point_arguments_cross_compilers() -> Result<()> {
    for target in Target::ALL {
        let build = Build::new(target)?;
        let program = build.path("program");
        for (caller, callee, in_gdb, in_lldb) in PAIRS {
            let first = build.cc(caller, "numbers.c", &["-DCALLER"], "a.o")?;
            target.link(&[&first, &build.cc(callee, "numbers.c", &[], "b.o")?], &program)?;
            for (debugger, values) in build.shown(&program, &VALUES.map(|it| it.0))? {
                let needed = if debugger == "gdb" { in_gdb } else { in_lldb };
                for ((name, expected), value) in VALUES.into_iter().zip(values) {
                    assert!(
                        value.as_ref().map_or(!needed.contains(&name), |it| it == expected),
                        "{debugger} on {target}, from {caller} to {callee}: {name} = {value:?}"
                    );
                }
            }
        }
    }
    Ok(())
}

#[test]
fn the_padding_of_a_long_double_does_not_hide_it() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    let caller = build.cc("clang", "numbers.c", &["-DCALLER"], "a.o")?;
    let callee = build.cc("mirpipe", "numbers.c", &["-DPADDED"], "b.o")?;
    let shown = [
        ("up", "in padded"),
        ("print passed", "$1 = 6.25"),
        ("print constant", "$2 = 0.75"),
        ("print member.weight", "$3 = 0.5"),
    ];
    build.expect(&[&caller, &callee], &shown)
}
