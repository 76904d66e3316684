//! Errors, and how they and findings are shown.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

/// Why a command cannot do its work. The command line exits with status 2.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    excerpt: Option<Box<Excerpt>>,
    help: Option<String>,
    note: Option<String>,
}

/// The result of the host's work.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The line of a file that an error is about.
#[derive(Clone, Debug)]
struct Excerpt {
    path: String,
    number: usize,
    line: String,
    span: Range<usize>,
}

impl Error {
    /// An error with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), excerpt: None, help: None, note: None }
    }

    /// The failure of an attempt to `verb` the file at `path`.
    pub fn io(verb: &str, path: &Path, error: impl fmt::Display) -> Self {
        Self::new(format!("cannot {verb} {}: {error}", path.display()))
    }

    /// Adds advice.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Adds circumstances.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.note = Some(note.into());
        self
    }

    /// Says that there is no `kind` called `name`, and suggests one of `known`.
    pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), other);
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let choices = known.join(", ");
        Self::new(format!("unknown {kind} `{name}`")).help(match nearest {
            Some(near) if likeness(near) > 0.8 => {
                format!("did you mean `{near}`? The choices are: {choices}")
            }
            Some(_) => format!("the choices are: {choices}"),
            None => "there are none to choose from".into(),
        })
    }

    /// Likewise, where `known` may have repeats, and too many names to list.
    pub fn unknown_of_many<'a>(
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        const LISTED: usize = 20;
        let mut known = Vec::from_iter(std::collections::BTreeSet::from_iter(known));
        if known.len() > LISTED {
            known.sort_by_cached_key(|it| (-1e6 * strsim::jaro_winkler(name, it)) as i64);
            known.splice(LISTED.., ["…"]);
        }
        Self::unknown(kind, name, known)
    }

    /// Points at the bytes `span` of `text`, which is the file called `path`.
    pub fn at(self, path: &str, text: &str, span: Range<usize>) -> Self {
        let offset = text.floor_char_boundary(span.start);
        let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        let line = text[start..].lines().next().unwrap_or("");
        let number = text[..start].matches('\n').count() + 1;
        self.on_line(path, number, line, offset - start..span.end.max(offset) - start)
    }

    /// Points at the bytes `span` of `line`, which is line `number` of the file called `path`.
    pub fn on_line(mut self, path: &str, number: usize, line: &str, span: Range<usize>) -> Self {
        let span = line.floor_char_boundary(span.start)..line.ceil_char_boundary(span.end);
        self.excerpt =
            Some(Box::new(Excerpt { path: path.into(), number, line: line.into(), span }));
        self
    }

    /// Puts `context` before the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// The error as the command line shows it.
    pub fn render(&self, color: bool) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(excerpt) = &self.excerpt {
            let snippet = Snippet::source(&excerpt.line).path(&excerpt.path);
            let mark = AnnotationKind::Primary.span(excerpt.span.clone());
            group = group.element(snippet.line_start(excerpt.number).annotation(mark));
        }
        if let Some(note) = &self.note {
            group = group.element(Level::NOTE.message(note));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        if color { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(excerpt) = &self.excerpt {
            write!(f, "{}:{}: ", excerpt.path, excerpt.number)?;
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

impl std::error::Error for Error {}

/// Runs `work`, with a panic as an error. A target's panic resumes in whatever called the target.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        Error::new(panic.downcast_ref::<String>().map_or("internal error", String::as_str))
    })
}
