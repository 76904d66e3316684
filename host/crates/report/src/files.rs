//! Finds the file of a line that the metadata gives without one.

use mirpipe_plugin_api::ir::{Metadata, Scope, ScopeKind, Sym, Variable};
use std::collections::HashMap;

pub(crate) struct Files<'a> {
    metadata: &'a Metadata,
    /// The file of the first location in each scope, or in a block inside it.
    by_scope: HashMap<Scope, Sym>,
    /// The files that have a location on each line.
    by_line: HashMap<u32, Vec<Sym>>,
}

impl<'a> Files<'a> {
    pub fn new(metadata: &'a Metadata) -> Self {
        let mut files = Self { metadata, by_scope: HashMap::new(), by_line: HashMap::new() };
        for location in metadata.locations.iter() {
            files.by_scope.entry(location.scope).or_insert(location.file);
            let known = files.by_line.entry(location.line).or_default();
            if !known.contains(&location.file) {
                known.push(location.file);
            }
        }
        for (index, scope) in metadata.scopes.iter().enumerate().rev() {
            if let Some(&file) = files.by_scope.get(&Scope(index as u32))
                && scope.kind == ScopeKind::Block
            {
                files.by_scope.entry(scope.parent).or_insert(file);
            }
        }
        files
    }

    pub fn of_scope(&self, scope: Scope) -> &'a str {
        self.by_scope.get(&scope).map_or("", |&file| &self.metadata[file])
    }

    pub fn of_variable(&self, variable: &Variable) -> &'a str {
        match variable.location.get().map(|at| self.metadata[at]) {
            Some(location) if location.scope == variable.scope => &self.metadata[location.file],
            _ => self.of_scope(variable.scope),
        }
    }

    /// The file that has code on `line`: `likely` if it has, or else the only one.
    pub fn of_line(&self, line: u32, likely: &'a str) -> Option<&'a str> {
        match self.by_line.get(&line).filter(|_| line != 0)?.as_slice() {
            [only] => Some(&self.metadata[*only]),
            several => several.iter().any(|&it| &self.metadata[it] == likely).then_some(likely),
        }
    }
}
