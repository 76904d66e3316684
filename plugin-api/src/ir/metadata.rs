//! The debug metadata and names that a function uses.

use super::{Label, Loc, Scope, Sym, Var};
use crate::{List, Text};
use abi_stable::StableAbi;
use std::ops::Index;

/// A function's strings, scopes, locations, variables and labels. Index it with their ids.
///
/// From one stage of a compile to the next the tables only grow, so a fact may keep these ids.
/// Inlining is already resolved: each inlined copy has its own scopes, variables and labels.
#[repr(C)]
#[derive(Clone, Debug, Default, PartialEq, StableAbi)]
pub struct Metadata {
    /// By [`Sym`]; no two are equal.
    pub strings: List<Text>,
    /// By [`Scope`]; a parent comes before its children.
    pub scopes: List<ScopeInfo>,
    /// By [`Loc`].
    pub locations: List<Location>,
    /// By [`Var`].
    pub variables: List<Variable>,
    /// By [`Label`].
    pub labels: List<LabelInfo>,
    /// The globals that the function names.
    pub symbols: List<SymbolInfo>,
}

impl Metadata {
    /// What is known of the global `name`.
    pub fn symbol(&self, name: Sym) -> Option<&SymbolInfo> {
        // Symbols are listed as their names are interned, so they are usually in order.
        let position = self.symbols.binary_search_by_key(&name, |symbol| symbol.name).ok();
        position
            .map(|at| &self.symbols[at])
            .or_else(|| self.symbols.iter().find(|it| it.name == name))
    }
}

/// What opens a scope.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub enum ScopeKind {
    /// A function, inlined or not.
    Subprogram,
    /// A lexical block. A `DILexicalBlockFile` is no scope of its own.
    Block,
}

/// A lexical scope.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct ScopeInfo {
    /// What opens it.
    pub kind: ScopeKind,
    /// The scope around it; for an inlined function, the scope of the call.
    pub parent: Scope,
    /// The call that it was inlined at.
    pub inlined_at: Loc,
    /// A subprogram's name.
    pub name: Sym,
    /// Its first line.
    pub line: u32,
    /// Its metadata node's number, which inlined copies share.
    pub node: u32,
}

/// A place in the source.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Location {
    /// The innermost scope.
    pub scope: Scope,
    /// The path of the source file, joined to its directory.
    pub file: Sym,
    /// The line, or 0 for code that belongs to none.
    pub line: u32,
    /// The column, or 0.
    pub column: u32,
}

/// A local variable or parameter.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Variable {
    /// Its name.
    pub name: Sym,
    /// The scope that declares it.
    pub scope: Scope,
    /// A location that suits a debug instruction about it.
    pub location: Loc,
    /// The line that declares it.
    pub line: u32,
    /// A parameter's position from 1, or 0.
    pub argument: u32,
    /// Its metadata node's number, which inlined copies share.
    pub node: u32,
    /// The size of its type, or 0 if unknown.
    pub bits: u64,
    /// Whether its type is a signed integer.
    pub signed: bool,
}

/// A source label.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct LabelInfo {
    /// Its name.
    pub name: Sym,
    /// The scope that declares it.
    pub scope: Scope,
    /// The line that declares it.
    pub line: u32,
    /// Its metadata node's number, which inlined copies share.
    pub node: u32,
}

/// What is known about a global.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct SymbolInfo {
    /// Its name in the IR.
    pub name: Sym,
    /// Whether this module emits its definition.
    pub defined: bool,
    /// Whether its address is settled at link time: it is `dso_local` or an executable's data, and not
    /// a thread-local, an ifunc or a weak reference.
    pub fixed_address: bool,
}

impl Index<Sym> for Metadata {
    type Output = str;
    /// [`Sym::NONE`] is the empty string.
    #[inline]
    fn index(&self, sym: Sym) -> &str {
        self.strings.get(sym.index()).map_or("", Text::as_str)
    }
}

macro_rules! tables {
    ($($id:ty => $table:ident: $entry:ty,)*) => {$(
        impl Index<$id> for Metadata {
            type Output = $entry;
            #[inline]
            fn index(&self, id: $id) -> &$entry {
                &self.$table.as_slice()[id.index()]
            }
        }
    )*};
}

tables! {
    Scope => scopes: ScopeInfo,
    Loc => locations: Location,
    Var => variables: Variable,
    Label => labels: LabelInfo,
}
