//! The lists in `tests/known`, which say how things stand so that a test fails when they get worse.

use crate::{Result, root};
use std::fs;
use std::sync::Mutex;

/// What `file` lists under `key`. If `UPDATE_KNOWN` is set, `found` first replaces that.
pub fn known(file: &str, key: &str, found: &[String]) -> Result<Vec<String>> {
    static FILES: Mutex<()> = Mutex::new(());
    let _guard = FILES.lock();
    let (path, prefix) = (root().join("tests/known").join(file), format!("{key}: "));
    let text = fs::read_to_string(&path)?;
    if std::env::var_os("UPDATE_KNOWN").is_none() {
        return Ok(text
            .lines()
            .filter_map(|it| it.strip_prefix(&prefix))
            .map(String::from)
            .collect());
    }
    let others = text.lines().filter(|it| !it.starts_with(&prefix)).map(|it| format!("{it}\n"));
    let mut lines: Vec<_> =
        others.chain(found.iter().map(|it| format!("{prefix}{it}\n"))).collect();
    lines.sort();
    fs::write(path, lines.concat())?;
    Ok(found.to_vec())
}
