//! `mirpipe cc`, beside the same command without it.

use crate::{Project, assert_has, stderr};
use mirpipe_tests::{Result, Target, assert_same_code, gdb, lldb, mirpipe_path, run, verify_dwarf};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Output;

/// Without corrections, `scaled` stays in a register that the callee may overwrite.
pub const FAULTY_PIPELINE: &str = r#"passes = [
    { name = "history", options = { corrections = false } }, "call-sites", "check-locations",
]"#;

/// Runs `command` alone and then through the launcher. The first run's `out` becomes `own`.
fn both(project: &Project, command: &str) -> Result<(Output, Output)> {
    let (compiler, arguments) = command.split_once(' ').ok_or("no arguments")?;
    let stdin = || File::open(project.at("work.c"));
    let own = project.tool(compiler, arguments).stdin(stdin()?).output()?;
    if project.at("out").exists() {
        fs::rename(project.at("out"), project.at("own"))?;
    }
    let ours = project.mirpipe(&format!("cc {command}")).stdin(stdin()?).output()?;
    assert_eq!(own.status.code(), ours.status.code(), "{command}\n{}", stderr(&ours));
    assert!(own.stdout == ours.stdout, "{command}");
    Ok((own, ours))
}

fn check_improved(project: &Project, command: &str) -> Result<()> {
    let (own, ours) = both(project, command)?;
    assert_eq!(stderr(&own), stderr(&ours), "{command}");
    assert!(project.read("own")? != project.read("out")?, "{command} gained nothing");
    assert_same_code(&project.at("own"), &project.at("out"))?;
    verify_dwarf(&project.at("out"))
}

fn check_passed_through(project: &Project, command: &str, why: &str) -> Result<()> {
    let (own, ours) = both(project, command)?;
    let messages = stderr(&ours);
    let (notices, rest): (Vec<_>, Vec<_>) =
        messages.lines().partition(|it| it.starts_with("mirpipe:"));
    assert_eq!(stderr(&own).lines().collect::<Vec<_>>(), rest, "{command}");
    assert_eq!(notices.len(), usize::from(!why.is_empty()), "{command}: {notices:?}");
    assert_has(&notices.concat(), why);
    assert!(project.read("own")? == project.read("out")?, "{command}");
    Ok(())
}

/// In the caller of `stop`, `scaled` has outlived its register. Only mirpipe recomputes it.
pub fn check_in_gdb(project: &Project, program: &str) -> Result<()> {
    let shown = gdb(Target::X86_64, &project.at(program), "stop", &["up", "print scaled"])?;
    assert_has(&shown, "$1 = 43");
    Ok(())
}

#[test]
fn c_and_cxx_get_clangs_own_code() -> Result<()> {
    let project = Project::new()?;
    for target in Target::ALL {
        let arguments = target.clang_arguments().join(" ");
        check_improved(&project, &format!("clang-22 {arguments} -c work.c -o out"))?;
        check_improved(&project, &format!("clang++-22 {arguments} -c shapes.cpp -o out"))?;
    }
    Ok(())
}

#[test]
fn every_way_of_naming_sources_and_flags_works() -> Result<()> {
    let project = Project::new()?;
    fs::write(project.at("flags"), "-O1 -g\n'-DTEXT=\"a $b \\\\ c\"' -c work.c -o out")?;
    check_improved(&project, "clang-22 @flags")?;
    check_improved(&project, "clang-22 -Os -g -x c -c - -o out")?;
    check_improved(&project, "clang-22 -O3 -g -Weverything -lm -c -o out -- work.c")?;

    let before = project.files()?;
    run(&mut project.mirpipe("cc clang-22 -O2 -g -c work.c main.c"))?;
    assert_eq!(project.files()?.len(), before.len() + 2);
    run(&mut project.mirpipe("cc clang-22 -O2 -g work.o main.o -o program"))?;
    check_in_gdb(&project, "program")
}

#[test]
fn one_call_compiles_and_links() -> Result<()> {
    let project = Project::new()?;
    fs::write(
        project.at("empty.S"),
        "#define NOTE .note.GNU-stack\n.section NOTE,\"\",@progbits\n",
    )?;
    let before = project.files()?;
    let mut command = project.mirpipe("cc clang-22 -O2 -g work.c empty.S main.c -o program");
    assert_eq!(stderr(&command.env("TMPDIR", project.at("")).output()?), "");
    assert_eq!(project.files()?.len(), before.len() + 1);
    check_in_gdb(&project, "program")?;

    run(&mut project.tool("clang-22", "-O2 -g work.c main.c -o own"))?;
    let stock = gdb(Target::X86_64, &project.at("own"), "stop", &["up", "print scaled"])?;
    assert_has(&stock, "<optimized out>");
    Ok(())
}

#[test]
fn the_bridges_thread_may_start_while_clang_exits() -> Result<()> {
    let project = Project::new()?;
    run(&mut project.tool("clang-22", "-shared -fPIC late-threads.c -o late-threads.so"))?;
    let mut command = project.mirpipe("cc --strict clang-22 -O2 -g work.c main.c -o program");
    let output = command.env("LD_PRELOAD", project.at("late-threads.so")).output()?;
    assert_eq!((stderr(&output).as_str(), output.status.code()), ("", Some(0)));
    check_in_gdb(&project, "program")
}

#[test]
fn dependency_files_name_the_real_output() -> Result<()> {
    let project = Project::new()?;
    run(&mut project.tool("clang-22", "-O2 -g -MD -MP -c work.c -o out.o"))?;
    fs::rename(project.at("out.d"), project.at("own.d"))?;
    run(&mut project.mirpipe("cc clang-22 -O2 -g -MD -MP -c work.c -o out.o"))?;
    assert_eq!(project.read("own.d")?, project.read("out.d")?);
    check_improved(&project, "clang-22 -O2 -g -MMD -MF - -c work.c -o out")
}

#[test]
fn failures_keep_the_compilers_words_and_status() -> Result<()> {
    let project = Project::new()?;
    fs::write(project.at("bad.c"), "int f(void) { return missing; }\n")?;
    for arguments in
        ["-c bad.c", "bad.c work.c", "-c absent.c", "-c work.c -fnonsense", "-c work.c -Werror -lm"]
    {
        let (own, ours) = both(&project, &format!("clang-22 -O2 -g {arguments} -o out"))?;
        assert!(!ours.status.success());
        assert_eq!(stderr(&own), stderr(&ours));
        assert!(!project.at("out").exists());
    }
    // These messages name clang's temporary files.
    let (_, unlinked) = both(&project, "clang-22 -O2 -g main.c -o out")?;
    assert_eq!(stderr(&unlinked).matches("linker command failed").count(), 1);
    let (_, unwritten) = both(&project, "clang-22 -O2 -g -c work.c -o absent/out")?;
    assert_has(&stderr(&unwritten), "unable to open output file 'absent/out'");

    fs::write(project.at("stale.o"), "")?;
    assert!(run(&mut project.mirpipe("cc clang-22 -O2 -g -c bad.c -o stale.o")).is_err());
    assert!(!project.at("stale.o").exists());
    Ok(())
}

#[test]
fn probes_hear_only_the_compiler() -> Result<()> {
    let project = Project::new()?;
    fs::copy(project.at("work.c"), project.at("conftest.c"))?;
    let probes =
        ["--version", "-v", "-g -O2 -dumpmachine", "-g -O2 -flto -c conftest.c", "-g -O2 -E -"];
    for arguments in probes {
        let (own, ours) = both(&project, &format!("clang-22 {arguments}"))?;
        assert_eq!(stderr(&own), stderr(&ours));
    }
    Ok(())
}

#[test]
fn what_cannot_gain_passes_through() -> Result<()> {
    let project = Project::new()?;
    let cases = [
        ("-c -g0", ""),
        ("-c -gline-tables-only", ""),
        ("-c -O0", ""),
        ("-S", ""),
        ("-E", ""),
        ("-c -emit-llvm", ""),
        ("-c -fembed-bitcode", "embeds its bitcode"),
        ("-c -gdwarf-2", "DWARF version 2"),
        ("-c -gdwarf-3", "DWARF version 3"),
        ("-c -fno-integrated-as", "assembly text"),
        ("-c --target=x86_64-apple-macos13", "not ELF"),
        ("-c --target=powerpc64le-linux-gnu", "unknown target"),
        ("-c -mbranches-within-32B-boundaries -mpad-max-prefix-size=5", "padding"),
        ("-c --target=aarch64-linux-gnu -fsanitize=hwaddress", "tagged memory"),
    ];
    for (arguments, why) in cases {
        check_passed_through(&project, &format!("clang-22 -O2 -g {arguments} work.c -o out"), why)?;
    }
    check_passed_through(&project, "gcc -O2 -g -c work.c -o out", "gcc is not clang 22, but /")
}

#[test]
fn unusual_dwarf_and_code_are_right() -> Result<()> {
    let project = Project::new()?;
    run(&mut project.tool("clang-22", "-O2 -g -c main.c"))?;
    let forms = ["-gdwarf-4", "-gdwarf-4 -gpubnames", "-ggnu-pubnames"];
    for flags in forms.into_iter().chain(["-mbranches-within-32B-boundaries", "-Oz"]) {
        check_improved(&project, &format!("clang-22 -O2 -g {flags} -c work.c -o out"))?;
        run(&mut project.tool("clang-22", "out main.o -o program"))?;
        check_in_gdb(&project, "program")?;
    }
    // gdb 13 cannot use the `.debug_names` of clang alone either.
    check_improved(&project, "clang-22 -O2 -g -gpubnames -c work.c -o out")?;
    run(&mut project.tool("clang-22", "out main.o -o program"))?;
    assert_has(&lldb(&project.at("program"), "stop", &["up", "v scaled"])?, "scaled = 43");
    for flags in ["-fdebug-types-section", "-fsanitize=address,undefined", "-fsanitize=thread"] {
        check_improved(&project, &format!("clang++-22 -O2 -g {flags} -c shapes.cpp -o out"))?;
    }
    check_improved(&project, "clang-22 -O2 -g -gz=none -c work.c -o out")
}

#[test]
fn the_recorded_command_line_is_the_users() -> Result<()> {
    let project = Project::new()?;
    let flags = "-O2 -g -frecord-command-line -grecord-command-line -c work.c -o out";
    check_improved(&project, &format!("clang-22 {flags}"))?;
    let object = String::from_utf8_lossy(&project.read("out")?).into_owned();
    assert_eq!(object.matches(&format!("clang {flags}")).count(), 2);
    Ok(())
}

#[test]
fn side_outputs_are_clangs_own() -> Result<()> {
    let project = Project::new()?;
    run(&mut project.tool("clang-22", "-O2 -g -c main.c"))?;
    for (flags, side) in [("-MJ entry", "entry"), ("-save-temps", "work.s"), ("-v -MD", "work.d")] {
        let arguments = format!("-O2 -g {flags} -c work.c");
        run(&mut project.tool("clang-22", &arguments))?;
        fs::rename(project.at(side), project.at("own"))?;
        run(&mut project.mirpipe(&format!("cc --strict clang-22 {arguments}")))?;
        assert!(project.read(side)? == project.read("own")?, "{flags}");
        run(&mut project.tool("clang-22", "work.o main.o -o program"))?;
        check_in_gdb(&project, "program")?;
    }
    Ok(())
}

#[test]
fn saving_temporary_files_gives_the_assemblers_padding() -> Result<()> {
    let project = Project::new()?;
    check_improved(
        &project,
        "clang-22 -O2 -g -w -falign-functions=64 -save-temps -c work.c -o out",
    )?;
    run(&mut project.tool("clang-22", "-O2 -g -falign-functions=64 -c work.c"))?;
    assert!(assert_same_code(&project.at("work.o"), &project.at("out")).is_err());
    Ok(())
}

#[test]
fn a_module_file_is_written_each_time() -> Result<()> {
    let project = Project::new()?;
    for size in [1, 2] {
        let module = format!("export module sizes; export constexpr int size = {size};");
        fs::write(project.at("sizes.cppm"), module + "export int twice(int x) { return 2 * x; }")?;
        fs::write(
            project.at("user.cpp"),
            format!("import sizes;\nstatic_assert(size == {size});"),
        )?;
        let flags = "-O2 -g -std=c++20 -fmodule-output -fno-modules-reduced-bmi -c sizes.cppm";
        run(&mut project.mirpipe(&format!("cc --strict clang++-22 {flags}")))?;
        run(&mut project.tool("clang++-22", "-std=c++20 -fprebuilt-module-path=. -c user.cpp"))?;
    }
    Ok(())
}

#[test]
fn the_object_goes_to_clangs_working_directory() -> Result<()> {
    let project = Project::new()?;
    let mut command = project.mirpipe("cc clang-22 -O2 -g -c work.c -o work.o -working-directory");
    let elsewhere = tempfile::tempdir()?;
    run(command.arg(project.at("")).current_dir(&elsewhere))?;
    assert_eq!(fs::read_dir(elsewhere.path())?.count(), 0);
    run(&mut project.tool("clang-22", "-O2 -g work.o main.c -o program"))?;
    check_in_gdb(&project, "program")
}

#[test]
fn an_output_that_a_later_job_names_is_still_written() -> Result<()> {
    let project = Project::new()?;
    run(&mut project.mirpipe("cc clang-22 -O2 -g -c work.c main.c -MD -MT work.o"))?;
    assert!(project.at("work.o").exists());
    assert!(project.read("main.d")?.starts_with(b"work.o:"));

    fs::remove_file(project.at("work.o"))?;
    fs::create_dir(project.at("other"))?;
    fs::write(project.at("other/work.c"), "int latest(int number) { return number; }\n")?;
    run(&mut project.mirpipe("cc clang-22 -O2 -g -c work.c other/work.c"))?;
    assert_has(&run(&mut project.tool("llvm-nm-22", "work.o"))?, "latest");
    Ok(())
}

#[test]
fn a_linked_output_is_treated_as_clang_treats_it() -> Result<()> {
    for (flags, is_replaced) in [("", true), ("-fno-temp-file", false)] {
        let project = Project::new()?;
        let arguments = format!("-O2 -g {flags} -c work.c -o");
        let own = project.tool("clang-22", &arguments);
        let ours = project.mirpipe(&format!("cc clang-22 {arguments}"));
        for (mut command, name) in [(own, "own"), (ours, "out")] {
            fs::write(project.at("cached"), "earlier")?;
            symlink("cached", project.at(name))?;
            run(command.arg(name))?;
            assert_eq!(project.at(name).is_symlink(), !is_replaced, "{name} {flags}");
            assert_eq!(project.read("cached")? == b"earlier", is_replaced, "{name} {flags}");
            verify_dwarf(&project.at(name))?;
        }
    }
    Ok(())
}

#[test]
fn a_link_to_a_standard_stream_is_written_through_and_kept() -> Result<()> {
    let project = Project::new()?;
    symlink("/proc/self/fd/1", project.at("first"))?;
    symlink("/proc/self/fd/2", project.at("second"))?;
    run(&mut project.tool("clang-22", "-O2 -g -c main.c"))?;
    for option in ["", "--check-code"] {
        let compile = format!("cc --strict {option} clang-22 -O2 -g -c work.c -MD -MT work.o");
        let one = project.mirpipe(&format!("{compile} -o first -MF second")).output()?;
        let two = project.mirpipe(&format!("{compile} -o second -MF first")).output()?;
        assert!(project.at("first").is_symlink() && project.at("second").is_symlink());
        assert_eq!(stderr(&one), "work.o: work.c work.h\n");
        assert!(one.stdout == two.stderr && one.stderr == two.stdout);
        fs::write(project.at("work.o"), one.stdout)?;
        run(&mut project.tool("clang-22", "work.o main.o -o program"))?;
        check_in_gdb(&project, "program")?;
    }
    Ok(())
}

#[test]
fn a_compilation_database_has_only_the_users_flags() -> Result<()> {
    let project = Project::new()?;
    check_improved(&project, "clang-22 -O2 -g -MJ - -c work.c -o out")?;
    check_passed_through(&project, "clang-22 -O2 -g -MJ /proc/self/fd/1 -c work.c -o out", "pipe")?;
    let link = "-flto=thin -fuse-ld=lld -Wl,--thinlto-cache-dir=c work.c main.c -o out";
    let entries = run(&mut project.mirpipe(&format!("cc clang-22 -O2 -g -MJ - {link}")))?;
    assert_eq!(entries.matches("cache-dir").count(), 2, "{entries}");
    assert!(!entries.contains("-fpass-plugin"), "{entries}");
    Ok(())
}

#[test]
fn the_linker_runs_once() -> Result<()> {
    let project = Project::new()?;
    project.script("linker", r#"echo >> links; echo linking >&2; exec ld.lld-22 "$@""#)?;
    for flags in ["", "-save-temps", "-flto=thin"] {
        for (sources, links) in [("main.c", false), ("main.c work.c", true)] {
            let command = format!("cc clang-22 -O2 -g --ld-path=./linker {flags} {sources} -o out");
            let output = project.mirpipe(&command).output()?;
            assert_eq!(output.status.success(), links, "{command}: {}", stderr(&output));
            assert_has(&stderr(&output), "linking");
            assert_eq!(project.read("links")?, b"\n", "{command}");
            fs::remove_file(project.at("links"))?;
        }
        if flags == "-save-temps" {
            assert!(project.at("work.s").exists());
            check_in_gdb(&project, "out")?;
        }
    }
    Ok(())
}

#[test]
fn a_compiler_that_crashes_after_it_has_the_object_runs_again() -> Result<()> {
    let project = Project::new()?;
    project.mock_llvm()?;
    project.script("llvm/bin/clang", r#"clang-22 "$@"; [ -z "$MIRPIPE_BRIDGE" ] || exit 139"#)?;
    let output = project.mirpipe("cc llvm/bin/clang -O2 -g -c work.c").output()?;
    assert!(output.status.success());
    assert_has(&stderr(&output), "with the bridge, the compiler failed");
    Ok(())
}

#[test]
fn a_response_file_on_standard_input_reaches_clang() -> Result<()> {
    let project = Project::new()?;
    fs::write(project.at("flags"), "-Dgather=renamed")?;
    let cases = [
        ("cat flags | $0 $@ @/dev/stdin", "response file is a pipe"),
        ("$0 $@ @<(cat flags)", "response file is a pipe"),
        ("$0 $@ @/dev/stdin < flags", ""),
    ];
    for (line, why) in cases {
        let mut shell = project.tool("bash", "-c");
        shell.arg(line.replace("$0", "\"$0\"")).arg(mirpipe_path());
        let output = project.command(shell, "cc clang-22 -O2 -g -c work.c").output()?;
        assert_has(&stderr(&output), why);
        assert_eq!(stderr(&output).lines().count(), usize::from(!why.is_empty()), "{line}");
        assert_has(&run(&mut project.tool("llvm-nm-22", "work.o"))?, "renamed");
        fs::remove_file(project.at("work.o"))?;
    }
    Ok(())
}

#[test]
fn a_fault_of_mirpipes_does_not_break_the_build() -> Result<()> {
    let project = Project::new()?;
    run(&mut project.tool("clang-22", "-O2 -g -c work.c -o own"))?;
    let mut command = project.mirpipe("cc clang-22 -O2 -g -c work.c -o out");
    let output = command.env("MIRPIPE_CACHE", project.at("work.c/cache")).output()?;
    assert!(output.status.success());
    assert_has(&stderr(&output), "work.c keeps the compiler's debug info: cannot create the cache");
    assert!(project.read("own")? == project.read("out")?);
    Ok(())
}

#[test]
fn results_with_a_finding_stay_out_of_the_object() -> Result<()> {
    let project = Project::new()?;
    fs::write(project.at("faulty.toml"), FAULTY_PIPELINE)?;
    run(&mut project.tool("clang-22", "-O2 -g -c work.c -o own"))?;
    let output =
        project.mirpipe("cc --pipeline faulty.toml clang-22 -O2 -g -c work.c -o out").output()?;
    assert!(output.status.success(), "{}", stderr(&output));
    assert_has(&stderr(&output), "debug info: check-locations found a fault in work: `scaled`");
    assert!(project.read("own")? == project.read("out")?);
    Ok(())
}
