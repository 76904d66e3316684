//! The points of a compile at which passes run.

use abi_stable::StableAbi;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::fmt;

/// A point of a compile. Stages compare in the order in which they run, that of [`Self::ALL`].
///
/// A pass runs only at the stages that it lists, so it never meets one that it does not know.
// Stored facts and the bridge name a stage by its place in this declaration: add new ones last.
#[repr(u8)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, StableAbi, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Stage {
    /// After instruction selection, in SSA form.
    Isel,
    /// Just before register allocation.
    PreRegalloc,
    /// After allocation, before virtual registers are rewritten.
    PostRegalloc,
    /// The code as it is emitted.
    #[default]
    Final,
    /// The IR before the optimiser.
    Source,
    /// The IR after the optimiser, where the code generator's own IR passes start.
    Optimised,
    /// The IR after the last IR pass.
    PreIsel,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: [Self; 7] = [
        Self::Source,
        Self::Optimised,
        Self::PreIsel,
        Self::Isel,
        Self::PreRegalloc,
        Self::PostRegalloc,
        Self::Final,
    ];

    /// The stages that have machine code, in order.
    pub const MACHINE: [Self; 4] = [Self::Isel, Self::PreRegalloc, Self::PostRegalloc, Self::Final];

    /// Whether it comes before instruction selection. A function then has metadata and facts but
    /// no blocks, and its IR is the fact [`SourceFunction`](crate::facts::SourceFunction).
    pub fn is_ir(self) -> bool {
        self < Self::Isel
    }

    /// Its name in pipelines and messages.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Optimised => "optimised",
            Self::PreIsel => "pre-isel",
            Self::Isel => "isel",
            Self::PreRegalloc => "pre-regalloc",
            Self::PostRegalloc => "post-regalloc",
            Self::Final => "final",
        }
    }
}

impl Ord for Stage {
    fn cmp(&self, other: &Self) -> Ordering {
        let position = |stage| Self::ALL.iter().position(|each| each == stage);
        position(self).cmp(&position(other))
    }
}

impl PartialOrd for Stage {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[test]
fn released_stages_keep_their_stored_numbers() {
    assert_eq!(postcard::to_stdvec(&Stage::MACHINE).unwrap(), [0, 1, 2, 3]);
    assert!(Stage::Source < Stage::PreIsel && Stage::PreIsel < Stage::Isel);
}
