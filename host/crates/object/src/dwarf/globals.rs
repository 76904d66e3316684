//! Decides whether the debug info may name a global's address, which the linker has the last word on.
//!
//! | The global is | The risk | So |
//! |---|---|---|
//! | Undefined | Its only other users are collected, nothing defines it, and the link fails. | It is named if the section of `main`, which stays, needs it too. |
//! | An ifunc or a thread-local | Its symbol's value is not its address. | It is not named. |
//! | A merged string or constant | lld collects it alone, and gives a neighbour's address. | It is named if the function's own code keeps it. |
//! | Weak, or in another section than the function | It is collected or folded, and the linker gives a tombstone. | The expression tests for a tombstone. |
//!
//! A global is relocated by its own symbol, never by an alias that another object could override.

use super::Function;
use crate::data::Target;
use crate::elf::{Elf, Symbols};
use crate::{Address, Global};
use rustc_hash::FxHashSet;

pub(super) struct Globals {
    /// Each section of code, with each merged string or constant that it refers to.
    merged: FxHashSet<(u32, Address)>,
    /// The symbols that the section of `main` refers to.
    needed: FxHashSet<u32>,
}

/// How to name a global.
pub(super) struct Reference {
    pub target: Target,
    /// Whether the linker may keep the function and yet give a tombstone for the global.
    pub may_vanish: bool,
}

impl Globals {
    pub fn new(elf: &Elf) -> Self {
        let relocations = elf.code_relocations();
        let merged =
            relocations.filter_map(|(code, it)| Some((code, elf.symbols.merged(it.target)?)));
        let main = elf.symbols.named("main").filter(|it| !it.is_weak);
        let main = main.and_then(|it| elf.symbols.address(Target { symbol: it.symbol, addend: 0 }));
        let needed =
            elf.code_relocations().filter(|(code, _)| main.is_some_and(|it| it.section == *code));
        Self { merged: merged.collect(), needed: needed.map(|(_, it)| it.target.symbol).collect() }
    }

    /// How `function` may name `global`, if at all.
    pub fn reference(
        &self,
        global: &Global,
        function: &Function,
        symbols: &mut Symbols,
    ) -> Option<Reference> {
        let named = symbols.named(&global.name);
        let Some(address) = global.address else {
            let symbol = named.filter(|it| it.is_plain && self.needed.contains(&it.symbol))?.symbol;
            return Some(Reference { target: Target { symbol, addend: 0 }, may_vanish: true });
        };
        let mut code = function.parts.iter().map(|&part| function.start(part).section);
        let is_kept = if symbols.is_merged(address) {
            code.any(|section| self.merged.contains(&(section, address))).then_some(true)?
        } else {
            code.any(|section| section == address.section)
        };
        Some(match named {
            Some(named) if !named.is_plain => return None,
            Some(named) => Reference {
                target: Target { symbol: named.symbol, addend: 0 },
                may_vanish: named.is_weak || !is_kept,
            },
            None => Reference { target: symbols.in_section(address), may_vanish: !is_kept },
        })
    }
}
