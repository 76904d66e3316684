//! `mirpipe audit`

use super::Status;
use crate::{Error, Result, output};
use mirpipe_object::LinkedUnit;
use std::fmt::Write;
use std::path::Path;

/// Lists the units of `program`. One that mirpipe could have written and did not is a finding.
pub fn run(program: &Path) -> Result<Status> {
    let bytes = std::fs::read(program).map_err(|error| Error::io("read", program, error))?;
    let units =
        mirpipe_object::units(&bytes).map_err(|error| Error::io("audit", program, error))?;
    if units.is_empty() {
        return Err(Error::new(format!("{} has no debug info", program.display()))
            .help("build it with -g, or name the file that holds its debug info"));
    }
    let mut text = String::new();
    let (mut ours, mut others) = (0, 0);
    for LinkedUnit { name, is_assembly, stamp, .. } in &units {
        let _ = match stamp {
            Some(stamp) => {
                ours += 1;
                writeln!(text, "ok        {name} ({stamp})")
            }
            None if *is_assembly => writeln!(text, "assembly  {name}"),
            None => {
                others += 1;
                writeln!(text, "MISSING   {name}")
            }
        };
    }
    let _ = writeln!(text, "Units with mirpipe's debug info: {ours} of {}", ours + others);
    output::print(text)?;
    Ok(if others == 0 { Status::Success } else { Status::Findings })
}
