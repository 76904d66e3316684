//! Runs every `.mir` file under `tests/mir` as a test, in the manner of LLVM's lit.
//!
//! Each `# RUN:` line is a bash command, which a final `\` continues. `%s` is the file, `%S` its
//! folder and `%t` a scratch path. `mirpipe` is this build's, which loads this build's plugin
//! libraries. `not COMMAND` passes if the command exits with 1 or 2, and so not if it crashes.

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

const PRELUDE: &str = r#"
set -euo pipefail
mirpipe() { "$MIRPIPE" "$@"; }
FileCheck() { FileCheck-22 "$@"; }
not() { local status=0; "$@" || status=$?; [[ $status == [12] ]]; }
"#;

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the host is in a workspace");
    let tests = root.join("tests/mir");
    let trials: Vec<_> = files(&tests)
        .into_iter()
        .map(|path| {
            let name = path.strip_prefix(&tests).unwrap_or(&path).display().to_string();
            Trial::test(name, move || run(root, &path))
        })
        .collect();
    assert!(!trials.is_empty(), "{} holds no test", tests.display());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// The tests below `folder`. A folder called `Inputs` holds files that tests share.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().expect("the tests' folder is readable");
    let mut found = Vec::new();
    for path in entries.map(|entry| entry.expect("the entry is readable").path()) {
        if path.is_dir() && !path.ends_with("Inputs") {
            found.append(&mut files(&path));
        } else if path.extension().is_some_and(|extension| extension == "mir") {
            found.push(path);
        }
    }
    found.sort();
    found
}

fn commands(text: &str) -> Vec<String> {
    let lines = text.lines().filter_map(|line| line.trim_start().strip_prefix("# RUN:"));
    let joined = lines.map(str::trim).collect::<Vec<_>>().join("\n").replace("\\\n", " ");
    joined.lines().map(Into::into).collect()
}

fn run(root: &Path, path: &Path) -> Result<(), Failed> {
    let commands = commands(&String::from_utf8_lossy(&std::fs::read(path)?));
    if commands.is_empty() {
        return Err("the file has no RUN line".into());
    }
    let scratch = tempfile::tempdir()?;
    for command in commands {
        let script = [("%s", "\"$FILE\""), ("%S", "\"$FOLDER\""), ("%t", "\"$SCRATCH\"")]
            .iter()
            .fold(command.clone(), |script, (mark, value)| script.replace(mark, value));
        let output = Command::new("bash")
            .args(["-c", &format!("{PRELUDE}{script}")])
            .current_dir(root)
            .env("MIRPIPE", env!("CARGO_BIN_EXE_mirpipe"))
            .env("FILE", path)
            .env("FOLDER", path.parent().unwrap_or(root))
            .env("SCRATCH", scratch.path().join("scratch"))
            .env_remove("MIRPIPE_PLUGIN_PATH")
            .env_remove("RUST_LOG")
            .stdin(Stdio::null())
            .output()?;
        if !output.status.success() {
            let [stdout, stderr] =
                [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
            return Err(format!("RUN: {command}\n{}\n{stdout}{stderr}", output.status).into());
        }
    }
    Ok(())
}
