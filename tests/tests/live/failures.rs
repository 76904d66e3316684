//! When a live compile cannot finish: a clear message, and nothing left behind or damaged.

use crate::{Project, assert_has, stderr};
use mirpipe_tests::{Result, Target, mirpipe_path, run, tool};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

const COMPILE: &str = "run o2-debug work.ll -o work.o";
const EARLIER: &[u8] = b"an earlier object";

/// IR to compile, an earlier output, and an LLVM under `llvm/` that is real apart from its llc.
fn project() -> Result<Project> {
    let project = Project::new()?;
    Target::X86_64.emit_ir(&project.at("work.c"), &[], &project.at("work.ll"))?;
    fs::write(project.at("work.o"), EARLIER)?;
    project.mock_llvm()?;
    Ok(project)
}

/// Not through `timeout`, so that a signal reaches mirpipe itself. Tests that a shell runs in the
/// background would hand on an ignored interrupt.
fn compile(project: &Project) -> Command {
    let mut command = Command::new("/usr/bin/env");
    command.arg("--default-signal=INT").arg(mirpipe_path());
    let mut command = project.command(command, COMPILE);
    command.env("TMPDIR", project.at("")).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

fn with_llc(project: &Project, script: &str) -> Result<Command> {
    let mut command = compile(project);
    command.env("MIRPIPE_LLC", project.script("llvm/bin/llc", script)?);
    Ok(command)
}

/// Runs a command that must fail cleanly, and returns its message.
fn refusal(project: &Project, command: &mut Command) -> Result<String> {
    let before = project.files()?;
    let output = command.output()?;
    assert_eq!(output.status.code(), Some(2), "{}", stderr(&output));
    assert_eq!(project.read("work.o")?, EARLIER);
    assert_eq!(project.files()?, before);
    Ok(stderr(&output))
}

fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> Result<T> {
    let mut attempt = |_| {
        found().or_else(|| {
            std::thread::sleep(Duration::from_millis(20));
            None
        })
    };
    Ok((0..10_000).find_map(&mut attempt).ok_or("it never happened")?)
}

/// Starts `compile` with an llc that hangs, and returns it with the id of that llc.
fn stuck(project: &Project, compile: &mut Command) -> Result<(Child, String)> {
    let llc = project.script("llvm/bin/llc", "echo $$ > llvm/id; exec sleep 600")?;
    let child = compile.env("MIRPIPE_LLC", llc).spawn()?;
    let id = || fs::read_to_string(project.at("llvm/id")).ok()?.strip_suffix('\n').map(Into::into);
    Ok((child, eventually(id)?))
}

fn signal(name: &str, id: &str) -> Result<()> {
    run(tool("sh").args(["-c", "kill -s $0 $1", name, id])).map(drop)
}

/// Nobody may be left to reap the process, so a zombie has ended too.
fn wait_for_end(id: &str) -> Result<()> {
    let runs =
        || fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|it| !it.contains(") Z"));
    eventually(|| (!runs()).then_some(()))
}

#[test]
fn missing_llvm_names_the_packages() -> Result<()> {
    let project = project()?;
    let message = refusal(&project, compile(&project).env("PATH", project.at("llvm/bin")))?;
    assert_has(&message, "llc-22 was not found; install Debian's llvm-22 and llvm-22-dev");

    let mut doctor = project.command(Command::new(mirpipe_path()), "doctor");
    let doctor = doctor.env("PATH", project.at("llvm/bin")).output()?;
    assert!(!doctor.status.success());
    assert_has(&String::from_utf8_lossy(&doctor.stdout), "llvm-22-dev");
    Ok(())
}

#[test]
fn missing_headers_name_the_package() -> Result<()> {
    let project = project()?;
    fs::remove_file(project.at("llvm/bin/llvm-config"))?;
    project.script("llvm/bin/llvm-config", "echo 22.1.0; echo /nowhere; echo -I/nowhere")?;
    let mut command = with_llc(&project, "exit 0")?;
    let message = refusal(&project, command.env("MIRPIPE_CACHE", project.at("llvm/cache")))?;
    assert_has(&message, "llvm-22-dev");
    assert_eq!(fs::read_dir(project.at("llvm/cache"))?.count(), 0);
    Ok(())
}

#[test]
fn bad_ir_gets_llcs_message_with_its_place() -> Result<()> {
    let project = project()?;
    fs::write(project.at("work.ll"), "define void @f() {\n  nonsense\n}\n")?;
    assert_has(&refusal(&project, &mut compile(&project))?, "work.ll:2:3");
    Ok(())
}

#[test]
fn llc_crashes_after_some_functions() -> Result<()> {
    let project = project()?;
    let foreign = "define void @last() {\n  call void @llvm.aarch64.hint(i32 1)\n  ret void\n}\n";
    fs::write(project.at("work.ll"), fs::read_to_string(project.at("work.ll"))? + foreign)?;
    let message = refusal(&project, compile(&project).env("LLVM_DISABLE_SYMBOLIZATION", "1"))?;
    assert_has(&message, "llc failed");
    assert_has(&message, "Cannot select");
    Ok(())
}

#[test]
fn an_llc_that_does_not_load_the_bridge_is_noticed() -> Result<()> {
    let project = project()?;
    let mut command = with_llc(&project, "readlink /proc/$$/fd/${MIRPIPE_BRIDGE%% *} >&2")?;
    let message = refusal(&project, &mut command)?;
    assert_has(&message, "did not run the bridge");
    // The channel is inherited: it has no path by which another user could reach it.
    assert_has(&message, "socket:[");
    Ok(())
}

#[test]
fn llc_is_killed() -> Result<()> {
    let project = project()?;
    let (child, llc) = stuck(&project, &mut compile(&project))?;
    signal("KILL", &llc)?;
    let output = child.wait_with_output()?;
    assert_eq!(output.status.code(), Some(2));
    assert_has(&stderr(&output), "SIGKILL");
    assert_eq!(project.read("work.o")?, EARLIER);
    Ok(())
}

#[test]
fn an_interrupt_or_a_kill_also_ends_llc() -> Result<()> {
    for (name, number) in [("TERM", 15), ("KILL", 9), ("INT", 2)] {
        let project = project()?;
        let before = project.files()?;
        let (mut child, llc) = stuck(&project, &mut compile(&project))?;
        signal(name, &child.id().to_string())?;
        assert_eq!(child.wait()?.signal(), Some(number));
        wait_for_end(&llc)?;
        assert_eq!(project.read("work.o")?, EARLIER);
        assert_eq!(project.files()?, before);
    }
    Ok(())
}

#[test]
fn llc_ends_though_mirpipe_was_started_with_sigterm_ignored() -> Result<()> {
    let project = project()?;
    let mut ignoring = project.command(Command::new("sh"), "-c");
    ignoring.arg(format!("trap '' TERM; exec \"$0\" {COMPILE}")).arg(mirpipe_path());
    let (mut child, llc) = stuck(&project, &mut ignoring)?;
    child.kill()?;
    assert_eq!(child.wait()?.signal(), Some(9));
    wait_for_end(&llc)
}

#[test]
fn a_kill_also_ends_what_clang_has_started() -> Result<()> {
    let project = project()?;
    run(&mut project.tool("mkfifo", "pipe"))?;
    fs::write(project.at("waits.c"), "#include \"pipe\"\n")?;
    run(&mut project.mirpipe("cc clang-22 -O2 -g -flto=thin -c work.c main.c"))?;
    let before = project.files()?;
    let link = "-flto=thin work.o main.o -Wl,--version-script=pipe";
    for work in
        ["-c waits.c main.c", &format!("{link} -fuse-ld=lld"), &format!("{link} -fuse-ld=bfd")]
    {
        let arguments = format!("cc clang-22 -O2 -g {work}");
        let mut child = project.command(Command::new(mirpipe_path()), &arguments).spawn()?;
        // This returns once the compiler or linker waits for the pipe's text.
        let mut pipe = File::options().write(true).open(project.at("pipe"))?;
        child.kill()?;
        child.wait()?;
        eventually(|| pipe.write(b" ").err())?;
        assert_eq!(project.files()?, before, "{work}");
    }
    Ok(())
}

#[test]
fn a_signal_ends_the_bridges_compiler_and_its_children() -> Result<()> {
    for name in ["INT", "KILL"] {
        let project = project()?;
        project.script("llvm/bin/clang++", "sleep 600 & echo $! > llvm/id; wait")?;
        let mut command = compile(&project);
        let (mut child, grandchild) =
            stuck(&project, command.env("MIRPIPE_CACHE", project.at("cache")))?;
        signal(name, &child.id().to_string())?;
        child.wait()?;
        wait_for_end(&grandchild)?;
    }
    Ok(())
}

#[test]
fn a_damaged_bridge_is_built_again() -> Result<()> {
    let project = project()?;
    let doctor = run(&mut project.mirpipe("doctor"))?;
    let whole =
        doctor.split_once("bridge: ").and_then(|it| it.1.lines().next()).ok_or("no bridge")?;
    // A copy stands for the build, which takes long.
    let copy = r#"while [ "$1" != -o ]; do shift; done; cp "$WHOLE" "$2""#;
    project.script("llvm/bin/clang++", copy)?;
    let mut command = with_llc(&project, r#"exec llc-22 "$@""#)?;
    run(command.env("MIRPIPE_CACHE", project.at("cache")).env("WHOLE", whole))?;
    let path = fs::read_dir(project.at("cache"))?.next().ok_or("nothing was built")??.path();
    let built = fs::read(&path)?;
    let mut flipped = built.clone();
    flipped[built.len() / 2] ^= 1;
    for damaged in [&built[..built.len() / 2], &flipped, &[]] {
        fs::write(&path, damaged)?;
        run(&mut command)?;
        assert!(fs::read(&path)? == built);
    }
    Ok(())
}

#[test]
fn the_disk_is_full() -> Result<()> {
    let project = project()?;
    let message = refusal(&project, &mut project.mirpipe("run o2-debug work.ll -o /dev/full"))?;
    assert_has(&message, "No space left");

    run(&mut project.mirpipe("doctor"))?;
    let mut limited = project.tool("sh", "-c");
    limited.arg(format!("ulimit -c 0; ulimit -f 2; exec \"$0\" {COMPILE}")).arg(mirpipe_path());
    refusal(&project, limited.env("LLVM_DISABLE_SYMBOLIZATION", "1")).map(drop)
}

#[test]
fn a_cache_that_others_can_write_is_refused() -> Result<()> {
    let project = project()?;
    fs::set_permissions(project.at("llvm"), fs::Permissions::from_mode(0o777))?;
    let message = refusal(&project, compile(&project).env("MIRPIPE_CACHE", project.at("llvm")))?;
    assert_has(&message, "is not private");
    Ok(())
}

#[test]
fn sixteen_first_runs_build_the_bridge_once() -> Result<()> {
    let project = project()?;
    let cache = project.at("new/cache");
    let start = |index| {
        let mut command = project.mirpipe(&format!("-v run o2-debug work.ll -o {index}.o"));
        command.env("MIRPIPE_CACHE", &cache).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()
    };
    let children: Vec<_> = (0..16).map(start).collect();
    let mut builds = 0;
    for (index, child) in children.into_iter().enumerate() {
        let output = child?.wait_with_output()?;
        assert!(output.status.success(), "{}", stderr(&output));
        builds += stderr(&output).matches("building the bridge").count();
        assert!(project.read(&format!("{index}.o"))? == project.read("0.o")?);
    }
    assert_eq!(builds, 1);
    assert_eq!(fs::read_dir(&cache)?.count(), 1);
    assert_eq!(fs::metadata(&cache)?.permissions().mode() & 0o777, 0o700);
    Ok(())
}
