//! Named results that travel with a function, from pass to pass and from stage to stage.
//!
//! | Fact | Published by | Says |
//! |---|---|---|
//! | [`SourceFunction`] | the host, up to `isel` | the function's IR |
//! | [`Captures`] | the host, at `optimised` and `pre-isel` | what passes published at the IR stage before |
//! | [`Culprits`] | the host, at `optimised`, for `explain` | which of LLVM's passes lost each shadow |
//! | [`ConstantParameters`] | the host, at `isel` | which parameters get only constants |
//! | [`Positions`], [`PhiTable`] | the host, around allocation | LLVM's slot indexes and PHI numbers |
//! | [`Allocation`] | the host, at `post-regalloc` | what the allocator decided |
//! | [`Definitions`] | a pass, at `isel` | how numbered values were computed |
//! | [`EarlyValues`] | a pass, at `isel` | assignments that only a reference can make |
//! | [`ConstantArguments`] | a pass, at `isel` | the registers of those parameters |
//! | [`LayoutOrder`] | a pass | debug values last past the end of their block |
//! | [`Helpers`] | a pass, before `isel` | records of variables that no debugger sees |
//! | [`EntryValues`] | a pass | places may use entry values |
//! | [`Indirections`] | a pass | values that have no place, for the object |
//! | [`History`], [`CallSites`] | passes | what goes into the object and the report |
//! | [`Losses`] | any pass | why a variable has no location |

mod allocation;
pub(crate) mod declared;
mod helpers;
mod results;
mod source;

pub use allocation::{Allocation, Assignment, PhiPosition, PhiTable, Positions};
pub use helpers::{Helper, Helpers, Indirect, IndirectRange, Indirections, RemovedArgument};
pub use results::{
    Argument, CallSite, CallSites, EntryValues, History, LayoutOrder, Loss, Losses, Move, Moves,
    Place, Point, Range, Span, VariableHistory,
};
pub use source::{
    Capture, CapturedCopy, Captures, ConstantArguments, ConstantParameters, Culprits, Definition,
    Definitions, EarlyValue, EarlyValues, MemoryUse, RecordKind, SourceBlock, SourceFunction,
    SourceInstruction, SourceParameter, SourceRecord, SourceValue,
};

use crate::{Error, List, Result, Stage, Text};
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

/// The facts that come from LLVM, each with the first stage that has it. Recordings keep these.
pub const SUPPLIED: &[(&str, Stage)] = &[
    (SourceFunction::NAME, Stage::Source),
    (Captures::NAME, Stage::Optimised),
    (ConstantParameters::NAME, Stage::Isel),
    (Positions::NAME, Stage::PreRegalloc),
    (PhiTable::NAME, Stage::PreRegalloc),
    (Allocation::NAME, Stage::PostRegalloc),
];

/// Encoded facts, by name.
#[repr(transparent)]
#[derive(Clone, Debug, Default, PartialEq, StableAbi)]
pub struct FactTable(List<Tuple2<Text, List<u8>>>);

impl FactTable {
    /// Decodes the fact of type `T`. Bytes that are not a `T` fail the running pass.
    ///
    /// # Panics
    /// On such bytes, if no pass is running.
    pub fn get<T: Fact>(&self) -> Option<T> {
        self.decode().inspect_err(declared::fail).ok().flatten()
    }

    /// Decodes the fact of type `T`, for a caller that handles bytes which are not a `T`.
    pub fn decode<T: Fact>(&self) -> Result<Option<T>> {
        declared::note_read(T::NAME);
        let Some(entry) = self.0.iter().find(|entry| entry.0 == T::NAME) else { return Ok(None) };
        let why = match postcard::take_from_bytes(&entry.1) {
            Ok((fact, [])) => return Ok(Some(fact)),
            Ok(_) => "bytes are left over".into(),
            Err(error) => error.to_string(),
        };
        Err(Error::new(format!("the fact `{}` cannot be decoded: {why}", T::NAME)))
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
