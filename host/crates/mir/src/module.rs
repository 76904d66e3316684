//! A whole file.

use crate::document::{self, Document};
use crate::error::{Fault, Parsed, excerpt, fail};
use crate::limits::SPARE_ENTITIES;
use crate::llvm::Ir;
use crate::read::{Names, Reader};
use crate::{Error, input, recording, text, write};
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{Stage, Target};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

/// A MIR file or a recording, indexed but not yet read.
pub struct Module<'a> {
    text: &'a str,
    ir: Ir<'a>,
    documents: Vec<Document<'a>>,
}

impl<'a> Module<'a> {
    /// Indexes `text`. This needs no target.
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let content = text.strip_prefix('\u{feff}').unwrap_or(text);
        input::check(text, content)?;
        Self::index(text, content).map_err(|fault| fault.locate(text))
    }

    fn index(text: &'a str, content: &'a str) -> Parsed<Self> {
        let sections = document::sections(content);
        let (ir, functions) = match sections.split_first() {
            Some((ir, _)) if ir.is_ir() && !ir.closed => {
                return ir.cut_short("it ends inside the IR");
            }
            Some((ir, functions)) if ir.is_ir() => (Some(ir.text), functions),
            Some(_) => (None, &sections[..]),
            None => return fail(&text[..0], "the input holds no machine function"),
        };
        let (ir, documents) = rayon::join(
            || ir.map_or_else(|| Ok(Ir::default()), Ir::index),
            || in_order(functions.par_iter().map(|&section| Document::parse(section))),
        );
        let module = Self { text, ir: ir?, documents: documents? };
        if functions.is_empty() && module.ir.emits_functions() {
            return sections[0]
                .cut_short("its IR defines functions, but no machine function follows");
        }
        let mut names = FxHashSet::default();
        match module.documents.iter().find(|document| !names.insert(&document.name)) {
            Some(second) if !module.is_recording() => {
                let message = format!("the function `{}` is defined twice", excerpt(&second.name));
                fail(second.keys.field("name"), message)
            }
            _ => Ok(module),
        }
    }

    /// The triple of the IR, of the recording, or of a RUN line's `-mtriple` or `-march`.
    /// Given none, llc compiles for the machine that it runs on and prints only a data layout.
    pub fn triple(&self) -> Option<&str> {
        let recorded = || Some(self.documents.first()?.keys.get("triple")?.scalar());
        let native = self.ir.has_layout.then_some(std::env::consts::ARCH);
        self.ir.triple.or_else(recorded).or_else(|| run_line_triple(self.text)).or(native)
    }

    /// Whether [`record`](crate::record) wrote it. Each function of a recording has its own stage.
    pub fn is_recording(&self) -> bool {
        self.documents.first().is_some_and(|first| first.keys.get("recording").is_some())
    }

    /// The stage that the functions show: `final` without virtual registers, `isel` in SSA form.
    fn stage(&self) -> Parsed<Stage> {
        let documents = if self.is_recording() { &[] } else { &self.documents[..] };
        let stages = in_order(documents.par_iter().map(Document::stage))?;
        Ok(stages.into_iter().flatten().max().unwrap_or(Stage::Final))
    }

    fn budget(&self) -> usize {
        SPARE_ENTITIES + self.text.len()
    }

    /// Reads every function, in parallel, at `stage` or else the one that the content shows.
    pub fn functions(
        &self,
        target: &dyn Target,
        stage: Option<Stage>,
    ) -> Result<Vec<Function>, Error> {
        let locate = |fault: Fault| fault.locate(self.text);
        let stage = stage.map_or_else(|| self.stage(), Ok).map_err(locate)?;
        let names = Names::new(target);
        let spent = AtomicUsize::new(0);
        let within_budget = || {
            let message = "the file has more scopes and virtual registers than the limit";
            if spent.load(Ordering::Relaxed) > self.budget() { fail("", message) } else { Ok(()) }
        };
        let functions = in_order(self.documents.par_iter().map(|document| {
            within_budget()?;
            let reader = Reader::new(&self.ir, &names, document, self.budget());
            let (function, places) = reader.read(stage)?;
            spent.fetch_add(places.cost, Ordering::Relaxed);
            Ok(function)
        }));
        within_budget().and(functions).map_err(locate)
    }

    /// The text with the edits of `functions`, which [`Self::functions`] read. Functions are
    /// matched by name; whatever is left out or unchanged comes out byte for byte.
    pub fn write(&self, functions: &[Function], target: &dyn Target) -> Result<String, Error> {
        if self.is_recording() {
            return Ok(self.record_again(functions, target));
        }
        let names = Names::new(target);
        let by_name: FxHashMap<_, _> = functions.iter().map(|f| (f.name.as_str(), f)).collect();
        let edits = in_order(self.documents.par_iter().map(|document| {
            let Some(edited) = by_name.get(&*document.name) else { return Ok(Vec::new()) };
            let reader = Reader::new(&self.ir, &names, document, self.budget());
            let (original, places) = reader.read(edited.stage)?;
            write::edits(self.text, document, &places, &original, edited, target)
        }));
        let edits = edits.map_err(|fault| fault.locate(self.text))?;
        Ok(write::apply(self.text, edits.into_iter().flatten().collect()))
    }

    fn record_again(&self, functions: &[Function], target: &dyn Target) -> String {
        let by_key: FxHashMap<_, _> =
            functions.iter().map(|f| ((f.name.as_str(), f.stage.name()), f)).collect();
        let edits = self.documents.iter().filter_map(|Document { section, keys, name, .. }| {
            let function = by_key.get(&(name, keys.field("stage")))?;
            let range =
                text::start_of(section.text, self.text)..text::end_of(section.text, self.text);
            Some((range, recording::section(function, target, keys.field("triple"))))
        });
        write::apply(self.text, edits.collect())
    }
}

/// Collects results so that the error is the first in the text, whichever thread found it.
fn in_order<T: Send>(results: impl IndexedParallelIterator<Item = Parsed<T>>) -> Parsed<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

fn run_line_triple(text: &str) -> Option<&str> {
    let option = |name: &str| {
        text::lines(text).filter_map(|line| line.split_once("RUN:")).find_map(|(_, command)| {
            let value = command.split_once(name)?.1.trim_start_matches(['=', ' ', '"', '\'']);
            Some(text::Cursor { rest: value }.peek_word()).filter(|value| !value.is_empty())
        })
    };
    let architecture = |name| match name {
        "x86-64" => "x86_64",
        "arm64" => "aarch64",
        "x86" => "i386",
        other => other,
    };
    option("-mtriple").or_else(|| option("-march").map(architecture))
}
