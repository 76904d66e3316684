//! Finds the instructions that the optimiser has moved past a call.
//!
//! A debugger that stops at one names a line on the other side of that call, so whatever the call
//! writes to a variable's memory is early or late there.

use crate::copies::{Copies, CopyId};
use mirpipe_analysis::source::{Body, Step, Timeline, is_call};

/// An instruction, and its step in a captured function.
type Placed = (u32, Step);

/// By copy, those instructions, in order of their numbers. Only a copy with variables in memory has any.
pub fn displaced(body: &Body, copies: &Copies) -> Vec<Vec<u32>> {
    let mut placed = vec![Vec::new(); copies.all.len()];
    if copies.all.iter().any(|copy| !copy.assignments.stored.is_empty()) {
        body.instructions().for_each(|index| place(copies, index, &mut placed));
    }
    placed.iter().enumerate().map(|(copy, own)| in_copy(body, copies, copy, own)).collect()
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

fn in_copy(body: &Body, copies: &Copies, copy: CopyId, placed: &[Placed]) -> Vec<u32> {
    let source = copies.all[copy].assignments;
    let (mut calls, others): (Vec<Placed>, Vec<Placed>) =
        placed.iter().partition(|it| is_call(body, it.0));
    calls.retain(|it| body.instruction(it.0).memory.writes);
    let nearest = Timeline::nearest(body, calls.iter().map(|it| body.step(it.0)));
    let mut surviving: Vec<Step> = calls.iter().map(|it| it.1).collect();
    surviving.sort_unstable();
    let has_moved = |&(index, own): &Placed| {
        let previous = nearest.at(body.step(index)).0.map(|at| calls[at].1);
        // Rotation puts a loop's test after its body, where it is in its turn.
        let is_late = previous > Some(own) && source.headers.at(own).0.is_none();
        let wanted = source.calls.at(own).0;
        is_late || (wanted > previous && surviving.binary_search(&wanted.unwrap_or(0)).is_ok())
    };
    let mut found: Vec<u32> = others.into_iter().filter(has_moved).map(|it| it.0).collect();
    found.sort_unstable();
    found
}
