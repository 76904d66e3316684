//! The report as one self-contained page.
//!
//! The page holds its data as JSON, one block for each function, and its script builds only what
//! is on screen. Users' text reaches the document through `textContent` alone.

use crate::listing::Row;
use crate::{FunctionReport, InputReport, Report};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

impl Report {
    /// The page. `source` gives the text of a source file, if it can be read.
    pub fn html(&self, source: impl Fn(&str) -> Option<String>) -> String {
        let inputs: Vec<_> = self.inputs.iter().map(index_entry).collect();
        let mut data = block("index", &json!({"pipeline": self.pipeline, "inputs": inputs}));
        data += &block("sources", &self.source_lines(source));
        for (input, report) in self.inputs.iter().enumerate() {
            for (index, function) in report.functions.iter().enumerate() {
                let FunctionReport { name, size, variables, labels, calls, listing, .. } = function;
                data += &block(
                    &format!("f{input}-{index}"),
                    &Page { name, size: *size, variables, labels, calls, listing },
                );
            }
        }
        format!(
            include_str!("../page/page.html"),
            style = include_str!("../page/page.css"),
            script = include_str!("../page/page.js"),
            data = data
        )
    }

    /// By file and number, the lines that have code.
    fn source_lines(
        &self,
        source: impl Fn(&str) -> Option<String>,
    ) -> BTreeMap<&str, BTreeMap<u32, String>> {
        let mut wanted = BTreeMap::<&str, BTreeSet<u32>>::new();
        for listing in self.functions().map(|function| &function.listing) {
            for &Row(_, _, file, line) in &listing.rows {
                wanted.entry(&listing.files[file]).or_default().insert(line);
            }
        }
        let read = |(file, numbers): (_, BTreeSet<u32>)| {
            let text = source(file)?;
            let lines = (1..).zip(text.lines()).filter(|(number, _)| numbers.contains(number));
            Some((file, lines.map(|(number, line)| (number, line.trim().into())).collect()))
        };
        wanted.into_iter().filter_map(read).collect()
    }
}

/// What the page lists of an input before a function is opened.
fn index_entry(input: &InputReport) -> Value {
    let entry =
        |function: &FunctionReport| json!({"name": function.name, "totals": function.totals});
    json!({
        "name": input.path,
        "target": input.target,
        "unit": input.unit,
        "totals": input.totals,
        "functions": input.functions.iter().map(entry).collect::<Vec<_>>(),
    })
}

#[derive(Serialize)]
struct Page<'a> {
    name: &'a str,
    size: u64,
    variables: &'a [crate::VariableReport],
    labels: &'a [crate::LabelReport],
    calls: &'a [crate::CallReport],
    listing: &'a crate::Listing,
}

/// JSON has `<` only inside strings, so escaping it keeps any text from closing the element.
fn block(id: &str, value: &impl Serialize) -> String {
    let json = serde_json::to_string(value)
        .expect("every key is a string or number")
        .replace('<', "\\u003c");
    format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n")
}
