//! Finds plugins, and keeps what they offer. Of two passes or targets with one name, the first
//! that was found wins.

mod library;

use crate::{Error, Result};
use mirpipe_plugin_api::abi::{LoadedTarget, Plugin};
use mirpipe_plugin_api::{PassInfo, Target};
use std::env::consts::{DLL_EXTENSION, DLL_PREFIX};
use std::fmt;
use std::path::{Path, PathBuf};

/// The variable that lists more libraries and folders of them.
pub const PATH_VARIABLE: &str = "MIRPIPE_PLUGIN_PATH";

/// Where a pass or target came from.
#[derive(Clone)]
pub struct Origin {
    /// Its library, or `None` if it is linked into the program.
    pub path: Option<PathBuf>,
    /// The plugin.
    pub plugin: Plugin,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.display().fmt(f),
            None => f.write_str("(built in)"),
        }
    }
}

/// Every pass and target that is loaded.
#[derive(Default)]
pub struct Registry {
    /// The passes, by name.
    pub passes: Vec<(PassInfo, Origin)>,
    /// The targets, in the order that they were found.
    pub targets: Vec<(LoadedTarget, Origin)>,
    /// Why libraries that were found in folders were left out.
    pub skipped: Vec<Error>,
}

impl Registry {
    /// Loads `named`, then what [`PATH_VARIABLE`] lists, then the libraries that were installed
    /// with the program, then those linked into it.
    pub fn load(named: &[PathBuf]) -> Result<Self> {
        let mut registry = Self::default();
        for path in named {
            registry.add_path(path)?;
        }
        let listed = std::env::var_os(PATH_VARIABLE).unwrap_or_default();
        // As in PATH, an entry that does not exist is no error.
        for path in std::env::split_paths(&listed).filter(|path| path.exists()) {
            registry.add_path(&path).map_err(|error| error.context(PATH_VARIABLE))?;
        }
        if let Some(folder) = bundled_folder() {
            registry.add_folder(&folder, &format!("{DLL_PREFIX}mirpipe_"))?;
        }
        registry.add(Contents::of(Origin { path: None, plugin: Plugin::linked() })?);
        registry.passes.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        Ok(registry)
    }

    fn add_path(&mut self, path: &Path) -> Result<()> {
        if path.is_dir() {
            self.add_folder(path, "")
        } else {
            open(path).map(|contents| self.add(contents))
        }
    }

    fn add_folder(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let entries = folder.read_dir().map_err(|error| Error::io("read", folder, error))?;
        let mut names: Vec<_> = entries
            .flatten()
            .map(|entry| entry.file_name())
            .filter(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            .filter(|name| Path::new(name).extension().is_some_and(|end| end == DLL_EXTENSION))
            .collect();
        names.sort();
        for name in names {
            match open(&folder.join(name)) {
                Ok(contents) => self.add(contents),
                Err(error) => {
                    tracing::warn!("{error}");
                    self.skipped.push(error);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, Contents { origin, passes, targets }: Contents) {
        for info in passes {
            if self.passes.iter().all(|known| known.0.name != info.name) {
                self.passes.push((info, origin.clone()));
            }
        }
        for target in targets {
            if self.targets.iter().all(|known| known.0.name() != target.name()) {
                self.targets.push((target, origin.clone()));
            }
        }
    }

    /// The pass called `name`.
    pub fn pass(&self, name: &str) -> Result<&(PassInfo, Origin)> {
        let names = self.passes.iter().map(|pass| pass.0.name.as_str());
        let found = self.passes.iter().find(|pass| pass.0.name == name);
        found.ok_or_else(|| Error::unknown("pass", name, names))
    }

    /// The target that is called `name`, or else the first that serves `name` as a triple.
    pub fn target(&self, name: &str) -> Result<LoadedTarget> {
        let targets = || self.targets.iter().map(|target| &target.0);
        let found = targets().find(|target| target.name() == name);
        let found = found.or_else(|| targets().find(|target| target.supports(name)));
        found.copied().ok_or_else(|| Error::unknown("target", name, targets().map(Target::name)))
    }
}

/// What one library offers.
struct Contents {
    origin: Origin,
    passes: Vec<PassInfo>,
    targets: Vec<LoadedTarget>,
}

impl Contents {
    fn of(origin: Origin) -> Result<Self> {
        let (passes, targets) = origin.plugin.contents().map_err(Error::new)?;
        Ok(Self { origin, passes, targets })
    }
}

fn open(path: &Path) -> Result<Contents> {
    tracing::debug!("loading {}", path.display());
    library::open(path)
        .and_then(|plugin| Contents::of(Origin { path: Some(path.into()), plugin }))
        .map_err(|error| error.context(format!("cannot load the plugin {}", path.display())))
}

/// An archive keeps its libraries in `lib/mirpipe`, beside `bin`. In a checkout they are in
/// Cargo's `deps`, which is fresh even when the copies beside the program are not.
fn bundled_folder() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    let folder = program.parent()?;
    let above = folder.parent().unwrap_or(folder);
    [folder.join("deps"), above.join("lib/mirpipe")].into_iter().find(|path| path.is_dir())
}
