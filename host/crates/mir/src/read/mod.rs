//! Reads one machine function.

mod body;
mod debug;
mod facts;
mod header;
mod instruction;
mod memory;
mod operand;
mod recording;
mod register;

use crate::document::Document;
use crate::error::{Parsed, excerpt, fail};
use crate::llvm::Ir;
use crate::llvm::tables::{Spellings, Tables};
pub use instruction::opcode_flags;
use mirpipe_plugin_api::ir::{
    Block, DebugOperand, Flags, Function, InstKind, Reg, Slot, SubReg, Sym,
};
use mirpipe_plugin_api::{Stage, Target};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// The comment on a debug value that already holds during the call before it.
pub const FOR_CALL: &str = "; mirpipe: for-call";
/// The comment in a body whose function has the `LayoutOrder` fact.
pub const LAYOUT_ORDER: &str = "; mirpipe: layout-order";
/// What starts the comment that holds a debug instruction after a terminator, which llc refuses.
pub const HIDDEN: &str = "; mirpipe: past-terminator ";

/// A target, with its names hashed.
pub struct Names<'t> {
    target: &'t dyn Target,
    registers: FxHashMap<&'t str, Reg>,
    sub_indices: FxHashMap<&'t str, SubReg>,
}

impl<'t> Names<'t> {
    pub fn new(target: &'t dyn Target) -> Self {
        let file = target.registers();
        let registers = file.registers.iter().zip(0..).map(|(r, id)| (r.name.as_str(), Reg(id)));
        let indices = file.sub_indices.iter().zip(0..).map(|(s, id)| (s.name.as_str(), SubReg(id)));
        Self { target, registers: registers.collect(), sub_indices: indices.collect() }
    }
}

/// Where the parts of a function are in the text, and how it spells them: what the writer needs.
#[derive(Default)]
pub struct SourceMap<'a> {
    /// By `Inst`.
    pub instructions: Vec<InstText<'a>>,
    /// The last line of each block.
    pub block_ends: Vec<&'a str>,
    /// The `offset` of each call site.
    pub call_offsets: Vec<&'a str>,
    /// The virtual registers that have a name instead of a number.
    pub named_registers: FxHashMap<&'a str, Reg>,
    pub spellings: Spellings<'a>,
    /// How much of the file's budget the function takes.
    pub cost: usize,
}

#[derive(Clone, Copy)]
pub struct InstText<'a> {
    /// Its line, with indentation and line ending.
    pub line: &'a str,
    /// Its text, without a brace or comment after it.
    pub text: &'a str,
    /// Its text up to where a `debug-instr-number` belongs.
    pub head: &'a str,
    /// Whether `head` ends with an operand, rather than the opcode.
    pub has_operands: bool,
}

impl InstText<'_> {
    /// Whether it is in a comment, where llc does not count it.
    pub fn is_hidden(&self) -> bool {
        self.line.trim_ascii_start().starts_with(HIDDEN)
    }
}

pub struct Reader<'a, 'm> {
    ir: &'m Ir<'a>,
    names: &'m Names<'m>,
    document: &'m Document<'a>,
    /// The limit on virtual register numbers.
    budget: usize,
    /// Whether metadata is named by its ids in `tables`, which a recording lists.
    recording: bool,
    function: Function,
    tables: Tables<'a, 'm>,
    places: SourceMap<'a>,
    /// What the target said of each opcode met so far.
    opcodes: FxHashMap<Sym, Option<Flags>>,
    blocks: FxHashMap<u32, Block>,
    /// Each stack object and its name, by whether it is fixed and its id.
    slots: FxHashMap<(bool, u32), (Slot, Cow<'a, str>)>,
    masks: FxHashMap<&'a str, u32>,
    pool: FxHashMap<u32, u32>,
    /// The number for the next named virtual register, once there is one.
    next_named: Option<u32>,
}

impl<'a, 'm> Reader<'a, 'm> {
    pub fn new(
        ir: &'m Ir<'a>,
        names: &'m Names<'m>,
        document: &'m Document<'a>,
        budget: usize,
    ) -> Self {
        Self {
            ir,
            names,
            document,
            budget,
            recording: document.keys.get("recording").is_some(),
            function: Function { name: document.name.as_ref().into(), ..Function::default() },
            tables: Tables::new(ir, budget),
            places: SourceMap::default(),
            opcodes: FxHashMap::default(),
            blocks: FxHashMap::default(),
            slots: FxHashMap::default(),
            masks: FxHashMap::default(),
            pool: FxHashMap::default(),
            next_named: None,
        }
    }

    pub fn read(mut self, stage: Stage) -> Parsed<(Function, SourceMap<'a>)> {
        let read =
            if self.recording { self.recorded_function() } else { self.machine_function(stage) };
        let section = self.document.section;
        read.map_err(|fault| section.explain(fault))?;
        if section.lacks_end() && (self.recording || !self.ends_like_a_function()) {
            return section.cut_short("the closing `...` is missing");
        }
        self.places.cost = self.tables.resolved() + self.function.classes.len();
        self.function.metadata = self.tables.metadata;
        self.places.spellings = self.tables.spellings;
        Ok((self.function, self.places))
    }

    fn machine_function(&mut self, stage: Stage) -> Parsed<()> {
        let Document { name, keys, .. } = self.document;
        self.function.stage = stage;
        let global = self.ir.global(name);
        if global.is_none() && self.ir.present {
            return fail(keys.field("name"), format!("the IR has no function `{}`", excerpt(name)));
        }
        let definition = global.map_or(Ok(None), |global| global.definition())?;
        let subprogram = definition.as_ref().and_then(|definition| definition.subprogram);
        if let Some(subprogram) = subprogram {
            self.function.scope = self.tables.subprogram(subprogram)?;
        }
        self.registers()?;
        self.live_ins()?;
        self.frame()?;
        self.function.frame.no_red_zone = global.is_some_and(|it| self.ir.lacks_red_zone(it));
        self.constant_pool()?;
        self.body()?;
        self.call_sites()?;
        self.substitutions()?;
        self.settle_numbers()?;
        match definition {
            Some(definition) if stage == Stage::Isel => self.source_function(&definition),
            _ => Ok(()),
        }
    }

    fn ends_like_a_function(&self) -> bool {
        let last = self.function.block_ids().next_back();
        let last = last.and_then(|block| self.function.block_insts(block).next_back());
        last.is_some_and(|(_, last)| last.is(Flags::BARRIER | Flags::RETURN))
    }

    /// Finds the highest number in use, and whether the function uses references.
    fn settle_numbers(&mut self) -> Parsed<()> {
        let function = &mut self.function;
        let substituted = function.substitutions.iter();
        let substituted =
            substituted.map(|entry| entry.source.number.max(entry.destination.number));
        let mut last = substituted.max().unwrap_or(0);
        let mut has_references = false;
        for instruction in &function.instructions {
            last = last.max(instruction.number);
            if let InstKind::Phi(phi) = &instruction.kind {
                last = last.max(phi.number);
            }
            for operand in instruction.debug_value().into_iter().flat_map(|value| &value.operands) {
                if let DebugOperand::Ref(reference) = operand {
                    (last, has_references) = (last.max(reference.number), true);
                }
            }
        }
        function.last_number = last;
        // LLVM 14, and many a test, has references without the key.
        function.uses_instr_refs =
            self.document.keys.flag("debugInstrRef")?.unwrap_or(has_references);
        Ok(())
    }
}
