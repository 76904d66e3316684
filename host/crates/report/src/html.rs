//! The report as one self-contained page.
//!
//! The page holds its data as JSON, one block for each function, and its script builds only what
//! is on screen. Users' text reaches the document through `textContent` alone.

use crate::{FunctionReport, Report};
use serde::Serialize;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

impl Report {
    /// The page. `source` gives the text of a source file, if it can be read.
    pub fn html(&self, source: impl Fn(&str) -> Option<String>) -> String {
        let inputs = self.inputs.iter().map(|input| {
            let functions = input.functions.iter().map(|function| json!({"name": function.name, "totals": function.totals}));
            json!({"name": input.path, "target": input.target, "unit": input.unit, "totals": input.totals, "functions": functions.collect::<Vec<_>>()})
        });
        let mut data = block(
            "index",
            &json!({"pipeline": self.pipeline, "inputs": inputs.collect::<Vec<_>>()}),
        );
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
            for row in &listing.rows {
                wanted.entry(&listing.files[row.2]).or_default().insert(row.3);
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
