//! Splits a file into its YAML documents.

use crate::error::{Fault, Parsed, fail};
use crate::text::{self, Cursor, count_lines, start_of};
use crate::yaml::Node;
use mirpipe_plugin_api::Stage;
use rustc_hash::FxHashSet;

/// Keys that llc and the recorder always write, and people do not.
const PRINTED_KEYS: [&str; 2] = ["exposesReturnsTwice:", "recording:"];

const SEEMS_CUT_SHORT: &str = "; the file seems cut short";

/// The text between two `---` or `...` lines.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub text: &'a str,
    /// The line on which `text` starts.
    pub line: u32,
    /// Whether a marker ends it, rather than the end of the file.
    pub closed: bool,
}

/// The sections that hold more than comments.
pub fn sections(text: &str) -> Vec<Section<'_>> {
    let is_marker = |at: &usize| {
        let after = text.as_bytes().get(at + 3);
        after.is_none_or(|&byte| byte.is_ascii_whitespace() || byte == b'|')
    };
    let find = |marker| memchr::memmem::find_iter(text.as_bytes(), marker).map(|at| at + 1);
    let first = text.starts_with("---").then_some(0);
    let mut markers: Vec<_> =
        find("\n---").chain(find("\n...")).chain(first).filter(is_marker).collect();
    markers.sort_unstable();
    let (mut start, mut line) = (0, 1);
    let mut sections = Vec::new();
    for end in markers.into_iter().chain([text.len()]) {
        let section = Section { text: &text[start..end], line, closed: end < text.len() };
        if section.first_line().is_some_and(|line| !line.starts_with("%YAML")) {
            sections.push(section);
        }
        (start, line) = (end + 3, line + count_lines(section.text));
    }
    sections
}

impl<'a> Section<'a> {
    fn first_line(&self) -> Option<&'a str> {
        let mut lines = text::lines(self.text).map(str::trim_ascii);
        lines.find(|line| !line.is_empty() && !line.starts_with('#'))
    }

    /// Whether it is the literal block that holds the IR.
    pub fn is_ir(&self) -> bool {
        self.first_line().is_some_and(|line| line.starts_with('|'))
    }

    /// Whether llc or a recorder wrote it and its closing `...` is missing. People leave that out,
    /// but those programs never do.
    pub fn lacks_end(&self) -> bool {
        let is_printed =
            |line: &str| PRINTED_KEYS.iter().any(|key| line.trim_ascii_start().starts_with(key));
        !self.closed && text::lines(self.text).any(is_printed)
    }

    /// `fault`, with a hint if a missing end may be its cause.
    pub fn explain(&self, fault: Fault) -> Fault {
        if self.lacks_end() { fault.with_hint(SEEMS_CUT_SHORT) } else { fault }
    }

    /// Fails at its end, which came too early.
    pub fn cut_short<T>(&self, why: &str) -> Parsed<T> {
        let text = self.text.trim_ascii_end();
        fail(&text[text.len()..], format!("the file is cut short: {why}"))
    }

    /// The line on which `part` starts.
    pub fn line_of(&self, part: &str) -> u32 {
        self.line + count_lines(&self.text[..start_of(part, self.text)])
    }
}

/// One machine function, with its body still unread.
pub struct Document<'a> {
    pub section: Section<'a>,
    pub keys: Node<'a>,
    pub name: std::borrow::Cow<'a, str>,
    pub body: &'a str,
}

impl<'a> Document<'a> {
    pub fn parse(section: Section<'a>) -> Parsed<Self> {
        // Part of a line may well be valid, and mean something that the whole does not.
        if section.lacks_end() && !section.text.ends_with('\n') {
            return section.cut_short("it ends inside a line");
        }
        let keys = Node::parse(section.text).map_err(|fault| section.explain(fault))?;
        let name = keys.require("name")?.string();
        let Some(body) = keys.get("body") else {
            let hint = if section.closed { "" } else { SEEMS_CUT_SHORT };
            return fail(keys.field("name"), format!("this function has no `body`{hint}"));
        };
        Ok(Self { section, name, body: body.text, keys })
    }

    /// The stage that its content shows, or `None` if it has no virtual register to go by.
    pub fn stage(&self) -> Parsed<Option<Stage>> {
        let ssa = self.keys.flag("isSSA")?;
        let virtual_stage = |ssa| Some(if ssa { Stage::Isel } else { Stage::PreRegalloc });
        match (self.keys.flag("noVRegs")?, ssa) {
            (Some(true), _) => return Ok(None),
            (Some(false), Some(ssa)) => return Ok(virtual_stage(ssa)),
            _ => {}
        }
        let mut defined = FxHashSet::default();
        for line in text::lines(self.body) {
            let end = line.find(['=', ';', '#', '"', '(']);
            let Some(end) = end.filter(|&end| line[end..].starts_with(['=', '('])) else {
                continue;
            };
            if !line[end..].contains("= ") {
                continue;
            }
            for definition in line[..end].split('%').skip(1) {
                let mut cursor = Cursor::new(definition);
                if !defined.insert(cursor.identifier()) || cursor.peek() == b'.' {
                    return Ok(virtual_stage(ssa.unwrap_or(false)));
                }
            }
        }
        Ok(if defined.is_empty() { None } else { virtual_stage(ssa.unwrap_or(true)) })
    }
}
