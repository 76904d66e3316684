//! Recordings: what each stage of a live compile received, as files that replay without LLVM.
//!
//! A recording is a folder with one MIR file for each stage, and a manifest that is written last.
//! It keeps only what LLVM supplied. What passes publish is computed again by a replay.

mod folding;
mod recorder;
mod replay;

pub use recorder::Recorder;

use crate::{Error, Result};
use mirpipe_plugin_api::Stage;
use mirpipe_plugin_api::facts::{FactTable, SUPPLIED};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

const MANIFEST: &str = "recording.toml";
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    triple: String,
    stages: Vec<Stage>,
    /// The LLVM passes that did not run, because the recorded pipeline did their work.
    replaced: BTreeSet<String>,
    functions: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    name: String,
    /// The stages that received it, which version 1 does not list. The optimiser makes and deletes
    /// functions, and the outliner makes some last of all.
    stages: Option<Vec<Stage>>,
    /// The first byte of each final instruction, and the byte after it.
    addresses: Option<Vec<[u64; 2]>>,
}

/// A recording that has been read.
pub struct Recording {
    /// What messages call it.
    pub name: String,
    manifest: Manifest,
    /// The text of each of the manifest's stages.
    texts: Vec<Cow<'static, str>>,
}

fn file_name(stage: Stage) -> String {
    format!("{stage}.mir")
}

impl Recording {
    /// Whether `path` is a recording's folder.
    pub fn is_at(path: &Path) -> bool {
        path.join(MANIFEST).is_file()
    }

    /// Reads the recording in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        Self::from_files(&folder.display().to_string(), |name| {
            let path = folder.join(name);
            let text = std::fs::read_to_string(&path);
            text.map(Cow::Owned).map_err(|error| Error::io("read", &path, error))
        })
    }

    /// The sample that is embedded in the program.
    pub fn sample() -> Result<Self> {
        macro_rules! files {
            ($($name:literal),*) => {
                [$(($name, include_str!(concat!("../../../examples/sample/recording/", $name)))),*]
            };
        }
        let files = files!(
            "recording.toml",
            "optimised.mir",
            "pre-isel.mir",
            "isel.mir",
            "pre-regalloc.mir",
            "post-regalloc.mir",
            "final.mir"
        );
        Self::from_files("<sample>", |name| {
            let file = files.iter().find(|file| file.0 == name);
            file.map(|file| file.1.into()).ok_or_else(|| Error::new(format!("no embedded {name}")))
        })
    }

    fn from_files(name: &str, read: impl Fn(&str) -> Result<Cow<'static, str>>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let text = read(MANIFEST)?;
        let malformed = |error: toml::de::Error| {
            let span = error.span().unwrap_or_default();
            Error::new(error.message()).at(&format!("{name}/{MANIFEST}"), &text, span)
        };
        let Header { version } = toml::from_str(&text).map_err(malformed)?;
        if !(1..=VERSION).contains(&version) {
            let message =
                format!("this mirpipe reads recordings up to version {VERSION}, not {version}");
            return Err(Error::new(message).context(name));
        }
        let mut manifest: Manifest = toml::from_str(&text).map_err(malformed)?;
        manifest.stages.sort();
        manifest.stages.dedup();
        let texts = manifest.stages.iter().map(|&stage| read(&file_name(stage)));
        Ok(Self { name: name.into(), texts: texts.collect::<Result<_>>()?, manifest })
    }
}

/// Makes the facts that LLVM supplies the same in `to` as in `from`.
fn copy_supplied_facts(from: &FactTable, to: &mut FactTable) {
    SUPPLIED.iter().for_each(|(name, _)| to.remove(name));
    for (name, bytes) in from.encoded().filter(|fact| SUPPLIED.iter().any(|it| it.0 == fact.0)) {
        to.set_encoded(name, bytes.to_vec());
    }
}
