//! Where chains of substitutions end. Each link is followed once, however many references share it.

use mirpipe_plugin_api::ir::{InstrRef, Substitution};
use mirpipe_plugin_api::{RegisterFile, Resolved, Substitutions};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What a reference means after its substitutions.
#[derive(Clone, Copy)]
pub struct Chain {
    pub end: Resolved,
    /// The last definition on the way that is `marked`.
    pub marked: Option<Resolved>,
}

pub struct Chains {
    substitutions: Substitutions,
    /// By source; `None` for a chain that selects bits which do not exist.
    known: FxHashMap<InstrRef, Option<Chain>>,
}

impl Chains {
    pub fn new(all: &[Substitution]) -> Self {
        Self { substitutions: Substitutions::of(all), known: FxHashMap::default() }
    }

    /// The chain from `start`. Every call must pass the same `marked`.
    pub fn follow(
        &mut self,
        start: InstrRef,
        registers: &RegisterFile,
        marked: impl Fn(InstrRef) -> bool,
    ) -> Option<Chain> {
        let (mut links, mut at) = (SmallVec::<[Substitution; 2]>::new(), start);
        while let Some(&link) = self.substitutions.get(at).filter(|_| !self.known.contains_key(&at))
        {
            links.push(link);
            at = link.destination;
        }
        let own = |reference| marked(reference).then_some(whole(reference));
        let mut chain =
            self.known.get(&at).copied().unwrap_or(Some(Chain { end: whole(at), marked: own(at) }));
        for link in links.iter().rev() {
            chain =
                chain.zip(whole(link.source).through(link, registers)).and_then(|(rest, step)| {
                    let marked =
                        rest.marked.and_then(|later| within(step, later)).or(own(link.source));
                    Some(Chain { end: within(step, rest.end)?, marked })
                });
            self.known.insert(link.source, chain);
        }
        chain
    }
}

fn whole(definition: InstrRef) -> Resolved {
    Resolved { definition, offset: 0, bits: None }
}

/// The bits that `step` selects of those that `rest` selects.
fn within(step: Resolved, rest: Resolved) -> Option<Resolved> {
    let available = match rest.bits {
        Some(bits) => Some(bits.checked_sub(step.offset).filter(|&left| left > 0)?),
        None => None,
    };
    let bits = step.bits.into_iter().chain(available).min();
    Some(Resolved {
        definition: rest.definition,
        offset: rest.offset.checked_add(step.offset)?,
        bits,
    })
}
