//! The little that the launcher must know of clang's command line. The bridge sees the rest.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

/// Flags after which clang makes neither an object nor bitcode for a link.
const MAKE_NO_OBJECT: [&str; 12] = [
    "-###",
    "-E",
    "-M",
    "-MM",
    "-S",
    "-fsyntax-only",
    "-emit-llvm",
    "-emit-ast",
    "--precompile",
    "--analyze",
    "-cc1",
    "-cc1as",
];

/// Flags whose value, in the next argument, is never an input.
const TAKE_VALUES: [&str; 9] =
    ["-o", "-MF", "-MJ", "-MT", "-MQ", "-Xlinker", "-Xclang", "-Xassembler", "-mllvm"];

/// The starts of flags that rule out a gain for reasons that LLVM cannot see.
const OBSTACLES: [(&str, &str); 2] = [
    ("-fembed-bitcode", "the object embeds its bitcode and command line"),
    ("-gen-cdb-fragment-path", "each run of clang adds a fragment of a compilation database"),
];

/// clang itself refuses response files that include each other.
const MAX_NESTING: usize = 8;

/// A command line with its response files read.
pub struct Arguments {
    words: Vec<String>,
    /// Whether an input is a pipe, which a second compile could not read again.
    names_pipe: bool,
}

impl Arguments {
    pub fn read(arguments: &[OsString]) -> Self {
        let mut this = Self { words: Vec::new(), names_pipe: false };
        arguments.iter().for_each(|each| this.add(each, 0));
        this
    }

    fn add(&mut self, argument: &OsStr, depth: usize) {
        let response = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
        let kind = fs::metadata(response.unwrap_or(argument)).map(|about| about.file_type());
        let is_value = self.words.last().is_some_and(|flag| TAKE_VALUES.contains(&&**flag));
        self.names_pipe |= !is_value && kind.as_ref().is_ok_and(FileTypeExt::is_fifo);
        let file = response.filter(|_| depth < MAX_NESTING && kind.is_ok_and(|it| it.is_file()));
        match file.and_then(|file| shlex::bytes::split(&fs::read(file).ok()?)) {
            Some(words) => words.iter().for_each(|it| self.add(OsStr::from_bytes(it), depth + 1)),
            None => self.words.push(argument.to_string_lossy().into_owned()),
        }
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// The flags and inputs.
    fn own(&self) -> impl DoubleEndedIterator<Item = &str> {
        let is_own = |&index: &usize| index == 0 || !TAKE_VALUES.contains(&&*self.words[index - 1]);
        (0..self.words.len()).filter(is_own).map(|index| &*self.words[index])
    }

    fn has(&self, flag: &str) -> bool {
        self.own().any(|each| each == flag)
    }

    /// The last flag that starts with any of `prefixes`.
    pub fn last(&self, prefixes: &[&str]) -> Option<&str> {
        self.own().rfind(|each| prefixes.iter().any(|prefix| each.starts_with(prefix)))
    }

    /// The value of `-o` or `-MJ`.
    pub fn value(&self, flag: &str) -> Option<&str> {
        let index = self.words.iter().rposition(|each| each.starts_with(flag))?;
        let joined = &self.words[index][flag.len()..];
        if joined.is_empty() { self.words.get(index + 1).map(|it| &**it) } else { Some(joined) }
    }

    pub fn reads_stdin(&self) -> bool {
        self.has("-")
    }

    /// Whether a command that may gain goes on to link.
    pub fn links(&self) -> bool {
        !self.has("-c")
    }

    pub fn asks_for_lto(&self) -> bool {
        let last = self.last(&["-flto", "-fno-lto"]);
        last.is_some_and(|flag| flag != "-fno-lto")
    }

    /// Whether a linker may generate code. lld needs no flag for that.
    pub fn may_link_bitcode(&self) -> bool {
        let linker = self.last(&["-fuse-ld=", "--ld-path="]);
        self.links() && (self.asks_for_lto() || linker.is_some_and(|it| it.contains("lld")))
    }

    fn asks_for_optimised_variables(&self) -> bool {
        let level = self.last(&["-O", "--optimize"]);
        let debug = self.last(&["-g", "--debug"]);
        level.is_some_and(|level| level != "-O0") && debug.is_some_and(|flag| flag != "-g0")
    }

    /// Whether the bridge might find something to do.
    pub fn may_gain(&self) -> bool {
        let hides_flags = self.last(&["--config", "-Xclang", "-fthinlto-index"]).is_some();
        !MAKE_NO_OBJECT.iter().any(|flag| self.has(flag))
            && (self.asks_for_optimised_variables() || self.may_link_bitcode() || hides_flags)
    }

    /// What the user expects to gain, if the command line itself shows that anything should.
    pub fn subject(&self) -> Option<&str> {
        let is_source = |each: &&str| {
            let extension = Path::new(each).extension().unwrap_or_default();
            let known = ["c", "cc", "cpp", "cxx", "c++", "C", "cppm", "m", "mm", "i", "ii"];
            *each == "-" || known.iter().any(|known| extension == *known)
        };
        let compiles = self.asks_for_optimised_variables();
        let source = self.own().find(is_source).filter(|_| compiles);
        let links = self.asks_for_lto() && self.links();
        let generates = links || self.last(&["-fthinlto-index"]).is_some();
        let hidden = compiles && self.has("-c");
        source.or((generates || hidden).then(|| self.value("-o").unwrap_or("the output")))
    }

    pub fn obstacle(&self) -> Option<&'static str> {
        let is_on = |flag| self.last(&[flag]).is_some_and(|given| !given.ends_with("=off"));
        let listed = OBSTACLES.into_iter().find(|(flag, _)| is_on(flag)).map(|(_, why)| why);
        let database = self.value("-MJ").and_then(|path| fs::metadata(path).ok());
        let pipes_database = database.is_some_and(|about| about.file_type().is_fifo());
        listed
            .or(self.names_pipe.then_some("a source or response file is a pipe"))
            .or(pipes_database.then_some("the compilation database is a pipe"))
    }

    /// The linker's option that names a ThinLTO cache, and that folder.
    pub fn thinlto_cache(&self) -> Option<(&'static str, &str)> {
        let parts: Vec<_> = self.words.iter().flat_map(|word| word.split(',')).collect();
        let named = |index: usize| {
            let part = parts[index].trim_start_matches('-');
            let mut next = parts[index + 1..].iter().filter(|it| !["-Xlinker", "-Wl"].contains(it));
            match part.split_once('=') {
                Some(("thinlto-cache-dir", folder)) => Some(("--thinlto-cache-dir=", folder)),
                None if part == "thinlto-cache-dir" => {
                    Some(("--thinlto-cache-dir=", *next.next()?))
                }
                _ => {
                    let option = part.strip_prefix("plugin-opt=").unwrap_or(part);
                    Some(("-plugin-opt=cache-dir=", option.strip_prefix("cache-dir=")?))
                }
            }
        };
        (0..parts.len()).rev().find_map(named).filter(|(_, folder)| !folder.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Arguments {
        Arguments::read(&line.split(' ').map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn a_flags_value_is_no_flag_or_input() {
        assert!(!read("-O2 -g -MF - -c a.c -o -").reads_stdin());
        assert!(read("-O2 -g -xc - -o -").reads_stdin());
        assert!(read("-O2 -g a.c -Xlinker -S -Xlinker -O0").may_gain());
        assert!(!read("-O2 -g a.c -S").may_gain());
    }

    #[test]
    fn every_spelling_of_the_thinlto_cache_is_found() {
        for (line, option) in [
            ("-Wl,-z,now,--thinlto-cache-dir=c", "--thinlto-cache-dir="),
            ("-Wl,--thinlto-cache-dir=b -Wl,--thinlto-cache-dir,c", "--thinlto-cache-dir="),
            ("-Xlinker --thinlto-cache-dir -Xlinker c", "--thinlto-cache-dir="),
            ("-Wl,-plugin-opt,cache-dir=c", "-plugin-opt=cache-dir="),
            ("-Wl,--plugin-opt=cache-dir=c", "-plugin-opt=cache-dir="),
        ] {
            assert_eq!(read(line).thinlto_cache(), Some((option, "c")), "{line}");
        }
        assert_eq!(read("-Wl,--thinlto-cache-dir= a.o").thinlto_cache(), None);
    }
}
