//! The plugin's side: the root table, and adapters from the traits to function tables.

use super::guard::{catch, guard};
use super::import::LoadedTarget;
use super::logging::forward_logs;
use super::tables::{
    Answer, Handle, Manifest, PassTable, RawPass, RawTarget, Root, RootRef, TargetTable,
};
use crate::facts::declared;
use crate::ir::{Flags, Function, Instruction};
use crate::{
    Effects, Error, Options, Output, Pass, PassInfo, RegisterFile, Relocations, Result, Target,
    Text,
};
use abi_stable::prefix_type::PrefixTypeTrait;
use abi_stable::std_types::{ROption, RStr};
use std::sync::{Arc, LazyLock};

/// A registered pass, made by [`register_pass!`](crate::register_pass).
pub struct PassEntry {
    info: fn() -> PassInfo,
    new: fn(&Options) -> Result<Box<dyn Pass>>,
}

impl PassEntry {
    /// The entry for `P`.
    pub const fn of<P: Pass>() -> Self {
        Self { info: P::info, new: |options| Ok(Box::new(P::new(options)?)) }
    }

    /// Sets the pass up.
    pub fn instantiate(&self, options: &Options) -> Result<PassInstance> {
        Ok(PassInstance { info: Arc::new((self.info)()), pass: (self.new)(options)? })
    }
}

/// A pass that is set up, on its own side of the boundary.
pub struct PassInstance {
    info: Arc<PassInfo>,
    pass: Box<dyn Pass>,
}

impl PassInstance {
    /// [`Pass::run`], with a panic or the misuse of a fact as an error.
    pub fn run(&self, function: &Function, target: &dyn Target, output: &mut Output) -> Result<()> {
        declared::enforce(&self.info, || catch(|| self.pass.run(function, target, output)))
    }
}

/// A registered target, made by [`register_target!`](crate::register_target).
pub struct TargetEntry {
    new: fn() -> Box<dyn Target>,
}

impl TargetEntry {
    /// The entry for `T`.
    pub const fn of<T: Target + Default + 'static>() -> Self {
        Self { new: || Box::new(T::default()) }
    }
}

inventory::collect!(PassEntry);
inventory::collect!(TargetEntry);

/// The root table of whatever is linked with this copy of the crate.
#[abi_stable::export_root_module]
pub fn root() -> RootRef {
    Root { manifest, forward_logs, new_pass, new_target }.leak_into_prefix()
}

extern "C" fn manifest() -> Answer<Text> {
    guard(|| {
        let mut passes: Vec<_> = inventory::iter::<PassEntry>().map(|pass| (pass.info)()).collect();
        passes.sort_by(|a, b| a.name.cmp(&b.name));
        let manifest =
            Manifest { passes, targets: inventory::iter::<TargetEntry>().count() as u32 };
        Ok(serde_json::to_string(&manifest).map_err(|error| Error::new(error.to_string()))?.into())
    })
}

extern "C" fn new_pass(name: RStr<'_>, options: RStr<'_>) -> Answer<RawPass> {
    static TABLE: LazyLock<super::tables::PassTableRef> =
        LazyLock::new(|| PassTable { run, free }.leak_into_prefix());
    guard(|| {
        let entry = inventory::iter::<PassEntry>().find(|pass| (pass.info)().name == name.as_str());
        let entry = entry.ok_or_else(|| Error::new(format!("there is no pass `{name}`")))?;
        let options =
            serde_json::from_str(&options).map_err(|error| Error::new(error.to_string()))?;
        let pass: *const PassInstance = Box::into_raw(Box::new(entry.instantiate(&options)?));
        Ok(RawPass { this: Handle(pass.cast()), table: *TABLE })
    })
}

/// # Safety
/// `this` comes from [`new_pass`], and has not been freed.
unsafe extern "C" fn run(
    this: Handle,
    function: &Function,
    target: &RawTarget,
    output: &mut Output,
) -> Answer<()> {
    // SAFETY: the caller's promise.
    let pass = unsafe { &*this.0.cast::<PassInstance>() };
    guard(|| pass.run(function, &LoadedTarget(*target), output))
}

/// # Safety
/// `this` comes from [`new_pass`], and is not used again.
unsafe extern "C" fn free(this: Handle) {
    // SAFETY: the caller's promise.
    let pass = unsafe { Box::from_raw(this.0.cast::<PassInstance>().cast_mut()) };
    // The pass's work is done, so a panic in its destructor has nobody to tell.
    let _ = guard(|| {
        drop(pass);
        Ok(())
    });
}

extern "C" fn new_target(index: u32) -> Answer<RawTarget> {
    guard(|| {
        let entry = inventory::iter::<TargetEntry>().nth(index as usize);
        let entry = entry.ok_or_else(|| Error::new("there is no such target"))?;
        let target: &'static dyn Target = Box::leak((entry.new)());
        let this: *const &dyn Target = Box::leak(Box::new(target));
        Ok(RawTarget {
            this: Handle(this.cast()),
            name: target.name().into(),
            table: TargetTable { supports, registers, opcode, describe, relocations }
                .leak_into_prefix(),
        })
    })
}

/// # Safety
/// `this` comes from [`new_target`], as for the functions below.
unsafe fn with_target<T>(this: Handle, work: impl FnOnce(&'static dyn Target) -> T) -> Answer<T> {
    // SAFETY: the caller's promise; targets are never freed.
    let target = unsafe { *this.0.cast::<&dyn Target>() };
    guard(|| Ok(work(target)))
}

unsafe extern "C" fn supports(this: Handle, triple: RStr<'_>) -> Answer<bool> {
    // SAFETY: the caller's promise.
    unsafe { with_target(this, |target| target.supports(&triple)) }
}

unsafe extern "C" fn registers(this: Handle) -> Answer<&'static RegisterFile> {
    // SAFETY: the caller's promise.
    unsafe { with_target(this, |target| target.registers()) }
}

unsafe extern "C" fn opcode(this: Handle, name: RStr<'_>) -> Answer<ROption<Flags>> {
    // SAFETY: the caller's promise.
    unsafe { with_target(this, |target| target.opcode(&name).into()) }
}

unsafe extern "C" fn relocations(this: Handle) -> Answer<ROption<Relocations>> {
    // SAFETY: the caller's promise.
    unsafe { with_target(this, |target| target.relocations().into()) }
}

unsafe extern "C" fn describe(
    this: Handle,
    function: &Function,
    instruction: &Instruction,
    effects: &mut Effects,
) -> Answer<()> {
    // SAFETY: the caller's promise.
    unsafe { with_target(this, |target| target.describe(function, instruction, effects)) }
}
