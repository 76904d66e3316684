//! What the helper variables of `prove-records` stand for. A helper's name says so, because no id
//! lasts from the IR's stages to the final one.

use mirpipe_plugin_api::facts::{Helper, Indirect};
use mirpipe_plugin_api::ir::{Fragment, Metadata, Scope, Var};
use serde::{Deserialize, Serialize};

/// What one helper stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// Where the helper is `i`, this part of the `subject` is `values[i]`.
    Variable {
        /// The variable.
        subject: Key,
        /// Its part.
        fragment: Option<Fragment>,
        /// What it can be.
        values: Vec<Indirect<Key>>,
    },
    /// At a call of the function with this [digest](crate::source::name_digest), the helper is the
    /// removed argument at this position.
    Argument(u64, u8),
}

impl Purpose {
    /// The text for [`Helper::purpose`].
    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("it has no maps, and its `Serialize` is derived")
    }

    /// The one that has this [text](Self::text).
    pub fn read(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// That of `var`, if it is such a helper.
    pub fn of(metadata: &Metadata, var: Var) -> Option<Self> {
        Self::read(metadata[metadata[var].name].strip_prefix(Helper::PREFIX)?)
    }
}

/// Whether `var` is a helper, and so nothing that a user knows.
pub fn is_helper(metadata: &Metadata, var: Var) -> bool {
    metadata[metadata[var].name].starts_with(Helper::PREFIX)
}

/// Names a variable, as seen from a scope within its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key {
    /// How many scopes further out it is, through inlined calls too.
    pub outwards: usize,
    /// Its name, its line and its number as a parameter.
    pub declaration: (String, u32, u32),
}

impl Key {
    /// That of `var`, if it is visible in the frames of `from`.
    pub fn new(metadata: &Metadata, from: Scope, var: Var) -> Option<Self> {
        let outwards = enclosing(metadata, from).position(|scope| scope == metadata[var].scope)?;
        let (name, line, argument) = declaration(metadata, var);
        Some(Self { outwards, declaration: (name.into(), line, argument) })
    }
}

/// What tells `var` from the others of its scope.
pub fn declaration(metadata: &Metadata, var: Var) -> (&str, u32, u32) {
    let variable = &metadata[var];
    (&metadata[variable.name], variable.line, variable.argument)
}

/// `scope`, and those around it.
pub fn enclosing(metadata: &Metadata, scope: Scope) -> impl Iterator<Item = Scope> {
    std::iter::successors(scope.get(), |&it| metadata[it].parent.get())
}
