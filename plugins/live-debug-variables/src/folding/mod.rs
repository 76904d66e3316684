//! Undoes the harm that branch folding does to debug instructions.
//!
//! After allocation LLVM deletes blocks that hold no code, assignments and all, and merges equal
//! tails into one that keeps a single path's assignments. A variable then keeps a stale value, or
//! takes one from a path that did not run.
//!
//! So each block gets a marker at its start and its end: a `DBG_PHI` of nothing, which is moved,
//! copied and deleted along with the assignments around it. In the final code, markers that follow
//! each other as they did in the [`Outline`] show that nothing between them was harmed. Elsewhere
//! [`mend`] ends the variables concerned. It never gives a variable a value.

mod markers;
mod mend;

pub use mend::mend;

use crate::emit::Emitted;
use crate::places::Places;
use mirpipe_analysis::SlotIndexes;
use mirpipe_plugin_api::ir::{
    Block, DebugOperand, DebugPhi, DebugValue, Flags, Fragment, Function, InstKind, Instruction,
    Loc, Operand, Var,
};
use mirpipe_plugin_api::{Fact, Output, Result};
use rustc_hash::{FxHashSet, FxHasher};
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};

/// The blocks as they were just after allocation.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    /// The number of the first block's start marker. Its end's and the other blocks' follow.
    pub first_marker: u32,
    pub blocks: Vec<BlockOutline>,
}

impl Fact for Outline {
    const NAME: &'static str = "live-debug-variables.outline";
}

#[derive(Serialize, Deserialize)]
pub struct BlockOutline {
    pub successors: Vec<Block>,
    /// A digest that blocks with equal code share, unless it has none.
    pub code: Option<u64>,
    /// Its assignments and restatements.
    pub assignments: Vec<Assignment>,
    /// The last of those for each variable or fragment to which it gives a new value.
    pub changes: Vec<Assignment>,
}

/// Enough of an assignment to know it again.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assignment {
    pub var: Var,
    pub fragment: Option<Fragment>,
    /// A digest of its value, unless laying out the frame will respell that.
    pub value: Option<u64>,
}

/// A variable, or a fragment of one.
type Unit = (Var, Option<Fragment>);

impl Assignment {
    fn unit(&self) -> Unit {
        (self.var, self.fragment)
    }

    pub fn of(value: &DebugValue) -> Self {
        let lasts = !value.operands.iter().any(|it| matches!(it, DebugOperand::Slot(_)));
        let mut digest = FxHasher::default();
        (&value.expression, &value.operands).hash(&mut digest);
        Self {
            var: value.var,
            fragment: value.expression.fragment(),
            value: lasts.then(|| digest.finish()),
        }
    }
}

/// Publishes the outline, and returns `emitted`, which is in layout order, with the markers.
pub fn mark(
    function: &Function,
    indexes: &SlotIndexes,
    places: &Places<'_>,
    emitted: Vec<Emitted>,
    output: &mut Output,
) -> Result<Vec<Emitted>> {
    let assigns = |it: &Emitted| matches!(it.kind, InstKind::Value(_));
    if function.blocks.len() < 2 || !emitted.iter().any(assigns) {
        return Ok(emitted);
    }
    let mut marked = Vec::with_capacity(emitted.len() + 2 * function.blocks.len());
    let mut emitted = emitted.into_iter().peekable();
    let mut outline = Outline { first_marker: 0, blocks: Vec::new() };
    let mut changed = FxHashSet::default();
    let marker = |index, number| {
        let kind = InstKind::Phi(DebugPhi { place: DebugOperand::Undef, number, bits: 0 });
        Emitted { index, kind, location: Loc::NONE, restates: false }
    };
    for block in function.block_ids() {
        let (range, start, end) =
            (indexes.of_block(block), output.fresh_number()?, output.fresh_number()?);
        if block == Block(0) {
            outline.first_marker = start;
        }
        marked.push(marker(range.start, start));
        let mut assignments = Vec::new();
        changed.clear();
        while let Some(next) = emitted.next_if(|it| it.index < range.end) {
            if let InstKind::Value(value) = &next.kind {
                let made = Assignment::of(value);
                changed.extend((!next.restates).then_some(made.unit()));
                assignments.push(made);
            }
            marked.push(next);
        }
        marked.push(marker(indexes.exit(block), end));
        let changes =
            assignments.iter().rev().filter(|it| changed.remove(&it.unit())).copied().collect();
        let successors = function[block].successors.to_vec();
        outline.blocks.push(BlockOutline {
            successors,
            code: digest(function, places, block),
            assignments,
            changes,
        });
    }
    output.publish(&outline);
    Ok(marked)
}

/// The digest of a block's code. Copies count only where there is nothing else, since many are
/// about to be deleted.
fn digest(function: &Function, places: &Places<'_>, block: Block) -> Option<u64> {
    let (mut code, mut copies) = (None::<FxHasher>, None::<FxHasher>);
    for (_, instruction) in function.block_insts(block).filter(|(_, it)| it.emits_code()) {
        if let Some((to, from)) = places.copied(instruction) {
            if to != from {
                (to, from).hash(copies.get_or_insert_default());
            }
        } else if !is_jump(instruction) {
            let digest = code.get_or_insert_default();
            instruction.opcode.hash(digest);
            for operand in instruction.operands.iter() {
                match operand {
                    Operand::Imm(value) => value.hash(digest),
                    Operand::Symbol(symbol) => symbol.name.hash(digest),
                    _ => {}
                }
            }
        }
    }
    code.or(copies).map(|digest| digest.finish())
}

fn is_jump(instruction: &Instruction) -> bool {
    instruction.is(Flags::BRANCH) && matches!(*instruction.operands, [Operand::Block(_)])
}
