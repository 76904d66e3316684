//! Running other programs, and keeping what they make.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What makes `llc-22` the stock compile that everything is compared with.
pub const STOCK_ARGUMENTS: [&str; 4] =
    ["-O2", "-relocation-model=pic", "-emit-call-site-info", "-filetype=obj"];

/// The checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are in a workspace")
}

/// Cargo's folder for the running program's profile, such as `target/debug`.
fn profile_folder() -> PathBuf {
    let program = std::env::current_exe().expect("the running program has a path");
    program.ancestors().skip(1).find(|it| !it.ends_with("deps")).expect("it is in a folder").into()
}

/// A command that is ended if it hangs.
pub fn tool(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--kill-after=5", "900"]).arg(program).stdin(Stdio::null());
    command
}

/// Runs `command` and returns its standard output, or an error with the end of what it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    if output.status.success() {
        return Ok(printed.into_owned());
    }
    let end = |text: &str| {
        let lines: Vec<_> = text.lines().collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    };
    Err(format!("{command:?}: {}\n{}\n{}", output.status, end(&printed), end(&errors)).into())
}

/// The program under test: the one that `MIRPIPE` names, or else this checkout's, which is first
/// brought up to date with its plugins.
pub fn mirpipe_path() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| {
        if let Some(path) = std::env::var_os("MIRPIPE") {
            return fs::canonicalize(path).expect("MIRPIPE names a file");
        }
        let folder = profile_folder();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--package=mirpipe"]).current_dir(root());
        cargo.args(folder.ends_with("release").then_some("--release"));
        run(&mut cargo).unwrap_or_else(|error| panic!("{error}"));
        folder.join("mirpipe")
    })
}

/// A command that runs [`mirpipe_path`].
pub fn mirpipe() -> Command {
    let mut command = tool(mirpipe_path());
    command.env_remove("MIRPIPE_PLUGIN_PATH").env_remove("RUST_LOG");
    command
}

/// Compiles `ir` with a pipeline, which is a shipped one's name or a file.
pub fn compile(pipeline: &str, ir: &Path, arguments: &[&str], object: &Path) -> Result<()> {
    let mut command = mirpipe();
    command.args(["run", pipeline, "--report=none"]).args(arguments);
    run(command.arg(ir).arg("-o").arg(object)).map(drop)
}

/// Compiles `ir` with llc alone.
pub fn stock(ir: &Path, arguments: &[&str], object: &Path) -> Result<()> {
    run(tool("llc-22").args(STOCK_ARGUMENTS).args(arguments).arg(ir).arg("-o").arg(object))
        .map(drop)
}

/// The file `name` in the cache under `target/`, which `make` writes if it is not there yet. It
/// appears whole or not at all.
pub fn cached(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = profile_folder().with_file_name("corpus").join(name);
    if let (false, Some(folder), Some(file)) = (path.exists(), path.parent(), path.file_name()) {
        fs::create_dir_all(folder)?;
        let scratch = tempfile::tempdir_in(folder)?;
        make(&scratch.path().join(file))?;
        fs::rename(scratch.path().join(file), &path)?;
    }
    Ok(path)
}
