//! Which units must be looked at again when a cell changes or a value appears.

/// Lists of units by key. A unit's entries lapse when it is looked at again.
pub struct Watch {
    heads: Vec<u32>,
    /// A unit, its version when it was added, and the next entry.
    entries: Vec<(u32, u32, u32)>,
}

const END: u32 = u32::MAX;

impl Watch {
    pub fn new(keys: usize) -> Self {
        Self { heads: vec![END; keys], entries: Vec::new() }
    }

    pub fn add(&mut self, key: usize, unit: u32, version: u32) {
        let next = std::mem::replace(&mut self.heads[key], self.entries.len() as u32);
        self.entries.push((unit, version, next));
    }

    /// Empties the list of `key`, and gives its units with their versions.
    pub fn take(&mut self, key: usize) -> impl Iterator<Item = (u32, u32)> + use<'_> {
        let first = std::mem::replace(&mut self.heads[key], END);
        let entry = |index: u32| self.entries.get(index as usize);
        std::iter::successors(entry(first), move |&&(.., next)| entry(next))
            .map(|&(unit, version, _)| (unit, version))
    }
}
