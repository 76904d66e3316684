//! The host's side: checks a library's interface, and wraps its passes and targets.

use super::logging::{Logger, sink};
use super::tables::{Answer, Manifest, RawPass, RawTarget, RootRef};
use crate::ir::{Flags, Function, Instruction};
use crate::{Effects, Error, Options, Output, PassInfo, RegisterFile, Relocations, Result, Target};
use abi_stable::StableAbi;
use abi_stable::abi_stability::abi_checking::{
    CheckingGlobals, check_layout_compatibility_with_globals,
};
use abi_stable::library::{AbiHeaderRef, LibHeader, RootModule};
use abi_stable::sabi_types::VersionNumber;
use std::ffi::c_void;
use std::fmt;

/// The passes and targets of one library.
#[derive(Clone, Copy)]
pub struct Plugin {
    root: RootRef,
    version: &'static str,
}

/// Why a library cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadError {
    /// It exports some other program's interface.
    Foreign,
    /// It was built against this later version of the interface.
    Newer(&'static str),
    /// It was built against this version of the interface, which differs from the host's.
    Incompatible(&'static str),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = super::VERSION;
        match self {
            Self::Foreign => f.write_str("it is not a mirpipe plugin"),
            Self::Newer(version) => write!(
                f,
                "it was built against plugin-api {version}, which is newer than this host's \
                 {host}; update mirpipe or rebuild the plugin"
            ),
            Self::Incompatible(version) => write!(
                f,
                "it was built against plugin-api {version}, which is incompatible with this \
                 host's {host}; rebuild the plugin"
            ),
        }
    }
}

impl std::error::Error for LoadError {}

impl Plugin {
    /// The symbol that every plugin library exports, with a final NUL.
    pub const SYMBOL: &str = abi_stable::library::ROOT_MODULE_LOADER_NAME_WITH_NUL;

    /// The plugins that are linked into this program.
    pub fn linked() -> Self {
        Self { root: super::export::root(), version: super::VERSION }
    }

    /// Checks the interface of a library, and sends its tracing events to `L`.
    ///
    /// # Safety
    /// `symbol` is the address of [`Self::SYMBOL`] in a library that is never unloaded.
    pub unsafe fn from_symbol<L: Logger>(symbol: *const c_void) -> Result<Self, LoadError> {
        // SAFETY: the symbol is a static that starts with an `AbiHeader`, and `AbiHeaderRef` is
        // a transparent reference to one.
        let header = unsafe { std::mem::transmute::<*const c_void, AbiHeaderRef>(symbol) };
        let header = header.upgrade().map_err(|_| LoadError::Foreign)?;
        check(header)?;
        // SAFETY: `check` has found the layouts compatible.
        let root = unsafe { header.unchecked_layout::<RootRef>() };
        let root = root.map_err(|_| LoadError::Foreign)?;
        root.forward_logs()(sink::<L>());
        Ok(Self { root, version: header.version_strings().version.as_str() })
    }

    /// The version of the interface that it was built against.
    pub fn version(&self) -> &'static str {
        self.version
    }

    /// Its passes and its targets, each sorted by name.
    pub fn contents(&self) -> Result<(Vec<PassInfo>, Vec<LoadedTarget>)> {
        let manifest: Manifest = serde_json::from_str(&received(self.root.manifest()())?)
            .map_err(|error| Error::new(format!("its manifest is malformed: {error}")))?;
        let target = |index| received(self.root.new_target()(index)).map(LoadedTarget);
        let mut targets = (0..manifest.targets).map(target).collect::<Result<Vec<_>>>()?;
        targets.sort_by_key(|target| target.0.name);
        Ok((manifest.passes, targets))
    }

    /// Sets up its pass called `name`.
    pub fn new_pass(&self, name: &str, options: &Options) -> Result<LoadedPass> {
        let options =
            serde_json::to_string(options).map_err(|error| Error::new(error.to_string()))?;
        received(self.root.new_pass()(name.into(), options.as_str().into())).map(LoadedPass)
    }
}

fn check(header: &LibHeader) -> Result<(), LoadError> {
    if header.root_mod_consts().name() != RootRef::NAME {
        return Err(LoadError::Foreign);
    }
    let version = header.version_strings().version.as_str();
    // With abi_stable pinned, the same source gives the same layouts. Comparing them would be
    // most of the start-up.
    if header.root_mod_consts().base_name() == RootRef::BASE_NAME && version == super::VERSION {
        return Ok(());
    }
    let incompatible = LoadError::Incompatible(version);
    let parts = |strings| VersionNumber::new(strings).ok().map(|v| (v.major, v.minor, v.patch));
    let both = parts(header.version_strings()).zip(parts(RootRef::VERSION_STRINGS));
    let (theirs, ours) = both.ok_or(incompatible.clone())?;
    if theirs > ours {
        return Err(LoadError::Newer(version));
    }
    if theirs.0 != ours.0 || (ours.0 == 0 && theirs.1 != ours.1) {
        return Err(incompatible);
    }
    // The older side is the expected one, since tables only grow. Fresh globals keep the verdict
    // independent of the libraries that were checked before.
    let layout = header.layout().ok_or(incompatible.clone())?;
    check_layout_compatibility_with_globals(layout, RootRef::LAYOUT, &CheckingGlobals::new())
        .map_err(|_| incompatible)
}

fn received<T>(answer: Answer<T>) -> Result<T> {
    answer.into_result().map_err(Error::new)
}

/// A pass that a plugin has set up.
pub struct LoadedPass(RawPass);

impl LoadedPass {
    /// [`Pass::run`](crate::Pass::run), with a panic as an error.
    pub fn run(
        &self,
        function: &Function,
        target: &LoadedTarget,
        output: &mut Output,
    ) -> Result<()> {
        // SAFETY: the handle came with this table, and only `drop` frees it.
        received(unsafe { self.0.table.run()(self.0.this, function, &target.0, output) })
    }
}

impl Drop for LoadedPass {
    fn drop(&mut self) {
        // SAFETY: the handle came with this table, and is not used again.
        unsafe { self.0.table.free()(self.0.this) }
    }
}

/// A plugin's target. A panic in it resumes on this side of the boundary, with a `String` that
/// names the target as its payload.
#[derive(Clone, Copy)]
pub struct LoadedTarget(pub(super) RawTarget);

impl LoadedTarget {
    fn resume<T>(&self, answer: Answer<T>) -> T {
        answer.unwrap_or_else(|message| {
            std::panic::resume_unwind(Box::new(format!("target `{}` {message}", self.0.name)))
        })
    }
}

impl Target for LoadedTarget {
    fn name(&self) -> &str {
        self.0.name.as_str()
    }

    fn supports(&self, triple: &str) -> bool {
        // SAFETY: the handle came with this table, and targets are never freed.
        self.resume(unsafe { self.0.table.supports()(self.0.this, triple.into()) })
    }

    fn registers(&self) -> &RegisterFile {
        // SAFETY: as in `supports`.
        self.resume(unsafe { self.0.table.registers()(self.0.this) })
    }

    fn opcode(&self, name: &str) -> Option<Flags> {
        // SAFETY: as in `supports`.
        self.resume(unsafe { self.0.table.opcode()(self.0.this, name.into()) }).into()
    }

    fn relocations(&self) -> Option<Relocations> {
        // SAFETY: as in `supports`.
        self.resume(unsafe { self.0.table.relocations()?(self.0.this) }).into()
    }

    fn describe(&self, function: &Function, instruction: &Instruction, effects: &mut Effects) {
        // SAFETY: as in `supports`.
        self.resume(unsafe {
            self.0.table.describe()(self.0.this, function, instruction, effects)
        });
    }
}
