//! Live compiles and the compiler launcher, from the command line.

mod builds;
mod cargo;
mod checks;
mod compiles;
mod failures;
mod launcher;
mod linking;
mod parity;

use mirpipe_tests::{Result, root};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A temporary folder with a copy of `tests/programs/launcher`.
struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Result<Self> {
        let project = Self(tempfile::tempdir()?);
        for entry in fs::read_dir(root().join("tests/programs/launcher"))? {
            let entry = entry?;
            fs::copy(entry.path(), project.at(entry.file_name()))?;
        }
        Ok(project)
    }

    fn at(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.at(name))?)
    }

    fn script(&self, name: &str, body: &str) -> Result<PathBuf> {
        // A file that this process had open could still be open in another test's child, and
        // could then not be run.
        let mut write = Command::new("sh");
        write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#]).arg(self.at(name)).arg(body);
        mirpipe_tests::run(&mut write)?;
        fs::set_permissions(self.at(name), fs::Permissions::from_mode(0o755))?;
        Ok(self.at(name))
    }

    /// `command` with these arguments, in this folder.
    fn command(&self, mut command: Command, arguments: &str) -> Command {
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    fn mirpipe(&self, arguments: &str) -> Command {
        self.command(mirpipe_tests::mirpipe(), arguments)
    }

    fn tool(&self, program: &str, arguments: &str) -> Command {
        self.command(mirpipe_tests::tool(program), arguments)
    }

    /// Makes an installation under `llvm/` that has the real libraries, and none of the tools.
    fn mock_llvm(&self) -> Result<()> {
        let prefix = mirpipe_tests::run(&mut self.tool("llvm-config-22", "--prefix"))?;
        let prefix = Path::new(prefix.trim());
        fs::create_dir_all(self.at("llvm/bin"))?;
        symlink(prefix.join("lib"), self.at("llvm/lib"))?;
        Ok(symlink(prefix.join("bin/llvm-config"), self.at("llvm/bin/llvm-config"))?)
    }

    /// The instructions and symbols of a linked program.
    fn code(&self, program: &str) -> Result<String> {
        mirpipe_tests::run(self.tool("llvm-objdump-22", "-d").arg(program))
    }

    fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.0.path())? {
            files.push(entry?.file_name().into());
        }
        files.sort();
        Ok(files)
    }
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is missing from:\n{text}");
}
