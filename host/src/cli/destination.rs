//! Decides where the files made from each input go.

use crate::input::{Kind, Loaded, Source};
use crate::{Error, Result, output};
use mirpipe_report::FunctionReport;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

/// The extensions of files that a run may read or come from, and never makes.
const SOURCES: [&str; 11] = ["ll", "bc", "s", "c", "cc", "cpp", "cxx", "h", "hpp", "rs", "toml"];

/// Names the files of one input.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    /// The input's name, without its extension.
    pub stem: &'a Path,
    /// Whether the run has several inputs, which need a name each.
    pub several: bool,
}

/// The name of the files made from `source`.
pub fn stem(source: &Source) -> PathBuf {
    match Kind::named_by(&source.relative) {
        Some(_) => source.relative.with_extension(""),
        None => source.relative.clone(),
    }
}

/// Refuses inputs whose files would get the same name.
pub fn check_distinct(sources: &[Source]) -> Result<()> {
    let mut seen = HashMap::new();
    for source in sources {
        if let Some(first) = seen.insert(stem(source), &source.path) {
            let (first, second) = (first.display(), source.path.display());
            return Err(Error::new(format!(
                "the outputs of {first} and {second} would share a name"
            )));
        }
    }
    Ok(())
}

impl Destination<'_> {
    /// The input's own part of `folder`.
    pub fn folder(self, folder: &Path) -> PathBuf {
        if self.several { folder.join(self.stem) } else { folder.into() }
    }

    /// Where `-o PATH` puts the output of `input`.
    pub fn output(self, path: &Path, input: &Loaded) -> Result<PathBuf> {
        let makes_object = matches!(input, Loaded::Ir(_));
        let in_folder = self.several || path.is_dir() || path.to_string_lossy().ends_with('/');
        if output::is_standard_stream(path) {
            if makes_object && std::io::stdout().is_terminal() {
                return Err(Error::new("an object is not written to a terminal"));
            }
        } else if in_folder {
            let file =
                path.join(self.stem).with_added_extension(if makes_object { "o" } else { "mir" });
            let folder = file.parent().unwrap_or(path);
            std::fs::create_dir_all(folder).map_err(|error| Error::io("make", folder, error))?;
            return Ok(file);
        }
        let extension = path.extension().unwrap_or_default();
        let named = |other: &str| SOURCES.iter().chain([&other]).any(|each| extension == *each);
        let refuse = |makes: &str| {
            Error::new(format!(
                "{} makes {makes}, which {} cannot hold",
                input.name(),
                path.display()
            ))
        };
        if makes_object && named("mir") {
            Err(refuse("an object").help("for its MIR, use --record or --print-after"))
        } else if !makes_object && named("o") {
            Err(refuse("MIR text").help("only LLVM IR is compiled to an object"))
        } else {
            Ok(path.into())
        }
    }

    /// Saves the passes' artifacts in `folder`, as `FUNCTION.STAGE.PASS.NAME`.
    pub fn save_artifacts<'a>(
        self,
        folder: &Path,
        functions: impl Iterator<Item = &'a FunctionReport>,
    ) -> Result<()> {
        let (mut files, mut used) = (Vec::new(), HashSet::new());
        for function in functions {
            for run in &function.runs {
                for artifact in &run.artifacts {
                    let [owner, pass, kind] =
                        [&function.name, &run.pass, &artifact.name].map(|name| plain(name));
                    let mut name = format!("{owner}.{}.{pass}.{kind}", run.stage);
                    if !used.insert(name.clone()) {
                        name = format!("{owner}.{}.{pass}.{}.{kind}", run.stage, files.len());
                    }
                    files.push((name, artifact.text.clone()));
                }
            }
        }
        if files.is_empty() {
            tracing::warn!("no pass made an artifact; `mirpipe plugins` lists their options");
        }
        output::write_folder(&self.folder(folder), &files)
    }
}

/// `name` as part of a file name. One that has to change gets a hash, so that it stays distinct.
fn plain(name: &str) -> String {
    const MAX_BYTES: usize = 100;
    let keep = |c: char| if c.is_ascii_alphanumeric() || "_-.".contains(c) { c } else { '_' };
    let short: String = name.trim_start_matches('.').chars().map(keep).take(MAX_BYTES).collect();
    if short == name {
        return short;
    }
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    format!("{short}-{:08x}", hasher.finish() as u32)
}

/// Refuses a report that would replace an input, or one of the run's `others`.
pub fn check_report_file<'a>(
    path: &Path,
    others: impl Iterator<Item = &'a PathBuf>,
    sources: &'a [Source],
) -> Result<()> {
    let read = sources.iter().map(|source| &source.path);
    let mut taken = others.chain(read.filter(|path| !output::is_standard_stream(path)));
    if taken.any(|other| same_file(other, path)) {
        return Err(Error::io("write the report to", path, "the run already uses it"));
    }
    Ok(())
}

/// Refuses an output at `path` that would replace the IR that it is made from, or the report.
pub fn check_output(path: &Path, input: &Loaded, report: Option<&PathBuf>) -> Result<()> {
    let ir = if let Loaded::Ir(input) = input { input.path.as_ref() } else { None };
    if ir.into_iter().chain(report).any(|other| same_file(other, path)) {
        return Err(Error::io("write", path, "the run already uses it"));
    }
    Ok(())
}

fn same_file(a: &Path, b: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    real(a) == real(b)
}
