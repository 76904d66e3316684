//! A symbol's address is shown rightly or not at all, whatever the linker and the loader do.

use crate::Build;
use mirpipe_tests::{Result, Target, run, tool};

/// Each pointer, the symbol and offset that it holds, and whether gdb must show it.
const POINTERS: [(&str, &str, bool); 7] = [
    ("aliased", "quiet", true),
    ("kept", "table", true),
    ("text", "kept text", true),
    ("folded", "_twin", false),
    ("collected", "inlined", false),
    ("library", "strlen", false),
    ("resolved", "count", false),
];

#[test]
fn addresses_survive_the_linker() -> Result<()> {
    let build = Build::new(Target::X86_64)?;
    let program = build.path("program");
    for (code, layout) in [("-fPIE", "-pie"), ("-fno-pie", "-no-pie")] {
        let options = [code, "-ffunction-sections", "-fdata-sections"];
        let ours = build.cc("mirpipe", "symbols.c", &options, "a.o")?;
        let other = build.cc("clang", "symbols.c", &[code, "-DOTHER"], "b.o")?;
        for (linker, folds) in [("-fuse-ld=bfd", false), ("-fuse-ld=lld", true)] {
            let mut link = tool("clang-22");
            link.args([layout, linker, "-Wl,--gc-sections"]).args(folds.then_some("-Wl,--icf=all"));
            run(link.args([&ours, &other]).arg("-o").arg(&program))?;
            for (debugger, values) in build.shown(&program, &POINTERS.map(|it| it.0))? {
                for ((name, symbol, is_certain), value) in POINTERS.into_iter().zip(values) {
                    // lldb cannot add the load address, and names only functions.
                    let can_show = debugger == "gdb" || layout == "-no-pie";
                    let is_right = |text: &String| {
                        can_show && (text.contains(symbol) || (debugger, name) == ("lldb", "kept"))
                    };
                    let is_needed = can_show && (is_certain || (name == "folded" && !folds));
                    assert!(
                        value.as_ref().map_or(!is_needed, is_right),
                        "{debugger}, {layout} {linker}: {name} = {value:?}"
                    );
                }
            }
        }
    }
    Ok(())
}
