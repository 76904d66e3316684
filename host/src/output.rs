//! Writes files so that a failure or an interrupt leaves the old ones whole, and nothing else.

use crate::{Error, Result};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Whether `path` stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Writes to standard output. A reader that has gone away is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Replaces the file at `path` in one step, or writes to standard output for `-`.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if is_standard_stream(path) || path == Path::new("/dev/stdout") {
        return print(bytes);
    }
    let written = if fs::metadata(path).is_ok_and(|old| !old.is_file()) {
        // A device or a pipe must stay what it is.
        fs::write(path, bytes)
    } else {
        let _held = HeldSignals::new();
        Staged::new(path, bytes.as_ref()).and_then(Staged::commit)
    };
    written.map_err(|error| Error::io("write", path, error))
}

/// Writes named files into `folder`, which is made if need be. None is replaced until all are
/// on the disk.
pub fn write_folder(folder: &Path, files: &[(String, String)]) -> Result<()> {
    let failed = |error| Error::io("write to", folder, error);
    fs::create_dir_all(folder).map_err(failed)?;
    let _held = HeldSignals::new();
    let staged = files.iter().map(|(name, text)| Staged::new(&folder.join(name), text.as_bytes()));
    let staged = staged.collect::<io::Result<Vec<_>>>().map_err(failed)?;
    staged.into_iter().try_for_each(Staged::commit).map_err(failed)
}

/// A file's new contents, beside it. Dropping this removes them.
struct Staged {
    temporary: tempfile::TempPath,
    path: PathBuf,
}

impl Staged {
    fn new(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        // A symbolic link keeps pointing at the file.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        // The folder's own error is clearer than one about a temporary name.
        fs::metadata(folder)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".mirpipe").permissions(Permissions::from_mode(0o666));
        let mut file = builder.tempfile_in(folder)?;
        file.as_file_mut().write_all(bytes)?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { temporary: file.into_temp_path(), path })
    }

    fn commit(self) -> io::Result<()> {
        self.temporary.persist(self.path).map_err(|error| error.error)
    }
}

/// Puts off the signals that end the process, for as long as a temporary file exists.
struct HeldSignals {
    previous: [libc::sigaction; HELD.len()],
    _only_holder: MutexGuard<'static, ()>,
}

const HELD: [libc::c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGXFSZ];
static PENDING: AtomicI32 = AtomicI32::new(0);

impl HeldSignals {
    fn new() -> Self {
        static HOLDER: Mutex<()> = Mutex::new(());
        extern "C" fn remember(signal: libc::c_int) {
            // A file that is too large also fails its write, which makes the better message.
            if signal != libc::SIGXFSZ {
                PENDING.store(signal, Ordering::SeqCst);
            }
        }
        let only_holder = HOLDER.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: zeroes are a valid `sigaction`, and the handler only stores to an atomic.
        let previous = HELD.map(|signal| unsafe {
            let (mut action, mut previous): (libc::sigaction, _) = std::mem::zeroed();
            action.sa_sigaction = remember as *const () as usize;
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(signal, &action, &mut previous);
            previous
        });
        Self { previous, _only_holder: only_holder }
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        // SAFETY: each action is the one that `sigaction` gave for its signal.
        unsafe {
            for (signal, action) in HELD.into_iter().zip(&self.previous) {
                libc::sigaction(signal, action, std::ptr::null_mut());
            }
            match PENDING.swap(0, Ordering::SeqCst) {
                0 => {}
                signal => _ = libc::raise(signal),
            }
        }
    }
}
