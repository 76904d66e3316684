//! A build's `compile_commands.json`.

use crate::{Error, Result};
use std::path::{Path, PathBuf};

/// The compiles of a build.
pub struct Database {
    pub path: PathBuf,
    entries: Vec<Entry>,
}

/// One compile.
#[derive(serde::Deserialize)]
pub struct Entry {
    pub directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

impl Database {
    /// Reads the file at `path`, or the one in that folder.
    pub fn load(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join("compile_commands.json") } else { path.into() };
        let text = std::fs::read(&path).map_err(|error| Error::io("read", &path, error))?;
        let mut entries: Vec<Entry> =
            serde_json::from_slice(&text).map_err(|error| Error::io("read", &path, error))?;
        let absolute =
            std::path::absolute(&path).map_err(|error| Error::io("find", &path, error))?;
        for entry in &mut entries {
            entry.directory = absolute.with_file_name(&entry.directory);
        }
        Ok(Self { path, entries })
    }

    /// The compiles whose sources' paths end most like `source`, which a prefix map may have changed.
    pub fn compiles_of(&self, source: &Path) -> Vec<&Entry> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let source = real(source);
        let likeness = |entry: &Entry| {
            let path = real(&entry.directory.join(&entry.file));
            path.iter().rev().zip(source.iter().rev()).take_while(|(a, b)| a == b).count()
        };
        let rated: Vec<_> = self.entries.iter().map(|entry| (likeness(entry), entry)).collect();
        let best = rated.iter().map(|it| it.0).max().filter(|&best| best > 0);
        rated.into_iter().filter(|it| Some(it.0) == best).map(|it| it.1).collect()
    }
}

impl Entry {
    pub fn words(&self) -> Result<Vec<String>> {
        let words = self.arguments.clone().or_else(|| shlex::split(self.command.as_ref()?));
        words.ok_or_else(|| Error::new("its entry has no command that can be read"))
    }
}
