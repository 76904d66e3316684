//! One job of clang's driver, and whether mirpipe can improve it.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

/// A program and its arguments. Those of `clang -cc1` are normalised, with the source last.
#[derive(Clone, Debug, PartialEq)]
pub struct Job(pub Vec<OsString>);

/// What mirpipe can do for a job.
#[derive(Debug, PartialEq)]
pub enum Prospect {
    /// It makes an optimised object with variables.
    Gain,
    /// The user would expect a gain, and there is none, for this reason.
    Obstacle(&'static str),
    /// Nobody would expect one.
    Nothing,
}

/// The starts of `-cc1` arguments that rule out a gain. The bridge knows those that LLVM can see.
const OBSTACLES: [(&str, &str); 9] = [
    ("-flto", "with LTO the linker generates the code"),
    ("-split-dwarf-file", "split DWARF is in use"),
    ("-no-integrated-as", "an external assembler makes the object"),
    ("-save-temps", "with -save-temps the object is made from assembly text"),
    ("-fembed-bitcode", "the object embeds its bitcode"),
    ("-fthinlto-index", "it is a ThinLTO back-end compile"),
    ("-gdwarf64", "64-bit DWARF is in use"),
    ("-dwarf-version=2", "DWARF 2 is in use"),
    ("-dwarf-version=3", "DWARF 3 is in use"),
];

pub fn starts_with(argument: &OsStr, prefix: &str) -> bool {
    argument.as_encoded_bytes().starts_with(prefix.as_bytes())
}

pub fn is_any(argument: &OsStr, flags: &[&str]) -> bool {
    flags.iter().any(|flag| argument == *flag)
}

impl Job {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.0[0]);
        command.args(&self.0[1..]);
        command
    }

    fn is(&self, tool: &str) -> bool {
        self.0.get(1).is_some_and(|first| first == tool)
    }

    fn has(&self, argument: &str) -> bool {
        // A feature that is off looks like a flag: RISC-V has `-v`.
        self.0.windows(2).any(|pair| pair[1] == argument && pair[0] != "-target-feature")
    }

    /// What follows `prefix` in the last argument that starts with it.
    fn last(&self, prefix: &str) -> Option<&str> {
        self.0.iter().rev().find_map(|each| each.to_str()?.strip_prefix(prefix))
    }

    pub fn source(&self) -> &OsStr {
        self.0.last().map_or("".as_ref(), OsString::as_os_str)
    }

    pub fn reads_stdin(&self) -> bool {
        self.is_clang() && self.source() == "-"
    }

    /// Whether it is clang's compiler or assembler, and not a linker or another tool.
    fn is_clang(&self) -> bool {
        self.is("-cc1") || self.is("-cc1as")
    }

    pub fn add_color(&mut self) {
        if self.is("-cc1") {
            self.add(["-fcolor-diagnostics"]);
        }
    }

    /// Adds arguments to a job of clang's.
    pub fn add(&mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) {
        self.0.splice(2..2, arguments.into_iter().map(Into::into));
    }

    /// Has a job of clang's write straight to `path`, and returns where it would have written.
    pub fn redirect(&mut self, path: &Path) -> Option<OsString> {
        let flag = self.0.iter().rposition(|each| each == "-o").filter(|_| self.is_clang())?;
        let output = std::mem::replace(self.0.get_mut(flag + 1)?, path.into());
        if self.is("-cc1") {
            self.add(["-fno-temp-file"]);
        }
        Some(output)
    }

    /// Has it read `path` in place of `input`, and returns whether it reads that at all.
    pub fn feed(&mut self, input: &OsStr, path: &Path) -> bool {
        let mut reads = false;
        for index in 1..self.0.len() {
            if self.0[index] == input && !is_any(&self.0[index - 1], &["-o", "-MT", "-MQ"]) {
                self.0[index] = path.into();
                reads = true;
            }
        }
        reads
    }

    /// Whether it renames a new file to its output, and so replaces a symbolic link there.
    pub fn renames_output(&self) -> bool {
        self.is("-cc1") && !self.has("-fno-temp-file")
    }

    pub fn prospect(&self) -> Prospect {
        let kinds = ["constructor", "limited", "standalone", "unused-types"];
        let has_variables =
            self.last("-debug-info-kind=").is_some_and(|kind| kinds.contains(&kind));
        let optimises = self.last("-O").is_some_and(|level| level != "0");
        if !(self.is("-cc1") && has_variables && optimises && self.leads_to_object()) {
            return Prospect::Nothing;
        }
        self.obstacle().map_or(Prospect::Gain, Prospect::Obstacle)
    }

    /// Bitcode or assembly counts only as a step on the way, not when the user asked for it.
    fn leads_to_object(&self) -> bool {
        let given = |prefix| self.last(prefix).is_some();
        self.has("-emit-obj")
            || (self.has("-emit-llvm-bc") && given("-flto"))
            || (self.has("-S") && (given("-no-integrated-as") || given("-save-temps")))
    }

    fn obstacle(&self) -> Option<&'static str> {
        let listed = OBSTACLES.iter().find(|(flag, _)| self.last(flag).is_some());
        if let Some((_, why)) = listed {
            Some(why)
        } else if self.last("--compress-debug-sections").is_some_and(|kind| kind != "=none") {
            Some("the debug sections are compressed")
        } else if self.has("-v") {
            Some("with -v clang itself must run its jobs")
        } else if !self.reads_stdin() && !Path::new(self.source()).is_file() {
            // A pipe cannot be read again when the compile must be repeated.
            Some("the source is not a regular file")
        } else {
            None
        }
    }
}
