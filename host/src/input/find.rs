//! Expands folders into the inputs that they hold.

use super::Kind;
use crate::recording::Recording;
use crate::{Error, Result, output};
use std::path::{Path, PathBuf};

/// One input to read.
#[derive(Clone, Debug)]
pub struct Source {
    /// A file, a recording's folder, or `-`.
    pub path: PathBuf,
    /// Its path below the folder that it was found in, or else its own name.
    pub relative: PathBuf,
    /// Whether it was found in a folder.
    pub found: bool,
}

/// The inputs that `paths` name. A folder gives its IR, MIR and recordings, at any depth, by name.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Source>> {
    if paths.iter().filter(|path| output::is_standard_stream(path)).count() > 1 {
        return Err(Error::new("standard input can be read only once"));
    }
    let mut sources = Vec::new();
    for path in paths {
        if output::is_standard_stream(path) {
            sources.push(Source { path: path.clone(), relative: "stdin".into(), found: false });
        } else if path.is_dir() && !Recording::is_at(path) {
            sources.append(&mut walk(path)?);
        } else {
            let relative = path.file_name().unwrap_or("input".as_ref()).into();
            sources.push(Source { path: path.clone(), relative, found: false });
        }
    }
    Ok(sources)
}

/// Hidden entries are left out, and links to folders are not followed.
fn walk(root: &Path) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let unreadable = |error| Error::io("read", &root.join(&folder), error);
        for entry in root.join(&folder).read_dir().map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (path, relative) = (entry.path(), folder.join(entry.file_name()));
            let is_folder = entry.file_type().map_err(unreadable)?.is_dir();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            } else if is_folder && !Recording::is_at(&path) {
                folders.push(relative);
            } else if is_folder || (Kind::named_by(&path).is_some() && path.is_file()) {
                sources.push(Source { path, relative, found: true });
            }
        }
    }
    if sources.is_empty() {
        return Err(Error::new(format!("{} holds no .mir, .ll or .bc file", root.display())));
    }
    sources.sort_by(|a, b| a.relative.cmp(&b.relative));
    Ok(sources)
}
