//! A function's DAGs in Graphviz's language.

use mirpipe_analysis::selection::{Dag, DagValue, Order, State, order_of};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{Function, Loc, Metadata};
use std::fmt::{self, Display, Formatter};

/// One cluster for each block: data edges are solid, chain edges blue, the side table dotted.
pub struct Graph<'a>(pub &'a Dag<'a>, pub &'a Function);

impl Display for Graph<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(dag, function) = *self;
        let names = &function.metadata;
        writeln!(f, "digraph {} {{\n  node [shape=box]", quoted(&function.name))?;
        for (index, parameter) in dag.source.parameters.iter().enumerate() {
            let byval = if parameter.byval { " byval" } else { "" };
            writeln!(f, "  p{index} [shape=oval, label=\"parameter {index}{byval}\"]")?;
        }
        for (index, (block, source)) in dag.blocks.iter().zip(&dag.source.blocks).enumerate() {
            writeln!(
                f,
                "  subgraph cluster_{index} {{\n    label={}",
                quoted(&names[source.name])
            )?;
            for order in block.nodes.clone() {
                self.node(f, order)?;
            }
            for index in block.values.clone() {
                self.value(f, &format!("v{index}"), &dag.values[index])?;
            }
            for index in block.labels.clone() {
                let label = &dag.labels[index];
                let (name, line) = (&names[names[label.label].name], line(names, label.location));
                let text = quoted(&format!("{name}: order {}{line}", label.order));
                writeln!(f, "    l{index} [shape=cds, label={text}]")?;
            }
            writeln!(f, "  }}")?;
        }
        for (index, value) in dag.byval.iter().enumerate() {
            self.value(f, &format!("b{index}"), value)?;
        }
        self.edges(f)?;
        writeln!(f, "}}")
    }
}

impl Graph<'_> {
    fn node(&self, f: &mut Formatter<'_>, order: Order) -> fmt::Result {
        let node = &self.0.nodes[order as usize];
        let style = match node.state {
            State::Live => "",
            State::Deleted => ", color=gray, fontcolor=gray",
            State::Replaced(_) => return Ok(()),
        };
        let operands = self.operands(self.0.operands(order));
        let line = line(&self.1.metadata, node.source.location);
        let text = quoted(&format!("t{order}: {} {operands}{line}", node.opcode));
        writeln!(f, "    t{order} [label={text}{style}]")
    }

    fn value(&self, f: &mut Formatter<'_>, id: &str, value: &DagValue) -> fmt::Result {
        let names = &self.1.metadata;
        let name = names.variables.get(value.var.index()).map_or("", |var| &names[var.name]);
        let operands = self.operands(value.operands.iter().copied());
        let invalid = if value.invalid { ", invalid" } else { "" };
        let text = quoted(&format!("{name} = {operands}: order {}{invalid}", value.order));
        writeln!(f, "    {id} [shape=note, label={text}]")
    }

    fn edges(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let dag = self.0;
        for (order, node) in (0..).zip(&dag.nodes) {
            if matches!(node.state, State::Replaced(_)) {
                continue;
            }
            for from in dag.operands(order).filter_map(id) {
                writeln!(f, "  {from} -> t{order}")?;
            }
            if let Some(chain) = node.chain {
                writeln!(f, "  t{chain} -> t{order} [color=blue, style=dashed]")?;
            }
        }
        for (prefix, table) in [('v', &dag.values), ('b', &dag.byval)] {
            for (index, value) in table.iter().enumerate() {
                for from in value.operands.iter().copied().filter_map(id) {
                    writeln!(f, "  {from} -> {prefix}{index} [style=dotted]")?;
                }
            }
        }
        Ok(())
    }

    fn operands(&self, all: impl Iterator<Item = SourceValue>) -> String {
        let text = |value| match value {
            SourceValue::Constant(constant) if constant.float || constant.words[1] != 0 => {
                format!(
                    "{:#x}",
                    u128::from(constant.words[1]) << 64 | u128::from(constant.words[0])
                )
            }
            SourceValue::Constant(constant) => constant.words[0].to_string(),
            SourceValue::Global(name, 0) => format!("@{}", &self.1.metadata[name]),
            SourceValue::Global(name, offset) => format!("@{}{offset:+}", &self.1.metadata[name]),
            SourceValue::Undef => "undef".into(),
            _ => id(value).unwrap_or_else(|| "?".into()),
        };
        all.map(text).collect::<Vec<_>>().join(", ")
    }
}

fn id(value: SourceValue) -> Option<String> {
    match value {
        SourceValue::Parameter(index) => Some(format!("p{index}")),
        _ => order_of(value).map(|order| format!("t{order}")),
    }
}

fn line(names: &Metadata, location: Loc) -> String {
    location.get().map_or_else(String::new, |location| format!(" (line {})", names[location].line))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
