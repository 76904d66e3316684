//! Named results that travel with a function, from pass to pass and from stage to stage.
//!
//! | Fact | Published by | Says |
//! |---|---|---|
//! | [`SourceFunction`] | the host, at `isel` | the IR that was selected |
//! | [`ConstantParameters`] | the host, at `isel` | which parameters get only constants |
//! | [`Positions`], [`PhiTable`] | the host, around allocation | LLVM's slot indexes and PHI numbers |
//! | [`Allocation`] | the host, at `post-regalloc` | what the allocator decided |
//! | [`Definitions`] | a pass, at `isel` | how numbered values were computed |
//! | [`EarlyValues`] | a pass, at `isel` | assignments that only a reference can make |
//! | [`ConstantArguments`] | a pass, at `isel` | the registers of those parameters |
//! | [`LayoutOrder`] | a pass | debug values last past the end of their block |
//! | [`History`], [`CallSites`] | passes | what goes into the object and the report |
//! | [`Losses`] | any pass | why a variable has no location |

mod allocation;
mod results;
mod source;

pub use allocation::{Allocation, Assignment, PhiPosition, PhiTable, Positions};
pub use results::{
    Argument, CallSite, CallSites, History, LayoutOrder, Loss, Losses, Place, Point, Range, Span,
    VariableHistory,
};
pub use source::{
    ConstantArguments, ConstantParameters, Definition, Definitions, EarlyValue, EarlyValues,
    RecordKind, SourceBlock, SourceFunction, SourceInstruction, SourceParameter, SourceRecord,
    SourceValue,
};

use crate::{List, Text};
use abi_stable::StableAbi;
use abi_stable::std_types::Tuple2;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A result that can be attached to a function. Plugins may define their own.
pub trait Fact: Serialize + DeserializeOwned {
    /// Its name in pipelines and messages. The encoding follows the type's fields, so a type
    /// that changes takes a new name.
    const NAME: &'static str;
}

/// Encoded facts, by name.
#[repr(transparent)]
#[derive(Clone, Debug, Default, PartialEq, StableAbi)]
pub struct FactTable(List<Tuple2<Text, List<u8>>>);

impl FactTable {
    /// Decodes the fact of type `T`.
    pub fn get<T: Fact>(&self) -> Option<T> {
        let entry = self.0.iter().find(|entry| entry.0 == T::NAME)?;
        postcard::from_bytes(&entry.1).ok()
    }

    /// Adds or replaces the fact of type `T`.
    ///
    /// # Panics
    /// If its `Serialize` fails, which a derived one never does.
    pub fn set<T: Fact>(&mut self, fact: &T) {
        let bytes = postcard::to_stdvec(fact).expect("a fact can be serialised");
        self.set_encoded(T::NAME, bytes);
    }

    /// Each fact's name and bytes, for storing facts whose types are unknown.
    pub fn encoded(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|entry| (entry.0.as_str(), entry.1.as_slice()))
    }

    /// Adds or replaces a fact that [`Self::encoded`] gave.
    pub fn set_encoded(&mut self, name: &str, bytes: Vec<u8>) {
        self.remove(name);
        self.0.push(Tuple2(name.into(), bytes.into()));
    }

    /// Forgets the fact called `name`.
    pub fn remove(&mut self, name: &str) {
        self.0.retain(|entry| entry.0 != name);
    }

    /// Takes every fact of `newer`, in place of any with the same name.
    pub fn merge(&mut self, newer: Self) {
        for entry in newer.0 {
            self.remove(&entry.0);
            self.0.push(entry);
        }
    }
}
