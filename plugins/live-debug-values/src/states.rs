//! What the walk along the layout knows of each unit, and which need to be looked at again.

use crate::claim::{Cause, Claim};
use crate::timeline::Presence;
use mirpipe_analysis::values::Cell;
use mirpipe_plugin_api::facts::Place;
use mirpipe_plugin_api::ir::{Block, Inst};
use std::ops::{Index, IndexMut, Range};

#[derive(Clone)]
pub struct State {
    pub claim: Claim,
    /// The block in which `claim` was set.
    pub block: Block,
    /// The blocks that start with `claim`, as numbered by the dominator tree.
    pub steady: Range<u32>,
    pub presence: Presence,
    /// Whether it is in the list of units that are present.
    pub is_listed: bool,
    /// The place last stated, while `history` keeps its range open.
    pub shown: Option<Place>,
    /// Whether the place shown held this very claim.
    pub had_place: bool,
    pub dirty: bool,
    /// How often it has been looked at.
    pub version: u32,
    /// The instruction that last disturbed it.
    pub blame: Inst,
    /// The register that its latest assignment named.
    pub named: Option<Cell>,
    /// Whether its latest assignment had the form of a list.
    pub as_list: bool,
}

/// The states, by unit.
pub struct States {
    all: Vec<State>,
    /// The units that are dirty, and some that no longer are.
    pub dirty: Vec<u32>,
}

impl States {
    pub fn new(units: usize) -> Self {
        let state = State {
            claim: Claim::Lost(Cause::Unassigned),
            block: Block::NONE,
            steady: 0..0,
            presence: Presence::Away,
            is_listed: false,
            shown: None,
            had_place: false,
            dirty: false,
            version: 0,
            blame: Inst::NONE,
            named: None,
            as_list: false,
        };
        Self { all: vec![state; units], dirty: Vec::new() }
    }

    /// Gives `unit` the claim that the instruction `by`, or else the start of `block`, makes.
    pub fn set_claim(&mut self, unit: u32, claim: Claim, block: Block, by: Inst) {
        let state = &mut self[unit];
        (state.block, state.steady) = (block, 0..0);
        if std::mem::replace(&mut state.claim, claim) != claim {
            (state.had_place, state.blame) = (false, by);
            self.touch(unit);
        }
    }

    pub fn touch(&mut self, unit: u32) {
        if !std::mem::replace(&mut self[unit].dirty, true) {
            self.dirty.push(unit);
        }
    }
}

impl Index<u32> for States {
    type Output = State;
    fn index(&self, unit: u32) -> &State {
        &self.all[unit as usize]
    }
}

impl IndexMut<u32> for States {
    fn index_mut(&mut self, unit: u32) -> &mut State {
        &mut self.all[unit as usize]
    }
}
