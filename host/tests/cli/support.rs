//! Runs the program in a scratch folder.

use mirpipe_report::Report;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_mirpipe");

/// Two small functions at the final stage, `first` and `second`.
pub const MIR: &str = include_str!("../../../tests/mir/report/two-functions.mir");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A library of this build.
pub fn library(name: &str) -> PathBuf {
    Path::new(PROGRAM).with_file_name("deps").join(format!("lib{name}.so"))
}

/// A folder that holds `two.mir`, and the test plugin as `test.so`.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.write("two.mir", MIR);
        std::os::unix::fs::symlink(library("test_plugin"), scratch.path("test.so")).unwrap();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in one of its folders, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs a bash command there, with this build's `mirpipe` first on the path.
    pub fn run(&self, command: &str) -> Ran {
        let folder = Path::new(PROGRAM).parent().unwrap().display();
        let output = Command::new("bash")
            .args(["-o", "pipefail", "-c", command])
            .current_dir(self.0.path())
            .env("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()))
            .env("REPOSITORY", repository())
            .env_remove("MIRPIPE_PLUGIN_PATH")
            .env_remove("RUST_LOG")
            .env_remove("RUST_BACKTRACE")
            .env_remove("NO_COLOR")
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Ran { command: command.into(), code: output.status.code(), stdout, stderr }
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, command: &str) -> Ran {
        self.run(command).exits(0)
    }

    /// Runs a command that must be refused, with a message that has each of `words`.
    #[track_caller]
    pub fn refused(&self, command: &str, words: &[&str]) -> Ran {
        self.run(command).exits(2).says(words)
    }

    /// Compiles the sample's source to `sample.ll`.
    pub fn sample_ir(&self, target: &str) {
        self.ok(&format!(
            "clang-22 --target={target}-linux-gnu -O2 -g -fPIC -S -emit-llvm \
             \"$REPOSITORY/examples/sample/sample.c\" -o sample.ll"
        ));
    }
}

#[derive(Debug)]
pub struct Ran {
    pub command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}{}", self.command, self.stdout, self.stderr);
        self
    }

    /// Standard error has each of `words`.
    #[track_caller]
    pub fn says(self, words: &[&str]) -> Self {
        has(&self.stderr, words);
        self
    }

    /// Standard output has each of `words`.
    #[track_caller]
    pub fn prints(self, words: &[&str]) -> Self {
        has(&self.stdout, words);
        self
    }

    pub fn report(&self) -> Report {
        Report::from_json(&self.stdout).unwrap()
    }
}

#[track_caller]
fn has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no `{word}` in:\n{text}");
    }
}
