//! Tells MIR from the other files that get passed by mistake.

use crate::Error;
use crate::error::Fault;
use crate::limits::MAX_FILE_BYTES;
use crate::text::Cursor;

const SIGNATURES: [(&[u8], &str); 8] = [
    (b"\x7fELF", "an ELF object file or executable, not MIR text"),
    (b"\xcf\xfa\xed\xfe", "a Mach-O object file, not MIR text"),
    (b"!<arch>\n", "an archive of object files, not MIR text"),
    (b"BC\xc0\xde", "LLVM bitcode, not MIR text"),
    (b"\xde\xc0\x17\x0b", "LLVM bitcode, not MIR text"),
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (b"\xff\xfe", "UTF-16 text; save it as UTF-8"),
    (b"\xfe\xff", "UTF-16 text; save it as UTF-8"),
];

/// Checks that a file's bytes are text; the error names what else they are.
pub fn decode(bytes: &[u8]) -> Result<&str, Error> {
    check_bytes(bytes)?;
    std::str::from_utf8(bytes).map_err(|_| {
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let message = "the text is not UTF-8 from here on; save it as UTF-8";
        Fault::new(&valid[valid.len()..], message).locate(valid)
    })
}

fn check_bytes(bytes: &[u8]) -> Result<(), Error> {
    if bytes.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(Error::whole(format!("the input is larger than the limit of {limit} MiB")));
    }
    if let Some((_, what)) = SIGNATURES.iter().find(|known| bytes.starts_with(known.0)) {
        return Err(Error::whole(format!("this is {what}")));
    }
    if bytes[..bytes.len().min(1024)].contains(&0) {
        return Err(Error::whole("this is a binary file, not MIR text"));
    }
    Ok(())
}

/// Fails, naming what `text` is instead, unless it starts as MIR does. `whole` is `text`
/// with any byte-order mark.
pub fn check(whole: &str, text: &str) -> Result<(), Error> {
    check_bytes(text.as_bytes())?;
    if !text.contains('\n') && text.trim().contains('\r') {
        return Err(Error::whole("the lines end with a bare CR; save the file with LF or CRLF"));
    }
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.clone().find(|line| !line.starts_with('#'));
    if first.is_some_and(|line| ["---", "%YAML", "name:"].iter().any(|s| line.starts_with(s))) {
        return Ok(());
    }
    if let Some(stray) = first.filter(|_| lines.clone().any(|line| line.starts_with("body:"))) {
        let message = "only comments may stand before MIR's first `---` line";
        return Err(Fault::new(stray, message).locate(whole));
    }
    let message = match lines.by_ref().take(200).find_map(language) {
        Some(message) => message,
        None if text.trim().is_empty() => "the input is empty",
        None if first.is_none() => "the input holds only comments",
        None => "this is not MIR, which starts with a `---` line",
    };
    Err(Error::whole(message))
}

/// The message for a text that has `line`, if the line gives its language away.
fn language(line: &str) -> Option<&'static str> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
    if starts(&["; ModuleID", "source_filename", "target ", "define ", "declare "]) {
        Some("this is LLVM IR, not MIR; name it `.ll` to compile it")
    } else if starts(&[".text", ".file", ".section", ".globl"]) {
        Some("this is assembly, not MIR")
    } else if starts(&["#include", "#define", "#pragma", "//", "/*"])
        || (!Cursor::new(line).word().is_empty() && line.ends_with([';', '{', '}']))
    {
        Some(
            "this looks like C or C++ source, not MIR; `clang -O2 -g -S -emit-llvm` makes IR of it",
        )
    } else {
        None
    }
}
