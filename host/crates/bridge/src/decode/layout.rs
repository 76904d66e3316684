//! Where the assembler put each instruction and global.

use crate::wire::{Reader, Result};
use mirpipe_plugin_api::ir::{Sym, Var};

/// Where one function ended up in the object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The bytes of each instruction that emits code, in layout order.
    pub code: Vec<Extent>,
    /// Each global of the function's `Metadata::symbols`.
    pub symbols: Vec<(Sym, Symbol)>,
    /// The number that stands in each variable's DIE in place of its location.
    pub markers: Vec<(u64, Var)>,
}

/// The bytes of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The index of its ELF section.
    pub section: u32,
    /// Its offset there.
    pub start: u64,
    /// The offset after it.
    pub end: u64,
}

/// A global in the object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its name for the assembler. A private global's is not in the symbol table.
    pub name: String,
    /// If it is defined here, the index of its ELF section and its offset there.
    pub place: Option<(u32, u64)>,
    /// The width of a function's first floating-point parameters, in order.
    pub float_parameters: Vec<u16>,
}

/// One function's part of the last message.
pub struct Placed {
    pub code: Vec<Extent>,
    pub symbols: Vec<Symbol>,
}

pub fn read(input: &mut Reader) -> Result<Vec<Placed>> {
    let sections: Vec<u32> = input.list(Reader::small)?;
    let functions = input.list(|input| {
        let mut end = 0u64;
        let code = input.list(|input| {
            let section = sections[input.id(sections.len())? as usize];
            let start = end.wrapping_add_signed(input.integer()?);
            end = start.saturating_add(input.number()?);
            Ok(Extent { section, start, end })
        })?;
        let symbols = input.list(|input| {
            let name = input.text()?;
            let section = sections.get(input.optional_id(sections.len())? as usize);
            let offset = input.number()?;
            let place = section.map(|&section| (section, offset));
            Ok(Symbol { name, place, float_parameters: input.list(Reader::small)? })
        })?;
        Ok(Placed { code, symbols })
    })?;
    input.end().map(|()| functions)
}
