//! A function's instructions as text, with their source lines.

use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::Point;
use mirpipe_plugin_api::ir::{Function, Inst, Sym};
use serde::Serialize;

/// The instructions that emit code.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Listing {
    /// The source files that `rows` name.
    pub(crate) files: Vec<String>,
    pub(crate) rows: Vec<Row>,
}

/// An instruction's address, text, file and line; the line is 0 if it has none.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Row(pub u64, pub String, pub usize, pub u32);

impl Listing {
    pub(crate) fn new(
        function: &Function,
        target: &dyn Target,
        address: impl Fn(Point) -> u64,
    ) -> Self {
        let mut files: Vec<Sym> = Vec::new();
        let code = function.insts().filter(|(_, instruction)| instruction.emits_code());
        let rows = code.zip(0..).map(|((inst, instruction), ordinal)| {
            let location = instruction.location.get().map(|location| function.metadata[location]);
            let (file, line) =
                location.map_or((Sym::NONE, 0), |location| (location.file, location.line));
            let file = files.iter().position(|&known| known == file).unwrap_or_else(|| {
                files.push(file);
                files.len() - 1
            });
            let text = instruction_text(function, inst, target).unwrap_or_default();
            Row(address(Point::before(ordinal)), text, file, line)
        });
        let rows = rows.collect();
        Self { files: files.into_iter().map(|file| function.metadata[file].into()).collect(), rows }
    }
}

/// An instruction without the operands and notes that only a compiler cares about.
pub(crate) fn instruction_text(
    function: &Function,
    inst: Inst,
    target: &dyn Target,
) -> Option<String> {
    function.instructions.get(inst.index())?;
    let mut text = mirpipe_mir::print_instruction(function, inst, target);
    let notes = [" implicit", " debug-instr-number", " debug-location", " :: "];
    text.truncate(notes.iter().filter_map(|note| text.find(note)).min().unwrap_or(text.len()));
    Some(text.trim().trim_end_matches(',').replace("killed ", ""))
}
