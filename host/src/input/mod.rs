//! The kinds of input, and running a pipeline on one of them.

mod find;
mod kind;
mod mir;

pub use find::{Source, find};
pub use kind::Kind;

use crate::error::contain;
use crate::recording::{Recorder, Recording};
use crate::runner::{Finished, Runner};
use crate::{Error, Result, live, output};
use mirpipe_plugin_api::Stage;
use mirpipe_report::Unit;
use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The size past which an input is refused, so that an endless stream cannot use up the memory.
const MAX_BYTES: u64 = 2 << 30;

/// What some editors put at the start of a text file.
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A file that has been read.
pub struct Input {
    /// What messages call it.
    pub name: String,
    /// Its path, or `None` for standard input.
    pub path: Option<PathBuf>,
    /// Its contents, unless it is left on the disk.
    pub bytes: Vec<u8>,
    /// Whether it is IR that llc will read itself.
    pub is_left_on_disk: bool,
}

/// What came of one input.
pub struct Outcome {
    /// The target's name.
    pub target: String,
    /// What the functions' reports count.
    pub unit: Unit,
    /// The functions that the filter selects, in the module's order.
    pub functions: Vec<Finished>,
    /// The object, or the MIR text if that was asked for.
    pub output: Option<Vec<u8>>,
}

/// An input of a known kind.
pub enum Loaded {
    /// MIR text.
    Mir(Input),
    /// LLVM IR, as text or bitcode.
    Ir(Input),
    /// A recording of a live compile.
    Recording(Recording),
}

/// What is wanted of one input, beside its report.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// The stage of a MIR file, in place of the one that its content shows.
    pub stage: Option<Stage>,
    /// Whether [`Outcome::output`] will be used.
    pub output: bool,
    /// Where to save what a live compile's stages receive.
    pub record: Option<&'a Path>,
}

impl Input {
    /// Reads the file at `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let file = (!output::is_standard_stream(path)).then_some(path);
        let name = file.map_or("<stdin>".into(), |path| path.display().to_string());
        let bytes = read_bounded(file).map_err(|error| Error::io("read", name.as_ref(), error))?;
        Ok(Self { name, path: file.map(Into::into), bytes, is_left_on_disk: false })
    }

    /// The ordinary file at `path`, if its start shows IR that llc can read as it is.
    fn ir_on_disk(path: &Path) -> Option<Self> {
        let is_ordinary = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES);
        (is_ordinary && !output::is_standard_stream(path)).then_some(())?;
        let mut bytes = Vec::new();
        std::fs::File::open(path).ok()?.take(1 << 16).read_to_end(&mut bytes).ok()?;
        let name = path.display().to_string();
        let start = Self { name, path: Some(path.into()), bytes, is_left_on_disk: true };
        let suits = kind::starts_as_ir(&start) && !start.bytes.starts_with(BYTE_ORDER_MARK);
        suits.then(|| Self { bytes: Vec::new(), ..start })
    }

    /// Its contents, wherever they are.
    pub fn whole(&self) -> Result<Cow<'_, [u8]>> {
        match self.path.as_deref().filter(|_| self.is_left_on_disk) {
            Some(path) => Self::read(path).map(|input| input.bytes.into()),
            None => Ok(self.bytes.as_slice().into()),
        }
    }
}

fn read_bounded(file: Option<&Path>) -> std::io::Result<Vec<u8>> {
    let too_large = || std::io::Error::other(format!("it is over {} GiB", MAX_BYTES >> 30));
    let (reader, size): (Box<dyn Read>, _) = match file.map(std::fs::File::open).transpose()? {
        Some(file) => {
            let size = file.metadata()?.len();
            (Box::new(file), size)
        }
        None => (Box::new(std::io::stdin()), 0),
    };
    if size > MAX_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize + 1)?;
    if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    Ok(bytes)
}

impl Loaded {
    /// Reads a file, standard input or a recording's folder.
    pub fn read(path: &Path) -> Result<Self> {
        if Recording::is_at(path) {
            return Recording::read(path).map(Self::Recording);
        }
        if let Some(input) = Input::ir_on_disk(path) {
            return Ok(Self::Ir(input));
        }
        let input = Input::read(path)?;
        Ok(match Kind::of(&input)? {
            Kind::Mir => Self::Mir(input),
            Kind::Ir => Self::Ir(input),
        })
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        match self {
            Self::Mir(input) | Self::Ir(input) => &input.name,
            Self::Recording(recording) => &recording.name,
        }
    }

    /// Runs the pipeline on each of its functions.
    pub fn run(&self, runner: &Runner, request: Request<'_>) -> Result<Outcome> {
        contain(|| self.dispatch(runner, request))
            .unwrap_or_else(|panic| Err(panic.context(self.name())))
    }

    fn dispatch(&self, runner: &Runner, request: Request<'_>) -> Result<Outcome> {
        let misuse = |what: &str| Err(Error::new(what).context(self.name()));
        if matches!(self, Self::Ir(_)) && request.output {
            runner.pipeline.check_for_object(&runner.registry)?;
        }
        match (self, request.record) {
            (Self::Ir(_) | Self::Recording(_), _) if request.stage.is_some() => {
                misuse("--stage is for MIR files, and this input has every stage")
            }
            (Self::Mir(_), _) if request.stage.is_some_and(Stage::is_ir) => {
                misuse("MIR starts at the isel stage")
            }
            (Self::Ir(input), None) => live::compile(runner, input, None),
            (Self::Ir(input), Some(folder)) => {
                let recorder = Recorder::new(folder, &runner.pipeline)?;
                let outcome = live::compile(runner, input, Some(&recorder))?;
                recorder.save(outcome.functions.iter().map(|each| each.report.name.as_str()))?;
                Ok(outcome)
            }
            (_, Some(_)) => misuse("--record needs LLVM IR to compile"),
            (Self::Mir(input), None) => mir::run(runner, input, request),
            (Self::Recording(recording), None) => recording.replay(runner, request.output),
        }
    }
}

/// The MIR reader's error, with its place in `text`.
pub(crate) fn mir_error(name: &str, text: &str, error: mirpipe_mir::Error) -> Error {
    if error.span == (0..0) {
        return Error::new(error.message).context(name);
    }
    Error::new(error.message).at(name, text, error.span)
}
