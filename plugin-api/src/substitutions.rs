//! Checked substitutions, and what a reference means after them.

use crate::ir::{InstrRef, SubReg, Substitution};
use crate::{Error, RegisterFile, Result};
use rustc_hash::FxHashMap;

/// A set of substitutions that has one for each source and no cycle.
#[derive(Clone, Debug, Default)]
pub struct Substitutions {
    by_source: FxHashMap<InstrRef, Substitution>,
    /// Leads towards the end of each chain, and is shortened on the way, which keeps the cycle
    /// check close to constant time.
    shortcuts: FxHashMap<InstrRef, InstrRef>,
}

/// Where a chain of substitutions ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// The definition.
    pub definition: InstrRef,
    /// The first bit of it that is meant.
    pub offset: u16,
    /// How many bits are meant, or `None` for all.
    pub bits: Option<u16>,
}

impl Substitutions {
    /// Collects the valid ones of `all`; a verifier reports the others by calling [`Self::add`].
    pub fn of(all: &[Substitution]) -> Self {
        let mut table = Self::default();
        table.by_source.reserve(all.len());
        table.shortcuts.reserve(all.len());
        for &substitution in all {
            let _ = table.add(substitution);
        }
        table
    }

    /// Adds a substitution, unless it breaks a rule.
    pub fn add(&mut self, substitution: Substitution) -> Result<()> {
        let Substitution { source, destination, .. } = substitution;
        let fault = if source.number == 0 || destination.number == 0 {
            "uses the instruction number zero"
        } else if source.number == destination.number {
            "stays within one instruction"
        } else if source.operand == InstrRef::MEMORY {
            "starts from the memory operand"
        } else if self.by_source.contains_key(&source) {
            "has the same source as an earlier one"
        } else if self.chain_end(destination) == source {
            "closes a cycle"
        } else {
            self.by_source.insert(source, substitution);
            self.shortcuts.insert(source, destination);
            return Ok(());
        };
        Err(Error::new(format!(
            "the substitution from ({}, {}) to ({}, {}) {fault}",
            source.number, source.operand, destination.number, destination.operand
        )))
    }

    fn chain_end(&mut self, start: InstrRef) -> InstrRef {
        let mut end = start;
        while let Some(&next) = self.shortcuts.get(&end) {
            end = next;
        }
        let mut at = start;
        while let Some(next) = self.shortcuts.get_mut(&at) {
            at = std::mem::replace(next, end);
        }
        end
    }

    /// The substitution whose source is `reference`.
    #[inline]
    pub fn get(&self, reference: InstrRef) -> Option<&Substitution> {
        self.by_source.get(&reference)
    }

    /// Follows the chain from `reference` and composes its sub-registers. `None` if an index is
    /// unknown, or selects bits that the next link does not have.
    pub fn resolve(&self, reference: InstrRef, registers: &RegisterFile) -> Option<Resolved> {
        let mut resolved = Resolved { definition: reference, offset: 0, bits: None };
        while let Some(link) = self.get(resolved.definition) {
            resolved = resolved.through(link, registers)?;
        }
        Some(resolved)
    }
}

impl Resolved {
    /// The same bits, one link further along the chain.
    pub fn through(self, link: &Substitution, registers: &RegisterFile) -> Option<Self> {
        if link.sub == SubReg::NONE {
            return Some(Self { definition: link.destination, ..self });
        }
        let index = registers.sub_index(link.sub)?;
        // LLVM also records widening as a sub-register, so a wider selection shrinks to fit.
        let available = index.bits.checked_sub(self.offset).filter(|&bits| bits > 0)?;
        Some(Self {
            definition: link.destination,
            offset: self.offset.checked_add(index.offset)?,
            bits: Some(self.bits.map_or(available, |bits| bits.min(available))),
        })
    }
}
