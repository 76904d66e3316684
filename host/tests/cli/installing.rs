//! The program outside the checkout.

use crate::support::{PROGRAM, Scratch};
use std::path::Path;

/// Runs the main job with `program`, from a folder that has nothing but the input.
fn compiles(scratch: &Scratch, program: &str) {
    scratch.sample_ir("x86_64");
    scratch.ok("mirpipe run o2-debug sample.ll -o expected.o && mkdir job && mv sample.ll job");
    scratch.ok(&format!("cd job && ../{program} run o2-debug sample.ll -o sample.o"));
    scratch.ok("cmp expected.o job/sample.o");
}

#[test]
fn the_archive_runs_on_its_own_libraries_wherever_it_is_unpacked() {
    let scratch = Scratch::new();
    let build = Path::new(PROGRAM).parent().unwrap().display();
    scratch.ok(&format!("\"$REPOSITORY/tools/package\" '{build}' archive"));
    scratch.ok("tar xf archive/*.tar.gz && mv mirpipe-* 'un packed' && ln -s un*/bin/mirpipe link");
    let listed = scratch.ok("./link plugins").prints(&["un packed/lib/mirpipe/libmirpipe_history"]);
    assert!(!listed.stdout.contains("built in"));
    scratch.ok("cd un*/share; ls mirpipe/pipelines/o2-debug.toml doc/mirpipe/LICENSE");
    compiles(&scratch, "link");
}

#[test]
#[ignore = "builds everything again; `make test` runs it"]
fn cargo_installs_it_from_a_git_url() {
    let scratch = Scratch::new();
    // A snapshot of the working tree, so that what is not yet committed is tested too.
    scratch.ok(
        "mkdir source && git -C \"$REPOSITORY\" ls-files -z -co --exclude-standard \
         | tar -C \"$REPOSITORY\" --null --ignore-failed-read -T - -c | tar -C source -x \
         && cd source && git init -q && git add -A \
         && git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm all",
    );
    let (cargo, build) = (env!("CARGO"), env!("CARGO_TARGET_TMPDIR"));
    // Cargo takes what comes from git for unchanged, and would install an earlier run's build.
    scratch.ok(&format!("rm -rf '{build}'/install/release/.fingerprint/mirpipe*"));
    // Optimising would only make the test slower.
    scratch.ok(&format!(
        "CARGO_PROFILE_RELEASE_OPT_LEVEL=0 '{cargo}' install --git \"file://$PWD/source\" --locked --root root \
         --target-dir '{build}/install' mirpipe && rm -rf source"
    ));
    assert_eq!(scratch.list("root/bin"), ["mirpipe"]);
    compiles(&scratch, "root/bin/mirpipe");
}
