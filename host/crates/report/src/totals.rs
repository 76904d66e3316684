//! Sums over variables, labels and calls.

use serde::{Deserialize, Serialize};
use std::iter::Sum;

/// How much a debugger can see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// The variables whose scope has code.
    pub variables: u64,
    /// Those with a location somewhere in their scope.
    pub located: u64,
    /// The sum of the sizes of the variables' scopes.
    pub scope_size: u64,
    /// How much of that has a location.
    pub covered: u64,
    /// The labels that have an address.
    pub labels: u64,
    /// The calls.
    pub calls: u64,
    /// The arguments passed in registers.
    pub arguments: u64,
    /// Those with a value.
    pub described: u64,
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            variables: a.variables + b.variables,
            located: a.located + b.located,
            scope_size: a.scope_size + b.scope_size,
            covered: a.covered + b.covered,
            labels: a.labels + b.labels,
            calls: a.calls + b.calls,
            arguments: a.arguments + b.arguments,
            described: a.described + b.described,
        })
    }
}
