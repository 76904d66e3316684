//! What the check found.

use serde::{Deserialize, Serialize};

/// How a debugger's value compares with the true one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Right,
    Absent,
    /// There is a location, but reading it fails with this message. It counts as absent.
    Unreadable(String),
    Wrong {
        shown: String,
        truth: String,
    },
}

/// A value that was not right, however often it was met.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Miss {
    pub function: String,
    /// A variable, or an argument's register and callee.
    pub name: String,
    /// The return address of the frame's call.
    pub pc: u64,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub right: usize,
    pub absent: usize,
    pub wrong: usize,
    pub misses: Vec<Miss>,
}

impl Tally {
    pub(crate) fn count(&mut self, function: &str, name: &str, pc: u64, outcome: Outcome) {
        match outcome {
            Outcome::Right => return self.right += 1,
            Outcome::Absent | Outcome::Unreadable(_) => self.absent += 1,
            Outcome::Wrong { .. } => self.wrong += 1,
        }
        let same = |miss: &Miss| {
            (miss.pc, &*miss.function, &*miss.name) == (pc, function, name)
                && std::mem::discriminant(&miss.outcome) == std::mem::discriminant(&outcome)
        };
        if !self.misses.iter().any(same) {
            self.misses.push(Miss { function: function.into(), name: name.into(), pc, outcome });
        }
    }

    /// Adds another tally's counts, without its misses.
    pub fn add(&mut self, other: &Tally) {
        self.right += other.right;
        self.absent += other.absent;
        self.wrong += other.wrong;
    }

    pub fn total(&self) -> usize {
        self.right + self.absent + self.wrong
    }

    pub fn wrong_values(&self) -> impl Iterator<Item = &Miss> {
        self.misses.iter().filter(|miss| matches!(miss.outcome, Outcome::Wrong { .. }))
    }
}

/// The findings for one executable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    /// Each scalar in scope, in each frame, at each stop.
    pub variables: Tally,
    /// Each argument passed in a register, at the first few runs of each call.
    pub arguments: Tally,
}
