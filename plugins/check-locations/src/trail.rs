//! A map that can go back to an earlier state, so that trying another path copies nothing.

use rustc_hash::FxHashMap;
use std::hash::Hash;

pub struct Trail<K, V> {
    now: FxHashMap<K, V>,
    before: Vec<(K, Option<V>)>,
}

impl<K: Copy + Eq + Hash, V: Copy> Trail<K, V> {
    pub fn new() -> Self {
        Self { now: FxHashMap::default(), before: Vec::new() }
    }

    pub fn get(&self, key: K) -> Option<V> {
        self.now.get(&key).copied()
    }

    pub fn set(&mut self, key: K, value: V) {
        self.before.push((key, self.now.insert(key, value)));
    }

    pub fn mark(&self) -> usize {
        self.before.len()
    }

    pub fn rewind(&mut self, mark: usize) {
        for (key, value) in self.before.drain(mark..).rev() {
            match value {
                Some(value) => self.now.insert(key, value),
                None => self.now.remove(&key),
            };
        }
    }
}
