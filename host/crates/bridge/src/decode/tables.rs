//! The strings and debug metadata that are new in a message. An entry names only earlier ones.

use crate::wire::{Reader, Result};
use mirpipe_plugin_api::ir::{
    LabelInfo, Loc, Location, Metadata, Scope, ScopeInfo, ScopeKind, Sym, SymbolInfo, Variable,
};

pub fn read(input: &mut Reader, tables: &mut Metadata) -> Result<()> {
    loop {
        let (strings, scopes) = (tables.strings.len(), tables.scopes.len());
        let locations = tables.locations.len();
        match input.number()? {
            0 => return Ok(()),
            1 => tables.strings.push(input.text()?.into()),
            2 => tables.scopes.push(ScopeInfo {
                kind: input.choice(&[ScopeKind::Subprogram, ScopeKind::Block])?,
                parent: Scope(input.optional_id(scopes)?),
                inlined_at: Loc(input.optional_id(locations)?),
                name: Sym(input.optional_id(strings)?),
                line: input.small()?,
                node: input.small()?,
            }),
            3 => tables.locations.push(Location {
                scope: Scope(input.id(scopes)?),
                file: Sym(input.optional_id(strings)?),
                line: input.small()?,
                column: input.small()?,
            }),
            4 => tables.variables.push(Variable {
                name: Sym(input.id(strings)?),
                scope: Scope(input.id(scopes)?),
                location: Loc(input.id(locations)?),
                line: input.small()?,
                argument: input.small()?,
                node: input.small()?,
                bits: input.number()?,
                signed: input.flag()?,
            }),
            5 => tables.labels.push(LabelInfo {
                name: Sym(input.id(strings)?),
                scope: Scope(input.id(scopes)?),
                line: input.small()?,
                node: input.small()?,
            }),
            6 => tables.symbols.push(SymbolInfo {
                name: Sym(input.id(strings)?),
                defined: input.flag()?,
                fixed_address: input.flag()?,
            }),
            _ => return input.malformed("an unknown table"),
        }
    }
}
