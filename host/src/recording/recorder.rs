//! Collects a recording during a live compile.

use super::{Listed, MANIFEST, Manifest, Recording, VERSION, copy_supplied_facts, file_name};
use crate::pipeline::Pipeline;
use crate::{Error, Result, output};
use mirpipe_plugin_api::facts::FactTable;
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Stage, Target};
use mirpipe_report::Extent;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Takes functions from any thread, in any order.
pub struct Recorder {
    folder: PathBuf,
    replaced: BTreeSet<String>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    triple: String,
    functions: BTreeMap<String, Recorded>,
}

#[derive(Default)]
struct Recorded {
    texts: BTreeMap<Stage, String>,
    addresses: Option<Vec<[u64; 2]>>,
}

impl Recorder {
    /// A recorder for `folder`. It replaces an earlier recording there, but no other file.
    pub fn new(folder: &Path, pipeline: &Pipeline) -> Result<Self> {
        let mut own = Stage::ALL.into_iter().map(|stage| folder.join(file_name(stage)));
        if let Some(path) = own.find(|path| path.exists() && !Recording::is_at(folder)) {
            return Err(Error::io("record over", &path, "it is not part of a recording"));
        }
        let replaced = pipeline.replaces().into_iter().map(Into::into).collect();
        Ok(Self { folder: folder.into(), replaced, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Records `function` as its stage received it, before any pass.
    pub fn received(&self, function: &Function, target: &dyn Target, triple: &str) {
        let mut bare = Function { facts: FactTable::default(), ..function.clone() };
        copy_supplied_facts(&function.facts, &mut bare.facts);
        let text = mirpipe_mir::record(&bare, target, triple);
        let mut state = self.state();
        state.triple = triple.into();
        let recorded = state.functions.entry(function.name.to_string()).or_default();
        recorded.texts.insert(function.stage, text);
    }

    /// Records the addresses of the final instructions of the function called `name`.
    pub fn addresses(&self, name: &str, addresses: &[Extent]) {
        if let Some(recorded) = self.state().functions.get_mut(name) {
            recorded.addresses =
                Some(addresses.iter().map(|each| [each.start, each.end]).collect());
        }
    }

    /// Writes the functions called `names`, in that order, and then those that never became code.
    pub fn save<'a>(self, names: impl Iterator<Item = &'a str>) -> Result<()> {
        let State { triple, mut functions } = std::mem::take(&mut *self.state());
        let named: Vec<_> = names.filter_map(|name| functions.remove_entry(name)).collect();
        functions.retain(|_, recorded| recorded.texts.keys().all(|stage| stage.is_ir()));
        let functions: Vec<_> = named.into_iter().chain(functions).collect();
        let stages: BTreeSet<_> =
            functions.iter().flat_map(|function| function.1.texts.keys().copied()).collect();
        let mut files = Vec::new();
        for &stage in &stages {
            let texts = functions.iter().filter_map(|function| function.1.texts.get(&stage));
            files.push((file_name(stage), texts.map(String::as_str).collect::<String>()));
        }
        let listed = |(name, recorded): (_, Recorded)| Listed {
            name,
            stages: Some(recorded.texts.into_keys().collect()),
            addresses: recorded.addresses,
        };
        let manifest = Manifest {
            version: VERSION,
            triple,
            replaced: self.replaced,
            stages: stages.into_iter().collect(),
            functions: functions.into_iter().map(listed).collect(),
        };
        files.push((MANIFEST.into(), toml::to_string(&manifest).map_err(Error::new)?));
        output::write_folder(&self.folder, &files)
    }
}
