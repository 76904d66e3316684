//! Rule 7: the place of a moved instruction's range is read where the instruction stands, and the
//! variable's meaning where it belongs. Whichever the walk meets first is kept for the other.

use crate::reading::Reading;
use crate::variables::{Meaning, Variables};
use mirpipe_plugin_api::facts::{Move, Moves};
use mirpipe_plugin_api::ir::{Fragment, Inst, Var};
use rustc_hash::FxHashMap;

type Part = (Var, Option<Fragment>);

/// Where a range at one instruction takes its meaning from.
pub enum Source {
    Here,
    /// A point that the walk has passed, where it was this.
    Earlier(Meaning),
    /// The point after this assignment.
    Later(Inst),
}

pub struct Moved<'a> {
    by_assignment: FxHashMap<Inst, Vec<&'a Move>>,
    sources: FxHashMap<(Inst, Part), Inst>,
    /// In this run of the block, the meanings for instructions that stand after their place.
    kept: FxHashMap<(Inst, Part), Meaning>,
    /// In this run of the block, what was read ahead of each assignment.
    pub waiting: FxHashMap<Inst, Vec<Reading>>,
}

impl<'a> Moved<'a> {
    pub fn new(Moves(moves): &'a Moves) -> Self {
        let (mut by_assignment, mut sources) =
            (FxHashMap::<_, Vec<_>>::default(), FxHashMap::default());
        for each in moves {
            by_assignment.entry(each.passed).or_default().push(each);
            sources.insert((each.inst, each.part), each.passed);
        }
        Self { by_assignment, sources, kept: FxHashMap::default(), waiting: FxHashMap::default() }
    }

    pub fn start_block(&mut self) {
        self.kept.clear();
        self.waiting.clear();
    }

    /// Keeps the meanings that belong just before `assignment`.
    pub fn keep(&mut self, assignment: Inst, variables: &Variables<'_>) {
        for each in self.by_assignment.get(&assignment).into_iter().flatten() {
            self.kept.insert((each.inst, each.part), variables.meaning(each.part.0, each.part.1));
        }
    }

    pub fn source(&self, inst: Inst, part: Part) -> Source {
        let Some(&assignment) = self.sources.get(&(inst, part)) else { return Source::Here };
        self.kept.get(&(inst, part)).map_or(Source::Later(assignment), |&it| Source::Earlier(it))
    }
}
