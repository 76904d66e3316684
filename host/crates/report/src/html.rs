//! The report as one self-contained page.
//!
//! The page holds its data as JSON: an index, and blocks of functions that its script
//! reads when one is opened. Users' text reaches the document only as text nodes and attributes.

use crate::{FunctionReport, Report, names};
use base64::Engine;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

/// Neighbours share much text, so they are compressed together.
const FUNCTIONS_PER_BLOCK: usize = 32;

/// A page with fewer instructions than this keeps its JSON as text, and shows without a wait.
const MANY_INSTRUCTIONS: usize = 1000;

impl Report {
    /// The page. `source` gives the text of a source file, if it can be read.
    pub fn html(&self, source: impl Fn(&str) -> Option<String>) -> String {
        let instructions: usize = self.functions().map(|it| it.listing.rows.len()).sum();
        let block = if instructions < MANY_INSTRUCTIONS { plain } else { compressed };
        let mut advice = BTreeMap::new();
        let (mut inputs, mut data) = (Vec::new(), String::new());
        for (number, input) in self.inputs.iter().enumerate() {
            let functions: Vec<_> =
                input.functions.iter().map(|it| entry(it, &mut advice)).collect();
            inputs.push(json!({
                "name": input.path,
                "target": input.target,
                "unit": input.unit,
                "totals": input.totals,
                "functions": functions,
            }));
            for (index, functions) in input.functions.chunks(FUNCTIONS_PER_BLOCK).enumerate() {
                data +=
                    &block(&format!("f{number}-{index}"), &functions.iter().map(page).collect());
            }
        }
        let index = json!({
            "pipeline": self.pipeline,
            "inputs": inputs,
            "advice": advice,
            "sources": self.source_lines(source),
            "block": FUNCTIONS_PER_BLOCK,
        });
        format!(
            include_str!("../page/page.html"),
            style = include_str!("../page/page.css"),
            script = include_str!("../page/page.js"),
            data = data + &block("index", &index)
        )
    }

    /// By file and number, the lines that have code, or `None` for a file that cannot be read.
    fn source_lines(
        &self,
        source: impl Fn(&str) -> Option<String>,
    ) -> BTreeMap<&str, Option<BTreeMap<u32, String>>> {
        let mut wanted = BTreeMap::<&str, BTreeSet<u32>>::new();
        for site in self.functions().flat_map(|function| &function.listing.sites) {
            if site.line != 0 {
                wanted.entry(&site.file).or_default().insert(site.line);
            }
        }
        let read = |file, numbers: BTreeSet<u32>| {
            let text = source(file)?;
            let lines = (1..).zip(text.lines()).filter(|(number, _)| numbers.contains(number));
            Some(lines.map(|(number, line)| (number, line.trim().into())).collect())
        };
        wanted.into_iter().map(|(file, numbers)| (file, read(file, numbers))).collect()
    }
}

/// What the page lists of a function before it is opened. Adds to the `advice` by cause.
fn entry<'a>(function: &'a FunctionReport, advice: &mut BTreeMap<&'a str, String>) -> Value {
    let mut causes = BTreeMap::<&str, u64>::new();
    for gap in function.variables.iter().flat_map(|variable| &variable.gaps) {
        *causes.entry(&gap.blame.cause).or_default() += gap.extent.size();
        advice.entry(&gap.blame.cause).or_insert_with(|| gap.blame.advice());
    }
    let whole = function.source_name.as_ref().unwrap_or(&function.name);
    json!({
        "name": names::folded(whole),
        "whole": whole,
        "symbol": function.name,
        "file": function.file,
        "size": function.size,
        "totals": function.totals,
        "causes": causes,
    })
}

fn page(function: &FunctionReport) -> Value {
    let FunctionReport { variables, labels, calls, listing, .. } = function;
    let mut page =
        json!({"variables": variables, "labels": labels, "calls": calls, "listing": listing});
    for (index, variable) in variables.iter().enumerate() {
        let shown = &mut page["variables"][index];
        shown["declared"] = variable.declared().into();
        // The bulk of a C++ function's data, which `declared` says in short.
        (shown["inlined"], shown["inlined_files"]) = (Value::Null, Value::Null);
    }
    page
}

/// JSON has `<` only inside strings, so escaping it keeps any text from closing the element.
fn plain(id: &str, value: &Value) -> String {
    let json = value.to_string().replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n")
}

fn compressed(id: &str, value: &Value) -> String {
    let mut stream = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    let bytes = stream.write_all(value.to_string().as_bytes()).and_then(|()| stream.finish());
    let text = base64::prelude::BASE64_STANDARD.encode(bytes.expect("memory can be written"));
    format!("<script type=\"application/gzip\" id=\"{id}\">{text}</script>\n")
}
