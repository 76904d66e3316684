//! Running other programs, and keeping what they make.

use std::ffi::OsStr;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::SystemTime;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What makes `llc-22` the stock compile that everything is compared with.
pub const STOCK_ARGUMENTS: [&str; 4] =
    ["-O2", "-relocation-model=pic", "-emit-call-site-info", "-filetype=obj"];

static MIRPIPE: OnceLock<PathBuf> = OnceLock::new();
static WORK: OnceLock<PathBuf> = OnceLock::new();

/// Chooses the program under test and the work folder, before either is used.
pub fn configure(mirpipe: Option<&Path>, work: Option<&Path>) -> Result<()> {
    if let Some(path) = mirpipe {
        let path = fs::canonicalize(path).map_err(|it| format!("{}: {it}", path.display()))?;
        MIRPIPE.get_or_init(|| path);
    }
    if let Some(path) = work.map(std::path::absolute).transpose()? {
        WORK.get_or_init(|| path);
    }
    Ok(())
}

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
    MIRPIPE.get_or_init(|| {
        if let Some(path) = std::env::var_os("MIRPIPE") {
            return fs::canonicalize(path).expect("MIRPIPE names a file");
        }
        let folder = profile_folder();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--workspace"]).current_dir(root());
        cargo.args(folder.ends_with("release").then_some("--release"));
        run(&mut cargo).unwrap_or_else(|error| panic!("{error}"));
        folder.join("mirpipe")
    })
}

/// A command that runs [`mirpipe_path`].
pub fn mirpipe() -> Command {
    let mut command = tool(mirpipe_path());
    command.env_remove("MIRPIPE_PLUGIN_PATH").env_remove("MIRPIPE_PIPELINE").env_remove("RUST_LOG");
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

/// The file `name` in the work folder, which `make` writes if it is not there yet. It
/// appears whole or not at all.
pub fn cached(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let path = WORK.get_or_init(|| profile_folder().with_file_name("judge")).join(name);
    if let (false, Some(folder), Some(file)) = (path.exists(), path.parent(), path.file_name()) {
        fs::create_dir_all(folder)?;
        let scratch = tempfile::tempdir_in(folder)?;
        make(&scratch.path().join(file))?;
        fs::rename(scratch.path().join(file), &path)?;
    }
    Ok(path)
}

/// A file in the work folder that holds `text`.
pub fn keep(name: &str, text: &str) -> Result<PathBuf> {
    cached(&format!("sources/{}/{name}", fingerprint(text)), |path| Ok(fs::write(path, text)?))
}

/// A name for what the installed compilers and debuggers make of `input`.
pub fn fingerprint(input: impl Hash) -> String {
    static TOOLS: OnceLock<[Option<SystemTime>; 4]> = OnceLock::new();
    // Asking each for its version would cost more than a small compile.
    let installed = |name: &str| {
        let folders = std::env::var_os("PATH")?;
        std::env::split_paths(&folders)
            .find_map(|it| it.join(name).metadata().ok()?.modified().ok())
    };
    let mut hasher = DefaultHasher::new();
    (TOOLS.get_or_init(|| ["clang-22", "gcc", "gdb-multiarch", "lldb-22"].map(installed)), input)
        .hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
