//! The layouts that both sides agree on. A table grows only at its end, after its
//! `last_prefix_field`; reading such a field gives `None` for a library that predates it.

use crate::ir::{Flags, Function, Instruction};
use crate::{Effects, Output, PassInfo, RegisterFile, Relocations, Text};
use abi_stable::library::RootModule;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::std_types::{ROption, RResult, RStr};
use abi_stable::{StableAbi, declare_root_module_statics};
use serde::{Deserialize, Serialize};

/// A value, or the message of an error or a panic.
pub type Answer<T> = RResult<T, Text>;

/// What a library holds. It crosses as JSON.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub passes: Vec<PassInfo>,
    pub targets: u32,
}

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = RootRef)), missing_field(option))]
pub struct Root {
    pub manifest: extern "C" fn() -> Answer<Text>,
    pub forward_logs: extern "C" fn(LogSink),
    pub new_pass: extern "C" fn(name: RStr<'_>, options: RStr<'_>) -> Answer<RawPass>,
    #[sabi(last_prefix_field)]
    pub new_target: extern "C" fn(index: u32) -> Answer<RawTarget>,
}

impl RootModule for RootRef {
    declare_root_module_statics! {RootRef}
    // Libraries are never looked up by this name, and it can be read before any layout is trusted.
    const BASE_NAME: &'static str = env!("SOURCE_DIGEST");
    const NAME: &'static str = "mirpipe_plugin";
    const VERSION_STRINGS: VersionStrings = VersionStrings::new(super::VERSION);
}

/// Where a library's tracing events go. Levels count from 0 for errors to 4 for traces.
#[repr(C)]
#[derive(Clone, Copy, StableAbi)]
pub struct LogSink {
    pub enabled: extern "C" fn(level: u8, module: RStr<'_>) -> bool,
    pub log: extern "C" fn(level: u8, module: RStr<'_>, message: RStr<'_>),
}

/// Points to a `Sync` value whose type only the library that made it knows.
#[repr(transparent)]
#[derive(Clone, Copy, StableAbi)]
pub struct Handle(pub *const ());

// SAFETY: a handle points to a `Pass` or a `Target`, and both traits require `Send` and `Sync`.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

#[repr(C)]
#[derive(StableAbi)]
pub struct RawPass {
    pub this: Handle,
    pub table: PassTableRef,
}

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = PassTableRef)), missing_field(option))]
pub struct PassTable {
    pub run: unsafe extern "C" fn(Handle, &Function, &RawTarget, &mut Output) -> Answer<()>,
    #[sabi(last_prefix_field)]
    pub free: unsafe extern "C" fn(Handle),
}

/// A target, which lives as long as the process.
#[repr(C)]
#[derive(Clone, Copy, StableAbi)]
pub struct RawTarget {
    pub this: Handle,
    pub name: RStr<'static>,
    pub table: TargetTableRef,
}

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = TargetTableRef)), missing_field(option))]
pub struct TargetTable {
    pub supports: unsafe extern "C" fn(Handle, RStr<'_>) -> Answer<bool>,
    pub registers: unsafe extern "C" fn(Handle) -> Answer<&'static RegisterFile>,
    pub opcode: unsafe extern "C" fn(Handle, RStr<'_>) -> Answer<ROption<Flags>>,
    #[sabi(last_prefix_field)]
    pub describe: unsafe extern "C" fn(Handle, &Function, &Instruction, &mut Effects) -> Answer<()>,
    pub relocations: unsafe extern "C" fn(Handle) -> Answer<ROption<Relocations>>,
}
