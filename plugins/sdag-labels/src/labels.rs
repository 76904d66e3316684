//! Emits each label at its place in source order.

use mirpipe_analysis::selection::{Context, Cursor, DagLabel, Match};
use mirpipe_plugin_api::Output;
use mirpipe_plugin_api::ir::{InstKind, Metadata, Scope, ScopeKind};

/// Replaces LLVM's labels.
pub fn emit(context: &Context, matches: &[Match], output: &mut Output) {
    let Context { function, dag, layout, .. } = context;
    for (inst, instruction) in function.insts() {
        if matches!(instruction.kind, InstKind::Label(_)) && layout.block_of(inst).is_some() {
            output.remove(inst);
        }
    }
    for (block, points) in dag.blocks.iter().zip(&layout.blocks) {
        let Some(last) = points.clone().last() else { continue };
        let mut cursor = Cursor::new(matches, points.clone());
        for label in &dag.labels[block.labels.clone()] {
            let at = layout.points[cursor.place(label.order).map_or(last, |place| place.point)];
            match disagreement(&function.metadata, label) {
                Some(message) => output.finding(at.inst, message),
                None => {
                    output.insert_label(at.anchor(), label.label, label.location);
                    output.count("labels emitted", 1);
                }
            }
        }
    }
}

/// A label and its location must lie in the same function.
fn disagreement(metadata: &Metadata, label: &DagLabel) -> Option<String> {
    let subprogram = |scope: Scope| {
        let outwards = std::iter::successors(scope.get(), |&scope| metadata[scope].parent.get());
        outwards.map(|scope| metadata[scope]).find(|scope| scope.kind == ScopeKind::Subprogram)
    };
    let info = metadata[label.label];
    let name = &metadata[info.name];
    let Some(location) = label.location.get() else {
        return Some(format!("the label `{name}` has no location"));
    };
    let (own, located) = (subprogram(info.scope)?, subprogram(metadata[location].scope)?);
    (own.node != located.node).then(|| {
        let (own, located) = (&metadata[own.name], &metadata[located.name]);
        format!("the label `{name}` belongs to `{own}`, but its location is in `{located}`")
    })
}
