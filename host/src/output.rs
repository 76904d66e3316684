//! Writes files so that a failure leaves the old one whole.

use crate::{Error, Result};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The path that stands for standard input or output.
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
    if is_standard_stream(path) {
        return print(bytes);
    }
    replace(path, bytes.as_ref()).map_err(|error| Error::io("write", path, error))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // A device or a pipe must stay what it is.
        return fs::write(path, bytes);
    }
    // A symbolic link keeps pointing at the file.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    // The folder's own error is clearer than one about a temporary name.
    fs::metadata(folder)?;
    let mut builder = tempfile::Builder::new();
    builder.prefix(".mirpipe").permissions(Permissions::from_mode(0o666));
    let mut file = builder.tempfile_in(folder)?;
    file.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(&path).map(drop).map_err(|error| error.error)
}
