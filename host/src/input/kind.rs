//! Tells LLVM IR from MIR, and names what is neither.

use super::{BYTE_ORDER_MARK, Input};
use crate::{Error, Result};
use std::path::Path;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// MIR text.
    Mir,
    /// LLVM IR, as text or bitcode.
    Ir,
}

const BITCODE: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];
const COMPILED: [&[u8]; 2] = [b"\x7fELF", b"!<arch>\n"];
const SOURCE_EXTENSIONS: [&str; 9] = ["c", "cc", "cpp", "cxx", "h", "hpp", "i", "ii", "rs"];
const IR_LINES: [&str; 5] =
    ["; ModuleID", "source_filename", "target triple", "define ", "declare "];
const MIR_LINES: [&str; 2] = ["---", "name:"];

impl Kind {
    /// The kind that the extension of `path` names.
    pub fn named_by(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "mir" => Some(Self::Mir),
            "ll" | "bc" => Some(Self::Ir),
            _ => None,
        }
    }

    /// The kind of `input`, by its content and then by its name.
    pub fn of(input: &Input) -> Result<Self> {
        let Input { name, path, bytes, .. } = input;
        let starts = |magics: &[&[u8]]| magics.iter().any(|magic| bytes.starts_with(magic));
        let refuse = |what: &str| Error::new(format!("{name} is {what}, not LLVM IR or MIR"));
        let advice = "make IR with `clang-22 -O2 -g -S -emit-llvm`, or compile with `mirpipe cc`";
        let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
        let extension = path.as_deref().and_then(Path::extension).unwrap_or_default();
        if starts(&BITCODE) {
            Ok(Self::Ir)
        } else if starts(&COMPILED) {
            Err(refuse("an object file").help(advice))
        } else if text.trim_ascii().is_empty() {
            Err(Error::new(format!("{name} is empty")))
        } else if SOURCE_EXTENSIONS.iter().any(|each| extension == *each) {
            Err(refuse("source code").help(advice))
        } else if extension == "toml" {
            Err(refuse("a TOML file").help("only the first argument is a pipeline"))
        } else {
            match first_sign(text) {
                Some(Sign::Of(kind)) => Ok(kind),
                Some(Sign::OfSource) => Err(refuse("source code").help(advice)),
                None => path.as_deref().and_then(Self::named_by).ok_or_else(|| {
                    refuse(if text.contains(&0) { "binary data" } else { "some other text" })
                }),
            }
        }
    }
}

/// Whether any file that starts with the bytes of `start` is IR.
pub(super) fn starts_as_ir(start: &Input) -> bool {
    let is_bitcode = BITCODE.iter().any(|magic| start.bytes.starts_with(magic));
    (is_bitcode || first_sign(&start.bytes).is_some()) && matches!(Kind::of(start), Ok(Kind::Ir))
}

enum Sign {
    Of(Kind),
    OfSource,
}

/// MIR's embedded IR is indented and follows a `---`, so the first telling line decides.
fn first_sign(text: &[u8]) -> Option<Sign> {
    text.split(|&byte| byte == b'\n').find_map(|line| {
        let starts = |signs: &[&str]| signs.iter().any(|sign| line.starts_with(sign.as_bytes()));
        let signs = [
            (starts(&MIR_LINES), Sign::Of(Kind::Mir)),
            (starts(&IR_LINES), Sign::Of(Kind::Ir)),
            (starts(&["#include <", "#include \"", "int main("]), Sign::OfSource),
        ];
        signs.into_iter().find_map(|(seen, sign)| seen.then_some(sign))
    })
}
