//! Finds the instructions that the optimiser has moved past a call or a store.
//!
//! A debugger that stops at one names a line on the other side of it, so whatever it
//! writes to a variable's memory is early or late there.

use crate::copies::{Copies, Copy, CopyId};
use mirpipe_analysis::source::{Assignments, Body, Step, Timeline, is_call, is_write};

/// An instruction, and its step in a captured function.
type Placed = (u32, Step);

/// Those of one copy, in order of their numbers. Only a copy with variables in memory has any.
#[derive(Clone, Default)]
pub struct Displaced {
    /// Past a call or a store that is still there.
    pub past_writes: Vec<u32>,
    /// Past code that follows a store of the source. That store may be gone, and its record left.
    pub overtaken: Vec<u32>,
}

/// By copy.
pub fn displaced(body: &Body, copies: &Copies) -> Vec<Displaced> {
    let mut placed = vec![Vec::new(); copies.all.len()];
    if copies.all.iter().any(|copy| !copy.assignments.stored.is_empty()) {
        body.instructions().for_each(|index| place(copies, index, &mut placed));
    }
    let found = |(own, copy): (&Vec<_>, &Copy)| match own.is_empty() {
        true => Displaced::default(),
        false => Displaced {
            past_writes: past_writes(body, copy.assignments, own),
            overtaken: overtaken(body, copy.assignments, own),
        },
    };
    placed.iter().zip(&copies.all).map(found).collect()
}

fn place(copies: &Copies, index: u32, placed: &mut [Vec<Placed>]) {
    for (scope, location) in copies.scopes(index) {
        let own = |&it: &CopyId| {
            copies.all[it].scope == scope && !copies.all[it].assignments.stored.is_empty()
        };
        if let Some(copy) = copies.of(scope).filter(own)
            && let Some(&site) = copies.sites(copy, index, location).first()
        {
            placed[copy].push((index, copies.site(copy, site).step));
        }
    }
}

fn past_writes(body: &Body, source: &Assignments, placed: &[Placed]) -> Vec<u32> {
    let writes: Vec<Placed> = placed.iter().copied().filter(|it| is_write(body, it.0)).collect();
    let nearest = Timeline::nearest(body, writes.iter().map(|it| body.step(it.0) + 1));
    let latest = latest(body, &writes);
    let mut surviving: Vec<Step> = writes.iter().map(|it| it.1).collect();
    surviving.sort_unstable();
    movable(body, placed, |(index, own)| {
        // Rotation puts a loop's test after its body, where it is in its turn.
        let is_late =
            latest.at(body.step(index)).0 > Some(own) && source.headers.at(own).0.is_none();
        let (previous, wanted) =
            (nearest.at(body.step(index)).0.map(|at| writes[at].1), source.writes.at(own).0);
        is_late || (wanted > previous && surviving.binary_search(&wanted.unwrap_or(0)).is_ok())
    })
}

fn overtaken(body: &Body, source: &Assignments, placed: &[Placed]) -> Vec<u32> {
    let latest = latest(body, placed);
    movable(body, placed, |(index, own)| {
        let last_write = latest.at(body.step(index)).0.and_then(|it| source.writes.at(it).0);
        last_write > Some(own) && source.headers.at(own).0.is_none()
    })
}

/// The instructions, other than calls, of which `has_moved` holds.
fn movable(body: &Body, placed: &[Placed], has_moved: impl Fn(Placed) -> bool) -> Vec<u32> {
    let moved = placed.iter().filter(|&&it| !is_call(body, it.0) && has_moved(it));
    let mut found: Vec<u32> = moved.map(|it| it.0).collect();
    found.sort_unstable();
    found
}

/// Of the instructions that may have run last, other than in an earlier iteration, the source's latest.
fn latest(body: &Body, placed: &[Placed]) -> Timeline<Step> {
    let own = placed.iter().map(|&(index, step)| (body.step(index), step));
    let all: Vec<_> = [(0, 0)].into_iter().chain(own).collect();
    Timeline::solve(body, &all, Step::MAX, |join, edges| {
        let forward = edges.iter().filter(|edge| body.start(edge.0) < body.start(join));
        forward.map(|edge| edge.1).max().unwrap_or(0)
    })
}
