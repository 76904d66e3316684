//! What a judge has found, place by place.

use std::collections::BTreeMap;
use std::fmt;

/// How a debugger's value compares with the true one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Right,
    Absent,
    /// There is a location, but the debugger cannot evaluate it. It counts as absent.
    Unreadable(String),
    Wrong {
        shown: String,
        truth: String,
    },
}

impl Outcome {
    pub(super) fn of(shown: Option<&String>, truth: &str) -> Self {
        match shown {
            None => Self::Absent,
            Some(shown) if shown == truth => Self::Right,
            Some(shown) => match shown.strip_prefix("error: ") {
                Some(why) => Self::Unreadable(why.into()),
                None => Self::Wrong { shown: shown.clone(), truth: truth.into() },
            },
        }
    }

    pub fn is_wrong(&self) -> bool {
        matches!(self, Self::Wrong { .. })
    }
}

/// A variable or an argument at one place in a program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub function: String,
    /// A file and line, or a call's offset in its function.
    pub at: String,
    pub name: String,
}

/// The values that were met at one place, or at several.
#[derive(Clone, Debug, Default)]
pub struct Score {
    pub right: usize,
    pub absent: usize,
    pub wrong: usize,
    /// The worst outcome, and the address of its frame.
    pub worst: Option<(Outcome, u64)>,
}

impl Score {
    pub fn total(&self) -> usize {
        self.right + self.absent + self.wrong
    }

    /// The share of the values that were right.
    pub fn share(&self) -> f64 {
        self.right as f64 / self.total() as f64
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub places: BTreeMap<Place, Score>,
}

impl Tally {
    pub(super) fn count(&mut self, place: Place, pc: u64, outcome: Outcome) {
        let score = self.places.entry(place).or_default();
        match outcome {
            Outcome::Right => score.right += 1,
            Outcome::Absent | Outcome::Unreadable(_) => score.absent += 1,
            Outcome::Wrong { .. } => score.wrong += 1,
        }
        score.worst = score.worst.take().max(Some((outcome, pc)));
    }

    pub fn sum(&self, part: impl Fn(&Score) -> usize) -> usize {
        self.places.values().map(part).sum()
    }

    pub fn wrong(&self) -> impl Iterator<Item = (&Place, &Score)> {
        self.places.iter().filter(|(_, score)| score.wrong > 0)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.function, self.at, self.name)
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.worst {
            Some((Outcome::Wrong { shown, truth }, pc)) => {
                write!(f, "shows {shown}, is {truth}, at {pc:#x}")
            }
            Some((Outcome::Unreadable(why), pc)) => write!(f, "{why}, at {pc:#x}"),
            Some((Outcome::Absent, 0)) => write!(f, "has no frame"),
            Some((Outcome::Absent, pc)) => write!(f, "is not shown at {pc:#x}"),
            Some((Outcome::Right, _)) | None => write!(f, "is right"),
        }
    }
}
