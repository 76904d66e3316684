//! The user's private cache, in which each file is made once and appears whole. It ends in a
//! checksum, so that one which was damaged later is made again.

use crate::{Error, Result};
use rustc_hash::FxBuildHasher;
use std::env;
use std::fs::{self, DirBuilder, File};
use std::hash::BuildHasher;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

fn user() -> u32 {
    // SAFETY: the call takes no argument and cannot fail.
    unsafe { libc::geteuid() }
}

/// Creates the cache if need be, and checks that only the user can change it.
pub fn folder() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let create = |folder: PathBuf| {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        let failed = Error::io(format!("create the cache {}", folder.display()));
        made.and_then(|()| fs::canonicalize(&folder)).map_err(failed)
    };
    let folder = match variable("MIRPIPE_CACHE") {
        Some(chosen) => create(chosen)?,
        // Build sandboxes often have no home that can be written.
        None => (variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache"))))
            .and_then(|caches| create(caches.join("mirpipe")).ok())
            .map_or_else(|| create(env::temp_dir().join(format!("mirpipe-{}", user()))), Ok)?,
    };
    let about = fs::metadata(&folder).map_err(Error::io(format!("read {}", folder.display())))?;
    if about.uid() != user() || about.mode() & 0o022 != 0 {
        return Err(Error::SharedCache(folder));
    }
    Ok(folder)
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    FxBuildHasher.hash_one(bytes).to_le_bytes()
}

fn is_whole(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    bytes.split_last_chunk().is_some_and(|(contents, sum)| checksum(contents) == *sum)
}

fn seal(path: &Path) -> std::io::Result<()> {
    File::options().append(true).open(path)?.write_all(&checksum(&fs::read(path)?))
}

/// Unless the file at `path` is whole, has one process at a time `make` it. That gets a folder for
/// temporary files, and the name there to write to.
pub fn ensure(path: &Path, make: impl FnOnce(&Path, &Path) -> Result<()>) -> Result<()> {
    if is_whole(path) {
        return Ok(());
    }
    let failed = || Error::io(format!("write {}", path.display()));
    let lock = File::open(path.parent().unwrap_or(path)).map_err(failed())?;
    lock.lock().map_err(failed())?;
    if is_whole(path) {
        return Ok(());
    }
    // One name, so that the next attempt removes whatever a killed one left.
    let scratch = path.with_file_name("partial");
    let _ = fs::remove_dir_all(&scratch);
    fs::create_dir(&scratch).map_err(failed())?;
    let partial = scratch.join("output");
    let made = make(&scratch, &partial)
        .and_then(|()| seal(&partial).and_then(|()| fs::rename(&partial, path)).map_err(failed()));
    let _ = fs::remove_dir_all(&scratch);
    made
}
