//! Instantiates a B-tree, a sort and string iterators: deep inlining, and variables in pieces.

use std::collections::BTreeMap;

pub fn count(text: &str) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    for word in text.split_whitespace() {
        *counts.entry(word.to_string()).or_insert(0) += 1;
    }
    let mut sorted: Vec<_> = counts.into_iter().collect();
    sorted.sort_by_key(|entry| entry.1);
    sorted
}
