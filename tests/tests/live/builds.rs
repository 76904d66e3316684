//! The recipes of `docs/builds.md`, with the real tools.

use crate::launcher::check_in_gdb;
use crate::{Project, assert_has};
use mirpipe_tests::{Result, Target, gdb, lldb, mirpipe_path, run};
use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

fn check_in_debuggers(project: &Project, program: &str) -> Result<()> {
    check_in_gdb(project, program)?;
    assert_has(&lldb(&project.at(program), "stop", &["up", "v scaled"])?, "scaled = 43");
    Ok(())
}

#[test]
fn make() -> Result<()> {
    let project = Project::new()?;
    let mut make = project.tool("make", "-j4");
    make.env_remove("MAKEFLAGS");
    make.arg(format!("CC='{}' cc clang-22", mirpipe_path().display()));
    run(make.arg(format!("CXX='{}' cc clang++-22", mirpipe_path().display())))?;
    check_in_debuggers(&project, "program")?;
    assert_has(&run(&mut make)?, "up to date");
    assert_has(&run(make.args(["-W", "work.h"]))?, "work.c");
    Ok(())
}

#[test]
fn cmake_and_ninja() -> Result<()> {
    let project = Project::new()?;
    let mut cmake = project.tool("cmake", "-G Ninja -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo");
    for (language, compiler) in [("C", "clang-22"), ("CXX", "clang++-22")] {
        cmake.arg(format!("-DCMAKE_{language}_COMPILER={compiler}"));
        for step in ["COMPILER", "LINKER"] {
            cmake
                .arg(format!("-DCMAKE_{language}_{step}_LAUNCHER={};cc", mirpipe_path().display()));
        }
    }
    run(&mut cmake)?;
    run(&mut project.tool("ninja", "-C build"))?;
    check_in_debuggers(&project, "build/program")?;
    assert_has(&run(&mut project.tool("ninja", "-C build -t deps"))?, "work.h");
    assert_has(&run(&mut project.tool("ninja", "-C build"))?, "no work to do");
    Ok(())
}

#[test]
fn meson() -> Result<()> {
    let project = Project::new()?;
    let mut setup = project.tool("meson", "setup build --buildtype=debugoptimized");
    setup.env("CC", format!("'{}' cc clang-22", mirpipe_path().display()));
    run(setup.env("CXX", format!("'{}' cc clang++-22", mirpipe_path().display())))?;
    run(&mut project.tool("meson", "compile -C build"))?;
    check_in_gdb(&project, "build/program")
}

#[test]
fn ccache() -> Result<()> {
    let project = Project::new()?;
    let ccache = |arguments: &str| {
        let mut command = project.tool("ccache", arguments);
        command.env("CCACHE_DIR", project.at("cache"));
        command
    };
    let launch = format!("exec '{}' cc \"$@\"", mirpipe_path().display());
    let prefix = project.script("mirpipe-cc", &launch)?;
    // An object of clang's own is in the cache, and must not be served.
    let compile = "clang-22 -O2 -g -c work.c";
    run(&mut ccache(compile))?;
    for _ in 0..2 {
        fs::remove_file(project.at("work.o"))?;
        let mut command = ccache(compile);
        run(command.env("CCACHE_PREFIX", &prefix).env("CCACHE_EXTRAFILES", mirpipe_path()))?;
        run(&mut project.tool("clang-22", "-O2 -g work.o main.c -o program"))?;
        check_in_gdb(&project, "program")?;
    }
    assert_has(&run(&mut ccache("--print-stats"))?, "\ncache_miss\t2\n");
    Ok(())
}

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        // Unlike `Child::kill`, this has it end its workers.
        let _ = Command::new("sh").args(["-c", "kill $0", &self.0.id().to_string()]).status();
        let _ = self.0.wait();
    }
}

#[test]
fn distcc() -> Result<()> {
    let project = Project::new()?;
    // Started by root, the server becomes another user, who must reach these.
    fs::set_permissions(project.at(""), Permissions::from_mode(0o755))?;
    fs::create_dir(project.at("server"))?;
    fs::set_permissions(project.at("server"), Permissions::from_mode(0o1777))?;
    run(project.tool("cp", "").arg(mirpipe_path()).arg("mirpipe"))?;
    let launch = format!("exec '{}' cc clang-22 \"$@\"", project.at("mirpipe").display());
    let wrapper = project.script("mirpipe-clang", &launch)?;
    fs::write(project.at("allowed"), format!("{}\n", wrapper.display()))?;

    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let arguments =
        "--daemon --no-detach --log-stderr --jobs 1 --listen 127.0.0.1 --allow 127.0.0.1";
    let mut server = project.command(Command::new("distccd"), arguments);
    server.arg(format!("--port={}", address.port())).env("TMPDIR", project.at("server"));
    server.env("DISTCC_CMDLIST", project.at("allowed")).stdout(Stdio::null()).stderr(Stdio::null());
    let mut server = Daemon(server.spawn()?);
    while TcpStream::connect(address).is_err() {
        assert!(server.0.try_wait()?.is_none(), "distccd ended");
        std::thread::sleep(Duration::from_millis(20));
    }

    let mut client = project.tool("distcc", "");
    client.arg(wrapper).args(["-O2", "-g", "-c", "work.c", "-o", "work.o"]);
    client.env("DISTCC_HOSTS", address.to_string()).env("DISTCC_DIR", project.at(""));
    run(client.env("DISTCC_FALLBACK", "0").env("DISTCC_SKIP_LOCAL_RETRY", "1"))?;
    run(&mut project.tool("clang-22", "-O2 -g work.o main.c -o program"))?;
    check_in_gdb(&project, "program")
}

#[test]
fn rustc() -> Result<()> {
    let project = Project::new()?;
    let flags = "-O -g -C codegen-units=1 -C panic=abort --crate-type=lib --emit=llvm-bc work.rs";
    run(&mut project.tool("rustc", flags))?;
    run(&mut project.mirpipe("run o2-debug work.bc -o work.o"))?;
    run(&mut project.tool("clang-22", "-O2 -g work.o main.c -o program"))?;
    let shown = gdb(Target::X86_64, &project.at("program"), "stop", &["up", "print scaled"])?;
    assert_has(&shown, "$1 = 43");
    Ok(())
}
